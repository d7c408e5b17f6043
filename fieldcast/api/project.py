"""A project, from Python."""

import os
import shutil
from pathlib import Path

import xarray as xr

import pipelines.project
from data_schemas.errors import InputError
from fieldcast.api.arguments import Time, time_text
from fieldcast.api.forecast import Forecast
from fieldcast.api.inputs import Data, saved
from fieldcast.api.wording import INPUTS, in_python_terms, reworded
from pipelines.estimates.file import open_forecast
from pipelines.estimates.published import Published, find_published
from pipelines.forecast import forecasts_of
from pipelines.ingest import ingest
from pipelines.input_names import rebase_inputs
from pipelines.on_demand import current_forecast, newest_history
from pipelines.store.files import PARTIAL_SUFFIX
from pipelines.store.forecasts import provenance_of


def open(directory: str | os.PathLike[str]) -> "Project":
    """The project in a folder that `fieldcast init` or `Project.save` made."""
    return Project(Path(directory).expanduser())


class Project:
    """Observations, and the model that was trained on them."""

    def __init__(self, directory: Path) -> None:
        self.directory = pipelines.project.Project.open(directory).directory

    def __repr__(self) -> str:
        project = self.stages
        report = reworded(project.observations.pointer().get("report", "Nothing has been read yet."), self.directory)
        settings = project.settings
        return f"<fieldcast.Project: {settings.model.name}, leads {settings.forecast.leads}>\n{report}"

    @property
    def stages(self) -> pipelines.project.Project:
        """What the functions of `pipelines` take, with the settings as they are now."""
        return pipelines.project.Project.open(self.directory)

    @property
    def observations(self) -> xr.Dataset:
        """As they were last read, in Fieldcast's names and units. The values are lazy."""
        project = self.stages
        snapshot = project.observations.latest()
        return project.observations.open(snapshot) if snapshot else newest_history(project).observations

    @property
    def origins(self) -> list[str]:
        """Of the forecasts that have been published, oldest first."""
        return [provenance_of(path).origin for path in forecasts_of(self.stages).issued()]

    def forecast(self, origin: Time | None = None) -> Forecast:
        """Read what is new, train if that is due, and forecast from the last slice or from `origin`.

        An origin before the end of the model's training data gets a model of its own, which takes as long to train.
        """
        with in_python_terms(self.directory):
            path = current_forecast(self.stages, time_text(origin))
        return Forecast(Published(self.directory, open_forecast(path)))

    def published(self, origin: Time | None = None) -> Forecast:
        """The forecast as it was issued, last of all or for `origin`. Nothing is run, unless there is none."""
        with in_python_terms(self.directory):
            return Forecast(find_published(self.directory, time_text(origin)))

    def add(self, data: Data) -> None:
        """Take in later observations, in the form and unit of those given to `fit`. If that fails, nothing changes."""
        folder = self.directory / INPUTS / "data"
        if not folder.is_dir() or isinstance(data, str | os.PathLike):
            raise InputError("add is for arrays and frames, after fit on one. Name files in data.files instead.")
        stem = folder / str(1 + max(int(path.stem) for path in folder.glob("[0-9]*")))
        try:
            with in_python_terms(self.directory):
                before = self.stages.settings.data
                if (units := saved(data, stem, before.variable)[1].get("units", before.units)) != before.units:
                    raise InputError(f'data is in "{units}", and fit read "{before.units}". Convert it to that.')
                ingest(self.stages)
        except BaseException:
            for path in folder.glob(f"{stem.name}.*"):
                path.unlink()
            raise

    def save(self, directory: str | os.PathLike[str]) -> "Project":
        """Copy it, with its data and model, to a new folder that `open` and every command can use."""
        target = Path(directory).expanduser().resolve()
        if target.is_relative_to(self.directory) or (target.exists() and (target.is_file() or any(target.iterdir()))):
            raise InputError(f"{directory} already holds something, or is within the project. Name a new folder.")
        with self.stages.writing():
            passing = shutil.ignore_patterns("*.lock", f"*{PARTIAL_SUFFIX}", "prefect")
            shutil.copytree(self.directory, target, symlinks=True, ignore=passing, dirs_exist_ok=True)
        rebase_inputs(target, self.directory)
        return Project(target)
