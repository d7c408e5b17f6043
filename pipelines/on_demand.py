"""Results on demand: each first runs the earlier stages that it needs, without Prefect."""

from pathlib import Path

from pipelines.forecast import forecast
from pipelines.history import History
from pipelines.ingest import ingest
from pipelines.project import Project
from pipelines.serving import model_for


def newest_history(project: Project) -> History:
    return History.open(project, ingest(project).snapshot)


def current_forecast(project: Project, origin: str | None) -> Path:
    """The forecast from `origin`, or from the last slice, given the input as it is now."""
    whole = newest_history(project)
    history = whole.until(whole.index_of(origin)) if origin else whole
    newest = len(history) == len(whole)
    return forecast(history, model_for(history, newest=newest), newest=newest)
