import numpy as np
import pytest
from numpy.testing import assert_allclose

from data_schemas.errors import InputError
from tests.covariate_files import on_districts, series
from tests.input_files import cases, observed, save

NAN = np.nan


def weekly(dataset, folder, **options):
    return observed(on_districts(save(dataset, folder / "extra.nc"), folder, accumulation="none", **options))["extra"]


def test_days_are_summed_and_a_week_with_any_missing_is_unknown(tmp_path):
    rain = np.arange(40.0)
    rain[20] = NAN
    found = weekly(series(rain, "2020-12-09"), tmp_path)
    assert_allclose(found[:, 1], [NAN, 56, 105, NAN, 203, 252, NAN, NAN], rtol=1e-6)
    assert found.attrs["units"] == "mm"


def test_other_variables_are_averaged(tmp_path):
    found = weekly(series(np.arange(14.0) - 9, name="t2m", units="degC"), tmp_path)
    assert_allclose(found[:3, 0], [-6, 1, NAN], rtol=1e-6)
    assert found.attrs["units"] == "degC"


def test_months_have_their_own_lengths(tmp_path):
    found = weekly(series(np.ones(90), "2020-12-01"), tmp_path, table=cases(4, step="MS", start="2020-12-01"))
    assert_allclose(found[:, 2], [31, 31, 28, NAN], rtol=1e-6)


def test_a_week_sees_only_the_last_month_to_have_ended(tmp_path):
    found = weekly(series([30.0, 62, 93, 112], "2020-11-01", "MS"), tmp_path)
    # The fourth week ends on 4 January, and the eighth just as January does.
    assert_allclose(found[:, 0], [7, 7, 7, 14, 14, 14, 14, 21], rtol=1e-6)


def test_a_day_that_runs_past_the_end_of_a_week_belongs_to_the_next(tmp_path):
    rain = np.zeros(20)
    rain[7] = 5  # From Sunday 06:00 to Monday 06:00.
    assert_allclose(weekly(series(rain, "2020-12-06T06:00"), tmp_path)[:2, 0], [0, 5], rtol=1e-6)


def test_files_of_another_time_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"extra\.nc is a past grid.*2021-03-01.*no value.*2020-12-07 to 2021-01-25"):
        weekly(series(np.ones(30), "2021-03-01"), tmp_path)


def test_one_dated_slice_is_static_only_if_the_settings_say_so(tmp_path):
    with pytest.raises(InputError, match=r"one slice, dated 2021-01-30.*covariates\.extra\.role"):
        weekly(series([3.0], "2021-01-30", name="z"), tmp_path)
    assert_allclose(weekly(series([3.0], "2021-01-30", name="z"), tmp_path, role="static"), [3, 3, 3])
