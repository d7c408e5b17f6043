"""What there is: projects, their forecasts, how those verified, and their alerts."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BeforeValidator, Field

from fieldcast.service import wording
from fieldcast.service.alerts import alerts_of
from fieldcast.service.catalogue import Forecast, Served, origin_of
from fieldcast.service.cuts import dimensions_of
from fieldcast.service.downloads import attachment
from fieldcast.service.layers import has_population
from fieldcast.service.parameters import Parameters
from fieldcast.service.routing import router
from pipelines.alerts.table import ALERT_COLUMNS
from pipelines.alerts.wording import lacking, rule
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.tables import csv_bytes
from pipelines.forecast import forecasts_of
from pipelines.operations.track_record import TrackRecord, track_record

routes = router("/projects", tag="listings")


class Page(Parameters):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, description="How many of the newest to pass over.")


class Form(Parameters):
    f: Annotated[Literal["json", "csv"], BeforeValidator(str.lower)] = "json"


@routes.get("")
def projects(request: Request) -> list[dict[str, Any]]:
    """Each project's name and latest forecast, if it has one yet."""
    served = request.app.state.projects.items()
    return [{"name": name, "latest": _entry(forecasts_of(project).latest())} for name, project in served]


@routes.get("/{project}/forecasts")
def origins(project: Served, page: Annotated[Page, Query()]) -> dict[str, Any]:
    """The forecast last issued for each origin, newest first."""
    issued = forecasts_of(project).issued()[::-1]
    return {"count": len(issued), "forecasts": [_entry(path) for path in issued[page.offset :][: page.limit]]}


@routes.get("/{project}/scores")
def scores(project: Served) -> TrackRecord:
    """Skill and coverage of the recent forecasts whose outcomes are known, with 90% intervals."""
    return track_record(project)


@routes.get("/{project}/forecasts/{forecast}")
def description(forecast: Forecast) -> dict[str, Any]:
    """What the forecast holds, and where it came from."""
    file = forecast.file
    return {
        "id": file.id,
        "issued": datetime.fromtimestamp(file.path.stat().st_mtime, UTC).isoformat(timespec="seconds"),
        **asdict(file.provenance),
        "variable": file.variable,
        "units": wording.unit(file),
        "step": wording.steps(file, 1),
        "per_step": wording.during(file).strip(),
        "adds_up": file.adds_up,
        "has_population": has_population(file),
        "space": file.outlets[file.variable],
        "leads": [_lead(file, index) for index in range(len(file.leads))],
        "members": file.members,
        "quantiles": file.levels,
        "thresholds": file.thresholds,
        "parameter_names": list(dimensions_of(file)),
    }


@routes.get("/{project}/forecasts/{forecast}/alerts", responses={200: {"content": {"text/csv": {}}}})
def alerts(forecast: Forecast, form: Annotated[Form, Query()]) -> Response:
    """Each district's chance of passing its epidemic threshold, likeliest first. No rows unless cases are forecast."""
    found, settings = alerts_of(forecast), forecast.project.settings.alerts
    table = found.table if found else pd.DataFrame(columns=ALERT_COLUMNS)
    if form.f == "csv":
        return Response(csv_bytes(table), media_type="text/csv", headers=attachment(f"alerts_{forecast.file.id}.csv"))
    about = {"rule": rule(settings), "unknown_because": lacking(settings), "alert_probability": settings.probability}
    rows = json.loads(table.to_json(orient="records"))
    return JSONResponse({"origin": forecast.file.provenance.origin, **about, "rows": rows})


def _lead(file: ForecastFile, index: int) -> dict[str, Any]:
    lead = file.leads[index]
    (start, end), (text, tick) = file.interval(lead, lead), wording.period(file.bounds[index], file.calendar)
    ahead = wording.steps(file, lead) if lead else None
    return {"lead": lead, "start": start, "end": end, "ahead": ahead, "text": text, "tick": tick}


def _entry(path: Path | None) -> dict[str, str] | None:
    return {"id": path.stem, "origin": origin_of(path)} if path else None
