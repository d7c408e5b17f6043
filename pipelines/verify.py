"""The verification stage: scoring issued forecasts as their observations arrive."""

import json
import logging
from pathlib import Path

import netCDF4
import numpy as np
import xarray as xr

from data_schemas.observations import variable_of
from pipelines.forecast import forecasts_of
from pipelines.history import History
from pipelines.store.files import NETCDF_LOCK, write_json
from pipelines.verification.summary import verdict

log = logging.getLogger(__name__)

_RECENT = 52  # forecasts that are rescored when their observations are revised, and that the summary covers


def verify(history: History) -> None:
    """Score the forecasts whose outcomes are new or revised, and log how the recent ones did."""
    project, recent = history.project, list[xr.Dataset]()
    issued = forecasts_of(project).issued()
    with project.writing():
        for age, path in enumerate(reversed(issued)):
            record = project.store / "scores" / f"{path.stem}.json"
            if age >= _RECENT and record.exists():
                continue
            if (sums := _scores(history, path, record)) is not None and age < _RECENT:
                recent.insert(0, sums)
    if recent:
        combined = xr.concat(recent, "origin", join="outer", fill_value=0)
        log.info("Over the last %d verified forecasts: %s", len(recent), verdict(combined, {})[0])


def _scores(history: History, path: Path, record: Path) -> xr.Dataset | None:
    """The forecast's sums, from `record` if it was made with the observations as they are now."""
    name, labels = variable_of(history.observations), history.labels
    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        if name not in file.variables or not _same_places(file, history):
            return None
        ahead = file["forecast_period"][:] > 0
        times = file["time"][:].astype(np.int64)[ahead]
    arrived = np.isin(times, labels)
    if not arrived.any():
        return None
    rows = np.searchsorted(labels, times[arrived])
    digest = history.until(int(rows[-1])).digest()
    if record.exists() and (stored := json.loads(record.read_text(encoding="utf-8")))["observations"] == digest:
        return xr.Dataset.from_dict(stored["sums"])

    # Imported here, so that a run with nothing to score does not wait for the scoring library.
    from pipelines.verification.scoring import Scorer

    with NETCDF_LOCK, netCDF4.Dataset(path) as file:
        file.set_auto_mask(False)
        members = file[name][np.flatnonzero(ahead)[arrived]]
        thresholds = file["threshold"][:].tolist() if "threshold" in file.variables else []
    scorer = Scorer.of(members.shape[2:], tuple((np.flatnonzero(arrived) + 1).tolist()), thresholds)
    truth = history.values[rows].values.reshape(len(rows), -1)
    sums = scorer(members.reshape(*members.shape[:2], -1).swapaxes(0, 1), truth)
    write_json(record, {"observations": digest, "sums": sums.to_dict()})
    return sums


def _same_places(file: netCDF4.Dataset, history: History) -> bool:
    """False once the grid, districts or stations have changed since the forecast was issued."""
    return all(
        dim in file.dimensions
        and len(file.dimensions[dim]) == history.values.sizes[dim]
        and (dim not in file.variables or np.array_equal(file[dim][:], history.values[dim].values))
        for dim in map(str, history.values.dims[1:])
    )
