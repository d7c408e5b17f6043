import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from data_schemas.errors import InputError
from tests.input_files import cases, counts, days, read, save


def respelled(tmp_path, table, columns, **settings):
    dates = pd.to_datetime(table["date"])
    spelled = {name: dates.map(form) if callable(form) else dates.dt.strftime(form) for name, form in columns.items()}
    return read(save(table.drop(columns="date").assign(**spelled), tmp_path / "cases.csv"), **settings)


def after(days, form="%Y-%m-%d"):
    return lambda date: (date + pd.Timedelta(days=days)).strftime(form)


@pytest.mark.parametrize(
    ("step", "columns"),
    [
        ("W-MON", {"period": lambda date: "{}W{}".format(*date.isocalendar())}),
        ("W-MON", {"period": "%G-W%V"}),
        ("W-MON", {"period": "W%V %G"}),
        ("W-MON", {"period": "%G%V"}),
        ("W-MON", {"whenever": "%G-W%V"}),
        ("W-MON", {"year": "%G", "week": "%V"}),
        ("W-MON", {"time_period": lambda date: f"{date:%Y-%m-%d}/{after(6)(date)}"}),
        ("W-MON", {"week_ending": after(6)}),
        ("W-MON", {"date": lambda date: (date - pd.Timestamp("1899-12-30")).days}),
        ("W-SUN", {"date": "%Y%m%d"}),
        ("W-SUN", {"MMWR year": after(3, "%G"), "MMWR week": after(3, "%V")}),
        ("MS", {"period": "%Y%m"}),
        ("MS", {"period": "%B %Y"}),
        ("MS", {"month": "%b-%y"}),
        ("MS", {"month": "%m/%Y"}),
        ("MS", {"year": "%Y", "month": "%m"}),
        ("MS", {"Year": "%Y", "Month": "%b"}),
        ("MS", {"date": lambda date: f"{date + pd.offsets.MonthEnd():%Y-%m-%d}"}),
        ("MS", {"date": after(14)}),
        ("QS", {"period": lambda date: f"{date.year}Q{date.quarter}"}),
        ("YS", {"year": "%Y"}),
        ("D", {"year": "%Y", "month": "%m", "day": "%d"}),
        ("D", {"date": "%Y-%m-%dT00:00:00+03:00"}),
    ],
)
def test_every_spelling_gives_the_same_periods_labelled_by_their_first_day(tmp_path, step, columns):
    table = cases(step=step)
    found = respelled(tmp_path, table, columns)
    assert days(found) == sorted(set(table["date"]))
    assert (found["time"] == found["time_bounds"][:, 0]).all()
    assert list(found.data_vars) == ["cases"]
    assert_array_equal(found["cases"], counts(table))


@pytest.mark.parametrize(
    ("periods", "first"),
    [
        (["2015W8", "2015W9"], "2015-02-16"),
        (["2015SunW8", "2015SunW9"], "2015-02-22"),
        (["2015WedW8", "2015WedW9"], "2015-02-18"),
        (["2020W53", "2021W1"], "2020-12-28"),
        (["2014W53", "2015W1"], "2014-12-28"),  # Only weeks that start on Sunday give 2014 a week 53.
    ],
)
def test_numbered_weeks_start_on_their_own_day(tmp_path, periods, first):
    found = read(save(pd.DataFrame({"period": periods, "cases": [0, 7]}), tmp_path / "cases.csv"))
    assert (days(found)[0], found.sizes["time"]) == (first, 2)


@pytest.mark.parametrize("wrong", ["2021W53", "2021W0", "21W5", "2021-13"])
def test_a_period_that_does_not_exist_is_named(tmp_path, wrong):
    table = pd.DataFrame({"period": ["2021W50", "2021W51", wrong, "2021W52"], "cases": [0, 1, 2, 3]})
    with pytest.raises(InputError, match=f'row 4: "{wrong}"'):
        read(save(table, tmp_path / "cases.csv"))


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y"])
def test_the_whole_column_settles_whether_the_day_comes_first(tmp_path, form):
    table = cases(24, step="MS", start="2005-01-01")
    assert days(respelled(tmp_path, table, {"date": form})) == sorted(set(table["date"]))


def test_dates_that_are_regular_both_ways_are_refused_until_the_order_is_given(tmp_path):
    table = cases(12, step="MS", start="2005-01-01")
    with pytest.raises(InputError, match=r"data\.date_order"):
        respelled(tmp_path, table, {"date": "%d/%m/%Y"})
    assert days(respelled(tmp_path, table, {"date": "%d/%m/%Y"}, date_order="day-first"))[-1] == "2005-12-01"


def test_days_are_summed_into_weeks_that_start_on_the_day_asked_for(tmp_path):
    table = cases(20, step="D")
    found = read(save(table, tmp_path / "cases.csv"), aggregate="1 week", week_start="sunday")
    assert days(found) == ["2020-12-13", "2020-12-20"]
    assert_array_equal(found["cases"], counts(table)[6:].reshape(2, 7, 3).sum(1))
