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
    form, slots, blocks = form_of(reading, length), np.arange(reading.first, reading.last + 1), store.no_blocks()
    segments = store.segments(form)
    if base and base.form == form:
        dropped = form.by_block(np.setdiff1d(np.arange(base.first, base.last + 1), slots))
        blocks = base.blocks.updated(
            {number: segments.without(base.blocks.get(number), some) for number, some in dropped}
        )
        if reading.stale is not None:
            revised = np.isin(slots, np.setdiff1d(reading.stale, reading.gone))
            slots = slots[revised | (slots < base.first) | (slots > base.last)]
    changes, told = {}, time.monotonic()
    for number, some in form.by_block(slots):
        if time.monotonic() > told + 5:
            done, told = 100 * (slots < some[0]).mean(), time.monotonic()
            log.info("Stored up to %s, %.0f%% of the way", reading.timeline.spell(some[0]), done)
        values = {name: array.astype(form.dtypes[name], copy=False) for name, array in reading.read(some).items()}
        changes[number] = segments.update(blocks.get(number), some, values)
    return Manifest(form, blocks.updated(changes), reading.first, reading.last)
