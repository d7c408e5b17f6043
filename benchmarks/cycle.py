"""Wall time and peak memory of `init` then `run` with default settings, and of running again.

python -m benchmarks.cycle DATA WORK
"""

import os
import subprocess
import sys
import time
from pathlib import Path

INPUTS = {
    "radar": ["precip/radar_gothenburg.nc"],
    "ceara": ["precip/ceara_daily.nc"],
    "uganda": [
        "disease/uganda_malaria_weekly/cases.csv.gz",
        "--districts",
        "disease/uganda_malaria_weekly/districts.geojson",
    ],
}


def measured(*arguments: object, folder: Path) -> str:
    """The memory is that of the largest process; Prefect's server is a second, smaller one."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fieldcast", *map(str, arguments)], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return f"{time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB"


if __name__ == "__main__":
    data, work = (Path(argument).resolve() for argument in sys.argv[1:3])
    for model in ("convcnp", "convlnp"):
        for name, files in INPUTS.items():
            project = work / f"{name}-{model}"
            init = measured("init", project, *files, "--model", model, folder=data)
            first, again = (measured("run", project, folder=data) for _ in range(2))
            print(f"{name}, {model}: init {init}; run {first}; again {again}", flush=True)
