"""Removing what is no longer needed.

A file goes only when nothing in the store has named it for a day. So a forecast goes a day before its model and its
snapshot, and they before their segments: whatever is left is whole at every moment, and a reader that holds no lock has
a day to finish with what it found.
"""

import logging
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from data_schemas.calendars import DAY
from data_schemas.periods import Step
from pipelines.forecast import forecasts_of
from pipelines.operations.track_record import scores_of
from pipelines.project import Project
from pipelines.store.files import PARTIAL_SUFFIX, read_json, write_json
from pipelines.store.forecasts import provenance_of
from pipelines.store.locks import is_held
from pipelines.store.models import ModelCard
from pipelines.train import models_of

log = logging.getLogger(__name__)

GRACE = DAY
_SECONDS_BETWEEN = DAY / 4
_SPARE_MODELS = 20  # the newest ones stay, named or not: backtests would train them again
_KEPT_BACKTESTS = 10  # their members, that is: the reports are small, and all stay

_COLLECTED = (
    "scores/*.json",
    "models/*.json",
    "models/*.safetensors",
    "observations/*/*",
    "training/*",
    "backtests/*.nc",
    f"backtests/*{PARTIAL_SUFFIX}",
)


def retention_due(project: Project) -> bool:
    return abs(time.time() - read_json(_ledger(project)).get("checked", 0)) > _SECONDS_BETWEEN


def apply_retention(project: Project) -> None:
    now, store = time.time(), project.store
    with project.writing():
        since = read_json(_ledger(project)).get("unneeded", {})
        present = {path for pattern in _COLLECTED for path in store.glob(pattern)} | set(forecasts_of(project).stored())
        unneeded = {str(path.relative_to(store)): path for path in present - _needed(project)}
        # A file that is still being written, or was made again, begins its day anew.
        since = {name: max(since.get(name, now), _written(path)) for name, path in unneeded.items()}
        expired = [name for name in since if since[name] <= now - GRACE]
        for name in expired:
            _remove(project, store / name)
            del since[name]
        write_json(_ledger(project), {"checked": now, "unneeded": since})
    if expired:
        log.info("Removed %d files that are no longer needed", len(expired))


def _ledger(project: Project) -> Path:
    return project.store / "retention.json"


def _needed(project: Project) -> set[Path]:
    forecasts, models, keep = forecasts_of(project), models_of(project), project.settings.retention.forecasts
    stored = forecasts.stored()
    origins = [provenance_of(path) for path in stored]
    cards = [card for path in sorted(models.folder.glob("*.json"), key=_written) if (card := models.card(path.stem))]
    pending = [candidate.card] if (candidate := models.candidate()) else []
    snapshots = {each.snapshot for each in origins} | {card.snapshot for card in cards + pending}
    return {
        *filter(None, [forecasts.latest()]),
        *forecasts.issued()[-keep:],
        *_recent(project, stored, keep),
        *map(scores_of(project).path, stored),
        *_recent(project, project.store.glob("backtests/*.nc"), _KEPT_BACKTESTS),
        *_model_files(project, cards, pending, {each.model for each in origins}),
        *project.observations.files_in_use({project.observations.latest(), *snapshots}),
    }


def _recent(project: Project, paths: Iterable[Path], count: int) -> list[Path]:
    """The `count` written last, and all that were written within retention.period."""
    period, paths = project.settings.retention.period, sorted(paths, key=_written)
    start = time.time() - Step.parse(period).days * DAY if period else float("inf")
    return paths[-count:] + [path for path in paths if _written(path) >= start]


def _model_files(project: Project, cards: list[ModelCard], pending: list[ModelCard], named: set[str]) -> set[Path]:
    """`cards` are all that are stored, oldest first."""
    models = models_of(project)
    kept = {card.id for card in (*cards[-_SPARE_MODELS:], *pending, models.serving()) if card}
    return {
        *(models.folder / f"{name}.json" for name in (*named, *kept, "serving", "candidate")),
        *(models.weights(card.id) for card in cards),
        *(path for path in project.store.glob("training/*") if is_held(path.with_suffix(".lock"))),
        *(project.store / "training" / card.id for card in pending),
    }


def _written(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # A backtest or a training has just ended.
        return 0


def _remove(project: Project, path: Path) -> None:
    if path.parent == forecasts_of(project).folder:
        forecasts_of(project).withdraw(path)
    elif path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
