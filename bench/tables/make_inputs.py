"""Makes one input, by its name. README.md gives the rule."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
GROUPS = 1000


def uniform(rows: int, slot: int) -> Numbers:
    """Draw number `slot` of every row: SplitMix64 used as a counter hash."""
    u = np.uint64
    z = (np.arange(rows, dtype=u) * u(18) + u(slot + 1)) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    return ((z ^ (z >> u(31))) >> u(11)).astype(np.float64) * 2.0**-53


def bell(rows: int, slot: int) -> Numbers:
    a, b, c, d = (uniform(rows, slot + i) for i in range(4))
    return (((a + b) + c) + d) - 2.0


def ring(rows: int) -> pl.DataFrame:
    w = 5.0 * uniform(rows, 0)
    whole = np.floor(w)
    t = w - whole
    x = 6.4 * (whole + (t * t) * (3.0 - 2.0 * t)) - 16.0
    return pl.DataFrame(
        {
            "x": x,
            "y": 64.0 * uniform(rows, 1) - 32.0,
            "z": 2.0 * bell(rows, 2),
            "vx": 4.0 * bell(rows, 6),
            "vy": 2.0 * bell(rows, 10) - 1.5 * x,
            "vz": bell(rows, 14),
        }
    )


def particles(rows: int) -> pl.DataFrame:
    """Four columns of the ring, and two keys."""
    random = np.random.default_rng(0)
    keys = {"cell": random.integers(0, GROUPS, rows), "body": random.integers(0, rows // 10, rows)}
    return ring(rows).select("x", "y", "vx", "vy").hstack(pl.DataFrame(keys))


def bodies(rows: int) -> pl.DataFrame:
    """A row for each `body` of so many particles, in no order."""
    random = np.random.default_rng(1)
    return pl.DataFrame({"body": random.permutation(rows // 10), "mass": random.random(rows // 10)})


TABLES: dict[str, Callable[[int], pl.DataFrame]] = {
    "rings": ring,
    "particles": particles,
    "bodies": bodies,
}


def make(path: Path) -> None:
    name, rows = path.stem.split("_")
    table, partial = TABLES[name](int(rows)), path.with_suffix(".partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        table.write_csv(partial)
    else:
        table.write_parquet(partial, compression="snappy", row_group_size=131_072)
    partial.rename(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="such as DIR/rings_180000.parquet")
    make(parser.parse_args().file)
