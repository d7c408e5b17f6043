"""Install the last commit into clean environments outside the checkout, and run the demo and the viewer in each.

.venv/bin/python .ci/check_install.py PYTHON [wheel] [git] [--installer "uv pip"] [--demo rain]

The wheel gets the newest versions of everything but torch, and the git URL those of requirements.lock. It needs
chromium on the PATH, and takes some minutes.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("data_schemas", "forecasting", "pipelines", "fieldcast")


def run(*command: object, **options) -> None:
    print("+", *command, flush=True)
    subprocess.run(list(map(str, command)), check=True, **options)


def built_wheel(clone: Path) -> Path:
    """By way of the sdist. Each must hold the packages' files, and besides those only its own description."""
    tracked = set(subprocess.check_output(["git", "ls-files", *PACKAGES], cwd=clone, text=True).split())
    run(sys.executable, "-m", "build", "-qq", clone)
    (sdist,), (wheel,) = clone.glob("dist/*.tar.gz"), clone.glob("dist/*.whl")
    with tarfile.open(sdist) as source, zipfile.ZipFile(wheel) as binary:
        in_sdist = {member.name.partition("/")[2] for member in source if member.isfile()}
        for names in (in_sdist, binary.namelist()):
            held = {name for name in names if "/" in name and "-info/" not in name}
            assert held == tracked, held ^ tracked
    return wheel


def check(folder: Path, requirement: str, constraints: Path, options: argparse.Namespace) -> None:
    """It works in a folder whose own modules have the names of Fieldcast's packages."""
    run(options.python, "-m", "venv", folder / "venv")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PREFECT"))}
    environment |= {"VIRTUAL_ENV": str(folder / "venv"), "PATH": f"{folder / 'venv/bin'}:{os.environ['PATH']}"}
    inside = {"cwd": folder, "env": environment}
    run(*shlex.split(options.installer), "install", "--quiet", "--constraint", constraints, requirement, **inside)
    (folder / "pipelines").mkdir()
    for own in ("forecasting.py", "pipelines/__init__.py"):
        (folder / own).write_text("raise SystemExit('the wrong module was imported')")
    run("python", "-m", "fieldcast", "demo", options.demo, "--out", "demo", **inside)
    run("python", "-c", "import fieldcast; print(fieldcast.open('demo').forecast())", **inside)
    serving = ["fieldcast", "serve", "demo", "--port", "0"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True, **inside) as service:
        try:
            look_at(service.stdout.readline().split()[-1])
        finally:
            service.terminate()


def look_at(address: str) -> None:
    """The viewer must draw its map and a clicked place's forecast, with no error and from the service alone."""
    expect.set_options(timeout=120_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((address, "data:")) or faults.append(request.url))
        page.goto(address)
        expect(page.locator("#legend figcaption")).not_to_be_empty()
        expect(page.locator("#map canvas").first).to_be_visible()
        page.locator("#map").click()
        expect(page.locator("#numbers td").first).to_be_visible()
        expect(page.locator("#chart canvas").first).to_be_visible()
        assert not faults, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="the interpreter to install for")
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="wheel or git (default: both)")
    parser.add_argument("--installer", default="pip")
    parser.add_argument("--demo", choices=["rain", "malaria"], default="malaria")
    options = parser.parse_args()
    for source in options.sources or ("wheel", "git"):
        with tempfile.TemporaryDirectory() as name:
            clone, folder = Path(name, "clone"), Path(name, "user")
            run("git", "clone", "--quiet", ROOT, clone)
            lock = clone / "requirements.lock"
            if source == "wheel":
                lock.write_text(next(pin for pin in lock.read_text().split() if pin.startswith("torch==")))
            check(folder, str(built_wheel(clone)) if source == "wheel" else f"git+{clone.as_uri()}", lock, options)
        print(f"OK: {source} on {options.python}", flush=True)


if __name__ == "__main__":
    main()
