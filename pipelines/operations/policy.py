"""When a model may no longer forecast, and when a newer one is due."""

import time
from typing import Any

import numpy as np

from data_schemas.calendars import DAY
from data_schemas.model_settings import ModelSettings
from data_schemas.periods import Step
from pipelines.history import History
from pipelines.operations.journal import Journal
from pipelines.operations.track_record import TrackRecord, recent_scores
from pipelines.store.models import ModelCard
from pipelines.train import models_of, settings_of, size_of

_REPLACED_AT = 0.2  # relative change in the size of the values it was trained on
_FORECASTS_FOR_SKILL = 12  # on each side of a fall
_GROWTH_FOR_SKILL = 0.02  # with fewer new slices, training again would give the same model
_RETRY_SECONDS = 3600  # after a failed training, before a schedule asks for another


def unusable(card: ModelCard | None, history: History) -> str | None:
    """Why this model must not forecast from the origin of `history`."""
    if not card:
        return "there is no model yet"
    if _about_data(card.settings) != _about_data(settings_of(history)):
        return "the leads or the variables have changed"
    if card.cutoff > history.labels[-1]:
        return "the serving model has seen later slices"
    trained = history.until(_slices_up_to(card, history) - 1)
    if not len(trained):
        return "the observations it was trained on are gone"
    if trained.digest() != card.digest and not np.isclose(size_of(trained), card.size, rtol=_REPLACED_AT):
        return "the observations it was trained on have been replaced"
    return None


def unwanted(card: ModelCard | None, history: History) -> str | None:
    """The same, or that the settings now ask for another model."""
    changed = card and card.settings != settings_of(history)
    return unusable(card, history) or ("the model's settings have changed" if changed else None)


def outgrown(card: ModelCard, history: History) -> str | None:
    limits, earlier = history.project.settings.retraining, _slices_up_to(card, history)
    if len(history) - earlier > limits.growth * card.slices:
        return f"the record has grown by more than {limits.growth:.0%}"
    if earlier > (1 + limits.growth) * card.slices:
        return "earlier observations have been added"
    if history.labels[-1] - card.cutoff > Step.parse(limits.age).days * DAY:
        return f"the observations run more than {limits.age} past the last training"
    return None


def due(history: History) -> str | None:
    """Why a new serving model should be trained. After one was turned down, the count starts again from that one."""
    store = models_of(history.project)
    serving, candidate = store.serving(), store.candidate()
    if (reason := unwanted(serving, history)) or not serving:
        return reason
    last = candidate.card if candidate and candidate.rejected else serving
    return outgrown(last, history) or _skill_fallen(serving, last, history)


def time_to_retrain(history: History, *, unattended: bool) -> bool:
    """Whether a run that has just published should go on to ask for a new model."""
    journal = Journal(history.project.directory, "training")
    if journal.busy() or unusable(models_of(history.project).serving(), history):
        return False
    last = journal.last()
    if unattended and last and last.outcome == "failed" and time.time() < (last.ended or 0) + _RETRY_SECONDS:
        return False
    return bool(due(history))


def _skill_fallen(serving: ModelCard, last: ModelCard, history: History) -> str | None:
    """The newer half of its recent forecasts against the older, beyond sampling error."""
    if len(history) - _slices_up_to(last, history) < _GROWTH_FOR_SKILL * last.slices:
        return None
    own = [each for each in recent_scores(history.project) if each.model == serving.id and each.origin >= last.cutoff]
    if (half := len(own) // 2) < _FORECASTS_FOR_SKILL:
        return None
    before, since = TrackRecord.of(own[:half]).skill, TrackRecord.of(own[half:]).skill
    if not before or not since or before.low is None or since.high is None:
        return None
    fallen = since.high < before.low and before.value - since.value > history.project.settings.retraining.skill_drop
    return f"its verified skill has fallen from {before.value:.0%} to {since.value:.0%}" if fallen else None


def _slices_up_to(card: ModelCard, history: History) -> int:
    return int((history.labels <= card.cutoff).sum())


def _about_data(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in ModelSettings.model_fields}
