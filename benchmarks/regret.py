"""Regret of the hotspot search and of the bandit, as a share of that of random choice.

python -m benchmarks.regret DATA WORK [CASE...] [--model NAME] [--picture FILE]

Projects and models are kept under WORK and reused.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import cycler
from matplotlib.figure import Figure
from scipy import special

from benchmarks.skill import project_history
from examples.decisions import bandit
from forecasting.fitting import fit
from forecasting.model import Model
from forecasting.saving import load_model, save_model
from forecasting.series import Series
from pipelines.decisions.conditioning import Belief
from pipelines.decisions.hotspots import thompson
from pipelines.series import series_of

SURVEYS, SLICES, MEMBERS = 10, 40, 1000
PERIODS, VISITED = 52, 0.1  # the bandit's, and the share of the sites that it visits in each
# The source, and the leads at which a hotspot is looked for. Counts are taken per person.
CASES = {
    "malaria": ("disease/uganda_malaria_weekly", (1,)),
    "radar": ("precip/radar_gothenburg.nc", (1, 6)),
    "monthly gauges": ("precip/colorado_gauges_monthly.csv.gz", (1,)),
    "daily gauges": ("precip/ceara_gauges.csv.gz", (1,)),
}


def search(members: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The greatest value less the greatest found, after each survey: (Thompson | highest means | random, survey)."""
    belief, found = Belief(members), dict[int, float]()
    for _ in range(SURVEYS):
        found |= {site: truth[site] for site in thompson(belief.given(found), 1, rng)}
    sampled = np.pad(list(found.values()), (0, SURVEYS - len(found)), "edge")
    greedy = truth[np.argsort(-members.mean(0))[:SURVEYS]]
    # The chance that the value of each rank is the greatest of so many drawn at random.
    surveys, ranks = np.arange(1, SURVEYS + 1)[:, None], np.arange(len(truth))
    random = special.comb(ranks, surveys - 1) / special.comb(len(truth), surveys) @ np.sort(truth)
    return truth.max() - np.array([np.maximum.accumulate(sampled), np.maximum.accumulate(greedy), random])


def hotspot_regrets(model: Model, series: Series, cut: int, worth: np.ndarray, lead: int) -> np.ndarray:
    """(slice, policy, survey), on slices evenly spread among those after `cut` in which there is something to find."""
    index, rng = model.recipe.leads.index(lead), np.random.default_rng(0)
    origins = cut - 1 + np.flatnonzero((series.values[cut - 1 + lead :] > 0).sum(1) >= SURVEYS)
    origins, regrets = np.unique(origins[np.linspace(0, len(origins) - 1, SLICES).astype(int)]).tolist(), []
    for origin, predictive in zip(origins, model.predict_each(series, origins), strict=True):
        members, truth = predictive.sample(MEMBERS, 0)[:, index].numpy(force=True), series.values[origin + lead] * worth
        recorded = np.isfinite(truth + members[0])
        regrets.append(search((members * worth)[:, recorded], truth[recorded], rng))
    return np.array(regrets)


def bandit_regrets(model: Model, series: Series, cut: int, worth: np.ndarray) -> np.ndarray:
    """(period, policy), over the run of periods after `cut` with the most sites above zero."""
    active = np.convolve((series.values[cut:] > 0).sum(1), np.ones(PERIODS), "valid")
    series = series.load(0, cut + int(active.argmax()) + PERIODS)
    visits = round(VISITED * np.isfinite(series.values[-PERIODS:]).sum(1).mean())
    runs = [bandit.play(model, series, PERIODS, visits, policy, worth) for policy in (bandit.thompson, bandit.greedy)]
    return np.c_[runs[0][:, 0], runs[1]]


def shares(regrets: np.ndarray) -> str:
    """Of the random regret, from (slice, policy), with a 90% interval from resampling the slices."""
    resampled = regrets[np.random.default_rng(0).integers(len(regrets), size=(1000, len(regrets)))].sum(1)
    low, high = np.quantile(resampled[:, 0] / resampled[:, 2], [0.05, 0.95])
    sampled, greedy = regrets.sum(0)[:2] / regrets.sum(0)[2]
    return f"Thompson {sampled:.2f} ({low:.2f} to {high:.2f}), greedy {greedy:.2f}"


def run(name: str, data: Path, work: Path, model_name: str) -> tuple[np.ndarray, np.ndarray]:
    (source, leads), weights = CASES[name], work / f"{name}-{model_name}.safetensors"
    series = series_of(project_history(work / name, data / source, {}).observations)
    series, cut = series.load(0, len(series)), int(0.8 * len(series))
    if not weights.exists():
        save_model(fit(series.load(0, cut), name=model_name, leads=leads), weights)
    worth = np.ones(series.support.sites) if series.population is None else 1e5 / series.population
    model = load_model(weights)
    hotspots = [hotspot_regrets(model, series, cut, worth, lead) for lead in leads]
    for lead, regrets in zip(leads, hotspots, strict=True):
        print(f"{name}, hotspot at lead {lead}: {shares(regrets[..., -1])}")
    visits = bandit_regrets(model, series, cut, worth)
    print(f"{name}, bandit: {shares(visits)}", flush=True)
    return hotspots[0], visits


def draw(results: dict[str, tuple[np.ndarray, np.ndarray]], path: Path) -> None:
    figure = Figure(figsize=(8, 3.8), layout="constrained")
    panels = figure.subplots(2, len(results), sharey=True, squeeze=False)
    for column, (name, (hotspot, visits)) in zip(panels.T, results.items(), strict=True):
        for axes, curves, label in zip(
            column, (hotspot.mean(0).T, visits.cumsum(0)), ("surveys", "periods"), strict=True
        ):
            axes.set(prop_cycle=cycler(color=["#0072B2", "#E69F00", "0.55"]), xlabel=label)
            axes.plot(np.arange(len(curves)) + 1, curves / curves[:, 2].max(), label=["Thompson", "greedy", "random"])
        column[0].set_title(name)
    panels[0, 0].set_ylabel("hotspot regret")
    panels[1, 0].set_ylabel("bandit regret")
    panels[1, 0].legend(frameon=False, fontsize=8)
    figure.savefig(path, dpi=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--model", default="sparse-gp")
    parser.add_argument("--picture", type=Path)
    options, results = parser.parse_args(), {}
    for case in options.cases or CASES:
        results[case] = run(case, options.data.resolve(), options.work.resolve(), options.model)
        if options.picture:
            draw(results, options.picture)
