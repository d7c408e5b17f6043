"""What the same model would forecast if it had seen something else."""

import tempfile
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.calendars import calendar_of, spell, to_seconds
from data_schemas.errors import InputError, listing
from data_schemas.forecasts import adds_up
from data_schemas.observations import variable_of
from data_schemas.settings import ForecastSettings
from forecasting.devices import threads_for
from forecasting.predictive import Predictive
from forecasting.saving import load_model
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.overlays import extended_for, laid_over
from pipelines.estimates.published import Published
from pipelines.issuing import tiles_for
from pipelines.outputs.products import write_forecast
from pipelines.train import models_of

Change = xr.DataArray | float | Callable[[xr.DataArray], xr.DataArray]

_VALUES_CHECKED = 20_000_000  # of the newest


@dataclass(frozen=True, eq=False)
class Scenario(Published):
    """No snapshot holds what it saw, so that and its distribution stay in memory."""

    observations: xr.Dataset = field(repr=False)
    predictive: Predictive = field(repr=False)


def issue_scenario(forecast: Published, changes: Mapping[str, Change]) -> Scenario:
    """The forecast from the changed observations, in a temporary file that lasts as long as it is open.

    The calibration stays that of `forecast`, since made-up outcomes say nothing of how the model verifies. So does the
    seed: from the same origin, member k has the same noise in both, and their difference shows the change alone.
    """
    project, base, observations = forecast.project, forecast.file, forecast.observations
    provenance, models = base.provenance, models_of(project)
    model = load_model(models.weights(models.required(provenance.model).id))
    used = {variable_of(observations), *model.recipe.covariates}
    for name in changes:
        if not used.intersection(_variables(observations, name)):
            raise InputError(
                f"The model does not use {name}, because in training it did not help to forecast. "
                f"A change to it would change nothing. It uses {listing(sorted(used))}."
            )
    observations = changed(observations, changes)
    times = observations["time"].values[-1:]
    origin = spell(int(to_seconds(times)[0]), calendar_of(times))
    snapshot = f"a scenario on {provenance.snapshot.removeprefix('a scenario on ')}"
    provenance = replace(provenance, origin=origin, snapshot=snapshot)
    settings = ForecastSettings(
        leads=f"{base.leads[0]}..{base.leads[-1]}",
        members=base.members,
        quantiles=list(base.levels),
        thresholds=list(base.thresholds),
    )
    with threads_for(observations[base.variable][0].size), ExitStack() as cleanup:
        path = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fieldcast-")), "scenario.nc")
        tiles = list(tiles_for(project, provenance, observations))
        write_forecast(path, tiles, observations, settings, provenance)
        weakref.finalize(file := ForecastFile(path), cleanup.pop_all().close)
    return Scenario(forecast.directory, file, observations, Predictive.joined(tiles))


def changed(observations: xr.Dataset, changes: Mapping[str, Change]) -> xr.Dataset:
    """Only added observations of the forecast variable move the origin."""
    target = variable_of(observations)
    added = changes.get(target)
    if added is not None and not callable(added):
        if not isinstance(added, xr.DataArray) or "time" not in added.coords:
            raise InputError(f"{target} must be a function, or a DataArray with the times that its values are for.")
        observations = extended_for(observations, added)
    for key, change in changes.items():
        for name in _variables(observations, key):
            before = observations[name]
            after = _applied(change, before) if callable(change) else laid_over(before, change, observations)
            _check_values(after, amounts=name == target and adds_up(name))
            observations = observations.assign({name: before.copy(data=after.data.astype(before.dtype))})
    return observations


def _variables(observations: xr.Dataset, key: str) -> list[str]:
    """A covariate that is known ahead has a variable for each lead."""
    named = {str(name): own.attrs.get("lead") for name, own in observations.data_vars.items()}
    if found := [name for name, lead in named.items() if name in (key, f"{key}_lead{lead}")]:
        return found
    raise InputError(f'The forecast has no variable "{key}" to change. It has {listing(named, 20)}.')


def _applied(change: Callable[[xr.DataArray], xr.DataArray], before: xr.DataArray) -> xr.DataArray:
    after = change(before.copy(deep=True))
    if not isinstance(after, xr.DataArray) or dict(after.sizes) != dict(before.sizes):
        raise InputError(f"The function for {before.name} must return a DataArray of the same {dict(before.sizes)}.")
    if not all(after.get_index(dim).equals(before.get_index(dim)) for dim in before.dims):
        raise InputError(f"The function for {before.name} must keep its coordinates, and their order.")
    return after.transpose(*before.dims).rename(before.name)


def _check_values(values: xr.DataArray, *, amounts: bool) -> None:
    newest = values[-max(1, _VALUES_CHECKED // values[0].size) :].values
    if np.isinf(newest).any() or (amounts and (newest < 0).any()):
        raise InputError(f"The scenario makes {values.name} {'negative or ' * amounts}infinite. Use NaN for missing.")
