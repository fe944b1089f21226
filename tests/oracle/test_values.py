"""Tables through `--cache` and `print()`."""

import datetime
import os
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from support import shared_data

COPY = 'table.read("in.parquet") -> table.write("out.parquet")'


def test_a_table_comes_back_from_the_cache_as_it_went_in(folder):
    rows = 150_000
    rng = np.random.default_rng(0)
    table = pa.table(
        {
            "x": pa.array(rng.normal(size=rows), mask=rng.random(rows) < 0.1),
            "n": rng.integers(0, 100, rows, dtype=np.int16),
            "name": [None if i % 7 == 0 else f"a body with a long name {i}" for i in range(rows)],
            "flag": rng.random(rows) < 0.5,
            "day": [datetime.date(2000, 1, 1 + i % 28) for i in range(rows)],
        }
    )
    for part in (table, table.slice(0, 0)):
        pq.write_table(part, folder.path / "in.parquet")
        assert folder.run(COPY, "--cache", "cache")["computed"] == ["table.read"]
        (folder.path / "out.parquet").unlink()
        assert folder.run(COPY, "--cache", "cache")["cached"] == ["table.read"]
        assert pq.read_table(folder.path / "out.parquet").cast(part.schema).equals(part)


def test_a_large_file_is_noticed_with_its_old_size_and_time(folder):
    path = folder.path / "in.parquet"

    def write(first):
        x = np.arange(1e6)
        x[500_000] = first
        pq.write_table(pa.table({"x": x}), path, compression="none", use_dictionary=False)

    write(500_000.25)
    before = path.stat()
    # From this age on, the file's hash is remembered.
    time.sleep(2.1)
    assert [len(folder.run(COPY, "--cache", "cache")["computed"]) for _ in range(2)] == [1, 0]
    write(500_000.75)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    time.sleep(2.1)
    folder.run(COPY, "--cache", "cache")
    assert pq.read_table(folder.path / "out.parquet")["x"][500_000].as_py() == 500_000.75


def test_editing_one_band_of_rings_recomputes_its_descendants(folder):
    rng = np.random.default_rng(0)
    columns = {name: rng.uniform(-16, 16, 3000) for name in ("x", "y", "z", "vx")}
    pq.write_table(pa.table(columns), folder.path / "rings_180000.parquet")
    rings = shared_data("../graphs/rings.flow").read_text()
    edited = rings.replace("x < i - 15", "x < (if i == 5 { i - 15.5 } else { i - 15 })")
    first = folder.run(rings, "--cache", "cache")
    report = folder.run(edited, "--cache", "cache")
    named = [name for name in report["computed"] if "concat" not in name]
    assert sorted(named) == ["band[5]", "first[2]", "k[1]", "k[8]", "second[1]"]
    assert len(report["computed"]) == len(named) + 4
    assert report["printed"] == folder.run(edited)["printed"] != first["printed"]
    report = folder.run(rings.replace("second", "later"), "--cache", "cache")
    assert (report["computed"], report["printed"]) == ([], first["printed"])


def test_print_lines_up_a_table_and_keeps_all_its_rows_in_a_pipe(folder):
    table = pa.table(
        {"name": ["木星", "a\nb", None], "mass": [317.8, 0.055, None], "n": [5, 10, 1]}
    )
    pq.write_table(table, folder.path / "in.parquet")
    graph = 'table.read("in.parquet") -> print()'
    assert folder.run(graph)["printed"]["print"] == table.to_pylist()
    assert folder.tidemill("run", "g.flow").stdout.decode().splitlines() == [
        "name      mass   n",
        "木星   317.8     5",
        "a\\nb     0.055  10",
        "null  null       1",
    ]
    pq.write_table(pa.table({"n": range(1000)}), folder.path / "in.parquet")
    assert folder.tidemill("run", "g.flow").stdout.split()[1:] == [b"%d" % n for n in range(1000)]
