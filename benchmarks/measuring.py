"""Timing calls and commands."""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

# A process's peak memory starts at its parent's, so commands are started by this small one. It lets them allocate 4 GB.
_LAUNCHER = """
import os, resource, subprocess, sys, time
os.environ["MIMALLOC_ARENA_RESERVE"] = "32MiB"  # Else Arrow reserves a gigabyte, which counts though it is never used.
resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # the peak resident memory of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{0 if self.seconds > 20 else 2}f} s, {self.gigabytes:.1f} GB"


def command_cost(*arguments: object, folder: Path | None = None) -> Cost:
    """Of `fieldcast` with these arguments, in a process of its own."""
    command = [sys.executable, "-m", "fieldcast", *map(str, arguments)]
    printed = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], cwd=folder)
    return Cost(*map(float, printed.split()))


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one call that is not counted."""
    seconds = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def run_measures(description: str | None, measures: Mapping[str, Callable[..., Iterator[str]]], *folders: str) -> None:
    """A benchmark's command line. Each measure is given the `folders`, the last of which is made if need be."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    for folder in folders:
        parser.add_argument(folder, type=lambda text: Path(text).resolve())
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(measures))
    *paths, chosen = vars(parser.parse_args()).values()
    if unknown := set(chosen) - set(measures):
        parser.error(f"no such measure: {', '.join(unknown)}")
    paths[-1].mkdir(parents=True, exist_ok=True)
    for name in chosen or measures:
        for line in measures[name](*paths):
            print(f"{name}: {line}", flush=True)
