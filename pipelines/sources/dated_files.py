"""Files whose address holds their date, fetched over HTTP or from S3."""

import re
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from data_schemas.errors import InputError
from data_schemas.input_settings import SourceSettings
from data_schemas.periods import Step
from pipelines.readers.inputs import format_of
from pipelines.sources.download import fetch, filesystem
from pipelines.sources.retrying import persistently, shown
from pipelines.sources.schedule import periods_due
from pipelines.store.files import read_json, write_json

# Only these are dates, so that %20 and the like stay as they are.
DATE_CODE, OTHER_PERCENT = re.compile(r"%[YymdjHMS]"), re.compile(r"%(?![YymdjHMS])")


def fetch_dated_files(source: SourceSettings, folder: Path) -> list[Path]:
    """Every file that is held, oldest first. A date whose file is absent is a gap, or is not published yet."""
    template, state = source.url or "", folder / "fetched.json"
    dates, versions = _dates_by_name(source), read_json(state)
    before, present = dict(versions), {path.name for path in folder.glob("*")}
    server = filesystem(template)
    try:
        for name in _wanted(source, list(dates), present, versions):
            url, known = _filled(template, dates[name]), versions.get(name) if name in present else None
            versions[name] = persistently(partial(fetch, server, url, folder / name, known), url) or known
            present.update([name] if versions[name] else [])
    finally:
        if versions != before:
            write_json(state, versions)
    if files := [folder / name for name in dates if name in present]:
        return files
    first = shown(_filled(template, next(iter(dates.values()))) if dates else template)
    raise InputError(f"There is no file at {first}, nor at any later date. Check source.url and source.since.")


def _dates_by_name(source: SourceSettings) -> dict[str, datetime]:
    """A name starts with its date, as a GeoTIFF has no other and the address may hold it only in a folder."""
    template = source.url or ""
    step, name = _step(template, source.every), PurePosixPath(urlsplit(template).path).name
    if format_of(Path(name)) in (None, "zarr"):
        raise InputError(f"source.url: {shown(template)} must end in the name of a file, such as .nc, .tif or .csv.")
    date = "%Y" if step.months == 12 else "%Y-%m" if step.months else "%Y-%m-%d" + "T%H%M%S" * (step.days < 1)
    return {_filled(f"{date}_{name}", start): start for start in periods_due(source, step, ended=False)}


def _wanted(source: SourceSettings, names: list[str], present: set[str], versions: dict[str, Any]) -> list[str]:
    """The newest files, for their revisions, and all that are absent, but for old gaps and what source.keep removed."""
    held = [name for name in names if name in present]
    revisited = held[max(0, len(held) - source.revisit) :]
    settled = (revisited or held[-1:] or [""])[0]
    done = {name for name, version in versions.items() if name < settled and (version is None or source.keep)}
    return sorted({*revisited, *(name for name in names if name not in present and name not in done)})


def _filled(template: str, start: datetime) -> str:
    return start.strftime(OTHER_PERCENT.sub("%%", template))


def _step(template: str, every: str | None) -> Step:
    codes = {code[1] for code in DATE_CODE.findall(template)}
    if not codes & {"Y", "y"}:
        raise InputError(f"source.url: {shown(template)} has no date in it. Write %Y, %m and %d where the date goes.")
    if not every and codes & {"M", "S"}:
        raise InputError(
            'source.url has minutes in it, so say how far apart the files are: source.every = "5 minutes".'
        )
    return Step.parse(
        every or ("hour" if "H" in codes else "day" if codes & {"d", "j"} else "month" if "m" in codes else "year")
    )
