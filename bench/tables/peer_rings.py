"""The peers for `rings`. Prints one JSON line; imports and a warm-up are not timed."""

import argparse
import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import dask
import numpy as np
import polars as pl
import sklearn
from numpy.typing import NDArray
from sklearn.cluster import KMeans

K, ITERATIONS = 8, 20
Matrix = NDArray[np.float64]
Result = dict[str, Any]


def band(i: int) -> pl.Expr:
    return pl.col("x").is_between(i - 16.0, i - 15.0, closed="left")


def square(a: pl.DataFrame, b: pl.DataFrame, name: str) -> pl.DataFrame:
    return pl.concat([a, b]).with_columns(pl.col(name) * pl.col(name))


def matrix(table: pl.DataFrame) -> Matrix:
    return np.asarray(table.to_numpy(order="c"))


def kmeans(algorithm: str, *parts: Matrix) -> Result:
    x = np.concatenate(parts)
    start = x[[(2 * j + 1) * len(x) // (2 * K) for j in range(K)]]
    model = KMeans(
        K, init=start, n_init=1, max_iter=ITERATIONS, tol=0.0, algorithm=algorithm, copy_x=False
    )
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(x)
    sizes = np.bincount(model.labels_, minlength=K)
    return {"sizes": sizes.tolist(), "centres": model.cluster_centers_.tolist()}


def jobs(source: object, bands: list[Any], call: Callable[[Any], Any]) -> list[list[Any]]:
    """The parts of the input of each k-means. `call` wraps each function."""
    first = [call(square)(bands[2 * i], bands[2 * i + 1], "vx") for i in range(16)]
    second = [call(square)(first[2 * i], first[2 * i + 1], "z") for i in range(8)]
    whole, first, second = call(matrix)(source), *([*map(call(matrix), t)] for t in (first, second))
    fours = [[whole, *first[4 * i : 4 * i + 4]] for i in range(4)]
    return [*([whole, part] for part in second), *fours, [whole]]


def run_plain(path: str, cluster: Callable[..., Result], workers: int) -> list[Result]:
    source = pl.read_parquet(path)
    bands = pl.collect_all([source.lazy().filter(band(i)) for i in range(32)])
    inputs = jobs(source, bands, lambda function: function)
    largest_first = [8, 9, 10, 11, *range(8), 12]
    with ThreadPoolExecutor(workers) as pool:
        started = {i: pool.submit(cluster, *inputs[i]) for i in largest_first}
    return [started[i].result() for i in range(13)]


def run_dask(path: str, cluster: Callable[..., Result], workers: int) -> list[Result]:
    source = dask.delayed(pl.read_parquet)(path)
    bands = [dask.delayed(lambda table, i: table.filter(band(i)))(source, i) for i in range(32)]
    tasks = [dask.delayed(cluster)(*parts) for parts in jobs(source, bands, dask.delayed)]
    return list(dask.compute(*tasks, scheduler="threads", num_workers=workers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--peer", choices=["sklearn", "dask"], default="sklearn")
    parser.add_argument("--algorithm", choices=["lloyd", "elkan"], default="lloyd")
    parser.add_argument("--workers", type=int, default=2, help="how many k-means run at once")
    args = parser.parse_args()
    cluster = partial(kmeans, args.algorithm)
    cluster(matrix(pl.DataFrame(np.random.default_rng(0).random((2000, 6)))))
    start = time.perf_counter()
    results = (run_dask if args.peer == "dask" else run_plain)(args.file, cluster, args.workers)
    print(json.dumps({"seconds": time.perf_counter() - start, "results": results}))


if __name__ == "__main__":
    main()
