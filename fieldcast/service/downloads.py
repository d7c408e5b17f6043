"""Forecasts and fresh samples as NetCDF files."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, BinaryIO
from urllib.parse import quote

import numpy as np
from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from data_schemas.errors import InputError
from fieldcast.service import limits
from fieldcast.service.catalogue import Forecast, remembered
from fieldcast.service.cuts import Cut, Positions, dimensions_of, within
from fieldcast.service.parameters import Draw, Numbers, Selection
from fieldcast.service.routing import Large, router
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.formats import MEDIA_TYPES
from pipelines.estimates.places import Region

routes = router(tag="files")

NETCDF = MEDIA_TYPES["netcdf"]
_A_FILE: dict = {"response_class": Response, "responses": {200: {"content": {NETCDF: {}}}}}


class Part(Selection):
    bbox: Numbers = Field([], description="West, south, east, north, in degrees.")

    def kept(self, file: ForecastFile) -> Positions:
        if len(self.bbox) not in (0, 4):
            raise InputError(f"bbox has {len(self.bbox)} numbers. Give four: west, south, east, north.")
        return {"time": self.times(file), **(within(file, Region.box(*self.bbox)) if self.bbox else {})}


class SampledPart(Part, Draw):
    pass


@routes.get(".nc", **_A_FILE)
@routes.head(".nc", include_in_schema=False)
def download(request: Request, forecast: Forecast, part: Annotated[Part, Query()]) -> Response:
    """The stored file, byte for byte; or a part of it, by box, time and variable."""
    file = forecast.file
    name = f"{request.path_params['project']}_{file.id}"
    if not (part.bbox or part.parameter_name or part.datetime is not None):
        tag = {"ETag": f'"{file.id}"'}
        if tag["ETag"] in request.headers.get("if-none-match", ""):
            return Response(status_code=304, headers=tag)
        return _sent(request, file.path.open("rb"), name, tag)
    dimensions, kept = dimensions_of(file), part.kept(file)
    variables = part.variables(list(dimensions))
    if not part.parameter_name and len(kept["time"]) < len(file.leads):
        variables = [name for name in variables if "time" in dimensions[name]]  # Totals are those of all the leads.
    cut = Cut(file, variables, kept)
    limits.check("values", cut.size, "Ask for a smaller box, fewer times or fewer variables, or for the whole file.")

    def work() -> Response:
        return _sent(request, _written(cut.write), f"{name}_part")

    return Large(work) if cut.size > limits.LARGE else work()


@routes.get("/samples.nc", **_A_FILE)
def samples(request: Request, forecast: Forecast, part: Annotated[SampledPart, Query()]) -> Response:
    """Members of the forecast: the same ones that fieldcast sample draws with that seed."""
    file, count = forecast.file, part.count(forecast.file)
    seed = file.seed(part.seed)
    kept = part.kept(file) | {"realization": np.arange(count)}
    title = f"Fieldcast samples of {file.variable} from {file.provenance.origin}"
    cut = Cut(file, part.variables(list(file.outlets)), kept, {"seed": np.int32(seed), "title": title})
    drawn = cut.size // len(kept["time"]) * len(file.leads)
    limits.check("values", drawn, "Ask for fewer members or a smaller bbox, or use fieldcast sample.")
    name = f"{request.path_params['project']}_{file.id}_seed_{seed}"
    write = partial(cut.write_members, forecast=remembered(forecast), seed=seed)
    return Large(lambda: _sent(request, _written(write), name))


def attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


def _written(write: Callable[[Path], None]) -> BinaryIO:
    """The file has no name by the time it is sent, so nothing is left behind however that ends."""
    with TemporaryDirectory(prefix="fieldcast-") as folder:
        write(Path(folder, "part.nc"))
        return Path(folder, "part.nc").open("rb")


def _sent(request: Request, file: BinaryIO, name: str, headers: dict[str, str] | None = None) -> Response:
    """From a file that is open already, so that its removal cannot cut the answer short.

    Ranges are not offered: two ranges of "latest" could come from two forecasts.
    """

    def pieces() -> Iterator[bytes]:
        with file:
            while request.method != "HEAD" and (piece := file.read(2**20)):
                yield piece

    length = {"Content-Length": str(os.fstat(file.fileno()).st_size), "Accept-Ranges": "none"}
    return StreamingResponse(pieces(), media_type=NETCDF, headers=attachment(f"{name}.nc") | length | (headers or {}))
