"""The ingest stage: poll the sources, read what is new, and store it as a snapshot."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from data_schemas.calendars import EPOCH
from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from data_schemas.observations import check_observations, with_cf_geometry
from data_schemas.timeline import Timeline
from pipelines.covariates.covariate import Covariate, find_covariates
from pipelines.covariates.stage import all_stored, store_covariates
from pipelines.ingest_report import describe
from pipelines.project import Project
from pipelines.project_file import FILE_NAME
from pipelines.readers.inputs import find_inputs, stamp_of
from pipelines.readers.reader import read_inputs
from pipelines.readers.reading import Findings, Reading
from pipelines.sources.polling import poll
from pipelines.store.files import NETCDF_LOCK, fingerprint, replacing
from pipelines.store.layouts import read_layout
from pipelines.store.manifest import block_length
from pipelines.storing import write_slices


@dataclass(frozen=True)
class Ingested:
    snapshot: str
    changed: bool
    report: str


@dataclass(frozen=True)
class _Survey:
    """The input as it is now, beside the store's pointer as the last ingest left it."""

    stamps: dict[Path, str]
    boundaries: Path | None
    covariates: list[Covariate]
    before: dict[str, Any]
    same_way: bool  # the files are to be read as they were then

    @property
    def inputs(self) -> str:
        return fingerprint([[str(path), stamp] for path, stamp in self.stamps.items()])

    @property
    def unchanged(self) -> bool:
        return self.same_way and self.before["inputs"] == self.inputs

    @property
    def stored(self) -> bool:
        return self.unchanged and all_stored(self.covariates, self.before.get("covariates", {}))


def ingest(project: Project) -> Ingested:
    """Bring the stored observations up to date with the inputs. If anything fails, they stay as they were."""
    store = project.observations
    with project.writing():
        found = _survey(project)
        before = found.before
        if found.stored:
            return Ingested(before["snapshot"], False, _report(before))

        with store.discarding_on_failure():
            state = before if found.unchanged else _read(project, found)
            own = store.with_covariates(state["snapshot"], [])
            stored = store_covariates(store, own, found.covariates, before.get("covariates", {}))
            snapshot = store.with_covariates(own, [each["snapshot"] for each in stored.values()])
        state = {**state, "snapshot": snapshot, "inputs": found.inputs, "covariates": stored}
        store.point_to(**state)
        return Ingested(snapshot, snapshot != before.get("snapshot"), _report(state))


def nothing_to_ingest(project: Project) -> bool:
    """False for a project with a source, since only polling it would tell."""
    source = project.settings.source
    return not (source.url or source.dhis2) and _survey(project).stored


def _survey(project: Project) -> _Survey:
    fetched, boundaries = poll(project)
    if project.settings.districts.file:
        boundaries = project.directory / Path(project.settings.districts.file).expanduser()
    covariates = find_covariates(project)
    paths = [*find_inputs(project.directory, project.settings.data.files, besides=boundaries), *fetched]
    if not paths:
        raise InputError(f"{project.directory} has no input. Name files (data.files) or a server ([source]).")
    before = project.observations.pointer()
    same_way = before.get("recipe") == _recipe(project, boundaries, before.get("settled", {}))
    return _Survey({path: stamp_of(path) for path in paths}, boundaries, covariates, before, same_way)


def _read(project: Project, found: _Survey) -> dict[str, Any]:
    """Store the project's own input, and return what the pointer must say of it."""
    stamps, boundaries, before, same_way = found.stamps, found.boundaries, found.before, found.same_way
    store, findings, where = project.observations, Findings(), next(iter(stamps))
    base = store.manifest(before["snapshot"]) if before else None
    previous = None
    if base and same_way and before["memo"]:
        previous = before["memo"], read_layout(store.folder / "layouts" / base.form.layout)
    with ExitStack() as cleanup:
        reading = read_inputs(project, stamps, boundaries, findings, cleanup, previous)
        check_limit("time slices", reading.last - reading.first + 1, where, "Look for a mistyped date.")
        if base and not same_way and before["memo"]:
            _refuse_to_forget(project, before["memo"], reading)
        manifest = write_slices(store, reading, base, block_length(reading.shape))
    ends = [block.observed[-1][1] for block in manifest.blocks.values() if block.observed]
    if not ends:
        raise InputError(f"{where} holds no observed value of {reading.variable}. Check the file and the settings.")
    manifest = replace(manifest, last=max(ends))
    snapshot = store.save(manifest, reading.layout)
    observations = store.open(snapshot)
    check_observations(observations)
    report = "\n".join([*describe(observations, manifest, base), *findings.lines()])
    settled = {**(before["settled"] if same_way else {}), **findings.settled}
    recipe = _recipe(project, boundaries, settled)
    return {"snapshot": snapshot, "recipe": recipe, "settled": settled, "report": report, "memo": reading.memo}


def _refuse_to_forget(project: Project, memo: dict[str, Any], reading: Reading) -> None:
    """Other settings mean reading every file again, which would drop the slices of grids that have been deleted."""
    if any(first <= memo["first"] and Path(name).exists() for name, (_, first, _) in memo["files"].items()):
        return
    timeline = Timeline.from_json(memo["timeline"])
    began = timeline.bounds(np.array([memo["first"]]))[0, 0]
    if reading.timeline.bounds(np.array([reading.first - 1]))[0, 0] >= began:
        raise InputError(
            f"{project.directory / FILE_NAME}: the changed [data] settings need every file read again, but those from "
            f"{timeline.spell(memo['first'])} on are no longer all there, and their slices would be lost. "
            "Put the files back, undo the change, or start a new project."
        )


def _report(state: dict[str, Any]) -> str:
    return "\n".join(each["report"] for each in (state, *state.get("covariates", {}).values()))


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
    return fingerprint([{**settled, **chosen}, [stamp_of(part) for part in parts if part.exists()]])
