"""Every snapshot of a project's observations.

segments/      slices of the variables; never changed once written
pages/         lists of segments, each for a stretch of time
layouts/       coordinates, boundaries and static covariates
snapshots/     one manifest for each snapshot, which names its pages, its layout and the snapshots of its covariates
latest.json    the pointer to the newest snapshot
ingested.json  what ingest needs to tell new input from old
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from data_schemas.calendars import from_seconds, to_seconds
from data_schemas.errors import InputError
from pipelines.store.blocks import Blocks, read_page
from pipelines.store.files import fingerprint, read_json, write_json
from pipelines.store.layouts import read_layout, write_layout
from pipelines.store.manifest import Form, Manifest
from pipelines.store.segments import Segments
from pipelines.store.windows import Window

_TIME = {"standard_name": "time", "axis": "T", "bounds": "time_bounds"}


@dataclass(frozen=True)
class ObservationStore:
    folder: Path

    def latest(self) -> str | None:
        return self.pointer().get("snapshot")

    def pointer(self) -> dict[str, Any]:
        return read_json(self.folder / "latest.json")

    def manifest(self, snapshot: str) -> Manifest:
        path = self.folder / "snapshots" / f"{snapshot}.json"
        if not snapshot.isalnum() or not path.exists():
            raise InputError(f"{self.folder} holds no snapshot {snapshot}. Restore the store from a backup.")
        return Manifest.read(path, self.folder / "pages")

    def no_blocks(self) -> Blocks:
        return Blocks(self.folder / "pages")

    def layout(self, form: Form) -> xr.Dataset:
        return read_layout(self.folder / "layouts" / form.layout)

    def segments(self, form: Form) -> Segments:
        return Segments(self.folder / "segments", form.variable, form.dtypes, tuple(form.shape))

    def open(self, snapshot: str) -> xr.Dataset:
        """The observations, lazily. Computing a window reads only that window of the segments that it touches."""
        manifest = self.manifest(snapshot)
        form, timeline = manifest.form, manifest.form.timeline
        slots = np.arange(manifest.first, manifest.last + 1)
        dataset = self.layout(form).assign_coords(
            time=("time", from_seconds(timeline.labels(slots), timeline.calendar), _TIME),
            time_bounds=(("time", "bounds"), from_seconds(timeline.bounds(slots), timeline.calendar)),
        )
        for name, attributes in form.attributes.items():
            values = Window.whole(self.segments(form), manifest, name).chunked()
            dataset[name] = (("time", *form.space), values, attributes)
        for covariate in manifest.covariates:
            dataset.update({name: values.variable for name, values in self.open(covariate).data_vars.items()})
        return dataset.assign_attrs(variable=form.variable)

    def digest(self, snapshot: str, until: Any) -> str:
        """A hash of all that the snapshot holds up to and including the time label `until`."""
        manifest = self.manifest(snapshot)
        form = manifest.form
        label = np.asarray(until, "datetime64[ns]" if form.timeline.calendar == "standard" else object).reshape(1)
        last = min(int(form.timeline.slots(to_seconds(label))[0]), manifest.last)
        number = last // form.block_length
        digests = [manifest.blocks.digest_before(number)]
        contents = self.segments(form).contents(manifest.blocks.get(number))
        digests += [digest for slot, (digest, _) in contents.items() if slot <= last]
        covariates = [self.digest(covariate, until) for covariate in manifest.covariates]
        return fingerprint([form.to_json(), manifest.first, int(np.bitwise_xor.reduce(digests)), *covariates])

    def slice_digests(self, snapshot: str) -> Callable[[int], int]:
        """From a time label in seconds to a hash of that slice, which is 0 if it holds nothing."""
        manifest = self.manifest(snapshot)
        form = manifest.form
        contents = cache(lambda number: self.segments(form).contents(manifest.blocks.get(number)))

        def digest_at(label: int) -> int:
            slot = int(form.timeline.slots(np.array([label]))[0])
            return contents(slot // form.block_length).get(slot, (0, 0))[0] if slot <= manifest.last else 0

        return digest_at

    def save(self, manifest: Manifest, layout: xr.Dataset) -> str:
        """Complete a snapshot whose segments are written. It becomes the latest only through `point_to`."""
        write_layout(self.folder / "layouts" / manifest.form.layout, layout)
        return self._keep(manifest)

    def with_covariates(self, snapshot: str, covariates: list[str]) -> str:
        """The snapshot that has these covariates' snapshots in place of any others."""
        return self._keep(replace(self.manifest(snapshot), covariates=covariates))

    def spanning(self, snapshot: str, first: int, last: int) -> str:
        """The snapshot of a static covariate, for other slots."""
        return self._keep(replace(self.manifest(snapshot), first=first, last=last))

    def _keep(self, manifest: Manifest) -> str:
        path = self.folder / "snapshots" / f"{manifest.snapshot}.json"
        if not path.exists():
            manifest.write(path)
        return path.stem

    def files_in_use(self, snapshots: Iterable[str | None]) -> set[Path]:
        """These snapshots' manifests, and all that any stored manifest or page names, itself in use or not."""
        names, used = set(snapshots), set()
        for manifest in (self.manifest(path.stem) for path in self.folder.glob("snapshots/*.json")):
            names.update(manifest.covariates)
            used.add(f"layouts/{manifest.form.layout}")
            used.update(f"pages/{page.name}" for page in manifest.blocks.pages.values())
        for path in self.folder.glob("pages/*.json"):
            used.update(f"segments/{name}" for block in read_page(path).values() for name in block.segments)
        return {self.folder / name for name in (*used, *(f"snapshots/{name}.json" for name in names))}

    @contextmanager
    def discarding_on_failure(self) -> Iterator[None]:
        """Remove what a failed ingest wrote. Nothing refers to it, as the pointer has not moved."""
        before = {folder: _names_in(self.folder / folder) for folder in ("snapshots", "pages", "layouts", "segments")}
        try:
            yield
        except Exception:
            for folder, names in before.items():  # Each file goes before those that it names.
                for name in _names_in(self.folder / folder) - names:
                    (self.folder / folder / name).unlink()
            raise

    def point_to(self, snapshot: str, report: str) -> None:
        if self.pointer() != (pointer := {"snapshot": snapshot, "report": report}):
            write_json(self.folder / "latest.json", pointer)


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder) if folder.exists() else ())  # noqa: PTH208 (ten times quicker on 100,000 files)
