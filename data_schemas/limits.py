"""The most that Fieldcast takes on. Each is checked before the memory is taken."""

from data_schemas.errors import InputError

MAX_MEMBERS = 100_000

LIMITS = {
    "cells in a slice": 100_000_000,
    "time slices": 5_000_000,
    "rows": 50_000_000,
    "columns": 20_000,
    "places": 200_000,
    "values in a table": 300_000_000,
    "sites to forecast": 4_200_000,
    "values in the members of one backtest origin": 200_000_000,
    "bytes once unpacked": 2_000_000_000,
}


def check_limit(what: str, count: int, where: object, remedy: str) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{where}: {count:,} {what}, and the limit is {LIMITS[what]:,}. {remedy}")
