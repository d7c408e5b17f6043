"""The init stage: read the input once, and write a project that records what was understood."""

import math
import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.observations import step_of, variable_of
from pipelines.ingest import ingest
from pipelines.project import Project
from pipelines.project_file import FILE_NAME
from pipelines.settings_file import validated, with_overrides, write_settings

SAMPLE_SIZE = 4_000_000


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
    # An init that was killed leaves a store with nothing in it but these, and may simply be run again.
    made = [path for path in directory.glob("store/*") if path.name not in ("writer.lock", "observations", "downloads")]
    for taken in (directory / FILE_NAME, *made):
        if taken.exists():
            raise InputError(f"{taken} already exists. Edit that project, or choose another folder.")
    given: dict[str, object] = {"data.files": files, "data.variable": variable, "districts.file": districts}
    content = with_overrides({"data": {}}, {key: value for key, value in given.items() if value} | (overrides or {}))
    settings = validated(content, "--set")
    content["data"]["files"] = [_referred(name, directory) for name in settings.data.files]
    for key, covariate in settings.covariates.items():
        content["covariates"][key]["files"] = [_referred(file, directory) for file in covariate.files]
    for section, key in (("districts", "file"), ("data", "crop")):
        if isinstance(name := content.get(section, {}).get(key), str):
            content[section][key] = _referred(name, directory)

    # Covariates wait for the leads, which are proposed from the observations.
    project = Project(directory, validated({**content, "covariates": {}}, "--set"))
    created = [folder for folder in (directory, *directory.parents) if not folder.exists()]
    try:
        project.store.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{directory} cannot be made into a project ({error.strerror}). Choose another.") from None
    fresh = not any(project.store.iterdir())
    try:
        ingested = ingest(project)
        observations = project.observations.open(ingested.snapshot)
        proposed = {"forecast.leads": _leads(observations), "forecast.thresholds": _thresholds(observations)}
        chosen = with_overrides({}, {**project.observations.pointer()["settled"], **proposed})
        merged = {name: {**chosen.get(name, {}), **content.get(name, {})} for name in {*chosen, *content}}
        settings = validated(merged, "--set")
        if settings.covariates:
            ingested = ingest(Project(directory, settings))
        write_settings(directory / FILE_NAME, settings, f"A Fieldcast project. When it was made:\n{ingested.report}")
    except BaseException:
        if fresh:
            shutil.rmtree(project.store)
        for folder in created:
            with suppress(OSError):
                folder.rmdir()
        raise
    thresholds = ", ".join(f"{threshold:g}" for threshold in settings.forecast.thresholds) or "none"
    return (
        f"{ingested.report}\nForecast: leads {settings.forecast.leads}, thresholds {thresholds}, "
        f"model {settings.model.name}.\nThe settings are in {directory / FILE_NAME}."
    )


def _referred(name: str, directory: Path) -> str:
    """Relative where the input lies within the project, so that the folder can be moved as a whole."""
    if "://" in str(name):
        raise InputError("Input must be on this machine. To fetch it from a server, set source.url and source.since.")
    path = Path(os.path.normpath(Path(name).expanduser().absolute()))
    return str(path.relative_to(directory) if path.is_relative_to(directory) else path)


def _leads(observations: xr.Dataset) -> int:
    days = step_of(observations).days
    return 0 if observations.sizes["time"] == 1 else 6 if days < 1 else 3 if days >= 28 else 4


def _thresholds(observations: xr.Dataset) -> list[float]:
    """Round numbers near a usual, a high and a rare value: for rain and cases, of those above zero."""
    field = observations[variable_of(observations)]
    stride = math.ceil(field.size / SAMPLE_SIZE)
    every = min(stride, field.sizes["time"])
    values = field[::every].compute(scheduler="synchronous").values.ravel()[:: math.ceil(stride / every)]
    amounts = field.name in ("precipitation", "cases")
    # Drizzle below 0.1 mm in an hour or more is not rain to anyone.
    least = 0.1 * min(1, 24 * step_of(observations).days) if field.name == "precipitation" else 0
    values = values[values > least] if amounts else values[np.isfinite(values)]
    if not len(values):
        return [float(f"{least:.1g}")] if amounts else []
    levels = np.quantile(values.astype(float), [0.5, 0.9, 0.99])
    if not amounts:
        digits = 1 - math.ceil(math.log10(levels[-1] - levels[0] or 1))
        return sorted({round(float(level), digits) for level in levels})
    nice = np.array([float(f"{digit}e{power}") for power in range(-4, 12) for digit in (1, 2, 3, 5)])
    return sorted({float(nice[np.abs(np.log(nice / level)).argmin()]) for level in levels})
