"""Skill and coverage with default settings, beside the baselines and the peers.

    python -m benchmarks.skill DATA WORK [CASE...] [--model NAME] [--peers]

Each case becomes a project under WORK and is backtested as a user would. Models and peers' forecasts are kept there
and reused; delete WORK to start afresh.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from benchmarks.cases import CASES, Case
from benchmarks.peers.launch import peer_members
from forecasting.ranks import covered
from pipelines.backtest import Backtest, backtest
from pipelines.history import History
from pipelines.ingest import ingest
from pipelines.initialise import initialise
from pipelines.project import Project
from pipelines.train import train
from pipelines.verification import summary
from pipelines.verification.report import report
from pipelines.verification.scoring import BLOCK_SIDE, Scorer, crps

MEMBERS = 32
PER_HOUR = 12  # the radar's slices
WET_BLOCK = 0.05  # mm/h


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="convcnp")
    parser.add_argument("--peers", action="store_true", help="also run pysteps, DeepSensor, PyKrige and hhh4")
    options = parser.parse_args()
    for name in options.cases or CASES:
        lines = run(name, options.data.resolve(), options.work.resolve(), options.model, peers=options.peers)
        print("\n  ".join([f"{name}, {options.model}", *lines]), flush=True)


def run(name: str, data: Path, work: Path, model: str, *, peers: bool) -> list[str]:
    case, source = CASES[name], data / CASES[name].source
    settings = {"model.name": model} | ({} if case.leads is None else {"forecast.leads": case.leads})
    whole = history = project_history(work / f"{name}-{model}", source, settings)
    start = case.start or whole.until(int(0.8 * len(whole)) - 1).origin
    if case.hiding:
        hidden = _with_gaps(case, whole, whole.index_of(start), source, work / f"{name}-input")
        history = project_history(work / f"{name}-{model}-hidden", hidden, settings)
    began = time.perf_counter()
    train(history.until(history.index_of(start)))
    seconds = time.perf_counter() - began
    result = backtest(history, start, every=case.every, members=MEMBERS, out=work / f"{name}-{model}.nc")
    lines = [f"{len(result.origins)} origins from {start}; training took {seconds:.0f} s"]
    if not case.hiding:
        report(result)
        lines += [*_from_backtest(result), _maxima_and_whole(result)]
    if case.peers:
        leads = history.project.settings.forecast.lead_steps
        truth = whole.values.values[np.add.outer(result.origins, leads)]
        if case.hiding == "gauges":
            truth[np.isfinite(history.values.values[result.origins])[:, None]] = np.nan
        forecasts = {model: xr.load_dataset(result.path)[history.values.name].values}
        for peer in case.peers if peers else ():
            forecasts |= peer_members(peer, history, result.origins, MEMBERS, work, name)
        lines += [f"{label}: {_compared(np.moveaxis(drawn, 2, 0), truth)}" for label, drawn in forecasts.items()]
    return lines


def project_history(directory: Path, source: Path, settings: dict[str, object]) -> History:
    if not directory.exists():
        table, districts = (
            (next(source.glob("cases.*")), str(source / "districts.geojson")) if source.is_dir() else (source, None)
        )
        initialise(directory, [str(table)], districts=districts, overrides=settings)
    project = Project.open(directory)
    return History.open(project, ingest(project).snapshot)


def _with_gaps(case: Case, whole: History, cutoff: int, source: Path, folder: Path) -> Path:
    path = folder / source.name
    if path.exists():
        return path
    folder.mkdir(parents=True)
    if case.hiding == "cells":
        radar = xr.load_dataset(source)
        for slice_number in range(cutoff, len(whole)):
            radar["pr"].values[slice_number][np.random.default_rng(slice_number).random((48, 37)) >= 0.05] = np.nan
        radar.to_netcdf(path)
    else:
        table = pd.read_csv(source, dtype={"station_id": str})
        ids = whole.values["station"].values
        withheld = np.random.default_rng(0).choice(ids, len(ids) // 5, replace=False)
        table.assign(pr=table["pr"].mask(table["station_id"].isin(withheld))).to_csv(path, index=False)
    return path


def _from_backtest(result: Backtest) -> list[str]:
    sums, total = result.sums, result.sums.sum(["origin", "lead"])
    sites, areas = summary.by_lead(sums, result.baselines), summary.by_area(sums, result.baselines)
    lines = ["CRPS by lead: " + ", ".join(f"{value:.4g}" for value in sites["CRPS"].iloc[:-1])]
    for name, other in result.baselines.items():
        skills = []
        for lead in sums["lead"].values:
            own, theirs = (scores["crps"].sel(lead=lead).values for scores in (sums, other))
            skills.append(
                "{:.1%} ({:.1%} to {:.1%})".format(
                    1 - own.sum() / theirs.sum(), *summary.interval(theirs - own, theirs)
                )
            )
        lines.append(f"skill on {name}: {sites.loc['all', f'skill on {name}']:.1%}; by lead {', '.join(skills)}")
    low, high = summary.interval(sums["total_active_covered"].values, sums["total_active_count"].values)
    lines.append(
        f"coverage: sites {sites.loc['all', 'coverage']:.1%}, active sites {sites.loc['all', 'active coverage']:.1%}, "
        f"active totals {areas.loc['summed', 'active coverage']:.1%} ({low:.0%} to {high:.0%}) "
        f"of {total['total_active_count'].item():.0f}"
    )
    if sums.sizes["lag"]:
        ratios = ", ".join(f"{ratio:.2f}" for ratio in (total["member_variogram"] / total["true_variogram"]).values)
        dry = (total["member_zeros"] / total["true_zeros"]).item()
        lines.append(f"members over observed: dry cells {dry:.2f}, variogram {ratios}")
    return lines


def _maxima_and_whole(result: Backtest) -> str:
    """The coverage, over all leads and where active, of each area's greatest value and of the sum of all sites."""
    values, leads = result.history.values, result.history.project.settings.forecast.lead_steps
    members, truth = (
        xr.load_dataset(result.path)[values.name].values,
        values.values[np.add.outer(result.origins, leads)],
    )
    both = np.concatenate([truth[None], np.moveaxis(members, 2, 0)]).reshape(MEMBERS + 1, *truth.shape[:2], -1)
    both, areas = np.where(np.isnan(both[0] + both[1]), 0, both), Scorer.of(values.shape[1:], leads, []).areas
    maxima = np.stack([both[..., areas == area].max((2, 3)) for area in range(areas.max() + 1)], -1)
    held = [covered(each[1:], each[0])[(each[1:] != 0).mean(0) > 0.5].mean() for each in (maxima, both.sum((2, 3)))]
    return "coverage of areas' maxima {:.1%}, of the whole total {:.1%}".format(*held)


def _compared(members: np.ndarray, truth: np.ndarray) -> str:
    """Members (member, origin, lead, *space). On the radar grid, also blocks, and all in mm/h."""
    if truth.ndim == 3:
        return f"CRPS {np.nanmean(crps(members, truth)):.4g}, coverage {np.nanmean(covered(members, truth)):.1%}"
    members, truth = PER_HOUR * np.where(np.isnan(truth), np.nan, members), PER_HOUR * truth

    def blocks(values: np.ndarray) -> np.ndarray:
        rows, columns = (size // BLOCK_SIDE for size in values.shape[-2:])
        cut = values[..., : rows * BLOCK_SIDE, : columns * BLOCK_SIDE]
        return (
            np.ma.masked_invalid(cut.reshape(*cut.shape[:-2], rows, BLOCK_SIDE, columns, BLOCK_SIDE))
            .mean((-5, -3, -1))
            .filled(np.nan)
        )

    drawn, real = blocks(members), blocks(truth)
    return (
        f"cell CRPS {np.nanmean(crps(members, truth)):.4f}, block CRPS {np.nanmean(crps(drawn, real)):.4f}, "
        f"block coverage {np.nanmean(covered(drawn, real)[drawn.mean(0) > WET_BLOCK]):.1%}"
    )


if __name__ == "__main__":
    main()
