"""Random formulas over columns, each with a plain Python function that works out one row."""

import math
import operator

import numpy as np
import pyarrow as pa

RANGES = {"i64": (-(2**63), 2**63 - 1), "i32": (-(2**31), 2**31 - 1), "u8": (0, 255)}
COLUMNS = {"i64": "jk", "i32": "mn", "u8": "u", "f64": "xy", "f32": "f", "bool": "pq", "text": "st"}
WORDS = ["", "a", "ab", "Zürich", "a word of more than twelve bytes"]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}
WHOLE = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
}
REAL = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}

# A row that fails, and one whose choice fails though the row may turn out to be missing.
FAULT, FAULT_IN_CHOICE = object(), object()


class UnspecifiedError(Exception):
    """The row has both a fault and a missing operand, and either may be met first."""


def is_fault(value):
    return value is FAULT or value is FAULT_IN_CHOICE


def random_table(rng, rows):
    """The first column of each type has missing values."""
    reals = [0.0, -0.0, 1.0, 2.0, -2.5, math.inf, -math.inf, math.nan, *rng.normal(0, 3, 24)]
    pools = {
        "i64": ([*range(-9, 10), 2**40], pa.int64()),
        "i32": ([*range(-9, 10), 40000], pa.int32()),
        "u8": ([0, 1, 2, 3, 7, 100, 200], pa.uint8()),
        "f64": (reals, pa.float64()),
        "f32": (reals, pa.float32()),
        "bool": ([True, False], pa.bool_()),
        "text": (WORDS, pa.string()),
    }
    columns = {}
    for kind, (pool, arrow) in pools.items():
        for place, name in enumerate(COLUMNS[kind]):
            gaps = rng.random(rows) < (0.2 if place == 0 else 0)
            columns[name] = pa.array(
                [pool[at] for at in rng.integers(0, len(pool), rows)], arrow, mask=gaps
            )
    return pa.table(columns)


def strict(function, *operands):
    def work(table, row):
        values = [operand(table, row) for operand in operands]
        if any(value is None for value in values):
            if any(value is FAULT_IN_CHOICE for value in values):
                raise UnspecifiedError
            return None
        if any(value is FAULT_IN_CHOICE for value in values):
            return FAULT_IN_CHOICE
        return FAULT if any(map(is_fault, values)) else function(*values)

    return work


def lazy(function, first, *others):
    """`function` gets the first operand's value, and a way to ask for each of the others."""

    def work(table, row):
        value = first(table, row)
        if not is_fault(value):
            value = function(value, *(lambda other=other: other(table, row) for other in others))
        return FAULT_IN_CHOICE if is_fault(value) else value

    return work


def logic(decisive):
    def function(left, right):
        if left is decisive:
            return decisive
        right = right()
        return right if right is decisive or is_fault(right) or left is not None else None

    return function


def fit(kind, value, overflow):
    low, high = RANGES[kind]
    if overflow == "wrap":
        return (value - low) % (high - low + 1) + low
    if overflow == "saturate":
        return min(max(value, low), high)
    return value if low <= value <= high else FAULT


class Formulas:
    """Each method gives the text of a formula, and its function of a table's lists and a row."""

    def __init__(self, rng, offsets=(-70, -2, -1, 1, 3)):
        self.rng, self.offsets, self.overflow = rng, offsets, None

    def pick(self, items):
        items = list(items)
        return items[self.rng.integers(len(items))]

    def of(self, kind, depth):
        if depth == 0:
            return self.column(kind)
        own = {"bool": self.truth, "text": self.text, "f64": self.real, "f32": self.real}
        forms = [own.get(kind, self.whole)] * 4 + [self.choice, self.coalesce]
        return self.pick(forms)(kind, depth - 1)

    def column(self, kind):
        name, by = self.pick(COLUMNS[kind]), self.pick([0] * 12 + list(self.offsets))
        if kind == "i64" and self.rng.random() < 0.1:
            return "row()", lambda _, row: row
        text = f"{name}[{by}]" if by else name
        return text, lambda t, row: t[name][row + by] if 0 <= row + by < len(t[name]) else None

    def second(self, kind, depth):
        """An operand that takes its type from the one before it."""
        chance = self.rng.random()
        if chance < 0.04:
            return "missing()", lambda *_: None
        if chance < 0.4 and kind != "bool":
            value = self.pick(WORDS if kind == "text" else [0, 1, 2, 3, 7])
            return (f'"{value}"' if kind == "text" else str(value)), lambda *_: value
        return self.of(kind, self.rng.integers(depth + 1))

    def typed(self, kind, depth):
        return self.of(kind, self.rng.integers(depth + 1))

    def choice(self, kind, depth):
        (c, test), (a, yes) = self.of("bool", depth), self.typed(kind, depth)
        b, no = self.second(kind, depth)

        def choose(holds, yes, no):
            return None if holds is None else yes() if holds else no()

        return f"(if {c} {{ {a} }} else {{ {b} }})", lazy(choose, test, yes, no)

    def coalesce(self, kind, depth):
        (a, first), (b, second) = self.of(kind, depth), self.second(kind, depth)
        return f"coalesce({a}, {b})", lazy(lambda a, b: b() if a is None else a, first, second)

    def whole(self, kind, depth):
        chance, overflow = self.rng.random(), self.overflow
        if chance < 0.2:
            self.overflow = word = self.pick(["wrap", "saturate"])
            text, work = self.whole(kind, depth)
            self.overflow = overflow
            return f"{word}({text})", work
        if chance < 0.3:
            text, work = self.of(self.pick([*RANGES, "bool"]), depth)
            return f"{kind}({text})", strict(lambda n: fit(kind, int(n), overflow), work)
        symbol = self.pick(WHOLE)
        (a, left), (b, right) = self.of(kind, depth), self.second(kind, depth)

        def apply(x, y):
            if y != 0 or symbol not in ("//", "%"):
                return fit(kind, WHOLE[symbol](x, y), overflow)
            if overflow is None:
                return FAULT
            return x if symbol == "%" else 0 if overflow == "wrap" else fit(kind, x << 64, overflow)

        return f"({a} {symbol} {b})", strict(apply, left, right)

    def real(self, kind, depth):
        number = np.float64 if kind == "f64" else np.float32
        a, left = self.of(kind, depth)
        if self.rng.random() < 0.25:
            name = self.pick(["sqrt", "abs", "floor"])
            return f"{name}({a})", strict(lambda x: float(getattr(np, name)(number(x))), left)
        symbol = self.pick(REAL)
        b, right = self.second(self.pick([kind, kind, "f32", "u8"]), depth)
        apply = REAL[symbol]
        return f"({a} {symbol} {b})", strict(
            lambda x, y: float(apply(number(x), number(y))), left, right
        )

    def truth(self, _, depth):
        chance = self.rng.random()
        if chance < 0.35:
            symbol = self.pick(["&&", "||"])
            (a, left), (b, right) = self.of("bool", depth), self.second("bool", depth)
            return f"({a} {symbol} {b})", lazy(logic(symbol == "||"), left, right)
        if chance < 0.42:
            text, work = self.of("bool", depth)
            return f"(!{text})", strict(operator.not_, work)
        kind = self.pick(kind for kind in COLUMNS if kind != "bool")
        if chance < 0.52:
            text, work = self.of(kind, depth)
            return f"is_missing({text})", lazy(lambda value: value is None, work)
        sides = [self.typed(kind, depth), self.second(kind, depth)]
        (a, left), (b, right) = sides[:: self.pick([1, -1])]
        symbol = self.pick(COMPARISONS)
        compare = strict(COMPARISONS[symbol], left, right)
        return f"({a} {symbol} {b})", lazy(lambda value: value, compare)

    def text(self, _, depth):
        (a, word), (b, whole) = self.column("text"), self.of("i32", depth)
        if '"' in b or "{" in b:
            b, whole = self.column("i32")
        joined = strict(lambda word, whole: f"{word}-{whole:04}", word, whole)
        return f'"{{{a}}}-{{{b}:04}}"', lazy(lambda value: value, joined)
