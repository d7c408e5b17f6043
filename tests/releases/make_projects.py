"""Write tests/releases/<version>.tar.xz: projects as this release stores them, on simulated data.

Run `python -m tests.releases.make_projects` just before a release. The archive of a published release is never made
again. Each folder in it holds `project`, its `input`, the `later` input of one more slice, and every value in
`truth.npy`.
"""

import shutil
import tarfile
import tempfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
import shapely

from fieldcast.cli import main as command
from forecasting.simulation import moving_rain, seasonal_cases
from pipelines.on_demand import current_forecast, newest_history
from pipelines.operations.journal import Journal
from pipelines.operations.retention import apply_retention
from pipelines.project import Project
from pipelines.verify import verify
from tests.covariate_files import field
from tests.input_files import boundaries, grid, save

SLICES = 90
# The input that each of the two runs finds, and that which is still to come.
PARTS = {"input/0": slice(0, 20), "input/1": slice(20, -3), "later/2": slice(-3, -1), "later/3": slice(-1, None)}
SETTINGS = ["--leads", "2", "--set", "model.steps=10", "--set", "forecast.members=12"]


def radar() -> tuple[np.ndarray, list[str]]:
    truth = grid(SLICES, step="10min", shape=(12, 16))
    truth["pr"].values[:] = moving_rain(SLICES, (48, 64), 0)[:, ::4, ::4].round(1)
    for name, part in PARTS.items():
        save(truth.isel(time=part), Path(f"{name}.nc"))
    return truth["pr"].values, []


def districts() -> tuple[np.ndarray, list[str]]:
    at, population = np.indices((3, 2)).reshape(2, -1).T, np.arange(1, 7) * 50_000
    ids, truth = [f"0{number}" for number in range(6)], seasonal_cases(SLICES, at / 3, population, 0)
    _tables("district_id", ids, "W-MON", cases=truth, population=population)
    shapes = [shapely.box(30 + x, 1 + y / 2, 31 + x, 1.5 + y / 2) for x, y in at]
    save(boundaries([{"district_id": key} for key in ids], shapes), Path("districts.geojson"))
    save(field(np.arange(12.0).reshape(2, 6), name="height", units="m"), Path("height.nc"))
    return truth, ["--districts", "districts.geojson", "--set", "covariates.height.files=height.nc"]


def gauges() -> tuple[np.ndarray, list[str]]:
    at = np.random.default_rng(0).integers(0, 32, (2, 6))
    truth = (10 * moving_rain(SLICES, (32, 32), 1)[:, *at]).round(1)
    _tables("station", list("ABCDEF"), "D", lon=30 + at[0] / 40, lat=1 + at[1] / 40, rain=truth)
    return truth, []


def _tables(place: str, ids: list[str], step: str, **columns: np.ndarray) -> None:
    times = pd.date_range("2020-01-06", periods=SLICES, freq=step)
    for name, part in PARTS.items():
        rows = pd.MultiIndex.from_product([times[part], ids], names=["date", place])
        cells = {key: np.broadcast_to(values, (SLICES, len(ids)))[part].ravel() for key, values in columns.items()}
        save(pd.DataFrame(cells, rows), Path(f"{name}.csv"), index=True)


def make_project(arguments: list[str]) -> None:
    """Two runs, so that the first one's forecast has scores."""
    assert command(["init", "project", "input", *SETTINGS, *arguments]) == 0 == command(["train", "project"])
    project = Project.open(Path("project"))
    _coarsen(*project.store.glob("models/*.safetensors"))
    _run(project)
    shutil.move(*Path("later").glob("2.*"), "input")
    Path("input/0.nc").unlink(missing_ok=True)  # These slices are now in the store alone.
    _run(project)


def _run(project: Project) -> None:
    with Journal(project.directory, "run").recording():
        current_forecast(project, None)
        verify(newest_history(project))
        apply_retention(project)


def _coarsen(path: Path) -> None:
    """Stir the networks' matrices and round them to three levels.

    A few steps leave the last layers near zero, where no other layer would bear on the members. And exact weights would
    take megabytes.
    """
    with safetensors.safe_open(path, "numpy") as file:
        description = file.metadata()
    tensors, random = safetensors.numpy.load(path.read_bytes()), np.random.default_rng(0)
    for name, trained in sorted(tensors.items()):
        if name.endswith(".weight") and trained.ndim > 1:
            values = trained + random.normal(0, 1.5 / np.sqrt(trained[0].size), trained.shape) * (
                0.3 if ".head." in name else 1
            )
            tensors[name] = np.float32(2 * values.std() * np.sign(values) * (np.abs(values) > 1.6 * values.std()) + 0)
    safetensors.numpy.save_file(tensors, path, description)


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        folders = {Path(work, write.__name__): write for write in (radar, districts, gauges)}
        for folder, write in folders.items():
            folder.mkdir()
            with chdir(folder):
                truth, arguments = write()
                np.save("truth.npy", np.float32(truth))
                make_project(arguments)
        assert not [path for path in Path(work).rglob("*") if path.is_file() and work.encode() in path.read_bytes()]
        with tarfile.open(Path(__file__).with_name(f"{version('fieldcast')}.tar.xz"), "w:xz", preset=9) as archive:
            for folder in folders:
                archive.add(folder, folder.name, filter=_anonymous)


if __name__ == "__main__":
    main()
