from dataclasses import replace

import numpy as np
import pytest
import torch

from forecasting import excerpts, tiles
from forecasting.adaptation import adjustments, learnt_by
from forecasting.fitting import fit
from forecasting.recipe import choose_recipe
from forecasting.simulation import moving_rain
from forecasting.supports import Cells

SHAPE = (270, 203)


@pytest.fixture(scope="module")
def wide(series_like):
    values = moving_rain(8, SHAPE, seed=5)
    values[-1, 100:150, 120:140] = np.nan
    series = series_like(values, Cells(SHAPE), "rain", 1 / 144)
    return replace(series, labels=series.labels + 75)


@pytest.mark.parametrize("name", ["convcnp", "convlnp", "persistence"])
def test_tiles_give_the_maps_and_members_of_the_whole_grid(trained, wide, monkeypatch, name):
    model = trained("rain", name)
    whole = model.predict(wide)
    monkeypatch.setattr(tiles, "_VALUES_PER_TILE", 1)
    parts = list(model.predict_tiles(wide))
    assert len(parts) == 6 and whole.mean().std() > 0.01
    members = whole.sample(3, 0)
    for part in parts:
        sites = part.places.rows * SHAPE[1] + part.places.columns
        torch.testing.assert_close(part.raw, whole.raw[..., sites], atol=2e-3, rtol=0)
        torch.testing.assert_close(part.sample(3, 0), members[..., sites], atol=2e-3, rtol=5e-3)


def test_some_sites_are_forecast_as_they_are_within_the_whole_grid(trained, wide, monkeypatch):
    whole = trained("rain").predict(wide).mean()
    sites = torch.arange(wide.support.sites).view(SHAPE)[101:250:7, 90:95].flatten().flip(0)
    monkeypatch.setattr(tiles, "_VALUES_PER_TILE", 1)
    torch.testing.assert_close(trained("rain").predict_at(wide, sites).mean(), whole[:, sites], atol=1e-3, rtol=1e-3)


def test_calibration_learns_from_a_large_grid_without_looking_ahead(trained, wide):
    replayed = [adjustment for adjustment, _ in adjustments(trained("rain"), wide, [6, 7])]
    assert replayed[0] == next(learnt_by(trained("rain"), wide.until(6), [6]))
    assert replayed[1].verified == 3 and any(replayed[1].shift)


def test_an_archive_too_large_to_hold_is_sampled_throughout_and_no_task_bridges_two_spans(series_like, monkeypatch):
    time, row, column = np.ogrid[:3000, :100, :200]
    clock = series_like(np.broadcast_to(time + 1.0, (3000, 100, 200)), Cells((100, 200)), "rain", 1 / 144)
    monkeypatch.setattr(excerpts, "MOST_VALUES", 8_000_000)
    part, seen = excerpts.excerpt(clock, 6, seed=0)
    kept = part.values[:, 0]
    assert part.values.size <= 8_000_000 and seen.all() and np.nanmin(kept) < 700 and kept[-1] == 3000
    assert np.array_equal(kept[np.isfinite(kept)], part.labels[np.isfinite(kept)] + 1)
    assert all(set(np.unique(np.nan_to_num(kept[lag:] - kept[:-lag], nan=lag))) == {lag} for lag in range(1, 7))

    places = replace(clock, values=np.broadcast_to(1000.0 * row + column + 1, (3000, 100, 200)))
    part = excerpts.excerpt(places, 6, seed=0)[0]
    crops = part.values[-1][part.support.crop(np.arange(0, part.support.sites, 37), None)[1]].reshape(-1, 64, 64)
    assert (np.diff(crops, axis=2) == 1).all() and len(np.unique(crops[:, 0, 0])) == 3


def test_a_model_trained_on_an_excerpt_forecasts_the_whole_grid_but_not_the_sea(series_like, monkeypatch):
    values = moving_rain(30, (70, 200), seed=1)
    values[:, :10] = np.nan
    series = series_like(values, Cells((70, 200)), "rain", 1 / 144)
    monkeypatch.setattr(excerpts, "MOST_VALUES", 400_000)
    mean = fit(series, name="persistence", leads=(1,), steps=2).predict(series).mean().view(70, 200)
    assert mean[:10].isnan().all() and mean[10:].isfinite().all()


def test_many_crops_cut_from_whole_slices_are_those_read_one_by_one(series_like, monkeypatch):
    series = series_like(moving_rain(30, (70, 200), seed=1), Cells((70, 200)), "rain", 1 / 144)
    monkeypatch.setattr(excerpts, "MOST_VALUES", 400_000)
    monkeypatch.setattr(excerpts, "VALUES_PER_READ", 100_000)
    together = excerpts.excerpt(series, 2, seed=0)[0]
    monkeypatch.setattr(excerpts, "_CELLS_PER_READ", 1)
    apart = excerpts.excerpt(series, 2, seed=0)[0]
    assert np.array_equal(together.values, apart.values) and np.array_equal(together.labels, apart.labels)


@pytest.mark.parametrize("faulty", [10, 17, 24, 31])
def test_one_faulty_slice_does_not_hide_the_motion_of_a_large_grid(series_like, faulty):
    values = moving_rain(50, (64, 64), seed=3)
    values[faulty] = values[faulty, ::-1, ::-1]
    series = series_like(np.tile(values, (1, 1, 100)), Cells((64, 6400), panel=64), "rain", 1 / 144).load(0, 50)
    assert 1 < choose_recipe(series, name="convcnp", leads=(1,), objective="likelihood", steps=1, seed=0).speed < 2
