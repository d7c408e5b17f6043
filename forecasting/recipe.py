"""Every choice that shapes a model, derived from its training data."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from forecasting.covariates import Scaling
from forecasting.drift import useful_speed
from forecasting.gaussian.budgets import budget as gaussian_budget
from forecasting.likelihoods import LIKELIHOODS, Likelihood, Units
from forecasting.series import Series, TooLittleData
from forecasting.supports import Cells

YEAR_DAYS = 365.2425
FEWEST_SLICES = 12
FEWEST_SITES = 30  # with this many, even one slice can be interpolated
RECALLED_VALUES = 30_000_000  # about the most that a forecast reads to know each site's usual level
LATENT = ("convlnp", "lnp", "attnlnp")
GAUSSIAN = ("gp", "sparse-gp", "deep-gp")
_STEPS = {"convcnp": 1000, "convlnp": 700, "cnp": 700, "lnp": 500, "attncnp": 300, "attnlnp": 300}
_SLICES_WITHOUT_EPIDEMICS = 60
_VALUES_TO_ENLARGE = 20_000_000
# A baseline is the same kind of distribution given less to go on: these context sets, and no neighbours.
BASELINE_CONTEXT = {"persistence": ("last",), "climatology": ("usual", "season")}


@dataclass(frozen=True)
class Recipe:
    name: str
    kind: str
    leads: tuple[int, ...]
    units: Units
    typical: float  # the mean encoded value, which stands in where nothing is known
    history: int  # recent slices that the network sees one by one
    period: float  # slices per year
    years: int  # earlier years that give a site its usual level; 0 for a record without seasons
    daily_cycle: bool
    speed: float  # cells that the field typically moves in a step; 0 if following it does not help
    simulated: float  # the share of training batches that are simulated storms or epidemics
    mirrored: bool  # whether training flips the raster, which keeps a network from memorising a small record
    covariates: dict[str, Scaling]
    widths: tuple[int, ...]  # channels at each level of the U-Net; none for a model without neighbours
    hidden: int  # width of each site's own path
    objective: str
    seeds: int
    steps: int
    batch: int
    seed: int
    rate: float = 4e-3
    decay: float = 0.05
    checks: int = 15  # looks at the held-out score in a full run
    regional: bool = False  # whether each district is told how its region and the whole country are doing
    gauges: bool = False  # whether the sites are readings of one field at points, and so stand in for each other
    sites: int = 1
    observed: int = 1  # values in the training data

    @property
    def likelihood(self) -> type[Likelihood]:
        return LIKELIHOODS[self.kind]

    @property
    def latent(self) -> bool:
        return (self.name in LATENT and bool(self.widths)) or self.name in GAUSSIAN[1:]

    @property
    def variational(self) -> bool:
        return self.latent and self.objective == "variational"

    @property
    def gaussian(self) -> bool:
        return self.name in GAUSSIAN

    @property
    def local(self) -> bool:
        """Whether only nearby cells bear on a cell's forecast, so that a grid can be cut into tiles."""
        return self.name in ("convcnp", "convlnp", *BASELINE_CONTEXT)

    @property
    def coordinates(self) -> int:
        """The channels of `Tasks.coordinates`."""
        return 2 + 4 * bool(self.years) + 2 * self.daily_cycle

    @property
    def motion(self) -> bool:
        return self.speed > 0

    @property
    def transient(self) -> bool:
        """Whether the record is a few passing storms, which say nothing lasting about any place or intensity."""
        return self.simulated > 0 and self.kind == "rain"

    def encode(self, values: torch.Tensor) -> torch.Tensor:
        return self.likelihood.encode(values, self.units)


def choose_recipe(
    series: Series, *, name: str, leads: tuple[int, ...], objective: str, steps: int | None, seed: int, sites: int = 0
) -> Recipe:
    """The defaults for a series in memory, which may be an excerpt of one with more `sites`."""
    sites = sites or series.support.sites
    seen = np.isfinite(series.values)
    slices, needed = int(seen.any(1).sum()), FEWEST_SLICES + max(leads)
    if slices < needed and (any(leads) or seen.any(0).sum() < FEWEST_SITES):
        raise TooLittleData(f"{slices} slices have observations, and leads up to {max(leads)} need at least {needed}")
    values = series.values[seen]
    sample = values[:: len(values) // 1_000_000 + 1]
    likelihood = LIKELIHOODS[series.kind]
    units = likelihood.units(sample)
    period = YEAR_DAYS / series.step_days
    seasonal = period >= 4 and len(series) >= 2 * period
    cells = int(np.prod(series.support.crop_shape))
    gridded = isinstance(series.support, Cells)
    spatial = name not in BASELINE_CONTEXT and cells > 1
    budget = _STEPS.get(name, 250)
    budget = min(budget, max(200, int(25 * len(values) ** 0.28)))
    speed = useful_speed(series, likelihood, units) if spatial and gridded and series.step_days <= 1 else 0.0
    districts = series.kind == "counts" and not gridded and name not in BASELINE_CONTEXT
    simulated = 0.0
    if districts and (slices < _SLICES_WITHOUT_EPIDEMICS or not seasonal):
        simulated = min(0.5, 25 / slices)
    if speed and series.kind == "rain" and not seasonal:
        simulated = min(0.5, 200 / max(int(((series.values > 0).sum(1) > 0.05 * seen.sum(1)).sum()), 1))
    regional = districts and not simulated
    fields = {} if name in BASELINE_CONTEXT else series.static | series.past | series.ahead
    recipe = Recipe(
        name=name,
        kind=series.kind,
        leads=leads,
        units=units,
        typical=float(likelihood.encode(torch.from_numpy(sample), units).mean()),
        history=4 if gridded else 8,
        period=period,
        years=int(np.clip(RECALLED_VALUES / (period * sites), 1, 30)) if seasonal else 0,
        daily_cycle=series.step_days < 1 and len(series) * series.step_days >= 28,
        speed=speed,
        simulated=simulated,
        mirrored=not (gridded and seasonal),
        covariates={name: scaling for name, field in fields.items() if (scaling := Scaling.of(field))},
        widths=() if not spatial else (16, 24, 32, 48) if gridded else (8, 16, 24),
        hidden=32 if gridded else 64,
        objective=objective,
        seeds=4 if gridded or name in BASELINE_CONTEXT else 6,
        steps=min(steps or budget, budget) if name in BASELINE_CONTEXT else steps or budget,
        batch=int(np.clip(28_000 // cells, 6, 16)) // (2 if regional else 1),
        seed=seed,
        regional=regional,
        gauges=not gridded and not likelihood.whole,
        sites=sites,
        observed=len(values),
    )
    if recipe.gaussian:
        recipe = replace(recipe, **gaussian_budget(name, series.support.crop_sites))
        return replace(recipe, steps=steps or recipe.steps)
    return recipe


def enlarged(recipe: Recipe, steps: int | None) -> Recipe:
    """For a GPU: a wider network, trained for longer, where a grid has the data to fill it."""
    if recipe.name not in ("convcnp", "convlnp") or len(recipe.widths) < 4 or recipe.observed < _VALUES_TO_ENLARGE:
        return recipe
    return replace(
        recipe, widths=(32, 48, 64, 96), hidden=64, batch=48, steps=steps or 3 * recipe.steps, rate=3e-3, checks=6
    )
