"""Estimates for a position, an area, or districts and stations by name."""

from typing import Annotated, Literal

import fastapi
import shapely
from fastapi import Query, Response
from pydantic import BeforeValidator, Field

from data_schemas import forecasts
from fieldcast.service import limits, shapes
from fieldcast.service.catalogue import Forecast, remembered
from fieldcast.service.parameters import Draw, Numbers, Selection
from fieldcast.service.routing import Large, router
from pipelines.estimates.estimate import answer
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.formats import MEDIA_TYPES, encoded
from pipelines.estimates.places import GridPoint, Named, Place, Point, Region
from pipelines.estimates.published import Published
from pipelines.estimates.question import STATISTICS, Question
from pipelines.estimates.setting import Setting
from pipelines.estimates.sites import Cells

routes = router(tag="estimates")

_ANSWER: dict = {200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}
_GEOJSON = {"requestBody": {"required": True, "content": {"application/geo+json": {"schema": {"type": "object"}}}}}
_MANY_POINTS, _MANY_VERTICES, _MANY_DEGREES = 10, 2_000, 100

Degrees = Literal["CRS84", "OGC:CRS84", "http://www.opengis.net/def/crs/OGC/1.3/CRS84"]


class Asked(Selection, Draw):
    f: Annotated[Literal["json", "csv", "netcdf", "table"], BeforeValidator(str.lower)] = "json"
    crs: Degrees = Field("CRS84", description="Longitude, then latitude.")
    statistic: str | None = Field(None, description="As for fieldcast query.", examples=list(STATISTICS))
    quantiles: Numbers = Field([], description="Levels; by default the forecast's.")
    thresholds: Numbers = Field([], description="In the unit of the answer; by default the forecast's.")
    above: float | None = Field(None, description="The value from which area-above counts.")
    per: float | None = Field(None, description="Incidence is per so many people; by default 100,000.")

    def question(self, file: ForecastFile) -> Question:
        quantiles, exceedance = (file.variable + kind.suffix for kind in (forecasts.QUANTILE, forecasts.EXCEEDANCE))
        wanted = self.variables([file.variable, file.variable + forecasts.MEAN.suffix, quantiles, exceedance])
        times = self.times(file)
        return Question(
            statistic=self.statistic,
            leads=None if self.datetime is None else f"{file.leads[times[0]]}..{file.leads[times[-1]]}",
            levels=tuple(self.quantiles) or (None if {file.variable, quantiles} & set(wanted) else ()),
            thresholds=tuple(self.thresholds) or (None if {file.variable, exceedance} & set(wanted) else ()),
            above=self.above,
            per=self.per,
        )


class AskedAt(Asked):
    coords: str = Field(description="Well-known text, in degrees.")


class AskedAtPoint(AskedAt):
    crs: Degrees | Literal["native"] = Field("CRS84", description="Or native: the grid's own x and y.")  # type: ignore[assignment]


@routes.get("/position", responses=_ANSWER)
def position(forecast: Forecast, asked: Annotated[AskedAtPoint, Query()]) -> Response:
    """The forecast at a POINT, or at each of a MULTIPOINT."""
    kind = GridPoint if asked.crs == "native" else Point
    points: list[Place] = [kind(x, y) for x, y in shapes.points_in(asked.coords)]
    return _answer(forecast, asked, points, len(points), slow=len(points) > _MANY_POINTS)


@routes.get("/area", responses=_ANSWER)
def area(forecast: Forecast, asked: Annotated[AskedAt, Query()]) -> Response:
    """A statistic over a POLYGON or MULTIPOLYGON."""
    return _over(forecast, asked, shapes.polygon_in(asked.coords))


@routes.post("/area", responses=_ANSWER, openapi_extra=_GEOJSON)
def area_of_geojson(forecast: Forecast, asked: Annotated[Asked, Query()], body: shapes.Body) -> Response:
    """A statistic over all the polygons of a GeoJSON file together. Nothing is stored."""
    return _over(forecast, asked, shapes.polygon_in_geojson(body))


@routes.get("/locations/{ids:path}", responses=_ANSWER)
def locations(
    forecast: Forecast,
    ids: Annotated[str, fastapi.Path(description="An id or name; or several, with commas, to take them together.")],
    asked: Annotated[Asked, Query()],
) -> Response:
    """The forecast for districts or stations."""
    sites = forecast.file.sites
    one = not isinstance(sites, Cells) and (ids in sites.names.ids or ids in sites.names.names)  # It may hold a comma.
    names = (ids,) if one else tuple(dict.fromkeys(name.strip() for name in ids.split(",")))
    return _answer(forecast, asked, [Named(names)], len(names))


def _over(forecast: Published, asked: Asked, region: Region) -> Response:
    file = forecast.file
    if cells := file.sites.map:
        rows, columns = cells.grid.window(region.shape)
        sites = len(rows) * len(columns)
        limits.check("cells in an area", sites, "Ask for a smaller one, or use fieldcast query.")
    else:
        sites = file.site_count
    slow = shapely.get_num_coordinates(region.shape) > _MANY_VERTICES or region.shape.length > _MANY_DEGREES
    return _answer(forecast, asked, [region], sites, slow=slow)


def _answer(forecast: Published, asked: Asked, places: list[Place], sites: int, *, slow: bool = False) -> Response:
    file, question = forecast.file, asked.question(forecast.file)
    values = sites * len(file.leads) * asked.count(file)
    limits.check("values", values, "Ask for a smaller area or fewer members, or use fieldcast query.")

    def work() -> Response:
        setting = Setting.of(file, places, question)
        found = answer(setting, remembered(forecast).members(setting.sites, asked.members, asked.seed))
        return Response(encoded(found, asked.f), media_type=MEDIA_TYPES[asked.f])

    return Large(work) if slow or values > limits.LARGE or not file.holds(asked.members, asked.seed) else work()
