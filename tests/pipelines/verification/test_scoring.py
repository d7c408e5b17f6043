import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from forecasting.ranks import covered
from pipelines.verification import summary
from pipelines.verification.scoring import Scorer, crps


def test_crps_is_the_fair_form():
    assert crps(np.array([[0.0], [2.0], [4.0]]), np.array([5.0])).item() == pytest.approx(3 - 4 / 3)
    assert crps(np.array([[1.0]]), np.array([5.0])).item() == 4


@given(members=st.integers(1, 40), rate=st.floats(0.01, 20))
def test_a_calibrated_forecast_covers_90_percent_whatever_its_zeros_and_size(members, rate):
    drawn = np.random.default_rng(0).poisson(rate, (members + 1, 8000)).astype(float)
    assert covered(drawn[1:], drawn[0]).mean() == pytest.approx(0.9, abs=0.012)


def scored(spread):
    rng, scorer = np.random.default_rng(0), Scorer.of((24, 26), (1, 2), [1.0])
    return xr.concat(
        [scorer(rng.normal(0, spread, (30, 2, 624)), rng.normal(size=(2, 624))) for _ in range(12)], "origin"
    )


def test_tables_give_the_known_scores_of_a_normal_forecast():
    right, narrow = scored(1.0), scored(0.3)
    row = summary.by_lead(right, {"narrow": narrow}).loc["all"]
    assert row["CRPS"] == pytest.approx(1 / np.sqrt(np.pi), abs=0.015) and row["skill on narrow"] > 0.1
    assert row["coverage"] == pytest.approx(0.9, abs=0.01) and summary.by_lead(narrow, {})["coverage"].max() < 0.5
    assert summary.by_area(right, {}).loc["summed", "CRPS"] == pytest.approx(np.sqrt(288 / np.pi), rel=0.25)
    brier, forecast, observed = summary.by_threshold(right).loc[1.0]
    assert [brier, forecast, observed] == pytest.approx([0.138, 0.159, 0.159], abs=0.01)


def test_missing_truth_is_left_out_of_sites_and_of_both_sides_of_a_total():
    members, truth = np.ones((4, 2, 3)), np.array([[1, np.nan, 1], [np.nan] * 3])
    sums = Scorer.of((3,), (1, 2), [])(members, truth)
    assert sums["count"].values.tolist() == [2, 0] and sums["area_count"].values.tolist() == [1, 0]
    assert sums["area_crps"].sum() == sums["total_crps"] == 0


def test_the_bootstrap_interval_narrows_with_more_origins():
    values = np.random.default_rng(0).random(4000)
    few, many = (summary.interval(values[:count], np.ones(count)) for count in (40, 4000))
    assert many[0] < 0.5 < many[1] and np.ptp(many) < np.ptp(few) / 5
