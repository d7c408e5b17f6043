"""Reproduce published results on neural processes. The figures and the method are in docs/results.md.

python -m benchmarks.neural.reproduce FOLDER [curves] [divergence] [digits]

Each model's results go into FOLDER as they come, and a second run trains only those that are missing.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch

from benchmarks.neural import experiments, report
from benchmarks.neural.experiments import Budget
from benchmarks.neural.truth import KERNELS
from forecasting.devices import best_device
from forecasting.family import NEURAL

RUNS = {
    "divergence": [("likelihood", "convcnp"), ("likelihood", "convlnp"), ("variational", "convlnp")],
    "digits": [("variational", model) for model in NEURAL],
    "curves": [(kernel, model) for kernel in KERNELS for model in NEURAL],
}
BUDGETS = {
    "cuda": {
        "divergence": Budget(steps=5000, batch=128, tests=4096, draws=512),
        "digits": Budget(steps=4000, batch=64, tests=500, draws=16),
        "curves": Budget(steps=3000, batch=128, tests=1024, draws=128),
    },
    "cpu": {
        "divergence": Budget(steps=1500, batch=16, tests=256, draws=512),
        "digits": Budget(steps=400, batch=8, tests=24, draws=4),
        "curves": Budget(steps=400, batch=16, tests=64, draws=16),
    },
}


def run(path: Path, experiment: str, case: tuple[str, str], budget: Budget) -> None:
    torch.set_num_threads(1)
    start = time.perf_counter()
    np.savez_compressed(path, **getattr(experiments, experiment)(*case, budget))
    print(f"{path.stem}: {time.perf_counter() - start:.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("experiments", nargs="*", default=list(RUNS))
    parser.add_argument("--workers", type=int, default=2, help="models trained side by side")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    paths = {
        experiment: {case: options.folder / f"{experiment} {' '.join(case)}.npz" for case in RUNS[experiment]}
        for experiment in options.experiments
    }
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        started = [
            pool.submit(run, path, experiment, case, BUDGETS[best_device().type][experiment])
            for experiment, cases in paths.items()
            for case, path in cases.items()
            if not path.exists()
        ]
        for future in started:
            future.result()
    for experiment, cases in paths.items():
        getattr(report, experiment)({case: np.load(path) for case, path in cases.items()}, options.folder)


if __name__ == "__main__":
    main()
