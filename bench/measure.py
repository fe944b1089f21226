"""What every suite needs: its arguments, timed programs, interleaved rounds and tables."""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Timing:
    """The time that a program reports for its own work, and the peak memory of its process."""

    seconds: float
    peak_mb: float
    # All that the program printed.
    report: Mapping[str, Any]


@dataclass(frozen=True)
class Setup:
    """The arguments that `bench/run` gives a suite."""

    binary: Path
    work: Path
    quick: bool

    @staticmethod
    def parse() -> "Setup":
        parser = argparse.ArgumentParser()
        parser.add_argument("binary", type=Path, help="the release build of tidemill")
        parser.add_argument("work", type=Path, help="a folder for inputs and outputs")
        parser.add_argument("--quick", action="store_true", help="fewer and smaller runs")
        return Setup(**vars(parser.parse_args()))

    def tidemill(self, graph: Path, threads: int, *options: object, **parameters: object) -> Timing:
        settings = [
            word for pair in parameters.items() for word in ("--set", "{}={}".format(*pair))
        ]
        return timed(self.binary, "run", graph, *settings, *options, "--threads", threads, "--json")


def timed(*command: object) -> Timing:
    """Run a program that prints a JSON object with `seconds`."""
    words = [str(word) for word in command]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        assert process.stdout
        printed = process.stdout.read()
        # Unlike Popen.wait, this gives the memory of one child.
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"exit status {process.returncode}: {' '.join(words)}")
    unit = 1 if sys.platform == "darwin" else 1024
    report = json.loads(printed)
    return Timing(report["seconds"], usage.ru_maxrss * unit / 1e6, report)


def interleave(rounds: int, programs: Mapping[str, Callable[[], float]]) -> dict[str, float]:
    """The median result of each program. They take turns, so that all feel a change in load."""
    results: dict[str, list[float]] = {name: [] for name in programs}
    for _ in range(rounds):
        for name, program in programs.items():
            results[name].append(program())
    return {name: statistics.median(values) for name, values in results.items()}


def against(ratio: float, target: float) -> str:
    """A ratio beside the least that it should be."""
    return f"{ratio:.2f}x (target {target:g}x{'' if ratio >= target else ', MISSED'})"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a Markdown table whose columns line up."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("|", " | ".join(cells), "|", flush=True)
