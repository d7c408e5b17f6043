"""A contextual bandit: send a few visits to districts in each period, and learn only what those visits find.

python examples/decisions/bandit.py DIR [--visits N] [--periods N] [--model NAME]

It replays the last periods of a project. A visit's reward is the value found. Its context is all that the model is
told: the season, the neighbours, and the earlier visits. Thompson sampling visits the worst districts of a random draw.
"""

import argparse
from dataclasses import replace

import numpy as np

import fieldcast
from forecasting.fitting import fit
from pipelines.series import series_of


def thompson(predictive):
    """One member alone would explore too much: most of its spread is chance, of which no visit can learn."""
    return predictive.sample(4, seed=0)[:, 0].mean(0).numpy(force=True)


def greedy(predictive):
    return predictive.mean()[0].numpy(force=True)


def play(model, series, periods, visits, policy, worth=1.0):
    """The regret of `policy` in each of the last `periods`, and that to be expected of random visits: (period, 2).

    Regret is what the best visits would have found, less what these did. `worth` weighs each site's value.
    """
    known = replace(series, values=series.values.copy())
    known.values[-periods:] = np.nan
    regrets = []
    for period in range(len(series) - periods, len(series)):
        rewards = series.values[period] * worth
        hoped = policy(model.predict(known.load(0, period))) * worth
        # A replay can only visit a site whose value was recorded.
        possible = np.flatnonzero(np.isfinite(rewards + hoped))
        visited = possible[np.argsort(-hoped[possible], kind="stable")[:visits]]
        known.values[period, visited] = series.values[period, visited]
        if len(visited):
            best = np.sort(rewards[possible])[-visits:].sum()
            regrets.append(best - np.array([rewards[visited].sum(), len(visited) * rewards[possible].mean()]))
    return np.array(regrets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("--visits", type=int, default=10)
    parser.add_argument("--periods", type=int, default=26)
    parser.add_argument("--model", help="default: the project's")
    options = parser.parse_args()

    project = fieldcast.open(options.directory)
    series, settings = series_of(project.observations), project.stages.settings.model
    if not (0 < options.periods < len(series) and 0 < options.visits < series.support.sites):
        parser.error(f"give fewer than {len(series)} periods and {series.support.sites} visits, and at least one")
    series, name = series.load(0, len(series)), options.model or settings.name
    model = fit(series.load(0, len(series) - options.periods), name=name, leads=(1,), steps=settings.steps)
    for policy in (thompson, greedy):
        regret, random = play(model, series, options.periods, options.visits, policy).sum(0)
        print(f"{policy.__name__}: regret {regret:,.0f}, which is {regret / random:.0%} of that of random visits")
