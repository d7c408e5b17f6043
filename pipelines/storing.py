"""Putting what a reader gives into the store."""

import logging
import time

import numpy as np

from pipelines.readers.reading import Reading
from pipelines.store.layouts import layout_name
from pipelines.store.manifest import Form, Manifest
from pipelines.store.observations import ObservationStore

log = logging.getLogger(__name__)


def form_of(reading: Reading, length: int) -> Form:
    dtypes = {name: "float64" if name == "cases" else "float32" for name in reading.attributes}
    return Form(
        reading.variable, reading.attributes, dtypes, list(reading.space), list(reading.shape),
        layout_name(reading.layout), reading.timeline, length,
    )  # fmt: skip


def write_slices(store: ObservationStore, reading: Reading, base: Manifest | None, length: int) -> Manifest:
    """Write the slices that differ from `base`, a block of `length` at a time."""
    form = form_of(reading, length)
    slots, blocks = np.arange(reading.first, reading.last + 1), {}
    if base and base.form == form and base.first >= reading.first and base.last <= reading.last:
        blocks = dict(base.blocks)
        if reading.stale is not None:
            slots = slots[np.isin(slots, reading.stale) | (slots < base.first) | (slots > base.last)]
    segments, told = store.segments(form), time.monotonic()
    for some in np.split(slots, np.flatnonzero(np.diff(slots // length)) + 1) if len(slots) else ():
        if time.monotonic() > told + 5:
            log.info(
                "Stored up to %s, %.0f%% of the way", reading.timeline.spell(some[0]), 100 * (slots < some[0]).mean()
            )
            told = time.monotonic()
        values = {name: array.astype(form.dtypes[name], copy=False) for name, array in reading.read(some).items()}
        number = int(some[0] // length)
        if block := segments.update(blocks.pop(number, None), some, values):
            blocks[number] = block
    return Manifest(form, blocks, reading.first, reading.last)
