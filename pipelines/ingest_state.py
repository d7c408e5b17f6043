"""What one ingest leaves for the next, so that it can tell new input from old."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pipelines.project import Project
from pipelines.project_file import located
from pipelines.store.files import read_json, write_json

Memo = dict[str, Any]


@dataclass(frozen=True)
class IngestState:
    """Empty before the first ingest. It lists every grid file, which is why it is not part of the store's pointer."""

    snapshot: str = ""
    inputs: str = ""  # a hash of the input files' names and stamps
    recipe: str = ""  # a hash of all else that decides how they are read
    settled: dict[str, Any] = field(default_factory=dict)  # the settings that were worked out from them
    report: str = ""
    memo: Memo = field(default_factory=dict)  # the reader's own
    covariates: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, project: Project) -> Self:
        prefix = _root(project)
        return cls(**read_json(_path(project)))._renamed(lambda name: name if name.startswith("/") else prefix + name)

    def save(self, project: Project) -> None:
        """Files are named from `_root`, so that the state holds when the project is moved with them."""
        prefix = _root(project)
        write_json(_path(project), vars(self._renamed(lambda name: name.removeprefix(prefix))))

    @property
    def whole_report(self) -> str:
        return "\n".join([self.report, *(each["report"] for each in self.covariates.values())])

    def _renamed(self, rename: Callable[[str], str]) -> Self:
        def renamed(memo: Memo) -> Memo:
            return memo and {**memo, "files": {rename(name): entry for name, entry in memo["files"].items()}}

        covariates = {name: {**state, "memo": renamed(state["memo"])} for name, state in self.covariates.items()}
        return replace(self, memo=renamed(self.memo), covariates=covariates)


def _path(project: Project) -> Path:
    return project.observations.folder / "ingested.json"


def _root(project: Project) -> str:
    """The folder above the project that the relative names of its inputs reach up to, with a slash after it."""
    sections = (project.settings.data, *project.settings.covariates.values())
    levels = max((Path(name).parts.count("..") for section in sections for name in section.files), default=0)
    return f"{located(project.directory, '../' * levels)}/"
