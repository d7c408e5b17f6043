"""Isolated reporting spikes: counts far above a site's recent ones that its neighbours do not share."""

import torch
from torch import Tensor

from forecasting.places import Places

LOOK_BACK = 6
_FACTOR = 8.0
_SHARED_FACTOR = 2.0
_FLOOR = 5.0  # keeps the first few cases of an outbreak from counting as a multiple


def without_spikes(counts: Tensor, places: Places) -> Tensor:
    """Counts (time, site) with each spike made NaN, judged by earlier slices only.

    The slice before is part of the yardstick, so the second high report in a row is believed.
    """
    earlier = torch.cat([counts.new_full((LOOK_BACK, counts.shape[1]), torch.nan), counts[:-1]]).unfold(0, LOOK_BACK, 1)
    rise = counts / (torch.fmax(earlier.nanmedian(2).values, earlier[..., -1]) + _FLOOR)
    times, sites = (rise > _FACTOR).nonzero(as_tuple=True)
    around = rise[times[:, None], places.neighbours(5)[sites]]
    isolated = (around > _SHARED_FACTOR).sum(1) < 2
    return counts.index_put((times[isolated], sites[isolated]), counts.new_tensor(torch.nan))
