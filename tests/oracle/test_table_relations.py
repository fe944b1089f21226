"""Sorts, joins, selections and streams of groups, against Polars."""

import datetime
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from relations import THREADS, reading, results, sample

KEYS = ["small", "wide", "unsigned", "real", "word", "phrase", "day", "truth"]


def same(ours, theirs):
    assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize(("rows", "keys"), [(0, 5), (1, 5), (3000, 300), (70_000, 30_000)])
def test_sort(folder, rows, keys):
    frame = sample(rows, keys=keys)
    cases = [([key], [down]) for key in KEYS for down in (False, True)]
    cases += [(["truth", "word", "real"], [True, False, True]), (["day", "wide"], [False, True])]
    chains = [
        f"t -> table.sort({', '.join(by)}, descending: {str(down).lower()})" for by, down in cases
    ]
    head = f"t = {reading(folder, 't', frame)}"
    plans = THREADS[1:2] if rows > 3000 else THREADS
    for (by, down), ours in zip(cases, results(folder, head, chains, plans), strict=True):
        same(ours, frame.sort(by, descending=down, nulls_last=True, maintain_order=True))


def test_sort_shares_long_runs_and_takes_ordered_input(folder):
    frame = sample(300_000, keys=5000).select("n", "truth", "phrase", "x", step=pl.col("n") // 999)
    cases = [["truth", "phrase", "x"], ["step", "x"]]
    chains = [f"t -> table.sort({', '.join(by)})" for by in cases]
    ours = results(folder, f"t = {reading(folder, 't', frame)}", chains)
    for by, table in zip(cases, ours, strict=True):
        same(table, frame.sort(by, nulls_last=True, maintain_order=True))


def test_sort_takes_rarer_types_and_formulas(folder):
    frame = pl.DataFrame(
        {
            "n": [0, 1, 2, 3],
            "money": pl.Series([Decimal(10**30 + 1), None, Decimal(10**30), Decimal(-1)]),
            "bytes": [b"\xff", b"", None, b"\0"],
            "clock": [datetime.time(9), datetime.time(1), None, datetime.time(5)],
            "list": [[1], [2, 3], [], None],
        }
    )
    head = f"t = {reading(folder, 't', frame)}"
    keys = ["money", "bytes", "clock", "n % 2, -n"]
    ours = results(folder, head, [f"t -> table.sort({key})" for key in keys])
    orders = [[3, 2, 0, 1], [1, 3, 0, 2], [1, 3, 0, 2], [2, 0, 3, 1]]
    assert [table["n"].to_list() for table in ours] == orders
    assert ours[0]["list"].to_list() == [None, [], [1], [2, 3]]
    assert "no order" in folder.refusal(f"{head}\nt -> table.sort(list) -> print()")


def joined(left, right, on, how):
    """Polars's join, in the order that ours promises."""
    pairs = left.join(right, on=on, how=how, coalesce=True)
    return pairs.sort("n", "n_right", nulls_last=True)


@pytest.mark.parametrize("on", [[key] for key in KEYS[:-1]] + [["truth", "word", "small"]])
def test_join_and_select(folder, on):
    left = sample(2000, keys=60).select("n", *on, "x")
    repeated = sample(90, keys=80).select("n", *on, "x", text="phrase")
    repeated = pl.concat([repeated, left.head(30).with_columns(text=pl.lit("same"))])
    repeated = repeated.with_columns(n=pl.int_range(pl.len()))
    rights = {"r": repeated, "u": repeated.unique(on, keep="first", maintain_order=True)}
    head = [f"{name} = {reading(folder, name, t)}" for name, t in {"l": left, **rights}.items()]
    key, expected = f"on: [{', '.join(on)}]", []
    for name, right in rights.items():
        for how in ("inner", "left", "full"):
            node = f'table.join({key}, how: "{how}")'
            expected.append((f"[l, {name}] -> {node}", joined(left, right, on, how)))
            expected.append((f"[{name}, l] -> {node}", joined(right, left, on, how)))
    for invert, how in [("false", "semi"), ("true", "anti")]:
        kept = left.join(repeated, on=on, how=how).sort("n")
        expected.append((f"[l, r] -> table.select({key}, invert: {invert})", kept))
    ours = results(folder, "\n".join(head), [chain for chain, _ in expected])
    for table, (_, theirs) in zip(ours, expected, strict=True):
        assert len(theirs) > 0
        same(table, theirs)


@pytest.mark.parametrize("on", ["small", "wide", "phrase"])
def test_large_joins_whole_and_in_chunks(folder, on):
    left = sample(140_000, keys=60_000).select("n", on)
    right = sample(110_000, keys=70_000).select("n", on, "x")
    head = f"r = {reading(folder, 'r', right)}\nl = {reading(folder, 'l', left)}"
    head += f"\nc = {reading(folder, 'l', left, chunk=9999)}"
    join = f'table.join(on: {on}, how: "left")'
    chains = [f"[l, r] -> {join}", f"[c, r] -> {join}", f"[c, r] -> table.select(on: {on})"]
    whole, chunked, selected = results(folder, head, chains)
    same(whole, joined(left, right, [on], "left"))
    same(chunked, whole)
    same(selected, left.join(right, on=on, how="semi").sort("n"))


def test_keys_of_different_types_match_only_where_equal(folder):
    big, day = 2**53, datetime.datetime(2020, 1, 2)  # noqa: DTZ001
    columns = {
        "i": pl.Series([big + 1, big, -1, 0, 2**63 - 1]),
        "f": pl.Series([float(big), 0.5, -0.0, 2.0**63, np.nan]),
        "u": pl.Series([2**64 - 1, big + 1, 2**63, 0, None], dtype=pl.UInt64),
        "d": pl.Series([day.date(), None, datetime.date(2020, 1, 3), None, None]),
        "t": pl.Series([day + datetime.timedelta(hours=25), day, None, None, None]),
    }
    head = f"t = {reading(folder, 't', pl.DataFrame({'n': range(5), **columns}))}"
    cases = [(a, b) for a in "ifu" for b in "ifu" if a != b] + [("d", "t"), ("t", "d")]
    chains = [f"[t, t] -> table.join(on: {a}, right_on: {b})" for a, b in cases]
    for (a, b), ours in zip(cases, results(folder, head, chains), strict=True):
        one, other = (columns[c].cast(pl.Datetime) if c in "dt" else columns[c] for c in (a, b))
        pairs = [
            (i, j)
            for i, x in enumerate(one)
            for j, y in enumerate(other)
            if x is not None and x == y
        ]
        assert ours.select("n", "n_right").rows() == pairs != []
        assert f"{b}_right" not in ours.columns


def test_a_join_that_explodes_is_refused_before_it_is_made(folder):
    head = f"t = {reading(folder, 't', pl.DataFrame({'k': [1] * 200_000}))}"
    graph = f"{head}\n[t, t] -> table.join(on: k) -> discard()"
    assert "40000000000 pairs" in folder.refusal(graph, "--memory", "1G")


def test_relative(folder):
    rng = np.random.default_rng(3)
    frame = pl.DataFrame({"time": np.arange(90_000) // 30 * 0.1, "id": np.arange(90_000) % 30 - 2})
    frame = frame.with_columns(x=rng.normal(size=90_000), k=rng.integers(0, 99, 90_000))
    frame = frame.filter(rng.random(90_000) < 0.9).sample(fraction=1, shuffle=True, seed=1)
    head = f"t = {reading(folder, 't', frame)}"
    chains = ["t -> table.relative(x, dk: k, to: id == -2, by: time)"]
    chains.append("t -> table.relative(x, to: row() == 7)")
    by_time, to_one = results(folder, head, chains)

    def less(name):
        return pl.col(name) - pl.col(name).filter(pl.col("id") == -2).first().over("time")

    same(by_time, frame.with_columns(x=less("x"), dk=less("k")))
    same(to_one, frame.with_columns(pl.col("x") - frame["x"][7]))
    report = folder.run(f"{head}\n{chains[0]} -> discard()")
    assert f"for {by_time['x'].null_count()} of" in report["diagnostics"][0]["message"]
    two = f"{head}\nt -> table.relative(x, to: id < 0, by: time) -> discard()"
    assert "picks 2 rows for time = " in folder.refusal(two)


def test_groups_write_a_file_each_and_collect_again(folder):
    frame = sample(5000, keys=6).select("n", "small", "truth", "phrase")
    head = f"t = {reading(folder, 't', frame)}\ng = table.groups(t, by: [small, truth])"
    head += '\ng -> table.write("{stem}/{index:02} {small} {truth}.parquet")'
    chains = ["table.facts(index, small)", "table.group() -> table.facts(k: small)"]
    chains = [f"g -> {chain} -> table.collect()" for chain in chains]
    collected, counts = results(folder, head, chains)
    parts = frame.partition_by("small", "truth", maintain_order=True)
    assert len(list((folder.path / "t").iterdir())) == len(parts)
    for at, part in enumerate(parts):
        keys = " ".join(str(key).lower().replace("none", "missing") for key in part.row(0)[1:3])
        same(pl.read_parquet(folder.path / f"t/{at:02} {keys}.parquet"), part)
    numbered = [
        part.select(pl.lit(at, pl.Int64).alias("index"), pl.all()) for at, part in enumerate(parts)
    ]
    same(collected, pl.concat(numbered))
    assert counts.rows() == [(part["small"][0], len(part)) for part in parts]


def test_a_key_stays_one_part_of_a_path(folder):
    keys = {"a/b": "a%2Fb", "..": "%2E.", "../up": "%2E.%2Fup", "": "empty", "~": "%7E", "é": "é"}
    head = f"t = {reading(folder, 't', pl.DataFrame({'k': list(keys)}))}"
    folder.run(head + '\ntable.groups(t, by: k) -> table.write("out/{k}/rows.parquet")')
    found = {pl.read_parquet(f)["k"][0]: f.parent for f in folder.path.rglob("rows.parquet")}
    assert found == {key: folder.path / "out" / name for key, name in keys.items()}


def test_two_groups_never_share_a_file(folder):
    head = f"t = {reading(folder, 't', pl.DataFrame({'a': [1, 1], 'b': [1, 2]}))}"
    graph = head + '\ntable.groups(t, by: [a, b]) -> table.write("out/{a}.parquet")'
    error = folder.run(graph, status=1)["diagnostics"][0]
    assert "twice, for the group a = 1, b = 1" in error["message"]
    assert not (folder.path / "out").exists()


def test_facts_name_each_run_and_a_hole_spoils_only_the_collected_table(folder):
    for run in range(3):
        (folder.path / f"runs/{run}").mkdir(parents=True)
        reading(folder, f"runs/{run}/t", pl.DataFrame({"k": [run, run, 9]}))
    head = """graph Run(folder) out counts, parts {
      t = table.read("{folder}/t.parquet")
      t -> table.group() -> counts
      table.groups(t, by: k) -> parts
    }
    runs = each("runs/*", Run)
    runs.parts -> table.write("parts/{dir}/{k}.parquet")"""
    [table] = results(folder, head, ["runs.counts -> table.facts(run: dir) -> table.collect()"])
    assert table.rows() == [(f"runs/{run}", 3) for run in range(3)]
    assert len(list(folder.path.glob("parts/runs/*/*.parquet"))) == 6
    (folder.path / "runs/1/t.parquet").write_text("PAR1 damaged")
    head += '\nruns.counts -> table.facts(run: dir) -> table.write("good.parquet")'
    report = folder.run(f"{head}\nruns.counts -> table.collect() -> print()", status=1)
    assert pl.read_parquet(folder.path / "good.parquet").rows() == [("runs/0", 3), ("runs/2", 3)]
    assert "incomplete" in [diagnostic["code"] for diagnostic in report["diagnostics"]]


@pytest.mark.parametrize(
    ("command", "chain", "message"),
    [
        ("check", "c -> table.sort(n)", "table chunk"),
        ("check", "t -> table.sort(n, decending: true)", "no parameter `decending`"),
        ("check", "t -> table.sort(n, x, descending: [true])", "a list of 2"),
        ("check", '[c, t] -> table.join(on: n, how: "full")', "cannot take chunks"),
        ("check", "[t, c] -> table.join(on: n)", "table chunk"),
        ("check", "[c, t] -> table.select(on: row())", "other chunks"),
        ("check", "[t, t] -> table.join(on: n, right_on: [n, x])", "equally long"),
        ("check", "table.groups(t, by: n // 2)", "is no column"),
        ("check", 'g = table.groups(t, by: day)\ng -> table.write("{dya}.csv")\ng', "`dya`"),
        ("run", "[t, t] -> table.join(on: n, right_on: word)", "holds text on the right"),
        ("run", "[t, t] -> table.join(on: n, right_on: m)", "in `right`: there is no column `m`"),
        ("run", '[t, t] -> table.join(on: n, suffix: "")', "is taken"),
        ("run", "t -> table.relative(x, to: n)", "true or false"),
        ("run", "t -> table.relative(word, to: n == 0)", "not numbers"),
        ("run", "table.groups(t, by: day) -> table.facts(year)", "no fact `year`"),
    ],
)
def test_mistakes(folder, command, chain, message):
    frame = sample(10)
    head = f"t = {reading(folder, 't', frame)}\nc = {reading(folder, 't', frame, chunk=3)}"
    assert message in folder.refusal(f"{head}\n{chain} -> discard()", command=command)
