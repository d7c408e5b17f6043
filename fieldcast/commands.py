"""What each command does. Each returns the text for standard output, and imports only what it needs."""

import os
import shutil
import tomllib
from fnmatch import fnmatch
from pathlib import Path

from data_schemas.errors import InputError
from pipelines import forecast as forecasting
from pipelines.history import History
from pipelines.ingest import ingest as ingest_inputs
from pipelines.ingest import write_observations
from pipelines.project import Project
from pipelines.settings_file import FILE_NAME
from pipelines.store.files import replacing
from pipelines.train import model_for, models_of, train_to_serve


def demo(subject: str, out: Path | None) -> str:
    from fieldcast.demo import demonstrate

    return demonstrate(subject, out)


def init(
    directory: Path,
    files: list[str],
    districts: str | None,
    variable: str | None,
    leads: str | None,
    model: str | None,
    assignments: list[str],
) -> str:
    from pipelines.initialise import initialise

    named = {"forecast.leads": leads, "model.name": model}
    overrides = dict(map(_assignment, assignments)) | {key: value for key, value in named.items() if value is not None}
    return initialise(directory, files, districts=districts, variable=variable, overrides=overrides)


def run(directory: Path) -> str:
    from pipelines.prefect_server import run_cycle

    return str(run_cycle(Project.open(directory)))


def ingest(directory: Path, out: Path | None) -> str:
    project = _open(directory, out)
    ingested = ingest_inputs(project)
    if out:
        write_observations(project, ingested.snapshot, out)
    return ingested.report


def train(directory: Path) -> str:
    project = Project.open(directory)
    return str(models_of(project).weights(train_to_serve(_newest(project)).id))


def forecast(directory: Path, origin: str | None, out: Path | None) -> str:
    path = _issue(_open(directory, out), origin)
    if out:
        with replacing(out) as partial:
            shutil.copyfile(path, partial)
    return str(path)


def sample(directory: Path, members: int, seed: int | None, origin: str | None, out: Path) -> str:
    from pipelines import issuing

    project = _open(directory, out)
    store, snapshot = forecasting.forecasts_of(project), project.observations.latest()
    issued = store.latest()
    if origin and snapshot:
        try:
            issued = store.issued_at(History.open(project, snapshot, origin).origin)
        except InputError:
            issued = None  # The origin may lie in input that has not been read yet.
    issuing.sample(project, issued or _issue(project, origin), out, members=members, seed=seed)
    return str(out)


def backtest(directory: Path, start: str, every: int, members: int | None, out: Path | None) -> str:
    from pipelines.backtest import backtest as replay
    from pipelines.verification.report import text_report, write_report

    result = replay(_newest(_open(directory, out)), start, every=every, members=members, out=out)
    return f"{text_report(result)}\n\nMembers: {result.path}\nReport:  {write_report(result)}"


def _newest(project: Project) -> History:
    return History.open(project, ingest_inputs(project).snapshot)


def _issue(project: Project, origin: str | None) -> Path:
    whole = _newest(project)
    history = whole.until(whole.index_of(origin)) if origin else whole
    newest = len(history) == len(whole)
    return forecasting.forecast(history, model_for(history, newest=newest), newest=newest)


def _open(directory: Path, out: Path | None) -> Project:
    """The project, once it is clear that writing `out` can succeed and will destroy nothing."""
    project = Project.open(directory)
    if out:
        target = out.parent.resolve() / out.name
        existing = next(folder for folder in target.parents if folder.exists())
        if out.is_dir() or not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(f"--out {out} cannot be written. Name a file in a folder that you may write to.")
        if target.is_relative_to(project.store) or _is_input(project, target):
            raise InputError(f"--out {out} is part of the project's store or input. Choose another name.")
    return project


def _is_input(project: Project, path: Path) -> bool:
    """Whether the project reads this file, or would once it exists."""
    settings = project.settings
    named = [*settings.data.files, settings.districts.file, FILE_NAME]
    named += [settings.data.crop] if isinstance(settings.data.crop, str) else []
    named += [name for covariate in settings.covariates.values() for name in covariate.files]
    patterns = [(project.directory / Path(name).expanduser()).resolve() for name in named if name]
    return any(path.resolve().is_relative_to(pattern) or fnmatch(str(path), str(pattern)) for pattern in patterns)


def _assignment(text: str) -> tuple[str, object]:
    """KEY=VALUE, with the value read as TOML if it is that, else as text."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set {text} needs the form KEY=VALUE, such as forecast.members=100.")
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value
