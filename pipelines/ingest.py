"""The ingest stage: poll the sources, read what is new, and store it as a snapshot."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from data_schemas.errors import InputError
from data_schemas.input_settings import Weekday
from data_schemas.limits import check_limit
from data_schemas.observations import check_observations, with_cf_geometry
from data_schemas.periods import Step
from data_schemas.settings import Settings
from pipelines.ingest_report import describe
from pipelines.project import Project
from pipelines.readers.aggregation import aggregated
from pipelines.readers.coordinate_systems import Region
from pipelines.readers.inputs import find_inputs, is_grid, stamp_of
from pipelines.readers.reading import Findings, Reading
from pipelines.store.files import NETCDF_LOCK, fingerprint, replacing
from pipelines.store.layouts import layout_name, read_layout
from pipelines.store.manifest import Form, Manifest, block_length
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
        fetched, boundaries = _poll(project)
        paths = [*find_inputs(project.directory, settings.data.files, besides=boundaries), *fetched]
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
        reading = _read(project, stamps, boundaries, findings, cleanup, previous)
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
    dataset = with_cf_geometry(project.observations.open(snapshot))
    dataset.attrs.update(Conventions="CF-1.11", title="Fieldcast observations", history=f"snapshot {snapshot}")
    for values in dataset.data_vars.values():
        if set(dataset[dataset.attrs["variable"]].dims[1:]) <= set(values.dims) and values.dtype.kind == "f":
            values.encoding.update(zlib=True, complevel=1, **({"grid_mapping": "crs"} if "crs" in dataset else {}))
    for coordinate in dataset.coords.values():
        coordinate.encoding["_FillValue"] = None
    dataset["time"].attrs["units_metadata"] = "leap_seconds: none"
    for name in ("time", "time_bounds"):
        dataset[name].encoding.update(units="seconds since 1970-01-01", dtype="float64")
    dataset = dataset.reset_coords("time_bounds")
    dataset["time_bounds"].encoding["coordinates"] = None
    import dask

    with replacing(Path(path)) as partial, NETCDF_LOCK, dask.config.set(scheduler="synchronous"):
        dataset.to_netcdf(partial, engine="netcdf4")


def _poll(project: Project) -> tuple[list[Path], Path | None]:
    """The files fetched from the source so far, and the boundaries to use."""
    own = project.settings.districts.file
    return [], project.directory / Path(own).expanduser() if own else None


def _recipe(project: Project, boundaries: Path | None, settled: dict[str, Any]) -> str:
    """Changes with anything but the input files themselves that decides how they are read."""
    settings = project.settings
    chosen = {
        f"{section}.{key}": value
        for section in ("data", "districts")
        for key, value in getattr(settings, section).model_dump(mode="json", exclude={"files"}).items()
        if value is not None
    }
    outlines = [boundaries, project.directory / settings.data.crop if isinstance(settings.data.crop, str) else None]
    parts = [part for path in outlines if path for part in path.parent.glob("*") if part.stem == path.stem]
    return fingerprint(
        [{**settled, **chosen}, settings.data.files, [stamp_of(part) for part in sorted(parts) if part.is_file()]]
    )


def _read(
    project: Project,
    stamps: dict[Path, str],
    boundaries: Path | None,
    findings: Findings,
    cleanup: ExitStack,
    previous: Any,
) -> Reading:
    settings: Settings = project.settings
    data = settings.data
    grids = [path for path in stamps if is_grid(path)]
    if not stamps:
        raise InputError(f"{project.directory} has no input yet. Name files in data.files, or check [source].")
    if 0 < len(grids) < len(stamps):
        table = next(path for path in stamps if not is_grid(path))
        raise InputError(f"{grids[0]} is a grid and {table} is a table. A project reads one kind: narrow data.files.")
    region = Region.to_keep(data, project.directory)
    if grids:
        from pipelines.readers.grids.reader import read_grids

        if boundaries:
            raise InputError(f"{boundaries}: districts go with a table. To cut a grid to them, set data.crop instead.")
        reading = read_grids(stamps, data, region, findings, cleanup, previous)
    else:
        from pipelines.readers.tables.reader import read_tables

        reading = read_tables(list(stamps), settings, boundaries, region, findings)
    if data.provisional:
        findings.note(f"The newest {data.provisional} periods are provisional and left out (data.provisional).")
        reading = replace(reading, last=reading.last - data.provisional)
    if data.aggregate and reading.last >= reading.first:
        reading = aggregated(reading, Step.parse(data.aggregate), get_args(Weekday).index(data.week_start or "monday"))
    return reading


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
    segments = store.segments(form)
    for some in np.split(slots, np.flatnonzero(np.diff(slots // length)) + 1) if len(slots) else ():
        log.debug("Reading from %s", reading.timeline.spell(some[0]))
        values = {name: array.astype(dtypes[name], copy=False) for name, array in reading.read(some).items()}
        number = int(some[0] // length)
        if block := segments.update(blocks.pop(number, None), some, values):
            blocks[number] = block
    ends = [block.observed[-1][1] for block in blocks.values() if block.observed]
    if not ends:
        raise InputError(f"{where} holds no observed value of {reading.variable}. Check the file and the settings.")
    return Manifest(form, blocks, reading.first, max(ends))
