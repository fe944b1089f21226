"""Times the stream workloads and checks Tidemill's outputs. README.md defines them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from measure import Setup, against, interleave, print_table
from streams import signals
from streams.peers import FEW, FUTURESDR, GNURADIO, LOOP, TBB, Command, Peers

GRAPHS = Path(__file__).with_name("graphs")
THREADS = (1, 2, 16)
STOCK = (FUTURESDR, GNURADIO, TBB)
# For each workload, the least ratio to the best of these.
TARGETS = {
    "chain": (3, STOCK),
    "fir": (2.5, STOCK),
    "fm": (2, STOCK),
    "cd2dat": (10, STOCK),
    "tokens": (2, STOCK),
    "branch": (1.5, STOCK),
    "feedback": (0.8, (LOOP,)),
}
CROWDED_TARGET = KEEP_TARGET = 0.7
# Further forms of a workload, which only Tidemill runs.
FORMS = {"chain": ["chain_keep"], "tokens": ["closures"]}
TOKENS = 10_000_000
# What `signals.checksum` gives, after up to a minute.
CHECKSUMS = {
    "tokens": {FEW: "3d3d6060be7cbe99", TOKENS: "85723fa7fa30bf97"},
    "branch": {FEW: "1c842dda6df4242f", TOKENS: "60ae00353b167f70"},
    "feedback": {FEW: "6d7a7ebf030abd28", TOKENS: "2e65b7e42ede6abc"},
}


class Suite:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.peers = Peers(setup.work / "build")
        self.short = inputs(setup.work / "short", fm_seconds=2, cd_seconds=12)
        self.data = self.short if setup.quick else inputs(setup.work / "data", 20, 120)
        self.rounds, share = (1, 10) if setup.quick else (7, 1)
        self.items = dict.fromkeys(CHECKSUMS, TOKENS) | {
            "chain": 200_000_000 // share,
            "fir": 20_000_000 // share,
            "fm": (self.data / "fm.cf32").stat().st_size // 8,
            "cd2dat": (self.data / "cd.f32").stat().st_size // 4,
        }
        self.faults: list[str] = []

    def run(self) -> None:
        for graph in sorted(GRAPHS.iterdir()):
            self.check(graph)
        speeds, ratios, threads = [], [], []
        for workload, (target, rivals) in TARGETS.items():
            print(f"Timing {workload}", file=sys.stderr)
            ours, peers = self.time(workload)
            two = ours[workload, 2]
            speeds.append([workload, "Tidemill", f"{two:,.1f}", "2 threads"])
            speeds += [["", peer, f"{rate:,.1f}", how] for peer, (rate, how) in peers.items()]
            rate, rival = max(((peers[p][0], p) for p in rivals if p in peers), default=(0, ""))
            ratios.append([workload, rival, against(two / rate, target) if rival else "no peer"])
            if workload == "chain":
                ratio = against(ours["chain_keep", 2] / two, KEEP_TARGET)
                ratios.append(["chain_keep", "Tidemill's chain", ratio])
            for form in (workload, *FORMS.get(workload, [])):
                rates = [f"{ours[form, count]:,.1f}" for count in THREADS]
                kept = against(ours[form, 16] / ours[form, 2], CROWDED_TARGET)
                threads.append([form, *rates, kept])
        header = ["workload", "program", "M items/s", "best setting"]
        print_table("Speeds", header, speeds)
        print_table("Tidemill on 2 threads", ["workload", "against", "ratio"], ratios)
        header = ["workload", "1 thread", "2 threads", "16 threads", "16 against 2"]
        print_table("Tidemill's M items/s", header, threads)
        if self.peers.missing:
            print("\nSome peers were left out:", *self.peers.missing, sep="\n")
        if self.faults:
            sys.exit("\n".join(["\nWrong outputs:", *dict.fromkeys(self.faults)]))
        print("\nTidemill's outputs passed every check.")

    def time(
        self, workload: str
    ) -> tuple[dict[tuple[str, int], float], dict[str, tuple[float, str]]]:
        """Tidemill's speed in each form and on each number of threads, and each peer's best."""
        forms = [(f, n) for f in (workload, *FORMS.get(workload, [])) for n in THREADS]
        programs: dict[str, Callable[[], float]] = {
            str(form): partial(self.tidemill, workload, *form) for form in forms
        }
        finalists: dict[str, list[str]] = {}
        settings = self.peers.settings(workload, self.items[workload], self.data)
        for peer, commands in settings.items():
            tried = [(*peer_speed(workload, command), command) for command in commands]
            tried.sort(key=lambda run: run[0], reverse=True)
            # One run is too noisy to name the best.
            for _, how, command in (run for run in tried[:2] if run[0]):
                programs[f"{peer} {how}"] = partial(lambda c: peer_speed(workload, c)[0], command)
                finalists.setdefault(peer, []).append(how)
        rates = interleave(self.rounds, programs)
        peers = {p: max((rates[f"{p} {how}"], how) for how in finalists[p]) for p in finalists}
        return {form: rates[str(form)] for form in forms}, peers

    def tidemill(self, workload: str, form: str, threads: int) -> float:
        """Millions of items a second."""
        items, graph = self.items[workload], GRAPHS / f"{form}.flow"
        if not graph.exists():
            result = report([self.setup.binary.parent / "examples/tokens", form, items, threads])
            if result["checksum"] != CHECKSUMS[workload][items]:
                self.faults.append(f"{form} on {threads} threads: the checksum is wrong")
            return items / float(result["seconds"]) / 1e6
        # Only the workloads that read a file write one, as the peers do.
        output = {"output": os.devnull} if workload in ("fm", "cd2dat") else {}
        given = declared(graph, items=items, data=self.data, **output)
        return items / self.setup.tidemill(graph, threads, **given).seconds / 1e6

    def check(self, graph: Path) -> None:
        output, copy = self.setup.work / "output.f32", self.setup.work / graph.name
        source = f"signal.read({json.dumps(str(self.short / 'noise.f32'))})"
        text = graph.read_text().replace("signal.constant(1.0, count: items)", source)
        copy.write_text(text.replace("discard()", f'signal.write("{output.name}")'))
        outputs = set()
        for threads in THREADS:
            output.unlink(missing_ok=True)
            given = declared(graph, items=FEW, data=self.short, output=output)
            self.setup.tidemill(copy, threads, **given)
            outputs.add(output.read_bytes())
        if len(outputs) > 1:
            self.faults.append(f"{graph.stem}: the bytes depend on the threads")
        elif fault := self.fault(graph.stem, np.frombuffer(outputs.pop(), "<f4")):
            self.faults.append(f"{graph.stem}: {fault}")

    def fault(self, form: str, got: signals.Samples) -> str | None:
        if form == "feedback":
            is_right = signals.fold(got.view("<u4").tolist()) == signals.checksum(form, FEW)
            return None if is_right else "the checksum is wrong"
        want = signals.reference(form.removesuffix("_keep"), self.short)
        if form == "chain_keep":
            want = want[want > 0]
        if len(got) != len(want):
            return f"{len(got)} samples, not {len(want)}"
        error = signals.max_error(form, want, got)
        return None if error <= signals.TOLERANCE else f"an error of {error:g}"


def inputs(folder: Path, fm_seconds: int, cd_seconds: int) -> Path:
    last = folder / "cd.f32"
    if not last.exists() or last.stat().st_size != 4 * 44_100 * cd_seconds:
        signals.make(folder, fm_seconds, cd_seconds)
    return folder.resolve()


def declared(graph: Path, **parameters: object) -> dict[str, object]:
    """Those of `parameters` that `graph` has."""
    text = graph.read_text()
    return {name: value for name, value in parameters.items() if f"param {name}" in text}


def peer_speed(workload: str, command: Command) -> tuple[float, str]:
    """Millions of items a second and the setting. A run that fails or is wrong has speed 0."""
    try:
        result = report(command)
    except subprocess.SubprocessError as error:
        print(error, file=sys.stderr)
        return 0, ""
    if workload in CHECKSUMS and result["checksum"] != CHECKSUMS[workload][result["items"]]:
        return 0, ""
    return result["items"] / result["seconds"] / 1e6, result["variant"]


def report(command: Command) -> dict[str, Any]:
    words = [str(word) for word in command]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, timeout=60, check=True)
    return dict(json.loads(done.stdout.splitlines()[-1]))


if __name__ == "__main__":
    Suite(Setup.parse()).run()
