"""A reader who types what a page says, with brief trainings, a free port and stand-ins for other servers."""

import logging
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

from fieldcast.cli import main
from tests.docs import sources
from tests.docs.pages import ROOT
from tests.servers import stand_in

BRIEFLY = ["--set", "model.steps=2"]


class Reader(ExitStack):
    """Works in the current folder. Leaving it stops the servers that were started."""

    def __init__(self, until):
        super().__init__()
        logging.getLogger("pipelines").handlers.clear()  # They write to an earlier test's standard error.
        self.until, self.names = until, {}
        self.variables = {name: value for name, value in os.environ.items() if not re.match("PREFECT|FIELDCAST", name)}
        self.variables["no_proxy"] = "127.0.0.1"
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    def python(self, code, where):
        exec(compile(re.sub(r"steps=\d+", "steps=2", code), where, "exec"), self.names)

    def shell(self, line, words):
        """What can, runs in this process: a new one would spend seconds on its imports."""
        addressed = set(re.findall(r"://([^/]+)", re.sub(sources.HOSTS, "", line)))
        assert addressed <= {"127.0.0.1:8000"}, f"tests stay on this machine: {line}"
        if re.search(sources.HOSTS, line):
            line, *words = (re.sub(sources.HOSTS, self._source.url, text) for text in (line, *words))
            words += ["--set", "source.until=2023-01-31"]  # Else the test would take longer every year.
        line = line.replace(":8000", f":{self.port}")
        match words:
            case ["fieldcast", "init", project, *_]:
                shutil.rmtree(project, ignore_errors=True)  # The page makes its own.
                assert main([*words[1:], *BRIEFLY]) == 0, line
            case ["fieldcast", "up" | "serve", *projects]:
                self._start(words, projects)
            case ["fieldcast", "run", *_]:  # Prefect keeps settings for the life of its process.
                subprocess.run([sys.executable, "-m", *words], check=True, env=self.variables)
            case ["fieldcast", *arguments]:
                assert main(arguments) == 0, line
            case ["python", script, *arguments]:
                with patch.object(sys, "argv", [script, *arguments]):
                    runpy.run_path(str(ROOT / script), run_name="__main__")
            case ["export", assignment]:
                self.enter_context(patch.dict(os.environ, [assignment.split("=", 1)]))
            case [assignment] if "=" in assignment:
                self.variables.update([line.split("=", 1)])
            case [program, *_] if program in ("curl", "cdo") and not shutil.which(program):
                print(f"{program} is not installed, so this was left out: {line}", file=sys.stderr)
            case _:
                line = re.sub("^curl ", "curl --fail-with-body --no-progress-meter ", line)
                subprocess.run(line, shell=True, check=True, env=self.variables)
        for option, path in pairwise(words):
            assert option not in ("--out", "-o", "--picture") or Path(path).stat().st_size, line

    @cached_property
    def _source(self):
        server = self.enter_context(stand_in())
        server.answer = sources.answer
        return server

    def _start(self, words, projects):
        server = subprocess.Popen([sys.executable, "-m", *words, "--port", str(self.port)], env=self.variables)
        self.callback(server.wait)
        self.callback(server.terminate)

        def ready():
            assert server.poll() is None, f"{words} ended"
            with socket.socket() as probe:
                listening = probe.connect_ex(("127.0.0.1", self.port)) == 0
            return listening and all(Path(name, "store/forecasts/latest.nc").exists() for name in projects)

        self.until(ready)
