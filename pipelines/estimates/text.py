"""An estimate as a table for people to read."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from data_schemas.limits import MAX_MEMBERS
from pipelines.estimates import tables
from pipelines.estimates.estimate import Estimate
from pipelines.estimates.monte_carlo import members_needed
from pipelines.estimates.setting import Period


def as_text(estimate: Estimate) -> str:
    header = ["lead", "from", "until", "mean", *(f"{100 * level:.6g}%" for level in estimate.levels)]
    header += [f"P(>{threshold:g})" for threshold in estimate.thresholds]
    rows, size, blocks = list(estimate.rows()), len(estimate.periods), [estimate.title]
    for start in range(0, len(rows), size):
        own, covered = rows[start : start + size], rows[start]["covered"]
        place, called = own[0]["place"], own[0]["name"]
        name = tables.printable(place if place == called else f"{called} ({place})")
        if not covered:
            blocks.append(f"{name}: no forecast here")
            continue
        part = f": only the {min(100 * covered, 99.9):.3g}% of it that has a forecast" * (covered < 1)
        lines = [
            line
            for period, row in zip(estimate.periods, own, strict=True)
            for line in _lines(period, row, last=row is own[-1])
        ]
        blocks.append(f"{name}{part}\n{tables.aligned(header, lines, left=3)}")
    return "\n\n".join([*blocks, *_notes(estimate)])


def _lines(period: Period, row: dict[str, Any], *, last: bool) -> Iterator[list[str]]:
    def cells(suffix: str, digits: int) -> list[str]:
        amounts = [_number(value, digits) for value in (row[f"mean{suffix}"], *row[f"quantiles{suffix}"])]
        chances = zip(row[f"exceedance{suffix}"], row["exceedance_error"], strict=True)
        return amounts + [_chance(chance, row["members"] if error else None) for chance, error in chances]

    yield [str(period), period.start, period.end, *cells("", 3)]
    if last and any([row["mean_error"], *row["quantiles_error"], *row["exceedance_error"]]):
        yield ["±", "", "", *cells("_error", 2)]


def _notes(estimate: Estimate) -> Iterator[str]:
    answered = estimate.covered > 0
    if not answered.any():
        return
    count, summary = int(estimate.members[answered].min()), estimate.summary
    if any(np.any(values > 0) for name, values in summary.arrays().items() if name.endswith("_error")):
        more = min(MAX_MEMBERS, 20 * count)
        yield (
            f"± is the Monte Carlo standard error of the row above it, from {count:,} members."
            + f" To lessen it, give --members {more}." * (more > count)
        )
    beyond = np.isnan(summary.quantiles[answered]).any((0, 1))
    if beyond.any():
        needed = max(members_needed(level) for level in np.array(estimate.levels)[beyond])
        yield f"A quantile shown as - lies beyond the most extreme member. Ask for at least {needed:,} members."


def _chance(chance: float | None, members: int | None) -> str:
    """No forecast is certain: that none of the members went above a threshold does not mean that nothing can."""
    if chance is None:
        return "-"
    least = max(1 / members, 0.001) if members else 0.001
    if not least * 0.999 <= chance <= 1 - least * 0.999:
        return f"<{least:.1%}" if chance < 0.5 else f">{1 - least:.1%}"
    return f"{chance:.1%}"


def _number(value: float | None, digits: int) -> str:
    if value is None:
        return "-"
    if abs(value) < 5e-5:
        return "0"
    # An amount keeps a decimal up to 1,000, as 283.4 K is not 283 K.
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), digits > 2 and abs(value) < 1000)
    return f"{value:,.{0 if value.is_integer() else min(decimals, 4):d}f}"
