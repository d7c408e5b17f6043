"""What training reads of a record that is too large to hold: crops from all over the grid and all through time."""

from dataclasses import replace
from typing import Any

import numpy as np

from forecasting.places import Box
from forecasting.recipe import YEAR_DAYS
from forecasting.record import RECENT
from forecasting.series import VALUES_PER_READ, Series
from forecasting.supports import CROP_SIDE, Cells

MOST_VALUES = 40_000_000
_FEWEST_PANELS = 3
_OVER_TIME = ("values", "labels", "year_phase", "day_phase")
_SPAN = 96  # slices, besides the leads
_CELLS_PER_READ = 256**2  # reading fewer costs as much
_CANDIDATES = 8  # for each span or panel that is kept


def excerpt(series: Series, reach: int, seed: int) -> tuple[Series, np.ndarray]:
    """A series in memory to train on for leads up to `reach`, and which of the sites (*space) were seen to have data.

    Of a large grid, that is a row of square panels. Spans of time follow each other in order, with a gap before each.
    """
    support, rng = series.support, np.random.default_rng(seed)
    budget = MOST_VALUES // (1 + (len(series.past) + len(series.ahead)) // 4)
    slices = max(budget // support.sites, RECENT + reach)
    if len(series) * support.sites <= budget or not isinstance(support, Cells):
        loaded = series.load(max(0, len(series) - slices), len(series))
        return loaded, np.isfinite(loaded.values).any(0).reshape(support.layout)
    panels = min(_FEWEST_PANELS, support.sites // support.crop_sites)
    spans = _spans(series, budget // (panels * support.crop_sites), reach, rng)
    panels = min(budget // (sum(map(len, spans)) * support.crop_sites), support.sites // support.crop_sites)
    # Where a place has a level or covariates of its own, each panel has to stay in one place.
    roaming = series.kind == "rain" and not series.static
    pieces, seen, boxes = [], np.zeros(support.shape, bool), None
    for span in spans:
        guide = np.asarray(series.values[_looks(span, seasonal=len(spans) == 1)]).reshape(-1, *support.shape)
        seen |= np.isfinite(guide).any(0)
        boxes = _boxes(guide, panels, rng) if roaming or boxes is None else boxes
        pieces.append(_read(series, span, boxes))
    for piece in pieces[1:]:
        piece.values[: reach + 4] = np.nan
    return _joined(pieces), seen


def _spans(series: Series, slices: int, reach: int, rng: np.random.Generator) -> list[range]:
    """One span, the latest, where seasons matter. Else one from each stretch of the record, and the latest."""
    length, total = _SPAN + 2 * reach, len(series)
    if slices >= min(total, 2 * YEAR_DAYS / series.step_days) or slices < 2 * length:
        return [range(max(0, total - slices), total)]
    spans = []
    for stretch in np.array_split(np.arange(total - length), slices // length - 1):
        starts = rng.choice(stretch[: max(1, len(stretch) - length)], _CANDIDATES // 2)
        start = starts[_drawn([_worth(np.asarray(series.values[start])) for start in starts], 1, rng)[0]]
        spans.append(range(start, min(start + length, stretch[-1] + 1)))
    return [*spans, range(total - length, total)]


def _looks(span: range, *, seasonal: bool) -> slice:
    """The slices that say where to crop. Of a short span only the first: cropping by what follows would bias it."""
    return slice(span.start, span.stop, len(span) // 12 + 1) if seasonal else slice(span.start, span.start + 1)


def _boxes(guide: np.ndarray, count: int, rng: np.random.Generator) -> list[Box]:
    shape = guide.shape[1:]
    corners = rng.integers([max(size - CROP_SIDE, 0) + 1 for size in shape], size=(count * _CANDIDATES, 2))
    boxes = [Box.at(corner, CROP_SIDE, shape) for corner in corners.tolist()]
    return [boxes[index] for index in _drawn([_worth(guide[:, *box]) for box in boxes], count, rng)]


def _worth(values: np.ndarray) -> float:
    return float(np.sqrt((np.abs(values) > 0).mean()) + 0.05 * np.isfinite(values).mean() + 1e-6)


def _drawn(weights: list[float], count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), count, replace=False, p=np.divide(weights, sum(weights)))


def _read(series: Series, span: range, boxes: list[Box]) -> Series:
    """The boxes side by side. Many are cut from whole slices, rather than each unpacking its part of the file."""

    def crops(source: Series, times: range) -> Series:
        return _side_by_side([source.cut(box).load(times.start, times.stop) for box in boxes])

    if len(boxes) * _CELLS_PER_READ < series.support.sites:
        return crops(series, span)
    length = max(1, VALUES_PER_READ // series.support.sites)
    slabs = (series.load(start, min(start + length, span.stop)) for start in span[::length])
    return _joined([crops(slab, range(len(slab))) for slab in slabs])


def _side_by_side(panels: list[Series]) -> Series:
    rows, columns = panels[0].support.shape

    def row(arrays: list[np.ndarray], leading: tuple[int, ...]) -> np.ndarray:
        return np.concatenate([array.reshape(*leading, rows, columns) for array in arrays], -1).reshape(*leading, -1)

    first, time = panels[0], (len(panels[0]),)
    named: dict[str, Any] = {
        role: {name: row([getattr(panel, role)[name] for panel in panels], leading) for name in getattr(first, role)}
        for role, leading in (("static", ()), ("past", time), ("ahead", time))
    }
    population = None if first.population is None else row([np.asarray(panel.population) for panel in panels], ())
    support = Cells((rows, columns * len(panels)), panel=columns)
    values = row([panel.values for panel in panels], time)
    return replace(first, values=values, support=support, population=population, **named)


def _joined(pieces: list[Series]) -> Series:
    first = pieces[0]
    arrays: dict[str, Any] = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in _OVER_TIME}
    named: dict[str, Any] = {
        role: {name: np.concatenate([getattr(piece, role)[name] for piece in pieces]) for name in getattr(first, role)}
        for role in ("past", "ahead")
    }
    return replace(first, **arrays, **named)
