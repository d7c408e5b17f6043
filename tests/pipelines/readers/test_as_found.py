"""Real files as their publishers gave them, against figures that were worked out independently."""

import numpy as np
import pytest

from data_schemas.errors import InputError
from tests.input_files import days, read


@pytest.fixture
def found(real_data, tmp_path):
    def reading(pattern, districts=None, **settings):
        (path,) = real_data.glob(f"*/as_found/{pattern}")
        return read(path, beside=tmp_path, districts=districts and real_data / "disease" / districts, **settings)

    return reading


@pytest.mark.parametrize(
    ("pattern", "settings", "shape", "first", "mean", "most"),
    [
        ("era5-land-hourly*", {}, (671, 31, 31), "2025-02-01", 0.01062, None),
        ("era5_202007*", {}, (744, 9, 9), "2020-07-01", 0.1505, 8.012),
        ("PrecipRate*", {}, (1, 3500, 7000), "2019-06-10", 0.1352, 148.8),
        ("tp_sfc.grib", {}, (1, 7, 12), "2016-09-30", 11.68, 104.7),
        ("CHIRPS5km.tif", {"start": "1983-01-01"}, (243, 40, 38), "1983-01-01", 1.559, None),
        ("pr_day_HadGEM2*", {}, (360, 36, 36), "2095-01-01", 3.286, None),
        ("pr_NAM-22*", {}, (1825, 3, 4), "2051-01-01", 3.293, None),
        ("test_stageiv*", {}, (23, 118, 87), "2018-09-13", 4.143, 163.75),
        ("3B42*", {}, (1, 5, 4), "1999-12-31", 0.0135, 0.15),
        ("funceme_1.txt", {}, (14_981, 1), "1981-01-01", 2.532, 145),
    ],
)
def test_rain(found, pattern, settings, shape, first, mean, most):
    rain = found(pattern, **settings)["precipitation"]
    assert (rain.shape, days(rain)[0]) == (shape, first)
    assert np.nanmean(rain.values, dtype=float) == pytest.approx(mean, rel=5e-4)
    assert most is None or float(rain.max()) == pytest.approx(most, rel=5e-4)


def test_era5_monthly_means(found):
    monthly = found("era5-land-monthly*")["precipitation"].mean(["latitude", "longitude"]).values
    assert [len(monthly), monthly[0], monthly[7], monthly[:12].sum()] == pytest.approx(
        [428, 11.0, 416.2, 2435.8], rel=5e-4
    )


UGANDA = "uganda_malaria_monthly/districts.geojson"


@pytest.mark.parametrize(
    ("pattern", "settings", "shape", "first", "total", "missing"),
    [
        ("dhis2_export_uganda_weekly.csv", {"districts": UGANDA}, (52, 146), "2022-01-03", 11_594_479, 0),
        (
            "dhis2_export_uganda_monthly.csv",
            {"variable": "105-EP01d. Malaria cases treated"},
            (64, 146),
            "2020-01-01",
            68_777_300,
            0,
        ),
        (
            "dhis2_export_uganda_monthly.csv",
            {"variable": "105-MC04. Malaria in pregnancy"},
            (64, 146),
            "2020-01-01",
            1_978_239,
            50,
        ),
        ("dhis2_analytics_laos.json", {"absent_rows": "missing"}, (52, 18), "2023-04-17", 15_656, 229),
        ("chap_nicaragua_weekly.csv", {}, (984, 10), "2003-12-29", 646_582, 40),
        (
            "hungary_chickenpox.csv",
            {"districts": "as_found/hungary_counties/map.shp"},
            (522, 20),
            "2005-01-03",
            405_519,
            0,
        ),
        ("uganda_year_month_columns.csv", {}, (64, 119), "2020-01-01", 53_944_283, 63),
    ],
)
def test_counts(found, pattern, settings, shape, first, total, missing):
    cases = found(pattern, **settings)["cases"]
    assert (cases.shape, days(cases)[0], cases.sum(), cases.isnull().sum()) == (shape, first, total, missing)


def test_names_without_their_suffix_join_the_map(found):
    cases = found("uganda_year_month_columns.csv", UGANDA)["cases"]
    assert (cases.sum(), cases.notnull().any("time").sum()) == (53_944_283, 119)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("CHIRPS5km.tif", r"data\.start"),
        ("dhis2_export_uganda_monthly.csv", "--variable"),
        ("dhis2_analytics_laos.json", r"data\.absent_rows"),
        ("dhis2_pivot*", "one row for each place and period"),
        ("brazil*", "one row for each place and period"),
        ("tabnet*", "one row for each place and period"),
    ],
)
def test_what_a_file_cannot_settle_is_asked_for(found, pattern, message):
    with pytest.raises(InputError, match=message):
        found(pattern)


def test_a_shapefile_with_no_system_asks_for_one_and_then_joins(real_data, tmp_path):
    table, shapes = (
        real_data / "disease/berlin_norovirus/cases.csv",
        real_data / "disease/as_found/berlin_no_prj/berlin.shp",
    )
    with pytest.raises(InputError, match=r"data\.crs"):
        read(table, beside=tmp_path, districts=shapes)
    assert read(table, beside=tmp_path, districts=shapes, crs=3857)["geometry"].size == 12
