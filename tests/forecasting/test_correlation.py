from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from forecasting import noise
from forecasting.correlation import Correlation
from forecasting.correlation_fit import fit_correlation
from forecasting.fields import PARTS, variance_of_sum
from forecasting.supports import Cells
from forecasting.training import HeldOut

PLACES = Cells((14, 11)).places
MEMBERS = torch.tensor([noise.key(number) for number in range(3000)])


def mixed(shares, persistence=0.6):
    shares = torch.tensor(shares) + 1e-6
    return Correlation((shares / shares.sum())[:, None].repeat(1, 2), torch.full((PARTS,), persistence))


def test_white_noise_is_normal_and_unrelated_across_keys_and_positions():
    values = noise.lattice(noise.substreams(torch.tensor(5), 40), range(-50, 50), range(100)).numpy()
    assert stats.kstest(values.ravel(), "norm").pvalue > 0.01
    for axis in range(3):
        for power in (1, 2):
            assert abs(np.corrcoef(values.ravel() ** power, np.roll(values, 1, axis).ravel() ** power)[0, 1]) < 0.006


@given(row=st.integers(0, 60), column=st.integers(0, 50))
def test_a_tile_of_the_field_is_that_part_of_the_whole(row, column):
    places = Cells((70, 60)).places
    tile = torch.arange(70 * 60).view(70, 60)[row : row + 10, column : column + 10].flatten()
    field = Correlation.even(2).field
    torch.testing.assert_close(field(MEMBERS[:2], places.select(tile)), field(MEMBERS[:2], places)[..., tile])


def test_every_value_of_the_field_is_standard_normal_and_leads_are_ar1():
    field = mixed([1.0] * PARTS).field(MEMBERS, PLACES)
    assert field.mean(0).abs().max() < 0.08 and (field.std(0) - 1).abs().max() < 0.06
    assert (field[:, 0] * field[:, 1]).mean() == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("part", range(PARTS))
def test_the_variance_of_a_sum_is_that_of_drawn_sums(part):
    weights = torch.rand(2, 154, generator=torch.Generator().manual_seed(0))
    drawn = (mixed(np.eye(PARTS, dtype=np.float32)[part]).field(MEMBERS, PLACES) * weights).sum(2)
    torch.testing.assert_close(drawn.var(0), variance_of_sum(weights, PLACES)[part], rtol=0.1, atol=0)


@pytest.mark.parametrize("shares", [[5, 1, 0, 0, 0, 0, 0, 0], [1, 0, 0, 3, 0, 0, 0, 2]])
def test_fitting_recovers_the_spread_of_totals_and_the_roughness(trained, shares):
    recipe = replace(trained("real", "persistence", steps=1).recipe, steps=240)
    truth = mixed([float(share) for share in shares]).field(MEMBERS, PLACES)
    values = recipe.units.centre + recipe.units.scale * truth[:640]
    held_out = [HeldOut(torch.zeros(1, 16, 2, 2, 154), batch, PLACES) for batch in values.split(16)]
    fitted = fit_correlation(held_out, recipe, np.random.default_rng(0)).field(MEMBERS, PLACES)
    assert fitted.sum((1, 2)).std().item() == pytest.approx(truth.sum((1, 2)).std().item(), rel=0.25)
    assert fitted.diff(dim=2).std().item() == pytest.approx(truth.diff(dim=2).std().item(), rel=0.1)


def test_intervals_of_totals_hold_even_if_rare_slices_are_wrong_everywhere_at_once(trained):
    recipe, rng = replace(trained("real", "persistence", steps=1).recipe, steps=240), np.random.default_rng(0)
    places = replace(PLACES, gridded=False)
    shared = torch.from_numpy(rng.standard_t(2, (1280, 1, 1))).float().clamp(-12, 12) * 0.15
    truth = mixed([1.0, 0, 0, 0, 0, 0, 0, 0]).field(MEMBERS[:1280], places) * 0.9 + shared
    values = recipe.units.centre + recipe.units.scale * truth
    held_out = [HeldOut(torch.zeros(1, 16, 2, 2, 154), batch, places) for batch in values.split(16)]
    totals = fit_correlation(held_out, recipe, rng).field(MEMBERS, places).sum((1, 2))
    assert 0.885 < (truth.sum((1, 2)).abs() < totals.quantile(0.95)).float().mean() < 0.95
