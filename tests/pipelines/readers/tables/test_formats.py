"""One table, saved in the ways that people save it."""

import gzip

import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from data_schemas.errors import InputError
from data_schemas.limits import LIMITS
from tests.input_files import NAMES, cases, counts, days, read, save

TABLE = cases()


def assert_same_panel(found):
    assert list(found.data_vars) == ["cases"]
    assert_array_equal(found["cases"], counts(TABLE))
    assert days(found) == sorted(set(TABLE["date"]))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", "."), (",", ",")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    heading=st.sampled_from([str.upper, str.title, lambda name: f" {name.replace('_', ' ')} "]),
    date=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y", "%Y/%m/%d 00:00"]),
    title=st.sampled_from(["", "Weekly report\n\n", "Malaria, by district; provisional\nPrinted:,2021-03-04\n"]),
    footnote=st.sampled_from(["", "\n\n", "\nSource: Ministry of Health, 2021\n"]),
    index=st.booleans(),
)
def test_a_table_saved_another_way_gives_the_same_observations(
    tmp_path, dialect, encoding, line_end, heading, date, title, footnote, index
):
    heat = np.linspace(20.5, 30.25, len(TABLE)).round(2)
    table = TABLE.assign(date=pd.to_datetime(TABLE["date"]).dt.strftime(date), heat=heat).rename(columns=heading)
    text = title + table.to_csv(sep=dialect[0], decimal=dialect[1], index=index) + footnote
    found = read(save(text.replace("\n", line_end), tmp_path / "cases.csv", encoding=encoding))
    (covariate,) = set(found.data_vars) - {"cases"}
    assert_same_panel(found.drop_vars(covariate))
    assert_allclose(found[covariate].values.ravel(), heat, 1e-6)
    assert dict(zip(found["district"].values, found["district_name"].values, strict=True)) == NAMES


def test_gzip_workbook_and_parquet_give_the_same_panel(tmp_path):
    typed = TABLE.assign(date=pd.to_datetime(TABLE["date"]))
    typed.set_index(["district_id", "date"]).to_parquet(tmp_path / "cases.parquet")
    with pd.ExcelWriter(tmp_path / "cases.xlsx") as book:
        pd.DataFrame({"About": ["Counts", "Contact"], "": ["weekly", "us"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        typed[:12].to_excel(book, sheet_name="2020", startrow=3, startcol=1, index=False)
        typed[12:].to_excel(book, sheet_name="2021")
    for path in (tmp_path / "cases.parquet", tmp_path / "cases.xlsx", save(TABLE, tmp_path / "cases.csv.gz")):
        assert_same_panel(read(path))


def test_xls_and_ods_give_the_same_panel(tmp_path):
    typed = TABLE.assign(date=pd.to_datetime(TABLE["date"]))
    typed.to_excel(tmp_path / "cases.ods", engine="odf", index=False)
    book, date = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    sheet = book.add_sheet("cases")
    for (row, column), value in np.ndenumerate(np.vstack([typed.columns, typed.to_numpy(object)])):
        sheet.write(row, column, value, date if isinstance(value, pd.Timestamp) else xlwt.Style.default_style)
    book.save(tmp_path / "cases.xls")
    for name in ("cases.ods", "cases.xls"):
        assert_same_panel(read(tmp_path / name))


def test_dhis2_data_values_give_the_same_panel_unless_split_by_category(tmp_path):
    weeks = pd.to_datetime(TABLE["date"]).dt.strftime("%GW%V")
    values = [
        {"dataElement": "dxMalaria01", "period": week, "orgUnit": place, "value": str(count), "storedBy": "clerk"}
        for week, place, count in zip(weeks, TABLE["district_id"], TABLE["cases"], strict=True)
    ]
    assert_same_panel(read(save({"dataValues": values}, tmp_path / "values.json")))
    split = [{**value, "categoryOptionCombo": age} for value in values for age in ("under5", "over5")]
    with pytest.raises(InputError, match="splits each count by category"):
        read(save({"dataValues": split}, tmp_path / "split.json"))


def test_sheets_about_different_things_are_not_taken_for_revisions(tmp_path):
    with pd.ExcelWriter(tmp_path / "cases.xlsx") as book:
        TABLE.to_excel(book, sheet_name="malaria")
        TABLE.assign(cases=TABLE["cases"] // 9).to_excel(book, sheet_name="measles")
    with pytest.raises(InputError, match="different values for the same places and periods"):
        read(tmp_path / "cases.xlsx")


def test_dhis2_analytics_gives_the_element_asked_for_with_names(tmp_path):
    weeks = pd.to_datetime(TABLE["date"]).dt.strftime("%GW%V")
    rows = [
        ["dxMalaria01", w, place, f"{n}.0"]
        for w, place, n in zip(weeks, TABLE["district_id"], TABLE["cases"], strict=True)
    ]
    items = {key: {"name": name} for key, name in {**NAMES, "dxMalaria01": "Malaria", "dxMeasles01": "Measles"}.items()}
    reply = {"headers": [{"name": name} for name in ("dx", "pe", "ou", "value")], "metaData": {"items": items}}
    path = save({**reply, "rows": [*rows[::-1], ["dxMeasles01", "2021W1", "01", "3"]]}, tmp_path / "analytics.json")
    with pytest.raises(InputError, match=r'"Malaria", "Measles".*--variable'):
        read(path)
    for name in ("Malaria", "dxMalaria01"):
        found = read(path, variable=name)
        assert_same_panel(found)
        assert found["district_name"].values.tolist() == list(NAMES.values())


@pytest.mark.parametrize(("rows", "columns"), [("date", "name"), ("name", "date")])
def test_wide_tables_give_the_same_panel_without_their_totals(tmp_path, rows, columns):
    wide = TABLE.pivot_table("cases", rows, columns, "sum", margins=True, margins_name="Total")
    for corner in (rows, None):
        found = read(save(wide.rename_axis(corner), tmp_path / "wide.csv", index=True))
        assert_same_panel(found)
        assert found["district"].values.tolist() == list(NAMES.values())


def test_periods_across_beside_other_headings_with_digits(tmp_path):
    wide = TABLE.pivot(index="name", columns="date", values="cases").assign(orgunitlevel1="Uganda", pop2020=900)
    assert_same_panel(read(save(wide, tmp_path / "pivot.csv", index=True)))
    with pytest.raises(InputError, match='"2021-13-04" under'):
        read(save(wide.rename(columns={"2021-01-04": "2021-13-04"}), tmp_path / "pivot.csv", index=True))


def test_comments_and_hxl_tags_are_passed_over(tmp_path):
    header, rows = TABLE.to_csv(index=False).split("\n", 1)
    assert_same_panel(read(save(f"# a, b, c, d\n{header}\n#adm2+code,,#date,#affected\n{rows}", tmp_path / "a.csv")))


def test_states_whose_codes_look_like_other_headings_are_kept(tmp_path):
    codes = ["AL", "ID", "MO", "NO", "PE", "SE", "X"]
    wide = pd.DataFrame(np.random.default_rng(0).integers(0, 500, (8, 7)), columns=codes)
    found = read(save(wide.assign(date=TABLE["date"].unique()), tmp_path / "wide.csv"))
    assert found["district"].values.tolist() == codes


def test_a_row_for_each_month_with_a_column_for_each_day(tmp_path):
    head = "station;lat;lon;year;month;total;" + ";".join(f"day{day}" for day in range(1, 32))
    rows = ["A;-7,5;39,5;2021;2;42;" + "1,5;" * 28 + "888;888;888", "A;-7,5;39,5;2021;3;0;999" + ";0" * 30]
    found = read(save("\n".join([head, *rows]), tmp_path / "gauge.txt"))
    assert_array_equal(found["precipitation"][:, 0], [1.5] * 28 + [np.nan] + [0] * 30)


@pytest.mark.parametrize(
    ("texts", "separator", "values"),
    [
        (['"1,234"', "0", '"12,000"'], ",", [1234, 0, 12_000]),
        (["1 234", "0", "1'234'567"], ";", [1234, 0, 1_234_567]),
        (["1.234", "0", "1.234.567"], ";", [1234, 0, 1_234_567]),
        (["12.000", "0.000", "3.000"], ",", [12, 0, 3]),
        (["1e3", "NA", "0"], ",", [1000, np.nan, 0]),
    ],
)
def test_numbers_are_read_as_they_are_meant(tmp_path, texts, separator, values):
    lines = [f"2020-0{month}{separator}{text}" for month, text in enumerate(texts, 1)]
    assert_array_equal(
        read(save("\n".join([f"month{separator}cases", *lines]), tmp_path / "a.csv"))["cases"][:, 0], values
    )


def test_a_number_that_could_be_thousands_or_decimals_is_asked_about(tmp_path):
    path = save("month;cases\n2020-01;987\n2020-02;1.234\n", tmp_path / "cases.csv")
    with pytest.raises(InputError, match=r'row 3: "1\.234".*data\.decimal'):
        read(path)
    assert read(path, decimal=",")["cases"][1, 0] == 1234


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("district,date,cases\n", "no rows of data"),
        ("district,month,cases\nA,2020-01,1\nA,2020-02,l2\nA,2020-03,4\n", 'row 3: "l2" under "cases" is not a number'),
        ("month,A,B\n2020-01,1,2\n2020-02,3,?\n2020-03,4,5\n", r'row 3: "\?" under "B"'),
        ("district,month,cases\nA,2020-01,1\nA,2020-02,1,234\n", "row 3 has more cells"),
        ("district,month,cases\n" + "A,2020-01,1\n" * 300 + "A,2020-02,1,234\n", "line 302"),
        ("district,month,cases,cases\nA,2020-01,1,2\n", 'two columns are headed "cases"'),
        ("district,month,cases\nA,2020-01,1\n,2020-02,2\nA,2020-03,2\n", "row 3.*names no place"),
        ("district,month,cases,pop\nA,2020-01,123,900\nA,2020-02,12", "middle of row 3"),
        ("district,Week 01,Week 02\nA,1,2\nB,3,4\n", "one row for each place and period"),
    ],
    ids=range(10),
)
def test_a_faulty_table_is_refused_with_the_place_of_the_fault(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"cases\.csv.*{message}"):
        read(save(text, tmp_path / "cases.csv"))


@pytest.mark.parametrize("limit", ["rows", "columns", "places", "values in a table", "bytes once unpacked"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 2)
    (tmp_path / "cases.csv.gz").write_bytes(gzip.compress(TABLE.to_csv().encode()))
    with pytest.raises(InputError, match=f"{limit}, and the limit is 2"):
        read(tmp_path / "cases.csv.gz")


def test_a_lone_date_far_from_the_rest_does_not_become_the_origin(tmp_path):
    with pytest.raises(InputError, match="2120-12-09 is far from the rest"):
        read(save(cases(step="D").replace("2020-12-09", "2120-12-09"), tmp_path / "cases.csv"))


def test_a_mistyped_year_is_refused_before_the_gap_is_allocated(tmp_path):
    text = "station,lon,lat,time,rain\n" + "".join(
        f"A,1,2,{year}-01-01T00:0{i},0\n" for i, year in enumerate([2020] * 5 + [2200])
    )
    with pytest.raises(InputError, match=r"to 2200-01-01.*mistyped date"):
        read(save(text, tmp_path / "gauges.csv"))
