"""The ingest stage: poll the sources, read what is new, and store it as a snapshot."""

import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from data_schemas.calendars import EPOCH
from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from data_schemas.observations import check_observations, with_cf_geometry
from pipelines.ingest_report import describe
from pipelines.project import Project
from pipelines.readers.inputs import find_inputs, stamp_of
from pipelines.readers.reader import read_inputs
from pipelines.readers.reading import Findings, Reading
from pipelines.sources.polling import poll
from pipelines.store.files import NETCDF_LOCK, fingerprint, replacing
from pipelines.store.layouts import layout_name, read_layout
from pipelines.store.manifest import FORMAT, Form, Manifest, block_length
from pipelines.store.observations import ObservationStore

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ingested:
    snapshot: str
    changed: bool
    report: str


def ingest(project: Project) -> Ingested:
    """Bring the stored observations up to date with the inputs. If anything fails, they stay as they were."""
    store, settings = project.observations, project.settings
    with project.writing(), ExitStack() as cleanup:
        fetched, boundaries = poll(project)
        if settings.districts.file:
            boundaries = project.directory / Path(settings.districts.file).expanduser()
        paths = [*find_inputs(project.directory, settings.data.files, besides=boundaries), *fetched]
        if not paths:
            raise InputError(f"{project.directory} has no input. Name files (data.files) or a server ([source]).")
        stamps = {path: stamp_of(path) for path in paths}
        inputs = fingerprint([[str(path), stamp] for path, stamp in stamps.items()])
        before = store.pointer()
        same_way = before.get("recipe") == _recipe(project, boundaries, before.get("settled", {}))
        if same_way and before["inputs"] == inputs:
            return Ingested(before["snapshot"], False, before["report"])

        findings = Findings()
        base = store.manifest(before["snapshot"]) if before else None
        previous = None
        if base and same_way and before["memo"]:
            previous = before["memo"], read_layout(store.folder / "layouts" / base.form.layout)
        reading = read_inputs(project, stamps, boundaries, findings, cleanup, previous)
        with store.discarding_on_failure():
            manifest = _write(store, reading, base, paths[0])
            snapshot = store.save(manifest, reading.layout)
            observations = store.open(snapshot)
            check_observations(observations)
            report = "\n".join([*describe(observations, manifest, base), *findings.lines()])
        settled = {**(before["settled"] if same_way else {}), **findings.settled}
        recipe = _recipe(project, boundaries, settled)
        store.point_to(snapshot, recipe=recipe, inputs=inputs, settled=settled, report=report, memo=reading.memo)
        return Ingested(snapshot, snapshot != before.get("snapshot"), report)


def write_observations(project: Project, snapshot: str, path: Path) -> None:
    """One snapshot as a CF NetCDF file, streamed a block at a time."""
    import dask

    observations = project.observations.open(snapshot)
    dataset = with_cf_geometry(observations).reset_coords(["time_bounds", *{"crs"} & set(observations.coords)])
    dataset.attrs.update(Conventions="CF-1.11", title="Fieldcast observations", history=f"snapshot {snapshot}")
    for name, values in dataset.variables.items():
        if name in observations.data_vars:
            values.encoding.update(zlib=True, complevel=1)
            values.attrs.update({"grid_mapping": "crs"} if "crs" in dataset else {})
        elif name in ("time", "time_bounds"):
            values.encoding.update(_FillValue=None, units=EPOCH, dtype="float64")
        elif values.dtype.kind in "OUT":  # cdo skips a variable whose coordinate is a netCDF-4 string.
            values.encoding["dtype"] = "S1"
        else:
            values.encoding["_FillValue"] = None
    if dataset["time"].dtype.kind == "M":
        dataset["time"].attrs["units_metadata"] = "leap_seconds: none"
    with replacing(Path(path)) as partial, NETCDF_LOCK, dask.config.set(scheduler="synchronous"):
        dataset.to_netcdf(partial, engine="netcdf4", unlimited_dims=["time"])


def _recipe(project: Project, boundaries: Path | None, settled: dict[str, Any]) -> str:
    """Changes with anything but the input files themselves that decides how they are read."""
    settings = project.settings
    chosen = {
        f"{section}.{key}": value
        for section in ("data", "districts")
        for key, value in getattr(settings, section).model_dump(mode="json").items()
        if value is not None
    }
    outlines = [boundaries, project.directory / settings.data.crop if isinstance(settings.data.crop, str) else None]
    parts = [path.with_suffix(suffix) for path in outlines if path for suffix in (path.suffix, ".dbf", ".prj")]
    return fingerprint([FORMAT, {**settled, **chosen}, [stamp_of(part) for part in parts if part.exists()]])


def _write(store: ObservationStore, reading: Reading, base: Manifest | None, where: Path) -> Manifest:
    """Write the slices that differ from `base`, a block at a time."""
    dtypes = {name: "float64" if name == "cases" else "float32" for name in reading.attributes}
    length = block_length(reading.shape)
    form = Form(
        reading.variable, reading.attributes, dtypes, list(reading.space), list(reading.shape),
        layout_name(reading.layout), reading.timeline, length,
    )  # fmt: skip
    check_limit("time slices", reading.last - reading.first + 1, where, "Look for a mistyped date.")
    slots, blocks = np.arange(reading.first, reading.last + 1), {}
    if base and base.form == form and base.first >= reading.first and base.last <= reading.last:
        blocks = dict(base.blocks)
        if reading.stale is not None:
            slots = slots[np.isin(slots, reading.stale) | (slots > base.last)]
    segments, told = store.segments(form), time.monotonic()
    for some in np.split(slots, np.flatnonzero(np.diff(slots // length)) + 1) if len(slots) else ():
        if time.monotonic() > told + 5:
            log.info(
                "Stored up to %s, %.0f%% of the way", reading.timeline.spell(some[0]), 100 * (slots < some[0]).mean()
            )
            told = time.monotonic()
        values = {name: array.astype(dtypes[name], copy=False) for name, array in reading.read(some).items()}
        number = int(some[0] // length)
        if block := segments.update(blocks.pop(number, None), some, values):
            blocks[number] = block
    ends = [block.observed[-1][1] for block in blocks.values() if block.observed]
    if not ends:
        raise InputError(f"{where} holds no observed value of {reading.variable}. Check the file and the settings.")
    return Manifest(form, blocks, reading.first, max(ends))
