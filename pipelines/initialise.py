"""The init stage: read the input once, and write a project that records what was understood."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from data_schemas.errors import InputError
from data_schemas.settings import Settings
from pipelines.ingest import ingest
from pipelines.ingest_state import IngestState
from pipelines.input_names import rename_inputs, seen_from
from pipelines.project import Project
from pipelines.project_file import FILE_NAME
from pipelines.proposals import proposed_leads, proposed_thresholds
from pipelines.settings_file import Tables, validated, with_overrides, write_settings

# An init that was killed leaves a store with nothing in it but these, and may simply be run again.
_LEFT_BY_INIT = ("writer.lock", "observations", "downloads")


def initialise(
    directory: Path,
    files: list[str],
    *,
    districts: str | None = None,
    variable: str | None = None,
    overrides: dict[str, object] | None = None,
) -> str:
    """Make a project in `directory`, with its input ingested, and return the lines that describe it."""
    directory = Path(directory).resolve()
    given: dict[str, object] = {"data.files": files, "data.variable": variable, "districts.file": districts}
    with _making(directory):
        content = with_overrides({"data": {}}, {key: each for key, each in given.items() if each} | (overrides or {}))
        validated(content, "--set")
        rename_inputs(content, partial(seen_from, directory))
        settings, report = _ingested(directory, content)
        write_settings(directory / FILE_NAME, settings, f"A Fieldcast project. When it was made:\n{report}")
    forecast = settings.forecast
    thresholds = ", ".join(f"{threshold:g}" for threshold in forecast.thresholds)
    return (
        f"{report}\nForecast: {_reach(forecast.lead_steps)} (forecast.leads), by {settings.model.name} (model.name).\n"
        f"Thresholds, for the chance of exceeding each: {thresholds or 'none'} (forecast.thresholds).\n"
        f"The settings are in {directory / FILE_NAME}."
    )


def _reach(leads: tuple[int, ...]) -> str:
    ahead = f"{leads[-1]} slice{'s' * (leads[-1] > 1)} ahead"
    return " and ".join(["the gaps in the last slice"] * (leads[0] == 0) + [ahead] * (leads[-1] > 0))


def _ingested(directory: Path, content: Tables) -> tuple[Settings, str]:
    """The settings with what the input settles and suggests, and the report on it."""
    # Covariates wait for the leads, which are proposed from the observations.
    project = Project(directory, validated({**content, "covariates": {}}, "--set"))
    own = ingest(project)
    observations = project.observations.open(own.snapshot)
    found = IngestState.of(project).settled | {
        "forecast.leads": proposed_leads(observations),
        "forecast.thresholds": proposed_thresholds(observations),
    }
    chosen = with_overrides({}, found)
    settings = validated({name: chosen.get(name, {}) | content.get(name, {}) for name in chosen | content}, "--set")
    return settings, (ingest(Project(directory, settings)) if settings.covariates else own).report


@contextmanager
def _making(directory: Path) -> Iterator[None]:
    """Claim a folder that is not a project yet, and leave it as it was if the block fails."""
    store = directory / "store"
    for taken in (directory / FILE_NAME, *(path for path in store.glob("*") if path.name not in _LEFT_BY_INIT)):
        if taken.exists():
            raise InputError(f"{taken} already exists. Edit that project, or choose another folder.")
    created = [folder for folder in (directory, *directory.parents) if not folder.exists()]
    try:
        store.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory} cannot be made into a project ({error.strerror}). Choose another.") from None
    fresh = not any(store.iterdir())
    try:
        yield
    except BaseException:
        if fresh:
            shutil.rmtree(store)
        for folder in created:
            with suppress(OSError):
                folder.rmdir()
        raise
