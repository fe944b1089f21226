"""Builds the peers, and lists the settings that are worth trying for each workload."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

HERE = Path(__file__).resolve().parent
LOOP, TBB, FUTURESDR, GNURADIO = "hand-written loop", "TBB", "FutureSDR", "GNU Radio"
OWN_KERNEL, TBB_SINGLE = "FutureSDR, kernel of the loop", "TBB, single tokens"
# Single tokens are so slow that they get fewer.
FEW = 100_000

Command = Sequence[object]


class Peers:
    """The peers that this machine can run. `missing` says how to get each of the others."""

    def __init__(self, build: Path) -> None:
        build.mkdir(parents=True, exist_ok=True)
        self.loop = compile_cpp(build, "limits", "-pthread")
        self.tbb = compile_cpp(build, "tbb_peer", "-ltbb")
        self.futuresdr = compile_futuresdr(build)
        self.gnuradio = python_with_gnuradio()
        advice = [
            (self.loop, "The hand-written loops need g++ and an x86-64 processor with FMA."),
            (self.tbb, "TBB needs `apt-get install g++ libtbb-dev`."),
            (self.futuresdr, "FutureSDR needs Rust 1.95 or later, and its crates."),
            (
                self.gnuradio,
                "GNU Radio needs `apt-get install --no-install-recommends gnuradio`,"
                " or GNURADIO_PYTHON set to a Python that can import it.",
            ),
        ]
        self.missing = [how for found, how in advice if not found]

    def settings(self, workload: str, items: int, data: Path) -> dict[str, list[Command]]:
        """For each peer that can run `workload`, a command for each of its settings."""
        found: dict[str, list[Command]] = {}
        for program, settings in (
            (self.futuresdr, futuresdr_settings(workload, items, data)),
            (self.gnuradio, gnuradio_settings(workload, items, data)),
            (self.tbb, tbb_settings(workload, items)),
            (self.loop, loop_settings(workload, items)),
        ):
            for peer, arguments in settings if program else ():
                found.setdefault(peer, []).append([program, *arguments])
        return found


def futuresdr_settings(workload: str, items: int, data: Path) -> Iterator[tuple[str, Command]]:
    if workload == "feedback":
        return
    base = [workload, f"items={items}", f"data={data}"]
    yield FUTURESDR, base
    schedulers = [("smol-pinned", 1), ("smol-pinned", 2), ("flow", 2)]
    schedulers += [("local", 1), ("local", 2)] if workload == "chain" else []
    larger = {"fm": [262144, 1048576], "cd2dat": [262144]}
    for (scheduler, threads), size in product(
        schedulers, larger.get(workload, [32768, 65536, 262144])
    ):
        tuned = [*base, f"scheduler={scheduler}", f"threads={threads}", f"buffer={size}"]
        yield FUTURESDR, tuned
        if workload == "fir" and threads == 2 and has_avx512():
            yield OWN_KERNEL, [*tuned, "kernel=avx512"]


def has_avx512() -> bool:
    features = Path("/proc/cpuinfo")
    return features.exists() and "avx512f" in features.read_text()


def gnuradio_settings(workload: str, items: int, data: Path) -> Iterator[tuple[str, Command]]:
    both = ["direct", "fft"]
    base = [HERE / "gnuradio_peer.py", workload, "--items", items, "--data", data]
    kinds = {"chain": ["direct"], "fir": both, "fm": both, "cd2dat": ["direct"]}
    sizes = [65536, 262144] if workload == "chain" else [0, 262144]
    pins = [[], ["--pin"]] if workload == "chain" else [[]]
    for kind, size, pin in product(kinds.get(workload, []), sizes, pins):
        yield GNURADIO, [*base, "--filter", kind, "--buffer", size, *pin]


def tbb_settings(workload: str, items: int) -> Iterator[tuple[str, Command]]:
    for threads in (1, 2) if workload in ("tokens", "branch", "feedback") else ():
        for variant in ("default", "lightweight"):
            yield TBB_SINGLE, [workload, FEW, variant, threads]
        for batch in (2048, 16384) if workload != "feedback" else ():
            yield TBB, [workload, items, "batched", threads, batch]


def loop_settings(workload: str, items: int) -> Iterator[tuple[str, Command]]:
    variants = {
        "chain": [("fused", 2), ("staged", 2)],
        "fir": [("staged", 2)],
        "tokens": [("fused", 1)],
        "branch": [("fused", 1), ("select", 1)],
        "feedback": [("fused", 1)],
    }
    for variant in variants.get(workload, []):
        yield LOOP, [workload, items, *variant]


def compile_cpp(build: Path, name: str, library: str) -> Path | None:
    program, source = build / name, HERE / f"{name}.cpp"
    flags = ["-std=c++17", "-O3", "-march=native", "-DNDEBUG"]
    command = ["g++", *flags, source, "-o", program, library]
    return built(build, program, [source, HERE / "tokens.h"], command, {})


def compile_futuresdr(build: Path) -> Path | None:
    crate, target = HERE / "futuresdr", build / "futuresdr"
    command = ["cargo", "build", "--release", "--locked", "--ignore-rust-version"]
    # FutureSDR 0.10 uses unstable features, and one that Rust 1.95 has not yet stabilised.
    flags = "-C target-cpu=native -Z crate-attr=feature(float_algebraic)"
    return built(
        build,
        target / "release" / "futuresdr-peer",
        [*crate.glob("Cargo.*"), *crate.glob("src/*")],
        [*command, "--manifest-path", crate / "Cargo.toml", "--target-dir", target],
        {"RUSTC_BOOTSTRAP": "1", "RUSTFLAGS": flags},
    )


def built(
    build: Path, program: Path, sources: list[Path], command: Command, variables: dict[str, str]
) -> Path | None:
    """`program`, unless it is out of date and `command` fails."""
    if program.exists() and all(program.stat().st_mtime >= s.stat().st_mtime for s in sources):
        return program
    print(f"Building {program.name}", file=sys.stderr)
    log = build / f"{program.name}.log"
    if succeeds(command, variables, log):
        return program
    print(f"That failed; see {log}", file=sys.stderr)
    return None


def python_with_gnuradio() -> str | None:
    candidates = [os.environ.get("GNURADIO_PYTHON"), "python3", "/usr/bin/python3"]
    probe = ["-c", "import gnuradio.gr"]
    return next((name for name in candidates if name and succeeds([name, *probe], {})), None)


def succeeds(command: Command, variables: dict[str, str], log: Path = Path(os.devnull)) -> bool:
    words, environment = [str(word) for word in command], os.environ | variables
    with log.open("w") as stream:
        try:
            return not subprocess.call(words, stdout=stream, stderr=stream, env=environment)
        except FileNotFoundError as error:
            print(error, file=stream)
            return False
