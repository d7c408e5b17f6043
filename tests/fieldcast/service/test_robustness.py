import queue
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions

import httpx
import netCDF4
import numpy as np
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from benchmarks.interfaces import serving
from pipelines.forecast import forecasts_of
from pipelines.project import Project
from pipelines.store.files import NETCDF_LOCK

KINDS = ("grid", "districts", "stations", "table", "unplaced")

coordinates = st.tuples(st.sampled_from([8.3, 8.7, -18.5, -18, 0, 180]), st.sampled_from([49.2, 49.7, -6.5, -6, 90]))
rings = st.lists(coordinates, min_size=3, max_size=5).map(lambda ring: [*ring, ring[0]])
# Random text names no project and no place, so left to itself schemathesis would hardly get past the first check.
LIKELY = {
    "coords": coordinates.map(lambda xy: "POINT({} {})".format(*xy))
    | rings.map(lambda ring: f"POLYGON(({','.join(f'{x} {y}' for x, y in ring)}))"),
    "bbox": st.sampled_from(["8,49,9,50", "-19,-7,-18,-6", "-180,-90,180,90"]),
    "datetime": st.sampled_from(["2030", "../..", "2003-08/.."]),
    "members": st.integers(1, 30),
    "statistic": st.sampled_from(["total", "mean", "maximum", "peak", "incidence"]),
    "ids": st.sampled_from(["S01", "S01,S02", "G3"]),
    **dict.fromkeys(("time", "index", "site", "row", "column"), st.integers(0, 3)),
}


def test_schemathesis_finds_no_server_error(project, listening):
    with listening(*map(project, KINDS)) as address, httpx.Client(trust_env=False) as client:
        schema = schemathesis.openapi.from_dict(client.get(f"{address}/openapi.json").json())
        operations, statuses = [found.ok() for found in schema.get_all_operations()], set()
        for operation in operations:
            modes = (operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

            @settings(max_examples=12, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
            @given(st.one_of(*modes) if operation.query else next(modes), st.data())
            def send(case, data):
                given_ = case.query if isinstance(case.query, dict) else {}
                case.query = {name: value for name, value in given_.items() if data.draw(st.integers(0, 3)) == 3}
                case.query |= {"coords": given_["coords"]} if "coords" in given_ else {}
                case.path_parameters |= {"project": data.draw(st.sampled_from(KINDS)), "forecast": "latest"}
                for parameters in (case.query, case.path_parameters):
                    for name in sorted(LIKELY.keys() & parameters.keys()):
                        parameters[name] = data.draw(LIKELY[name] | st.just(parameters[name]))
                statuses.add(case.call_and_validate(address, checks=[not_a_server_error]).status_code)

            send()
    assert len(operations) >= 15 and {200, 422} <= statuses


def test_only_samples_load_a_library(copy_of, monkeypatch, capfd):
    """Requests run in threads, which must not be the first to import a library side by side."""

    def libraries_loaded():
        names = set(re.findall(r"^import time:.*\| +(\w+)$", capfd.readouterr().err, re.MULTILINE))
        return names & installed

    def ask(project, path):
        client.get(f"{address}projects/{project}/forecasts/latest{path}").raise_for_status()

    installed = set(packages_distributions())
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    rain = [
        ".nc?bbox=8,49,8.5,49.5&datetime=../2030-01-04T19:00Z",
        "/position?coords=POINT(8.3 49.6)&f=netcdf",
        "/area?coords=POLYGON((8 49,9 49,9 50,8 49))&f=csv",
    ]
    with (
        serving(copy_of("grid", "rain"), copy_of("districts", "malaria")) as (address, _),
        httpx.Client(timeout=300, trust_env=False) as client,
    ):
        client.get(f"{address}health")
        assert "torch" not in libraries_loaded()
        for project, paths in {"rain": rain, "malaria": ["/locations/S04,S05", "/alerts?f=csv"]}.items():
            for path in [*paths, "", "/view/plane", "/view/map", "/view/fan"]:
                ask(project, path)
        assert not libraries_loaded()
        ask("rain", "/samples.nc?members=30&bbox=8,49,8.5,49.5")
        assert "torch" in libraries_loaded()


def test_a_crowd_gets_each_answer_from_one_forecast_while_they_are_published_and_removed(copy_of, listening):
    """Forecast number k holds nothing but k, so any value from another would show."""
    folder = copy_of("grid")
    store, finished = forecasts_of(Project.open(folder)), threading.Event()
    first, seen = store.latest(), queue.SimpleQueue()

    def publish(number):
        path = shutil.copyfile(first, store.path(f"2031-01-{number:02}", f"{number:016}"))
        with NETCDF_LOCK, netCDF4.Dataset(path, "a") as file:
            for name in ("precipitation", "precipitation_mean", "precipitation_quantile"):
                file[name][:] = np.full(file[name].shape, number)
        store.publish(path, f"2031-01-{number:02}", latest=True)
        return path

    def in_file(answer):
        with NETCDF_LOCK, netCDF4.Dataset("answer", memory=answer.content) as file:
            return np.r_[file["precipitation"][:].ravel(), file["precipitation_mean"][:].ravel()]

    def in_rows(answer):
        return [[row["mean"], row["quantiles"][4]] for row in answer.json()["rows"][:-1]]

    readers = {
        ".nc": in_file,
        ".nc?bbox=8,49,8.5,49.5": in_file,
        "/position?coords=POINT(8.3 49.6)": in_rows,
        "/area?coords=POLYGON((8 49,9 49,9 50,8 49))": in_rows,
        "/view/fan": lambda answer: answer.json()["mean"],
    }

    def visit(path):
        with httpx.Client(timeout=300, trust_env=False) as client:
            while not finished.is_set():
                answer = client.get(f"{address}/projects/grid/forecasts/latest{path}").raise_for_status()
                number = int(answer.headers["Fieldcast-Forecast"][-2:])
                np.testing.assert_allclose(readers[path](answer), number, 1e-5)
                seen.put(number)

    current = publish(1)
    with listening(folder) as address, ThreadPoolExecutor(10) as pool:
        visits = [pool.submit(visit, path) for path in [*readers] * 2]
        try:
            for number in range(2, 12):
                old, current = current, publish(number)
                store.withdraw(old)
                while seen.get(timeout=120) < number:
                    pass
        finally:
            finished.set()
            for each in visits:
                each.result()
