"""The backtest: forecasts replayed from past origins as they would have been issued, and their scores."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import numpy as np
import xarray as xr

from data_schemas.errors import InputError
from data_schemas.forecasts import BACKTEST_MEMBERS, FORMAT_VERSION
from data_schemas.limits import check_limit
from data_schemas.model_settings import BASELINES, ModelName
from forecasting.family import check_size
from forecasting.saving import load_model
from forecasting.series import Series, UnsuitableData
from pipelines.cluster import spreading
from pipelines.history import History
from pipelines.outputs import axes
from pipelines.outputs.writer import writing
from pipelines.progress import progress_bar
from pipelines.replay import Replay, Replayed
from pipelines.series import series_of
from pipelines.store.files import fingerprint
from pipelines.store.models import ModelCard
from pipelines.train import models_of, train
from pipelines.verification.scoring import Scorer


@dataclass(frozen=True)
class Backtest:
    history: History
    model: str
    path: Path  # the members
    origins: list[int]
    sums: xr.Dataset  # the model's scores for each origin
    baselines: dict[str, xr.Dataset]
    rivals: dict[str, xr.Dataset] = field(default_factory=dict)  # the other models that were asked for


def backtest(
    history: History, start: str, *, every: int, members: int | None, out: Path | None, models: Sequence[ModelName] = ()
) -> Backtest:
    """Train up to and including `start`, then forecast from there and from every `every`th slice after it.

    The members are those of the first of `models`, or else of the project's own.
    """
    project, settings = history.project, history.project.settings.forecast
    members, leads, cutoff = members or settings.members, settings.lead_steps, history.index_of(start)
    first, *others = dict.fromkeys([*(models or [project.settings.model.name]), *(BASELINES if any(leads) else ())])
    series = series_of(history.observations)
    _check_sizes(history, series, members, [first, *others])
    origins = origins_of(history, series, cutoff, every)
    scorer = Scorer.of(history.values.shape[1:], leads, settings.thresholds)

    def replayed(card: ModelCard, *, detailed: bool) -> Iterator[Replayed]:
        replay = Replay(load_model(models_of(project).weights(card.id)), scorer, members, settings.seed, detailed)
        bar = progress_bar(f"replaying {card.settings['name']}", "origin", len(origins))
        with spreading(project) as spread, bar:
            for each in replay.over(series, origins, spread):
                yield each
                bar.update()

    card, sums = train(history.until(cutoff), first), []
    identity = fingerprint([card.id, history.snapshot, every, members, settings.seed])
    path, frame = out or project.store / "backtests" / f"{identity}.nc", _frame(history, card, origins, members)
    with writing(path, history.observations, frame, [BACKTEST_MEMBERS], mapped=False) as writer:
        for index, (scores, drawn) in enumerate(replayed(card, detailed=True)):
            writer.put(BACKTEST_MEMBERS, np.asarray(drawn).swapaxes(0, 1), origin=index)
            sums.append(scores)
    baselines, rivals = dict[str, xr.Dataset](), dict[str, xr.Dataset]()
    for name in others:
        each = [scores for scores, _ in replayed(train(history.until(cutoff), name), detailed=False)]
        (baselines if name in BASELINES else rivals)[name] = xr.concat(each, "origin")
    return Backtest(history, first, path, origins, xr.concat(sums, "origin"), baselines, rivals)


def _check_sizes(history: History, series: Series, members: int, names: list[ModelName]) -> None:
    """Before any model is trained."""
    directory, leads = history.project.directory, history.project.settings.forecast.lead_steps
    size = members * len(leads) * series.support.sites
    check_limit("values in the members of one backtest origin", size, directory, "Give fewer --members.")
    for name in names:
        try:
            check_size(name, series.support.sites, leads)
        except UnsuitableData as fault:
            raise InputError(f"{directory}: {fault}") from None


def origins_of(history: History, series: Series, cutoff: int, every: int) -> list[int]:
    reach, slice_at = max(history.project.settings.forecast.lead_steps), series.outcomes((0,))
    origins = [origin for origin in range(cutoff, len(history) - reach, every) if np.isfinite(slice_at(origin)).any()]
    if not origins:
        raise InputError(
            f"From {history.until(cutoff).origin} on, no observed slice is followed by {reach} more: the observations "
            f"end at {history.origin}. Give an earlier --from."
        )
    return origins


def _frame(history: History, card: ModelCard, origins: list[int], members: int) -> xr.Dataset:
    settings = history.project.settings.forecast
    frame = axes.backtest_times(history.observations, origins, settings.lead_steps)
    return frame.assign_coords(realization=axes.realizations(members)).assign_attrs(
        title=f"Fieldcast backtest of {history.values.name}",
        history=f"Replayed by Fieldcast {version('fieldcast')}",
        format_version=FORMAT_VERSION,
        model=card.id,
        model_name=card.settings["name"],
        snapshot=history.snapshot,
        seed=settings.seed,
    )
