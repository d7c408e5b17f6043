"""Boundaries, the join to them, and gauges."""

import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal

from data_schemas.errors import InputError
from tests.input_files import NAMES, boundaries, cases, counts, gauges, read, save

SQUARES = gpd.GeoDataFrame.from_features(boundaries(), crs=4326).rename(columns={"district_id": "code"})


@pytest.fixture
def joined(tmp_path):
    def join(table, features, **settings):
        return read(save(table, tmp_path / "cases.csv"), districts=save(features, tmp_path / "map.geojson"), **settings)

    return join


def assert_joined(found, tolerance=0):
    assert_array_equal(found["cases"], counts(cases()))
    assert (shapely.hausdorff_distance(found["geometry"].values, SQUARES.geometry.to_numpy()) <= tolerance).all()


@pytest.mark.parametrize(
    "spellings",
    [["1", "2", "10"], ["1.0", "2.0", "10.0"], ["ABIM", " sao  tome ", "Zombo District"], ["01", "SAO TOME", "10"]],
)
def test_ids_and_names_join_however_they_are_spelled(joined, spellings):
    assert_joined(joined(cases().drop(columns="name").assign(district_id=spellings * 8), boundaries()))


@pytest.mark.parametrize("ids", [["01", "02", "10"], [1, 2, 10]])
def test_the_id_may_be_the_features_own(joined, ids):
    found = joined(cases(), boundaries([{"colour": "red"}] * 3, ids=ids))
    assert_array_equal(found["cases"].sortby(found["district"].astype(int)), counts(cases()))


def test_names_beat_row_numbers_that_match_by_chance_and_the_tables_ids_are_kept(joined):
    features = boundaries(
        [{"OBJECTID": number, "NAME_1": name} for number, name in zip([2, 10, 1], NAMES.values(), strict=True)]
    )
    found = joined(cases(), features)
    assert_joined(found)
    assert found["district"].values.tolist() == list(NAMES)


def test_what_does_not_join_is_listed_with_near_matches_until_aliased_or_ignored(joined):
    table = cases().drop(columns="district_id").replace("Zombo", "Zommbo")
    with pytest.raises(InputError, match=r'1 of 3 .* "Zommbo" \(nearest: "Zombo"\)\n.*districts\.aliases'):
        joined(table, boundaries())
    assert_joined(joined(table, boundaries(), **{"districts.aliases.Zommbo": "Zombo"}))
    assert joined(table, boundaries(), ignore="Zommbo")["cases"][:, 2].isnull().all()


def test_a_town_and_the_district_of_the_same_name_stay_apart(joined):
    names = ["Arua", "Arua City", "Arua District"]
    assert_joined(
        joined(cases().drop(columns="district_id").assign(name=names * 8), boundaries([{"name": n} for n in names]))
    )


def test_a_district_without_history_is_kept_with_the_boundaries_population(joined):
    features = boundaries([{"district_id": key, "population": 500} for key in [*NAMES, "11"]])
    found = joined(cases(), features)
    assert found["cases"].sel(district="11").isnull().all()
    assert found["population"].sel(district="11") == 500
    assert 'without a history: "11"' in found.report


@pytest.mark.parametrize("name", ["map.gpkg", "map.shp", "map.zip"])
def test_boundaries_in_any_format_and_system_become_degrees(tmp_path, name):
    (tmp_path / "map").mkdir()
    SQUARES.to_crs(32636).to_file(tmp_path / "map" / name.replace("zip", "shp"))
    path = shutil.make_archive(tmp_path / "map", "zip", tmp_path / "map") if "zip" in name else tmp_path / "map" / name
    assert_joined(read(save(cases(), tmp_path / "cases.csv"), districts=path), 1e-7)


def test_boundaries_with_no_system_and_not_in_degrees_ask_for_it(tmp_path):
    SQUARES.to_crs(32636).to_file(tmp_path / "map.shp")
    (tmp_path / "map.prj").unlink()
    table = save(cases(), tmp_path / "cases.csv")
    with pytest.raises(InputError, match=r"not degrees.*data\.crs"):
        read(table, districts=tmp_path / "map.shp")
    assert_joined(read(table, districts=tmp_path / "map.shp", crs=32636), 1e-7)


def test_crossed_rings_are_repaired_and_islands_enclaves_and_specks_are_kept(joined):
    bow = shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)])
    speck = shapely.box(5, 1, 5.0001, 1.0001)
    features = boundaries(
        [{"district_id": key} for key in ("01", "02", "10", "02")],
        [bow, shapely.box(4, 0, 6, 2) - speck, speck, shapely.box(8, 0, 9, 1)],
    )
    shapes = joined(cases(), features)["geometry"].values
    assert shapely.is_valid(shapes).all()
    assert_allclose(shapely.area(shapes), [2, 5 - 1e-8, 1e-8], 1e-6)


def test_gauges_that_share_a_position_or_come_and_go_are_all_kept(tmp_path):
    table = gauges()
    table.loc[table["station"] == "C", ["lon", "lat"]] = 30.25, 1.5
    found = read(save(table.drop(index=[1, 4, 119]), tmp_path / "gauges.csv"))
    assert found["station"].values.tolist() == ["007", "B", "C"]
    assert found["lon"].values.tolist() == [30.25, 30.75, 30.25]
    assert_allclose(found["precipitation"].values.ravel(), table["rain"].mask(table.index.isin([1, 4, 119])), 1e-6)


def test_a_unit_in_the_heading_is_used(tmp_path):
    table = gauges(step="10min")
    found = read(save(table.assign(rain=table["rain"] * 6).rename(columns={"rain": "Rain (mm/h)"}), tmp_path / "a.csv"))
    assert_allclose(found["precipitation"].values.ravel(), table["rain"], 1e-6)


@pytest.mark.parametrize("form", ["%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M:03", None])
def test_times_of_day_however_they_are_written(tmp_path, form):
    table = gauges(step="h")
    spelled = table["time"].dt.strftime(form) if form else table["time"].dt.as_unit("s").astype(int)
    assert_array_equal(read(save(table.assign(time=spelled), tmp_path / "gauges.csv"))["time"], table["time"].unique())


def test_date_and_time_in_two_columns_and_counters_that_only_rise(tmp_path):
    table = gauges(step="h")
    counters = table.assign(
        date=table["time"].dt.date, time=table["time"].dt.time, rain=table.groupby("station")["rain"].cumsum()
    )
    found = read(save(counters, tmp_path / "gauges.csv"))
    assert_allclose(found["precipitation"][1:].values.ravel(), table["rain"][3:], atol=1e-5)


@pytest.mark.parametrize("name", ["gauges.geojson", "gauges.csv"])
def test_a_wide_table_of_gauges_takes_positions_from_a_file_of_points(tmp_path, name):
    wide = gauges().pivot(index="time", columns="station", values="rain")
    points = boundaries([{"id": key} for key in wide], [shapely.Point(i, 2) for i in range(3)])
    points = pd.DataFrame({"id": list(wide), "Longitude": range(3), "Latitude": 2}) if "csv" in name else points
    found = read(save(wide, tmp_path / "wide.csv", index=True), districts=save(points, tmp_path / name))
    assert_allclose(found["precipitation"], wide, 1e-6)
    assert found["lon"].values.tolist() == [0, 1, 2]


def test_projected_gauges_stay_as_they_are_unless_the_system_is_given(tmp_path):
    path = save(
        gauges().drop(columns=["lon", "lat"]).assign(x=500_000, y=[0, 1000, 2000] * 40), tmp_path / "gauges.csv"
    )
    assert read(path)["y"].values.tolist() == [0, 1000, 2000]
    assert_allclose(read(path, crs="EPSG:32636", crop=[32, -1, 34, 0.01])["lon"], [33, 33])


def test_a_gauge_with_no_position_or_two_is_named(tmp_path):
    table = gauges()
    with pytest.raises(InputError, match='position of "B" is missing'):
        read(save(table.replace(30.75, np.nan), tmp_path / "a.csv"))
    later = table.assign(time=table["time"] + pd.Timedelta(days=40)).replace(30.75, 35)
    with pytest.raises(InputError, match='"B" in different places'):
        read(save(table, tmp_path / "a.csv"), save(later, tmp_path / "b.csv"))
