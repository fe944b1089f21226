"""Command line, worker pool and timing shared by the peer programs."""

import argparse
import ctypes
import json
import math
import multiprocessing
import os
import platform
import resource
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

EDGE_SIGMA, BACKGROUND_SIGMA = 2, 4
JPEG_QUALITY = 90

Pixels = NDArray[Any]
# CPU seconds for decoding, filtering and encoding, where they can be told apart.
Stages = list[float] | None


def keep_freed_memory() -> None:
    """Stop glibc returning each image buffer to the kernel and faulting it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, value in (
            (trim_threshold, 1 << 30),
            (top_pad, 64 << 20),
            (mmap_threshold, 32 << 20),
        ):
            ctypes.CDLL(None).mallopt(option, value)


def parse(variants: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    parser.add_argument("workload", choices=["edges", "overlay"])
    parser.add_argument("inputs", type=Path)
    parser.add_argument("outputs", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--limit", type=int, help="use only the first N inputs")
    parser.add_argument("--format", choices=["png", "jpg"], default="png", help="output format")
    parser.add_argument(
        "--mode", choices=["threads", "processes", "library", "both"], default="threads"
    )
    parser.add_argument("--variant", choices=variants, default=variants[0])
    args = parser.parse_args()
    if args.variant != "plain":
        keep_freed_memory()
    args.workers = 1 if args.mode == "library" else args.cores
    args.library_threads = args.cores if args.mode in ("library", "both") else 1
    return args


def kernel(sigma: int) -> NDArray[np.float64]:
    weights: NDArray[np.float64] = np.exp(
        -0.5 * (np.arange(-3 * sigma, 3 * sigma + 1) / sigma) ** 2
    )
    return weights / float(weights.sum())


def cutoff(histogram: ArrayLike) -> int:
    """Smallest value whose cumulative count reaches 95% of the pixels."""
    cumulative = np.cumsum(np.asarray(histogram, dtype=np.int64).ravel())
    return int(np.argmax(cumulative * 100 >= cumulative[-1] * 95))


class Laps:
    """CPU seconds of the calling thread between consecutive marks."""

    def __init__(self) -> None:
        self.last = time.thread_time()
        self.seconds: list[float] = []

    def mark(self) -> None:
        now = time.thread_time()
        self.seconds.append(now - self.last)
        self.last = now


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def run(peer: str, args: argparse.Namespace, process: Callable[[str, str], Stages]) -> None:
    """Time process(source, target) over the inputs; it may return three stage times."""
    sources = sorted(str(p) for p in args.inputs.iterdir())[: args.limit]
    args.outputs.mkdir(parents=True, exist_ok=True)
    targets = [str(args.outputs / f"{Path(s).stem}.{args.format}") for s in sources]
    pixels = sum(math.prod(Image.open(s).size) for s in sources)
    for source, target in zip(sources, targets, strict=True):
        Path(source).read_bytes()
        Path(target).unlink(missing_ok=True)
    pool: Executor
    if args.mode == "processes":
        pool = ProcessPoolExecutor(args.workers, multiprocessing.get_context("fork"))
    else:
        pool = ThreadPoolExecutor(args.workers)
    cpu, start = cpu_seconds(), time.perf_counter()
    with pool:
        stages = [laps for laps in pool.map(process, sources, targets) if laps]
    seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak += resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * args.workers
    result = {
        "peer": peer,
        "workload": args.workload,
        "images": len(sources),
        "megapixels": pixels / 1e6,
        "seconds": round(seconds, 4),
        "cpu_seconds": round(cpu, 3),
        "setup": f"{Path(sources[0]).suffix[1:]}>{args.format} {args.mode} {args.variant}",
        "peak_mb": round(peak / 1024),
        "output_kb_each": round(sum(map(os.path.getsize, targets)) / len(targets) / 1000),
    }
    if stages and args.library_threads == 1:
        result["decode_filter_encode_ms"] = [round(1000 * s, 2) for s in np.mean(stages, axis=0)]
    print(json.dumps(result))
