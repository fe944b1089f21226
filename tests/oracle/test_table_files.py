"""Parquet, Arrow, records, patterns, chunks and writing, against PyArrow, Polars and NumPy."""

import csv
import datetime
import json
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import FortranFile
from support import TIDEMILL


def mixed(rows):
    draw = np.random.default_rng(rows)
    words = np.array(["a", "b, c", 'a "long" text of many bytes', "é\nx"])
    columns = {
        "x": draw.normal(size=rows) * 10.0 ** draw.integers(-300, 300, rows),
        "s": words[draw.integers(0, 4, rows)],
        "ok": draw.random(rows) < 0.5,
        "day": draw.integers(0, 30_000, rows).astype("datetime64[D]"),
        "at": draw.integers(0, 2**50, rows).astype("datetime64[us]"),
    }
    holed = {name: pa.array(it, mask=draw.random(rows) < 0.1) for name, it in columns.items()}
    return pa.table({"n": draw.integers(-(2**63), 2**63, rows), **holed})


def save(table, path, rows=1000):
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=rows)
    elif path.suffix == ".csv":
        pl.from_arrow(table).write_csv(path)
    else:
        new = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
        with new(path, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as file:
            file.write_table(table, max_chunksize=rows)


def through(folder, reader, *flags):
    """What a reading node gives."""
    folder.run(f'{reader} -> table.write("through.arrow")', *flags)
    return pl.read_ipc((folder.path / "through.arrow").read_bytes())


def equal(found, table):
    expected = pl.from_arrow(table)
    return found.schema == expected.schema and found.equals(expected)


FORMATS = ["parquet", "arrow", "arrows", "csv"]


@pytest.mark.parametrize("rows", [1000, 100_000])
@pytest.mark.parametrize("extension", FORMATS)
def test_reads_and_streams_the_same_rows(folder, extension, rows):
    table = mixed(70_000)
    save(table, folder.path / f"in.{extension}", rows)
    (folder.path / f"in.{extension}").rename(folder.path / "in")
    assert equal(through(folder, 'table.read("in")'), table)
    assert equal(through(folder, 'table.chunks("in")', "--memory", "24MB"), table)
    some = through(folder, 'table.chunks("in", columns: ["at", "x"])')
    assert equal(some, table.select(["at", "x"]))


@pytest.mark.parametrize("extension", FORMATS)
def test_writes_what_others_read_and_the_same_bytes_for_any_plan(folder, extension):
    table, path = mixed(140_000), folder.path / f"out.{extension}"
    save(table, folder.path / "in.parquet", 9999)
    written = set()
    for reader, threads in [("read", 1), ("read", 3), ("chunks", 2)]:
        graph = f'table.{reader}("in.parquet") -> table.write("{path.name}")'
        folder.run(graph, "--threads", threads)
        written.add(path.read_bytes())
    load = {
        "parquet": pl.read_parquet,
        "arrow": pl.read_ipc,
        "arrows": pl.read_ipc_stream,
        "csv": lambda path: pl.read_csv(path, try_parse_dates=True),
    }
    assert len(written) == 1 and equal(load[extension](path), table)
    assert equal(through(folder, f'table.read("{path.name}")'), table)


@pytest.mark.parametrize("extension", FORMATS[:3])
def test_keeps_other_types_and_a_table_without_rows(folder, extension):
    noon = datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.UTC)
    table = pa.table(
        {
            "kind": pa.array(["a", None]).dictionary_encode(),
            "large": pa.array(["b", "c"], pa.large_string()),
            "pair": [{"u": 1, "v": [2.5]}, None],
            "at": pa.array([noon, None], pa.timestamp("ms", "Europe/Oslo")),
            "small": pa.array([1, 2], pa.uint8()),
        }
    )
    for rows in [table, table.slice(0, 0)]:
        save(rows, folder.path / f"in.{extension}")
        folder.run(f'table.chunks("in.{extension}") -> table.write("out.parquet")')
        found = pq.read_table(folder.path / "out.parquet")
        assert (found.column_names, found.to_pylist()) == (rows.column_names, rows.to_pylist())


@pytest.mark.parametrize("extension", FORMATS[:3])
def test_damage_is_an_error(folder, extension):
    path = folder.path / f"in.{extension}"
    save(mixed(300), path)
    sound, draw = path.read_bytes(), np.random.default_rng(0)
    graph = f'table.read("{path.name}") -> discard()'
    for size in [9, len(sound) // 2, len(sound) - 20]:
        path.write_bytes(sound[:size])
        assert f"cannot read `{path.name}`" in folder.refusal(graph)
    for start in draw.integers(8, len(sound) - 16, 60):
        path.write_bytes(sound[:start] + draw.bytes(8) + sound[start + 8 :])
        command = [TIDEMILL, "run", "g.flow", "--json"]
        ran = subprocess.run(command, cwd=folder.path, capture_output=True, timeout=20, check=False)
        assert ran.returncode in (0, 1), (start, ran.stderr)
        assert {it["code"] for it in json.loads(ran.stdout)["diagnostics"]} <= {"unreadable"}


@pytest.mark.parametrize("reader", ["read", "chunks"])
def test_a_pattern_is_one_table(folder, reader):
    (folder.path / "run2.csv").write_text("a,b\n1,x\n")
    pq.write_table(pa.table({"c": [True], "a": [2.5]}), folder.path / "run10.parquet")
    assert through(folder, f'table.{reader}("run*")').rows(named=True) == [
        {"a": 1.0, "b": "x", "c": None, "file": "run2.csv"},
        {"a": 2.5, "b": None, "c": True, "file": "run10.parquet"},
    ]
    assert through(folder, f'table.{reader}("run2*", file: "from")').columns == ["a", "b", "from"]
    (folder.path / "run3.csv").write_text("a\nword\n")
    message = folder.refusal(f'table.{reader}("run*") -> discard()')
    assert "`run3.csv`" in message and "`a` holds" in message


def test_a_path_with_a_fact_gets_a_file_for_each_table(folder):
    for name, value in [("a", "1"), ("b", "2.5")]:
        (folder.path / f"{name}.txt").write_text(f"v\n{value}\n")
    for reader in ["read", "chunks"]:
        folder.run(
            f"graph One(file: path) out rows {{ table.{reader}(file) -> rows }}\n"
            f'all = each("*.txt", One)\nall -> table.write("{reader}/{{stem}}.csv")\n'
            f'all -> table.write("{reader}/all.csv")'
        )
        found = {it.name: it.read_text() for it in (folder.path / reader).iterdir()}
        assert found == {"a.csv": "v\n1\n", "b.csv": "v\n2.5\n", "all.csv": "v\n1\n2.5\n"}


def test_an_unreadable_input_leaves_the_old_output(folder):
    (folder.path / "in.csv").write_text("")
    (folder.path / "out.csv").write_text("old")
    for reader in ["read", "chunks"]:
        assert "empty" in folder.refusal(f'table.{reader}("in.csv") -> table.write("out.csv")')
        assert (folder.path / "out.csv").read_text() == "old"


@pytest.mark.parametrize("reader", ["read", "chunks"])
def test_pipes(folder, reader):
    text = b"n,x\n" + b"".join(b"%d,0.5\n" % at for at in range(200_000))
    (folder.path / "g.flow").write_text(f'table.{reader}("-") -> table.write("-")')
    assert folder.tidemill("run", "g.flow", "--memory", "16MB", input=text).stdout == text


def test_text_stays_text(folder):
    risky = ["=1+1", "+1", "-x", "@SUM(A1)", "\t=1", "'=1", "''-", "'plain", "", " a ", "NA", "# x"]
    count = len(risky)
    table = pa.table(
        {
            "=title": [*risky, None],
            "2024": [*map(str, range(count)), None],
            "truth": ["true"] * count + [None],
            "n": [-1] * count + [None],
        }
    )
    save(table, folder.path / "in.arrow")
    folder.run('table.read("in.arrow") -> table.write("out.csv")')
    with open(folder.path / "out.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert not [row for row in rows if row[0].startswith(tuple("=+-@\t"))] and rows[1][3] == "-1"
    assert equal(through(folder, 'table.read("out.csv")'), table)


def test_floats_keep_their_bits(folder):
    values = np.frombuffer(np.random.default_rng(2).bytes(80_000), np.float64)
    values = np.append(values[~np.isnan(values)], [-0.0, 5e-324, 1e22, np.inf, -np.inf, np.nan])
    save(pa.table({"x": values}), folder.path / "in.arrow")
    folder.run('table.read("in.arrow") -> table.write("out.tsv")')
    assert through(folder, 'table.read("out.tsv")')["x"].to_numpy().tobytes() == values.tobytes()


@pytest.mark.parametrize("reader", ["read", "chunks"])
@pytest.mark.parametrize(("order", "sign"), [("little", "<"), ("big", ">")])
def test_records(folder, reader, order, sign):
    layout = [("t", sign + "f8"), ("id", sign + "i2"), ("gap", "V3"), ("v", sign + "f4", 2)]
    records, draw = np.zeros(70_000, [*layout, ("tag", "S5")]), np.random.default_rng(3)
    for name in ["t", "id", "v"]:
        records[name] = draw.uniform(-999, 999, records[name].shape)
    records["tag"] = [b"ab ", b"cdefg"] * 35_000
    (folder.path / "r.bin").write_bytes(b"header" + records.tobytes())
    fields = 'fields: "t: f64, id: i16, pad[3], v: f32[2], tag: text[5]"'
    node = f'table.{reader}("r.bin", {fields}, order: "{order}", offset: 6)'
    assert through(folder, node, "--memory", "24MB").to_dict(as_series=False) == {
        "t": records["t"].tolist(),
        "id": records["id"].tolist(),
        "v_1": records["v"][:, 0].tolist(),
        "v_2": records["v"][:, 1].tolist(),
        "tag": ["ab", "cdefg"] * 35_000,
    }


def test_fortran_records(folder):
    with FortranFile(folder.path / "f.bin", "w") as file:
        for at in range(3):
            file.write_record(np.int32(at), np.float64(at / 2))
    node = 'table.read("f.bin", fields: ["n: i32", "x: {}"], markers: 4)'
    assert through(folder, node.format("f64")).rows() == [(0, 0.0), (1, 0.5), (2, 1.0)]
    assert "says 12 bytes" in folder.refusal(node.format("f32") + " -> discard()")
    with open(folder.path / "f.bin", "ab") as file:
        file.write(b"\x0c\0\0\0\x03")
    [warning] = folder.run(node.format("f64") + " -> discard()")["diagnostics"]
    assert "5 bytes follow its 3 records" in warning["message"]


PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024, file=sys.stderr)"""


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is counted in Linux's units")
@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_a_file_ten_times_the_memory_is_summarised_within_it(folder, extension):
    def summary(rows):
        values = np.random.default_rng(4).random((4, rows))
        path = folder.path / f"big.{extension}"
        save(pa.table(dict(zip("abcd", values, strict=True))), path, rows)
        graph = f'out = print()\ntable.chunks("{path.name}") -> table.stats() -> out'
        (folder.path / "g.flow").write_text(graph)
        command = [sys.executable, "-c", PEAK, TIDEMILL, "run", "g.flow", "--json"]
        command += ["--threads", "2", "--memory", str(limit)]
        ran = subprocess.run(command, cwd=folder.path, capture_output=True, check=True)
        means = [row["mean"] for row in json.loads(ran.stdout)["printed"]["out"]]
        assert means == pytest.approx(values.mean(axis=1), 1e-12)
        return path.stat().st_size, int(ran.stderr.split()[-1])

    limit = 24_000_000
    (_, idle), (size, peak) = summary(2), summary(3_200_000 if extension == "csv" else 7_500_000)
    assert size >= 10 * limit and peak - idle < limit
