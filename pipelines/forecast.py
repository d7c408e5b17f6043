"""The forecast stage."""

import logging
from pathlib import Path

from data_schemas.forecasts import FORMAT_VERSION
from pipelines.history import History
from pipelines.project import Project
from pipelines.store.files import fingerprint
from pipelines.store.forecasts import ForecastStore
from pipelines.store.models import ModelCard

log = logging.getLogger(__name__)


def forecasts_of(project: Project) -> ForecastStore:
    return ForecastStore(project.store / "forecasts")


def forecast(history: History, card: ModelCard, *, newest: bool) -> Path:
    """Publish the forecast from the origin of `history`, unless that very forecast exists."""
    project, store = history.project, forecasts_of(history.project)
    identity = [card.id, history.digest(), project.settings.forecast.model_dump(), FORMAT_VERSION]
    path = store.path(history.origin, fingerprint(identity))
    with project.writing():
        if path.exists():
            log.info("The forecast from %s is up to date", history.origin)
        else:
            log.info("Forecasting from %s", history.origin)
            from pipelines.issuing import issue  # Only now, so that a run with nothing to do does not load torch.

            issue(path, history, card)
        store.publish(path, history.origin, latest=newest)
    return path
