"""Say where to measure next: surveys to find the worst hotspot, or places for new gauges."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from functools import partial
from pathlib import Path

from data_schemas.errors import InputError
from fieldcast import options

MOST_SUGGESTIONS = 200


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    add, counts, leads = parser.add_argument, options.between(1, MOST_SUGGESTIONS), options.between(0, 10**4)
    add("--goal", choices=["hotspot", "gauges"], default="hotspot", help="what to look for (default: hotspot)")
    add("--count", type=counts, default=5, metavar="K", help=f"how many places, up to {MOST_SUGGESTIONS} (default: 5)")
    add("--lead", type=leads, metavar="N", help="the lead to judge by (default: the first; for gauges, all)")
    found = partial(add, action="extend", nargs="+", default=[])
    found("--measured", type=_measurement, metavar="PLACE=VALUE", help="what surveys have found so far")
    add("--per-person", action="store_true", help="rank districts by cases per 100,000 people")
    area = parser.add_mutually_exclusive_group()
    area.add_argument(
        "--box",
        type=options.degrees,
        nargs=4,
        metavar=("W", "S", "E", "N"),
        help="look only within this box, in degrees",
    )
    area.add_argument("--region", type=Path, metavar="FILE", help="look only within these shapes")
    options.origin(parser)
    options.seed(parser)
    options.out(parser, metavar="FILE.csv")


def main(
    directory: Path,
    goal: str,
    count: int,
    lead: int | None,
    measured: list[tuple[str, float]],
    per_person: bool,
    box: list[float] | None,
    region: Path | None,
    origin: str | None,
    seed: int | None,
    out: Path | None,
) -> str:
    if goal == "gauges" and (measured or per_person):
        raise InputError("--measured and --per-person are for finding a hotspot. Leave them out with --goal gauges.")
    if out and out.suffix.lower() != ".csv":
        raise InputError(f"--out {out}: suggestions are written as CSV. End the name with .csv.")
    from pipelines.decisions import report
    from pipelines.decisions.suggestions import Adviser
    from pipelines.destinations import deliver, open_project
    from pipelines.estimates.places import Region
    from pipelines.estimates.published import find_published
    from pipelines.estimates.region_files import read_regions

    open_project(directory, out, [region] if region else [])
    places = read_regions(region, directory) if region else [Region.box(*box)] if box else []
    adviser = Adviser.of(find_published(directory, origin), places=places, seed=seed)
    if goal == "gauges":
        table, title = adviser.gauges(count, lead=lead), report.gauges_title(adviser.file)
    else:
        table = adviser.hotspots(count, lead=lead, measured=measured, per_person=per_person)
        title = report.hotspot_title(adviser.file, lead, len(measured), per_person)
    if out:
        deliver(report.as_csv(table), out)
    return f"{title}\n\n{report.as_text(table)}"


def _measurement(text: str) -> tuple[str, float]:
    place, _, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not place.strip() or not abs(value) < 1e30:
        raise ArgumentTypeError(f"{text[:80]!r} must be a place and a plain number, such as Gulu=1200 or r3c17=4.5")
    return place, value
