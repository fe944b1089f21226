"""Simulation files that are cut, damaged, ambiguous or restarted."""

import re

import nbody_files as files
import numpy as np
import pytest
from nbody_files import FORTRAN, XDR, joined
from nbody_support import AEI, BIG_IN, assert_rows, each_alone, history, read, refusal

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
