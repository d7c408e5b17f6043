"""What a weather model expected, at each origin, of the slices after it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from data_schemas.periods import Step
from pipelines.covariates.runs import Run, Runs
from pipelines.covariates.steps import combined, on_project
from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.meaning import attributes_of
from pipelines.readers.reading import Reading, described
from pipelines.store.manifest import Manifest

Catalogue = dict[str, list]
"""Each file's stamp and issue times."""


def catalogue_of(stamps: dict[Path, str], open_file: Callable[[Path], GridFile], known: Catalogue) -> Catalogue:
    """Only new and changed files are opened."""
    return {
        str(path): known[str(path)]
        if known.get(str(path), [None])[0] == stamp
        else [stamp, np.unique(np.asarray(open_file(path).times.issued)).tolist()]
        for path, stamp in stamps.items()
    }


def files_by_issue(catalogue: Catalogue) -> dict[int, list[Path]]:
    files = defaultdict(list)
    for name, (_, issues) in catalogue.items():
        for issued in issues:
            files[issued].append(Path(name))
    return dict(files)


def ahead(
    name: str,
    runs: Runs,
    own: Manifest,
    leads: tuple[int, ...],
    delay: str | None,
    catalogue: Catalogue,
    memo: dict[str, Any],
) -> Reading:
    """Row t of lead n is slice t + n as forecast by the latest run that had arrived by the end of slice t."""
    timeline, rain = own.form.timeline, runs.data.kind == "precipitation"
    known = memo.get("files", {})
    judged = any(entry == known.get(path) for path, entry in catalogue.items())
    running = memo["running"] if judged else runs.are_running()
    if rain:
        meaning = "totals since the issue time, and are differenced" if running else "the rain of each step"
        runs.findings.note(f"The values are {meaning} (data.accumulation).")
    issues = np.array(sorted(runs.files))

    def cutoffs(slots: np.ndarray) -> np.ndarray:
        ends = timeline.bounds(slots)[:, 1]
        return Step.parse(delay).advance(ends, -1, timeline.calendar) if delay else ends

    def read(slots: np.ndarray) -> dict[str, np.ndarray]:
        values = np.full((len(slots), len(leads), *own.form.shape), np.nan, np.float32)
        latest = np.searchsorted(issues, cutoffs(slots), side="right") - 1
        for index in np.unique(latest[latest >= 0]):
            wanted = timeline.bounds(np.add.outer(slots[latest == index], leads).ravel())
            expected = _expected(runs, runs.run(int(issues[index]), running=running), wanted, totals=rain)
            values[latest == index] = expected.reshape(-1, *values.shape[1:])
        return {variable: values[:, i] for i, variable in enumerate(attributes)}

    _, own_attributes = described(runs.data.kind or "other", runs.sample.name, attributes_of(runs.sample, runs.data))
    attributes = {f"{name}_lead{lead}": {**own_attributes, "lead": lead} for lead in leads}
    stale = None
    if memo:
        slots = np.arange(own.first, own.last + 1)
        changed = [
            entry for path, new in catalogue.items() if new != known.get(path) for entry in (new, known.get(path))
        ]
        stale = slots[cutoffs(slots) >= min((entry[1][0] for entry in changed if entry), default=np.inf)]
    return replace(on_project(own, attributes, read), stale=stale, memo={"files": catalogue, "running": running})


def _expected(runs: Runs, run: Run, wanted: np.ndarray, *, totals: bool) -> np.ndarray:
    """(interval, site) for the `wanted` (interval, 2), NaN unless the run covers all of one. Steps count by overlap."""
    overlap = (np.minimum(wanted[:, 1:], run.bounds[:, 1]) - np.maximum(wanted[:, :1], run.bounds[:, 0])).clip(0)
    covered = overlap.sum(1, keepdims=True) == np.diff(wanted)
    weights = covered * overlap / (np.diff(run.bounds).T if totals else np.diff(wanted)).clip(1)
    return np.where(covered, combined(sparse.csc_array(weights), partial(runs.values, run), runs.averaging), np.nan)
