"""The flow, on a project's own Prefect server. The tests run in order, each from where the one before left it."""

import os
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
import tomlkit
import xarray as xr

from fieldcast.cli import main
from fieldcast.demo import demonstrate
from pipelines.backtest import backtest
from pipelines.prefect_server import Server
from tests.processes import alive, listening_on

# Loaded by every Python process that has it on its path, the server included.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.getaddrinfo"):
        address = arguments if event == "socket.getaddrinfo" else arguments[1]
        if isinstance(address, tuple):
            host = address[0].decode() if isinstance(address[0], bytes) else address[0]
            with open(os.environ["HOSTS"], "a") as log:
                print(host, file=log)
            if host not in ("127.0.0.1", "::1", "localhost"):
                raise OSError("only loopback is allowed")

sys.addaudithook(watch)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory, rain):
    folder = tmp_path_factory.mktemp("run")
    (folder / "sitecustomize.py").write_text(WATCHER)
    (folder / "home").mkdir()
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT", "DO_NOT_TRACK"))}
    path = os.pathsep.join(filter(None, [str(folder), own.get("PYTHONPATH")]))
    environment = own | {"PYTHONPATH": path, "HOSTS": str(folder / "hosts"), "HOME": str(folder / "home")}
    project, source, server = folder / "p", folder / "rain.nc", Server(folder / "p/prefect")
    rain.isel(time=slice(80)).to_netcdf(source)
    assert main(["init", str(project), str(source), "--leads", "2", "--model", "persistence", "--set", "steps=1"]) == 0
    with ExitStack() as other_run:
        yield SimpleNamespace(**locals())


@pytest.fixture
def here(site, monkeypatch):
    """For a run in this process, which spares loading everything again. It is given a copy of the environment."""
    monkeypatch.setattr("os.environ", dict(site.own))


def latest(site):
    return (site.project / "store/forecasts/latest.nc").resolve()


def stored(project):
    return {path: path.stat().st_mtime_ns for path in (project / "store").rglob("*.*") if path.suffix != ".lock"}


def states(site):
    with closing(sqlite3.connect(site.server.home / "prefect.db")) as database:
        return [state for (state,) in database.execute("select state_type from flow_run order by created")]


def test_a_second_run_redoes_nothing_and_needs_no_flow(site, program, command, here):
    first = program("run", site.project, env=site.environment).stdout.strip()
    before = stored(site.project)
    assert command("run", site.project).out == first == str(latest(site))
    assert stored(site.project) == before and states(site) == ["COMPLETED"]


def test_a_run_follows_new_data_before_it_trains_and_shares_a_server_that_wants_its_secret(site, rain):
    old, settings = xr.load_dataset(latest(site)).attrs, tomlkit.parse((site.project / "fieldcast.toml").read_text())
    settings["model"].update(name="convcnp", steps=100_000)
    (site.project / "fieldcast.toml").write_text(tomlkit.dumps(settings))
    rain.isel(time=slice(81)).to_netcdf(site.source)
    arguments = [sys.executable, "-m", "fieldcast", "run", site.project]
    with psutil.Popen(arguments, env=site.environment, stderr=subprocess.PIPE, text=True) as run:
        try:
            for expected in ("Verified 1 forecast:", "Training convcnp"):
                assert any(expected in line for line in run.stderr)
            (site.process,) = run.children()
            site.other_run.enter_context(site.server.used())
        finally:
            run.kill()
    new = xr.load_dataset(latest(site)).attrs
    assert new["model"] == old["model"] and new["origin"] > old["origin"]

    site.server.wait()
    (address,) = listening_on(site.process)
    assert site.server.address == f"http://{address.ip}:{address.port}" and address.ip == "127.0.0.1"
    assert httpx.post(f"{site.server.address}/api/flows/filter", trust_env=False, timeout=300).status_code == 401


def test_bad_input_fails_the_flow_and_the_forecast_stays(site, program):
    kept = latest(site)
    site.source.write_bytes(b"not NetCDF")
    failed = program("run", site.project, env=site.environment, status=2).stderr
    assert "rain.nc" in failed and "Traceback" not in failed and latest(site) == kept
    assert states(site) == ["COMPLETED", "CRASHED", "FAILED"]


@pytest.mark.parametrize("subject", ["rain", "malaria"])
def test_the_demo_ends_with_a_picture_scores_and_a_forecast(site, here, monkeypatch, tmp_path, subject):
    monkeypatch.setattr("pipelines.operations.run.server_of", lambda _: Server(site.server.home))
    monkeypatch.setattr("fieldcast.demo.backtest", lambda *given, **named: backtest(*given, **named | {"every": 12}))
    text = demonstrate(subject, tmp_path / "d", 4)
    assert "SIMULATED" in text and "90% intervals held" in text
    assert (tmp_path / "d/forecast.png").stat().st_size > 20_000
    assert xr.load_dataset(Path(text.split()[-1])).sizes["realization"] == 50


def test_the_server_ends_with_its_last_user_and_nothing_has_left_the_machine(site, until):
    site.other_run.close()
    until(lambda: not alive(site.process))
    assert set((site.folder / "hosts").read_text().split()) <= {"127.0.0.1", "::1"}
    assert not (site.folder / "home/.prefect").exists()
