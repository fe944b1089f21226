"""`table.fit` and `table.fit_curve` against NumPy, SciPy and scikit-learn."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression
from support import ROOT
from test_table_clusters import save

OUTPUTS = ("coefficients", "quality", "rows")


def graph(node):
    writers = (f'f.{name} -> table.write("{name}.arrow")' for name in OUTPUTS)
    return "\n".join([f"f = table.{node}", 'table.read("in.arrow") -> f', *writers])


def fit(folder, node, *options, warnings=()):
    report = folder.run(graph(node), *options)
    assert [d["code"] for d in report["diagnostics"]] == list(warnings)
    return [pl.read_ipc((folder.path / f"{name}.arrow").read_bytes()) for name in OUTPUTS]


def sample(rows=200, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(0.1, 4, rows), random.normal(size=rows), random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("weighting", ["", ", weight: 1 / (s * s)", ", sigma: s"])
@pytest.mark.parametrize("rows", [7, 10_000])
def test_a_polynomial(folder, weighting, rows):
    x, noise, s = sample(rows)
    y = 3 - 2 * x + 0.5 * x * x + noise * s
    save(folder, {"x": x, "y": y, "s": s})
    found, quality, table = fit(folder, f"fit(y, x, square: x * x{weighting})")
    w = 1 / s if weighting else np.ones(rows)
    best, covariance = np.polyfit(x, y, 2, w=w, cov="unscaled" if "sigma" in weighting else True)
    assert found["term"].to_list() == ["intercept", "x", "square"]
    assert_allclose(found["value"], best[::-1], rtol=1e-10)
    assert_allclose(found["error"], np.sqrt(np.diag(covariance))[::-1], rtol=1e-10)
    assert_allclose(table["fitted"], np.polyval(best, x), atol=1e-10)
    assert_allclose(table["residual"], y - np.polyval(best, x), atol=1e-10)
    chi, terms = np.square(w * (y - np.polyval(best, x))).sum(), np.c_[x, x * x]
    score = LinearRegression().fit(terms, y, w * w).score(terms, y, w * w)
    assert_allclose(quality.row(0), [rows, rows - 3, chi, np.sqrt(chi / (rows - 3)), score], 1e-10)


def test_many_terms_without_an_intercept(folder):
    table = np.random.default_rng(1).normal(size=(5000, 41))
    save(folder, {f"c{at}": column.copy() for at, column in enumerate(table.T)})
    terms = ", ".join(f"c{at}" for at in range(1, 41))
    found, quality, _ = fit(folder, f"fit(c0, {terms}, intercept: false)")
    best, [chi], *_ = np.linalg.lstsq(table[:, 1:], table[:, 0])
    assert_allclose(found["value"], best, atol=1e-13)
    assert_allclose(quality["r_squared"], 1 - chi / np.square(table[:, 0]).sum())


def test_terms_that_the_normal_equations_would_lose(folder):
    x = np.arange(1000.0, 1021.0)
    save(folder, {"x": x, "y": 1e9 + 1e6 * x + 1e3 * x**2 + x**3})
    found, *_ = fit(folder, "fit(y, x, x * x, x * x * x)")
    assert_allclose(found["value"], [1e9, 1e6, 1e3, 1], rtol=1e-6)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_whose_squares_are_no_numbers(folder, unit):
    x, noise, _ = sample()
    save(folder, {"x": x * unit, "y": (x + noise) * unit})
    found, *_ = fit(folder, "fit(y, x)")
    assert_allclose(found["value"] / np.array([unit, 1]), np.polyfit(x, x + noise, 1)[::-1])


@pytest.mark.parametrize("node", ["fit(y, x", "fit_curve(y, a + b * x, a: 0, b: 0"])
def test_rows_that_are_left_out_still_get_a_fitted_value(folder, node):
    x = [0.0, 1.0, 2.0, None, 4.0, 5.0, 6.0, np.nan, 8.0]
    y = [1.0, 3.5, 5.0, 7.0, None, np.inf, 99.0, 1.0, 16.0]
    save(folder, {"x": x, "y": y, "w": [1, 1, 1, 1, 1, 1, 0, 1, 1]}, batch=4)
    found, quality, rows = fit(folder, f"{node}, weight: w)", warnings=["rows-left-out"])
    best = np.polyfit([0, 1, 2, 8], [1, 3.5, 5, 16], 1)
    assert_allclose(found["value"], best[::-1])
    assert_allclose(rows["fitted"], np.polyval(best, np.array(x, float)))
    assert rows["residual"].is_null().arg_true().to_list() == [3, 4]
    assert quality["rows"][0] == 4


def test_what_cannot_be_known_is_missing(folder):
    save(folder, {"x": [1, 2], "y": [0.3, 0.3]})
    found, quality, _ = fit(folder, "fit(y, x)")
    assert_allclose(found["value"], [0.3, 0], atol=1e-15)
    assert found["error"].to_list() == [None, None]
    assert quality.select("freedom", "residual_sd", "r_squared").row(0) == (0, None, None)


@pytest.mark.parametrize("node", ["fit(y, x, sin(x))", "fit_curve(y, a * sin(b * x), a: 1, b: 1)"])
def test_threads_and_batches_change_nothing(folder, node):
    x, noise, _ = sample(20_000)
    results = []
    for threads, batch in [(1, None), (2, 333), (16, 4097)]:
        save(folder, {"x": x, "y": 2 * np.sin(1.1 * x) + noise}, batch)
        results.append(fit(folder, node, "--threads", threads))
    assert all(all(map(pl.DataFrame.equals, results[0], other)) for other in results[1:])


FUNCTIONS = vars(np) | {"ln": np.log, "min": np.minimum, "max": np.maximum, "clamp": np.clip}
UNARY = "sqrt cbrt exp exp2 ln log2 log10 sin cos tan sinh cosh tanh asin acos atan asinh atanh"
MODELS = [
    *(f"a * {function}(0.3 + b * x / 5) + x" for function in UNARY.split()),
    "a * acosh(1 + b * x)",
    "a * sin(radians(50 * b * x)) - degrees(b) / x",
    "a * exp(-x / b)",
    "a / (1 + exp(-(x - 2) / b))",
    "a * pow(x, b) + pow(a + x, 2)",
    "hypot(a, b * x) - atan2(b * x, a)",
    "abs(a - x) * b",
    "min(a, b * x * 2) + max(x, a)",
    "clamp(x, b, a)",
    "(a + 100 * x) % (1000 * b) + b * x * floor(a)",
]


@pytest.mark.parametrize("model", MODELS)
def test_a_curve(folder, model):
    def function(x, a, b):
        return eval(model, FUNCTIONS, {"x": x, "a": a, "b": b})

    x, noise, _ = sample()
    y = function(x, 2.5, 0.7) + 1e-3 * noise
    save(folder, {"x": x, "y": y})
    found, quality, rows = fit(folder, f"fit_curve(y, {model}, a: 2.1, b: 0.6)")
    best, covariance = curve_fit(function, x, y, [2.5, 0.7], xtol=1e-14, ftol=1e-14)
    errors = np.sqrt(np.diag(covariance))
    assert (abs(found["value"] - best) < 1e-3 * errors).all()
    assert_allclose(found["error"], errors, rtol=1e-3)
    assert_allclose(rows["fitted"], function(x, *found["value"]), atol=1e-12)
    assert_allclose(quality["r_squared"], 1 - np.square(rows["residual"]).sum() / y.var() / len(y))


@pytest.mark.parametrize("weighting", ["weight: 1 / (s * s)", "sigma: s"])
def test_a_narrow_peak_at_a_julian_date(folder, weighting):
    def peak(t, top, at, width):
        return top * np.exp(-0.5 * np.square((t - at) / width))

    x, noise, s = sample()
    t = 2_460_000 + x / 10
    y = peak(t, 50, 2_460_000.17, 0.04) + noise * s
    save(folder, {"t": t, "y": y, "s": s})
    model = "top * exp(-0.5 * pow((t - at) / width, 2)), top: 9, at: 2_460_000.2, width: 0.1"
    found, *_ = fit(folder, f"fit_curve(y, {model}, {weighting})")
    best, covariance = curve_fit(peak, t - 2_460_000, y, [50, 0.17, 0.04], s, "sigma" in weighting)
    assert_allclose(abs(found["value"] - np.array([0, 2_460_000, 0])), best, rtol=1e-6)
    assert_allclose(found["error"], np.sqrt(np.diag(covariance)), rtol=1e-4)


@pytest.mark.parametrize(
    ("model", "start", "function", "best"),
    [
        ("a * pow(x, b)", "a: 1, b: 1", lambda x: 3 * x**0.5, [3, 0.5]),
        ("a * exp(b * x)", "a: 0, b: 0", lambda x: 1e-9 * np.exp(-x / 7), [1e-9, -1 / 7]),
        ("a * ln(x + b)", "a: 1, b: 30", lambda x: 2 * np.log(x + 0.01), [2, 0.01]),
        ("if x < 9 { a } else { b * x }", "a: 0, b: 0", lambda x: np.where(x < 9, 4, x), [4, 1]),
        (
            "a * exp(b / (5 * x + 50 + c))",
            "a: 0.02, b: 4000, c: 250",
            lambda x: 0.0056 * np.exp(6181 / (5 * x + 395)),
            [0.0056, 6181, 345],
        ),
    ],
)
def test_exact_data_from_a_poor_start(folder, model, start, function, best):
    x = np.arange(20)
    save(folder, {"x": x, "y": function(x)})
    found, *_ = fit(folder, f"fit_curve(y, {model}, {start})")
    assert_allclose(found["value"], best, rtol=1e-9)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("fit(y, x, twice: 2 * x + 1)", "`twice` is a combination of the terms before it"),
        ("fit(y, none: 0 * x)", "`none` is 0 in every row"),
        ("fit(y, intercept: false)", "1 to 1000 coefficients"),
        ("fit(y, x, weight: x - 1)", "`weight` must be 0 or more, but is -1 in row 0"),
        ("fit(y, x, sigma: x)", "`sigma` must be above 0, but is 0 in row 0"),
        ("fit(y, x, sigma: y, weight: y)", "not both"),
        ("fit(y, x, weight: x > 3)", "cannot fit 2 coefficients to 1 rows"),
        ("fit(y, x, intercep: false)", "`intercep` is neither a column nor an option"),
        ("fit(y, name)", "`name` holds text"),
        ("fit_curve(y, a * b * x, a: 1, b: 1)", "`b` cannot be told apart"),
        ("fit_curve(y, a + exp(-b * (x + 1)), a: 1, b: 1e4)", "`b` has no effect"),
        ("fit_curve(y, a * exp(b * x), a: 1, b: 3, iterations: 2)", "not converged in 2"),
        ("fit_curve(y, a / x, a: 1)", "NaN or infinite in row 0"),
        ("fit_curve(y, a * x, a: 1, b: 1)", "unknown `b`"),
        ("fit_curve(y, a * x + b, a: 1)", "no column `b`"),
        ("fit_curve(y, 2 * x, x: 1)", "has the name of a column"),
        ("fit_curve(y, a * x, 1)", "needs a name and a starting value"),
        ("fit_curve(y, a * x, a: y)", "one finite number"),
        ("fit_curve(y, i64(a * x), a: 1)", "cannot fit `a` inside"),
    ],
)
def test_refusals(folder, node, message):
    save(folder, {"x": np.arange(5.0), "y": [1.0, 2.2, 2.9, 4.4, 5], "name": pa.array("abcde")})
    assert message in folder.refusal(graph(node))


def test_an_edge_may_bring_a_starting_value(folder):
    x, *_ = sample()
    save(folder, {"x": x, "y": np.sin(40 * x), "guess": np.full(len(x), 40.1)})
    wire = '\ntable.read("in.arrow") -> table.value(guess, row: 0) -> f.near'
    found, *_ = fit(folder, f"fit_curve(y, sin(w * x), w: near){wire}")
    assert_allclose(found["value"], 40)


def test_the_example_finds_what_it_hid(folder):
    printed = folder.run((ROOT / "examples" / "clusters.flow").read_text())["printed"]
    centres, trend, light = (pl.DataFrame(printed[name]) for name in ("centres", "trend", "light"))
    assert centres["size"].to_list() == [10_000] * 3
    assert_allclose(centres["a"].sort(), [2.2, 2.65, 3.1], atol=1e-3)
    assert_allclose(trend["value"][1], -0.05 / 0.45, rtol=1e-2)
    assert (abs(light["value"] - np.array([14, 0.3, 5.27, 0.4])) < light["error"]).all()
