"""A linear forecast fitted in closed form, which the network then corrects."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from forecasting.tasks import Tasks

_RIDGE = 0.003
_MOST_CASES = 100_000  # sites of tasks that the fit looks at


class FirstGuess(nn.Module):
    """Scales the context, and regresses each lead's encoded target on the context's levels.

    The regression shrinks towards the reference level, so it still holds at values beyond any in training.
    """

    centre: Tensor
    scale: Tensor
    weights: Tensor
    error: Tensor

    def __init__(self, levels: int, others: int, leads: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(levels + others, 1))
        self.register_buffer("scale", torch.ones(levels + others, 1))
        self.register_buffer("weights", torch.zeros(leads, levels + 1))
        self.register_buffer("error", torch.ones(leads, 1))

    def forward(self, tasks: Tasks) -> tuple[Tensor, Tensor]:
        """Standardised features (task, channel, site), and the guess (task, lead, site)."""
        features = _features(tasks)
        guess = (self.weights[:, :-1] @ features[:, : tasks.levels.shape[1]]).add_(features[:, :1])
        return features.sub_(self.centre).div_(self.scale).clamp_(-8, 8), guess.add_(self.weights[:, -1:])

    def fit(self, batches: list[Tasks], encode: Callable[[Tensor], Tensor]) -> None:
        scored = torch.cat([tasks.target.isfinite().any(1) for tasks in batches])  # (task, site)
        # Every nth of them is kept, before any features are gathered: those of all would fill the memory.
        scored &= (scored.flatten().cumsum(0).view_as(scored) - 1) % (scored.sum() // _MOST_CASES + 1) == 0
        if scored.sum() < 2:
            return
        chosen = list(zip(batches, scored.split([len(tasks.target) for tasks in batches]), strict=True))
        target = encode(torch.cat([tasks.target.transpose(0, 1)[:, own] for tasks, own in chosen], 1))
        features = torch.cat([_features(tasks).transpose(0, 1)[:, own] for tasks, own in chosen], 1).double()
        levels = features[: batches[0].levels.shape[1]]
        self.centre[:, 0] = features.mean(1)
        self.scale[:, 0] = features.std(1).clamp(min=0.02)
        self.scale[len(levels) :].clamp_(min=0.25)
        for lead, change in enumerate(target - levels[0]):
            seen = change.isfinite()
            if seen.sum() < 2:
                continue
            x, y = levels[:, seen] - levels[:, seen].mean(1, keepdim=True), change[seen]
            gram = x @ x.T / len(y)
            slopes = torch.linalg.solve(gram + torch.diag(_RIDGE * gram.diagonal() + 1e-6), x @ y / len(y))
            residual = y - slopes @ levels[:, seen]
            self.weights[lead] = torch.cat([slopes, residual.mean()[None]])
            self.error[lead] = residual.std().clamp(min=0.01)


def _features(tasks: Tasks) -> Tensor:
    """The reference level, the other levels as differences from it, and the rest of the context."""
    features = torch.cat([tasks.levels, tasks.others], 1)
    features[:, 1 : tasks.levels.shape[1]] -= tasks.levels[:, :1]
    return features
