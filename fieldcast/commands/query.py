"""What to expect at a point, or over a box, districts or polygons, with intervals."""

from argparse import ArgumentParser
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from data_schemas.errors import InputError
from fieldcast import options
from pipelines.estimates.question import STATISTICS, Question

_FORMS = {".txt": "table", ".csv": "csv", ".json": "json", ".nc": "netcdf"}
_LEVELS_ON_SCREEN = (0.05, 0.25, 0.5, 0.75, 0.95)


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    where = parser.add_argument_group("where (each may be repeated; default: everywhere, as one place)")
    add = partial(where.add_argument, action="append", type=options.degrees, default=[])
    add("--point", dest="points", nargs=2, metavar=("LON", "LAT"), help="a position in degrees, longitude first")
    add("--box", dest="boxes", nargs=4, metavar=("W", "S", "E", "N"), help="a box in degrees")
    add("--region", dest="regions", type=Path, metavar="FILE", help="each polygon or point in a file of shapes")
    add = partial(add, action="extend", type=str)
    add("--district", "--station", dest="ids", nargs="+", metavar="ID", help="districts or stations, by id or name")
    where.add_argument("--each", action="store_true", help="every district or station by itself")
    where.add_argument("--together", action="store_true", help="one answer for all the places, not one for each")
    add = partial(parser.add_argument_group("what").add_argument)
    add("--statistic", choices=STATISTICS, help="taken over each place (default: total for cases, else mean)")
    add("--leads", metavar="N|FIRST..LAST", help="the first N leads, or a span of them (default: all)")
    add("--above", type=float, metavar="X", help="give the area in which the value is above X")
    add("--per", type=float, metavar="PEOPLE", help="give the incidence per so many people (default: 100000)")
    add = partial(add, action="extend", nargs="+", type=float)
    add("--quantile", dest="levels", metavar="LEVEL", help="levels between 0 and 1 (default: the forecast's)")
    add("--threshold", dest="thresholds", metavar="X", help="give the chance of more than X (default: the forecast's)")
    options.origin(parser)
    options.members(parser, default="those stored")
    options.seed(parser)
    options.form(parser, _FORMS)
    options.out(parser, metavar="FILE")


def main(
    directory: Path,
    points: list[list[float]],
    boxes: list[list[float]],
    ids: list[str],
    regions: list[Path],
    each: bool,
    together: bool,
    origin: str | None,
    members: int | None,
    seed: int | None,
    form: str | None,
    out: Path | None,
    **asked: Any,
) -> str:
    from pipelines.destinations import deliver, form_of, open_project
    from pipelines.estimates.estimate import answer
    from pipelines.estimates.formats import encoded
    from pipelines.estimates.places import Named, Place, Point, Region, chosen, each_of
    from pipelines.estimates.published import find_published
    from pipelines.estimates.region_files import read_regions
    from pipelines.estimates.setting import Setting

    if out:
        open_project(directory, out, regions)
    elif form == "netcdf":
        raise InputError("NetCDF cannot be printed. Name a file with --out.")
    form, question = form or form_of(out, _FORMS), Question(**asked)
    places: list[Place] = [*(Point(lon, lat) for lon, lat in points), *(Region.box(*box) for box in boxes)]
    places += [Named((name,)) for name in ids]
    places += [place for path in regions for place in read_regions(path, directory)]
    forecast = find_published(directory, origin)
    places = chosen(places + (each_of(forecast.file.sites) if each else []), together=together)
    if form == "table" and question.levels is None and set(_LEVELS_ON_SCREEN) <= set(forecast.file.levels):
        question = replace(question, levels=_LEVELS_ON_SCREEN)
    setting = Setting.of(forecast.file, places, question)
    return deliver(encoded(answer(setting, forecast.members(setting.sites, members, seed)), form), out)
