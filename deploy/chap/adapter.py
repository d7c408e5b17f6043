"""Fieldcast as an external model of CHAP. The "model" that CHAP keeps between the two calls is a project's folder."""

import argparse
import inspect
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import yaml

import fieldcast
from data_schemas.calendars import STANDARD, to_seconds
from data_schemas.errors import InputError, listing
from data_schemas.observations import step_of
from data_schemas.settings import MAX_LEAD
from pipelines.initialise import initialise
from pipelines.on_demand import newest_history
from pipelines.project import Project
from pipelines.project_file import FILE_NAME
from pipelines.readers.spelling import folded
from pipelines.readers.tables.files import read_table_file
from pipelines.readers.tables.period_texts import parse_periods
from pipelines.readers.tables.time_columns import named_column
from pipelines.serving import train_to_serve
from pipelines.settings_file import write_settings
from pipelines.store.files import replacing

TABLE = "chap.csv"
POLYGONS = "polygons.geojson"  # Naming it in MLproject would make CHAP refuse data that has none.
COLUMNS = {"variable": "disease_cases", "time_columns": "time_period", "place_column": "location"}
KEYS = ("time_period", "location")
SAMPLES = 1000


def train(train_data: Path, model: Path, model_config: Path) -> None:
    config = yaml.safe_load(model_config.read_text(encoding="utf-8")) or {}
    options = config.get("user_option_values") or {}
    settings = {f"data.{role}": column for role, column in COLUMNS.items()} | {
        "data.kind": "cases",
        "data.absent_rows": "missing",
        "data.covariates": config.get("additional_continuous_covariates") or [],
        "forecast.leads": config.get("prediction_length"),
        "forecast.members": options.get("samples", SAMPLES),
        "model.name": options.get("model"),
        "model.steps": options.get("steps") or None,
    }
    if (model / TABLE).exists():  # CHAP trains again under the same name.
        shutil.rmtree(model)
    model.mkdir()
    shutil.copyfile(train_data, model / TABLE)
    if (polygons := train_data.with_name(POLYGONS)).exists():
        settings["districts.file"] = str(shutil.copyfile(polygons, model / POLYGONS))
    chosen = {key: value for key, value in settings.items() if value is not None}
    print(initialise(model, [str(model / TABLE)], overrides=chosen))
    train_to_serve(newest_history(Project.open(model)))


def predict(model: Path, historic_data: Path, future_data: Path, out_file: Path) -> None:
    project = Project.open(model)
    table = read_table_file(future_data)[0]
    wanted = pd.DataFrame({key: table.cells[named_column(table, key, "CHAP")].tolist() for key in KEYS})
    with project.writing():
        shutil.copyfile(historic_data, model / TABLE)
        observations = newest_history(project).observations
        leads = _leads(wanted["time_period"], project, observations, future_data)
        sites = _sites(wanted["location"], observations, future_data)
        if leads.max() > max(project.settings.forecast.lead_steps):  # The forecast then trains for these leads.
            forecast = project.settings.forecast.model_copy(update={"leads": int(leads.max())})
            settings = project.settings.model_copy(update={"forecast": forecast})
            write_settings(model / FILE_NAME, settings, "A Fieldcast project, made by CHAP.")
        members = fieldcast.open(model).forecast().to_dataset()["cases"].values
    samples = pd.DataFrame(members[leads - 1, :, sites].astype(np.int64)).add_prefix("sample_")
    with replacing(out_file) as partial:
        pd.concat([wanted, samples], axis=1).to_csv(partial, index=False)


def _leads(periods: pd.Series, project: Project, observations: xr.Dataset, where: Path) -> np.ndarray:
    """Counted from the last period with reports, which may be earlier than the last one of the history."""
    codes, texts = pd.factorize(periods)
    last = to_seconds(observations["time_bounds"].values[-1, :1])
    starts = pd.Index(step_of(observations).advance(last, np.arange(1, MAX_LEAD + 1), STANDARD))
    leads = 1 + starts.get_indexer(parse_periods(pd.Series(texts), project.settings.data).seconds)
    if not leads.all():
        raise InputError(
            f"{where}: {listing(texts[leads == 0])} are not among the {MAX_LEAD} periods after the last one with "
            "reports. Ask for periods that follow the history."
        )
    return leads[codes]


def _sites(locations: pd.Series, observations: xr.Dataset, where: Path) -> np.ndarray:
    ids = observations[observations["cases"].dims[1]].values
    known = {spelling(each): site for spelling in (folded, str) for site, each in enumerate(ids)}
    sites = {location: known.get(location, known.get(folded(location))) for location in locations.unique()}
    if unknown := [location for location, site in sites.items() if site is None]:
        raise InputError(
            f"{where}: {listing(unknown)} are not in the history, or are totals of other locations. Leave them out."
        )
    return locations.map(sites).to_numpy(int)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    entry_points = parser.add_subparsers(required=True)
    for function in (train, predict):
        entry_point = entry_points.add_parser(function.__name__)
        entry_point.set_defaults(function=function)
        for name in inspect.signature(function).parameters:
            entry_point.add_argument(name, type=Path)
    arguments = vars(parser.parse_args())
    try:
        arguments.pop("function")(**arguments)
    except (InputError, OSError, yaml.YAMLError) as fault:
        parser.exit(2, f"{fault}\n")


if __name__ == "__main__":
    main()
