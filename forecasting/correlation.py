"""The Gaussian field that ties a member's sites and leads together."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from forecasting.fields import PARTS, Field
from forecasting.places import Places


@dataclass(frozen=True)
class Correlation:
    """A sum of independent parts, each AR(1) over leads. Every value of the field is exactly standard normal."""

    shares: Tensor  # (part, lead): the share of the variance, summing to 1 over parts
    persistence: Tensor  # (part,): the correlation of one lead with the next

    @classmethod
    def even(cls, leads: int) -> Self:
        return cls(torch.full((PARTS, leads), 1 / PARTS), torch.full((PARTS,), 0.5))

    def field(self, members: Tensor, places: Places) -> Tensor:
        """The fields (member, lead, site) of the members with these keys, on the keys' device."""
        return Field(self.mixing(), places, members.device).draw(members)

    def tightened(self, amount: float) -> Self:
        """With variance moved towards the longer scales: their odds against a site's own noise grow by e^amount."""
        return replace(self, shares=self.shares_tightened(torch.tensor([amount]))[0])

    def shares_tightened(self, amounts: Tensor) -> Tensor:
        """(amount, part, lead)."""
        odds = self.shares * (amounts[:, None] * torch.linspace(0, 1, PARTS))[:, :, None].exp()
        return odds / odds.sum(1, keepdim=True)

    def mixing(self) -> Tensor:
        """(part, lead, lead): turns independent draws into each part's weighted AR(1) series."""
        index = torch.arange(self.shares.shape[1])
        lag, persistence = index[:, None] - index, self.persistence[:, None, None]
        fresh = torch.where(index == 0, 1, (1 - persistence.square()).sqrt())
        return self.shares.sqrt()[:, :, None] * persistence ** lag.clamp(min=0) * (lag >= 0) * fresh
