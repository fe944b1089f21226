"""Text tables as programs and people save them."""

import csv
import gzip
import io
import random
import statistics

import pytest
from support import shared_data

CLEAN = "name,day,n,x,ok\nAda Lee,2024-01-15,1200,1.5,true\nBo,2024-02-03,7,-2345.25,false\n"
ROWS = [
    {"name": "Ada Lee", "day": "2024-01-15", "n": 1200, "x": 1.5, "ok": True},
    {"name": "Bo", "day": "2024-02-03", "n": 7, "x": -2345.25, "ok": False},
]


def graph(folder, text, options=""):
    (folder.path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return f'out = print()\ntable.read("t.csv"{", " + options if options else ""}) -> out'


def read(folder, text, options="", *flags):
    """The rows of a text, and its warnings by code."""
    report = folder.run(graph(folder, text, options), *flags)
    return report["printed"]["out"], {d["code"]: d["message"] for d in report["diagnostics"]}


def column(rows, place):
    return [list(row.values())[place] for row in rows]


def same(one, other):
    """Equal, and of equal types: Python takes 1 for 1.0 and for True."""
    return repr(one) == repr(other)


def replaced(*pairs):
    text = CLEAN
    for old, new in pairs:
        text = text.replace(old, new)
    return text


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SAVED = {
    "clean": CLEAN,
    "crlf": replaced(("\n", "\r\n")),
    "cr": replaced(("\n", "\r")),
    "no last line end": CLEAN[:-1],
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": replaced((",", "\t")),
    "bars": replaced((",", " | ")),
    "spaces around": replaced((",", " , ")),
    "aligned": replaced(("Ada Lee", '"Ada Lee"'), (",", "   ")),
    "decimal commas": replaced((",", ";"), (".", ",")),
    "thousands": replaced((",", ";"), (".", ","), ("1200", "1.200"), ("2345", "2.345")),
    "thousands commas": replaced(("1200", '"1,200"'), ("-2345.25", '"-2,345.25"')),
    "no-break thousands": replaced(("1200", "1\u00a0200")),
    "minus sign": replaced(("-2345", "\u22122345")),
    "exponents": replaced(("1.5", "0.15D+01"), ("-2345.25", "-2.34525E3")),
    "all quoted": quoted(CLEAN),
    "capitals": replaced(("true", "TRUE"), ("false", "False")),
    "day first": replaced(("2024-01-15", "15/01/2024"), ("2024-02-03", "3/2/2024")),
    "month first": replaced(("2024-01-15", "1/15/2024"), ("2024-02-03", "2/3/2024")),
    "month names": replaced(("2024-01-15", "15 Jan 2024"), ("2024-02-03", '"February 3, 2024"')),
    "empty rows": replaced(("\n", "\n\n  \n,,,,\n")),
    "separator at the end": replaced(("\n", ",\n")),
    "sep line": "sep=;\n" + replaced((",", ";")),
    "comments": "# made today\n" + replaced(("\nBo", '\n# one, "more\nBo')),
    "titles in a comment": "# made today\n# " + CLEAN,
    "fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_another_way_to_save_gives_the_same_rows(folder, way):
    assert same(read(folder, SAVED[way]), (ROWS, {}))


@pytest.mark.parametrize(
    ("text", "code", "line"),
    [
        ("Report 7,,,,\n,,,,\n" + CLEAN, "lines-passed-over", 1),
        ("Report, final\nYear,2024\n\n" + CLEAN, "lines-passed-over", 1),
        ("Who,,Values,,\n" + CLEAN, "lines-passed-over", 1),
        (replaced(("ok\n", "ok\n,,kg,m/s,\n")), "units-passed-over", 2),
    ],
)
def test_lines_above_the_data_are_passed_over_aloud(folder, text, code, line):
    rows, warnings = read(folder, text)
    assert same(rows, ROWS)
    assert list(warnings) == [code] and f"line {line} " in warnings[code]


@pytest.mark.parametrize(
    ("cells", "options", "values", "warning"),
    [
        ("007 12", "", ["007", "12"], None),
        ("007 12", 'numbers: "v"', [7, 12], None),
        ("1 2", 'text: "v"', ["1", "2"], None),
        ("1 18446744073709551615", "", [1, 2**64 - 1], None),
        ("1 18446744073709551617", "", ["1", str(2**64 + 1)], "line 3 has `18446744073709551617`"),
        ("1 2.5 NA -", "", [1.0, 2.5, None, None], None),
        ("NA DE", "", ["NA", "DE"], None),
        ("1.5 nan -inf", "", [1.5, "NaN", "-inf"], None),
        ("1 2 12e4567", "", ["1", "2", "12e4567"], "line 4 has `12e4567`"),
        ("1.0-100 2.0+101", "", [1e-100, 2e101], None),
        ("1 2 <5", "", ["1", "2", "<5"], "line 4 has `<5`"),
        ("1 (2) $3 <5", 'numbers: "v"', [1, -2, 3, None], "line 5 has `<5`"),
        ("1 -99.990 x", 'missing: [-99.99, "x"]', [1.0, None, None], None),
        ("01/02/2024 03/04/2024", "", ["01/02/2024", "03/04/2024"], "line 2 has `01/02/2024`"),
        ("01/02/2024", 'dates: "day-first"', ["2024-02-01"], None),
        ("01.02.2024", "", ["2024-02-01"], None),
        ("1/21/77", "", ["1/21/77"], "line 2 has `1/21/77`"),
        ("1/21/77", 'dates: "month-first"', ["1977-01-21"], None),
        ("20240102", 'dates: "%Y%m%d"', ["2024-01-02"], None),
        ("2024-02-28 2024-02-30", "", ["2024-02-28", "2024-02-30"], "line 3 has `2024-02-30`"),
        ("2024-01-02 2024-01-02T03:04", "", ["2024-01-02T00:00:00", "2024-01-02T03:04:00"], None),
        ("2024-01-02T03:04:05+01:00", "", ["2024-01-02T02:04:05Z"], None),
        ("2024-01-02T03:04:05.123456789", "", ["2024-01-02T03:04:05.123456789"], None),
    ],
)
def test_all_cells_decide_the_type(folder, cells, options, values, warning):
    text = "k,v\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(cells.split()))
    rows, warnings = read(folder, text, options)
    assert same(column(rows, 1), values)
    assert [warning in message for message in warnings.values()] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("text", "options", "rows", "codes"),
    [
        ("1,2\n3,4\n", "", [{"column_1": 1, "column_2": 2}, {"column_1": 3, "column_2": 4}], []),
        ("1 2\n", 'names: ["a", "b"]', [{"a": 1, "b": 2}], []),
        ("a,b\n", "", [], []),
        ("a b\n1 2\n3 4 # odd\n", "", [{"a": 1, "b": 2}, {"a": 3, "b": 4}], []),
        ("PAR1,PAR2\n1,2\n", "", [{"PAR1": 1, "PAR2": 2}], []),
        ("land,2020,2021\nNO,5,9\n", "", [{"land": "NO", "2020": 5, "2021": 9}], []),
        ("who\nAda Lee\nBo Ray\n", "", [{"who": "Ada Lee"}, {"who": "Bo Ray"}], []),
        ("c,n\n#ff0000,1\n", "", [{"c": "#ff0000", "n": 1}], []),
        ("mass (kg)   r\n  1.5       2\n", "", [{"mass (kg)": 1.5, "r": 2}], []),
        ('a,b\n"Big" Jim,5"\n', "", [{"a": '"Big" Jim', "b": '5"'}], []),
        ('a\tb\n"x\t1\n', "quotes: false", [{"a": '"x', "b": 1}], []),
        ("a,a\n1,2\n", "", [{"a": 1, "a_2": 2}], ["repeated-title"]),
        ("a,b\n1,2\n3\n", "", [{"a": 1, "b": 2}, {"a": 3, "b": None}], ["short-rows"]),
        ("a,b\nx,2\nTotal,2\n", "", [{"a": "x", "b": 2}, {"a": "Total", "b": 2}], ["totals-row"]),
        ("Hi\na,b\nx,2\nTotal,2\n\n", "skip: 1, footer: 1", [{"a": "x", "b": 2}], []),
        ("a,b,c\n1,2,3\n", 'columns: ["c", "a"]', [{"c": 3, "a": 1}], []),
        ("a;b\n1.200;x\n", 'decimal: ","', [{"a": 1200, "b": "x"}], []),
        (b"a,b\nK\xf6ln,1\n", 'encoding: "windows-1252"', [{"a": "Köln", "b": 1}], []),
    ],
)
def test_shapes(folder, text, options, rows, codes):
    found, warnings = read(folder, text, options)
    assert same(found, rows) and list(warnings) == codes


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", "", "it is empty"),
        ("a;b\nx;1.200\n", "", "line 2 has `1.200`"),
        ('a,b\r\nx,3\r\ny,"1,200"\r\n', "", "line 3 has `1,200`"),
        ("x\n1,5\n2,5\n", "", "line 2 may be one number"),
        ("a,b\r1,2\r3,4\r5,6,7\r", "", "line 4 has 3 cells"),
        ("a b\n1 2\n3 4\n5\n", "", "line 4 has 1 cell"),
        ('a,b\n1,"x\n2,y\n3,z\n', "", "line 2 has a quote"),
        (b"a,b\nx,1\nK\xf6ln,1\n", "", "line 3 is not UTF-8"),
        (bytes(range(32)) * 9, "", "it is not text"),
        (gzip.compress(CLEAN.encode())[:-12], "", "cannot read"),
        (CLEAN, 'columns: "nme"', "no column `nme`"),
        (CLEAN, 'names: ["a"]', "5 columns"),
    ],
)
def test_refusals_name_the_place(folder, text, options, cause):
    assert cause in folder.refusal(graph(folder, text, options))


def test_a_type_may_change_in_the_last_row(folder):
    count = 30_000
    text = "a,b,c,d\n" + "".join(f"{at},{at},,{at}.5\n" for at in range(count)) + "0.5,07,1,?!\n"
    rows, warnings = read(folder, text)
    assert same(column(rows, 0), [*map(float, range(count)), 0.5])
    assert column(rows, 1) == [*map(str, range(count)), "07"]
    assert same(column(rows, 2), [None] * count + [1])
    assert column(rows, 3)[-2:] == [f"{count - 1}.5", "?!"]
    assert f"line {count + 2} has `?!`" in warnings["kept-as-text"]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_pieces_may_meet_inside_quotes(folder, end):
    draw = random.Random(1)
    parts = ["a", "é", ",", '"', "\n", "\n1,2\n", "\r\n", " ", "x" * 50]
    sizes = [draw.choice([2, 9, 30]) for _ in range(4000)] + [30_000]
    draw.shuffle(sizes)
    texts = ["<" + "".join(draw.choices(parts, k=size)) + ">" for size in sizes]
    out = io.StringIO()
    csv.writer(out, lineterminator="\r\n").writerows([("n", "s"), *enumerate(texts)])
    text = out.getvalue().replace(">\r\n", ">" + end).replace('>"\r\n', '>"' + end)
    for threads in ["1", "3"]:
        rows, warnings = read(folder, text, "", "--threads", threads)
        assert rows == [{"n": at, "s": text} for at, text in enumerate(texts)] and not warnings


def published(folder, name, shape, options=""):
    rows, warnings = read(folder, shared_data(f"tables/{name}").read_bytes(), options)
    assert (len(rows), len(rows[0])) == shape
    return rows, warnings


def test_births(folder):
    rows, warnings = published(folder, "US_births_1994-2003_CDC_NCHS.csv", (3652, 5))
    assert sum(row["births"] for row in rows) == 39722137 and not warnings
    rows, warnings = published(folder, "US_births_2000-2014_SSA.csv", (5479, 5))
    assert sum(row["births"] for row in rows) == 62187024 and not warnings


def test_german_statistics(folder):
    rows, _ = published(folder, "nrw-investment.csv", (549, 6))
    numbers = [value for value in column(rows, 5) if value is not None]
    assert (len(numbers), sum(numbers)) == (520, pytest.approx(1597.6))
    assert column(rows, 1)[:3] == ["05", "051", "05111"]


def test_aligned_text(folder):
    rows, warnings = published(folder, "co2_mm_mlo.txt", (682, 7))
    average = [row["average"] for row in rows]
    assert average.count(-99.99) == 7 and not warnings
    assert statistics.mean(average) == pytest.approx(345.8824633431086, 1e-14)
    rows, warnings = published(folder, "mesa-inner-boundary.txt", (74, 6))
    means = [statistics.mean(row[name] for row in rows) for name in ["t-t0", "T"]]
    assert means == pytest.approx([69.19786533783787, 58122.60810810812], 1e-14) and not warnings


def test_mixed_column(folder):
    rows, warnings = published(folder, "cabinet-turnover.csv", (379, 10))
    assert next(iter(rows[0])) == "president" and "`length`" in warnings["kept-as-text"]
    rows, _ = published(folder, "cabinet-turnover.csv", (379, 10), 'numbers: "length"')
    lengths = [row["length"] for row in rows if row["length"] is not None]
    assert (len(lengths), sum(lengths)) == (339, 362411)


def test_too_few_titles(folder):
    rows, warnings = published(folder, "co2-mm-mlo.csv", (820, 7))
    assert statistics.mean(column(rows, 2)) == pytest.approx(361.19706097560953, 1e-14)
    assert list(warnings) == ["too-few-titles"] and same(column(rows, 4)[0], -1)


@pytest.mark.parametrize("mark", [".", ","])
def test_numbers_of_every_length_are_rounded_as_python_rounds_them(folder, mark):
    draw = random.Random(5)

    def whole(most):
        return f"{draw.choice(['', '-'])}{draw.randrange(10 ** draw.randint(1, most))}"

    def real():
        if draw.random() < 0.2:  # Exactly between two floats.
            return f"{2**23 + draw.randrange(2**20)}.{5**30 * draw.randrange(1, 2**30, 2):030}"
        return whole(9) + "." + "".join(draw.choices("00123456789", k=draw.randint(1, 21)))

    cells = [(whole(18), real()) for _ in range(60_000)]
    rows, _ = read(folder, "n;x\n" + "".join(f"{n};{x}\n" for n, x in cells).replace(".", mark))
    assert same(rows, [{"n": int(n), "x": float(x)} for n, x in cells])
