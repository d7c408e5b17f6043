import io
import json
import subprocess
import sys
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from pipelines.estimates.published import find_published
from tests.forecast_files import publish
from tests.input_files import boundaries, cases, grid, make_project, save

BOX = (30.0, 10.0, 30.2, 10.1)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    folder = tmp_path_factory.mktemp("query")
    names = [{"district_id": key, "name": name} for key, name in {"01": "=1+1", "02": "São Tomé", "10": "Z"}.items()]
    shapes = save(boundaries(names), folder / "map.geojson")
    rain = make_project(save(grid(), folder / "rain.nc"))
    malaria = make_project(save(cases().drop(columns="name"), folder / "cases.csv"), districts=shapes)
    publish(rain, absent=[11])
    return SimpleNamespace(rain=rain.directory, malaria=malaria.directory, cases=publish(malaria), folder=folder)


def table(command, *arguments):
    return pd.read_csv(io.StringIO(command("query", *arguments, "--format", "csv").out), dtype={"place": str})


def test_every_format_holds_the_same_answer(command, known, tmp_path):
    asked = (known.rain, "--box", *BOX, "--point", 30.3, 10.2, "--threshold", 9)
    rows = table(command, *asked)
    for name in ("a.csv", "a.json", "a.nc", "a.txt"):
        assert command("query", *asked, "--out", tmp_path / name).out == str(tmp_path / name)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "a.csv"), rows)
    listed, dataset = json.loads((tmp_path / "a.json").read_text())["rows"], xr.load_dataset(tmp_path / "a.nc")
    for values in ([row["quantiles"][4] for row in listed], dataset["quantiles"].sel(level=0.95).values.ravel()):
        np.testing.assert_allclose(np.array(values, float), rows["q0.95"], rtol=1e-6)
    assert listed[0]["mean"] is None and rows["covered"].tolist() == [0] * 4 + [1] * 4
    text = (tmp_path / "a.txt").read_text()
    assert "point 30.3 10.2: no forecast here" in text and f"{rows['mean'].iloc[-1]:.1f}" in text


def test_the_table_owns_up_to_what_few_members_cannot_say(command, known):
    text = command("query", known.rain, "--box", 29, 10, 30.1, 10.1, "--quantile", 0.99, "--threshold", 1e6).out
    assert "only the 13.6% of it" in text and "<2.0%" in text and "from 50 members" in text and "at least 99" in text


def test_districts_are_answered_apart_or_together_and_their_names_stay_text(command, known):
    apart = table(command, known.malaria, "--district", "1", "sao tome", "--leads", 1)
    assert apart["place"].tolist() == ["01", "02"] and apart["name"].tolist() == ["'=1+1", "São Tomé"]
    together = table(command, known.malaria, "--district", "01", "--district", "02", "--together", "--leads", 1)
    assert together["mean"].item() == pytest.approx(known.cases[:, 0, :2].sum(1).mean())
    assert "São Tomé (02)" in command("query", known.malaria, "--point", 31.5, 1.5).out


def test_each_district_gets_its_own_rows_and_no_chance_is_shown_as_certain(command, known):
    rows = table(command, known.malaria, "--each", "--leads", 1)
    assert rows["place"].tolist() == ["01", "02", "10"]
    assert rows["mean"].values == pytest.approx(known.cases[:, 0].mean(0))
    text = command("query", known.malaria, "--each").out
    assert "%" in text and " 0.0%" not in text and "100.0%" not in text


def test_a_region_is_the_same_in_any_file_and_coordinate_system(command, known, tmp_path):
    frame = geopandas.GeoDataFrame({"name": ["Upper"]}, geometry=[shapely.box(*BOX).segmentize(0.01)], crs=4326)
    frame.to_file(tmp_path / "a.geojson")
    frame.to_crs(32636).to_file(tmp_path / "a.shp")
    expected = table(command, known.rain, "--box", *BOX)["q0.75"].values
    for name in ("a.geojson", "a.shp"):
        found = table(command, known.rain, "--region", tmp_path / name)
        assert found["q0.75"].values == pytest.approx(expected, rel=1e-4) and set(found["place"]) == {"Upper"}
    points = save("name,lon,lat\nMill,30.1,10.1\nFar,0,0\n", tmp_path / "points.csv")
    found = table(command, known.rain, "--region", points, "--leads", 1)
    assert found["mean"][0] == table(command, known.rain, "--point", "30,1", "10.1,")["mean"][0]
    assert found["covered"].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--point", 10.1, 30.1), "longitude first"),
        (("--district", "Abim"), "on a grid"),
        (("--each",), "on a grid"),
        (("--region", "absent.geojson"), "does not exist"),
        (("--point", 30, 10, "--box", *BOX, "--together"), "taken together"),
        (("--format", "netcdf"), "--out"),
        (("--out", "answer.xlsx"), "does not end in"),
        (("--region", "basin.json", "--out", "basin.json"), "file of the region"),
        (("--origin", "1999-01-01"), "outside the observations"),
    ],
)
def test_a_fault_gets_one_message(command, known, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in command("query", known.rain, *arguments, status=2).err and not any(tmp_path.iterdir())


def test_the_input_is_never_overwritten(command, known):
    assert "input" in command("query", known.malaria, "--out", known.folder / "cases.csv", status=2).err
    assert "fieldcast init" in command("query", known.folder, status=2).err


def test_a_query_loads_nothing_heavy(known):
    origin = find_published(known.malaria, None).file.provenance.origin
    script = (
        "import sys, fieldcast.cli; assert 'numpy' not in sys.modules; "
        f"fieldcast.cli.main(['query', {str(known.malaria)!r}, '--point', '30.5', '1.5', '--district', 'Z']); "
        f"fieldcast.cli.main(['query', {str(known.malaria)!r}, '--origin', {origin!r}]); "
        "print({'torch', 'xarray', 'pandas', 'dask', 'scipy', 'pydantic'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "Z (10)" in printed and printed.endswith("set()\n")
