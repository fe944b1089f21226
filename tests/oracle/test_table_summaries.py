"""Groups, bins and statistics, against Polars, NumPy, SciPy and exact arithmetic."""

import math
import statistics

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from relations import THREADS, reading, results, sample
from scipy import stats


def summaries(folder, frame, nodes, chunk=7001, plans=THREADS):
    """What each node gives, which must be the same bytes from the table and from its chunks."""
    chains = [f"t -> {node}" for node in nodes]
    files = []
    for rows, own in [(chunk, plans[:1]), (None, plans)]:
        tables = results(folder, f"t = {reading(folder, 't', frame, rows)}", chains, own)
        files.append([(folder.path / f"out{at}.arrow").read_bytes() for at in range(len(nodes))])
    assert files[0] == files[1]
    return tables


def close(ours, theirs):
    assert_frame_equal(ours, theirs, check_dtypes=False, rel_tol=1e-11, abs_tol=1e-12)


X, REAL = pl.col("x"), pl.col("real").fill_nan(None)
AGGREGATES = {
    "count()": pl.len(),
    "count(real)": REAL.count(),
    "count(word)": pl.col("word").count(),
    "sum(small)": pl.col("small").cast(pl.Int64).sum(),
    "sum(x)": X.sum(),
    "sum(x > 3)": (X > 3).sum(),
    "mean(x * 2)": (X * 2).mean(),
    "sd(x)": X.std(),
    "variance(small)": pl.col("small").var(),
    "min(real)": REAL.min(),
    "max(real)": REAL.max(),
    "max(wide)": pl.col("wide").max(),
    "min(unsigned)": pl.col("unsigned").min(),
    "min(day)": pl.col("day").min(),
    "max(truth)": pl.col("truth").max(),
    "max(word)": pl.col("word").max(),
    "median(x)": X.median(),
    "quantile(n, 0.9)": pl.col("n").quantile(0.9, "linear"),
    "first(x)": X.drop_nulls().first(),
    "last(small)": pl.col("small").drop_nulls().last(),
    "last(phrase)": pl.col("phrase").drop_nulls().last(),
    "distinct(real)": REAL.drop_nulls().n_unique(),
    "distinct(word)": pl.col("word").drop_nulls().n_unique(),
    "max(x) - min(x)": X.max() - X.min(),
}


@pytest.mark.parametrize(("rows", "keys"), [(0, 4), (900, 30), (110_000, 40_000)])
def test_group(folder, rows, keys):
    frame = sample(rows, keys=keys)
    cases = [[], ["small"], ["wide"], ["real"], ["word"], ["phrase"], ["day", "truth", "unsigned"]]
    cases = cases[:3] + cases[5:] if rows > 900 else cases
    nodes = [f"table.group({', '.join(AGGREGATES)}, by: [{', '.join(by)}])" for by in cases]
    plans = THREADS[1:2] if rows > 900 else THREADS
    ours = summaries(folder, frame, nodes, chunk=rows // 9 + 1, plans=plans)
    for by, table in zip(cases, ours, strict=True):
        grouped = frame.group_by(by, maintain_order=True).agg if by else frame.select
        close(table, grouped(**AGGREGATES))


def test_keys_that_drift_apart_and_together(folder):
    """They start close together, then one lies far off, and then the gap fills."""
    keys = np.r_[np.arange(1000), 3_000_000, np.arange(0, 3_000_000, 7), -(2**62), np.arange(999)]
    frame = pl.DataFrame({"k": keys})
    [ours] = summaries(folder, frame, ["table.group(by: k)"], chunk=9000)
    close(ours, frame.group_by("k", maintain_order=True).len("count"))


def test_whole_sums_are_exact_or_refused(folder):
    most = 2**63 - 1
    frame = pl.DataFrame({"a": [most, most, -most, -5], "b": [most, 1, 0, 0]})
    assert summaries(folder, frame, ["table.group(sum(a))"], chunk=1)[0].item() == most - 5
    graph = f"{reading(folder, 't', frame)} -> table.group(sum(b)) -> print()"
    assert f"the sum {2**63} does not fit" in folder.refusal(graph)


def test_sums_and_spreads_keep_their_digits(folder):
    rng = np.random.default_rng(5)
    noise = rng.normal(size=9000)
    large = rng.normal(size=3000) * 1e12
    columns = {"offset": 1e13 + noise, "cancel": np.r_[large, noise[:3000], -large]}
    columns["outlier"] = np.r_[1e9, noise[1:]]
    nodes = [f"table.group(mean: mean({name}), sd: sd({name}))" for name in columns]
    *groups, described = summaries(folder, pl.DataFrame(columns), [*nodes, "table.stats()"], 700)
    for at, values in enumerate(columns.values()):
        exact = (math.fsum(values) / len(values), statistics.stdev(values))
        assert groups[at].row(0) == pytest.approx(exact, rel=1e-12)
        assert described.select("mean", "sd").row(at) == pytest.approx(exact, rel=1e-12)


def test_circular_mean(folder):
    angles = np.random.default_rng(2).normal(-0.2, 0.8, 500)
    frame = pl.DataFrame({"a": angles, "opposed": [10.0, 190.0] * 250})
    node = "table.group(circular_mean(a), circular_mean(a * 50, 360), circular_mean(opposed, 360))"
    *means, opposed = summaries(folder, frame, [node])[0].row(0)
    expected = [stats.circmean(angles), stats.circmean(angles * 50, 360)]
    assert means == pytest.approx(expected, rel=1e-12)
    assert opposed is None


@pytest.mark.parametrize("rows", [0, 1, 120_000])
def test_stats(folder, rows):
    frame = sample(rows).with_columns(pl.col("real").clip(-9, 9))
    [ours] = summaries(folder, frame, ["table.stats()"])
    assert ours.columns == ["column", "count", "missing", "mean", "sd", "min", "max"]
    for row, column in zip(ours.rows(), frame, strict=True):
        figures, present = [None] * 4, column.drop_nulls()
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            present = present.cast(pl.Float64).drop_nans()
            figures = [present.mean(), present.std(), present.min(), present.max()]
        assert row[:3] == (column.name, len(present), rows - len(present))
        assert row[3:] == tuple(f if f is None else pytest.approx(f, rel=1e-11) for f in figures)


def points():
    """With values on the edges of bins, and some that are in none."""
    rng = np.random.default_rng(4)
    x = np.r_[rng.normal(0.5, 0.4, 70_000), np.arange(-100, 201) / 100, np.inf, np.nan]
    return x, rng.lognormal(size=len(x))


def test_bins_agree_with_numpy(folder):
    x, y = points()
    cases = {
        "x, bins: 30, range: [0.1, 0.7]": (x, np.linspace(0.1, 0.7, 31)),
        "x, width: 0.1, range: [0, 0.7]": (x, [*np.arange(7) * 0.1, 0.7]),
        "x, width: 0.25, range: [0, 0.6]": (x, [0, 0.25, 0.5, 0.75]),
        "x, edges: [-9, -8, 0, 0.01, 1]": (x, [-9, -8, 0, 0.01, 1]),
        "y, bins: 12, range: [0.01, 50], log: true": (y, np.geomspace(0.01, 50, 13)),
    }
    nodes = [f"table.bin({arguments})" for arguments in cases]
    ours = summaries(folder, pl.DataFrame({"x": x, "y": y}), nodes)
    for table, (values, edges) in zip(ours, cases.values(), strict=True):
        centre, low, high, count = table.to_numpy().T
        assert list(count) == list(np.histogram(values, edges)[0])
        assert np.r_[low, high[-1]] == pytest.approx(edges, rel=1e-14)
        assert centre == pytest.approx(np.sqrt(low * high) if values is y else (low + high) / 2)


def test_bins_without_a_range_cover_the_finite_values(folder):
    x, y = points()
    frame = pl.DataFrame({"x": x, "y": y, "one": 3.0, "whole": np.arange(len(x)) % 5 - 1})
    cases = ["x", "one, bins: 4", "whole, width: 1", "y, width: 1, log: true"]
    chains = [f"t -> table.bin({arguments})" for arguments in cases]
    ours = results(folder, f"t = {reading(folder, 't', frame)}", chains)
    expected = [np.histogram(x[np.isfinite(x)]), np.histogram(frame["one"], 4)]
    decades = np.arange(np.floor(np.log10(y.min())), np.log10(y.max()) + 1)
    expected += [np.histogram(frame["whole"], range(-1, 5)), np.histogram(y, 10**decades)]
    for table, (counts, edges) in zip(ours, expected, strict=True):
        assert table["count"].to_list() == list(counts)
        assert table.to_numpy()[:, 1] == pytest.approx(edges[:-1], rel=1e-15)


def test_two_axes_with_aggregates(folder):
    x, y = (values[:-2] for values in points())
    node = """table.bin(x, y, bins: [7, 9], range: [[0, 1], [0, 40]],
        n: count(), mean: mean(x * y), median: median(y), density: count() / (x_high - x_low))"""
    [ours] = summaries(folder, pl.DataFrame({"x": x, "y": y}), [node])

    def binned(values, statistic):
        found = stats.binned_statistic_2d(x, y, values, statistic, [7, 9], [[0, 1], [0, 40]])
        return found.statistic.ravel()

    counts = np.histogram2d(x, y, [7, 9], [[0, 1], [0, 40]])[0].ravel()
    assert ours["n"].to_list() == list(counts)
    assert 0 < ours["mean"].null_count() == (counts == 0).sum()
    np.testing.assert_allclose(ours["mean"], binned(x * y, "mean"), rtol=1e-12)
    np.testing.assert_allclose(ours["median"], binned(y, "median"), rtol=1e-12)
    np.testing.assert_allclose(ours["density"], counts * 7, rtol=1e-12)
    np.testing.assert_allclose(ours["y_low"], np.tile(np.arange(9) * 40 / 9, 7))


def test_chunks_are_summed_up_in_little_memory(folder):
    rows = 4_000_000
    frame = pl.DataFrame({"k": np.arange(rows) % 7, "x": np.arange(rows) % 1000 * 0.5})
    head = f"t = {reading(folder, 't', frame, chunk=100_000)}"
    nodes = ["stats()", "group(by: k, n: count(), sd: sd(x))", "bin(x, range: [0, 500])"]
    limit = ("--memory", "6M")
    described, grouped, binned = results(folder, head, [f"t -> table.{n}" for n in nodes], [limit])
    assert described["count"][0] == grouped["n"].sum() == binned["count"].sum() == rows
    median = f"{head}\nt -> table.group(median(x)) -> print()"
    assert "the limit is" in folder.refusal(median, *limit)


@pytest.mark.parametrize(
    ("command", "chain", "message"),
    [
        ("check", "t -> table.group(by: day, m: x)", "has no aggregate"),
        ("check", "t -> table.group(by: day, m: x - mean(x))", "`x` is no key"),
        ("check", "t -> table.group(m: mean(max(x)))", "cannot hold another"),
        ("check", "t -> table.group(m: quantile(x))", "is used as"),
        ("check", "t -> table.group(by: day, day: count())", "two columns"),
        ("check", "c -> table.group(m: mean(x - x[-1]))", "other chunks"),
        ("check", "c -> table.bin(x)", "before the first chunk"),
        ("check", "t -> table.bin(x, count: 5)", "no parameter `count`"),
        ("check", "t -> table.bin(x, n, real)", "one axis or two"),
        ("check", "t -> table.bin(x, bins: 3, width: 1)", "`bins` or `width`"),
        ("check", "t -> table.bin(x, range: [1, 1])", "low below high"),
        ("check", "t -> table.bin(x, range: [0, 1], log: true)", "above 0"),
        ("run", "t -> table.bin(x, width: 1e-12)", "the limit is"),
        ("run", "t -> table.bin(x, n, bins: 100000)", "the limit is"),
        ("run", "t -> table.bin(word)", "not numbers"),
        ("run", "t -> table.group(m: mean(word))", "not numbers"),
        ("run", "t -> table.group(m: quantile(x, 50))", "from 0 to 1"),
        ("run", "t -> table.group(by: dya)", "no column `dya`"),
    ],
)
def test_mistakes(folder, command, chain, message):
    frame = sample(10)
    head = f"t = {reading(folder, 't', frame)}\nc = {reading(folder, 't', frame, chunk=3)}"
    assert message in folder.refusal(f"{head}\n{chain} -> discard()", command=command)
