"""Simulation files, against their producers' dumps and against files written here."""

import csv
import math
import re
from itertools import product

import nbody_files as files
import numpy as np
import pyarrow.parquet as pq
import pytest
from nbody_files import ELEMENTS, FORTRAN, STATE, XDR, joined
from nbody_support import AEI, BIG_IN, assert_rows, each_alone, history, printed, read, refusal
from support import shared_data


def listed(name):
    with shared_data(f"nbody/{name}").open() as text:
        return list(csv.DictReader(text, delimiter="\t"))


def value(text):
    try:
        return None if text == "null" else float(text)
    except ValueError:
        return text


def test_every_sample_has_its_stated_values(folder):
    means, rows = listed("expected.tsv"), listed("expected_rows.tsv")
    for name in {line["file"] for line in means}:
        path = shared_data(f"nbody/{name}")
        report = folder.run(f'nbody.read("{path}") -> table.write("out.parquet")')
        assert report["diagnostics"] == []
        table = pq.read_table(folder.path / "out.parquet")
        for line in (line for line in means if line["file"] == name):
            assert table.num_rows == int(line["rows"])
            mean = math.fsum(table[line["column"]].to_pylist()) / table.num_rows
            assert mean == pytest.approx(float(line["mean"]), rel=1e-9, abs=1e-15), name
        for line in (line for line in rows if line["file"] == name):
            row = {k: value(v) for k, v in (pair.split("=") for pair in line["values"].split())}
            assert_rows(table.slice(int(line["row"]), 1).to_pylist(), [row])


def test_samples_agree_with_their_producers_dumps(folder):
    def sample(name, chain=""):
        return printed(folder, f'nbody.read("{shared_data(f"nbody/{name}")}"){chain}')

    for archive, dump in [("archive.bin", "dump.tsv"), ("archive_v4.bin", "dump_v4.tsv")]:
        rows = [{k: float(v) for k, v in row.items()} for row in listed(f"rebound/{dump}")]
        assert_rows(sample(f"rebound/{archive}"), rows, rel=0)
    binary = [{k: v for k, v in row.items() if k != "t"} for row in sample("pkdgrav/patch.ss")]
    assert_rows(sample("pkdgrav/patch.bt"), binary, rel=0)
    last = [row for row in sample("mercury/high.xv.out") if row["name"] == "PLANET1"][-1]
    last = {title: last[title] for title in ["t", "name", "mass", *STATE]}
    assert_rows(sample("mercury/big.dmp")[:1], [last])
    for name in ["low", "medium", "high", "longnames"]:
        history = sample(f"mercury/{name}.KBO1.aei")
        own = [row for row in sample(f"mercury/{name}.xv.out") if row["name"] == "KBO1"]
        assert_rows(own, [{title: row[title] for title in STATE} for row in history], rel=1e-9)
    ratios = [
        row["mass"] / row["central_mass"] for row in sample("symba/bin.dat") if row["id"] == -2
    ]
    dumped = np.loadtxt(shared_data("nbody/symba/body2.txt"))[:, -1]
    np.testing.assert_allclose(ratios, dumped, rtol=1e-6)


def variants():
    """Every layout in each byte order and with each length of records."""
    for container, (real, whole) in product(FORTRAN, ["fh", "fi", "dh", "hh"]):
        yield history(files.swift, (0, 400, 2e7), real=real, whole=whole, container=container)
    for container, real, form in product([*FORTRAN, XDR], "fd", (1, 2)):
        yield history(files.swifter, real=real, form=form, container=container)
    for container in [*FORTRAN, XDR]:
        yield history(files.symba_masses, container=container)
    # These counts are like the constants of other formats.
    for planets, particles in product((0, 1, 2, 5, 7), (0, 1, 2, 3)):
        counts = {"planets": planets, "particles": particles}
        for container in [XDR, FORTRAN[1]] if planets + particles else []:
            yield history(files.swift, container=container, **counts)
            yield history(files.swifter, real="f", container=container, **counts)
        yield history(files.symba_masses, container=XDR, bodies=planets + particles + 1)
    for order, choice in product("<>", (False, True)):
        yield files.pkdgrav(order, choice)
        yield files.pkdgrav(order, choice, magic=77)
        yield files.tipsy(order, 4 * choice)
        yield files.cart_and_rad(order, choice)
        yield files.rebound(4 + choice, order)
        yield files.pkdgrav_text(end="\r\n" if choice else "\n")
        yield files.mercury_xv(end=b"\r\n" if choice else b"\n")
    yield files.rebound(4, variations=2)
    yield files.pkdgrav_text(count=2500)
    yield joined([files.mercury_xv((0, 1), "ABC"), files.mercury_xv((2, 3), "CA")])
    yield files.mercury_xv(names=[f"N{at}" for at in range(5000)])


def test_the_contents_tell_every_variant(folder):
    written = list(variants())
    tables, diagnostics = each_alone(folder, [data for data, _ in written])
    assert diagnostics == []
    for found, (_, rows) in zip(tables, written, strict=True):
        assert_rows(found, rows)


@pytest.mark.parametrize("container", [FORTRAN[0], XDR])
def test_symba_has_the_masses_of_its_companion(folder, container):
    shape = [(0, 3), (1, 3), (1, 3), (2, 2)]
    bodies = [files.swift(t, at, n, 0, container=container) for at, (t, n) in enumerate(shape)]
    masses = [files.symba_masses(t, at, n + 1, container) for at, (t, n) in enumerate(shape)]
    rows = [
        row | {"mass": own["mass"], "central_mass": masses[at][1][0]["mass"], "gravity": 1}
        for at in (0, 2, 3)
        for row, own in zip(bodies[at][1], masses[at][1][1:], strict=True)
    ]
    data, companion, repeated = joined(bodies)[0], folder.path / "mass.in", ["repeated-frames"]
    companion.write_bytes(joined(masses)[0])
    assert_rows(read(folder, data, warned=repeated), rows)
    assert "mass" not in read(folder, data, "masses: false", warned=repeated)[0]
    overwrite = 'nbody.read("in") -> table.write("mass.in", format: "parquet")'
    assert "mass.in" in folder.refusal(overwrite)
    companion.write_bytes(joined(masses)[0][:-3])
    found = read(folder, data, warned=[*repeated, "missing-masses"])
    assert [row["mass"] for row in found] == [row["mass"] for row in rows[:-2]] + [None] * 2
    companion.write_bytes(files.symba_masses(0, bodies=9, container=container)[0])
    assert re.search("mass.in.*9 bodies.*masses: false", refusal(folder, data))


def test_a_cached_table_follows_the_companion(folder):
    (folder.path / "in").write_bytes(files.swift(0, particles=0)[0])
    assert "mass" not in printed(folder, 'nbody.read("in")', "--cache", "cache")[0]
    for seed in (1, 2):
        data, masses = files.symba_masses(0, seed)
        (folder.path / "mass.in").write_bytes(data)
        found = printed(folder, 'nbody.read("in")', "--cache", "cache")
        assert found[0]["mass"] == masses[1]["mass"]


def test_mercurys_text_has_its_angles_in_radians(folder):
    angles = dict(
        zip(["inc", "peri", "node", "mean_anomaly"], np.radians([30, 45, 90, 180]), strict=True)
    )
    expected = {"name": "EARTH", "a": 1.5, "e": 0.1, **angles}
    assert_rows(read(folder, AEI)[:1], [expected | {"i": 30, "M": 180, "mass": 1e-3}])
    earth = expected | {"t": 2451000.5, "mass": 3e-6, "encounter_radius": 20, "spin_z": 1.5e-105}
    assert_rows(read(folder, BIG_IN), [earth, {"name": "MOON", "mass": 0, "density": 1}])
    small = (
        b" style = Cometary\n EPEIOS Ep=5.5 a1=1d-8\n 1 2 3 4 5 6 0 0 0\n X\n1 2 3 4 5 6 0 0 0\n"
    )
    assert_rows(read(folder, small), [{"t": 5.5, "q": 1, "peri_time": 6, "a1": 1e-8}, {"t": None}])
    assert "in line 8, `4x` is no number" in refusal(folder, BIG_IN.replace(b"45,", b"4x,"))
    assert "`MOON` has only 8 of" in refusal(folder, BIG_IN[:-2])


def test_aei_dates_and_overflows(folder):
    dates = ["-4712 1 1.5 1", "1582 10 4.0 *****", "1582 10 15.0 3", "2000 1 1.5 4", "2024 3 1.0 5"]
    found = read(folder, files.mercury_aei(dates, "Year/Month/Day  a"), warned=["overflow"])
    assert [row["t"] for row in found] == [0, 2299159.5, 2299160.5, 2451545, 2460370.5]
    assert [row["a"] for row in found] == [1, None, 3, 4, 5]
    assert "in line 8, there are 2 values in place of 8" in refusal(folder, AEI + b"4 5\n")


def test_hnbody_text_needs_the_names_of_its_columns(folder):
    header, data = b"12345 201 7\n0.0 0.1 10 3 8\n1 2 3\n#\n# Comments\n#\n", b"0 1.5 .1\n1 2 .2\n"
    rows, names = [{"t": 0, "a": 1.5, "e": 0.1}, {"t": 1, "a": 2, "e": 0.2}], '["t", "a", "e"]'
    assert read(folder, header + data, f"names: {names}") == rows
    assert read(folder, data, f'names: {names}, format: "hnbody"') == rows
    assert re.search("3 columns.*`names: ", refusal(folder, header + data))
    assert "only HNBody's text" in refusal(folder, header.replace(b"201", b"221") + bytes(48))


def test_a_pattern_is_read_in_natural_order(folder):
    steps = {f"CartAndRad.{step}.bin": files.cart_and_rad(seed=step) for step in (2, 10, 100)}
    for name, (data, _) in steps.items():
        (folder.path / name).write_bytes(data)
    (folder.path / "CartAndRad.200.bin").write_bytes(files.cart_and_rad()[0][:50])
    (folder.path / "CartAndRad.300.bin").touch()
    frames = [[row | {"file": name} for row in rows] for name, (_, rows) in steps.items()]
    warned = ["unfinished-frame"]
    assert printed(folder, 'nbody.frames("*.bin")', warned=warned) == frames
    whole = printed(folder, 'nbody.read("*.bin")', warned=warned)
    assert whole == [row for frame in frames for row in frame]
    (folder.path / "CartAndRad.10.bin").write_bytes(b"\xff" * 99)
    found = printed(folder, 'nbody.frames("*.bin")', warned=warned, status=1)
    assert [frame for frame in found if frame] == frames[::2]
    assert "CartAndRad.10.bin" in folder.refusal('nbody.read("*.bin") -> print()')


def test_chunks_and_frames_have_the_rows_of_the_table(folder):
    frames = [files.swifter(t, t, particles=count) for t, count in enumerate([1, 1, 1, 15, 0, 2])]
    (folder.path / "1.dat").write_bytes(joined(frames)[0])
    whole = printed(folder, 'nbody.read("1.dat")')
    chunks = printed(folder, 'nbody.chunks("1.dat", rows: 7)')
    assert [len(chunk) for chunk in chunks] == [6, 3, 7, 7, 5, 4]
    assert [row for chunk in chunks for row in chunk] == whole
    folder.run('nbody.frames("1.dat") -> table.write("{stem}-{page}.parquet")')
    for at, (_, rows) in enumerate(frames):
        assert_rows(pq.read_table(folder.path / f"1-{at}.parquet").to_pylist(), rows)
    for at, (data, _) in enumerate([files.tipsy(), files.pkdgrav_text(9), (BIG_IN, None)]):
        (folder.path / f"{at + 2}.dat").write_bytes(data)
    chunks = printed(folder, 'nbody.chunks("*.dat", rows: 1)')
    assert [chunk[0] for chunk in chunks] == printed(folder, 'nbody.read("*.dat")')
    assert "chunk" in folder.refusal('nbody.chunks("1.dat") -> nbody.barycentric() -> print()')


@pytest.mark.parametrize("bodies", [3, 70_001])
def test_a_large_file_is_read_whole_and_within_a_tenth_of_its_size(folder, bodies):
    body = [("before", "i4"), ("id", "i4"), ("elements", "f4", 6), ("after", "i4")]
    header = [("before", "i4"), ("t", "f4"), ("counts", "i4", 2), ("after", "i4")]
    frames = np.zeros(560_008 // bodies, [("header", header), ("bodies", body, bodies)])
    head, rest = frames["header"], frames["bodies"]
    head["before"], head["after"], rest["before"], rest["after"] = 12, 12, 28, 28
    head["t"], head["counts"], rest["id"] = np.arange(len(frames)), [1, bodies], np.arange(bodies)
    rest["elements"] = np.random.default_rng(0).random(rest["elements"].shape)
    frames.tofile(folder.path / "bin.dat")
    folder.run('nbody.read("bin.dat") -> table.write("out.parquet")', "--threads", "3")
    table = pq.read_table(folder.path / "out.parquet")
    assert np.array_equal(table["t"], np.repeat(head["t"], bodies))
    assert np.array_equal(
        np.stack([table[k] for k in ELEMENTS], 1), rest["elements"].reshape(-1, 6)
    )
    chunked = printed(folder, 'nbody.chunks("bin.dat") -> table.stats()', "--memory", "2MB")
    assert chunked == printed(folder, 'nbody.read("bin.dat") -> table.stats()')


def test_standard_input(folder):
    data, rows = history(files.swift)
    (folder.path / "g.flow").write_text('nbody.read("-") -> table.write("out.parquet")')
    folder.tidemill("run", "g.flow", input=data)
    assert pq.read_table(folder.path / "out.parquet").to_pylist() == rows
