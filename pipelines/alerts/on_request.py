"""The outlook for someone who asked for alerts, or the reason why there can be none."""

import numpy as np

from data_schemas.errors import InputError
from pipelines.alerts.outlook import Outlook
from pipelines.alerts.reports import Reports
from pipelines.alerts.thresholds import levels
from pipelines.alerts.wording import lacking
from pipelines.estimates.published import find_published
from pipelines.forecast import forecasts_of
from pipelines.project import Project


def required_outlook(project: Project, origin: str | None) -> Outlook:
    """That of the published forecast. If there can be no alert, this says so before any first training."""
    settings = project.settings
    if not forecasts_of(project).latest():
        from pipelines.on_demand import newest_history

        leads = settings.forecast.lead_steps
        _require_thresholds(project, Reports.of(newest_history(project).observations, leads[-1]), leads)
    forecast = find_published(project.directory, origin)
    reports = Reports.of(forecast.observations, forecast.file.leads[-1])
    return Outlook(forecast.file, _require_thresholds(project, reports, forecast.file.leads), settings.alerts)


def _require_thresholds(project: Project, reports: Reports | None, leads: tuple[int, ...]) -> Reports:
    name, settings = project.directory.name, project.settings.alerts
    if not reports:
        raise InputError(
            f"{name}: alerts are for a table of cases, and this project forecasts something else. "
            "Use fieldcast query for the chance of passing a threshold; if these are cases, set data.kind."
        )
    if np.isnan(levels(reports, reports.origin + np.array(leads), settings).threshold).all():
        raise InputError(f"{name}: no district has an epidemic threshold: {lacking(settings)}")
    return reports
