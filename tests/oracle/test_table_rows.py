"""Formulas over columns and the row-wise actors, against plain Python, NumPy and Polars."""

import datetime as dt
import decimal
import math

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import signal
from support import PLANS
from table_formulas import COLUMNS, COMPARISONS, Formulas, UnspecifiedError, is_fault, random_table

READ = 'table.read("in.parquet")'
WRITE = 'table.write("out.parquet")'


def chunks(rows):
    return f"whole = {READ}\ntable.rows(whole, chunk: {rows})"


def save(folder, table, name="in", **options):
    table = table if isinstance(table, pa.Table) else pa.table(table)
    pq.write_table(table, folder.path / f"{name}.parquet", **options)
    return table


def result(folder, chain, *options, source=READ):
    folder.run(f"{source} -> {chain} -> {WRITE}", *options)
    return pq.read_table(folder.path / "out.parquet")


def lists(folder, chain, *options, source=READ):
    return result(folder, chain, *options, source=source).to_pydict()


def printed(folder, graph, *options):
    return folder.run(f"shown = print()\n{graph} -> shown", *options)["printed"]["shown"]


def error(folder, graph, command="run"):
    """The first error as the terminal shows it."""
    (folder.path / "g.flow").write_text(graph)
    return folder.tidemill(command, "g.flow", status=1).stderr.decode()


def comparable(values):
    return ["NaN" if isinstance(v, float) and math.isnan(v) else v for v in values]


def random_cases(seed, rows, count, **options):
    """A table, and formulas with their values: those that work, and those that fail in some row."""
    rng = np.random.default_rng(seed)
    table, maker = random_table(rng, rows), Formulas(rng, **options)
    columns, sound, failing = table.to_pydict(), [], []
    while len(sound) < count:
        kind = maker.pick([*COLUMNS, "bool"])
        text, work = maker.of(kind, rng.integers(1, 5))
        try:
            with np.errstate(all="ignore"):
                values = [work(columns, row) for row in range(rows)]
        except UnspecifiedError:
            continue
        (failing if any(map(is_fault, values)) else sound).append((kind, text, values))
    return table, sound, failing


def derive_all(cases):
    return "table.derive(" + ", ".join(f"r{at}: {c[1]}" for at, c in enumerate(cases)) + ")"


# So few rows are left to the evaluator, and so many are compiled.
@pytest.mark.parametrize(("seed", "rows"), [(0, 9), (1, 40), (2, 300), (3, 300), (4, 1100)])
def test_random_formulas(folder, seed, rows):
    table, sound, failing = random_cases(seed, rows, 120)
    save(folder, table, row_group_size=131)
    got = result(folder, derive_all(sound))
    for at, (kind, text, values) in enumerate(sound):
        column = got[f"r{at}"]
        assert comparable(column.to_pylist()) == comparable(values), text
        assert kind == "text" or column.type == table[COLUMNS[kind][0]].type, text
    for _, text, values in failing[:12]:
        message = folder.refusal(f"{READ} -> table.derive(r: {text}) -> discard()")
        row = int(message.split("in row ")[1].split(",")[0].split(":")[0])
        assert is_fault(values[row]), (text, message)
    for _, text, values in [case for case in sound if case[0] == "bool"][:8]:
        kept = lists(folder, f"table.derive(at: row()) -> table.filter({text})")["at"]
        assert kept == [row for row, value in enumerate(values) if value], text
        assert kept == lists(folder, f"table.derive(at: row(), where: {text})")["at"], text


def test_random_formulas_on_chunks(folder):
    table, sound, _ = random_cases(5, 300, 80, offsets=(-70, -9, -1))
    save(folder, table)
    for rows in (7, 64):
        got = lists(folder, derive_all(sound), source=chunks(rows))
        for at, (_, text, values) in enumerate(sound):
            assert comparable(got[f"r{at}"]) == comparable(values), text


def large(rows=150_000):
    rng = np.random.default_rng(6)
    return {
        "x": rng.normal(size=rows),
        "y": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.1),
        "k": rng.integers(-50, 50, rows),
        "s": rng.choice(["a", "b", "a word of more than twelve bytes"], rows),
    }


def test_a_chain_over_many_batches_agrees_with_polars(folder):
    frame, x, y, k = pl.from_arrow(save(folder, large())), pl.col("x"), pl.col("y"), pl.col("k")
    wanted = (
        frame.with_columns(r=(x * x + y * y).sqrt(), x=x * 2)
        .with_columns(d=pl.col("r") - pl.col("r").shift(1), far=x.shift(70_000))
        .filter((x > -1) & (x <= 3) & (k % 3 != 0) | (pl.col("d") > 1))
        .select("s", "x", "d", "far", key="k")
    )
    chain = (
        "table.derive(r: sqrt(x * x + y * y), x: x * 2, d: r - r[-1], far: x[-70000])"
        " -> table.filter(x > -1 && x <= 3 && k % 3 != 0 || d > 1)"
        " -> table.columns(s, x, d, far, key: k)"
    )
    for source, threads in [(READ, "1"), (READ, "3"), (chunks(40_000), "2")]:
        for nodes in (chain, chain.replace(") -> table.filter(", ", where: ")):
            got = result(folder, nodes, "--threads", threads, source=source)
            assert pl.from_arrow(got).equals(wanted)


def test_comparisons_with_constants_are_exact_at_the_ends(folder):
    reals = [-math.inf, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, math.inf, math.nan]
    wholes = [-(2**63), -1, 0, 1, 2, 3, 4, 2**63 - 2, 2**63 - 1]
    save(folder, {"x": reals, "k": wholes})
    bounds = [("x", "0", 0), ("x", "1 / 0", math.inf), ("x", "-1 / 0", -math.inf)]
    bounds += [("x", "0 / 0", math.nan), ("k", "0", 0), ("k", str(2**63 - 1), 2**63 - 1)]
    cases = [
        (kind, f"{name} {symbol} {text}", [holds(v, bound) for v in values])
        for name, text, bound in bounds
        for kind, values in [("bool", reals if name == "x" else wholes)]
        for symbol, holds in COMPARISONS.items()
    ]
    cases.append(("bool", "x > 0 && x < 0", [False] * 9))
    got = lists(folder, derive_all(cases))
    for at, (_, text, values) in enumerate(cases):
        assert got[f"r{at}"] == values, text


def test_text_and_other_types(folder):
    save(
        folder,
        {
            "s": ["é", None, "bc"],
            "f": pa.array([0.1, 2, 3], pa.float32()),
            "k": [1, 0, 1],
            "money": [decimal.Decimal("1.25")] * 3,
            "void": [None] * 3,
        },
    )
    got = lists(
        folder,
        """table.derive(a: s + "!", b: len(s), c: "{f}/{f:.2}", d: ["no", "yes"][k], e: money * 2,
           g: coalesce(void, s, "none"), h: void + 1,
           i: abs(complex(3 * f32(k), 4 * f32(k))), j: 7)""",
    )
    assert got["a"] == ["é!", None, "bc!"]
    assert got["b"] == [1, None, 2]
    assert got["c"] == ["0.1/0.10", "2/2.00", "3/3.00"]
    assert got["d"] == ["yes", "no", "yes"]
    assert (got["e"], got["g"]) == ([2.5] * 3, ["é", "none", "bc"])
    assert (got["h"], got["i"], got["j"]) == ([None] * 3, [5, 0, 5], [7] * 3)


def test_dates_and_times(folder):
    times = [dt.datetime(2024, 2, 28, 23), None, dt.datetime(2024, 3, 1, 0, 0, 0, 500_000)]
    save(
        folder,
        {
            "day": [dt.date(2024, 2, 28), dt.date(1500, 1, 1), dt.date(2024, 3, 1)],
            "at": pa.array(times, pa.timestamp("ms")),
            "zoned": pa.array(times, pa.timestamp("us", "Europe/Oslo")),
            "clock": [dt.time(6), dt.time(12), dt.time(18)],
        },
    )
    cases = {
        'day >= "2024-02-29"': [False, False, True],
        '"2024-02-28T12:00:00" < day': [False, False, True],
        'at > "2024-03-01T00:00:00.4999"': [False, None, True],
        'zoned == "2024-02-29T00:00:00+01:00"': [True, None, False],
        "at > day && zoned == at": [True, None, True],
        'clock < "12:00:01"': [True, True, False],
        'day - "2024-02-01"': [27, (dt.date(1500, 1, 1) - dt.date(2024, 2, 1)).days, 29],
        "at - at[-2]": [None, None, 90000.5],
        '"{day}"': ["2024-02-28", "1500-01-01", "2024-03-01"],
        'coalesce(at, "2000-01-01")': [times[0], dt.datetime(2000, 1, 1), times[2]],
    }
    got = lists(folder, derive_all([(None, text) for text in cases]))
    assert {text: got[f"r{at}"] for at, text in enumerate(cases)} == cases
    assert "is no date" in error(folder, f'{READ} -> table.filter(day > "2/3/24") -> print()')


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("filter(mas > 1)", ["no column `mas`", "did you mean `mass`"]),
        ("filter(t-t0 > 1)", ["no column `t`", "backticks: `t-t0`"]),
        ("filter(i > 1)", ["both a column and a parameter"]),
        ("filter(mass)", ["a filter needs true or false"]),
        ("filter(name > 1)", ["one side gives text and the other whole numbers"]),
        ("derive(r: name * 2)", ["`*` cannot take text"]),
        ("derive(r: 7 // (`i` - 2))", ["in row 1, where `i` = 2", "divides by zero"]),
        ("derive(r: u8(`i`) * 100)", ["in row 2", "does not fit in `u8`", "saturate"]),
        ("derive(r: mass / max(mass))", ["`max` sums up a whole column"]),
        ("derive(r: mass[`i`])", ["an offset is a constant"]),
        ("derive(r: (mass + 1)[1])", ["only a column takes an offset"]),
        ("derive(r: complex(mass, 1))", ["cannot hold complex"]),
        ("derive(mass + 1)", ["no name for its column"]),
        ("columns(mass, mass)", ["two columns are named `mass`"]),
        ("drop(mass + 1)", ["not the name of a column"]),
        ("thin()", ["either `every` or `fraction`"]),
        ("cumulative(name)", ["`name` holds text"]),
        ("cumulative(`i` * 2305843009213693952)", ["in row 2", "does not fit"]),
        ("inside(mass, mass, [[0, 0], [1, 1]])", ["three or more corners"]),
        ("value(mass)", ["has 3 rows, not one"]),
        ("value(mass, row: 3)", ["there is no row 3"]),
        ("value(mass, row: 1)", ["`mass` is missing in row 1"]),
        ("samples(mass)", ["from: t"]),
    ],
)
def test_mistakes(folder, node, words):
    save(folder, {"mass": [1.0, None, 2.0], "t-t0": [0] * 3, "i": [1, 2, 3], "name": ["a"] * 3})
    message = error(folder, f"param i = 1\n{READ} -> table.{node} -> print()")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    "node", ["derive(d: n[1])", "filter(n[2] > n)", "columns(n[-1])", "boxcar(3, m: row())"]
)
def test_the_checker_refuses_what_chunks_cannot_give(folder, node):
    graph = f"table.sequence(9, chunk: 2) -> table.{node} -> print()"
    assert "chunk" in folder.refusal(graph, command="check")


def test_columns_keep_their_places(folder):
    save(folder, {"a": [1, 2], "b c": [3, 4], "d": [5, 6]})
    got = lists(folder, "table.derive(e: a + 1, a: e * `b c`) -> table.drop(d)")
    assert list(got.items()) == [("a", [6, 12]), ("b c", [3, 4]), ("e", [2, 3])]
    got = lists(folder, 'table.columns([d, "b c"], a + 1)')
    assert list(got.items()) == [("d", [5, 6]), ("b c", [3, 4]), ("a + 1", [2, 3])]
    empty = "table.filter(a > 9) -> table.derive(e: a[-1] / 2) -> table.boxcar(3, d)"
    assert lists(folder, f"{empty} -> table.cumulative(a)") == {c: [] for c in [*"ade", "b c"]}


def test_thin_and_head(folder):
    def kept(node, chunk=""):
        return lists(folder, node, source=f"table.sequence(140000{chunk})")["n"]

    for chunk in ("", ", chunk: 9999"):
        assert kept("table.thin(7)", chunk) == list(range(0, 140_000, 7))
        assert kept("table.head(10001)", chunk) == list(range(10_001))
        assert kept("table.head(0)", chunk) == []
    some = kept("table.thin(fraction: 0.25, seed: 1)")
    assert abs(len(some) - 35_000) < 700
    assert some == kept("table.thin(fraction: 0.25, seed: 1)", ", chunk: 9999")
    assert abs(len(set(some) & set(kept("table.thin(fraction: 0.25, seed: 2)"))) - 8750) < 400
    endless = "table.sequence(1_000_000_000_000, chunk: 4)"
    assert lists(folder, "table.head(6)", source=endless)["n"] == list(range(6))


def test_concat(folder):
    source = "[table.sequence(2, a: n), table.sequence(0), table.sequence(1, a: 0.5, b: true)]"
    got = lists(folder, "table.concat()", source=source)
    assert got == {"n": [0, 1, 0], "a": [0, 1, 0.5], "b": [None, None, True]}
    source = "[table.sequence(5, a: n, chunk: 2), table.sequence(4, chunk: 3)]"
    for plan in PLANS:
        got = lists(folder, "table.concat()", *plan, source=source)
        assert got == {"n": [*range(5), *range(4)], "a": [*range(5), *[None] * 4]}
    graph = "[table.sequence(5, chunk: 2), table.sequence(4, a: n, chunk: 3)] -> table.concat()"
    assert "`a`" in folder.refusal(f"{graph} -> discard()")


@pytest.mark.parametrize("of", ["sum", "product", "min", "max"])
def test_cumulative(folder, of):
    columns = large(70_000)
    frame = pl.from_arrow(save(folder, {**columns, "k": np.where(columns["k"] < 0, -1, 1)}))
    method = f"cum_{of[:4]}"
    wanted = frame.with_columns(getattr(pl.col("k"), method)(), t=getattr(pl.col("y"), method)())
    for source in (READ, chunks(9_999)):
        got = result(folder, f'table.cumulative(k, t: y, of: "{of}")', source=source)
        assert pl.from_arrow(got).equals(wanted)


def test_a_running_mean_skips_what_is_no_number(folder):
    save(folder, {"x": [None, 1, math.nan, 3, None, 8]})
    got = lists(folder, 'table.cumulative(x, of: "mean")')["x"]
    assert comparable(got) == [None, 1, "NaN", 2, None, 4]


@pytest.mark.parametrize("width", [1, 2, 5, 16, 90, 500])
@pytest.mark.parametrize("trailing", [False, True])
def test_boxcar(folder, width, trailing):
    rng = np.random.default_rng(width)
    values = [None if rng.random() < 0.3 else rng.normal() for _ in range(100)]
    values[20], values[50] = math.nan, 1e30 if width < 50 else 1.0
    save(folder, {"x": values})
    ahead = 0 if trailing else (width - 1) // 2
    wanted = []
    for row in range(100):
        window = values[max(row + ahead + 1 - width, 0) : row + ahead + 1]
        window = [v for v in window if v is not None and not math.isnan(v)]
        wanted.append(math.fsum(window) / len(window) if window else None)
    node = f"table.boxcar({width}, m: x, trailing: {str(trailing).lower()})"
    got = lists(folder, node)["m"]
    assert [v is None for v in got] == [v is None for v in wanted]
    np.testing.assert_allclose(np.array(got, float), np.array(wanted, float), 1e-12, 1e-14)
    assert lists(folder, node, source=chunks(7))["m"] == got


def test_boxcar_over_many_batches(folder):
    x = save(folder, large())["x"].to_numpy()
    counts = np.convolve(np.ones_like(x), np.ones(101), "same")
    got = result(folder, "table.boxcar(101, x)")["x"].to_numpy()
    np.testing.assert_allclose(got, np.convolve(x, np.ones(101), "same") / counts, atol=1e-14)


def test_inside(folder):
    rng = np.random.default_rng(7)
    x, y = rng.uniform(-1, 1, (2, 3000))
    corners = rng.uniform(-1, 1, (9, 2))
    save(folder, {"x": [*x, None, math.nan], "y": [*y, 0, 0], "at": range(3002)})
    # The winding number, from the angles that the edges subtend.
    rays = (corners @ [1, 1j])[:, None] - (x + 1j * y)
    turns = np.angle(np.roll(rays, -1, axis=0) / rays).sum(axis=0) / (2 * np.pi)
    is_inside = np.round(turns) % 2 == 1
    for outside, wanted in [("false", is_inside), ("true", ~is_inside)]:
        got = lists(folder, f"table.inside(x, y, {corners.tolist()}, outside: {outside})")
        assert got["at"] == np.flatnonzero(wanted).tolist()
    grid = "table.sequence(25, x: n % 5, y: n // 5)"
    halves = ["[[0, 0], [4, 0], [4, 4]]", "[[0, 0], [4, 4], [0, 4]]"]
    rows = [n for h in halves for n in lists(folder, f"table.inside(x, y, {h})", source=grid)["n"]]
    assert sorted(rows) == [5 * y + x for y in range(4) for x in range(4)]


def test_sequence(folder):
    def numbers(arguments):
        return [row["n"] for row in printed(folder, f"table.sequence({arguments})")]

    assert numbers("3") == [0, 1, 2]
    assert numbers("from: 0, to: 0.3, step: 0.1") == [0, 0.1, 0.2, 0.3]
    assert numbers("from: 5, to: 0, step: -2") == [5, 3, 1]
    assert numbers("from: 5, to: 0") == []
    assert numbers("7, from: 1, to: 2") == np.linspace(1, 2, 7).tolist()
    assert numbers("2, from: 10, step: 0.5") == [10, 10.5]
    assert "do not reach" in folder.refusal("table.sequence(to: 1, step: 0) -> print()")
    assert "limit" in folder.refusal("table.sequence(1_000_000_000_000_000) -> print()")


def test_a_column_goes_through_the_signal_library_and_back(folder):
    x, y = np.random.default_rng(8).normal(size=(2, 5000)).astype(np.float32)
    save(folder, {"x": x.astype(float), "y": y})
    wanted = signal.lfilter([0.5, 0.25], 1, [x, y])
    sources = [
        f"t = {READ}\ntable.samples(x, y, from: t, rate: 100)",
        f"{chunks(777)} -> table.samples(x, y, rate: 100)",
    ]
    for source in sources:
        for sink in ("table.collect(a, b)", "table.pack(a, b, chunk: 999)"):
            for plan in PLANS[1:]:
                got = lists(folder, f"signal.fir([0.5, 0.25]) -> {sink}", *plan, source=source)
                np.testing.assert_allclose([got["a"], got["b"]], wanted, atol=1e-6)
        folder.run(f'{source} -> signal.write("out.wav")')
        assert folder.load_wav("out.wav")[0] == 100


def test_streams_become_columns(folder):
    graph = 'a = range(5)\nb = map(n % 2 == 0)\nrange(9) -> b\n[a, b, repeat("a")]'
    wanted = {"c0": [*range(5)], "c1": [True, False, True, False, True], "c2": ["a"] * 5}
    for sink in ("table.collect()", "table.pack(chunk: 2)", "table.pack() -> table.collect()"):
        assert lists(folder, sink, source=graph) == wanted
    got = lists(folder, "map(complex(f32(n), 1)) -> table.collect(re, im)", source="range(2)")
    assert got == {"re": [0, 1], "im": [1, 1]}
    assert result(folder, "table.collect(k)", source="range(0)").schema.types == [pa.int64()]
    assert "2 names for 1" in folder.refusal("range(3) -> table.collect(a, b) -> print()")


def test_rows_and_values(folder):
    table = 't = table.sequence(4, x: n / 2, name: "p{n}")\n'
    for rows in (f"{table}table.rows(t)", "table.sequence(4, x: n / 2, chunk: 3) -> table.rows()"):
        assert printed(folder, f"{rows} -> table.value(x + n)") == [0, 1.5, 3, 4.5]
        assert lists(folder, "table.filter(n > 1) -> table.collect()", source=rows)["x"] == [1, 1.5]
    graph = f"""{table}
        last = table.value(x, row: -1)
        count = table.value(n, row: 2)
        scaled = table.derive(x: x / top)
        t -> [last, count, scaled]
        last -> scaled.top
        scaled -> table.head(count) -> table.columns(x, name)"""
    assert printed(folder, graph) == [{"x": 0, "name": "p0"}, {"x": 1 / 3, "name": "p1"}]
    graph = f"""{table}
        row = table.rows(t)
        test = table.value(n % 2 == 1)
        name = table.value(name)
        flag odd = test
        row -> test
        row -> name when odd
        shown = print()
        name -> shown when odd"""
    assert folder.run(graph)["printed"]["shown"] == ["p1", "p3"]
