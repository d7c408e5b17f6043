"""One run of the flow from the command line."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import cast

import httpx

from data_schemas.errors import InputError
from pipelines.forecast import forecast_path, forecasts_of
from pipelines.ingest import nothing_to_ingest
from pipelines.operations.connection import connected, server_of
from pipelines.operations.journal import Journal
from pipelines.operations.policy import due
from pipelines.operations.retention import retention_due
from pipelines.operations.track_record import scores_of
from pipelines.project import Project
from pipelines.serving import stored_history
from pipelines.store.files import require_room
from pipelines.train import models_of

log = logging.getLogger(__name__)


def run_cycle(project: Project) -> Path:
    """Returns the forecast's path. No server is started merely to find that there is nothing to do."""
    server, journal = server_of(project.directory), Journal(project.directory, "run")
    if server and not server.resident and (path := _finished(project, journal)):
        with journal.recording():
            log.info("Nothing is new since the last run")
        return path
    with ExitStack() as stack:
        try:
            require_room(project.directory)  # Prefect's database would fail first, and not say why.
            stack.enter_context(connected(server))
        except Exception as fault:
            journal.record_failure(fault)
            raise
        from pipelines.flow import cycle

        try:
            return cast(Path, cycle(project.directory))  # Only a deployment's run may end without one.
        except httpx.HTTPError as fault:
            lost = OSError(f"Prefect's server failed during the run ({type(fault).__name__}). Run again.")
            journal.record_failure(lost)
            raise lost from None


def _finished(project: Project, journal: Journal) -> Path | None:
    """The latest forecast, if a run would do nothing but name it."""
    last, latest, serving = journal.last(), forecasts_of(project).latest(), models_of(project).serving()
    if not (last and last.outcome == "completed" and latest and serving) or retention_due(project):
        return None
    try:
        if not nothing_to_ingest(project):
            return None
    except InputError:  # The flow is to fail with it.
        return None
    history = stored_history(project)
    scored = scores_of(project).read(latest)
    return latest if scored and forecast_path(history, serving) == latest and not due(history) else None
