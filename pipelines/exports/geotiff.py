"""A grid's forecast, or the map of a station project, as a GeoTIFF with a band for each layer."""

from pathlib import Path

import numpy as np
import rasterio

from data_schemas.errors import InputError
from pipelines.estimates.file import ForecastFile
from pipelines.exports.layers import layers_of
from pipelines.exports.placement import Placement
from pipelines.store.files import replacing

MOST_BANDS = 65_535
_STORAGE = {"tiled": True, "interleave": "band", "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}


def write_geotiff(file: ForecastFile, out: Path, statistics: list[str]) -> None:
    if not (cells := file.sites.map):
        raise InputError("A GeoTIFF holds a grid, and this forecast is for districts. Export it as .gpkg or .geojson.")
    outlet, space = list(file.outlets.items())[-1]
    layers = layers_of(file, outlet, None, statistics)
    if len(layers) > MOST_BANDS:
        raise InputError(f"That is {len(layers):,} bands, and a GeoTIFF holds {MOST_BANDS:,}. Give fewer statistics.")
    placement = Placement.of(cells.placed, file.layout, space)
    height, width = placement.cell.shape
    crs = placement.crs and placement.crs.to_wkt()
    with (
        replacing(out) as partial,
        rasterio.Env(GDAL_PAM_ENABLED=False, GDAL_CACHEMAX=64),
        rasterio.open(
            partial, "w", "GTiff", width, height, len(layers), crs, placement.transform, "float32", np.nan, **_STORAGE
        ) as tiff,
    ):
        tiff.update_tags(variable=file.variable, calendar=file.calendar, **file.provenance.attributes())
        tiff.descriptions, tiff.units = [layer.name for layer in layers], [layer.units for layer in layers]
        for band, layer in enumerate(layers, 1):
            leads = file.leads_in_totals if layer.lead is None else (layer.lead,)
            start, end = file.interval(leads[0], leads[-1])
            tiff.update_tags(band, statistic=layer.statistic, start=start, end=end)
            tiff.write(placement(layer.read()), band)
