"""Times the table workloads and checks every result. README.md defines them.

This process imports no peer and holds no table, because a child starts with its parent's peak
memory.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from measure import Setup, Timing, against, interleave, print_table, timed

HERE = Path(__file__).parent
RINGS_TARGETS = {180_000: 2.5, 1_800_000: 3}
THREADS_TARGET, OPERATION_TARGET, CHAIN_TARGET = 1.8, 0.7, 1
OVERHEAD_ROWS, MAX_OVERHEAD = 18_000, 0.05
# The peer, its algorithm, and how many k-means run at once on the two cores.
RINGS_PEERS = {
    "scikit-learn, Lloyd": ("sklearn", "lloyd", 2),
    "scikit-learn, Lloyd, inner threads": ("sklearn", "lloyd", 1),
    "scikit-learn, Elkan": ("sklearn", "elkan", 2),
    "Dask, Lloyd": ("dask", "lloyd", 2),
}
ENGINES = ("in-memory", "streaming")
OPERATIONS = ("read csv", "read parquet", "filter", "derive", "sort", "group", "join", "chain")
OURS, ALONE, PEER = "Tidemill", "Tidemill, 1 thread", "peer"


class Suite:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.rows, self.rounds = (500_000, 1) if setup.quick else (10_000_000, 3)
        self.result = setup.work / "result.arrow"
        self.faults: list[str] = []

    def run(self) -> None:
        self.rings()
        self.overhead()
        self.operations()
        # A tenth of the small file is less than the program itself.
        if not self.setup.quick:
            self.memory()
        if self.faults:
            sys.exit("\n".join(["\nWrong results:", *dict.fromkeys(self.faults)]))
        print("\nTidemill's results passed every check.")

    def rings(self) -> None:
        sizes = list(RINGS_TARGETS)[: 1 if self.setup.quick else 2]
        trials = {name: self.rings_peer(name, sizes[0]) for name in RINGS_PEERS}
        best = min(trials, key=trials.__getitem__)
        cells = [[name, f"{seconds:.2f}"] for name, seconds in trials.items()]
        print_table(f"The peers for rings, at {sizes[0]:,} rows", ["setting", "seconds"], cells)
        cells = []
        for rows in sizes:
            programs: dict[str, Callable[[], float]] = {
                OURS: partial(self.rings_ours, 2, rows),
                ALONE: partial(self.rings_ours, 1, rows),
                PEER: partial(self.rings_peer, best, rows),
            }
            seconds = interleave(self.rounds, programs)
            ratios = [
                against(seconds[PEER] / seconds[OURS], RINGS_TARGETS[rows]),
                against(seconds[ALONE] / seconds[OURS], THREADS_TARGET),
            ]
            cells.append([f"{rows:,}", *(f"{value:.3f}" for value in seconds.values()), *ratios])
        header = ["rows", OURS, ALONE, best, "against the peer", "against 1 thread"]
        print_table("Seconds for rings, on 2 threads", header, cells)

    def rings_ours(self, threads: int, rows: int) -> float:
        source = self.input("rings", rows)
        timing = self.setup.tidemill(HERE / "rings.flow", threads, input=source)
        tables = [timing.report["printed"][f"result[{at}]"] for at in range(13)]
        self.check_rings(OURS, rows, [[[*row.values()] for row in table] for table in tables])
        return timing.seconds

    def rings_peer(self, name: str, rows: int) -> float:
        peer, algorithm, workers = RINGS_PEERS[name]
        options = ["--peer", peer, "--algorithm", algorithm, "--workers", workers]
        command = python("peer_rings", self.input("rings", rows), *options, inner=2 // workers)
        timing = timed(*command)
        self.check_rings(name, rows, [*map(sized_centres, timing.report["results"])])
        return timing.seconds

    def check_rings(self, program: str, rows: int, results: list[list[list[float]]]) -> None:
        expected = map(sized_centres, json.loads((HERE / f"expected_{rows}.json").read_text()))
        for at, tables in enumerate(zip(results, expected, strict=True)):
            pairs = (pair for row in zip(*tables, strict=True) for pair in zip(*row, strict=True))
            if not all(abs(found - wanted) <= 1e-9 for found, wanted in pairs):
                self.faults.append(f"{program}: k-means {at} of rings at {rows:,} rows")

    def overhead(self) -> None:
        runs, source = [], self.input("rings", OVERHEAD_ROWS)
        for _ in range(5 * self.rounds):
            timing, calls = self.traced(HERE / "rings.flow", 1, input=source)
            inside = sum(call["dur"] for call in calls) / 1e6
            runs.append((timing.seconds / inside - 1, timing.seconds, inside))
        share, whole, inside = statistics.median_low(runs)
        missed = "" if share < MAX_OVERHEAD else ", MISSED"
        verdict = f"{share:.1%} (target under {MAX_OVERHEAD:.0%}{missed})"
        print_table(
            f"Milliseconds for rings at {OVERHEAD_ROWS:,} rows, on 1 thread",
            ["the whole run", "inside actors", "the engine's overhead"],
            [[f"{1000 * whole:.1f}", f"{1000 * inside:.1f}", verdict]],
        )

    def operations(self) -> None:
        rows = []
        for name in OPERATIONS:
            print(f"Timing {name}", file=sys.stderr)
            operation, _, kind = name.partition(" ")
            source = self.input("particles", self.rows, kind or "parquet")
            settings = {"input": source, "bodies": self.input("bodies", self.rows)}
            settings |= {"output": self.result}
            graph = HERE / "operations.flow"
            self.setup.tidemill(graph, 2, operation=operation, save="true", **settings)
            peer = partial(self.polars, operation, source)
            trials = {ENGINES[0]: peer(ENGINES[0], check=True), ENGINES[1]: peer(ENGINES[1])}
            engine = min(trials, key=trials.__getitem__)
            ours = partial(self.operation, graph, operation, settings)
            seconds = interleave(self.rounds, {OURS: ours, PEER: partial(peer, engine)})
            target = CHAIN_TARGET if operation == "chain" else OPERATION_TARGET
            cells = [f"{1000 * seconds[OURS]:.0f}", f"{1000 * seconds[PEER]:.0f} ({engine})"]
            rows.append([name, *cells, against(seconds[PEER] / seconds[OURS], target)])
        title = f"Milliseconds for one operation on {self.rows:,} rows, on 2 threads"
        print_table(title, ["operation", OURS, "Polars (engine)", "speed"], rows)

    def operation(self, graph: Path, operation: str, settings: Mapping[str, Path]) -> float:
        timing, calls = self.traced(graph, 2, operation=operation, **settings)
        if operation == "read":
            return timing.seconds
        calls = [call for call in calls if call["name"].startswith("timed")]
        start = min(call["ts"] for call in calls)
        return float(max(call["ts"] + call["dur"] for call in calls) - start) / 1e6

    def polars(self, operation: str, source: Path, engine: str, check: bool = False) -> float:
        bodies = self.input("bodies", self.rows)
        options = ["--engine", engine, *(["--check", self.result] if check else [])]
        timing = timed(*python("peer_polars", operation, source, bodies, *options))
        if check:
            self.result.unlink()
            if difference := timing.report["difference"]:
                self.faults.append(f"{operation} on {source.name}: {difference}")
        return timing.seconds

    def memory(self) -> None:
        rows = []
        for kind in ("csv", "parquet"):
            source = self.input("particles", self.rows, kind)
            limit = source.stat().st_size // 10
            settings = {"input": source, "output": self.result}
            timing = self.setup.tidemill(HERE / "larger.flow", 2, "--memory", limit, **settings)
            self.polars("stats", self.input("particles", self.rows), ENGINES[0], check=True)
            verdict = f"{timing.peak_mb:.0f}{'' if timing.peak_mb <= limit / 1e6 else ', MISSED'}"
            sizes = [f"{size / 1e6:.0f}" for size in (10 * limit, limit)]
            rows.append([kind, *sizes, verdict, f"{timing.seconds:.2f}"])
        header = ["format", "file", "--memory", "peak resident", "seconds"]
        print_table("Megabytes to sum up a file of ten times the limit", header, rows)

    def traced(self, graph: Path, threads: int, **settings: object) -> tuple[Timing, list[Any]]:
        """A run, and each call of an actor in it."""
        trace = self.setup.work / "trace.json"
        timing = self.setup.tidemill(graph, threads, "--trace", trace, **settings)
        events = json.loads(trace.read_text())["traceEvents"]
        return timing, [event for event in events if event.get("cat") == "node"]

    def input(self, name: str, rows: int, kind: str = "parquet") -> Path:
        """A generated file, in the page cache."""
        path = self.setup.work / "inputs" / f"{name}_{rows}.{kind}"
        if not path.exists():
            subprocess.run(python("make_inputs", path), check=True)
        with path.open("rb") as stream:
            while stream.read(1 << 20):
                pass
        return path


def sized_centres(result: Mapping[str, Any]) -> list[list[float]]:
    """A k-means result as Tidemill gives it: for each cluster, its size and then its centre."""
    return [[size, *row] for size, row in zip(result["sizes"], result["centres"], strict=True)]


def python(module: str, *arguments: object, inner: int = 1) -> list[str]:
    threads = ["POLARS_MAX_THREADS=2", f"OMP_NUM_THREADS={inner}", "OPENBLAS_NUM_THREADS=1"]
    return ["env", *threads, sys.executable, "-m", f"tables.{module}", *map(str, arguments)]


if __name__ == "__main__":
    Suite(Setup.parse()).run()
