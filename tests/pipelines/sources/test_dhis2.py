import json
import logging
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest
from numpy.testing import assert_array_equal

from data_schemas.errors import InputError
from pipelines.ingest import ingest
from pipelines.sources import dhis2_api, retrying
from tests.input_files import NAMES, boundaries, days, make_project, observed

TOKEN = "d2pat_hunter2"
WEEKS = ["2020W51", "2020W52", "2020W53", "2021W1", "2021W2"]


@pytest.fixture
def dhis2(server, monkeypatch, tmp_path):
    """Three districts with reports for all but the last of WEEKS. Like the real server, it stores no zeros."""
    monkeypatch.setenv("DHIS2_TOKEN", TOKEN)
    monkeypatch.setattr(dhis2_api, "PAGE_SIZE", 2)
    server.values = {(week, unit): 10 * w + u for w, week in enumerate(WEEKS[:4]) for u, unit in enumerate(NAMES)}
    server.most_rows, server.periods = 50_000, []
    shapes = [feature["geometry"] for feature in boundaries()["features"]]
    units = [{"id": key, "name": NAMES[key], "geometry": shape} for key, shape in zip(NAMES, shapes, strict=True)]

    def answer(request):
        address = urlsplit(request.path)
        query = parse_qs(address.query)
        if request.headers["Authorization"] != f"ApiToken {TOKEN}":
            return 401, {}, b""
        if address.path == "/hmis/api/organisationUnits.json" and query["filter"] == ["level:eq:2"]:
            page, size = int(query["page"][0]), int(query["pageSize"][0])
            pager = {"page": page, "pageCount": -(-len(units) // size), "total": len(units)}
            return (
                200,
                {},
                json.dumps({"pager": pager, "organisationUnits": units[(page - 1) * size :][:size]}).encode(),
            )
        asked = dict(dimension.split(":") for dimension in query["dimension"])
        if (address.path, asked["dx"], asked["ou"]) != ("/hmis/api/analytics.json", "malaria0001", "LEVEL-2"):
            return 409, {}, b'{"errorCode": "E7124", "message": "No valid dimension options: dx"}'
        periods = asked["pe"].split(";")
        rows = [[asked["dx"], *key, f"{n}.0"] for key, n in server.values.items() if n and key[0] in periods]
        if len(rows) > server.most_rows:
            return 409, {}, b'{"errorCode": "E7128", "message": "Too many rows"}'
        server.periods += periods
        return (
            200,
            {},
            json.dumps({"headers": [{"name": n} for n in ("dx", "pe", "ou", "value")], "rows": rows}).encode(),
        )

    def project(**changes):
        source = {"dhis2": f"{server.url}/hmis/", "data_element": "malaria0001", "source.every": "1 week", "revisit": 1}
        span = {"since": "2020-W51", "until": "2021-W02", "absent_rows": "zero"}
        return make_project(beside=tmp_path, **source | span | changes)

    server.answer, server.project = answer, project
    return server


def test_counts_names_and_boundaries_arrive_and_the_token_is_kept_nowhere(dhis2, caplog):
    caplog.set_level(logging.DEBUG)
    project = dhis2.project()
    found = observed(project)
    assert_array_equal(found["cases"], [[0, 1, 2], [10, 11, 12], [20, 21, 22], [30, 31, 32]])
    assert (days(found)[0], found["district_name"].values.tolist()) == ("2020-12-14", list(NAMES.values()))
    assert found["geometry"].values[2].bounds == (32, 1, 33, 2)
    assert TOKEN not in caplog.text
    assert not any(TOKEN.encode() in path.read_bytes() for path in project.directory.rglob("*.*"))


def test_later_runs_ask_only_for_recent_periods_and_take_their_revisions(dhis2):
    project = dhis2.project()
    assert not ingest(project).changed
    dhis2.values.update({("2021W1", "01"): 0, ("2021W1", "02"): 99, ("2021W2", "10"): 5})
    dhis2.periods.clear()
    assert_array_equal(observed(project)["cases"][-2:], [[0, 99, 32], [0, 0, 5]])
    assert dhis2.periods == WEEKS[3:]


def test_an_empty_reply_erases_nothing(dhis2):
    project = dhis2.project()
    dhis2.values.clear()
    assert not ingest(project).changed


def test_a_query_past_the_servers_limit_is_split(dhis2):
    dhis2.most_rows = 3
    assert observed(dhis2.project())["cases"].sum() == sum(dhis2.values.values())


@pytest.mark.parametrize("fault", [(502, {}, b"<p>Bad gateway"), (200, {}, b""), "cut", "silence"])
def test_a_passing_fault_is_tried_again(dhis2, monkeypatch, fault):
    monkeypatch.setattr(retrying, "SILENCE_SECONDS", 0.5)
    dhis2.faults.append(fault)
    assert dhis2.project().observations.latest()
    assert not dhis2.faults


@pytest.mark.parametrize(
    ("changes", "periods", "first"),
    [
        (
            {"week_start": "sunday", "since": "2014-W52", "until": "2015-01-04"},
            ["2014SunW52", "2014SunW53", "2015SunW1"],
            "2014-12-21",
        ),
        ({"source.every": "1 month", "since": "2020-12-15", "until": "2021-01"}, ["202012", "202101"], "2020-12-01"),
        ({"source.every": "1 quarter", "since": "2020-11", "until": "2021-01"}, ["2020Q4", "2021Q1"], "2020-10-01"),
    ],
)
def test_periods_are_named_as_dhis2_names_them(dhis2, changes, periods, first):
    dhis2.values = {(period, "01"): 4 for period in periods}
    project = dhis2.project(**changes)
    assert dhis2.periods == periods
    assert days(observed(project))[0] == first


def test_the_period_in_progress_is_not_fetched(dhis2):
    year = date.today().year
    dhis2.values = {(str(year - back), "01"): 4 for back in range(3)}
    dhis2.project(**{"source.every": "1 year"}, since=year - 2, until=year + 1)
    assert dhis2.periods == [str(year - 2), str(year - 1)]


@pytest.mark.parametrize(
    ("token", "changes", "message"),
    [
        ("", {}, "needs a token.*DHIS2_TOKEN"),
        ("d2pat_expired", {}, r"HTTP 401.*DHIS2_TOKEN"),
        (TOKEN, {"data_element": "nothing"}, "No valid dimension options"),
        (TOKEN, {"since": "2021-W02"}, "has no values"),
    ],
)
def test_a_lasting_fault_is_explained_without_trying_again(dhis2, monkeypatch, token, changes, message):
    monkeypatch.setenv("DHIS2_TOKEN", token)
    with pytest.raises(InputError, match=message):
        dhis2.project(**changes)
    assert len(dhis2.requests) == len(set(dhis2.requests))


def test_the_token_follows_no_redirect_and_goes_in_clear_to_no_other_machine(dhis2, monkeypatch):
    dhis2.faults.append((302, {"Location": f"{dhis2.url}/login"}, b""))
    with pytest.raises(InputError, match="HTTP 302"):
        dhis2.project()
    monkeypatch.setattr(dhis2_api, "LOCAL", [])
    with pytest.raises(InputError, match="must start with https"):
        dhis2.project()
    assert len(dhis2.requests) == 1
