"""The settings that say where a project's input comes from and how it is read."""

from datetime import date
from typing import Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from data_schemas.named_times import named_span
from data_schemas.periods import Step
from data_schemas.section import Section
from data_schemas.timeline import Side
from data_schemas.units import Kind


def _as_text(value: object) -> object:
    """TOML reads 2020-01-01 as a date and 4326 as a number, where the user meant the text."""
    return value.isoformat() if isinstance(value, date) else str(value) if type(value) is int else value


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _a_time(text: str) -> str:
    try:
        named_span(text)
    except ValueError:
        raise ValueError('must be a time such as "2020-01-31T06:00", "2020-01-31", "2020-W05" or "2020-01"') from None
    return text


def _without_secret(url: str) -> str:
    if "@" in urlsplit(url).netloc:
        raise ValueError("must not hold a user name or password; credentials come from the environment")
    return url


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(_as_list)]
Time = Annotated[Text, AfterValidator(_a_time)]
Length = Annotated[str, AfterValidator(lambda text: str(Step.parse(text)))]
Address = Annotated[str, AfterValidator(_without_secret)]
Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[str, ...] = get_args(Weekday)


class FileSettings(Section):
    """Which files are read, and how."""

    files: Texts = Field(default=[])
    """Files, folders or patterns such as "radar/*.nc". Each run reads what is new or changed in them."""

    variable: Text | None = None
    """The variable or column to read."""

    kind: Kind | None = None
    """precipitation, cases, or other for anything else, such as temperature."""

    units: Text | None = None
    """The unit of the values in the files, such as "mm", "mm h-1" or, for incidence, "per 100000"."""

    accumulation: Literal["none", "daily", "running"] | None = None
    """Whether values are running totals: none; daily, restarting at 00 UTC; running, restarting when they fall."""

    missing_values: Annotated[list[float], BeforeValidator(_as_list)] = Field(default=[])
    """Codes for a missing value, besides the usual ones such as -9999."""

    step: Length | None = None
    """The time step of the files, such as "5 minutes"."""

    time_label: Side | None = None
    """Whether a time marks the start, middle or end of its interval, where the files do not say."""

    start: Time | None = None
    """The time of the first band of a grid that has no dates, such as "1983-01-01", or "1983-01" for months."""

    crs: Text | None = None
    """The coordinate system of a grid, gauges or boundaries that do not state one, such as "EPSG:32633"."""

    time_columns: Texts | None = None
    """The column of a table that holds the period, or several such as ["year", "week"]."""

    place_column: Text | None = None
    """The column of a table that identifies the district or gauge."""

    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 03/01/2005."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark in a table."""


class DataSettings(FileSettings):
    """Where the observations come from and how they are read. What is left out is worked out from the files."""

    aggregate: Length | None = None
    """A longer step to forecast at, such as "1 day". Rain and cases are summed; other values are averaged."""

    provisional: int = Field(default=0, ge=0, le=1000)
    """How many of the newest periods are still incomplete. They count as unobserved until later ones arrive."""

    crop: tuple[float, float, float, float] | str | None = None
    """Keep part of a grid or of the gauges: [west, south, east, north] in degrees, or a file of boundaries."""

    covariates: Texts | None = None
    """Columns of a table to use as covariates. Left out, every other numeric column is one."""

    week_start: Weekday | None = None
    """The first day of numbered weeks: monday for ISO weeks, sunday for CDC and PAHO epidemiological weeks."""

    absent_rows: Literal["zero", "missing"] | None = None
    """What a district and period with no row means: zero cases, as in DHIS2, or missing."""

    completeness_column: Text | None = None
    """A column with the share of expected reports received."""

    complete_at: float = Field(default=0.8, gt=0, le=1)
    """A count is unobserved while that share is below this."""


class DistrictSettings(Section):
    """The boundaries of the districts, and how the table's names are joined to them."""

    file: str | None = None
    """GeoJSON, GeoPackage, a shapefile or anything else that geopandas reads."""

    id_property: Text | None = None
    """The property of the boundaries that holds the table's ids."""

    ignore: Texts = Field(default=[])
    """Places in the table to leave out."""

    aliases: dict[str, Text] = Field(default={})
    """Other spellings, as "name in the table" = "name or id in the boundaries"."""


class SourceSettings(Section):
    """A server that each run polls for new and revised data: either dated files or DHIS2."""

    url: Address | None = None
    """The address of dated files over HTTP or S3, with codes such as %Y, %m, %d and %H for the date."""

    dhis2: Address | None = None
    """The address of a DHIS2 server. Its token is read from the environment variable DHIS2_TOKEN."""

    since: Time | None = None
    """The first date or period to fetch."""

    until: Time | None = None
    """The last one. Left out, it is the present."""

    every: Length | None = None
    """The time between files, or DHIS2's period: "1 day", "1 week", "1 month" and so on."""

    revisit: int = Field(default=12, ge=0)
    """How many of the newest files or periods each run checks for revisions."""

    keep: Length | None = None
    """Grid files that are this much older than those, such as "30 days", are deleted; their slices stay in the project.
    Left out, every file is kept, so that a changed [data] setting can be applied without the server."""

    data_element: str | None = None
    """The id of the DHIS2 data element or indicator."""

    level: int = Field(default=2, ge=1, le=20)
    """The level of the DHIS2 organisation units that are the districts."""

    @property
    def address(self) -> str | None:
        return self.url or self.dhis2

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.url and self.dhis2:
            raise ValueError("takes either url or dhis2, not both")
        needed = ["since", "every", "data_element"] if self.dhis2 else ["since"] if self.url else []
        if absent := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"also needs {', '.join(f'source.{name}' for name in absent)}")
        return self
