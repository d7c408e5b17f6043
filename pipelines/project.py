"""A project: a folder with fieldcast.toml and everything made from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from data_schemas.settings import Settings
from pipelines.project_file import FILE_NAME, check_format, read_sections
from pipelines.settings_file import validated
from pipelines.store.files import PARTIAL_SUFFIX
from pipelines.store.locks import holding
from pipelines.store.observations import ObservationStore

# A temporary file elsewhere may be that of a backtest or a training that is still running.
_WRITTEN_UNDER_LOCK = (".", "observations/**", "downloads/**", "models", "forecasts/**", "scores")


@dataclass(frozen=True)
class Project:
    directory: Path
    settings: Settings

    @classmethod
    def open(cls, directory: Path) -> "Project":
        return cls(Path(directory).resolve(), validated(read_sections(directory), Path(directory) / FILE_NAME))

    @property
    def store(self) -> Path:
        return self.directory / "store"

    @property
    def observations(self) -> ObservationStore:
        return ObservationStore(self.store / "observations")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the only writer of observations, models, forecasts and scores. Not to be held through a training."""
        with holding(self.store / "writer.lock", f"another run that is writing to {self.directory}") as first:
            check_format(self.directory)  # A newer Fieldcast may have been here since the project was opened.
            for folder in _WRITTEN_UNDER_LOCK if first else ():
                for leftover in self.store.glob(f"{folder}/*{PARTIAL_SUFFIX}"):
                    leftover.unlink(missing_ok=True)
            yield
