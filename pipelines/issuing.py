"""From a stored model to a file: a new forecast, or more members of one that was issued."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from data_schemas.forecasts import Provenance
from forecasting.adaptation import learnt_by
from forecasting.adjustment import Adjustment
from forecasting.devices import Spread, threads_for
from forecasting.model import Model
from forecasting.predictive import Predictive
from forecasting.saving import load_model
from pipelines.cluster import spreading
from pipelines.history import History
from pipelines.outputs.products import write_forecast, write_samples
from pipelines.project import Project
from pipelines.series import series_of
from pipelines.store.forecasts import provenance_of
from pipelines.store.models import ModelCard
from pipelines.train import models_of


def issue(path: Path, history: History, card: ModelCard) -> None:
    project, observations = history.project, history.observations
    model = _model(project, card.id)
    with threads_for(0):
        adjustment = next(learnt_by(model, series_of(observations), [len(history) - 1]))
    provenance = Provenance(
        origin=history.origin,
        model=card.id,
        model_name=card.settings["name"],
        calibration=adjustment.to_json(),
        snapshot=history.snapshot,
        seed=project.settings.forecast.seed,
        fieldcast_version=version("fieldcast"),
    )
    with spreading(project) as spread, threads_for(history.values[0].size):
        tiles = _tiles(model, provenance, observations, spread)
        write_forecast(path, tiles, observations, project.settings.forecast, provenance, spread)


def sample(project: Project, issued: Path, out: Path, *, members: int, seed: int | None) -> None:
    """Write more members of the forecast `issued`."""
    provenance = provenance_of(issued)
    provenance = replace(provenance, seed=provenance.seed if seed is None else seed)
    history, model = History.open(project, provenance.snapshot, provenance.origin), _model(project, provenance.model)
    with spreading(project) as spread, threads_for(history.values[0].size):
        tiles = _tiles(model, provenance, history.observations, spread)
        write_samples(out, tiles, history.observations, model.recipe.leads, members, provenance, spread)


def predictive_of(project: Project, issued: Path, sites: np.ndarray | None = None) -> tuple[History, Predictive]:
    """The observations that the forecast `issued` saw, and its distribution, from the very model and calibration.

    With `sites`, it is of those alone, and only the tiles of a large grid that hold them are forecast.
    """
    provenance = provenance_of(issued)
    history, model = History.open(project, provenance.snapshot, provenance.origin), _model(project, provenance.model)
    series = series_of(history.observations, mapped=True)
    with threads_for(history.values[0].size):
        predictive = model.predict(series) if sites is None else model.predict_at(series, torch.as_tensor(sites))
    return history, Adjustment.from_json(provenance.calibration)(predictive)


def tiles_for(project: Project, provenance: Provenance, observations: xr.Dataset) -> Iterator[Predictive]:
    """What a forecast's model and calibration make of other `observations`."""
    return _tiles(_model(project, provenance.model), provenance, observations, None)


def _tiles(
    model: Model, provenance: Provenance, observations: xr.Dataset, spread: Spread | None
) -> Iterator[Predictive]:
    tiles = model.predict_tiles(series_of(observations, mapped=True), spread=spread)
    return map(Adjustment.from_json(provenance.calibration), tiles)


def _model(project: Project, identity: str) -> Model:
    models = models_of(project)
    return load_model(models.weights(models.required(identity).id))
