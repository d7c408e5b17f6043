"""A forecast as a data value set for DHIS2's /api/dataValueSets, with a data element for each statistic."""

import json
import logging
import re
from datetime import datetime
from pathlib import Path

import numpy as np

from data_schemas.errors import InputError, listing
from data_schemas.periods import Step
from pipelines.alerts.outlook import Outlook
from pipelines.destinations import deliver
from pipelines.estimates.published import Published
from pipelines.exports.layers import MEMBERS, layers_of, spelled
from pipelines.exports.reporting_periods import period_bounds, place_ids
from pipelines.project import Project
from pipelines.sources.dhis2 import period_id

log = logging.getLogger(__name__)

_UID = re.compile(r"[A-Za-z][A-Za-z0-9]{10}")
_READER = "DHIS2"


def write_dhis2(forecast: Published, out: Path, assignments: list[str], scheme: str | None) -> None:
    """`scheme` is what the places' ids are to DHIS2: uid, code or name."""
    file = forecast.file
    units, bounds = place_ids(file, _READER), period_bounds(file, _READER)
    elements = _data_elements(assignments, forecast.project)
    if scheme is None and (others := [unit for unit in units if not _UID.fullmatch(unit)]):
        raise InputError(
            f"{listing(others)} are not DHIS2 ids. If they are its codes or names, give --org-unit-scheme code or name."
        )
    periods = {lead: period_between(*each) for lead, each in zip(file.leads, bounds, strict=True)}
    comment = f"Fieldcast forecast from {file.provenance.origin}"
    values = [
        {
            "dataElement": elements[layer.statistic],
            "period": periods[layer.lead],
            "orgUnit": unit,
            "value": np.format_float_positional(value, 4, trim="-"),
            "comment": comment,
        }
        for layer in layers_of(file, file.variable, Outlook.of(forecast), list(elements))
        if layer.lead is not None
        for unit, value in zip(units, layer.read(), strict=True)
        if np.isfinite(value)
    ]
    if unknown := len(elements) * len(periods) * len(units) - len(values):
        log.warning("%d values are not known, and are left out", unknown)
    content = {"orgUnitIdScheme": (scheme or "uid").upper(), "dataValues": values}
    deliver(json.dumps(content, ensure_ascii=False).encode(), out)


def _data_elements(assignments: list[str], project: Project) -> dict[str, str]:
    """The data element of each statistic, from texts such as median=fbfJHSPpUQD."""
    if not assignments:
        raise InputError("DHIS2 needs a data element for each statistic, as in --data-element median=fbfJHSPpUQD.")
    reported = f"{project.settings.source.data_element} {project.settings.data.variable}"
    elements: dict[str, str] = {}
    for text in assignments:
        name, _, uid = (part.strip() for part in text.rpartition("="))
        if not name or spelled(name) == MEMBERS or not _UID.fullmatch(uid):
            raise InputError(f"--data-element {text} needs a statistic and an id of 11 characters: median=fbfJHSPpUQD.")
        if uid in reported:
            raise InputError(
                f"--data-element {text}: the reported cases come from {uid}, and importing a forecast there would "
                "replace them. Make a data element for the forecast."
            )
        if spelled(name) in elements or uid in elements.values():
            raise InputError(f"--data-element {text} repeats a statistic or an id. Give each statistic its own.")
        elements[spelled(name)] = uid
    return elements


def period_between(start: datetime, end: datetime) -> str:
    days = (end - start).days
    months = round(days / 30.44) * (start.day == end.day == 1)
    if days in (1, 7):
        return period_id(start, Step.parse(f"{days} days"))
    if months in (1, 3, 12) and (start.month - 1) % months == 0:
        return period_id(start, Step(months=months))
    raise InputError(
        f"The period from {start:%Y-%m-%d} to {end:%Y-%m-%d} is not a day, week, calendar month, quarter or year. "
        "Forecast one of those for DHIS2."
    )
