from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from forecasting import fitting, saving
from forecasting.adaptation import adjustments
from forecasting.adjustment import Adjustment
from forecasting.saving import save_model
from forecasting.series import TooLittleData
from forecasting.supports import Cells, Scattered

fit, load_model = (partial(function, device=torch.device("cpu")) for function in (fitting.fit, saving.load_model))

MODELS = [("rain", "convcnp"), ("rain", "convlnp"), ("counts", "convcnp"), ("counts", "convlnp"), ("real", "convcnp")]
BASELINES = [("rain", "persistence"), ("counts", "climatology")]
every_model = pytest.mark.parametrize(("kind", "name"), MODELS + BASELINES)
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


def log_score(model, series):
    """The mean over the origins that training left out."""
    origins, outcomes = range(130, 148), series.outcomes(model.recipe.leads)
    pairs = zip(origins, model.predict_each(series, origins), strict=True)
    return np.mean([predictive.log_score(torch.tensor(outcomes(origin))).mean() for origin, predictive in pairs])


def with_values(series, index, value):
    values = series.values.copy()
    values[index] = value
    return replace(series, values=values)


def test_a_dry_spell_lowers_the_odds_of_rain(trained, data):
    dry = with_values(data["rain"], slice(80, None), 0)
    adjustment, predictive = next(adjustments(trained("rain", "climatology"), dry, [99]))
    assert max(adjustment.wetting) < -0.3 and (adjustment(predictive).cdf(0.0) > predictive.cdf(0.0)).all()


@pytest.mark.parametrize("name", ["convcnp", "convlnp"])
def test_the_order_of_context_points_does_not_matter(trained, data, points_in_order, name):
    series, order = data["counts"], np.random.default_rng(0).permutation(24)
    shuffled = replace(series, values=series.values[:, order], population=series.population[order])
    first = trained("counts", name).predict(series)
    second = trained("counts", name).predict(replace(shuffled, support=points_in_order(order)))
    torch.testing.assert_close(first.raw[..., order], second.raw, atol=1e-4, rtol=1e-4)
    assert (first.sample(8, 0)[..., order] == second.sample(8, 0)).float().mean() > 0.99


def test_shifting_the_context_by_the_stride_shifts_the_forecast(trained, data, series_like):
    model, shape = trained("rain"), (160, 160)
    stride = model.networks[0].unet.stride

    def forecast(corner):
        values = np.zeros((100, *shape), np.float32)
        values[:, corner : corner + 24, corner : corner + 20] = data["rain"].values
        mean = model.predict(series_like(values, Cells(shape), "rain", 1 / 144)).mean().unflatten(1, shape)
        return mean[:, corner - 8 : corner + 32, corner - 8 : corner + 32]

    assert model.recipe.motion and forecast(64).std() > 0.01
    torch.testing.assert_close(forecast(64), forecast(64 + stride), atol=1e-4, rtol=1e-3)


@every_model
def test_sampling_some_sites_equals_sampling_all_and_selecting(trained, data, kind, name):
    predictive, sites = trained(kind, name).predict(data[kind]), torch.tensor([17, 3, 22])
    torch.testing.assert_close(predictive.select(sites).sample(9, 5), predictive.sample(9, 5)[..., sites])


@every_model
def test_a_member_does_not_depend_on_how_many_are_drawn(trained, data, kind, name):
    predictive = trained(kind, name).predict(data[kind])
    assert torch.equal(predictive.sample(3, 7), predictive.sample(21, 7)[:3])
    assert not torch.equal(predictive.sample(3, 7), predictive.sample(3, 8))


@every_model
@pytest.mark.parametrize("recent", [np.nan, 0.0, 3.0])
def test_an_empty_dry_or_constant_context_gives_a_finite_forecast(trained, data, kind, name, recent):
    predictive = trained(kind, name).predict(with_values(data[kind], slice(None), recent))
    assert predictive.mean().isfinite().all() and predictive.sample(4, 0).isfinite().all()
    assert predictive.quantile(LEVELS).isfinite().all()


@every_model
def test_members_agree_with_the_maps(trained, data, kind, name):
    predictive = trained(kind, name).predict(data[kind]).select(torch.arange(0, 24, 3))
    members, quantiles = predictive.sample(1600, 0), predictive.quantile(LEVELS)
    assert ((members.mean(0) - predictive.mean()).abs() <= 4.5 * members.std(0) / 40 + 1e-3).all()
    for level, quantile in zip(LEVELS, quantiles, strict=True):
        assert ((members < quantile).float().mean(0) < level + 0.05).all()
        assert ((members <= quantile).float().mean(0) > level - 0.05).all()
        torch.testing.assert_close((members <= quantile).float().mean(0), predictive.cdf(quantile), atol=0.05, rtol=0)


@pytest.mark.parametrize("name", ["convcnp", "convlnp", "persistence"])
def test_rain_has_exact_zeros_and_no_negatives(trained, data, name):
    predictive = trained("rain", name).predict(data["rain"])
    for values in (predictive.sample(16, 0), predictive.quantile(LEVELS)):
        assert values.min() == 0 and 0.02 < (values == 0).float().mean() < 0.98


@pytest.mark.parametrize("name", ["convcnp", "convlnp", "climatology"])
def test_counts_are_whole(trained, data, name):
    predictive = trained("counts", name).predict(data["counts"])
    for values in (predictive.sample(16, 0), predictive.quantile(LEVELS)):
        assert torch.equal(values, values.round()) and values.min() >= 0 and values.max() > 1


@every_model
def test_changing_data_after_an_origin_leaves_its_forecast_unchanged(trained, data, kind, name):
    series, origin = data[kind], len(data[kind]) - 8

    def members(series):
        adjustment, predictive = next(adjustments(trained(kind, name), series, [origin, len(series) - 1]))
        return adjustment(predictive).sample(8, 0)

    assert torch.equal(members(series), members(with_values(series, slice(origin + 1, None), 500)))
    assert not torch.equal(members(series), members(with_values(series, origin, 20)))


def test_a_model_refuses_an_origin_that_it_was_trained_past(trained, data):
    with pytest.raises(ValueError, match="before the end of its training"):
        trained("counts").predict(data["counts"].load(0, 100))


@every_model
def test_a_saved_model_predicts_the_same(trained, data, tmp_path, kind, name):
    model = trained(kind, name)
    save_model(model, tmp_path / "model")
    assert torch.equal(
        load_model(tmp_path / "model").predict(data[kind]).sample(8, 0), model.predict(data[kind]).sample(8, 0)
    )


def test_training_repeats_for_a_seed_even_side_by_side(trained, data):
    series = data["counts"]
    torch.set_num_threads(2)
    try:
        again = fit(series.load(0, 130), name="convlnp", leads=(1, 2), steps=25)
    finally:
        torch.set_num_threads(1)
    assert torch.equal(again.predict(series).raw, trained("counts", "convlnp").predict(series).raw)
    assert not torch.equal(again.predict(series).raw, trained("counts", "convlnp", seed=1).predict(series).raw)


@pytest.mark.parametrize("objective", ["likelihood", "variational"])
def test_either_latent_objective_beats_climatology(trained, data, objective):
    series = data["counts"]
    model = trained("counts", "convlnp", objective=objective, steps=40)
    raw = model.predict(series).raw
    assert not torch.equal(raw[0], raw[len(model.networks)]), "latent draws of one network differ"
    assert log_score(model, series) < log_score(trained("counts", "climatology"), series)


def test_lead_zero_keeps_observations_and_fills_gaps_from_around_them(trained, data):
    series = data["rain"].load(0, 90)
    hidden = np.random.default_rng(0).random(480) < 0.7
    members = (
        trained("rain", leads=(0, 1)).predict(with_values(series, (-1, hidden), np.nan)).sample(32, 0)[:, 0].numpy()
    )
    assert (members[:, ~hidden] == series.values[-1, ~hidden]).all()
    assert np.corrcoef(members[:, hidden].mean(0), series.values[-1, hidden])[0, 1] > 0.7


def test_a_single_slice_can_be_interpolated(series_like):
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 19, (160, 2))
    truth = np.sin(positions[:, 0] / 3) + np.cos(positions[:, 1] / 4)
    support = Scattered.points((20, 20), positions, np.arange(160))
    series = series_like(np.where(np.arange(160) < 120, truth, np.nan)[None], support, "real")
    mean = fit(series, leads=(0,), steps=10).predict(series).mean()[0, 120:].numpy()
    assert np.std(mean - truth[120:]) < 0.35 * truth.std()


def test_cells_never_observed_stay_masked(data):
    series = with_values(data["rain"], np.s_[:, :5], np.nan)
    predictive = fit(series, name="persistence", leads=(1,), steps=2).predict(series)
    for values in (predictive.mean(), predictive.cdf(1.0), predictive.quantile([0.5])[0], predictive.sample(1, 0)[0]):
        assert values[0, :100].isnan().all() and values[0, 100:].isfinite().all()


def test_a_district_without_history_gets_a_wider_forecast_of_the_right_size(trained, data):
    model, series = trained("counts", steps=150), data["counts"]
    low, _, high = model.predict(series).quantile([0.05, 0.5, 0.95])[:, 0, 0]
    new_low, median, new_high = model.predict(with_values(series, np.s_[:, 0], np.nan)).quantile([0.05, 0.5, 0.95])[
        :, 0, 0
    ]
    assert (new_high + 1) / (new_low + 1) > (high + 1) / (low + 1)
    assert low / 4 < median < high * 4


def test_one_wild_report_is_discounted_but_a_lasting_rise_is_followed(trained, data):
    model, series = trained("counts", steps=150), data["counts"]
    usual, surge = model.predict(series).mean()[0, 0], 100 * series.values[-1, 0]
    assert model.predict(with_values(series, (-1, 0), surge)).mean()[0, 0] < 1.5 * usual
    assert model.predict(with_values(series, np.s_[-3:, 0], surge)).mean()[0, 0] > 10 * usual


def test_verified_forecasts_widen_intervals_that_prove_too_narrow(trained, data):
    model, series = trained("counts"), data["counts"]
    wilder = (series.values[130:] * np.random.default_rng(0).lognormal(0, 0.6, (20, 1))).round()
    calm, _ = next(adjustments(model, series, [149]))
    wild, _ = next(adjustments(model, with_values(series, slice(130, None), wilder), [149]))
    assert min(wild.widening) > max(calm.widening) + 0.3 and wild.tightening > calm.tightening
    assert Adjustment.from_json(wild.to_json()) == wild


def test_a_replay_learns_exactly_what_each_run_would_have(trained, data):
    model, series = trained("counts"), data["counts"]
    replayed = [adjustment for adjustment, _ in adjustments(model, series, [129, 140, 147])]
    assert replayed == [next(adjustments(model, series.load(0, t + 1), [t]))[0] for t in (129, 140, 147)]
    assert replayed[0].widening == [0, 0] != replayed[2].widening


def test_a_covariate_is_kept_only_if_it_helps_and_then_sharpens_the_forecast(trained, data, tmp_path):
    series, rng = data["counts"], np.random.default_rng(0)
    driver = rng.normal(size=series.values.shape)
    values = (series.values * np.exp(0.5 * np.roll(driver, 1, 0))).round()
    plain = replace(series, values=values)
    told = replace(plain, past={"noise": rng.normal(size=values.shape)}, ahead={"driver": driver})
    save_model(fit(told.load(0, 130), leads=(1,), steps=10), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert list(model.recipe.covariates) == ["driver"]
    assert log_score(model, told) < log_score(fit(plain.load(0, 130), leads=(1,), steps=10), plain) - 0.2


def test_too_short_a_record_is_refused(data):
    with pytest.raises(TooLittleData, match="at least 16"):
        fit(data["counts"].load(0, 9), leads=(1, 2, 3, 4))


def test_a_record_without_rain_forecasts_none(data):
    series = with_values(data["rain"].load(0, 40), slice(None), 0)
    assert (fit(series, leads=(1,), steps=10).predict(series).quantile([0.9]) == 0).all()


def test_one_lead_alone_has_the_maps_and_the_totals_of_that_lead(trained, data):
    whole = trained("counts").predict(data["counts"])
    alone = whole.at_lead(1)
    assert alone.leads == (2,) and torch.equal(alone.quantile([0.1, 0.9]), whole.quantile([0.1, 0.9])[:, 1:])
    totals = alone.sample(3000, 0).sum((1, 2)), whole.sample(3000, 0)[:, 1].sum(1)
    assert totals[0].std().item() == pytest.approx(totals[1].std().item(), rel=0.08)
