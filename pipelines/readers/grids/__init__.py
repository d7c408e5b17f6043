"""Grids: NetCDF, Zarr, GeoTIFF and GRIB."""
