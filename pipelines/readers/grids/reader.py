"""Understanding a set of grid files, opening only those that are new since the last ingest."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.input_settings import DataSettings
from pipelines.readers.accumulation import EXPLANATIONS, following
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.grids.archive import Archive
from pipelines.readers.grids.grid_file import opener
from pipelines.readers.grids.inventory import Inventory, outside
from pipelines.readers.grids.memo import Memo
from pipelines.readers.grids.time_axis import check_steps
from pipelines.readers.grids.totals import accumulation_of, noise_of
from pipelines.readers.reading import Findings, Reading

log = logging.getLogger(__name__)


def read_grids(
    stamps: dict[Path, str],
    data: DataSettings,
    region: Region | None,
    findings: Findings,
    cleanup: ExitStack,
    previous: tuple[dict[str, Any], xr.Dataset] | None,
) -> Reading:
    """`previous` is the last ingest's memo and layout. Slices from files that have since gone are kept."""
    paths, open_file = list(stamps), opener(data, region, findings, cleanup)
    old = Memo.from_json(previous[0]) if previous else None
    fresh = (old.inventory if old else Inventory()).fresh(stamps)
    log.info("Reading %d of %d files", len(fresh), len(paths))
    times = {path: open_file(path).times for path in fresh or paths[:1]}  # One has to show the unit and the packing.
    sample = open_file(min(times, key=lambda path: times[path].labels.min()))
    labels = np.unique(np.concatenate([each.labels for each in times.values()]))
    if old and not (old.sure_of_step and old.timeline.fits(labels).all()):
        return read_grids(stamps, data, region, findings, cleanup, None)
    memo = old or Memo.of(sample, labels, f"{sample.path}{' and the other files' * (len(paths) > 1)}", data, findings)
    check_steps(times, memo.timeline, data)

    slots = {path: memo.timeline.slots(times[path].labels) for path in fresh}
    inventory, stale = memo.inventory.updated(stamps, slots, open_file)
    layout, space = previous[1] if previous else sample.layout, (memo.space[0], memo.space[1])
    archive = Archive(
        paths, inventory.spans(paths), open_file, memo.timeline, layout, space, data, memo.rain, memo.units
    )
    found = memo.accumulation
    if memo.rain:
        archive.noise = noise_of(sample, archive)
        found = found or accumulation_of(sample, archive, stale)
        findings.settled.update({"data.accumulation": found} if found else {})
    if found in EXPLANATIONS:
        if old and old.accumulation is None:  # What was stored as amounts has turned out to be totals.
            return read_grids(stamps, data.model_copy(update={"accumulation": found}), region, findings, cleanup, None)
        findings.note(EXPLANATIONS[found])
    reading = _reading(archive, replace(memo, inventory=inventory, accumulation=found), stale, findings)
    return reading if old else replace(reading, stale=None)


def _reading(archive: Archive, memo: Memo, stale: np.ndarray, findings: Findings) -> Reading:
    accumulation, (variable, *covariates) = memo.accumulation or "none", memo.attributes
    depending_on = partial(following, timeline=memo.timeline, accumulation=accumulation)
    first, last = int(archive.spans.min()), memo.inventory.last
    first += len(depending_on(np.array([first - 1])))
    first = first if memo.first is None else min(first, memo.first)
    gone = np.setdiff1d(outside(archive.spans, first - 1, last), stale)

    def read(slots: np.ndarray) -> dict[str, np.ndarray]:
        others = zip(covariates, memo.names[1:], strict=True)
        values = {stored: archive.values(name, slots, findings) for stored, name in others}
        return {variable: archive.amounts(slots, accumulation, findings), **values}

    return replace(
        Reading(variable, memo.attributes, archive.space, archive.layout, memo.timeline, first, last, read),
        stale=np.union1d(stale, depending_on(stale)),
        gone=np.union1d(gone, depending_on(gone)),
        memo=replace(memo, first=first).to_json(),
    )
