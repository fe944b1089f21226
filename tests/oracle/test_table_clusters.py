"""`table.kmeans` against Lloyd's plain method in NumPy, and against scikit-learn."""

import json
import math
import runpy

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans
from support import ROOT

BENCH = ROOT / "bench" / "tables"


def save(folder, columns, batch=None):
    table = pa.table(columns)
    with pa.ipc.new_file(folder.path / "in.arrow", table.schema) as file:
        file.write_table(table, max_chunksize=batch)


def named(points):
    return {f"c{at}": column.copy() for at, column in enumerate(points.T)}


def graph(arguments):
    return f"""
        k = table.kmeans({arguments})
        table.read("in.arrow") -> k -> table.write("rows.arrow")
        k.centres -> table.write("centres.arrow")
    """


def cluster(folder, arguments, *options):
    """The rows, the centres and the codes of the warnings."""
    report = folder.run(graph(arguments), *options)
    files = [(folder.path / f"{name}.arrow").read_bytes() for name in ("rows", "centres")]
    return *map(pl.read_ipc, files), [d["code"] for d in report["diagnostics"]]


def nearest(points, centres):
    squares = np.zeros((len(points), len(centres)))
    for column, centre in zip(points.T, centres.T, strict=True):
        squares += np.square(column[:, None] - centre)
    return squares.argmin(1)


def lloyd(points, k, iterations):
    centres = points[[(2 * j + 1) * len(points) // (2 * k) for j in range(k)]]
    for _ in range(iterations):
        labels = nearest(points, centres)
        for j in np.unique(labels):
            members = points[labels == j]
            centres[j] = [math.fsum(column.tolist()) / len(members) for column in members.T]
    return nearest(points, centres), centres


def assert_is_lloyd(folder, points, k, iterations=8, unit=1.0):
    save(folder, named(points * unit))
    rows, centres, _ = cluster(folder, f'{k}, start: "spread", iterations: {iterations}')
    labels, means = lloyd(points, k, iterations)
    np.testing.assert_array_equal(rows["cluster"], labels)
    np.testing.assert_array_equal(centres["size"], np.bincount(labels, minlength=k))
    np.testing.assert_allclose(centres.drop("size").to_numpy() / unit, means, rtol=1e-13)


@pytest.mark.parametrize(
    ("rows", "width", "k"),
    [
        (1, 1, 1),
        (5, 2, 5),
        (4097, 1, 2),
        (9000, 1, 100),
        (9000, 3, 7),
        (3000, 17, 33),
        (2000, 50, 9),
    ],
)
def test_labels_are_those_of_the_plain_method(folder, rows, width, k):
    assert_is_lloyd(folder, np.random.default_rng(rows).normal(size=(rows, width)), k)


def test_bounds_hold_over_many_small_steps(folder):
    assert_is_lloyd(folder, np.random.default_rng(0).random((6000, 2)), 12, iterations=120)


@pytest.mark.parametrize("unit", [2.0**-900, 2.0**1000])
def test_units_do_not_matter(folder, unit):
    assert_is_lloyd(folder, np.random.default_rng(1).normal(size=(3000, 3)), 5, unit=unit)


@pytest.mark.parametrize("shape", ["far", "islands", "outlier", "decades", "zeros"])
def test_numbers_that_single_precision_cannot_tell_apart(folder, shape):
    random = np.random.default_rng(2)
    points = random.normal(size=(5000, 2))
    if shape == "far":
        points += 2.46e6
    elif shape == "islands":
        points += random.choice([0, 3e2, 4e3, 1e6], size=(5000, 1))
    elif shape == "outlier":
        points[[7, 4500]] = [[1e30, 0], [0, -1e100]]
    elif shape == "decades":
        points *= 10.0 ** random.uniform(-30, 3, points.shape)
    else:
        points[:, 0] = 0
        points[::2, 1] = -0.0
    assert_is_lloyd(folder, points, 9)


@pytest.mark.parametrize("iterations", [0, 1])
def test_a_tie_goes_to_the_first_centre(folder, iterations):
    points = np.random.default_rng(3).integers(-3, 4, (5000, 2)).astype(float)
    assert_is_lloyd(folder, points, 6, iterations)


@pytest.mark.parametrize("start", ["spread", "kmeans++"])
def test_an_empty_cluster_keeps_its_centre(folder, start):
    save(folder, {"x": [0.1] * 30 + [7.3] * 30})
    _, centres, warnings = cluster(folder, f'4, start: "{start}"')
    assert sorted(centres["size"]) == [0, 0, 30, 30]
    assert set(centres["x"]) == {0.1, 7.3}
    assert warnings == ["empty-cluster"]


def test_threads_and_batches_change_nothing_but_the_seed_does(folder):
    points, results = np.random.default_rng(4).normal(size=(20_000, 4)), []
    for threads, batch, seed in [(1, None, 5), (2, 333, 5), (16, 4097, 5), (1, None, 6)]:
        save(folder, named(points), batch)
        results.append(cluster(folder, f"6, seed: {seed}, iterations: 30", "--threads", threads))
    same = [all(map(pl.DataFrame.equals, results[0][:2], other[:2])) for other in results[1:]]
    assert same == [True, True, False]


def test_the_default_start_is_as_good_as_that_of_scikit_learn(folder):
    random = np.random.default_rng(5)
    sizes = random.integers(10, 400, 25)
    points = np.repeat(random.uniform(0, 100, (25, 3)), sizes, 0)
    points += random.normal(size=points.shape)
    save(folder, named(points))
    printed = folder.run("""
        points = table.read("in.arrow")
        for seed in 0..100 {
          k[seed] = table.kmeans(25, seed: seed)
          centres[seed] = print()
          points -> k[seed]
          k[seed].centres -> centres[seed]
        }
    """)["printed"]
    ours = []
    for centres in map(pl.DataFrame, printed.values()):
        means = centres.drop("size").to_numpy()
        labels = nearest(points, means)
        np.testing.assert_array_equal(centres["size"], np.bincount(labels, minlength=25))
        ours.append(np.square(points - means[labels]).sum())
    theirs = [KMeans(25, n_init=1, random_state=seed).fit(points).inertia_ for seed in range(100)]
    assert np.mean(ours) < 1.05 * np.mean(theirs)


def test_rows_without_numbers_get_no_cluster(folder):
    random = np.random.default_rng(6)
    x, n = random.normal(size=9000), random.integers(0, 9, 9000)
    x[[0, 5000, 8999]] = [np.nan, np.inf, -np.inf]
    absent = random.random(9000) < 0.1
    save(folder, {"x": x, "name": ["a"] * 9000, "n": pa.array(n, mask=absent)}, batch=1000)
    rows, centres, warnings = cluster(folder, '3, start: "spread", iterations: 5')
    used = np.isfinite(x) & ~absent
    assert (rows.columns, centres.columns) == (["x", "name", "n", "cluster"], ["size", "x", "n"])
    np.testing.assert_array_equal(rows["cluster"].is_not_null(), used)
    np.testing.assert_array_equal(rows["cluster"].drop_nulls(), lloyd(np.c_[x, n][used], 3, 5)[0])
    assert warnings == ["rows-left-out"]


def test_columns_may_be_chosen_and_worked_out(folder):
    points = np.random.default_rng(7).normal(size=(500, 3))
    save(folder, named(points))
    rows, centres, _ = cluster(folder, '4, c2, far: 10 * c0, start: "spread", iterations: 6')
    assert centres.columns == ["size", "c2", "far"]
    np.testing.assert_array_equal(rows["cluster"], lloyd(points[:, [2, 0]] * [1, 10], 4, 6)[0])


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({"x": [1.0, 2.0, None]}, "3", "cannot make 3 clusters of 2 rows"),
        ({"x": np.zeros(0)}, "1", "cannot make 1 clusters of 0 rows"),
        ({"x": ["a"]}, "1", "no column of numbers"),
        ({"x": ["a"]}, "1, x", "`x` holds text"),
        ({"size": [1.0]}, "1", "a column named `size`"),
        ({"x": [1.0]}, "1, iteration: 3", "`iteration` is neither a column nor an option"),
        ({"x": [1.0]}, '1, begin: "spread"', "`begin` is neither a column nor an option"),
    ],
)
def test_refusals(folder, columns, arguments, message):
    save(folder, columns)
    assert message in folder.refusal(graph(arguments))


def test_rings_gives_the_expected_clusters(folder):
    runpy.run_path(str(BENCH / "make_inputs.py"))["make"](folder.path / "rings_180000.parquet")
    printed = folder.run((BENCH / "rings.flow").read_text())["printed"]
    for at, expected in enumerate(json.loads((BENCH / "expected_180000.json").read_text())):
        centres = pl.DataFrame(printed[f"result[{at}]"])
        assert centres["size"].to_list() == expected["sizes"]
        np.testing.assert_allclose(centres.drop("size"), expected["centres"], rtol=0, atol=1e-9)
