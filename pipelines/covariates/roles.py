"""Whether a grid is static, past or known ahead."""

from contextlib import closing
from pathlib import Path

import numpy as np

from data_schemas.calendars import spell
from data_schemas.covariate_settings import Role
from data_schemas.errors import InputError
from data_schemas.input_settings import DataSettings
from pipelines.covariates.run_times import issue_and_step, run_times
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.times import Times, read_times
from pipelines.readers.reading import Findings

_RUNS_SEEN = 4


def timeless(*_: object) -> Times:
    return Times((), np.zeros(1, np.int64))


def role_of(first: GridFile, paths: list[Path], data: DataSettings) -> Role:
    """Where a wrong guess would show a backtest the future, the settings must say."""
    if issue_and_step(first.dataset, first.name)[0] and _look_ahead(paths, data):
        return "ahead"
    if len(paths) > 1 or first.field.size > np.prod(first.shape):
        return "past"
    try:
        times = read_times(first.dataset, first.name, first.space, first.path, data)
    except InputError:  # It has no date.
        return "static"
    raise InputError(
        f"{first.path} holds one slice, dated {spell(times.labels[0], times.calendar)}. "
        'Set data.role to "static" if it holds for all time, or to "past" if more will follow.'
    )


def _look_ahead(paths: list[Path], data: DataSettings) -> bool:
    """Judged by a few runs, however they are dealt out to files."""
    reach, issued = 0, set[int]()
    for path in (paths[-1], *paths):  # With a file for each step, the first ones may all hold step 0.
        with closing(GridFile(path, data, None, Findings(), run_times)) as file:
            reach = max(reach, int((file.times.labels - np.asarray(file.times.issued)).max()))
            issued.update(np.asarray(file.times.issued).tolist())
        if len(issued) >= _RUNS_SEEN:
            break
    gaps = np.diff(sorted(issued))
    if len(gaps) and 0 < reach <= gaps.min():
        raise InputError(
            f"{paths[0]} has runs that each end before the next begins, as a reanalysis such as ERA5 does. "
            'Set data.role to "past" if it is one, or to "ahead" if these are real forecasts.'
        )
    return reach > 0
