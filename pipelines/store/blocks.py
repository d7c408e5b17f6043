"""Which segments make up each block of time.

A year of large radar has 100,000 blocks. They are listed in pages, which snapshots share, so that opening a snapshot or
adding a slice touches only the pages concerned.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from itertools import groupby
from operator import xor
from pathlib import Path
from typing import Self

from pipelines.store.files import fingerprint, write_json
from pipelines.store.segments import Block

PAGE_LENGTH = 256  # blocks


@dataclass(frozen=True)
class Page:
    """The name of a file that lists blocks, and what they hold between them."""

    name: str
    digest: int
    observed: list[list[int]]
    values: int


@dataclass(frozen=True)
class Blocks:
    """Page n lists the blocks from n × PAGE_LENGTH. Blocks and pages that hold nothing are absent."""

    folder: Path
    pages: dict[int, Page] = field(default_factory=dict)

    def get(self, number: int) -> Block | None:
        return self.on_page(number // PAGE_LENGTH).get(number)

    def on_page(self, page: int) -> dict[int, Block]:
        return read_page(self.folder / self.pages[page].name) if page in self.pages else {}

    @property
    def digest(self) -> int:
        return _digest(self.pages.values())

    def digest_before(self, number: int) -> int:
        own = number // PAGE_LENGTH
        earlier_pages = _digest(page for earlier, page in self.pages.items() if earlier < own)
        return earlier_pages ^ _digest(block for earlier, block in self.on_page(own).items() if earlier < number)

    @property
    def observed(self) -> list[list[int]]:
        """Runs of slots, as [first, last], in which the forecast variable has any value."""
        return _runs(self.pages.values())

    @property
    def values(self) -> int:
        return sum(page.values for page in self.pages.values())

    def updated(self, changes: dict[int, Block | None]) -> Self:
        """With these blocks in place of its own. The pages that change are written."""
        pages = dict(self.pages)
        for page, numbers in groupby(sorted(changes), lambda number: number // PAGE_LENGTH):
            merged = self.on_page(page) | {number: changes[number] for number in numbers}
            pages.pop(page, None)
            if blocks := {number: block for number, block in sorted(merged.items()) if block}:
                pages[page] = self._written(blocks)
        return replace(self, pages=dict(sorted(pages.items())))

    def _written(self, blocks: dict[int, Block]) -> Page:
        content = {number: vars(block) for number, block in blocks.items()}
        path, listed = self.folder / f"{fingerprint(content)}.json", blocks.values()
        if not path.exists():
            write_json(path, content)
        return Page(path.name, _digest(listed), _runs(listed), sum(block.values for block in listed))


@lru_cache(maxsize=16)
def read_page(path: Path) -> dict[int, Block]:
    return {int(number): Block(**block) for number, block in json.loads(path.read_bytes()).items()}


def _digest(parts: Iterable[Block | Page]) -> int:
    return reduce(xor, (part.digest for part in parts), 0)


def _runs(parts: Iterable[Block | Page]) -> list[list[int]]:
    runs: list[list[int]] = []
    for first, last in (run for part in parts for run in part.observed):
        if runs and runs[-1][1] == first - 1:
            runs[-1][1] = last
        else:
            runs.append([first, last])
    return runs
