"""Files whose address holds their date, fetched over HTTP or from S3."""

import json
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
from pipelines.store.files import write_json

# Only these are dates, so that %20 and the like stay as they are.
DATE_CODE = re.compile(r"%[YymdjHMS]")


def fetch_dated_files(source: SourceSettings, folder: Path) -> list[Path]:
    """Every file fetched so far. A date whose file is absent is a gap, or is not published yet."""
    template = source.url or ""
    step = _step(template, source.every)
    dated = (
        "%Y" if step.months == 12 else "%Y-%m" if step.months else "%Y-%m-%d" if step.days >= 1 else "%Y-%m-%dT%H%M%S"
    )
    urls = {}
    for start in periods_due(source, step, ended=False):
        url = _filled(template, start)
        # The date goes first, as a GeoTIFF has no other and the address may hold it only in a folder.
        urls[f"{start.strftime(dated)}_{PurePosixPath(urlsplit(url).path).name}"] = url
    if format_of(Path(urlsplit(template).path)) in (None, "zarr"):
        raise InputError(f"source.url: {shown(template)} must end in the name of a file, such as .nc, .tif or .csv.")

    state = folder / "fetched.json"
    versions: dict[str, Any] = json.loads(state.read_text(encoding="utf-8")) if state.exists() else {}
    before, present = dict(versions), {path.name for path in folder.glob("*")}
    held = [name for name in urls if name in present]
    revisited = held[max(0, len(held) - source.revisit) :]
    settled = (revisited or held[-1:] or [""])[0]
    old_gaps = {name for name, version in versions.items() if version is None and name < settled}
    wanted = sorted({*revisited, *(name for name in urls if name not in present and name not in old_gaps)})
    server = filesystem(template)
    try:
        for name in wanted:
            known = versions.get(name) if name in present else None
            version = persistently(partial(fetch, server, urls[name], folder / name, known), urls[name])
            versions[name] = version or known
    finally:
        if versions != before:
            write_json(state, versions)
    files = [folder / name for name in urls if (folder / name).exists()]
    if not files:
        first = shown(next(iter(urls.values()), template))
        raise InputError(f"There is no file at {first}, nor at any later date. Check source.url and source.since.")
    return files


def _filled(template: str, start: datetime) -> str:
    return DATE_CODE.sub(lambda code: start.strftime(code[0]), template)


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
