"""How a project is doing. Read from its folder alone, so it answers when nothing else runs."""

import shutil
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Any

import cftime
import numpy as np

from data_schemas.calendars import DAY, STANDARD, spell, to_seconds
from data_schemas.periods import Step
from pipelines.forecast import forecasts_of
from pipelines.operations.journal import Entry, Journal, up_lock
from pipelines.operations.policy import due
from pipelines.operations.schedule import Schedule
from pipelines.operations.track_record import TrackRecord, track_record
from pipelines.project import Project
from pipelines.serving import stored_history
from pipelines.store.files import ROOM
from pipelines.store.forecasts import provenance_of
from pipelines.store.locks import is_held
from pipelines.store.manifest import Manifest
from pipelines.store.models import ModelCard
from pipelines.train import models_of

_FEWEST_STEPS_TO_STALE = 3
_LATE_SECONDS = 600  # that a scheduled run may start late


@dataclass(frozen=True)
class Status:
    project: str
    schedule: str
    up: bool
    last_run: Entry | None
    last_training: Entry | None
    data_until: str | None  # the label of the last observed slice
    data_age_seconds: int | None  # since the end of that slice
    forecast: str | None
    forecast_origin: str | None
    model: dict[str, str] | None
    training_due: str | None
    recent: TrackRecord
    problems: dict[str, str]  # by kind; empty if all is well

    def to_json(self) -> dict[str, Any]:
        content = {"ok": not self.problems, **asdict(self)}
        for entry in filter(None, (content["last_run"], content["last_training"])):
            entry.update(started=_stamp(entry["started"]), ended=entry["ended"] and _stamp(entry["ended"]))
        return content

    def lines(self) -> list[str]:
        age, model = self.data_age_seconds or 0, self.model
        rows = {
            "Schedule": f"{self.schedule}; `fieldcast up` is {'running' if self.up else 'not running'}",
            "Last run": _described(self.last_run),
            "Data": self.data_until and f"up to {self.data_until}, {_length(age)} {'old' if age >= 0 else 'ahead'}",
            "Forecast": self.forecast and f"from {self.forecast_origin}: {self.forecast}",
            "Model": model and f"{model['name']} {model['id']}, trained up to {model['cutoff']}",
            "Training": _described(self.last_training) + (f"; due: {self.training_due}" if self.training_due else ""),
            "Verified": self.recent.forecasts and str(self.recent),
        }
        verdict = [f"{kind.upper()}: {problem}" for kind, problem in self.problems.items()] or ["OK"]
        return [*(f"{name + ':':<10}{text or 'none yet'}" for name, text in rows.items()), *verdict]


def status_of(project: Project) -> Status:
    directory, snapshot, latest = project.directory, project.observations.latest(), forecasts_of(project).latest()
    manifest = project.observations.manifest(snapshot) if snapshot else None
    history = stored_history(project) if snapshot else None
    serving, schedule = models_of(project).serving(), Schedule.of(project)
    calendar = manifest.form.timeline.calendar if manifest else STANDARD
    status = Status(
        project=str(directory),
        schedule=str(schedule),
        up=is_held(up_lock(directory)),
        last_run=Journal(directory, "run").last(),
        last_training=Journal(directory, "training").last(),
        data_until=history.origin if history else None,
        data_age_seconds=_age(manifest) if manifest else None,
        forecast=str(latest) if latest else None,
        forecast_origin=provenance_of(latest).origin if latest else None,
        model=_model(serving, calendar) if serving else None,
        training_due=due(history) if history else None,
        recent=track_record(project),
        problems={},
    )
    found = {
        "run failed": status.last_run and status.last_run.failure,
        "training failed": status.training_due and status.last_training and status.last_training.failure,
        "stale": _staleness(project, status, manifest),
        "overdue": _lateness(project, status, schedule),
        "disk full": shutil.disk_usage(directory).free < ROOM and f"The disk that holds {directory} is full.",
    }
    status.problems.update({kind: problem for kind, problem in found.items() if problem})
    return status


def _staleness(project: Project, status: Status, manifest: Manifest | None) -> str | None:
    if not manifest or not status.forecast:
        return f"No forecast has been published. Make one with: fieldcast run {project.directory}"
    settings, age = project.settings, _age(manifest)
    steps = max(*settings.forecast.lead_steps, _FEWEST_STEPS_TO_STALE) + settings.data.provisional
    days = steps * manifest.form.timeline.step.days
    limit = DAY * (Step.parse(settings.schedule.stale_after).days if settings.schedule.stale_after else days)
    if age > limit:
        return f"The data is {_length(age)} old, and the limit is {_length(limit)} (schedule.stale_after)."
    if status.forecast_origin != status.data_until and not (status.last_run and status.last_run.outcome == "running"):
        return f"The data runs up to {status.data_until}, but the forecast is from {status.forecast_origin}."
    return None


def _lateness(project: Project, status: Status, schedule: Schedule) -> str | None:
    settings, last = project.settings.schedule, status.last_run
    if not last or last.outcome == "running" or not (status.up or settings.cron or settings.every):
        return None
    if time.time() < schedule.latest_start(last.ended or last.started) + _LATE_SECONDS:
        return None
    cause = "No worker has taken one from the pool fieldcast-cpu." if status.up else "Start `fieldcast up`."
    return f"No run has begun since {_stamp(last.started)}. {cause}"


def _age(manifest: Manifest) -> int:
    timeline, now = manifest.form.timeline, datetime.fromtimestamp(time.time(), UTC)
    seconds = now.timestamp()
    if timeline.calendar != STANDARD:
        month = cftime.datetime(now.year, now.month, 1, calendar=timeline.calendar)
        seconds = to_seconds(np.array([month]))[0] + (now.day - 1) * DAY + seconds % DAY
    return int(seconds - timeline.bounds(np.array([manifest.last]))[0, 1])


def _model(card: ModelCard, calendar: str) -> dict[str, str]:
    return {"id": card.id, "name": card.settings["name"], "cutoff": spell(card.cutoff, calendar)}


def _described(entry: Entry | None) -> str:
    return f"{entry.outcome}, begun {_stamp(entry.started)}" if entry else "none yet"


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _length(seconds: float) -> str:
    units = {"years": 365.25 * DAY, "days": DAY, "hours": 3600, "minutes": 60}
    unit = next((unit for unit, size in units.items() if abs(seconds) >= 2 * size), "minutes")
    return f"{abs(seconds) / units[unit]:.0f} {unit}"
