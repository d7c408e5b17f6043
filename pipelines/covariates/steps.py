"""A covariate's own intervals of time, combined into a project's slices."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import sparse

from data_schemas.calendars import DAY
from data_schemas.timeline import Timeline
from pipelines.covariates.sites import Averaging
from pipelines.readers.reading import Reading
from pipelines.store.manifest import Manifest, block_length


def combined(weights: sparse.csc_array, read: Callable[[np.ndarray], np.ndarray], averaging: Averaging) -> np.ndarray:
    """`weights` (row, interval) times the (interval, site) values that `read` gives, a few intervals at a time."""
    sites, sources = averaging.weights.shape
    total = np.zeros((weights.shape[0], sites))
    needed, length = np.flatnonzero(np.diff(weights.indptr)), block_length((max(sites, sources),))
    for begin in range(0, len(needed), length):
        some = needed[begin : begin + length]
        total += weights[:, some] @ read(some)
    return total


def on_project(own: Manifest, attributes: dict[str, dict], read: Callable[[np.ndarray], dict]) -> Reading:
    """A reading of these variables on the sites and slots of the project's own observations."""
    form = own.form
    # It names the sites' dimensions and nothing else, as the coordinates are the project's.
    layout = xr.Dataset(coords={dim: np.arange(size) for dim, size in zip(form.space, form.shape, strict=True)})
    return Reading(
        next(iter(attributes), ""), attributes, tuple(form.space), layout, form.timeline, own.first, own.last, read
    )


def past(name: str, source: Reading, averaging: Averaging, own: Manifest) -> Reading:
    """A slice takes the intervals that end within it, or else the last one to end before it. Each must be known.

    Their mean is weighted by length. A total is that mean rate over the slice's length, which is their sum if they fit.
    """
    theirs, attributes = source.timeline, source.attributes[source.variable]

    def spans(slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, stop = _slot_holding(theirs, own.form.timeline.bounds(slots)).T
        return np.minimum(first, stop - 1), stop

    def read(slots: np.ndarray) -> dict[str, np.ndarray]:
        first, stop = spans(slots)
        values = np.full((len(slots), averaging.weights.shape[0]), np.nan)
        rows = np.flatnonzero((first >= source.first) & (stop <= source.last + 1))
        if len(rows):
            row = np.repeat(np.arange(len(rows)), (stop - first)[rows])
            used, column = np.unique(np.concatenate([np.arange(first[i], stop[i]) for i in rows]), return_inverse=True)
            lengths = np.diff(theirs.bounds(used))[column, 0]
            totals = attributes.get("cell_methods") == "time: sum"
            weights = np.diff(own.form.timeline.bounds(slots[rows]))[row, 0] if totals else lengths
            matrix = sparse.csc_array((weights / np.bincount(row, lengths)[row], (row, column)))
            values[rows] = combined(matrix, lambda some: averaging(source.read(used[some])[source.variable]), averaging)
        return {name: values.reshape(len(slots), *own.form.shape)}

    def needing(intervals: np.ndarray) -> np.ndarray:
        slots = np.arange(own.first, own.last + 1)
        before, through = np.searchsorted(intervals, spans(slots))
        return slots[through > before]

    stale = None if source.stale is None else needing(source.stale)
    return replace(on_project(own, {name: attributes}, read), stale=stale, gone=needing(source.gone), memo=source.memo)


def _slot_holding(timeline: Timeline, seconds: np.ndarray) -> np.ndarray:
    """The slot whose interval starts at or before each time, and ends after it."""
    if not timeline.step.months:
        return (seconds - timeline.start) // timeline.step.seconds
    guess = ((seconds - timeline.start) // (timeline.step.days * DAY)).astype(int)
    slots = np.arange(guess.min() - 2, guess.max() + 3)
    return slots[np.searchsorted(timeline.bounds(slots)[:, 0], seconds, side="right") - 1]
