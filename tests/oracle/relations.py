"""Random tables, and running graphs on them, for the tests of sorts, joins and summaries."""

import datetime

import numpy as np
import polars as pl

THREADS = [("--threads", threads) for threads in ("1", "2", "16")]


def sample(rows, seed=0, keys=40):
    """Columns of many types, each with about `keys` distinct values and some missing ones."""
    rng = np.random.default_rng(seed)

    def draw(values, dtype=None):
        picked = pl.Series(values, dtype=dtype).gather(rng.integers(0, len(values), rows))
        return picked.scatter(np.flatnonzero(rng.random(rows) < 0.05), None)

    limits = np.iinfo(np.int64)
    odd_reals = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 5e-324]
    odd_words = ["", "a", "a\0", "é", "exactly", "exactly8", "twelve bytes", "thirteen byte"]
    words = ["".join(rng.choice(list("abc"), rng.integers(1, 9))) for _ in range(min(keys, 500))]
    return pl.DataFrame(
        {
            "n": np.arange(rows),
            "small": draw(np.arange(keys) - keys // 2, pl.Int32),
            "wide": draw([limits.min, limits.max, *rng.integers(limits.min, limits.max, keys)]),
            "unsigned": draw([0, 2**64 - 1, 2**63, *range(1, keys)], pl.UInt64),
            "real": draw([*odd_reals, *rng.normal(size=keys)]),
            "word": draw(odd_words + words),
            "phrase": draw(
                [f"a beginning that all share {at * 7919 % keys}" for at in range(keys)]
            ),
            "day": draw([datetime.date(1969, 12, 1) + datetime.timedelta(d) for d in range(60)]),
            "truth": draw([False, True]),
            "x": draw(rng.normal(3, 2, max(rows, 1))),
        }
    )


def reading(folder, name, frame, chunk=None):
    """Saves a table in batches of an odd size, and gives the text of a node that reads it.

    With `chunk` it is saved as files of so many rows, which are streamed.
    """
    if not chunk:
        frame.write_parquet(folder.path / f"{name}.parquet", row_group_size=50_001)
        return f'table.read("{name}.parquet")'
    for start in range(0, max(len(frame), 1), chunk):
        frame.slice(start, chunk).write_parquet(folder.path / f"{name}-{start:09}.parquet")
    return f'table.chunks("{name}-*.parquet", file: "")'


def results(folder, head, chains, plans=THREADS):
    """The table that each chain gives after the statements `head`, the same under all `plans`."""
    lines = [f'{chain} -> table.write("out{at}.arrow")' for at, chain in enumerate(chains)]
    first = None
    for plan in plans:
        folder.run("\n".join([head, *lines]), *plan)
        files = [folder.path / f"out{at}.arrow" for at in range(len(chains))]
        contents = [file.read_bytes() for file in files]
        first = first or contents
        assert contents == first, plan
    return [pl.read_ipc(content) for content in first]
