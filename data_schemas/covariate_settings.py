"""The settings of a covariate that has files of its own."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from data_schemas.input_settings import DataSettings, FileSettings, Length, Texts

Role = Literal["static", "past", "ahead"]


def _a_name(name: str) -> str:
    if not (name.isascii() and name.isidentifier() and name[0].isalpha()):
        raise ValueError("must be named with letters, digits and underscores, starting with a letter")
    return name


CovariateName = Annotated[str, AfterValidator(_a_name)]


class CovariateSettings(FileSettings):
    """A covariate with files of its own. What is left out is worked out from them."""

    files: Texts = Field(min_length=1)
    """Files, folders or patterns: grids, a weather model's runs, or tables of gauges."""

    kind: Literal["precipitation", "other"] | None = None
    """precipitation, which is summed over a time step, or other, which is averaged."""

    role: Role | None = None
    """static; past, known once it has happened; or ahead, for forecasts that state their issue time."""

    delay: Length | None = None
    """How long after its issue time a weather model's run arrives, such as "6 hours"."""

    def for_reader(self) -> DataSettings:
        return DataSettings(**self.model_dump(include=set(FileSettings.model_fields)), covariates=[])
