"""The viewer in real Chromium, which may reach nothing but the service."""

import io
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright
from tenacity import Retrying, stop_after_delay, wait_fixed

from pipelines.forecast import forecasts_of
from pipelines.project import Project

TOKEN = "a-token-for-these-tests"
KINDS = ("grid", "districts", "stations", "table", "unplaced")
PHONE = {"viewport": {"width": 360, "height": 720}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browse():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")

    @contextmanager
    def visit(address, name, **device):
        page, faults = browser.new_page(http_credentials={"username": "", "password": TOKEN}, **device), []
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(f"{address}/#project={name}")
        yield page
        page.close()
        assert not faults

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield visit


@pytest.fixture(scope="module")
def address(listening, project):
    with listening(*map(project, KINDS), token=TOKEN) as found:
        yield found


def eventually(check):
    Retrying(stop=stop_after_delay(120), wait=wait_fixed(0.2), reraise=True)(check)


def view_of(page):
    """The left, right, bottom and top of the map, in the plane."""
    return page.evaluate("""() => {
        const plot = Bokeh.documents.flatMap((each) => each.roots()).find((root) => root.toolbar.tools.length);
        return [plot.x_range, plot.y_range].flatMap((range) => [range.start, range.end]);
    }""")


def on_screen(page, x, y):
    page.locator("#map").scroll_into_view_if_needed()
    box, (left, right, bottom, top) = page.locator("#map").bounding_box(), view_of(page)
    return box["x"] + box["width"] * (x - left) / (right - left), box["y"] + box["height"] * (top - y) / (top - bottom)


def colour_at(page, x, y):
    picture = page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
    return to_hex(imread(io.BytesIO(picture))[0, 0, :3])


def test_a_grid_is_painted_and_clicked_cell_for_cell(browse, address, ask, stored):
    plane, layer = ask("grid", "/view/plane").json(), ask("grid", "/view/map", layer="member", time=2).json()
    member = stored("grid")["precipitation"][2, 0]
    row, column = map(int, np.unravel_index(member.values.argmax(), member.shape))
    with browse(address, "grid") as page:
        expect(page.locator("#legend figcaption")).to_have_text("Expected value (mm per hour)")
        page.get_by_role("button", name="Members").click()
        page.get_by_label("Lead").fill("2")
        expect(page.locator("#when")).to_contain_text("3 hours ahead")
        expect(page.locator("#legend figcaption")).to_have_text("Member 0 (mm per hour)")
        spot = on_screen(page, (column + 0.8) / 13 * plane["width"], (14 - row - 0.2) / 14 * plane["height"])
        darkest = np.digitize(member.max(), layer["breaks"])
        assert darkest > 0
        eventually(lambda: np.testing.assert_equal(colour_at(page, *spot), layer["colours"][darkest]))
        page.mouse.click(*on_screen(page, 5.5 / 13 * plane["width"], 2.5 / 14 * plane["height"]))
        expect(page.locator("#place-name")).to_have_text("48.900°N, 8.500°E")
        shown = [float(text) for text in page.locator("#numbers td:nth-child(2)").all_inner_texts()]
        np.testing.assert_allclose(shown, stored("grid")["precipitation_mean"][:, 11, 5], 0.05, 0.001)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download NetCDF").click()
        assert download.value.path().read_bytes() == ask("grid", ".nc").content

        # The same page goes on to other kinds of project.
        page.get_by_label("Project").select_option("unplaced")
        expect(page.locator("#legend figcaption")).to_have_text("Member 0 (K)")
        expect(page.locator("#place-name")).to_contain_text("x ")
        expect(page.locator("#total")).to_be_hidden()
        page.get_by_label("Project").select_option("table")
        page.locator("#tiles button", has_text="S02").click()
        expect(page.locator("#place-name")).to_have_text("S02")
        page.get_by_label("Project").select_option("stations")
        expect(page.locator("#place-name")).to_contain_text("G")
        stations = ask("stations", "/view/plane").json()
        page.mouse.click(*on_screen(page, stations["points"][0][6], stations["points"][1][6]))
        expect(page.locator("#place-name")).to_have_text(stations["names"][6])
        expect(page.locator("main .bk-Figure")).to_have_count(2)


def test_on_a_phone_districts_are_tapped_and_pinched_and_their_names_stay_text(browse, address, ask, odd_names):
    outline = ask("districts", "/view/plane").json()["outlines"][1][0][0]
    with browse(address, "districts", **PHONE) as page:
        expect(page.locator("#notice")).to_be_hidden()
        for tab, title in {"Uncertainty": "90% interval", "Exceedance": "more than", "Alerts": "epidemic"}.items():
            page.get_by_role("button", name=tab).tap()
            expect(page.locator("#legend figcaption")).to_contain_text(title)
        x, y = on_screen(page, *np.mean(outline, 1))
        page.touchscreen.tap(x, y)
        expect(page.locator("#place-name")).to_have_text(odd_names[1])
        expect(page.locator("#chart-key")).to_contain_text("Epidemic threshold")
        expect(page.locator("#numbers th").last).to_have_text("Chance above it")

        before, touch = view_of(page), page.context.new_cdp_session(page)
        for kind, apart in (("touchStart", 10), *(("touchMove", apart) for apart in (20, 30, 40))):
            fingers = [{"x": 180 + side * apart, "y": y} for side in (-1, 1)]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        eventually(lambda: np.testing.assert_array_less(np.ptp(view_of(page)[:2]), 0.95 * np.ptp(before[:2])))

        expect(page.locator("#alerts tbody tr")).to_have_count(60)
        page.locator("#alerts").get_by_role("button", name=odd_names[0]).tap()
        expect(page.locator("#place-name")).to_have_text(odd_names[0])
        assert page.locator("main img").count() == 0 and page.title() == "Forecast of cases: districts"
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_open_page_shows_a_forecast_when_it_is_published(browse, listening, copy_of):
    folder = copy_of("table")
    store, aside = forecasts_of(Project.open(folder)), (folder / "store").rename(folder / "aside")
    with listening(folder) as address, browse(address, "table") as page:
        expect(page.locator("#notice")).to_contain_text("no forecast yet")
        aside.rename(folder / "store")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        expect(page.locator("#notice")).to_be_hidden()
        expect(page.locator("#download")).to_have_attribute("href", re.compile(store.latest().stem))
        expect(page.locator("#coverage")).to_contain_text("No forecast has been verified yet")
