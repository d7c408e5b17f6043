"""List each district's chance of passing its epidemic threshold."""

from argparse import ArgumentParser
from pathlib import Path

from fieldcast import options

_FORMATS = {".txt": "table", ".csv": "csv", ".json": "json"}


def declare(parser: ArgumentParser) -> None:
    options.directory(parser)
    options.origin(parser)
    parser.add_argument("--periods", action="store_true", help="a row for each district and forecast period")
    options.form(parser, _FORMATS)
    options.out(parser, metavar="FILE")


def main(directory: Path, origin: str | None, periods: bool, form: str | None, out: Path | None) -> str:
    from pipelines.alerts import wording
    from pipelines.alerts.on_request import required_outlook
    from pipelines.alerts.table import alert_table, period_table
    from pipelines.destinations import deliver, form_of, open_project
    from pipelines.estimates.tables import csv_bytes

    form = form or form_of(out, _FORMATS)
    outlook = required_outlook(open_project(directory, out), origin)
    table = (period_table if periods else alert_table)(outlook)
    dated = table.assign(origin=outlook.file.provenance.origin)
    if form == "csv":
        return deliver(csv_bytes(dated), out)
    if form == "json":
        return deliver(dated.to_json(orient="records", force_ascii=False).encode() + b"\n", out)
    return deliver(wording.as_text(table, outlook.file, outlook.settings).encode() + b"\n", out)
