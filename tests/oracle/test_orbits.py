"""Orbital elements and changes of origin, against NumPy, SciPy and the simulators' own output."""

import math
import shutil

import nbody_files as files
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from nbody_files import ELEMENTS, GAUSS_SQUARED, STATE
from pyarrow import csv
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation
from support import ROOT, shared_data

MU = 2.5


def result(folder, chain):
    report = folder.run(f'{chain} -> table.write("out.parquet")')
    assert report["diagnostics"] == []
    return pq.read_table(folder.path / "out.parquet")


def source(folder, **columns):
    pq.write_table(pa.table(columns), folder.path / "in.parquet")
    return 'table.read("in.parquet")'


def matrix(table, titles):
    return np.stack([table[title].to_numpy() for title in titles], 1)


def convert(folder, chain, titles, values, wanted):
    start = source(folder, **dict(zip(titles, np.transpose(values), strict=True)))
    return matrix(result(folder, f"{start} -> {chain}"), wanted)


def sample(name):
    return f'nbody.read("{shared_data(f"nbody/{name}")}")'


def assert_states(found, expected, tolerance):
    """Compares positions, and velocities, as parts of their lengths."""
    found, expected = np.reshape(found, (-1, 3)), np.reshape(expected, (-1, 3))
    errors = np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)
    assert errors.max() < tolerance


def assert_angles(found, expected, tolerance):
    assert np.abs(np.angle(np.exp(1j * (found - expected)))).max() < tolerance


def from_true_anomaly(q, e, inc, node, peri, f):
    """The state on a conic, by the polar equation, which needs no Kepler's equation."""
    p, zero = q * (1 + e), np.zeros_like(f)
    position = p / (1 + e * np.cos(f)) * np.array([np.cos(f), np.sin(f), zero])
    velocity = np.sqrt(MU / p) * np.array([-np.sin(f), e + np.cos(f), zero])
    turn = Rotation.from_euler("ZXZ", np.stack([node, inc, peri], 1))
    return np.hstack([turn.apply(position.T), turn.apply(velocity.T)])


def orbits(e, count=400):
    """Orbits of one eccentricity. The first are in the plane, both ways round, or upright."""
    random = np.random.default_rng(1)
    inc, node, peri = random.uniform(0, [math.pi, math.tau, math.tau], (count, 3)).T
    inc[:30] = np.repeat([0, math.pi, math.pi / 2], 10)
    f = random.uniform(-0.97, 0.97, count) * (math.pi if e <= 1 else math.acos(-1 / e))
    f[::7] = 0
    return random.uniform(0.1, 30, count), np.full(count, float(e)), inc, node, peri, f


@pytest.mark.parametrize("e", [1e-3, 0.3, 0.7, 0.99, 1.01, 2, 50])
def test_elements_and_states_agree_with_the_textbook(folder, e):
    q, es, inc, node, peri, f = orbit = orbits(e)
    half = math.sqrt(abs(1 - e) / (1 + e)) * np.tan(f / 2)
    anomaly = 2 * (np.arctan(half) if e < 1 else np.arctanh(half))
    mean = anomaly - e * np.sin(anomaly) if e < 1 else e * np.sinh(anomaly) - anomaly
    elements, states = (
        np.stack([q / (1 - e), es, inc, node, peri, mean], 1),
        from_true_anomaly(*orbit),
    )
    found = convert(folder, f"nbody.elements(mu: {MU})", STATE, states, ELEMENTS)
    np.testing.assert_allclose(found[:, :3], elements[:, :3], rtol=1e-11, atol=1e-14)
    assert_angles(found[20:, 3:], elements[20:, 3:], 1e-9)
    assert (found[:20, 3] == 0).all() and (found[:, 3:5] >= 0).all()
    # Swift writes a hyperbola's `a` without its sign, and an anomaly may be of many turns.
    elements[::2, 0] = abs(elements[::2, 0])
    elements[::3, 5] += 3 * math.tau * (e < 0.9)
    found = convert(folder, f"nbody.cartesian(mu: {MU})", ELEMENTS, elements, STATE)
    assert_states(found, states, 1e-12)


def test_every_kind_of_orbit_comes_back(folder):
    near = [1 + sign * 10.0**-power for power in (2, 3, 4, 8, 12, 15) for sign in (-1, 1)]
    shapes = [0, 1e-16, 1e-13, 1e-8, 0.5, 1, 1e4, *near]
    states = np.vstack([from_true_anomaly(*orbits(e)) for e in shapes])
    chain = f"nbody.elements(mu: {MU}) -> nbody.cartesian(mu: {MU})"
    assert_states(convert(folder, chain, STATE, states, STATE), states, 1e-10)


@pytest.mark.parametrize("e", [0.9, 1 - 1e-13, 1, 1 + 1e-13, 3])
def test_a_comet_follows_newtons_law_from_its_pericentre(folder, e):
    orbit, times = (0.5, e, 2.5, 1.0, 4.0), [0.01, 1, 40]
    start = from_true_anomaly(*np.array([[*orbit, 0]]).T)[0]

    def rates(_, state):
        return np.hstack([state[3:], -MU * state[:3] / np.linalg.norm(state[:3]) ** 3])

    path = solve_ivp(rates, (0, 40), start, "DOP853", times, rtol=1e-13, atol=1e-14).y.T
    titles, rows = ["q", *ELEMENTS[1:5], "peri_time", "t"], [[*orbit, 7, 7 + t] for t in times]
    assert_states(convert(folder, f"nbody.cartesian(mu: {MU})", titles, rows, STATE), path, 1e-9)


def test_degrees_missing_values_and_what_is_no_orbit(folder):
    degrees = [[2, 0.1, 170, 80, 300, 45]]
    radians = [[2, 0.1, *np.radians(degrees[0][2:])]]
    state = convert(folder, "nbody.cartesian(mu: 1, degrees: true)", ELEMENTS, degrees, STATE)
    report = folder.run('table.read("in.parquet") -> nbody.cartesian(mu: 1) -> print()')
    assert [d["code"] for d in report["diagnostics"]] == ["large-angles"]
    assert_states(state, convert(folder, "nbody.cartesian(mu: 1)", ELEMENTS, radians, STATE), 1e-14)
    found = convert(folder, "nbody.elements(mu: 1, degrees: true)", STATE, state, ELEMENTS)
    np.testing.assert_allclose(found, degrees, rtol=1e-12)
    columns = {title: [0.5] * 4 for title in ELEMENTS} | {"a": [None, -1, 0, 1]}
    x = result(folder, f"{source(folder, **columns)} -> nbody.cartesian(mu: 1)")["x"].to_pylist()
    assert x[0] is None and np.isnan(x[1:]).tolist() == [True, True, False]


def test_units_are_never_guessed(folder):
    def refusal(name, chain):
        return folder.refusal(f"{sample(name)} -> {chain} -> print()")

    assert "does not tell its units" in refusal("swift/real4.bin.dat", "nbody.cartesian()")
    for name in ["swifter/real8_xv.bin.dat", "mercury/big.in"]:
        assert "mass of the central body" in refusal(name, "nbody.elements()")
        assert "mass of the central body" in refusal(name, "nbody.barycentric()")
        assert "among its rows" in refusal(name, "nbody.heliocentric()")
    archive = "rebound/archive.bin"
    assert "no body is at the origin" in refusal(archive, "nbody.elements()")
    assert "above 0" in refusal(archive, "nbody.elements(mu: -1)")
    assert "already" in refusal(archive, "nbody.elements(mu: 1, central_mass: 1)")
    assert "two bodies" in refusal(archive, "nbody.heliocentric(index < 2)")
    assert "no body" in refusal(archive, "nbody.heliocentric(index == 99)")


def test_conversions_agree_with_the_simulators(folder):
    chain = f"{sample('swifter/xdr8_el.bin.dat')} -> nbody.cartesian(central_mass: {GAUSS_SQUARED})"
    states = matrix(result(folder, sample("swifter/real8_xv.bin.dat")), STATE)
    assert_states(matrix(result(folder, chain), STATE), states, 1e-11)

    start = matrix(result(folder, sample("mercury/big.in")), STATE)
    symba = result(folder, f"{sample('symba/bin.dat')} -> nbody.cartesian()")
    assert_states(matrix(symba, STATE)[:4], start, 2e-6)

    chain = (
        f'{sample("mercury/high.xv.out")} -> nbody.elements() -> table.filter(name == "PLANET1")'
    )
    dumped = matrix(result(folder, sample("mercury/high.PLANET1.aei")), ELEMENTS[:3])
    np.testing.assert_allclose(matrix(result(folder, chain), ELEMENTS[:3]), dumped, atol=1e-7)

    chain = f"{sample('rebound/archive.bin')} -> nbody.heliocentric() -> nbody.elements()"
    dumped = matrix(result(folder, sample("swifter/xdr8_el.bin.dat")), ELEMENTS)
    np.testing.assert_allclose(matrix(result(folder, chain), ELEMENTS)[:4], dumped[:4], rtol=1e-10)


def test_the_origin_moves_for_each_file_and_time(folder):
    frames = [files.swifter(t % 3, seed=t, particles=t) for t in range(6)]
    for name, own in [("a", frames[:3]), ("b", frames[3:])]:
        (folder.path / f"{name}.dat").write_bytes(files.joined(own)[0])
    expected = []
    for _, rows in frames:
        states = np.array([[0] * 6] + [[row[title] for title in STATE] for row in rows])
        masses = [5] + [row["mass"] or 0 for row in rows]
        expected.append(states - np.average(states, 0, masses))
    chain = 'nbody.read("*.dat") -> nbody.barycentric(central_mass: 5)'
    for more in ["", " -> nbody.barycentric()"]:
        table = result(folder, chain + more)
        np.testing.assert_allclose(matrix(table, STATE), np.vstack(expected), atol=1e-15)
    sun = {"t": 0, "id": None, "mass": 5, "gravity": 1, "file": "a.dat", "central_mass": 0}
    assert sun.items() <= table.to_pylist()[0].items()
    before = result(folder, 'nbody.read("*.dat")')
    for more in ["(mass == 5)", "()", "() -> nbody.heliocentric()"]:
        table = result(folder, f"{chain} -> nbody.heliocentric{more}")
        np.testing.assert_allclose(matrix(table, STATE), matrix(before, STATE), atol=1e-15)
        assert table.select(["id", "mass", "file"]) == before.select(["id", "mass", "file"])
        assert set(table["central_mass"].to_pylist()) == {5}


def test_a_file_for_each_body_needs_by(folder):
    for name, x in [("A", 1), ("B", 3)]:
        lines = [f"{t} {x + t} 0 0 0 0 0 1" for t in range(2)]
        aei = files.mercury_aei(lines, "Time (days) x y z vx vy vz mass", name)
        (folder.path / f"{name}.aei").write_bytes(aei)
    chain = 'nbody.read("*.aei") -> nbody.barycentric(central_mass: 2'
    assert "one body" in folder.refusal(f"{chain}) -> print()")
    table = result(folder, f"{chain}, by: t)")
    assert table["name"].to_pylist() == [None, "A", None, "A", "B", "B"]
    assert table["x"].to_pylist() == [-1, 0, -1.5, 0.5, 2, 2.5]


def test_the_examples(folder):
    shutil.copytree(ROOT / "examples/simulations", folder.path / "simulations")
    run = result(folder, 'nbody.read("simulations/symba/bin.dat") -> nbody.cartesian()')
    report = folder.run((ROOT / "examples/orbits.flow").read_text())
    first = run.filter(pc.field("id") == -2)
    found = report["printed"]["orbits"][0]
    assert found["mean_a"] == pytest.approx(first["a"].to_numpy().mean())
    assert found["nearest"] == pytest.approx(np.linalg.norm(matrix(first, "xyz"), axis=1).min())
    start = run.filter(pc.field("t") == 0)
    mass, central = start["mass"].to_numpy(), start["central_mass"][0].as_py()
    star = -(mass @ matrix(start, STATE)) / (central + mass.sum())
    assert_states(matrix(csv.read_csv(folder.path / "out/wobble.csv"), STATE)[0], star, 1e-12)

    (folder.path / "simulations/swift/bin.dat").write_bytes(b"\xff" * 100)
    folder.run((ROOT / "examples/runs.flow").read_text(), status=1)
    runs = csv.read_csv(folder.path / "out/runs.csv")
    assert set(runs["file"].to_pylist()) == {
        f"simulations/{n}/bin.dat" for n in ("swifter", "symba")
    }
    belt = start.filter(pc.field("a") > 33)["e"].to_numpy()
    firsts = runs.filter(pc.field("t") == 0)["mean_e"].to_pylist()
    assert firsts == pytest.approx([belt.mean()] * 2)
