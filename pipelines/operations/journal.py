"""The last run and the last training of a project: one of each at a time, and how it ended.

They are kept in a hidden folder, which no pattern of input files matches and which needs no Prefect server to read.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from data_schemas.errors import InputError
from pipelines.operations.webhook import notify
from pipelines.project_file import check_format
from pipelines.store.files import PARTIAL_SUFFIX, read_json, write_json
from pipelines.store.locks import holding, is_held

Outcome = Literal["running", "completed", "failed", "stopped", "killed"]


@dataclass(frozen=True)
class Entry:
    started: float  # seconds since 1970
    outcome: Outcome
    ended: float | None = None
    reason: str = ""
    flow_run: str | None = None
    earlier_failure: str = ""  # why the one before it failed, which stands until this one has completed

    @property
    def failure(self) -> str:
        return {"completed": "", "failed": self.reason, "killed": self.reason}.get(self.outcome, self.earlier_failure)


@dataclass(frozen=True)
class Journal:
    directory: Path
    job: Literal["run", "training"]

    @property
    def _path(self) -> Path:
        return self.directory / ".runs" / self.job / "last.json"

    @property
    def _lock(self) -> Path:
        return self._path.with_suffix(".lock")

    def busy(self) -> bool:
        return is_held(self._lock)

    def last(self) -> Entry | None:
        entry = self._read()
        if entry and entry.outcome == "running" and not self.busy() and self._read() == entry:
            return _killed(entry)
        return entry

    @contextmanager
    def recording(self, flow_run: str | None = None) -> Iterator[None]:
        """Wait for any other such job to end, then record this one. A failure goes to the webhook."""
        self._require_project()
        with holding(self._lock, f"another {self.job} of {self.directory}"):
            entry = Entry(time.time(), "running", flow_run=flow_run, earlier_failure=self._clear_up())
            try:
                self._write(entry)
                yield
            except Exception as fault:
                self._end(replace(entry, outcome="failed", ended=time.time(), reason=reason_for(fault)))
                notify(self.directory, f"{self.job} failed", reason_for(fault))
                raise
            except BaseException:
                self._end(replace(entry, outcome="stopped", ended=time.time()))
                raise
            self._write(replace(entry, outcome="completed", ended=time.time(), earlier_failure=""))

    def record_failure(self, fault: Exception) -> None:
        """Of a job that could not record its own, because it never began or lost its server."""
        with suppress(Exception), self.recording():
            raise fault

    def _require_project(self) -> None:
        """Nothing may be written where the project is absent or of a newer release, so only the webhook can be told."""
        try:
            if not self.directory.is_dir():
                raise InputError(f"{self.directory} does not exist on this machine. Mount it, or move the worker.")
            check_format(self.directory)
        except InputError as fault:
            notify(self.directory, f"{self.job} failed", str(fault))
            raise

    def _clear_up(self) -> str:
        """A job that was killed could tell nobody, so the next one does. Returns the failure that stands."""
        for leftover in self._path.parent.glob(f"*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        before = self._read()
        if before and before.outcome == "running":
            before = _killed(before)
            notify(self.directory, f"{self.job} killed", before.reason)
        return before.failure if before else ""

    def _read(self) -> Entry | None:
        stored = read_json(self._path)
        return Entry(**stored) if stored else None

    def _write(self, entry: Entry) -> None:
        write_json(self._path, asdict(entry))

    def _end(self, entry: Entry) -> None:
        with suppress(OSError):  # On a full disk, the job's own fault is the one to report.
            self._write(entry)


def up_lock(directory: Path) -> Path:
    """Held by the `fieldcast up` that schedules the project."""
    return directory / ".runs" / "up.lock"


def reason_for(fault: Exception) -> str:
    return str(fault) if isinstance(fault, InputError | OSError) else f"{type(fault).__name__}: {fault}"


def _killed(entry: Entry) -> Entry:
    return replace(entry, outcome="killed", reason="Its process was killed, perhaps for want of memory.")
