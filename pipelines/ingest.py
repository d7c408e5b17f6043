"""The ingest stage: poll the sources, read what is new, and store it as a snapshot."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from data_schemas.observations import check_observations
from data_schemas.timeline import Timeline
from pipelines.covariates.covariate import Covariate, find_covariates
from pipelines.covariates.stage import all_stored, store_covariates
from pipelines.ingest_report import describe
from pipelines.ingest_state import IngestState, Memo
from pipelines.project import Project
from pipelines.project_file import FILE_NAME, located
from pipelines.readers.inputs import find_inputs, stamp_of
from pipelines.readers.reader import read_inputs
from pipelines.readers.reading import Findings, Reading
from pipelines.readers.unpacking import refusing_damage
from pipelines.sources.polling import poll, remove_old_downloads
from pipelines.store.files import fingerprint
from pipelines.store.manifest import block_length
from pipelines.storing import write_slices


@dataclass(frozen=True)
class Ingested:
    snapshot: str
    changed: bool
    report: str


@dataclass(frozen=True)
class _Survey:
    """The input as it is now, beside what the last ingest found."""

    stamps: dict[Path, str]
    fetched: list[Path]
    boundaries: Path | None
    covariates: list[Covariate]
    before: IngestState
    same_way: bool  # the files are to be read as they were then

    @cached_property
    def inputs(self) -> str:
        return fingerprint([[str(path), stamp] for path, stamp in self.stamps.items()])

    @property
    def unchanged(self) -> bool:
        return self.same_way and self.before.inputs == self.inputs

    @property
    def stored(self) -> bool:
        return self.unchanged and all_stored(self.covariates, self.before.covariates)


def ingest(project: Project) -> Ingested:
    """Bring the stored observations up to date with the inputs. If anything fails, they stay as they were."""
    store = project.observations
    with project.writing():
        found, latest = _survey(project), store.latest()
        state = found.before
        if not found.stored:
            with store.discarding_on_failure():
                state = _with_covariates(project, state if found.unchanged else _read(project, found), found)
            state.save(project)
        store.point_to(state.snapshot, state.report)
        remove_old_downloads(project, found.fetched)
        return Ingested(state.snapshot, state.snapshot != latest, state.whole_report)


def nothing_to_ingest(project: Project) -> bool:
    """False for a project with a source, since only polling it would tell."""
    if project.settings.source.address:
        return False
    found = _survey(project)
    return found.stored and found.before.snapshot == project.observations.latest()


def _survey(project: Project) -> _Survey:
    fetched, boundaries = poll(project)
    if project.settings.districts.file:
        boundaries = located(project.directory, project.settings.districts.file)
    covariates = find_covariates(project)
    paths = [*find_inputs(project.directory, project.settings.data.files, besides=boundaries), *fetched]
    if not paths:
        raise InputError(f"{project.directory} has no input. Name files (data.files) or a server ([source]).")
    before = IngestState.of(project)
    same_way = before.recipe == _recipe(project, boundaries, before.settled)
    return _Survey({path: stamp_of(path) for path in paths}, fetched, boundaries, covariates, before, same_way)


def _read(project: Project, found: _Survey) -> IngestState:
    """Store the project's own input."""
    store, before, findings, where = project.observations, found.before, Findings(), next(iter(found.stamps))
    base = store.manifest(before.snapshot) if before.snapshot else None
    previous = (before.memo, store.layout(base.form)) if base and found.same_way and before.memo else None
    with ExitStack() as cleanup:
        reading = read_inputs(project, found.stamps, found.boundaries, findings, cleanup, previous)
        check_limit("time slices", reading.last - reading.first + 1, where, "Look for a mistyped date.")
        if before.memo and not found.same_way:
            _refuse_to_forget(project, before.memo, reading)
        manifest = write_slices(store, reading, base, block_length(reading.shape))
    if not manifest.blocks.observed:
        raise InputError(f"{where} holds no observed value of {reading.variable}. Check the file and the settings.")
    manifest = replace(manifest, last=manifest.blocks.observed[-1][1])
    snapshot = store.save(manifest, reading.layout)
    observations = store.open(snapshot)
    check_observations(observations)
    report = "\n".join([*describe(observations, manifest, base), *findings.lines()])
    settled = (before.settled if found.same_way else {}) | findings.settled
    recipe = _recipe(project, found.boundaries, settled)
    return IngestState(snapshot, found.inputs, recipe, settled, report, reading.memo)


def _with_covariates(project: Project, state: IngestState, found: _Survey) -> IngestState:
    store = project.observations
    own = store.with_covariates(state.snapshot, [])
    covariates = store_covariates(store, own, found.covariates, found.before.covariates)
    snapshot = store.with_covariates(own, [each["snapshot"] for each in covariates.values()])
    return replace(state, snapshot=snapshot, covariates=covariates)


def _refuse_to_forget(project: Project, memo: Memo, reading: Reading) -> None:
    """Other settings mean reading every file again, which would drop the slices of grids that have been deleted."""
    if any(first <= memo["first"] and Path(name).exists() for name, (_, first, _) in memo["files"].items()):
        return
    timeline = Timeline.from_json(memo["timeline"])
    began = timeline.bounds(np.array([memo["first"]]))[0, 0]
    if reading.timeline.bounds(np.array([reading.first - 1]))[0, 0] >= began:
        back = "Remove source.keep to fetch them again" if project.settings.source.keep else "Put the files back"
        raise InputError(
            f"{project.directory / FILE_NAME}: the changed [data] settings need every file read again, but those from "
            f"{timeline.spell(memo['first'])} on are no longer all there, and their slices would be lost. "
            f"{back}, undo the change, or start a new project."
        )


def _recipe(project: Project, boundaries: Path | None, settled: dict[str, Any]) -> str:
    """Changes with what decides how the files are read; not with a copy of the project, or a release's new settings."""
    settings = project.settings
    chosen = {
        f"{section}.{key}": value
        for section in ("data", "districts")
        for key, value in getattr(settings, section).chosen().items()
    }
    crop = settings.data.crop
    outlines = [boundaries, located(project.directory, crop) if isinstance(crop, str) else None]
    parts = [path.with_suffix(suffix) for path in outlines if path for suffix in (path.suffix, ".dbf", ".prj")]
    return fingerprint([settled | chosen, [_content_of(part) for part in parts if part.exists()]])


def _content_of(path: Path) -> str:
    """A geodatabase is a folder, for which its stamp has to do."""
    with refusing_damage(path):
        return stamp_of(path) if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest()
