"""Pointing Prefect at the right server."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from data_schemas.errors import InputError
from pipelines.prefect_server import QUIET, Server
from pipelines.store.files import replacing

# The stages report their own progress and faults; Prefect's log still goes to its server.
SILENT = {
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",  # It knows no run for the lines of a training's threads.
}


def server_of(directory: Path) -> Server | None:
    """None with PREFECT_API_URL set. Otherwise the server of the `up` that runs the project, else its own."""
    if os.environ.get("PREFECT_API_URL"):
        return None
    pointer = directory / "prefect" / "shared"
    shared = Server(Path(pointer.read_text(encoding="utf-8"))) if pointer.exists() else None
    return shared if shared and shared.resident else Server(directory / "prefect")


def share(server: Server, directory: Path) -> None:
    with replacing(directory / "prefect" / "shared") as partial:
        partial.write_text(str(server.home), encoding="utf-8")


@contextmanager
def connected(server: Server | None) -> Iterator[None]:
    """Within the block, Prefect talks to `server`, or else to the one in PREFECT_API_URL."""
    os.environ.update(QUIET | SILENT)
    if not server:
        _require_answer(os.environ["PREFECT_API_URL"])
        with _drained():
            yield
        return
    # A profile of the user's own may name Prefect Cloud, and a proxy would carry loopback requests off the machine.
    os.environ.update(PREFECT_HOME=str(server.home), PREFECT_PROFILES_PATH=str(server.home / "profiles.toml"))
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
    with server.used():
        from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

        import pipelines.flow  # noqa: F401  # Loaded now, while the server loads.

        server.wait()
        settings: dict = {PREFECT_API_URL: f"{server.address}/api", PREFECT_API_AUTH_STRING: server.secret}
        with temporary_settings(settings), _drained():
            yield


@contextmanager
def _drained() -> Iterator[None]:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    try:
        yield
    finally:
        APILogWorker.drain_all(timeout=10)
        EventsWorker.drain_all(timeout=10)


def _require_answer(url: str) -> None:
    from prefect import get_client

    shown = urlsplit(url).netloc.rpartition("@")[2]
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, RuntimeError, ValueError) as fault:
        cause = fault.__cause__ if isinstance(fault, RuntimeError) else fault
        status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else None
        if status in (401, 403):
            raise InputError(f"The Prefect server at {shown} wants its secret in PREFECT_API_AUTH_STRING.") from None
        raise OSError(
            f"No Prefect API of this version answers at {shown}. Start it, correct PREFECT_API_URL (it ends in /api), "
            "or unset that to use the project's own server."
        ) from None
