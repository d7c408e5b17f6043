import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from data_schemas.calendars import calendar_of, to_seconds
from data_schemas.errors import InputError
from data_schemas.named_times import locate
from data_schemas.periods import Step, step_between


def times(step, start, count=30):
    return pd.date_range(start, periods=count, freq=step).values


@given(
    st.sampled_from(["5min", "6h", "D", "7D", "MS", "ME", "QS", "QE", "YS", "YE"]),
    st.sampled_from(["standard", "noleap", "360_day"]),
    st.integers(1950, 2050),
    st.integers(1, 20),
)
def test_shifting_by_the_inferred_step_lands_on_later_labels(frequency, calendar, year, n):
    labels = xr.date_range(f"{year}-01-01", periods=30, freq=frequency, calendar=calendar).values
    step = step_between(to_seconds(np.delete(labels, [3, 4, 9])), calendar_of(labels))
    assert (step.shift(labels[:-n], n) == labels[n:]).all()
    assert (step.shift(labels[n:], -n) == labels[:-n]).all()


@pytest.mark.parametrize("frequency", ["MS", "QS", "YS"])
def test_middles_stay_middles_and_bounds_stay_bounds(frequency):
    edges = times(frequency, "1999-01-01").astype("datetime64[s]")
    middles, bounds = edges[:-1] + np.diff(edges) // 2, np.stack([edges[:-1], edges[1:]], 1)
    step = step_between(to_seconds(middles), "standard")
    assert (step.shift(middles[:-1], 1) == middles[1:]).all()
    assert (step.shift(bounds[:-1], 1) == bounds[1:]).all()


def test_four_weeks_are_not_a_month():
    assert str(step_between(to_seconds(times("28D", "2021-01-30", 3)), "standard")) == "4 weeks"


@pytest.mark.parametrize("text", ["5 minutes", "1 hour", "1 week", "10 days", "1 quarter", "2 years"])
def test_a_step_reads_back_as_it_prints(text):
    assert str(Step.parse(text)) == text


@pytest.mark.parametrize(
    ("labels", "text", "found"),
    [
        (times("5min", "2015-07-27T23:00"), "2015-07-27T23:55", "2015-07-27T23:55"),
        (times("5min", "2015-07-27T23:00"), "2015-07-27 23:59", "2015-07-27T23:55"),
        (times("5min", "2015-07-27T23:00"), "2015-07-28T01:55+02:00", "2015-07-27T23:55"),
        (times("5min", "2015-07-27T23:00"), "2015-07-28", "2015-07-28T00:00"),
        (times("7D", "2021-11-01"), "2021-W52", "2021-12-27"),
        (times("7D", "2021-11-01"), "2022-01-02", "2021-12-27"),
        (times("7D", "2021-10-31"), "2021-W52", "2021-12-26"),
        (times("MS", "2007-01-01"), "2007-12", "2007-12-01"),
        (times("MS", "2007-01-01"), "2007-12-31", "2007-12-01"),
        (times("ME", "2007-01-01"), "2007-12", "2007-12-31"),
        (times("D", "2007-01-01T12:00"), "2007-01-05", "2007-01-05T12:00"),
    ],
)
def test_a_time_names_its_own_slice_and_never_a_later_one(labels, text, found):
    assert labels[locate(labels, text)] == np.datetime64(found)


def test_the_thirtieth_of_february_is_found_where_it_exists():
    assert locate(xr.date_range("2095-02-01", periods=40, calendar="360_day").values, "2095-02-30") == 29


@pytest.mark.parametrize("text", ["2019-12-31", "2020-01-31", "soon", "2020-02-30", "2021-W53", ""])
def test_a_time_outside_or_unreadable_is_refused_with_the_span(text):
    with pytest.raises(InputError, match="from 2020-01-01 to 2020-01-30"):
        locate(times("D", "2020-01-01"), text)
