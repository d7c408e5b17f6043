"""Speed beside the peers, each with the same threads (set OMP_NUM_THREADS). Run it on an idle machine.

python -m benchmarks.speed DATA WORK [MEASURE...]
"""

import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.cases import CASES, RADAR, RADAR_START
from benchmarks.devices import simulated
from benchmarks.measuring import command_cost, median_seconds, run_measures
from benchmarks.peers.launch import peer_members, run_python_peer
from benchmarks.skill import MEMBERS, PER_HOUR, project_history
from forecasting.adaptation import adjustments
from forecasting.course import Course
from forecasting.devices import reduced_precision, threads_for
from forecasting.fitting import fit
from forecasting.model import Model
from forecasting.objectives import training_loss
from forecasting.optimisation import normal_draws, optimise
from forecasting.places import Box
from forecasting.saving import load_model
from forecasting.series import Series
from forecasting.training import batches_of
from pipelines.backtest import origins_of
from pipelines.series import series_of
from pipelines.train import models_of, train
from pipelines.verification.scoring import crps

LEADS = (1, 2, 3, 4, 5, 6)
DEEPSENSOR_TRAINING, DEEPSENSOR_SAMPLING = 600, 90  # seconds; sampling is stopped there


class Radar:
    def __init__(self, data: Path, work: Path) -> None:
        self.history = project_history(work / "radar-convcnp", data / RADAR, {"forecast.leads": len(LEADS)})
        self.cutoff, self.work = self.history.index_of(RADAR_START), work
        self.series = series_of(self.history.observations).load(0, len(self.history))

    def default_model(self) -> Model:
        return load_model(models_of(self.history.project).weights(train(self.history.until(self.cutoff)).id))


def training(data: Path, work: Path) -> Iterator[str]:
    radar = Radar(data, work)
    origins = origins_of(radar.history, radar.series, radar.cutoff, CASES["radar"].every)
    [theirs] = peer_members("deepsensor", radar.history, origins, MEMBERS, work, "speed", DEEPSENSOR_TRAINING).values()
    target = PER_HOUR * _score(theirs, radar.series, origins)
    yield f"DeepSensor after {DEEPSENSOR_TRAINING} s: CRPS {target:.4f}"
    for steps in (5, 10, 20, 40, 80):
        start = time.perf_counter()
        model = fit(series_of(radar.history.until(radar.cutoff).observations), leads=LEADS, steps=steps)
        seconds = time.perf_counter() - start
        ours = PER_HOUR * _score(_replayed(model, radar.series, origins), radar.series, origins)
        yield f"{steps} steps: CRPS {ours:.4f} after {seconds:.1f} s, {DEEPSENSOR_TRAINING / seconds:.0f} times less"
        if ours <= target:
            return


def members(data: Path, work: Path) -> Iterator[str]:
    radar = Radar(data, work)
    model, wettest = (
        radar.default_model(),
        radar.cutoff + int(np.nansum(radar.series.values[radar.cutoff :], 1).argmax()),
    )
    label = int(radar.series.labels[wettest])
    for series in (radar.series.load(wettest - 3, wettest + 1), simulated(128, 4, label), simulated(512, 4, label)):
        shape, repeats = series.support.shape, 2 if series.support.sites > 10**5 else 7
        ours = _sampling(model, series, MEMBERS, repeats)
        problem = {"values": series.values.reshape(-1, *shape), "origins": [3] * (repeats + 1), "leads": LEADS}
        timing = _peer_timing("pysteps", "run_pysteps.py", problem | {"members": MEMBERS}, work)
        theirs = np.median(timing["seconds"][1:])
        yield f"{shape[0]}×{shape[1]}: {1e3 * ours:.0f} ms; STEPS {1e3 * theirs:.0f} ms; {theirs / ours:.1f} times"


def autoregressive(data: Path, work: Path) -> Iterator[str]:
    radar = Radar(data, work)
    series = radar.series.cut(Box.at((0, 0), 32, (32, 32))).load(radar.cutoff - 100, radar.cutoff)
    model = fit(series, leads=(0,), steps=5)
    series.values[-1, np.random.default_rng(0).random(1024) >= 0.05] = np.nan
    ours = _sampling(model, series, 50, 15)
    problem = {
        "values": np.nan_to_num(series.values).reshape(-1, 32, 32),
        "members": 50,
        "seconds": DEEPSENSOR_SAMPLING,
    }
    timing = _peer_timing("deepsensor", "time_deepsensor_sampling.py", problem, work)
    over = "" if timing["finished"] else "over "
    yield f"{1e3 * ours:.0f} ms; DeepSensor {over}{timing['seconds']:.0f} s; {over}{timing['seconds'] / ours:.0f} times"


def hhh4(data: Path, work: Path) -> Iterator[str]:
    case, folder = CASES["germany"], work / "speed-germany"
    for stale in (folder, work / "speed-hhh4"):
        shutil.rmtree(stale, ignore_errors=True)
    history = project_history(folder, data / case.source, {"forecast.leads": 1})
    cutoff, series = history.index_of(case.start), series_of(history.observations).load(0, len(history))
    origins = origins_of(history, series, cutoff, 1)
    [members] = peer_members("hhh4", history, origins, MEMBERS, work, "speed").values()
    theirs = float((work / "speed-hhh4/seconds.txt").read_text())
    yield f"hhh4's fit alone: {theirs:.0f} s, CRPS {_score(members, series, origins):.3f}"
    start = time.perf_counter()
    score = _score(_replayed(fit(series.until(cutoff), leads=(1,)), series, origins), series, origins)
    ours = time.perf_counter() - start
    yield f"fit, and {len(origins)} forecasts scored: {ours:.0f} s, CRPS {score:.3f}; {theirs / ours:.1f} times"
    ours = command_cost("backtest", folder, "--from", case.start, "--members", MEMBERS).seconds
    yield f"`backtest`, which also trains and replays two baselines, and draws: {ours:.0f} s; {theirs / ours:.1f} times"


def step(data: Path, work: Path) -> Iterator[str]:
    radar, steps = Radar(data, work), 66
    recipe, device = replace(radar.default_model().recipe, steps=steps, checks=1), torch.device("cpu")
    course, rng = Course(radar.series.load(0, radar.cutoff), recipe, device, None), np.random.default_rng(0)
    network, batches = course.networks[0], partial(batches_of, course.splits[0], recipe.batch, rng)
    tasks, noise = next(batches(1)), normal_draws(1, torch.Generator())

    def bare(*, with_loss: bool) -> None:
        with reduced_precision(device):
            raw, divergence = network(tasks, noise)
        (training_loss(raw, divergence, tasks.target, recipe) if with_loss else raw.sum()).backward()

    def whole() -> float:
        start = time.perf_counter()
        optimise(network, batches, lambda _: 0.0, rng, draws=1)
        return (time.perf_counter() - start) / steps

    # In turns, since a machine's speed drifts.
    with threads_for(0):
        rounds = [
            (whole(), *(median_seconds(partial(bare, with_loss=each), 30) for each in (True, False))) for _ in range(9)
        ]
    seconds, through_loss, alone = np.transpose(rounds)
    yield (
        f"{1e3 * np.median(seconds):.1f} ms: {np.median(seconds / through_loss):.2f} times forward and backward "
        f"through the likelihood, {np.median(seconds / alone):.2f} times that of the layers alone"
    )


def commands(data: Path, work: Path) -> Iterator[str]:
    radar = Radar(data, work)
    folder, middle = (
        radar.history.project.directory,
        [float(radar.history.observations[k].mean()) for k in ("lon", "lat")],
    )
    command_cost("forecast", folder, "--origin", RADAR_START)
    for arguments in (["--help"], ["query", folder, "--origin", RADAR_START, "--point", *middle]):
        yield f"{arguments[0]}: {median_seconds(partial(command_cost, *arguments), 5):.2f} s"


def _replayed(model: Model, series: Series, origins: list[int]) -> np.ndarray:
    """Members (origin, lead, member, site)."""
    with threads_for(series.support.sites):
        each = adjustments(model, series, origins)
        return np.stack([adjust(forecast).sample(MEMBERS, 0).transpose(0, 1).cpu() for adjust, forecast in each])


def _score(members: np.ndarray, series: Series, origins: list[int]) -> float:
    """The mean CRPS of members (origin, lead, member, *space) for the leads from 1 on."""
    truth = series.values[np.add.outer(origins, 1 + np.arange(members.shape[1]))]
    return float(np.nanmean(crps(np.moveaxis(members.reshape(*members.shape[:3], -1), 2, 0), truth)))


def _sampling(model: Model, series: Series, count: int, repeats: int) -> float:
    with threads_for(series.support.sites):
        return median_seconds(lambda: model.predict(series).sample(count, 0), repeats)


def _peer_timing(peer: str, script: str, problem: dict[str, object], work: Path) -> dict[str, np.ndarray]:
    with tempfile.TemporaryDirectory(dir=work) as folder:
        run_python_peer(peer, script, problem, Path(folder))
        return dict(np.load(Path(folder) / "timing.npz"))


MEASURES = {measure.__name__: measure for measure in (members, autoregressive, step, commands, hhh4, training)}

if __name__ == "__main__":
    run_measures(__doc__, MEASURES, "data", "work")
