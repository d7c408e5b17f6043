"""Small files of covariates, and projects to lay them on."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.input_files import boundaries, cases, grid, make_project, save


def field(values, *, lon=(30.25, 0.5), lat=(1.25, 0.5), name="pr", units="mm", **times):
    """`lon` and `lat` are the first centre and the spacing. By default six by two cells cover the three districts."""
    values = np.asarray(values, float)
    coordinates = {
        "lat": ("lat", lat[0] + lat[1] * np.arange(values.shape[-2]), {"units": "degrees_north"}),
        "lon": ("lon", lon[0] + lon[1] * np.arange(values.shape[-1]), {"units": "degrees_east"}),
    }
    return xr.Dataset({name: ((*times, "lat", "lon"), values, {"units": units})}, {**coordinates, **times})


def series(values, start="2020-12-07", step="D", **options):
    """The same value in every cell."""
    time = pd.date_range(start, periods=len(values), freq=step)
    return field(np.multiply.outer(values, np.ones((2, 6))), time=time, **options)


def model_runs(values, issued, hours, **options):
    """`values` is (run, step), the same in every cell of a coarse grid around that of `on_grid`."""
    steps = pd.to_timedelta(list(hours), "h")
    values = np.multiply.outer(values, np.ones((3, 3)))
    return field(values, lon=(29, 1), lat=(9, 1), time=pd.to_datetime(issued, format="ISO8601"), step=steps, **options)


def with_covariate(files, main, name="extra", districts=None, settings=None, **own):
    own = {f"covariates.{name}.{key}": value for key, value in {"files": str(files), **own}.items()}
    return make_project(main, districts=districts, **own, **(settings or {}))


def on_districts(files, folder, shapes=None, table=None, **own):
    """Eight weeks from 2020-12-07, in three squares of one degree from 30 E, 1 N."""
    districts = save(boundaries(shapes=shapes), folder / "districts.geojson")
    main = save(cases() if table is None else table, folder / "cases.csv")
    return with_covariate(files, main, districts=districts, **own)


def on_grid(files, folder, step="D", **own):
    """Six slices from 2020-01-01, on three by four cells of a tenth of a degree from 30 E, 10 N."""
    return with_covariate(files, save(grid(step=step), folder / "main.nc"), **own)
