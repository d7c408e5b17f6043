"""Which slots each grid file holds, and which of them can have changed since the last ingest."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pipelines.readers.grids.grid_file import GridFile
from pipelines.readers.grids.growth import checksums


@dataclass(frozen=True)
class Inventory:
    files: dict[str, list] = field(default_factory=dict)
    """Each file's stamp, first slot and last slot."""
    slices: int = 0
    checksum: str | None = None
    """With `slices`, of the newest file, which is the one that a producer adds to."""

    def fresh(self, stamps: dict[Path, str]) -> list[Path]:
        return [path for path, stamp in stamps.items() if self.files.get(str(path), [None])[0] != stamp]

    def spans(self, paths: list[Path]) -> np.ndarray:
        return np.array([self.files[str(path)][1:] for path in paths])

    @property
    def newest(self) -> str:
        return max(self.files, key=lambda name: self.files[name][2])

    @property
    def last(self) -> int:
        return self.files[self.newest][2]

    def updated(
        self, stamps: dict[Path, str], slots: dict[Path, np.ndarray], open_file: Callable[[Path], GridFile]
    ) -> tuple["Inventory", np.ndarray]:
        """Given the slots of the fresh files: the inventory as it is now, and the slots to read."""
        entries = self.files | {
            str(path): [stamps[path], int(own.min()), int(own.max())] for path, own in slots.items()
        }
        stale = {path: np.append(own, self._withdrawn(str(path), own)) for path, own in slots.items()}
        newest, slices, checksum = Inventory(entries).newest, self.slices, self.checksum
        if (path := Path(newest)) in slots:
            earlier = self.slices if self.files and newest == self.newest else 0
            (start, checksum), slices = checksums(open_file(path), earlier), len(slots[path])
            if start and start == self.checksum:
                stale[path] = slots[path][earlier:]
        # The newest file stays listed after it has gone, so that its slices stay within the span.
        files = {name: entries[name] for name in (newest, *map(str, stamps))}
        return Inventory(files, slices, checksum), np.unique(np.concatenate([np.empty(0, int), *stale.values()]))

    def _withdrawn(self, name: str, slots: np.ndarray) -> np.ndarray:
        """What a replaced file held before. If it has moved on in time, the slices that it left behind stay."""
        _, first, last = self.files.get(name, (None, 0, -1))
        return np.arange(max(first, slots.min()) if slots.max() > last else first, last + 1)


def outside(spans: np.ndarray, first: int, last: int) -> np.ndarray:
    """The slots from `first` to `last` that lie in none of the `spans`, (file, 2)."""
    slots = np.arange(first, last + 1)
    begun, ended = np.searchsorted(np.sort(spans[:, 0]), slots, "right"), np.searchsorted(np.sort(spans[:, 1]), slots)
    return slots[begun == ended]
