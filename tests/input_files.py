"""Small input files, and reading them the way a user does."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
import xarray as xr

from pipelines.ingest import ingest
from pipelines.initialise import initialise
from pipelines.project import Project

NAMES = {"01": "Abim", "02": "São Tomé", "10": "Zombo"}


def make_project(*files, beside=None, districts=None, **settings):
    directory = Path(tempfile.mkdtemp(dir=beside or Path(files[0]).parent), "project")
    initialise(directory, list(map(str, files)), districts=districts and str(districts), overrides=settings)
    return Project.open(directory)


def observed(project):
    """Ingest, and load the observations. The report is in the attribute of that name."""
    result = ingest(project)
    return (
        project.observations.open(result.snapshot).compute(scheduler="synchronous").assign_attrs(report=result.report)
    )


def read(*files, **settings):
    return observed(make_project(*files, **settings))


def days(observations):
    return observations["time"].dt.strftime("%Y-%m-%d").values.tolist()


def rain(shape, seed=0):
    random = np.random.default_rng(seed)
    return np.round(random.gamma(1, 2, shape) * (random.random(shape) < 0.5), 2)


def grid(slices=6, *, step="D", start="2020-01-01", units="mm", name="pr", shape=(3, 4)):
    return xr.Dataset(
        {name: (("time", "lat", "lon"), rain((slices, *shape)), {"units": units})},
        {
            "time": pd.date_range(start, periods=slices, freq=step),
            "lat": ("lat", 10 + 0.1 * np.arange(shape[0]), {"units": "degrees_north"}),
            "lon": ("lon", 30 + 0.1 * np.arange(shape[1]), {"units": "degrees_east"}),
        },
    )


def cases(periods=8, *, step="W-MON", start="2020-12-07"):
    """A long table in the order (period, district), with a zero in it."""
    dates = pd.date_range(start, periods=periods, freq=step).strftime("%Y-%m-%d")
    table = pd.DataFrame(
        [(*place, date) for date in dates for place in NAMES.items()], columns=["district_id", "name", "date"]
    )
    table["cases"] = np.random.default_rng(1).integers(5, 400, len(table))
    table.loc[1, "cases"] = 0
    return table


def counts(table):
    return table["cases"].to_numpy(float).reshape(-1, len(NAMES))


def gauges(periods=40, *, step="D"):
    times = pd.date_range("2020-01-01", periods=periods, freq=step)
    places = [("007", 30.25, 1.5), ("B", 30.75, 1.25), ("C", 31.5, 2.125)]
    table = pd.DataFrame(
        [(*place, time) for time in times for place in places], columns=["station", "lon", "lat", "time"]
    )
    return table.assign(rain=rain(len(table)))


def boundaries(properties=None, shapes=None, ids=None):
    """GeoJSON with a square for each district."""
    properties = properties or [{"district_id": key, "name": name} for key, name in NAMES.items()]
    shapes = shapes or [shapely.box(30 + i, 1, 31 + i, 2) for i in range(len(properties))]
    features = [
        {
            "type": "Feature",
            "properties": own,
            "geometry": shapely.geometry.mapping(shape),
            **({"id": ids[i]} if ids else {}),
        }
        for i, (own, shape) in enumerate(zip(properties, shapes, strict=True))
    ]
    return {"type": "FeatureCollection", "features": features}


def geotiff(path, bands, descriptions=None):
    path.parent.mkdir(exist_ok=True)
    placing = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.5, 0, 30, 0, -0.5, 10), "nodata": -1e30}
    with rasterio.open(path, "w", "GTiff", 4, 3, len(bands), dtype="float32", **placing) as file:
        file.write(bands)
        file.descriptions = descriptions or file.descriptions
    return path


def save(content, path, **options):
    path.parent.mkdir(exist_ok=True)
    if isinstance(content, xr.Dataset):
        content.to_netcdf(path, **options)
    elif isinstance(content, pd.DataFrame):
        content.to_csv(path, **{"index": False, **options})
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(**options))
    return path
