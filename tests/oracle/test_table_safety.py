"""A table's file is whole and of this run, or else the run says that it is not."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def save(path, is_damaged):
    rows = pa.table({"x": np.arange(200_000)})
    pq.write_table(rows, path, row_group_size=20_000, use_dictionary=False)
    if is_damaged:
        page = pq.read_metadata(path).row_group(8).column(0).data_page_offset
        with path.open("r+b") as file:
            file.seek(page)
            file.write(b"\xff" * 64)


def test_damage_on_the_way_leaves_a_partial_file(folder):
    save(folder.path / "in.parquet", is_damaged=True)
    (folder.path / "out.csv").write_text("older")
    graph = 'table.chunks("in.parquet") -> table.write("out.csv")'
    assert "`in.parquet`" in folder.refusal(graph, "--memory", "8MB")
    assert (folder.path / "out.csv").read_text() == "older"
    assert (folder.path / "out.csv.partial").exists()


def test_each_drops_all_chunks_of_a_damaged_file(folder):
    for run in range(3):
        save(folder.path / f"{run}.parquet", is_damaged=run == 1)
    graph = """
        graph Few(file) out rows { table.chunks(file) -> table.filter(x % 100_000 == 0) -> rows }
        each("*.parquet", Few) -> table.write("out.csv")"""
    assert "`1.parquet`" in folder.refusal(graph, "--memory", "16MB")
    assert (folder.path / "out.csv").read_text() == "x\n" + "0\n100000\n" * 2


def test_a_run_that_does_not_fit_the_file_costs_only_itself(folder):
    for run, cell in enumerate(["1", "*****", "3"]):
        (folder.path / f"{run}.txt").write_text(f"run,e\n{run},{cell}\n")
    graph = """
        graph One(file) out rows { table.read(file) -> rows }
        each("*.txt", One) -> table.write("out.csv")"""
    assert "`1.txt`" in folder.refusal(graph)
    assert (folder.path / "out.csv").read_text() == "run,e\n0,1\n2,3\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.arrow"])
def test_an_empty_stream_replaces_an_older_file_but_a_hole_does_not(folder, name):
    output = folder.path / name
    graph = f"""
        none = table.filter(x > 5)
        table.read("in.bin") -> none
        table.groups(none, by: x) -> table.write("{name}")"""
    output.write_text("older")
    (folder.path / "in.bin").write_bytes(b"PAR1 and no more")
    assert "`in.bin`" in folder.refusal(graph)
    assert output.read_text() == "older"
    (folder.path / "in.bin").write_text("x\n1\n")
    assert [it["code"] for it in folder.run(graph)["diagnostics"]] == ["no-table"]
    assert b"older" not in output.read_bytes()


def test_a_pattern_is_no_fact(folder):
    for name in ["a/1.csv", "b/1.csv", "b/2.csv"]:
        (folder.path / name).parent.mkdir(exist_ok=True)
        (folder.path / name).write_text("x\n1\n")
    assert "dir" in folder.refusal('table.chunks("*/1.csv") -> table.write("{dir}/copy.csv")')
    assert not (folder.path / "*").exists()
    folder.run("""
        graph Count(run) out rows { table.read("{run}/*.csv") -> table.group() -> rows }
        each("[ab]", Count) -> table.facts(run: path) -> table.write("out.txt", format: "csv")""")
    assert (folder.path / "out.txt").read_text() == "run,count\na,1\nb,2\n"


def test_no_name_is_taken_for_something_else(folder):
    (folder.path / "in.csv").write_text("pi,x\n5,\n1,2\n")
    graph = 'param of = "x"\nkept = print()\ntable.read("in.csv") -> table.filter({}) -> kept'
    assert "`pi` is both a column and a constant" in folder.refusal(graph.format("pi > 4"))
    assert folder.run(graph.format("`pi` > 4"))["printed"]["kept"] == [{"pi": 5, "x": None}]
    assert folder.run(graph.format("!is_missing(of)"))["printed"]["kept"] == [{"pi": 1, "x": 2}]
