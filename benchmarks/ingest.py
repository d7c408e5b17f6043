"""How the time and memory of ingest grow with its input. Run: python benchmarks/ingest.py

Each measurement is a process of its own. Times leave out the imports; memory is the process's peak.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd

SIDE = 256
SLICES_PER_FILE = 24


def write_grid(path: Path, first: int, slices: int) -> None:
    path.parent.mkdir(exist_ok=True)
    random = np.random.default_rng(first)
    with netCDF4.Dataset(path, "w") as file:
        axes = {"time": first + np.arange(slices), "lat": np.arange(SIDE) / 20, "lon": np.arange(SIDE) / 20}
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f8", name)[:] = values
        file["time"].units = "hours since 2020-01-01"
        rain = file.createVariable("pr", "f4", tuple(axes))
        rain.units = "mm"
        for i in range(slices):
            rain[i] = np.round(np.maximum(random.normal(-1, 1, (SIDE, SIDE)), 0), 1)


def write_table(path: Path, districts: int, weeks: int) -> None:
    rows = pd.MultiIndex.from_product(
        [[f"{n:07d}" for n in range(districts)], pd.date_range("2005-01-03", periods=weeks, freq="7D").astype(str)],
        names=["district_id", "period_start"],
    )
    pd.DataFrame({"cases": np.random.default_rng(0).negative_binomial(1, 0.05, len(rows))}, rows).to_csv(path)


def run(project: Path, files: Path | None) -> tuple[float, float]:
    import cf_xarray  # noqa: F401
    import dask.array  # noqa: F401

    from pipelines.ingest import ingest
    from pipelines.initialise import initialise
    from pipelines.project import Project

    start = time.process_time()
    initialise(project, [str(files)]) if files else ingest(Project.open(project))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(case: str, project: Path, files: Path | None = None) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        seconds, megabytes = pool.submit(run, project, files).result()
    print(f"| {case} | {seconds:.2f} | {megabytes:.0f} |", flush=True)


def main() -> None:
    print("| input | CPU seconds | peak MB |\n|---|---|---|")
    for slices in (480, 4800):
        with tempfile.TemporaryDirectory() as name:
            folder, size = Path(name), f"{slices:,} slices of {SIDE} × {SIDE}"
            write_grid(folder / "whole.nc", 0, slices)
            measure(f"{size}, one file", folder / "one", folder / "whole.nc")
            write_grid(folder / "whole.nc", 0, slices + 1)
            measure("… with one more slice in that file", folder / "one")
            (folder / "whole.nc").unlink()
            for first in range(0, slices, SLICES_PER_FILE):
                write_grid(folder / f"files/{first}.nc", first, SLICES_PER_FILE)
            measure(f"{size}, {slices // SLICES_PER_FILE} files", folder / "many", folder / "files")
            measure("… again, with nothing new", folder / "many")
            write_grid(folder / "files/new.nc", slices, 1)
            measure("… with one more slice in a new file", folder / "many")
    for districts in (557, 5570):
        with tempfile.TemporaryDirectory() as name:
            write_table(Path(name, "cases.csv"), districts, 1000)
            measure(f"{districts:,} districts × 1,000 weeks, CSV", Path(name, "project"), Path(name, "cases.csv"))


if __name__ == "__main__":
    main()
