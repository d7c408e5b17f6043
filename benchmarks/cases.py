"""The backtests that the skill benchmark runs. docs/benchmarks.md says where the data comes from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    source: str  # a file, or a folder of cases and districts, under the data folder
    start: str | None = None  # the first origin; left out, the last fifth of the record is the test
    leads: int | None = None  # left out, what `init` proposes
    every: int = 1
    hiding: str | None = None  # "cells": 5% of each test slice is revealed; "gauges": a fifth is withheld throughout
    peers: tuple[str, ...] = ()


RADAR, RADAR_START = "precip/radar_gothenburg.nc", "2015-07-27T23:55"

CASES = {
    "radar": Case(RADAR, RADAR_START, 6, 4, peers=("pysteps", "deepsensor")),
    "radar-gaps": Case(RADAR, RADAR_START, 0, 4, "cells", ("deepsensor",)),
    "germany": Case("disease/germany_flu_bybw", "2006-12-25", 1, peers=("hhh4",)),
    "vietnam": Case("disease/vietnam_dengue_monthly", "2007-12", 3),
    "uganda": Case("disease/uganda_malaria_weekly", "2021-12-27", 4),
    "us": Case("disease/us_flu_weekly", "2024-06-17", 4),
    "ceara-withheld": Case("precip/ceara_gauges.csv.gz", None, 0, 5, "gauges", ("kriging",)),
    "fifth-radar": Case(RADAR, every=4),
    "fifth-ceara": Case("precip/ceara_daily.nc", every=11),
    "fifth-quebec": Case("precip/quebec_era5land_daily.nc"),
    "fifth-sierra-leone": Case("precip/sierra_leone_era5land_monthly.nc"),
    "fifth-sri-lanka": Case("precip/sri_lanka_era5land_monthly.nc"),
    "fifth-ceara-gauges": Case("precip/ceara_gauges.csv.gz", every=5),
    "fifth-colorado": Case("precip/colorado_gauges_monthly.csv.gz"),
    "fifth-gothenburg-gauges": Case("precip/gothenburg_gauges.csv", every=2),
    "fifth-berlin": Case("disease/berlin_norovirus"),
    "fifth-germany": Case("disease/germany_flu_bybw"),
    "fifth-uganda-weekly": Case("disease/uganda_malaria_weekly"),
    "fifth-uganda-monthly": Case("disease/uganda_malaria_monthly"),
    "fifth-us": Case("disease/us_flu_weekly"),
    "fifth-vietnam": Case("disease/vietnam_dengue_monthly"),
}
