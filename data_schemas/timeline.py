"""A regular time axis without ends, on which each slice has a fixed number: its slot."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from data_schemas.calendars import DAY, month_of, month_start, spell
from data_schemas.errors import InputError
from data_schemas.limits import check_limit
from data_schemas.periods import Step, anchor_of, step_between

Side = Literal["start", "middle", "end"]


@dataclass(frozen=True)
class Timeline:
    """Slot 0 has the label `label` and begins at `start`, both in seconds since 1970.

    Slots do not depend on where the data begins or ends, so slices can be added on either side.
    """

    step: Step
    calendar: str
    label: int
    start: int

    @classmethod
    def through(
        cls,
        labels: np.ndarray,
        calendar: str,
        where: object,
        *,
        step: Step | None = None,
        side: Side | None = None,
        start: int | None = None,
    ) -> "Timeline":
        """The axis on which these ascending labels lie. `start` is the first one's lower bound, if that is known."""
        step = step or step_between(labels, calendar)
        if step.months and step.anchor == "day":
            step = replace(step, anchor=anchor_of(labels, calendar))
        reference = labels[:1]
        if step.seconds:  # Taken from the majority, so that a stray first label is the one that gets named.
            phases, firsts, counts = np.unique(labels % step.seconds, return_index=True, return_counts=True)
            reference = labels[firsts[counts.argmax()], None] if len(phases) > 1 else reference
        begins = _start_of(reference, step, calendar, side) if start is None else np.array([start])
        slot = cls(step, calendar, 0, 0).slots(reference)
        label, start = (int(step.advance(time, -slot, calendar)[0]) for time in (reference, begins))
        timeline = cls(step, calendar, label, start)
        timeline._check(labels, where)
        return timeline

    def _check(self, labels: np.ndarray, where: object) -> None:
        slots = self.slots(labels)
        span = f"{where}, from {spell(labels[0], self.calendar)} to {spell(labels[-1], self.calendar)}"
        check_limit("time slices", int(slots[-1] - slots[0]) + 1, span, "Look for a mistyped date.")
        for lone, rest in ((labels[0], labels[1:]), (labels[-1], labels[:-1])) if len(labels) > 3 else ():
            if np.abs(rest - lone).min() > max(np.ptp(rest), 366 * DAY, 50 * self.step.days * DAY):
                raise InputError(f"{span}: {spell(lone, self.calendar)} is far from the rest. Is it a mistyped date?")
        stray = ~self.fits(labels)
        if stray.any():
            raise InputError(
                f"{where}: the times are mostly {self.step} apart, but {spell(labels[stray][0], self.calendar)} is not "
                f"on that step ({stray.sum()} of {len(labels)} are not). Correct it, or set data.step."
            )

    def fits(self, labels: np.ndarray) -> np.ndarray:
        """Producers differ by a day or two on where the middle of a month is."""
        return np.abs(self.labels(self.slots(labels)) - labels) <= (3 * DAY if self.step.months else 0)

    def check_part(self, labels: np.ndarray, where: object, *, stated: bool) -> None:
        """Refuse a file with another step than the rest: three hours' rain would pass for one hour's and a gap."""
        gaps = np.diff(self.slots(labels))
        if (gaps == 0).any():
            raise InputError(f"{where} has several times within {self.step}. To sum them, set data.aggregate.")
        if len(gaps) >= 3 and gaps.min() == gaps.max() > 1 and not stated:
            raise InputError(
                f"{where} has a step of {step_between(labels, self.calendar)} and the other files one of {self.step}. "
                "Take it out, or set data.step if it merely has gaps."
            )

    def slots(self, labels: np.ndarray) -> np.ndarray:
        if not self.step.months:
            return labels // self.step.seconds
        month = self.step.first_month if self.step.anchor == "middle" else month_of
        return month(labels, self.calendar) // self.step.months

    def labels(self, slots: np.ndarray) -> np.ndarray:
        return self.step.advance(np.array([self.label]), slots, self.calendar)

    def bounds(self, slots: np.ndarray) -> np.ndarray:
        """(slot, 2)"""
        return self.step.advance(np.array([[self.start]]), slots[:, None] + np.arange(2), self.calendar)

    def spell(self, slot: int) -> str:
        return spell(int(self.labels(np.array([slot]))[0]), self.calendar)

    @property
    def side(self) -> Side:
        """Where in its interval a label lies."""
        share = (self.label - self.start) / (self.step.days * DAY)
        return "start" if share < 0.25 else "middle" if share < 0.75 else "end"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Timeline":
        return cls(**{**content, "step": Step(**content["step"])})


def _start_of(label: np.ndarray, step: Step, calendar: str, side: Side | None) -> np.ndarray:
    """Unless told, follow custom: readings within a day end at their label, and longer periods start at theirs."""
    if step.months:
        month = month_of(label, calendar)
        mid_month = step.anchor == "day" and label[0] - month_start(month, calendar)[0] >= 13 * DAY
        if step.anchor == "middle" or mid_month or side == "middle":
            return month_start(step.first_month(label, calendar), calendar)
        if step.anchor == "end":
            return month_start(month + 1 - step.months, calendar)
        return month_start(month - step.months * (side == "end"), calendar)
    if side is None:
        centred = label[0] % step.seconds * 2 == step.seconds and step.seconds <= DAY
        side = "middle" if centred else "end" if step.seconds < DAY else "start"
    return label - {"start": 0, "middle": step.seconds // 2, "end": step.seconds}[side]
