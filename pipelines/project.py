"""A project: a folder with fieldcast.toml and everything made from it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from data_schemas.settings import Settings
from pipelines.settings_file import FILE_NAME, read_settings
from pipelines.store.files import PARTIAL_SUFFIX
from pipelines.store.observations import ObservationStore

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Project:
    directory: Path
    settings: Settings

    @classmethod
    def open(cls, directory: Path) -> "Project":
        return cls(Path(directory).resolve(), read_settings(Path(directory) / FILE_NAME))

    @property
    def store(self) -> Path:
        return self.directory / "store"

    @property
    def observations(self) -> ObservationStore:
        return ObservationStore(self.store / "observations")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Be the store's only writer. The lock is the operating system's, so it dies with the process."""
        self.store.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.store / "writer.lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.warning("Waiting for another run that is writing to %s", self.directory)
            lock.acquire()
        try:
            if lock.lock_counter == 1:
                for leftover in self.store.rglob(f"*{PARTIAL_SUFFIX}"):
                    leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()
