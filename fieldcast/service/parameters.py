"""Query parameters, under the names of OGC API - Environmental Data Retrieval where it has one."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from data_schemas.calendars import spell
from data_schemas.errors import InputError
from data_schemas.named_times import named_span
from fieldcast.service import limits
from pipelines.estimates.file import ForecastFile


def _split(given: list[str]) -> list[str]:
    return [part.strip() for text in given for part in str(text).split(",")]


Numbers = Annotated[list[float], BeforeValidator(_split)]
Names = Annotated[list[str], BeforeValidator(_split)]


class Parameters(BaseModel):
    """A misspelt one is refused: passing over it would answer another question."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Selection(Parameters):
    datetime: str | None = Field(None, description='A time, or START/END, of which either may be "..".')
    parameter_name: Names = Field([], alias="parameter-name", description="Variables of the forecast file.")

    def times(self, file: ForecastFile) -> np.ndarray:
        """The positions of the leads whose labels lie in `datetime`; if none does, of the one that holds it."""
        if self.datetime is None:
            return np.arange(len(file.leads))
        has = f"The forecast runs from {' to '.join(spell(int(at), file.calendar) for at in file.labels[[0, -1]])}."
        first, slash, last = (part.strip() for part in self.datetime.partition("/"))
        try:
            start = -np.inf if slash and first in ("", "..") else named_span(first, file.calendar)[0]
            end = np.inf if slash and last in ("", "..") else named_span(last or first, file.calendar)[1]
        except (ValueError, OverflowError):
            raise InputError(
                f'datetime: "{self.datetime[:80]}" is not a time such as 2021-12-27T23:55Z, 2021-12-27 or 2021-W52, '
                f'nor two with "/" between them. {has}'
            ) from None
        labelled = (file.labels >= start) & (file.labels < end)
        holding = (file.bounds[:, 0] < end) & (file.bounds[:, 1] > start) & (start < end)
        if not (labelled | holding).any():
            raise InputError(f'datetime: no lead lies in "{self.datetime[:80]}". {has}')
        return np.flatnonzero(labelled if labelled.any() else holding)

    def variables(self, offered: list[str]) -> list[str]:
        for name in self.parameter_name:
            if name not in offered:
                raise InputError(f'parameter-name: there is no "{name[:80]}". Choose from {", ".join(offered)}.')
        return [name for name in offered if name in self.parameter_name or not self.parameter_name]


class Draw(Parameters):
    members: int | None = Field(None, ge=1, description="How many; by default as many as the forecast stores.")
    seed: int | None = Field(None, ge=0, lt=2**31, description="By default the forecast's own.")

    def count(self, file: ForecastFile) -> int:
        limits.check("members", self.members or 0, "Ask for fewer, with several seeds, or use fieldcast sample.")
        return self.members or file.members
