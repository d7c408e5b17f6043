import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from data_schemas.errors import InputError
from tests.input_files import cases, counts, days, make_project, observed, read, save


@pytest.fixture
def reading(tmp_path):
    return lambda table, **settings: read(save(table, tmp_path / "cases.csv"), **settings)


def with_sum(table, name, members):
    total = table[table["district_id"].isin(members)].groupby("date", as_index=False)["cases"].sum()
    return pd.concat([table, total.assign(district_id=name, name=name)])


@pytest.mark.parametrize(
    ("name", "members"), [("TOTAL", ["01"]), ("Uganda", ["01", "02", "10"]), ("North", ["01", "10"])]
)
def test_totals_and_subtotals_are_left_out_and_named(reading, name, members):
    found = reading(with_sum(cases(), name, members))
    assert_array_equal(found["cases"], counts(cases()))
    assert f'"{name}"' in found.report


def test_a_regions_row_in_a_dhis2_export_is_left_out_even_if_it_does_not_add_up(reading):
    table = with_sum(cases(), "North", ["01"]).assign(orgunitlevel2="North")
    table["orgunitlevel3"] = table["name"].replace("North", "")
    assert_array_equal(reading(table)["cases"], counts(cases()))


def test_small_counts_that_add_up_by_chance_are_still_districts(reading):
    assert reading(cases(3).assign(cases=[1, 1, 2, 0, 1, 1, 0, 0, 0])).sizes["district"] == 3


def test_an_empty_cell_is_missing_whatever_absent_rows_mean(reading):
    table = cases().astype({"cases": object})
    table.loc[4, "cases"] = ""
    assert np.isnan(reading(table, absent_rows="zero")["cases"][1, 1])


def test_absent_rows_are_asked_about_when_there_is_no_zero(reading):
    sparse = cases().query("cases > 0")
    with pytest.raises(InputError, match=r"1 of 24 .*data\.absent_rows"):
        reading(sparse)
    assert_array_equal(reading(sparse, absent_rows="zero")["cases"], counts(cases()))
    assert np.isnan(reading(sparse, absent_rows="missing")["cases"][0, 1])


def test_absent_rows_are_missing_in_a_table_that_writes_its_zeros(reading):
    found = reading(cases().drop(index=[2, 5]))
    assert found["cases"][:, 2].isnull().values.tolist() == [True, True] + [False] * 6


def test_a_dash_is_asked_about(reading):
    dashed = cases().astype({"cases": str}).replace({"cases": {"0": "-"}})
    with pytest.raises(InputError, match=r'row 3: "-".*data\.absent_rows'):
        reading(dashed)
    assert_array_equal(reading(dashed, absent_rows="zero")["cases"], counts(cases()))


def test_covariates_exclude_copies_of_the_target_and_columns_about_time_or_place(reading):
    table = cases().assign(
        rainfall=np.arange(24) / 2, elevation=[5, 6, 7] * 8, year=2020, lon=1.5, lat=2.5, region_code=4
    )
    found = reading(table.assign(reported=table["cases"], incidence=table["cases"] / 7, line=range(1, 25)))
    assert {name: values.dims for name, values in found.data_vars.items()} == {
        "cases": ("time", "district"),
        "rainfall": ("time", "district"),
        "elevation": ("district",),
    }


def test_the_target_is_asked_for_among_several_counts(reading):
    table = cases().rename(columns={"cases": "malaria"}).assign(measles=range(50, 2, -2))
    with pytest.raises(InputError, match=r'"malaria", "measles".*--variable'):
        reading(table)
    assert_array_equal(reading(table, variable="Malaria")["cases"], counts(cases()))


def test_counts_with_centroids_are_districts_and_not_gauges(reading):
    table = cases().rename(columns={"cases": "malaria"}).assign(lon=30.5, lat=1.5, rainfall=np.arange(24) / 2)
    assert reading(table)["cases"].dims == ("time", "district")


def test_population_is_each_districts_first_known(reading):
    table = cases().assign(population=[None, 200, 300, *range(1000, 1021)])
    assert reading(table[::-1])["population"].values.tolist() == [1000, 200, 300]


def test_identical_rows_collapse_and_conflicting_or_negative_ones_are_refused(reading):
    table = cases()
    assert_array_equal(reading(pd.concat([table, table[:5]]))["cases"], counts(table))
    with pytest.raises(InputError, match='rows 3 and 26: "02" has both 0 and 9 for 2020-12-07'):
        reading(pd.concat([table, table[1:2].assign(cases=9)]))
    with pytest.raises(InputError, match=r'row 3: "-2" under "cases" is negative'):
        reading(table.replace({"cases": {0: -2}}))


def test_rates_become_counts_through_the_population_or_are_refused(reading):
    table = cases().assign(population=73_000)
    rates = table.assign(cases=(table["cases"] / 0.73).round(2))
    assert_array_equal(reading(rates.rename(columns={"cases": "Incidence per 100,000"}))["cases"], counts(table))
    assert_array_equal(reading(rates, units="per 100000")["cases"], counts(table))
    for unclear in (rates, rates.rename(columns={"cases": "incidence"})):
        with pytest.raises(InputError, match=r"seems to hold rates.*data\.units"):
            reading(unclear)


def test_suppressed_and_fractional_counts_follow_the_stated_rule(reading):
    table = cases().astype({"cases": object})
    table.loc[[0, 2], "cases"] = ["<5", 7.5]
    found = reading(table)
    assert found["cases"][0].values.tolist() == [2, 0, 8]
    assert "half the bound, rounded down: 1." in found.report
    assert "Fractional counts rounded: 1." in found.report


def test_provisional_periods_are_unobserved_until_later_ones_arrive(tmp_path):
    project = make_project(save(cases(8), tmp_path / "cases.csv"), provisional=2)
    assert_array_equal(observed(project)["cases"], counts(cases(8))[:6])
    save(cases(9), tmp_path / "cases.csv")
    assert_array_equal(observed(project)["cases"], counts(cases(9))[:7])


def test_incomplete_reports_are_unobserved(reading):
    found = reading(
        cases().assign(received=["100%"] * 20 + ["79%", "40%", "10%", "0%"]), completeness_column="received"
    )
    assert found["cases"][-1].notnull().values.tolist() == [True, True, False]
    assert (found.sizes["time"], list(found.data_vars)) == (7, ["cases"])


def test_the_series_ends_at_the_last_report_and_not_at_the_last_weather(reading):
    table = cases().assign(rainfall=np.arange(24) / 2)
    assert days(reading(table.assign(cases=table["cases"].where(table.index < 18))))[-1] == "2021-01-11"


def test_a_spike_is_kept_and_flagged_but_a_lasting_rise_is_not(reading):
    table = cases(12).assign(cases=100)
    table.loc[15, "cases"], table.loc[17::3, "cases"] = 10_000, 9000
    found = reading(table)
    assert_array_equal(found["cases"], counts(table))
    assert "Spikes, kept as reported: 1 (Abim, 2021-01-11: 10,000)" in found.report


def test_a_later_export_revises_earlier_periods_whatever_its_name(tmp_path):
    table = cases()
    revised = table[9:].assign(cases=table["cases"][9:] + 1, district_id=table["district_id"][9:].str.lstrip("0"))
    found = read(save(revised, tmp_path / "a.csv"), save(table[:15], tmp_path / "b.csv"))
    assert_array_equal(found["cases"], counts(table) + (np.arange(8) >= 3)[:, None])
    assert "revised by a later file: 6." in found.report


def test_running_totals_are_asked_about_and_then_differenced(reading):
    table = cases(20)
    totals = table.assign(cases=table.groupby(["name", table["date"].str[:4]])["cases"].cumsum())
    with pytest.raises(InputError, match=r"running totals.*data\.accumulation"):
        reading(totals)
    assert_array_equal(reading(totals, accumulation="running")["cases"][5:], counts(table)[5:])


def test_codes_under_an_unknown_heading_are_the_places(reading):
    table = cases().assign(estimate=np.arange(24) / 2, mun=[3100104, 3100203, 3100302] * 8)
    assert_array_equal(reading(table[["date", "estimate", "mun", "cases"]])["cases"], counts(table))


def test_large_counts_are_exact(reading):
    assert reading(cases().replace({"cases": {0: 2**24 + 1}}))["cases"][0, 1] == 2**24 + 1
