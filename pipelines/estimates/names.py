"""Finding a district or a station by its id or name, as people spell it."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from data_schemas.errors import InputError, listing
from pipelines.readers.spelling import bare, folded

_SPELLINGS: tuple[Callable[[str], str], ...] = (str.strip, folded, bare)


@dataclass(frozen=True)
class Names:
    ids: list[str]
    names: list[str]

    @classmethod
    def of(cls, coordinates: Mapping, dim: str) -> Self:
        """From a dataset, or a forecast's layout. Places without names go by their ids."""
        return cls(*(coordinates.get(key, coordinates[dim]).values.tolist() for key in (dim, f"{dim}_name")))

    def number(self, name: str) -> int:
        """An id counts before a name, and an exact spelling before a loose one."""
        if name in self._by_id:
            return self._by_id[name]
        for spelling, numbers in zip(_SPELLINGS, self._by_spelling, strict=True):
            by_id, by_name = (each.get(spelling(name.strip()), []) for each in numbers)
            if len(found := by_id or by_name) > 1:
                ids = listing([self.ids[number] for number in found], 8)
                raise InputError(f'"{name[:80]}" could be any of {len(found)} places. Give one of the ids {ids}.')
            if found:
                return found[0]
        texts = {bare(text): text for text in [*self.ids, *self.names]}
        nearest = [texts[key] for key in difflib.get_close_matches(bare(name[:80]), texts, 3)]
        others = listing(nearest or self.names, 5)
        raise InputError(f'The forecast has no place "{name[:80]}". {"Nearest" if nearest else "It has"}: {others}.')

    def key(self, numbers: np.ndarray) -> str:
        """The id of one, by which a table can be joined to others, or the names of several."""
        return self.ids[numbers[0]] if len(numbers) == 1 else self.label(numbers)

    def name_of(self, key: str) -> str:
        return self.names[self._by_id[key]] if key in self._by_id else key

    def label(self, numbers: np.ndarray) -> str:
        ids, names = ([texts[number] for number in numbers[:4]] for texts in (self.ids, self.names))
        if len(numbers) == 1:
            return ids[0] if ids == names else f"{ids[0]} ({names[0]})"
        return " + ".join(names) if len(numbers) <= 4 else f"{' + '.join(names[:3])} + {len(numbers) - 3} more"

    @cached_property
    def _by_id(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.ids)}

    @cached_property
    def _by_spelling(self) -> list[list[dict[str, list[int]]]]:
        return [[_numbers([*map(spelling, texts)]) for texts in (self.ids, self.names)] for spelling in _SPELLINGS]


def _numbers(texts: list[str]) -> dict[str, list[int]]:
    numbers = defaultdict(list)
    for number, text in enumerate(texts):
        numbers[text].append(number)
    return numbers
