"""Training and sampling times on the best device, with simulated rain. Needs only what `forecasting` imports.

python -m benchmarks.devices
"""

import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch

from forecasting.devices import best_device
from forecasting.fitting import fit
from forecasting.series import Series
from forecasting.simulation import moving_rain
from forecasting.supports import Cells

Result = TypeVar("Result")
STEPS = 200


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    result = work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - start


def simulated(side: int, slices: int, first: int = 0) -> Series:
    labels = first + np.arange(slices)
    return Series(
        moving_rain(slices, (side, side), 0), Cells((side, side)), "rain", 1 / 144, labels, 0.0 * labels, 0.0 * labels
    )


def report(name: str) -> None:
    series = simulated(64, 300)
    model, seconds = timed(lambda: fit(series, name=name, leads=tuple(range(1, 13)), steps=STEPS))
    print(f"{name}: 4 × {STEPS} steps, calibration and correlation in {seconds:.1f} s", flush=True)
    for side, members in ((64, 32), (512, 32), (512, 1000 if model.device.type == "cuda" else 100)):
        latest = simulated(side, 4, first=300)

        def draw(latest: Series = latest, members: int = members) -> None:
            for _ in model.predict(latest).sample_groups(members, 0):
                pass

        seconds = min(timed(draw)[1] for _ in range(2))
        print(f"  {members} members × 12 leads at {side}×{side} in {seconds:.3f} s", flush=True)


if __name__ == "__main__":
    print(torch.cuda.get_device_name() if best_device().type == "cuda" else f"{torch.get_num_threads()} CPU threads")
    report("convcnp")
    report("convlnp")
