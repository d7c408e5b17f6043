"""One covariate as the settings name it, with its files as they now stand."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from data_schemas.covariate_settings import CovariateSettings
from data_schemas.errors import InputError
from pipelines.project import Project
from pipelines.readers.inputs import find_inputs, stamp_of
from pipelines.store.files import fingerprint

_SETTING = re.compile(rf"(?<![\w/.-])(?:data\.({'|'.join(CovariateSettings.model_fields)})|--(variable))\b")


@dataclass(frozen=True)
class Covariate:
    name: str
    settings: CovariateSettings
    stamps: dict[Path, str]
    leads: tuple[int, ...]

    @property
    def inputs(self) -> str:
        """Changes with its files, its settings and the leads."""
        stamps = [[str(path), stamp] for path, stamp in self.stamps.items()]
        return fingerprint([stamps, self.settings.chosen(), self.leads])


def find_covariates(project: Project) -> list[Covariate]:
    found = []
    for name, settings in sorted(project.settings.covariates.items()):
        with speaking_of(name):
            stamps = {path: stamp_of(path) for path in find_inputs(project.directory, settings.files)}
        found.append(Covariate(name, settings, stamps, project.settings.forecast.lead_steps))
    return found


def reworded(text: str, name: str) -> str:
    """The readers name the settings of [data], where a covariate's own are meant."""
    return _SETTING.sub(lambda found: f"covariates.{name}.{found[1] or found[2]}", text)


@contextmanager
def speaking_of(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Covariate {name}: {reworded(str(error), name)}") from error
