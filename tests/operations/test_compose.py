"""The services of deploy/compose.yaml as plain processes, with its own commands and variables, on PostgreSQL."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml

from pipelines.operations.journal import Journal

ROOT = Path(__file__).parents[2]
POSTGRES = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
SERVICES = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]

needs_postgres = pytest.mark.skipif(not POSTGRES, reason="PostgreSQL is not installed")


@pytest.fixture(scope="module")
def postgres_folder():
    """Outside pytest's folder, which only this user may enter: PostgreSQL refuses to run as root."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture(scope="module")
def stack(postgres_folder, feeds, launch, until, tmp_path_factory):
    deploy, listeners = tmp_path_factory.mktemp("deploy"), [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]
    ports = dict(zip(("5432", "4200", "8786", "8000"), (each.getsockname()[1] for each in listeners), strict=True))
    feed = feeds(schedule__every="52 weeks", cluster__scheduler=f"tcp://127.0.0.1:{ports['8786']}")
    (deploy / "projects").mkdir()
    (deploy / "projects/rain").symlink_to(feed.directory)
    subprocess.run([shutil.copy(ROOT / "deploy/make-env.sh", deploy), deploy / "projects"], check=True)
    secrets = dict(line.split("=", 1) for line in (deploy / ".env").read_text().splitlines())
    for listener in listeners:
        listener.close()

    def here(text):
        text = re.sub(r"\b(5432|4200|8786|8000)\b", lambda port: str(ports[port[0]]), text)
        text = re.sub(r"0\.0\.0\.0|^postgres$|(?<=//)(prefect|dask-scheduler)", "127.0.0.1", text)
        text = re.sub(r"/projects|/tmp", lambda folder: f"{deploy}{folder[0]}", text)
        return re.sub(r"\$\{(\w+)[^}]*}", lambda variable: secrets[variable[1]], text)

    def variables(name):
        return {key: here(value) for key, value in SERVICES[name].get("environment", {}).items()}

    def start(name):
        command = SERVICES[name]["command"]
        words = map(here, shlex.split(command) if isinstance(command, str) else command)
        return launch(*words, env=image | variables(name), cwd=deploy)

    image = dict(re.findall(r"(DO_NOT_TRACK|PREFECT_\w+)=(\w+)", (ROOT / "deploy/Dockerfile").read_text()))
    start_postgres(postgres_folder, variables("postgres"), ports["5432"], launch, until)
    prefect, _ = start("prefect"), start("dask-scheduler")
    login = tuple(secrets["PREFECT_SECRET"].split(":"))
    with httpx.Client(base_url=here("http://prefect:4200/api"), auth=login, trust_env=False, timeout=300) as api:
        until(lambda: answers(api, "/health"), prefect.log)
        cpu_worker = start("cpu-worker")  # Its first run waits for a GPU worker while the first test goes on.
        yield SimpleNamespace(**locals())


def start_postgres(folder, variables, port, launch, until):
    user = {"user": "postgres"} if os.geteuid() == 0 else {}
    (folder / "password").write_text(variables["POSTGRES_PASSWORD"])
    for path in (folder, folder / "password") if user else ():
        shutil.chown(path, "postgres")
    login = ["--username", variables["POSTGRES_USER"]]
    making = [POSTGRES / "initdb", "data", *login, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N"]
    subprocess.run(making, cwd=folder, check=True, capture_output=True, **user)
    server = launch(POSTGRES / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "", cwd=folder, **user)
    creating = [POSTGRES / "createdb", "-h", "127.0.0.1", "-p", str(port), *login, variables["POSTGRES_DB"]]
    password = {"PGPASSWORD": variables["POSTGRES_PASSWORD"]}
    until(lambda: subprocess.run(creating, env=password, capture_output=True).returncode == 0, server.log)


def answers(client, path):
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False


@needs_postgres
def test_runs_killed_in_each_stage_are_recovered_from(stack, environment):
    command = [sys.executable, ROOT / "benchmarks/soak.py", "--kills", "3"]
    done = subprocess.run(command, env=environment | stack.variables("cpu-worker"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert '"ingest": 1' in done.stdout and '"publishing": 1' in done.stdout and '"training": 1' in done.stdout
    crashed = stack.api.post("/flow_runs/count", json={"flow_runs": {"state": {"type": {"any_": ["CRASHED"]}}}})
    assert crashed.json() >= 2


@needs_postgres
def test_without_a_gpu_worker_the_run_says_so(stack, until):
    journal = Journal(stack.feed.directory, "run")
    failure = until(lambda: journal.last() and journal.last().failure, stack.cpu_worker.log)
    assert "No worker serves the pool fieldcast-gpu" in failure
    assert stack.api.post("/flows/filter", auth=None).status_code == 401


@needs_postgres
def test_a_run_waits_for_its_first_model_from_the_gpu_worker_and_dask(stack, until, fieldcast):
    workers = [stack.start(name) for name in ("dask-worker", "gpu-worker", "service")]
    until(lambda: all(queue["last_polled"] for queue in queues(stack) if queue["name"] != "default"), workers[1].log)
    path = fieldcast("run", stack.feed.directory, env=stack.variables("cpu-worker")).stdout.strip()
    assert Path(path) == stack.feed.latest() and "now serves" in workers[1].log.read_text()

    on_dask = {"task_runs": {"name": {"like_": "train a network"}, "state": {"type": {"any_": ["COMPLETED"]}}}}
    until(lambda: stack.api.post("/task_runs/filter", json=on_dask).json(), workers[0].log)
    with httpx.Client(base_url=stack.here("http://127.0.0.1:8000"), trust_env=False, timeout=300) as service:
        until(lambda: answers(service, "/health"), workers[2].log)
        latest, token = "/projects/rain/forecasts/latest.nc", f"Bearer {stack.secrets['FIELDCAST_TOKEN']}"
        assert service.get(latest).status_code == 401
        assert service.get(latest, headers={"Authorization": token}).content == Path(path).read_bytes()


def queues(stack):
    return stack.api.post("/work_pools/fieldcast-gpu/queues/filter").json()


@needs_postgres
def test_stopping_the_cpu_worker_pauses_its_schedule(stack):
    stack.cpu_worker.terminate()
    assert stack.cpu_worker.wait() == 0
    assert [each["paused"] for each in stack.api.post("/deployments/filter").json() if each["schedules"]] == [True]


@needs_postgres
def test_a_wrong_secret_is_named_and_not_shown(stack, fieldcast):
    wrong = stack.variables("cpu-worker") | {"PREFECT_API_AUTH_STRING": "me:hunter2"}
    message = fieldcast("run", stack.feed.directory, env=wrong, status=2).stderr
    assert "PREFECT_API_AUTH_STRING" in message and "hunter2" not in message


def test_only_loopback_is_published_and_dask_is_not():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"prefect": ["127.0.0.1:4200:4200"], "service": ["127.0.0.1:8000:8000"]}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit():
    done = subprocess.run(["systemd-analyze", "verify", ROOT / "deploy/fieldcast.service"], capture_output=True)
    assert done.returncode == 0 and b"fieldcast.service" not in done.stderr, done.stderr
