"""Keeping each covariate's snapshot up to date with its files and with the project's own observations."""

import math
from contextlib import ExitStack
from typing import Any

import xarray as xr

from data_schemas.errors import InputError
from pipelines.covariates.covariate import Covariate, reworded, speaking_of
from pipelines.readers.reading import Findings, Reading
from pipelines.store.files import fingerprint
from pipelines.store.manifest import Manifest, block_length
from pipelines.store.observations import ObservationStore
from pipelines.storing import form_of, write_slices

States = dict[str, dict[str, Any]]
"""What an ingest leaves for the next about each covariate."""

# A file of observations may gain these when it is written.
RESERVED = {"lon", "lat", "crs", "node", "part"}


def all_stored(covariates: list[Covariate], known: States) -> bool:
    return {each.name: each.inputs for each in covariates} == {name: state["inputs"] for name, state in known.items()}


def store_covariates(store: ObservationStore, snapshot: str, covariates: list[Covariate], known: States) -> States:
    """`snapshot` holds the project's own observations. Only what is new to a covariate is read."""
    if not covariates:
        return {}
    own, observations, states = store.manifest(snapshot), store.open(snapshot), {}
    taken = {*RESERVED, *observations.variables, *observations.dims}
    for covariate in covariates:
        state = states[covariate.name] = _update(store, covariate, own, observations, known.get(covariate.name, {}))
        if clash := taken.intersection(state["variables"]):
            raise InputError(f'covariates.{covariate.name}: the project already has "{clash.pop()}". Use another name.')
        taken.update(state["variables"])
    return states


def _update(
    store: ObservationStore, covariate: Covariate, own: Manifest, observations: xr.Dataset, before: dict[str, Any]
) -> dict[str, Any]:
    recipe = fingerprint([covariate.settings.chosen(), own.form.layout, own.form.timeline.to_json()])
    base = store.manifest(before["snapshot"]) if before.get("recipe") == recipe else None
    if base and before["inputs"] == covariate.inputs:
        if (base.first, base.last) == (own.first, own.last):
            return before
        if not base.form.attributes:
            return {**before, "snapshot": store.spanning(before["snapshot"], own.first, own.last)}
    # Imported here, so that a run with nothing to read does not load the libraries of geometry.
    from pipelines.covariates.reader import CovariateReader
    from pipelines.covariates.sites import Sites

    sites, findings = Sites.of(observations, tuple(own.form.space)), Findings()
    with speaking_of(covariate.name), ExitStack() as cleanup:
        reading, what = CovariateReader(covariate, sites, own, findings, cleanup).read(before["memo"] if base else {})
        if reading.attributes:
            manifest = write_slices(store, reading, base, block_length((len(reading.attributes), *reading.shape)))
        else:
            manifest = Manifest(form_of(reading, 1), store.no_blocks(), own.first, own.last)
        if not (coverage := _coverage(reading, manifest)):
            span = f"{reading.timeline.spell(own.first)} to {reading.timeline.spell(own.last)}"
            raise InputError(
                f"{next(iter(covariate.stamps))} is {what}, and has no value for any whole slice at the project's "
                f"sites from {span}. Give files of that place and time, or remove the covariate."
            )
    lines = [
        f"Covariate {covariate.name}: {what}; {coverage}.",
        *(reworded(line, covariate.name) for line in findings.lines()),
    ]
    return {
        "snapshot": store.save(manifest, reading.layout),
        "variables": list(reading.attributes) or [covariate.name],
        "recipe": recipe,
        "inputs": covariate.inputs,
        "report": "\n  ".join(lines),
        "memo": reading.memo,
    }


def _coverage(reading: Reading, manifest: Manifest) -> str | None:
    """None if it has no value at all."""
    sites = math.prod(reading.shape)
    if not reading.attributes:
        known = sum(int(values.count()) for values in reading.layout.data_vars.values())
        return f"known at {known:,} of {sites:,} sites" if known else None
    if not manifest.blocks.pages:
        return None
    slices = sum(last - first + 1 for first, last in manifest.blocks.observed)
    mean = manifest.blocks.values / max(slices, 1)
    lead = reading.attributes[reading.variable].get("lead")
    return (
        f"{'' if lead is None else f'lead {lead} is '}known in {slices:,} of {manifest.last - manifest.first + 1:,} "
        f"slices, at {mean:,.0f} of {sites:,} sites on average"
    )
