"""Answers against the same sums done by hand on known members."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr

from data_schemas import forecasts
from data_schemas.errors import InputError
from pipelines.estimates import file as files
from pipelines.estimates.estimate import answer
from pipelines.estimates.file import ForecastFile, open_forecast
from pipelines.estimates.members import Members
from pipelines.estimates.monte_carlo import quantiles_of
from pipelines.estimates.places import Everywhere, Named, Point, Region
from pipelines.estimates.question import Question
from pipelines.estimates.setting import Setting
from pipelines.forecast import forecasts_of
from tests.forecast_files import LEVELS, publish
from tests.input_files import boundaries, cases, gauges, grid, make_project, save

WIDE = 70  # columns: more than one chunk
SEA = [WIDE + 1, WIDE + 2]


def estimate(file, places, question=None, members=None):
    return answer(Setting.of(file, places, question or Question()), members or Members.stored(file))


def published(folder, content, *arguments, districts=None, **options):
    project = make_project(
        save(content, folder / ("in.nc" if isinstance(content, xr.Dataset) else "in.csv")), districts=districts
    )
    members = publish(project, *arguments, **options)
    return SimpleNamespace(file=open_forecast(forecasts_of(project).latest()), members=members)


@pytest.fixture(scope="module")
def rain(tmp_path_factory):
    return published(tmp_path_factory.mktemp("rain"), grid(shape=(3, WIDE)), absent=SEA)


@pytest.fixture(scope="module")
def malaria(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("malaria"), cases()
    table["population"] = table["district_id"].map({"01": 1000, "02": 3000})
    return published(folder, table, (0, 1, 2), districts=save(boundaries(), folder / "map.geojson"))


def measured(file, place, **asked):
    setting = Setting.of(file, [place], Question(**asked))
    return setting.statistic.of_members(setting.areas, Members.stored(file))[0].T


def test_a_point_has_the_files_own_figures_and_reads_no_member(rain):
    found = estimate(rain.file, [Point(30.31, 10.19)], members=Members(50, None))
    with xr.open_dataset(rain.file.path) as file:
        cell = file.isel(lat=2, lon=3).load()
    assert [str(period) for period in found.periods] == ["1", "2", "3", "1..3"]
    assert found.periods[-1][2:] == ("2020-01-07", "2020-01-10") and found.units == "mm" and found.members == [400]
    for figure, name in (("quantiles", "quantile"), ("exceedance", "exceedance")):
        values, errors = (found.summary.arrays()[key][0] for key in (figure, f"{figure}_error"))
        assert values == pytest.approx(np.vstack([cell[f"precipitation_{name}"], cell[f"precipitation_total_{name}"]]))
        assert not errors[:3].any() and errors[3].all()
    assert found.summary.mean[0, -1] == pytest.approx(cell["precipitation_mean"].sum())


def test_what_the_maps_lack_comes_from_the_members(rain):
    found = estimate(rain.file, [Point(30, 10)], Question(leads=2, thresholds=[7])).summary
    total = rain.members[:50, :2, 0].sum(1)
    assert found.quantiles[0, -1] == pytest.approx(quantiles_of(total, LEVELS))
    assert found.exceedance[0, -1] == (total > 7).mean() and not found.quantiles_error[0, :2].any()


@pytest.mark.parametrize("piece", [256, 2])
def test_each_statistic_over_a_box_of_whole_and_half_cells(rain, monkeypatch, piece):
    monkeypatch.setattr(files, "_PIECE", piece)
    box = Region.box(36.2, 9.95, 36.55, 10.05)
    values = rain.members[:50, 1:, 62:66]
    span = np.concatenate([values, values.sum(1, keepdims=True)], 1)
    km2 = 121.27 * np.array([0.5, 1, 1, 1])  # A tenth of a degree each way, at 10° north.
    expected = {
        "mean": span @ km2 / km2.sum(),
        "total": span @ km2 * 1000,
        "maximum": span.max(2),
        "peak": np.c_[values.max(2), values.max((1, 2))],
    }
    for statistic, known in expected.items():
        assert measured(rain.file, box, statistic=statistic, leads="2..3") == pytest.approx(known, rel=1e-4)
    assert measured(rain.file, box, above=6, leads="2..3") == pytest.approx((span > 6) @ km2, rel=1e-4)


def test_the_mean_of_a_total_is_exact_and_its_interval_is_not(rain):
    found = estimate(rain.file, [Region.box(29.95, 9.95, 30.25, 10.05)]).summary
    assert found.mean[0, -1] == pytest.approx(rain.members[:, :, :3].sum(1).mean())
    assert not found.mean_error.any() and found.quantiles_error.all()


def test_a_cell_that_is_only_grazed_does_not_decide_the_maximum(rain):
    assert (
        measured(rain.file, Region.box(29.95, 9.95, 30.0501, 10.05), statistic="peak")[:, 0] == rain.members[:50, 0, 0]
    ).all()


@pytest.mark.parametrize("asked", [{}, {"statistic": "total"}, {"statistic": "maximum"}, {"above": 0}])
def test_all_missing_is_missing_and_partly_missing_says_how_much(rain, asked):
    sea, coast = Region.box(30.05, 10.05, 30.25, 10.15), Region.box(30.05, 10.05, 30.35, 10.15)
    found = estimate(rain.file, [sea, coast, Point(30.3, 10.1), Point(30.1, 10.1), Point(0, 0)], Question(**asked))
    assert found.covered == pytest.approx([0, 1 / 3, 1, 0, 0])
    assert all(np.isnan(values[[0, 3, 4]]).all() for values in found.summary.arrays().values())
    assert found.summary.mean[1] == pytest.approx(found.summary.mean[2]) and np.isfinite(found.summary.mean[1]).all()


def test_cases_add_up_and_leave_lead_0_out_unless_asked(malaria):
    both, own = Named(("Abim", "sao tome")), malaria.members[:50, :, :2].sum(2)
    assert (measured(malaria.file, both) == np.c_[own, own[:, 1:].sum(1)]).all()
    assert (measured(malaria.file, both, leads="0..2")[:, -1] == own.sum(1)).all()
    assert measured(malaria.file, both, leads=0).shape == (50, 1)
    half = measured(malaria.file, Region.box(30, 1, 31.5, 2), leads=1)[:, 0]
    assert half == pytest.approx(malaria.members[:50, 1] @ [1, 0.5, 0])


def test_incidence_is_of_the_districts_that_have_a_population(malaria):
    assert measured(malaria.file, Everywhere(), per=1000)[:, 1] == pytest.approx(malaria.members[:50, 1, :2].sum(1) / 4)
    places = [Everywhere(), Named(("02",)), Named(("Zombo",))]
    found = estimate(malaria.file, places, Question("incidence"))
    assert found.covered == pytest.approx([2 / 3, 1, 0]) and found.units == "cases per 100,000 people"
    assert found.places == ["everywhere", "02", "10"] and found.names[1] == "São Tomé"
    assert found.summary.quantiles[1] == pytest.approx(estimate(malaria.file, places).summary.quantiles[1] * 100 / 3)


def test_temperature_is_averaged_over_the_leads_and_has_no_total(tmp_path):
    heat = published(tmp_path, grid(name="tas", units="K"))
    assert measured(heat.file, Point(30, 10))[:, -1] == pytest.approx(heat.members[:50, :, 0].mean(1))
    median = estimate(heat.file, [Point(30, 10)]).summary.quantiles[0, -1, 2]
    assert median == pytest.approx(np.median(heat.members[:, :, 0].mean(1)), abs=0.2)
    with pytest.raises(InputError, match="does not add up"):
        estimate(heat.file, [Point(30, 10)], Question("total"))


def test_between_stations_the_answer_is_that_of_their_map(tmp_path):
    file = published(tmp_path, gauges()).file
    found = estimate(file, [Point(30.2501, 1.5), Named(("7",)), Point(31, 1.7), Region.box(30.5, 1.4, 31.2, 2)])
    with xr.open_dataset(file.path) as stored:
        station = stored["precipitation_mean"].sel(station="007").values
        cell = stored["precipitation_grid_mean"].sel(grid_lon=31, grid_lat=1.7, method="nearest").values
    assert found.places[:2] == ["007", "007"] and (found.covered == 1).all()
    assert found.summary.mean[:3, :3] == pytest.approx(np.stack([station, station, cell]))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"leads": 4}, r"leads 1\.\.3"),
        ({"leads": "3..2"}, "FIRST"),
        ({"leads": 0}, "leads 1"),
        ({"levels": [95]}, "between 0 and 1"),
        ({"thresholds": [float("nan")]}, "not a threshold"),
        ({"statistic": "sum"}, "Choose from total"),
        ({"statistic": "area-above"}, "go together"),
        ({"statistic": "mean", "per": 1000}, "for incidence"),
        ({"per": 1000}, "needs cases"),
    ],
)
def test_a_question_without_an_answer_is_refused(rain, asked, message):
    with pytest.raises(InputError, match=message):
        estimate(rain.file, [Point(30, 10)], Question(**asked))


def test_too_many_values_are_refused_before_any_is_drawn(rain):
    with pytest.raises(InputError, match="limit of 100,000,000"):
        estimate(rain.file, [Everywhere()] * 300, members=Members(100_000, None))


def test_threads_may_open_read_and_drop_files_at_once(rain):
    def read(seed):
        sites = np.random.default_rng(seed).permutation(3 * WIDE)[:20]
        found = (rain.file if seed % 2 else ForecastFile(rain.file.path)).read(forecasts.MEMBERS, sites)
        return np.array_equal(found, rain.members[:50, :, sites].swapaxes(0, 1), equal_nan=True)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read, range(48)))


@pytest.mark.parametrize("asked", [{}, {"statistic": "maximum"}, {"above": 9}])
def test_places_that_overlap_get_together_what_each_gets_alone(rain, asked):
    boxes = [Region.box(29.9, 9.9, 30 + 0.04 * step, 10.13) for step in range(1, 9)]
    places = [*boxes, Point(0, 0), Point(30, 10), *boxes[::-1]]
    setting = Setting.of(rain.file, places, Question(**asked))
    together = setting.statistic.of_members(setting.areas, Members.stored(rain.file))
    for area, found in zip(setting.areas, together, strict=True):
        alone = setting.statistic.of_members([area], Members.stored(rain.file))[0]
        np.testing.assert_allclose(found, alone)
        assert np.isnan(found).all() == (not area.sites.size)


def test_sites_are_read_in_the_order_asked_for(rain):
    every = rain.file.read(forecasts.MEAN, np.arange(rain.file.site_count))
    for sites in ([], [11, 0], [2, 1, 0, 1]):
        np.testing.assert_array_equal(rain.file.read(forecasts.MEAN, np.array(sites, int)), every[:, sites])
