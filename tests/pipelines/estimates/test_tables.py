import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.estimates.tables import aligned, csv_bytes, plain, rounded


def read(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-A1", "@SUM(1)", "\t=1", " =1"])
def test_a_name_is_never_a_formula_and_a_number_stays_a_number(text):
    assert read(csv_bytes(pd.DataFrame({"name": [text], "value": -1.5})))[1] == [f"'{text}", "-1.5"]


def test_text_survives_and_missing_is_empty():
    content = csv_bytes(pd.DataFrame({"a": ['São; "Tomé",\nx'], "b": np.nan, "c": None}))
    assert content.startswith(b"\xef\xbb\xbf") and read(content)[1] == ['São; "Tomé",\nx', "", ""]


def test_a_name_cannot_steer_the_terminal():
    assert aligned(["name", "n"], [["a\x1b[2J\n", "10"]]) == "name     n\na [2J   10"


def test_figures_lose_the_digits_that_float32_never_had_and_whole_numbers_none():
    values = np.array([np.float32(0.3), np.float32(-1.1e-5), 123456789012, 0, np.inf, np.nan], float)
    assert plain(rounded(values)) == [0.3, -1.1e-5, 123456789012, 0, None, None]


@given(st.floats(width=32, allow_nan=False, allow_infinity=False))
def test_rounding_keeps_seven_digits(value):
    assert rounded(np.array(value)) == pytest.approx(value, rel=5.1e-7, abs=0)
