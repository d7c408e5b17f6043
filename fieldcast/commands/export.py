"""Write a forecast as GeoTIFF, GeoJSON, GeoPackage, hubverse model output or DHIS2 data values."""

from argparse import ArgumentParser
from datetime import date
from pathlib import Path
from typing import Any

from data_schemas.errors import InputError
from data_schemas.limits import MAX_MEMBERS
from fieldcast import options

_SUFFIXES = {".tif": "geotiff", ".tiff": "geotiff", ".geojson": "geojson", ".gpkg": "geopackage"}
_OPTIONS = {
    **dict.fromkeys(_SUFFIXES.values(), ("statistic",)),
    "hubverse": ("target", "reference_date", "members"),
    "dhis2": ("data_element", "org_unit_scheme"),
}
_SAMPLES = 100  # what the CDC's hubs ask for


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    options.out(parser, required=True, metavar="FILE")
    text = f"the file's format (default: as --out ends, in {', '.join(_SUFFIXES)})"
    parser.add_argument("--format", dest="form", type=str.lower, choices=_OPTIONS, help=text)
    options.origin(parser)
    add = parser.add_argument_group("geotiff, geojson and geopackage").add_argument
    text = "such as mean, q0.9, p_above_5 or members; may be repeated (default: all but the members)"
    add("--statistic", action="append", metavar="NAME", help=text)
    add = parser.add_argument_group("hubverse").add_argument
    add(
        "--target",
        metavar="NAME",
        help='the hub\'s name for the variable, such as "wk inc flu hosp" (default: its own)',
    )
    text = "a day of horizon 0 (default: the last day of the first period not observed)"
    add("--reference-date", type=date.fromisoformat, metavar="DATE", help=text)
    add("--members", type=options.between(0, MAX_MEMBERS), metavar="N", help=f"how many samples (default: {_SAMPLES})")
    add = parser.add_argument_group("dhis2").add_argument
    text = "the data element that takes a statistic, such as median=fbfJHSPpUQD; may be repeated"
    add("--data-element", action="append", metavar="STATISTIC=ID", help=text)
    add(
        "--org-unit-scheme", choices=("uid", "code", "name"), help="what the districts' ids are to DHIS2 (default: uid)"
    )


def main(directory: Path, out: Path, form: str | None, origin: str | None, **given: Any) -> str:
    from pipelines.destinations import open_project
    from pipelines.estimates.published import find_published

    form = _checked(form or _SUFFIXES.get(out.suffix.lower()), out, given)
    open_project(directory, out)
    forecast = find_published(directory, origin)
    if form == "geotiff":
        from pipelines.exports.geotiff import write_geotiff

        write_geotiff(forecast.file, out, given["statistic"] or [])
    elif form == "hubverse":
        from pipelines.exports.hubverse import write_hubverse

        members = _SAMPLES if given["members"] is None else given["members"]
        write_hubverse(forecast, out, target=given["target"], reference=given["reference_date"], members=members)
    elif form == "dhis2":
        from pipelines.exports.dhis2 import write_dhis2

        write_dhis2(forecast, out, given["data_element"] or [], given["org_unit_scheme"])
    else:
        from pipelines.exports.features import write_features

        write_features(forecast, out, given["statistic"] or [], "GeoJSON" if form == "geojson" else "GPKG")
    return str(out)


def _checked(form: str | None, out: Path, given: dict[str, Any]) -> str:
    if not form:
        raise InputError(
            f"--out {out} does not end in {', '.join(_SUFFIXES)}. Give --format {' | '.join(_OPTIONS)}. "
            "For a plain table of districts or stations, use fieldcast query --each."
        )
    for name, value in given.items():
        if value is not None and name not in _OPTIONS[form]:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {form}. Leave it out, or change --format.")
    return form
