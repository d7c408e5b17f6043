"""Hiding parts of the context, which teaches one network to forecast, fill gaps and interpolate."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Hidden:
    """What some tasks may not see."""

    values: Tensor  # (task, slice, site)
    sites: Tensor  # (task, 1, site): these lose their past too, like a new gauge or district
    tasks: Tensor  # (task, 1, 1): those that lose anything


def hide(gaps: Tensor, share: float, rng: np.random.Generator) -> Hidden:
    """Hide something in `share` of the tasks. `gaps` (task, slice, site) are real ones, from other times."""
    tasks, slices, sites = gaps.shape
    chosen = rng.random(tasks) < share
    kept = np.where(rng.random(tasks) < 0.5, rng.uniform(0.4, 1.0, tasks), 10 ** rng.uniform(-2, -0.4, tasks))
    way = rng.choice(["origin", "all", "sites", "outage", "real"], tasks, p=[0.2, 0.35, 0.25, 0.1, 0.1])
    values, whole = np.zeros(gaps.shape, bool), np.zeros((tasks, 1, sites), bool)
    for task in np.flatnonzero(chosen):
        if way[task] == "origin":
            values[task, -1] = rng.random(sites, np.float32) > kept[task]
        elif way[task] == "all":
            values[task] = rng.random((slices, sites), np.float32) > kept[task]
        elif way[task] == "sites":
            whole[task] = rng.random(sites, np.float32) > kept[task]
        elif way[task] == "outage":
            values[task] = rng.random((slices, 1)) > kept[task]
    values_, whole_, real, any_ = (
        torch.from_numpy(mask).to(gaps.device)
        for mask in (values | whole, whole, (chosen & (way == "real"))[:, None, None], chosen[:, None, None])
    )
    return Hidden(values_ | (gaps & real), whole_, any_)
