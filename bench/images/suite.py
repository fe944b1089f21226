"""Times the image workloads and checks Tidemill's outputs. README.md defines them.

This process imports no peer and holds no image, because a child starts with its parent's peak
memory.
"""

import filecmp
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

from measure import Setup, Timing, against, interleave, print_table, timed

WORKLOADS = ("edges", "overlay")
FORMATS = ("jpg", "png")
MAX_KB = {"edges": 150, "overlay": 3700}
MAX_PEAK_MB = 150
PEER_TARGET, SITK_TARGET, THREADS_TARGET = 2, 8, 1.8
OURS, ALONE = "Tidemill", "Tidemill, 1 thread"
PEERS = {"OpenCV": "peer_opencv", "libvips": "peer_vips", "SimpleITK": "peer_sitk"}


class Suite:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.images, self.many, self.checked, self.rounds, self.huge_side = (
            (16, 200, 2, 1, 3) if setup.quick else (64, 2000, 8, 5, 6)
        )
        self.inputs = setup.work / "inputs"
        self.scratch = setup.work / "scratch"
        self.faults: list[str] = []

    def run(self) -> None:
        command = python("make_inputs", self.inputs, self.images, "--huge", self.huge_side)
        subprocess.run(command, check=True)
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.batches()
        self.memory()
        self.huge()
        shutil.rmtree(self.scratch)
        if self.faults:
            sys.exit("\n".join(["\nWrong outputs:", *self.faults]))
        print("\nTidemill's outputs passed every check.")

    def batches(self) -> None:
        times, ratios = [], []
        for workload, kind in product(WORKLOADS, FORMATS):
            print(f"Timing {workload} from {kind}", file=sys.stderr)
            inputs = self.links(kind, self.images)
            programs = self.thread_counts(workload, inputs)
            programs |= {name: partial(self.peer, name, workload, inputs) for name in PEERS}
            ms = interleave(self.rounds, programs)
            self.check(workload, inputs)
            cells = [f"{ms[name]:.1f} ({mean_kb(self.scratch / name):,.0f} kB)" for name in ms]
            times.append([workload, kind, *cells])
            ratios.append(
                [
                    workload,
                    kind,
                    against(min(ms["OpenCV"], ms["libvips"]) / ms[OURS], PEER_TARGET),
                    against(ms["SimpleITK"] / ms[OURS], SITK_TARGET),
                    against(ms[ALONE] / ms[OURS], THREADS_TARGET),
                ]
            )
        title = f"Milliseconds an image (mean output size): {self.images} images, 2 threads"
        print_table(title, ["workload", "input", OURS, ALONE, *PEERS], times)
        header = ["workload", "input", "faster of OpenCV and libvips", "SimpleITK", "1 thread"]
        print_table("Tidemill's speed against", header, ratios)

    def memory(self) -> None:
        rows = []
        # The lightest and the heaviest.
        for workload, kind in (("edges", "jpg"), ("overlay", "png")):
            peaks = []
            for count in (self.images, self.many):
                peaks.append(self.tidemill(OURS, workload, self.links(kind, count)).peak_mb)
                shutil.rmtree(self.scratch / OURS)
            target = f"flat and under {MAX_PEAK_MB}"
            met = peaks[1] < 1.25 * peaks[0] and max(peaks) < MAX_PEAK_MB
            cells = [f"{peak:.0f}" for peak in peaks]
            rows.append([workload, kind, *cells, target if met else f"{target}, MISSED"])
        header = ["workload", "input", f"{self.images} images", f"{self.many:,} images", "target"]
        print_table("Peak memory in MB", header, rows)

    def huge(self) -> None:
        rows = []
        for workload, kind in product(WORKLOADS, (*FORMATS, "tif")):
            inputs = self.inputs / f"huge{self.huge_side}" / kind
            ms = interleave(self.rounds, self.thread_counts(workload, inputs))
            self.check_identical(workload, inputs)
            cells = [f"{ms[ALONE]:.0f}", f"{ms[OURS]:.0f}", f"{ms[ALONE] / ms[OURS]:.2f}x"]
            rows.append([workload, kind, *cells])
        title = f"Milliseconds for one image of {3 * self.huge_side**2} megapixels"
        print_table(title, ["workload", "input", "1 thread", "2 threads", "gain"], rows)

    def thread_counts(self, workload: str, inputs: Path) -> dict[str, Callable[[], float]]:
        """Tidemill on 2 threads and on 1, each giving milliseconds an image."""

        def run(name: str) -> float:
            return 1000 * self.tidemill(name, workload, inputs).seconds / len(files(inputs))

        return {name: partial(run, name) for name in (OURS, ALONE)}

    def tidemill(self, name: str, workload: str, inputs: Path) -> Timing:
        # As the peers' harness does: inputs in the page cache, and no old outputs to replace.
        for source in {path.resolve() for path in files(inputs)}:
            with source.open("rb") as stream:
                while stream.read(1 << 20):
                    pass
        outputs = self.fresh(name)
        graph = Path(__file__).with_name(f"{workload}.flow")
        pattern = inputs / f"*{files(inputs)[0].suffix}"
        timing = self.setup.tidemill(graph, 2 if name == OURS else 1, input=pattern, output=outputs)
        if [path.stem for path in files(outputs)] != [path.stem for path in files(inputs)]:
            sys.exit(f"{workload} did not write one file for each in {inputs}")
        return timing

    def peer(self, name: str, workload: str, inputs: Path) -> float:
        """Milliseconds an image. SimpleITK is so slow that it gets a quarter of them."""
        count = self.images // 4 if name == "SimpleITK" else self.images
        command = python(PEERS[name], workload, inputs, self.fresh(name), "--limit", count)
        return 1000 * timed(*command).seconds / count

    def check(self, workload: str, inputs: Path) -> None:
        self.check_identical(workload, inputs)
        outputs = self.scratch / OURS
        if mean_kb(outputs) > MAX_KB[workload]:
            self.faults.append(f"{workload} on {inputs}: files over {MAX_KB[workload]} kB")
        command = python("compare", workload, inputs, self.checked, outputs)
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            self.faults.append(f"{workload} on {inputs}: {result.stdout}{result.stderr}")

    def check_identical(self, workload: str, inputs: Path) -> None:
        filecmp.clear_cache()
        pairs = zip(files(self.scratch / OURS), files(self.scratch / ALONE), strict=True)
        if not all(filecmp.cmp(two, one, shallow=False) for two, one in pairs):
            self.faults.append(f"{workload} on {inputs}: the bytes depend on the threads")

    def links(self, kind: str, count: int) -> Path:
        """A folder of `count` links that go round the generated inputs."""
        folder = self.fresh(f"{count}-{kind}")
        for index in range(count):
            source = self.inputs / kind / f"{index % self.images:04}.{kind}"
            (folder / f"{index:04}.{kind}").symlink_to(source.resolve())
        return folder

    def fresh(self, name: str) -> Path:
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        return folder


def python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", f"images.{module}", *map(str, arguments)]


def files(folder: Path) -> list[Path]:
    return sorted(folder.iterdir())


def mean_kb(folder: Path) -> float:
    return statistics.mean(path.stat().st_size for path in files(folder)) / 1000


if __name__ == "__main__":
    Suite(Setup.parse()).run()
