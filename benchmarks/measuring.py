"""Timing calls and commands."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # the peak resident memory of the largest process

    def __str__(self) -> str:
        return f"{self.seconds:.{0 if self.seconds > 20 else 2}f} s, {self.gigabytes:.1f} GB"


def command_cost(*arguments: object, folder: Path | None = None) -> Cost:
    """Of `fieldcast` with these arguments, in a process of its own."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "fieldcast", *map(str, arguments)], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1e6)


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
