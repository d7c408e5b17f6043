"""The project's own Prefect server: SQLite-backed, on loopback, behind a secret, and silent towards the outside."""

import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from pipelines.project import Project

_START_SECONDS = 180

# Prefect reads these when it is imported.
_QUIET = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    # The stages report their own progress and faults; Prefect's log still goes to its server.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
}


def run_cycle(project: Project) -> Path:
    """Run the flow once. Returns the forecast's path."""
    with _prefect_api(project.directory / "prefect"):
        from pipelines.flow import cycle

        return cycle(project.directory)


@contextmanager
def _prefect_api(home: Path) -> Iterator[None]:
    """Point Prefect at the server in PREFECT_API_URL, else at one kept in `home` that lives as long as the block."""
    os.environ.update(_QUIET)
    if os.environ.get("PREFECT_API_URL"):
        yield
        return
    home.mkdir(parents=True, exist_ok=True)
    # A profile of the user's own may name Prefect Cloud, and a proxy would carry loopback requests off the machine.
    os.environ.update(PREFECT_HOME=str(home), PREFECT_PROFILES_PATH=str(home / "profiles.toml"))
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
    secret = f"fieldcast:{secrets.token_urlsafe()}"
    # Two servers cannot migrate one SQLite file at once.
    with FileLock(home / "server.lock"), _server(home, secret) as url:
        import httpx
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

        try:
            # The socket already listens, so this returns as soon as the server is up, and fails as soon as it dies.
            httpx.get(f"{url}/health", timeout=_START_SECONDS).raise_for_status()
        except httpx.HTTPError as fault:
            raise OSError(f"Prefect's server did not start. Its log is {home / 'server.log'}") from fault
        with temporary_settings({PREFECT_API_URL: url, PREFECT_API_AUTH_STRING: secret}):
            try:
                yield
            finally:
                APILogWorker.drain_all(timeout=10)
                EventsWorker.drain_all(timeout=10)


@contextmanager
def _server(home: Path, secret: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as listener, (home / "server.log").open("w") as log:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")} | {
            **_QUIET,
            "PREFECT_HOME": str(home),
            "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
            "PREFECT_SERVER_API_AUTH_STRING": secret,
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address,
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_UI_ENABLED": "false",
        }
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pipelines.prefect_process", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=environment,
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield f"{address}/api"
    finally:
        try:
            process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
