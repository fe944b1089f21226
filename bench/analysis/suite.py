"""Times `check`, `throughput` and `buffers` as whole processes, and checks their answers."""

import csv
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from measure import Setup, against, interleave, print_table

DATA = Path(os.environ.get("SDF3_GRAPHS", Path(__file__).parents[3] / "shared/data/sdf3"))
DATA = DATA.resolve()
MEAN_TARGET, EACH_TARGET, FRONT_TARGET = 8, 3, 2
HARD, HARD_SECONDS = "agb5csdf/autogen2.xml", 20
LONG_FRONT, LONG_FRONT_BUDGET = "classic/mp3playback.xml", 25
PEER_LIMIT = 30
ALGORITHMS = {
    "throughput": ("KPeriodicThroughput", "throughput"),
    "buffers": ("ThroughputBufferingDSE", "buffersize"),
}
OURS = "Tidemill"
MODELS = Path(__file__).parents[2] / "examples/models"
MODEL_MS, LARGE_MS, ACTORS = 50, 2000, 100_000


@dataclass(frozen=True)
class Case:
    """A graph, and the seconds recorded for each peer; infinite where it did not finish."""

    graph: str
    kiter: float
    sdf3: float


THROUGHPUT = (
    Case("ib5csdf/Echo_sized.xml", kiter=3.3, sdf3=0.22),
    Case("ib5csdf/H264.xml", kiter=0.14, sdf3=1.5),
    Case("ib5csdf/H264_sized.xml", kiter=0.49, sdf3=0.12),
    Case("agb5csdf/autogen1.xml", kiter=73, sdf3=0.83),
    Case("agb5csdf/autogen4.xml", kiter=0.40, sdf3=float("inf")),
)
FRONTS = (
    Case("classic/h263decoder.xml", kiter=0.78, sdf3=0.08),
    Case("ib5csdf/BlackScholes.xml", kiter=0.017, sdf3=float("inf")),
)


class Suite:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.rounds = 3 if setup.quick else 15
        self.periods = {row["file"]: row["period"] for row in table("expected.tsv")}
        self.faults: list[str] = []

    def run(self) -> None:
        self.proofs()
        self.throughput()
        self.fronts()
        if not self.setup.quick:
            self.hard()
        if self.faults:
            sys.exit("\n".join(["\nWrong answers:", *self.faults]))
        print("\nTidemill's answers passed every check.")

    def proofs(self) -> None:
        graphs = {}
        for path in [MODELS / "vc1.flow", *sorted(MODELS.glob("cycle-*.flow"))]:
            text = path.read_text()
            graphs[path.stem] = text, MODEL_MS
            graphs[f"{path.stem}, wide"] = re.sub(r"\.\.=\d+", "..=1_000_000", text), MODEL_MS
        actors = "actor " + ", ".join(f"A{index}" for index in range(ACTORS)) + "\n"
        for name, head, arrows, tail in (
            ("chain", "", ("-[2:3]->", "-[3:2]->"), ""),
            ("guarded chain", "flag b = A0\n", ("->", "->"), " when b"),
            ("parametric chain", "param p: 1..=1_000_000 = 2\n", ("-[p:1]->", "-[1:p]->"), ""),
        ):
            edges = (f"A{at - 1} {arrows[at % 2]} A{at}{tail}\n" for at in range(1, ACTORS))
            graphs[f"{name} of {ACTORS:,} actors"] = actors + head + "".join(edges), LARGE_MS

        rows, path = [], self.setup.work / "check.flow"
        for name, (text, target) in graphs.items():
            path.write_text(text)
            times = []
            for _ in range(3 if target == LARGE_MS else self.rounds):
                start = time.perf_counter()
                words = [str(self.setup.binary), "check", str(path), "--json"]
                result = subprocess.run(words, capture_output=True, check=False)
                times.append(1000 * (time.perf_counter() - start))
            verdict, taken = json.loads(result.stdout)["live"], statistics.median(times)
            self.expect(name, verdict in ("proved", "deadlock"), True)
            met = "" if taken < target else ", MISSED"
            rows.append([name, str(verdict), f"{taken:,.1f}", f"under {target:,}{met}"])
        title = "Milliseconds for `check`, as a whole process; wide ranges end at 1,000,000"
        print_table(title, ["graph", "verdict", OURS, "target"], rows)

    def throughput(self) -> None:
        rows, ratios = [], []
        for case in THROUGHPUT:
            self.expect(case.graph, self.period(case.graph), self.periods[case.graph])
            cells, ratio = self.compare("throughput", case)
            rows.append([*cells, against(ratio, EACH_TARGET)])
            ratios.append(ratio)
        mean = against(statistics.geometric_mean(ratios), MEAN_TARGET)
        report("throughput", [*rows, ["geometric mean", "", "", "", mean]])

    def fronts(self) -> None:
        rows = []
        for case in FRONTS:
            known = [row for row in table("pareto.tsv") if row["file"] == case.graph]
            front = self.answer("buffers", case.graph)["front"]
            self.expect(
                case.graph,
                [(point["total"], point["period"]) for point in front],
                [(int(row["total_capacity"]), row["period"]) for row in known],
            )
            cells, ratio = self.compare("buffers", case)
            rows.append([*cells, against(ratio, FRONT_TARGET)])
        report("buffers", rows)

    def hard(self) -> None:
        start = time.perf_counter()
        self.expect(HARD, self.period(HARD), self.periods[HARD])
        middle = time.perf_counter()
        found = self.answer("buffers", LONG_FRONT, "--budget", LONG_FRONT_BUDGET)
        end = time.perf_counter()

        front = found["front"]
        self.expect(LONG_FRONT, front[-1]["period"], self.periods[LONG_FRONT])
        for point in front:
            pairs = " ".join(f"{edge}={tokens}" for edge, tokens in point["capacities"].items())
            self.expect(LONG_FRONT, point["period"], self.period(LONG_FRONT, "--capacity", pairs))
        extent = "complete" if found["complete"] else f"exact below {found['exact_below']} tokens"
        met = "" if middle - start <= HARD_SECONDS else ", MISSED"
        rows = [
            [Path(HARD).stem, "throughput", f"{middle - start:.2f}", f"target {HARD_SECONDS}{met}"],
            [
                Path(LONG_FRONT).stem,
                "buffers",
                f"{end - middle:.2f}",
                f"{len(front)} points, {extent}",
            ],
        ]
        print_table("What neither peer finishes", ["graph", "command", "seconds", ""], rows)

    def peers(self, command: str, case: Case) -> dict[str, list[object]]:
        """The command line of each peer that is installed."""
        graph, (kiter, sdf3) = self.copy(case), ALGORITHMS[command]
        kind = "csdf" if "<csdf" in graph.read_text() else "sdf"
        peers: dict[str, list[object]] = {
            "Kiter": ["kiter", "-f", graph, "-a", kiter],
            "SDF3": [f"sdf3analysis-{kind}", "--graph", graph, "--algo", sdf3],
        }
        return {name: words for name, words in peers.items() if shutil.which(str(words[0]))}

    def compare(self, command: str, case: Case) -> tuple[list[str], float]:
        """The cells of a row, and Tidemill's speed against the faster peer."""
        peers = self.peers(command, case)
        recorded = {"Kiter": case.kiter, "SDF3": case.sdf3}
        programs: dict[str, Callable[[], float]] = {
            OURS: partial(seconds, self.words(command, case.graph))
        }
        times = {}
        for name, words in peers.items():
            # A peer that takes seconds is timed once.
            times[name] = seconds(words, PEER_LIMIT)
            if times[name] < 1:
                programs[name] = partial(seconds, words)
        times |= interleave(self.rounds, programs)
        cells = [Path(case.graph).stem, milliseconds(times[OURS])]
        for name, value in recorded.items():
            mark = "" if name in peers else " (recorded)"
            cells.append(milliseconds(times.setdefault(name, value)) + mark)
        return cells, min(times[name] for name in recorded) / times[OURS]

    def copy(self, case: Case) -> Path:
        """The graph without its schema, which SDF3 would download."""
        text = (DATA / case.graph).read_text()
        path = self.setup.work / Path(case.graph).name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(re.sub(r"""xsi:\w*[sS]chemaLocation\s*=\s*("[^"]*"|'[^']*')""", "", text))
        return path

    def words(self, command: str, graph: str, *options: object) -> list[object]:
        return [self.setup.binary, command, DATA / graph, *options, "--json"]

    def answer(self, command: str, graph: str, *options: object) -> dict[str, Any]:
        words = [str(word) for word in self.words(command, graph, *options)]
        return dict(json.loads(subprocess.run(words, stdout=subprocess.PIPE, check=True).stdout))

    def period(self, graph: str, *options: object) -> str:
        return str(self.answer("throughput", graph, *options)["period"])

    def expect(self, graph: str, found: object, known: object) -> None:
        if found != known:
            self.faults.append(f"{graph}: {found} in place of {known}")


def table(name: str) -> list[dict[str, str]]:
    with (DATA / name).open() as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def seconds(command: list[object], limit: float | None = None) -> float:
    """The wall time of a whole process. A limit makes it coarse, since Python then polls."""
    words = [str(word) for word in command]
    start = time.perf_counter()
    try:
        quiet = subprocess.DEVNULL
        subprocess.run(words, stdout=quiet, stderr=quiet, check=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return float("inf")
    return time.perf_counter() - start


def milliseconds(value: float) -> str:
    return "unfinished" if value == float("inf") else f"{1000 * value:,.1f}"


def report(command: str, rows: list[list[str]]) -> None:
    header = ["graph", OURS, "Kiter", "SDF3", "against the faster"]
    print_table(f"Milliseconds for `{command}`, as a whole process", header, rows)
    if any("recorded" in cell for row in rows for cell in row):
        print("\nA recorded time is not from this run, but from 2 cores of an AVX-512 EPYC.")


if __name__ == "__main__":
    arguments = Setup.parse()
    if (DATA / "expected.tsv").is_file():
        # Kiter may leave logs where it runs.
        os.chdir(arguments.work)
        Suite(arguments).run()
    elif "CI" in os.environ:
        sys.exit(f"No graphs in {DATA}")
    else:
        print(f"SKIPPED: no graphs in {DATA}; set SDF3_GRAPHS to their folder.")
