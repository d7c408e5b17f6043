"""The scores of one forecast, as sums that add over forecasts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xarray as xr
from scoringrules import brier_score, crps_ensemble, quantile_score

from data_schemas.forecasts import leads_in_totals
from forecasting.ranks import covered, rank_shares

BLOCK_SIDE = 12
BINS = np.linspace(0, 1, 11)
# The median and the 50, 80, 90 and 95% intervals.
_INTERVAL_LEVELS = np.array([0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975])
_LAGS = (1, 4, 16)


@dataclass(frozen=True)
class Scorer:
    """Scores members (member, lead, site) against the truth (lead, site)."""

    leads: tuple[int, ...]
    thresholds: list[float]
    areas: np.ndarray  # (site,): the area that each site counts towards, or -1
    pairs: list[np.ndarray]  # for each lag, (2, pair) sites that far apart

    @classmethod
    def of(cls, shape: tuple[int, ...], leads: tuple[int, ...], thresholds: list[float]) -> Self:
        """On a grid, areas are whole blocks of 12×12 cells from the first corner; otherwise all sites are one."""
        sites = np.arange(np.prod(shape)).reshape(shape)
        if len(shape) == 1:
            return cls(leads, thresholds, np.zeros(shape, int), [])
        row, column = np.indices(shape) // BLOCK_SIDE
        rows, columns = np.maximum(np.array(shape) // BLOCK_SIDE, 1)
        areas = np.where((row < rows) & (column < columns), row * columns + column, -1).ravel()
        pairs = [
            np.hstack([[axis[:-lag].ravel(), axis[lag:].ravel()] for axis in (sites, sites.T)])
            for lag in _LAGS
            if lag < max(shape)
        ]
        return cls(leads, thresholds, areas, [pair[:, :: pair.shape[1] // 1500 + 1] for pair in pairs])

    def __call__(
        self, members: np.ndarray, truth: np.ndarray, log_score: np.ndarray | None = None, *, detailed: bool = True
    ) -> xr.Dataset:
        """Without `detailed`, only what a comparison needs: CRPS and coverage, of sites and of areas."""
        truth = np.where(np.isnan(members[0]), np.nan, truth)
        members = np.where(np.isnan(truth), np.nan, members)
        ahead = leads_in_totals(self.leads)
        area_members, area_truth = self._totals(members), self._totals(truth)
        sums = {
            **_core("", "lead", members, truth),
            **_core("area_", "lead", area_members, area_truth),
            **_core("total_", (), _sum(area_members[:, ahead], 1), _sum(area_truth[ahead], 0)),
        }
        if log_score is not None:
            sums["log_score"] = ("lead", log_score)
        if detailed:
            sums |= self._distribution(members, truth) | self._texture(members, truth)
        coordinates = {"lead": list(self.leads), "threshold": self.thresholds, "lag": list(_LAGS[: len(self.pairs)])}
        return xr.Dataset(sums, coordinates)

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """Sums (..., area) over the sites that were observed; NaN for an area with none."""
        order = np.argsort(self.areas, kind="stable")[(self.areas < 0).sum() :]
        starts = np.flatnonzero(np.diff(self.areas[order], prepend=-1))
        values = values[..., order]
        totals = np.add.reduceat(np.nan_to_num(values), starts, -1)
        return np.where(np.logical_or.reduceat(np.isfinite(values), starts, -1), totals, np.nan)

    def _distribution(self, members: np.ndarray, truth: np.ndarray) -> dict[str, tuple]:
        quantiles = np.sort(members, 0)[(_INTERVAL_LEVELS * len(members)).astype(int)]
        # Twice the mean quantile score is the weighted interval score (Bracher et al., 2021).
        losses = quantile_score(truth, quantiles, _INTERVAL_LEVELS[:, None, None], backend="numpy")
        seen, limits = np.isfinite(truth), np.array(self.thresholds, np.float32)[:, None, None]
        chance, passed = (members[:, None] > limits).mean(0), (truth > limits) * 1.0
        in_bin = (np.digitize(chance, BINS[1:-1])[:, None] == np.arange(len(BINS) - 1)[:, None, None]) & seen
        return {
            "interval_score": ("lead", np.nansum(2 * np.mean(losses, 0), -1)),
            "ranks": ("bin", np.nansum(rank_shares(members, truth, BINS), (1, 2))),
            "brier": (("threshold", "lead"), (brier_score(passed, chance, backend="numpy") * seen).sum(-1)),
            "bin_count": (("threshold", "bin"), in_bin.sum((2, 3))),
            "bin_chance": (("threshold", "bin"), np.einsum("tbls,tls->tb", in_bin, chance)),
            "bin_passed": (("threshold", "bin"), np.einsum("tbls,tls->tb", in_bin, passed)),
        }

    def _texture(self, members: np.ndarray, truth: np.ndarray) -> dict[str, tuple]:
        """Zeros, the variogram of order 1, and the variogram score of order 1/2 (Scheuerer and Hamill, 2015)."""
        count = min(truth.shape[1], 64)
        pairs = self.pairs or [np.array(np.triu_indices(count, 1)) * (truth.shape[1] // count)]
        drawn, real = ([np.abs(values[..., a] - values[..., b]) for a, b in pairs] for values in (members, truth))
        errors = np.hstack([(np.sqrt(m).mean(0) - np.sqrt(t)) ** 2 for m, t in zip(drawn, real, strict=True)])
        return {
            "member_zeros": ((), (members == 0).sum() / len(members)),
            "true_zeros": ((), (truth == 0).sum()),
            "member_variogram": ("lag", [np.nansum(m) / len(members) for m in drawn[: len(self.pairs)]]),
            "true_variogram": ("lag", [np.nansum(t) for t in real[: len(self.pairs)]]),
            "variogram_score": ("lead", np.nansum(errors, -1)),
            "variogram_count": ("lead", np.isfinite(errors).sum(-1)),
        }


def crps(members: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The fair ensemble CRPS (Ferro, 2014) of each value; for a single member, its absolute error."""
    # The probability-weighted moments give the fair form from one sort, rather than from all pairs.
    estimator = "pwm" if len(members) > 1 else "nrg"
    return crps_ensemble(truth.astype(float), members.astype(float), 0, estimator=estimator, backend="numpy")


def _sum(values: np.ndarray, axis: int) -> np.ndarray:
    return np.where(np.isfinite(values).any(axis), np.nansum(values, axis), np.nan)


def _core(prefix: str, dims: str | tuple[()], members: np.ndarray, truth: np.ndarray) -> dict[str, tuple]:
    """Sums over the last axis. A forecast is active where most members are not zero."""
    inside, active = covered(members, truth), np.isfinite(truth) & ((members != 0).mean(0) > 0.5)
    terms = {
        "count": np.isfinite(truth),
        "crps": crps(members, truth),
        "covered": inside,
        "active_count": active,
        "active_covered": inside * active,
    }
    return {prefix + name: (dims, np.nansum(values, -1, dtype=float)) for name, values in terms.items()}
