"""The verification stage: scoring issued forecasts as their observations arrive."""

import logging
from collections.abc import Callable
from pathlib import Path

import netCDF4
import numpy as np

from data_schemas.observations import variable_of
from pipelines.forecast import forecasts_of
from pipelines.history import History
from pipelines.operations.track_record import RECENT, scores_of, track_record
from pipelines.store.files import NETCDF_LOCK, fingerprint
from pipelines.store.scores import Scores

log = logging.getLogger(__name__)

_SUMS = ("count", "crps", "covered", "total_active_count", "total_active_covered")
# A larger grid is scored on this many windows, each of whole blocks of the scorer's and within one chunk of the file.
_WINDOWS, _WINDOW, _CHUNK = 16, 60, 64


def verify(history: History) -> None:
    """Score the forecasts whose outcomes are new or revised, and log how the recent ones did."""
    project, store = history.project, scores_of(history.project)
    digest_at = project.observations.slice_digests(history.snapshot)
    revisable = RECENT + max(project.settings.forecast.lead_steps)
    with project.writing():
        for age, path in enumerate(reversed(forecasts_of(project).issued())):
            known = store.read(path)
            if not known or (age < revisable and known.observations != _hash(digest_at, known.origin, known.times)):
                store.write(path, _scores(history, path, digest_at))
    if (record := track_record(project)).forecasts:
        log.info("Verified %s", record)


def _hash(digest_at: Callable[[int], int], origin: int, times: list[int]) -> str:
    return fingerprint([digest_at(label) for label in (origin, *times)])


def _scores(history: History, path: Path, digest_at: Callable[[int], int]) -> Scores:
    name, labels, windows = variable_of(history.observations), history.labels, _windows(history.values.shape[1:])
    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        model, origin = file.getncattr("model"), int(file["forecast_reference_time"][...])
        ahead, times = file["forecast_period"][:] > 0, file["time"][:].astype(np.int64)
        arrived = np.flatnonzero(ahead & np.isin(times, labels))
        comparable = len(arrived) and origin in labels and name in file.variables and _same_places(file, history)
        members = [file[name][(arrived, slice(None), *window)] for window in windows] if comparable else []
    sums = {}
    if members:
        slices = history.values[np.searchsorted(labels, [origin, *times[arrived]])].values
        observed = np.concatenate([slices[(slice(None), *window)] for window in windows], 1)
        sums = _sums(np.concatenate(members, 2), observed[1:], observed[0])
    return Scores(model, origin, times[ahead].tolist(), _hash(digest_at, origin, times[ahead].tolist()), sums)


def _sums(members: np.ndarray, truth: np.ndarray, at_origin: np.ndarray) -> dict[str, float]:
    """`members` is (lead, member, space) and `truth` (lead, space). Skill counts the sites observed at the origin."""
    # Imported here, so that a run with nothing to score does not wait for the scoring library.
    from pipelines.verification.scoring import Scorer, crps

    scorer = Scorer.of(at_origin.shape, tuple(range(1, len(truth) + 1)), [])
    members, truth = members.reshape(*members.shape[:2], -1).swapaxes(0, 1), truth.reshape(len(truth), -1)
    scored, errors = scorer(members, truth, detailed=False), crps(members, truth)
    repeat = np.abs(truth - at_origin.ravel()) + 0 * errors
    skill = {"repeat_error": float(np.nansum(repeat)), "gain": float(np.nansum(repeat - errors))}
    return {key: float(scored[key].sum()) for key in _SUMS} | skill if scored["count"].sum() else {}


def _windows(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    """All the sites, or windows spread over a large grid, so that scoring takes a bounded time and memory."""
    if len(shape) == 1 or np.prod(shape) <= _WINDOWS * _WINDOW**2:
        return [(slice(None),) * len(shape)]
    rows, columns = (range(0, max(size - _WINDOW, 0) + 1, _CHUNK) for size in shape)
    corners = np.random.default_rng(0).permutation([(row, column) for row in rows for column in columns])[:_WINDOWS]
    return [(slice(row, row + _WINDOW), slice(column, column + _WINDOW)) for row, column in corners.tolist()]


def _same_places(file: netCDF4.Dataset, history: History) -> bool:
    """False once the grid, districts or stations have changed since the forecast was issued."""
    return all(
        dim in file.dimensions
        and len(file.dimensions[dim]) == history.values.sizes[dim]
        and (dim not in file.variables or np.array_equal(file[dim][:], history.values[dim].values))
        for dim in map(str, history.values.dims[1:])
    )
