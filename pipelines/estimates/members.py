"""Members at any sites: those stored in a forecast's file, or more of them from its distribution."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

import numpy as np

from data_schemas import forecasts
from pipelines.estimates.file import ForecastFile

if TYPE_CHECKING:
    from forecasting.predictive import Predictive

_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Members:
    count: int
    at: Callable[[np.ndarray], Iterator[np.ndarray]]
    """For site numbers, all the members in order, some at a time: (member, lead, site)."""

    @classmethod
    def stored(cls, file: ForecastFile, count: int | None = None) -> Self:
        stop = min(count or file.members, file.members)

        def at(sites: np.ndarray) -> Iterator[np.ndarray]:
            chunk = file.chunks()[1]
            step = chunk * max(1, _VALUES_AT_ONCE // (chunk * len(file.leads) * len(sites)))
            for start in range(0, stop, step):
                some = slice(start, min(start + step, stop))
                yield file.read(forecasts.MEMBERS, sites, realization=some).swapaxes(0, 1)

        return cls(stop, at)


def drawn(predictive: "Predictive", sites: np.ndarray, members: range, seed: int) -> Iterator[np.ndarray]:
    """(member, lead, site), some members at a time. They are those of the whole field, to rounding."""
    import torch

    from forecasting.devices import threads_for

    chosen = predictive.select(torch.tensor(sites))
    groups = chosen.sample_groups(members.stop, seed, members.start)
    at_once = max(1, _VALUES_AT_ONCE // (chosen.group * len(chosen.leads) * len(sites)))
    while True:
        with threads_for(len(sites)):
            some = [group.numpy(force=True) for group in islice(groups, at_once)]
        if not some:
            return
        yield np.concatenate(some)
