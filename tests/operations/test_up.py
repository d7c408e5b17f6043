"""One `fieldcast up`, through its life. The tests run in order, each from where the one before left it."""

import base64
import re
import resource
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
import xarray as xr

from fieldcast.cli import main
from pipelines.operations.journal import Journal
from pipelines.operations.status import status_of
from pipelines.prefect_server import Server
from pipelines.sources import retrying
from tests.processes import alive, listening_on


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def up(feeds, launch, webhook, until):
    feed, port = feeds(schedule__every="10 seconds", schedule__timezone="Africa/Kampala"), free_port()
    process = launch("fieldcast", "up", feed.directory, "--port", port, env={"FIELDCAST_WEBHOOK": webhook.url})
    until(lambda: "Up." in process.log.read_text() or process.poll() is not None)
    assert process.poll() is None, process.log.read_text()
    server = Server(feed.directory / "prefect")
    credentials = tuple(server.secret.split(":"))
    with httpx.Client(base_url=f"{server.address}/api", auth=credentials, trust_env=False, timeout=300) as api:

        def listed(what, **query):
            return api.post(f"/{what}/filter", json=query).raise_for_status().json()

        def runs(*states):
            wanted = {"state": {"type": {"any_": states}}}
            return listed("flow_runs", flow_runs=wanted, sort="EXPECTED_START_TIME_ASC")

        def settle():
            until(lambda: feed.up_to_date() and not runs("PENDING", "RUNNING"), process.log)

        def switch(how):
            api.post(f"/deployments/{deployment['id']}/{how}_deployment").raise_for_status()

        # A schedule this quick would keep the machine busy, so it is in force only in the test that waits for it.
        (deployment,) = (each for each in listed("deployments") if each["schedules"])
        switch("pause")
        yield SimpleNamespace(**locals())


@pytest.fixture
def run_here(up, webhook, monkeypatch, capsys):
    """`fieldcast run` in this process, which spares loading everything again. It is given a copy of the environment."""
    monkeypatch.setattr("os.environ", {"FIELDCAST_WEBHOOK": webhook.url, "PATH": ""})

    def run(status):
        assert main(["run", str(up.feed.directory)]) == status
        return capsys.readouterr().err

    return run


def test_the_first_model_is_trained_in_the_gpu_pool_and_forecasts_in_the_cpu_pool(up):
    up.settle()
    pools = {run["id"]: run["work_pool_name"] for run in up.runs("COMPLETED")}
    trained, issued = (Journal(up.feed.directory, job).last().flow_run for job in ("training", "run"))
    assert (pools[trained], pools[issued]) == ("fieldcast-gpu", "fieldcast-cpu")
    assert f"rain: The latest forecast is {up.feed.latest()}" in up.process.log.read_text()
    assert up.deployment["schedules"][0]["schedule"]["timezone"] == "Africa/Kampala"
    address = f"http://127.0.0.1:{up.port}/projects/rain/forecasts/latest.nc"
    assert httpx.get(address, trust_env=False, timeout=300).content == up.feed.latest().read_bytes()


def test_a_run_leaves_its_summary_map_and_log(up, until):
    last = {"flow_run_id": {"any_": [Journal(up.feed.directory, "run").last().flow_run]}}
    artifacts = {artifact["type"]: artifact["data"] for artifact in up.listed("artifacts", artifacts=last)}
    assert up.feed.latest().name in artifacts["markdown"]
    assert base64.b64decode(artifacts["image"].partition(",")[2])[8:12] == b"WEBP"
    until(lambda: any("Forecasting from" in line["message"] for line in up.listed("logs", logs=last)))


def test_all_listens_on_loopback_and_prefect_refuses_strangers(up):
    family = [up.process, *up.process.children(recursive=True)]
    listening = {address for each in family for address in listening_on(each)}
    assert {address.ip for address in listening} == {"127.0.0.1"} and len(listening) >= 2
    assert up.api.post("/flows/filter", auth=None).status_code == 401
    asking = {"Origin": "https://example.org", "Access-Control-Request-Method": "POST"}
    assert "access-control-allow-origin" not in up.api.options("/flows/filter", headers=asking).headers
    assert (up.server.home / "secret").stat().st_mode & 0o77 == 0


def test_a_second_up_is_refused(up, fieldcast):
    assert "Another `fieldcast up`" in fieldcast("up", up.feed.directory, status=2).stderr


def test_a_scheduled_run_is_skipped_beside_another_and_the_next_picks_up_a_dropped_file(up, until):
    def let_one_begin():
        before = len(up.runs("COMPLETED"))
        up.switch("resume")
        until(lambda: up.runs("PENDING", "RUNNING") or len(up.runs("COMPLETED")) > before, up.process.log)
        up.switch("pause")

    up.feed.drop()
    with Journal(up.feed.directory, "run").recording():
        let_one_begin()
        until(lambda: not up.runs("PENDING", "RUNNING"), up.process.log)
        assert up.runs("COMPLETED")[-1]["state_name"] == "Skipped" and not up.feed.up_to_date()
    let_one_begin()
    up.settle()
    assert up.api.get(f"/flow_runs/{Journal(up.feed.directory, 'run').last().flow_run}").json()["auto_scheduled"]


def test_two_runs_at_once_publish_once_on_the_server_of_up(up, launch):
    up.feed.drop()
    before, forecasts = len(up.runs("COMPLETED")), up.feed.directory / "store/forecasts"
    stored, both = set(forecasts.glob("2*.nc")), [launch("fieldcast", "run", up.feed.directory) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    logs = [process.log.read_text() for process in both]
    assert sorted("Forecasting from" in log for log in logs) == [False, True]
    assert set(forecasts.glob("2*.nc")) - stored == {up.feed.latest()} == {Path(log.split()[-1]) for log in logs}
    assert len(up.runs("COMPLETED")) == before + 2 and up.feed.up_to_date()


def assert_failed(up, webhook, reason, kept):
    assert reason in up.runs("FAILED")[-1]["state"]["message"]
    assert reason in webhook.posts[-1]["reason"] and webhook.posts[-1]["event"] == "run failed"
    assert reason in status_of(up.feed.project).problems["run failed"]
    assert up.feed.latest() == kept and xr.load_dataset(kept)["precipitation"].notnull().all()


def test_a_corrupt_file_fails_the_run_and_the_forecast_stays(up, webhook, run_here):
    kept, broken = up.feed.latest(), up.feed.inputs / "broken.nc"
    broken.write_bytes((up.feed.inputs / "0.nc").read_bytes()[:3000])
    assert "broken.nc" in run_here(status=2)
    assert_failed(up, webhook, "broken.nc", kept)
    broken.unlink()


def test_an_unreachable_source_fails_the_run_and_the_forecast_stays(up, webhook, run_here, monkeypatch):
    kept = up.feed.latest()
    monkeypatch.setattr(retrying, "FIRST_WAIT_SECONDS", 0.001)
    with socket.socket() as closed:  # Bound, so that the port is nobody else's, but not listening.
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/%Y%m%d%H.nc?key=source-secret"
        up.feed.set(source__url=url, source__since=up.feed.label(58))
        assert "could not be fetched" in run_here(status=2)
    up.feed.set(source__url=None, source__since=None)
    assert_failed(up, webhook, "could not be fetched", kept)


def test_a_full_disk_fails_the_run_and_the_next_one_recovers(up, webhook, fieldcast, run_here):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000,) * 2)  # Room to begin, but not for 20,000 members.

    kept = up.feed.latest()
    up.feed.drop()
    up.feed.set(forecast__members=20_000)
    failed = fieldcast("run", up.feed.directory, status=1, env={"FIELDCAST_WEBHOOK": webhook.url}, preexec_fn=fill)
    assert "The disk is full" in failed.stderr and "Forecasting from" in failed.stderr
    assert_failed(up, webhook, "The disk is full", kept)
    assert not list(up.feed.directory.rglob("*.partial"))
    up.feed.set(forecast__members=16)
    run_here(status=0)
    report = status_of(up.feed.project).to_json()
    assert report["ok"] and report["up"] and report["forecast"] == str(up.feed.latest()) != str(kept)


def test_a_run_publishes_while_a_training_runs_and_leaves_it_to_the_pool(up, run_here, until):
    up.feed.set(model__name="convcnp", model__steps=1_000_000)
    old = status_of(up.feed.project).model
    assert "A training is queued" in run_here(status=0)
    until(lambda: "Training convcnp" in up.process.log.read_text(), up.process.log)
    up.feed.drop()
    run_here(status=0)
    assert up.feed.up_to_date() and xr.load_dataset(up.feed.latest()).attrs["model"] == old["id"]
    assert Journal(up.feed.directory, "training").busy()


def test_up_stops_everything_and_has_left_no_secret_about(up, until):
    family = up.process.children(recursive=True)
    up.process.terminate()
    assert up.process.wait() == 0
    until(lambda: not any(map(alive, family)))
    assert Journal(up.feed.directory, "training").last().outcome == "stopped"
    assert "Traceback" not in up.process.log.read_text()
    secrets = re.compile(f"{re.escape(up.server.secret.split(':')[1])}|hook-secret|source-secret".encode())
    written = [up.process.log, *(path for path in up.feed.directory.rglob("*") if path.is_file())]
    assert [path.name for path in written if secrets.search(path.read_bytes())] == ["secret"]


def test_a_tethered_process_and_its_children_end_with_a_killed_parent(until):
    child = "import subprocess; subprocess.run(['sleep', '600'])"
    script = f"from pipelines.operations.tether import Tethered; t = Tethered(['-c', {child!r}], None); input()"
    with psutil.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE) as parent:
        family = until(lambda: len(found := parent.children(recursive=True)) == 3 and found)
        parent.kill()
    until(lambda: not any(map(alive, family)))
