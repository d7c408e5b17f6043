"""The forecast stage, and drawing more members of a forecast that was issued."""

import logging
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from data_schemas.forecasts import FORMAT_VERSION, Provenance
from pipelines.history import History
from pipelines.project import Project
from pipelines.store.files import fingerprint
from pipelines.store.forecasts import ForecastStore, provenance_of
from pipelines.store.models import ModelCard
from pipelines.train import models_of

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
            _issue(path, history, card)
        store.publish(path, history.origin, latest=newest)
    return path


def sample(project: Project, issued: Path, out: Path, *, members: int, seed: int | None) -> None:
    """Members from the model, calibration and observations that the forecast `issued` names."""
    from forecasting.adaptation import Adjustment
    from forecasting.saving import load_model
    from pipelines.outputs.products import write_samples
    from pipelines.series import series_of

    provenance, models = provenance_of(issued), models_of(project)
    history = History.open(project, provenance.snapshot, provenance.origin)
    model = load_model(models.weights(models.required(provenance.model).id))
    predictive = model.predict(series_of(history.observations, mapped=True))
    provenance = replace(provenance, seed=provenance.seed if seed is None else seed)
    write_samples(
        out, Adjustment.from_json(provenance.calibration)(predictive), history.observations, members, provenance
    )


def _issue(path: Path, history: History, card: ModelCard) -> None:
    # Imported here, so that a run with nothing to do does not load torch.
    from forecasting.adaptation import adjustments
    from forecasting.saving import load_model
    from pipelines.outputs.products import write_forecast
    from pipelines.series import series_of

    settings = history.project.settings.forecast
    model = load_model(models_of(history.project).weights(card.id))
    adjustment, _ = next(adjustments(model, series_of(history.observations), [len(history) - 1]))
    predictive = adjustment(model.predict(series_of(history.observations, mapped=True)))
    provenance = Provenance(
        origin=history.origin,
        model=card.id,
        model_name=card.settings["name"],
        calibration=adjustment.to_json(),
        snapshot=history.snapshot,
        seed=settings.seed,
        fieldcast_version=version("fieldcast"),
    )
    write_forecast(path, predictive, history.observations, settings, provenance)
