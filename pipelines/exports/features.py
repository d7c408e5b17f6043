"""A forecast as GeoJSON or a GeoPackage: a feature for each district, station or cell, and a field for each layer."""

import io
from contextlib import suppress
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import shapely

from data_schemas.errors import InputError, listing
from pipelines.alerts.outlook import Outlook
from pipelines.destinations import deliver
from pipelines.estimates import earth
from pipelines.estimates.file import ForecastFile
from pipelines.estimates.published import Published
from pipelines.estimates.sites import Cells, Districts
from pipelines.exports.layers import layers_of
from pipelines.exports.outlines import outlines

LAYER = "forecast"
MOST_FIELDS = 1900  # SQLite allows 2,000 columns.
MOST_VALUES = 25_000_000


def write_features(forecast: Published, out: Path, statistics: list[str], driver: str) -> None:
    """`driver` is GeoJSON or GPKG."""
    file, outlook = forecast.file, Outlook.of(forecast)
    layers = layers_of(file, file.variable, outlook, statistics)
    if len(layers) > MOST_FIELDS or file.site_count * (len(layers) + 10) > MOST_VALUES:
        raise InputError(
            f"That is {file.site_count:,} features with {len(layers):,} fields, and the limits are "
            f"{MOST_FIELDS:,} fields and {MOST_VALUES:,} values. Choose fewer with --statistic, or export a grid as a "
            "GeoTIFF."
        )
    if driver == "GPKG":
        _keep_other_layers(out)
    shapes, fields = _places(file)
    fields |= {"origin": file.provenance.origin, "variable": file.variable, "units": file.units}
    fields |= {f"start_lead{lead}": file.interval(lead, lead)[0] for lead in file.leads}
    fields |= {"status": outlook.status} if outlook else {}
    fields |= {layer.name: layer.read().flatten() for layer in layers}
    frame = geopandas.GeoDataFrame(fields, geometry=shapes, crs=4326)
    content = io.BytesIO()  # GDAL objects to a GeoPackage under a temporary name.
    standard = {"RFC7946": "YES"} if driver == "GeoJSON" else {}
    pyogrio.write_dataframe(frame[shapely.is_geometry(shapes)], content, LAYER, driver, layer_options=standard)
    deliver(content.getvalue(), out)


def _keep_other_layers(out: Path) -> None:
    with suppress(pyogrio.errors.DataSourceError):
        if out.exists() and (others := [name for name, _ in pyogrio.list_layers(out) if name != LAYER]):
            raise InputError(f"--out {out} also holds {listing(others)}, which would be lost. Choose another name.")


def _places(file: ForecastFile) -> tuple[np.ndarray, dict[str, object]]:
    """Each site's shape in degrees, and the fields that say which it is."""
    sites = file.sites
    if isinstance(sites, Cells):
        row, column = np.indices(sites.grid.shape, np.int32).reshape(2, -1)
        return outlines(sites.grid), {"row": row, "column": column}
    if "lon" not in file.layout:
        remedy = "boundaries. Set districts.file" if isinstance(sites, Districts) else "coordinate system. Set data.crs"
        raise InputError(f"The forecast's places have no {remedy} in fieldcast.toml, and forecast again.")
    points = shapely.points(earth.near(file.layout["lon"].values, 0), file.layout["lat"].values)
    fields: dict[str, object] = {next(iter(file.outlets[file.variable])): sites.names.ids, "name": sites.names.names}
    fields |= {"population": file.layout["population"].values} if "population" in file.layout else {}
    return sites.shapes if isinstance(sites, Districts) else points, fields
