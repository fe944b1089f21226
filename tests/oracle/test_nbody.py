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
from support import shared_data


def printed(folder, chain, *options, warned=(), status=0):
    """The table or the tables at the end of a chain, which must give just these warnings."""
    report = folder.run(f"out = print()\n{chain} -> out", *options, status=status)
    codes = [d["code"] for d in report["diagnostics"] if d["severity"] == "warning"]
    assert sorted(codes) == sorted(warned), report["diagnostics"]
    return report["printed"]["out"]


def read(folder, data, arguments="", warned=()):
    (folder.path / "in").write_bytes(data)
    return printed(folder, f'nbody.read("in", {arguments})', warned=warned)


def refusal(folder, data, arguments=""):
    """The message and the help for a file that cannot be read."""
    (folder.path / "in").write_bytes(data)
    report = folder.run(f'nbody.read("in", {arguments}) -> print()', status=1)
    return str(next(d for d in report["diagnostics"] if d["severity"] == "error"))


def assert_rows(found, expected, rel=1e-12):
    assert len(found) == len(expected)
    for own, row in zip(found, expected, strict=True):
        for title, wanted in row.items():
            is_real = isinstance(wanted, float) and own[title] is not None
            assert own[title] == wanted or is_real and abs(own[title] - wanted) <= rel * abs(wanted)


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


def history(frame, times=(0, 10, 20), **variant):
    return joined(frame(t, seed=at, **variant) for at, t in enumerate(times))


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


def each_alone(folder, contents, status=0):
    """The rows of each of many files, or None where there are none, and the diagnostics."""
    (folder.path / "many").mkdir()
    for at, data in enumerate(contents):
        (folder.path / "many" / str(at)).write_bytes(data)
    graph = """graph Read(own: path) out rows { nbody.read(own, file: "file") -> rows }
        out = print()
        each("many/*", Read) -> out"""
    report = folder.run(graph, "--memory", "64MB", status=status)
    tables = {rows[0]["file"]: rows for rows in report["printed"]["out"] if rows}
    return [tables.get(f"many/{at}") for at in range(len(contents))], report["diagnostics"]


def test_the_contents_tell_every_variant(folder):
    written = list(variants())
    tables, diagnostics = each_alone(folder, [data for data, _ in written])
    assert diagnostics == []
    for found, (_, rows) in zip(tables, written, strict=True):
        assert_rows(found, rows)


AEI = files.mercury_aei([f"  {t}.0  1.5 0.1 30.0 45.0 90.0 180.0 1.0E-03" for t in range(3)])
BIG_IN = b""")O+_06 Big-body initial data
) a comment
 style (Cartesian, Asteroidal, Cometary) = Asteroidal
 epoch (in days) = 2451000.5d0
 EARTH  m = 3.0D-6 r=20.d0
 1.5 0.1 30
) another
 45, 90, 180
 0 0 1.5-105
 MOON
 2 0 0 0 0 0 0 0 0"""
SWEPT = {
    "swift": history(files.swift, (0, 1), whole="h"),
    "swift-xdr": history(files.swift, (0, 1), container=XDR),
    "swifter": history(files.swifter, (0, 1), real="f", container=FORTRAN[3]),
    "masses": history(files.symba_masses),
    "xv": files.mercury_xv(),
    "aei": (AEI, [{"t": t, "a": 1.5} for t in range(3)]),
    "rebound-4": files.rebound(4),
    "rebound-5": files.rebound(5),
    "pkdgrav": files.pkdgrav(is_reduced=True),
    "pkdgrav-text": files.pkdgrav_text(2),
    "tipsy": files.tipsy(),
    "cartandrad": files.cart_and_rad(),
}


@pytest.mark.parametrize("name", SWEPT)
def test_a_cut_file_gives_its_whole_frames(folder, name):
    data, rows = SWEPT[name]
    sizes = [*range(0, len(data), 1 + len(data) // 400), len(data)]
    tables, diagnostics = each_alone(folder, [data[:size] for size in sizes], status=1)
    assert {d["code"] for d in diagnostics} <= {"unreadable", "unfinished-frame"}
    counts = [len(table or []) for table in tables]
    assert counts == sorted(counts) and counts[-1] == len(rows)
    warnings = [d["message"] for d in diagnostics if d["code"] == "unfinished-frame"]
    warned = {int(re.search(r"many/(\d+)", message)[1]) for message in warnings}
    for at, table in enumerate(tables):
        if table:
            assert_rows(table, rows[: len(table)])
            is_cut = len(table) < len(rows) and "t" in rows[0]
            assert not is_cut or rows[len(table)]["t"] != rows[len(table) - 1]["t"]
            # Only the first size with so many rows can be the end of a frame.
            assert at in warned or counts[at - 1] < counts[at]


@pytest.mark.parametrize("name", [*SWEPT, "big-in"])
def test_changed_bytes_are_read_or_refused(folder, name):
    data = SWEPT[name][0] if name in SWEPT else BIG_IN
    random = np.random.default_rng(0)
    places = [*range(min(len(data), 100)), *random.integers(len(data), size=250)]
    news = random.choice([0, 1, 10, 12, 32, 0x7F, 0x80, 0xFF], len(places))
    changed = [
        data[:at] + bytes([new]) + data[at + 1 :] for at, new in zip(places, news, strict=True)
    ]
    _, diagnostics = each_alone(folder, changed, status=1)
    assert {d["code"] for d in diagnostics if d["severity"] == "error"} == {"unreadable"}


def test_a_damaged_count_is_not_taken_for_an_unfinished_frame(folder):
    frames = [files.swift(t)[0] for t in range(3)]
    frames[1] = frames[1][:12] + (2**31 - 1).to_bytes(4, "little") + frames[1][16:]
    assert f"at byte {2 * len(frames[0])}," in refusal(folder, b"".join(frames))
    assert "7 bytes follow the 4 particles" in refusal(folder, files.tipsy()[0] + bytes(7))
    assert "before its first frame" in refusal(folder, files.tipsy()[0][:-4])
    assert "REBOUND 3.0.0" in refusal(folder, files.rebound(3)[0])
    assert "no known simulation format" in refusal(folder, b"a,b\n1,2\n")
    assert "does not start as tipsy" in refusal(folder, frames[0], 'format: "tipsy"')


def test_an_ambiguous_file_asks_for_its_format(folder):
    # Eleven reduced particles of PKDGRAV's are as long as four of CartAndRad.
    data = (4).to_bytes(4, "big") + files.pkdgrav(is_reduced=True, magic=0, count=11)[0][4:]
    assert re.search("could be PKDGRAV.* or CartAndRad.*`format`", refusal(folder, data))
    assert len(read(folder, data, 'format: "pkdgrav"')) == 11
    assert len(read(folder, data, 'format: "cartandrad"')) == 4
    # A first record of 12 bytes and this size are also those of twelve particles of CartAndRad.
    cut = history(files.swift, range(9))[0][: 4 + 56 * 12]
    assert len(read(folder, cut, warned=["unfinished-frame"])) == 16


@pytest.mark.parametrize(
    ("times", "kept"),
    [
        ([0, 1, 2, 2, 3], [0, 1, 3, 4]),
        ([0, 0, 0, 1], [2, 3]),
        ([0, 1, 2, 3, 4, 2, 3, 4, 5], [0, 1, 5, 6, 7, 8]),
        ([0, 1, 2, 3, 4, 5, 1, 2], [0, 6, 7, 3, 4, 5]),
        ([0, 1, 2, 3, 1.5, 2.5, 3.5, 2.5, 3.5], [0, 1, 4, 7, 8]),
        ([5, 4, 3, 2, 4, 3, 2, 1], [0, 4, 5, 6, 7]),
    ],
)
def test_after_a_restart_the_later_frames_count(folder, times, kept):
    frames = [files.swift(t, seed=at, particles=2 - at // 7) for at, t in enumerate(times)]
    data, rows = joined(frames)
    assert_rows(read(folder, data, warned=["repeated-frames"]), joined(frames[k] for k in kept)[1])
    assert_rows(read(folder, data, "repeats: true"), rows)


def test_restarts_of_the_other_formats(folder):
    first, second = files.mercury_xv((0, 1, 2), "AB"), files.mercury_xv((1, 2, 3), "BCA")
    found = read(folder, first[0] + second[0], warned=["repeated-frames"])
    assert_rows(found, first[1][:2] + second[1])
    found = read(folder, AEI + AEI.splitlines(keepends=True)[-1], warned=["repeated-frames"])
    assert [row["t"] for row in found] == [0, 1, 2]
    read(folder, files.rebound(is_synchronised=False)[0], warned=["unsynchronised"])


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
