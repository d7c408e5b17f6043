"""What the manual names must exist, and what exists must be in its references."""

import inspect
import re
import tomllib
from urllib.parse import urlsplit

import pytest
from cogapp import Cog

import fieldcast
from docs.tables import COMMANDS, SECTIONS
from fieldcast.service.app import application
from fieldcast.service.limits import LIMITS
from tests.docs.pages import PAGES, ROOT, anchors, inline_code, links

PACKAGES = ("data_schemas", "forecasting", "pipelines", "fieldcast")


def under(page, heading):
    return PAGES[page].read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for link in map(urlsplit, links(page)):
        target = page.parent / (link.path or page.name)
        assert link.scheme or (target.exists() and (not link.fragment or link.fragment in anchors(target))), link


def test_the_readme_leads_to_every_page_and_every_picture_is_shown():
    assert set(ROOT.glob("docs/*.md")) <= {ROOT / link for link in links(PAGES["README"])}
    assert set(ROOT.glob("docs/pictures/*.png")) <= {
        page.parent / link for page in PAGES.values() for link in links(page)
    }


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_commands_settings_and_paths_in_the_text_exist(page):
    for code in inline_code(page):
        if found := re.match(r"fieldcast (\w+)", code):
            assert set(re.findall(r"--[\w-]+", code)) <= set(COMMANDS[found[1]]._option_string_actions), code
        if found := re.fullmatch(rf"(?:--set )?({'|'.join(SECTIONS)})\.(\w+)(=.*)?", code):
            section, name = found[1], found[2]
            assert name in SECTIONS[section].model_fields or hasattr(fieldcast.Forecast, name) or name == "py", code
        if re.fullmatch(rf"({'|'.join(PACKAGES)}|benchmarks|deploy|docs|examples|tests|\.ci)/[\w/-]*(\w\.\w+)?", code):
            assert (ROOT / code).exists(), code
        if found := re.match(r"python -m (benchmarks\.[\w.]+)", code):
            assert (ROOT / f"{found[1].replace('.', '/')}.py").exists(), code


def test_the_extras_that_are_named_exist():
    named = {name for page in PAGES.values() for name in re.findall(r'"\.\[(\w+)\]"', page.read_text())}
    assert named and named <= set(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    )


@pytest.mark.parametrize("page", ["settings", "commands"])
def test_the_tables_are_those_of_the_schema_and_the_parser(page):
    assert Cog().main(["cog", "-I", str(ROOT / "docs"), "--check", str(PAGES[page])]) == 0, "run `make docs`"


def test_every_setting_and_command_is_under_its_heading():
    for name, section in SECTIONS.items():
        assert all(f"`{key}`" in under("settings", name) for key in section.model_fields), name
    for name, parser in COMMANDS.items():
        assert f"`fieldcast {name} " in under("commands", name)
        assert all(key in under("commands", name) for key in parser._option_string_actions.keys() - {"-h", "--help"})


@pytest.mark.parametrize("kind", ["Project", "Forecast", "Selection"])
def test_the_api_page_names_all_that_is_public(kind):
    table = PAGES["api"].read_text().partition(f"| `{kind}.` |")[2].partition("\n\n")[0]
    named = {name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)", row.split("|")[1])}
    members = inspect.getmembers(getattr(fieldcast, kind), lambda it: inspect.isfunction(it) or hasattr(it, "fget"))
    assert {name for name, _ in members if not name.startswith("_")} <= named


def test_the_api_page_names_every_address_parameter_and_limit():
    text = under("api", "HTTP")
    for path, methods in application([]).openapi()["paths"].items():
        if "/view/" not in path:
            spelt = path.replace("{project}", "P").replace("{forecast}", "F").replace("{ids}", "ID")
            assert f"`{spelt}`" in text or f"`{spelt.replace('/projects/P/forecasts', '…')}`" in text, path
            parameters = [each for method in methods.values() for each in method.get("parameters", [])]
            assert all(f"`{each['name']}`" in text for each in parameters if each["in"] == "query"), path
    assert all(re.search(rf"\| {what}.* \| {most:,} \|", text) for what, most in LIMITS.items())


def test_the_map_of_the_code_has_every_package():
    packages = {
        f"{path.parent.relative_to(ROOT)}/" for name in PACKAGES for path in ROOT.glob(f"{name}/**/__init__.py")
    }
    assert packages <= set(inline_code(PAGES["code"]))
