"""Alerts and their exports, on five years of weekly reports in which one district has an epidemic at the end."""

import csv
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray as xr

from fieldcast.cli import main
from pipelines.alerts.outlook import Outlook
from pipelines.alerts.scores import alert_scores
from pipelines.alerts.table import alert_table, period_table
from pipelines.estimates.published import find_published
from pipelines.on_demand import newest_history
from pipelines.project import Project
from tests.input_files import boundaries, save

IDS = ["Abcdefghij1", "Bbcdefghij2", "Cbcdefghij3", "Dbcdefghij4"]
NAMES = ["São Tomé", "=1+1", "Epidemic", "New"]
WEEKS = pd.date_range("2016-01-04", "2020-12-21", freq="7D")
COUNTS = np.random.default_rng(0).poisson(100, (len(WEEKS), 4)) * 1.0
COUNTS[-12:, :3] = np.round(COUNTS[-12:, :3] * [0.3, 0.3, 3])
COUNTS[:-20, 3] = np.nan


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alerts") / "malaria"
    index = pd.MultiIndex.from_product([WEEKS, IDS], names=["date", "district_id"])
    table = save(pd.DataFrame({"cases": COUNTS.ravel()}, index).reset_index(), folder / "cases.csv")
    properties = [{"district_id": key, "name": name} for key, name in zip(IDS, NAMES, strict=True)]
    districts = save(boundaries(properties), folder / "map.geojson")
    quick = ["--model", "persistence", "--set", "model.steps=3", "--leads", "0..3"]
    assert main(["init", str(folder), str(table), "--districts", str(districts), *quick]) == 0
    assert main(["forecast", str(folder)]) == 0
    return folder


@pytest.fixture
def project(issued, tmp_path):
    return shutil.copytree(issued, tmp_path / "malaria", symlinks=True)


def tables(folder):
    outlook = Outlook.of(find_published(folder, None))
    return alert_table(outlook).set_index("district"), period_table(outlook), xr.load_dataset(outlook.file.path)


def set_alerts(folder, line):
    settings = folder / "fieldcast.toml"
    settings.write_text(settings.read_text().replace("[alerts]", f"[alerts]\n{line}"))


def test_the_epidemic_comes_first_and_a_new_district_is_unknown(project, command):
    alerts, periods, _ = tables(project)
    assert alerts["name"].tolist()[::3] == ["Epidemic", "New"]
    assert alerts["alert"].tolist() == [True, False, False, pd.NA]
    assert alerts["status"].str[:5].fillna("").tolist() == ["above", "below", "below", ""]
    assert alerts["last_cases"][IDS].tolist() == COUNTS[-1].tolist()

    epidemic = periods[periods["name"] == "Epidemic"].set_index("period")
    first_weeks = COUNTS[(WEEKS.isocalendar()["week"] == 1).to_numpy(), 2]
    assert epidemic["threshold"]["2021-01-04"] == sorted(first_weeks)[-2]
    assert epidemic["usual"]["2021-01-04"] == np.median(first_weeks)
    assert periods["probability"][periods["lead"] == 0].tolist()[:3] == [0, 0, 1]
    assert alerts["threshold"][IDS[2]] == epidemic["threshold"][alerts["period"][IDS[2]]]

    text = command("alerts", project).out
    assert "1 of 4 districts are on alert" in text and "For 1 it is not known" in text
    assert [line.split()[1] for line in text.splitlines() if "ALERT" in line] == ["Epidemic"]


def test_a_fixed_count_has_the_forecasts_own_chance_of_being_passed(project):
    forecast = tables(project)[2]
    set_alerts(project, f"count = {forecast['threshold'].values[0]}")
    found = tables(project)[1]["probability"].to_numpy().reshape(4, 4).T
    np.testing.assert_allclose(found, forecast["cases_exceedance"][:, 0], atol=0.05)


def test_later_and_revised_reports_leave_an_issued_alert_as_it_was(project, command):
    before = command("alerts", project, "--format", "json").out
    table = pd.read_csv(project / "cases.csv")
    later = table[-4:].assign(date="2020-12-28")
    save(pd.concat([table.assign(cases=2 * table["cases"]), later]), project / "cases.csv")
    command("ingest", project)
    assert command("alerts", project, "--origin", "2020-W52", "--format", "json").out == before


def test_dhis2_values_never_go_to_the_data_element_of_the_reports(project, command, tmp_path):
    settings = project / "fieldcast.toml"
    settings.write_text(settings.read_text().replace("[source]", '[source]\ndata_element = "Reported001"'))
    options = ("--format", "dhis2", "--data-element", "mean=Reported001", "--out", tmp_path / "out.json")
    assert "would replace them" in command("export", project, *options, status=2).err


def test_the_table_needs_neither_torch_nor_a_write(project):
    before = {path: path.lstat().st_mtime_ns for path in project.rglob("*")}
    script = "import sys, fieldcast.cli; assert not fieldcast.cli.main(sys.argv[1:]) and 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "alerts", project], check=True, capture_output=True)
    assert {path: path.lstat().st_mtime_ns for path in project.rglob("*")} == before


def test_files_hold_the_same_table_and_names_stay_text(project, command, tmp_path):
    for name in ("alerts.CSV", "alerts.json"):
        command("alerts", project, "--out", tmp_path / name)
    rows = list(csv.DictReader((tmp_path / "alerts.CSV").read_text("utf-8-sig").splitlines()))
    records = json.loads((tmp_path / "alerts.json").read_text())
    assert {row["name"] for row in rows} == {"São Tomé", "'=1+1", "Epidemic", "New"}
    assert [row["alert"] for row in rows] == ["true", "false", "false", ""]
    assert [record["alert"] for record in records] == [True, False, False, None]
    assert float(rows[0]["probability"]) == records[0]["probability"] == tables(project)[0]["probability"].iloc[0]


def test_a_rule_that_fits_no_district_is_refused_with_the_remedy(project, command):
    set_alerts(project, "rate = 50")
    assert "needs a population" in command("alerts", project, status=2).err


def test_a_backtest_with_foresight_has_no_miss_and_no_false_alarm(project):
    origins, leads = list(range(240, 256)), [0, 1, 2, 3]
    foresight = COUNTS[np.add.outer(origins, leads)][:, :, None]
    members = xr.Dataset({"cases": (("origin", "lead", "realization", "district"), foresight)}, {"lead": leads})
    path = save(members, project / "members.nc")
    result = SimpleNamespace(history=newest_history(Project.open(project)), origins=origins, path=path)
    by_rule, by_probability = alert_scores(result).values()
    assert by_probability["forecasts"].sum() == 3 * len(result.origins)
    errors = by_rule["misses"] + by_rule["false alarms"]
    assert errors.tolist()[:3] == [0, 0, 0] and errors["last report above"] > 0


@pytest.mark.parametrize("name", ["out.gpkg", "out.geojson"])
def test_each_district_is_a_feature_with_its_own_shape_and_figures(project, command, tmp_path, name):
    command("export", project, "--out", tmp_path / name)
    features, (alerts, _, forecast) = geopandas.read_file(tmp_path / name), tables(project)
    assert features["district"].tolist() == IDS and features["name"].tolist() == NAMES
    assert shapely.equals(features.geometry.values, [shapely.box(30 + i, 1, 31 + i, 2) for i in range(4)]).all()
    np.testing.assert_array_equal(features["q0.9_lead2"], forecast["cases_quantile"].sel(quantile=0.9)[2])
    np.testing.assert_array_equal(features["p_outbreak_any"], alerts["probability"][IDS])
    assert features["status"][2] == alerts["status"][IDS[2]]


def test_a_geopackage_with_other_layers_is_not_replaced(project, command, tmp_path):
    out = tmp_path / "work.gpkg"
    command("export", project, "--out", out)
    command("export", project, "--out", out)
    geopandas.read_file(out).to_file(out, layer="clinics")
    assert "clinics" in command("export", project, "--out", out, status=2).err
    assert len(geopandas.list_layers(out)) == 2


def test_hubverse_output_has_the_forecasts_quantiles_and_members(project, command, tmp_path):
    out, forecast = tmp_path / "out.csv", tables(project)[2]
    command("export", project, "--format", "hubverse", "--target", "wk inc malaria", "--out", out)
    table = pd.read_csv(out, dtype={"output_type_id": str})
    assert table.columns[:5].tolist() == ["reference_date", "target", "horizon", "target_end_date", "location"]
    assert table.iloc[:, :4].drop_duplicates().to_numpy().tolist() == [
        ["2021-01-03", "wk inc malaria", horizon, end]
        for horizon, end in enumerate(["2020-12-27", "2021-01-03", "2021-01-10", "2021-01-17"], -1)
    ]
    values = table.set_index(["output_type", "output_type_id", "horizon", "location"])["value"].sort_index()
    assert values.dtype == int and len(values["quantile"]) == 23 * 16 and len(values["sample"]) == 100 * 16
    np.testing.assert_array_equal(values["quantile", "0.75"].unstack(), forecast["cases_quantile"].sel(quantile=0.75))
    np.testing.assert_array_equal(values["sample", "7"].unstack(), forecast["cases"][:, 6])

    options = ("--format", "hubverse", "--members", 0, "--reference-date", "2021-01-09")
    assert "is dated 2020-12-26" in command("export", project, *options, "--out", out).err
    table = pd.read_csv(out).drop_duplicates(["horizon", "output_type"]).set_index("horizon")
    assert table.index.tolist() == [-2, -1, 0, 1] and table["target_end_date"][0] == "2021-01-09"


def test_dhis2_values_have_its_periods_and_leave_out_what_is_unknown(project, command, tmp_path):
    out, (_, periods, forecast) = tmp_path / "out.json", tables(project)
    elements = ("--data-element", "median=Median00001", "--data-element", "p_outbreak = Outbreak001")
    assert "4 values are not known" in command("export", project, "--format", "dhis2", *elements, "--out", out).err
    values = pd.DataFrame(json.loads(out.read_text())["dataValues"]).set_index(["dataElement", "period", "orgUnit"])
    medians, chances = (values["value"][element].unstack() for element in ("Median00001", "Outbreak001"))
    assert medians.index.tolist() == ["2020W52", "2020W53", "2021W1", "2021W2"]
    np.testing.assert_array_equal(medians.map(int), forecast["cases_quantile"].sel(quantile=0.5))
    assert chances.map(float).T.to_numpy().ravel().tolist() == periods["probability"].dropna().tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export --out a.csv", "Give --format"),
        ("export --out a.tif", "is for districts"),
        ("export --out malaria/map.geojson", "store or input"),
        ("export --out a.gpkg --statistic q0.33", "It has mean, q0.025"),
        ("export --out a.gpkg --members 5", "--members does not apply"),
        ("export --out a.json --format dhis2", "needs a data element"),
        ("export --out a.json --format dhis2 --data-element Median00001", "needs a statistic"),
        (
            "export --out a.json --format dhis2 --data-element mean=Same0000001 --data-element q0.9=Same0000001",
            "repeats",
        ),
        ("alerts --out a.xlsx", "does not end in"),
        ("alerts --out malaria/cases.csv", "store or input"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_and_writes_nothing(project, command, monkeypatch, arguments, message):
    monkeypatch.chdir(project.parent)
    name, *options = arguments.split()
    assert message in command(name, project, *options, status=2).err
    assert list(project.parent.iterdir()) == [project]


def test_a_record_too_short_for_thresholds_is_refused_before_any_training(command, inputs, tmp_path):
    command("init", tmp_path / "short", *inputs["table"])
    assert "3 earlier years" in command("alerts", tmp_path / "short", status=2).err
    assert not list(tmp_path.glob("short/store/models/*.safetensors"))
