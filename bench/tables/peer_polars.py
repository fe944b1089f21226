"""Times one operation in Polars, or checks Tidemill's result against it. Prints one JSON line."""

import argparse
import json
import time
from collections.abc import Callable

import polars as pl
from polars.testing import assert_frame_equal

x, y, vx, vy = (pl.col(name) for name in ("x", "y", "vx", "vy"))
# Each takes the particles and the bodies. The graphs in this folder do the same.
PLANS: dict[str, Callable[[pl.LazyFrame, pl.LazyFrame], pl.LazyFrame]] = {
    "filter": lambda table, _: table.filter((x > 0) & (vx < 2)),
    "derive": lambda table, _: table.with_columns(speed=(vx * vx + vy * vy).sqrt()),
    "sort": lambda table, _: table.sort("y"),
    "group": lambda table, _: table.group_by("cell").agg(n=pl.len(), mx=x.mean(), top=vy.max()),
    "join": lambda table, bodies: table.join(bodies, on="body"),
    "stats": lambda table, _: pl.concat(
        table.select(
            column=pl.lit(name),
            count=pl.col(name).count(),
            missing=pl.col(name).null_count(),
            mean=pl.col(name).mean(),
            sd=pl.col(name).std(),
            min=pl.col(name).min().cast(pl.Float64),
            max=pl.col(name).max().cast(pl.Float64),
        )
        for name in table.collect_schema()
    ),
    "chain": lambda table, _: (
        table.with_columns(r=(x * x + y * y).sqrt())
        .with_columns(energy=0.5 * (vx * vx + vy * vy) - 100 / (pl.col("r") + 1))
        .with_columns(spin=x * vy - y * vx)
        .with_columns(
            ecc=(1 + 2 * pl.col("energy") * pl.col("spin") * pl.col("spin") / 10000).abs()
        )
    ),
}
# Polars is left free to give these rows in any order, so they are sorted for the check.
UNORDERED = {"group": ["cell"], "join": ["y", "x"], "sort": ["y", "x"]}


def check(operation: str, ours: pl.DataFrame, theirs: pl.DataFrame) -> None:
    if operation == "sort":
        assert (ours["y"].to_numpy() == theirs["y"].to_numpy()).all(), "the order differs"
    if keys := UNORDERED.get(operation):
        ours, theirs = ours.sort(keys), theirs.sort(keys)
    is_exact = operation not in ("derive", "group", "chain", "stats")
    assert_frame_equal(
        ours, theirs, check_dtypes=False, check_exact=is_exact, rel_tol=1e-11, abs_tol=1e-11
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operation", choices=["read", *PLANS])
    parser.add_argument("particles")
    parser.add_argument("bodies")
    parser.add_argument("--engine", choices=["in-memory", "streaming"], default="streaming")
    parser.add_argument("--check", help="an Arrow file that must hold the same result")
    args = parser.parse_args()
    if args.operation == "read":
        scan = pl.scan_csv if args.particles.endswith(".csv") else pl.scan_parquet
        warm_up, plan = scan(args.particles, n_rows=1000), scan(args.particles)
    else:
        table, bodies = (pl.read_parquet(path).lazy() for path in (args.particles, args.bodies))
        warm_up = PLANS[args.operation](table.head(1000), bodies.head(1000))
        plan = PLANS[args.operation](table, bodies)
    warm_up.collect(engine=args.engine)
    start = time.perf_counter()
    result = plan.collect(engine=args.engine)
    seconds, difference = time.perf_counter() - start, None
    if args.check:
        try:
            check(args.operation, pl.read_ipc(args.check), result)
        except AssertionError as error:
            difference = str(error)
    print(json.dumps({"seconds": seconds, "difference": difference}))


if __name__ == "__main__":
    main()
