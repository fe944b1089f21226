"""Reads simulation files through the binary, and compares their rows."""

import nbody_files as files
from nbody_files import joined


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


def history(frame, times=(0, 10, 20), **variant):
    return joined(frame(t, seed=at, **variant) for at, t in enumerate(times))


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
