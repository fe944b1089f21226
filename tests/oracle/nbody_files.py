"""Writes small simulation files from made-up bodies. Each writer gives bytes and their rows."""

import math
import struct

import numpy as np

ELEMENTS = ["a", "e", "inc", "node", "peri", "mean_anomaly"]
STATE = ["x", "y", "z", "vx", "vy", "vz"]
SPIN = ["wx", "wy", "wz"]
GAUSS_SQUARED = 2.959122082855911e-4
XDR = (">", 0)
FORTRAN = [(order, width) for order in "<>" for width in (4, 8)]


def made_up(seed, *shape):
    """Numbers from 0.1 to 0.9 that `f32` holds exactly."""
    numbers = np.random.default_rng(seed).uniform(0.1, 0.9, shape)
    return numbers.astype(np.float32).astype(float).tolist()


def named(titles, values):
    return dict(zip(titles, values, strict=True))


def record(container, *fields):
    """One record of pairs of a `struct` code and a number, or a list for an array."""
    order, width = container
    payload = b""
    for code, value in fields:
        values = value if isinstance(value, list) else [value]
        if isinstance(value, list) and container == XDR:
            payload += struct.pack(">i", len(value))
        payload += struct.pack(f"{order}{len(values)}{code}", *values)
    length = len(payload).to_bytes(width, "little" if order == "<" else "big") if width else b""
    return length + payload + length


def joined(frames):
    frames = list(frames)
    return b"".join(data for data, _ in frames), [row for _, rows in frames for row in rows]


def swift(t, seed=0, planets=2, particles=2, real="f", whole="i", container=FORTRAN[0]):
    """One frame."""
    ids = [*range(-2, -planets - 2, -1), *range(1, particles + 1)]
    time, stored = [(real, t)], made_up(seed, len(ids), 6)
    meant = stored
    if real == "h":
        high, low = divmod(round(100 * t), 32767)
        time = [("h", high // 32767), ("h", high % 32767), ("h", low)]
        packed = np.rint(np.array(stored) * 32767) * [1, -1, 1, 1, 1, 1]
        stored, parts = packed.astype(int).tolist(), packed / 32767
        meant = np.hstack([10 ** (parts[:, :2] * [6, 3]), math.tau * parts[:, 2:]]).tolist()
    data = record(container, *time, (whole, [planets + 1, particles]))
    data += b"".join(
        record(container, (whole, k), (real, v)) for k, v in zip(ids, stored, strict=True)
    )
    return data, [{"t": t, "id": k, **named(ELEMENTS, v)} for k, v in zip(ids, meant, strict=True)]


def symba_masses(t, seed=0, bodies=3, container=FORTRAN[0]):
    """One frame."""
    masses = made_up(seed, bodies)
    data = record(container, ("f", t), ("i", bodies)) + record(container, ("f", masses))
    return data, [{"t": t, "index": at + 1, "mass": mass} for at, mass in enumerate(masses)]


def swifter(t, seed=0, planets=2, particles=2, real="d", form=2, container=FORTRAN[0]):
    """One frame."""
    data, rows = record(container, (real, t), ("i", [planets + 1, particles, form])), []
    for at, (mass, radius, *six) in enumerate(made_up(seed, planets + particles, 8)):
        own = {"mass": mass, "radius": radius} if at < planets else {}
        data += record(container, ("i", at + 7), *((real, v) for v in own.values()), (real, six))
        row = {"t": t, "id": at + 7, "mass": None, "radius": None}
        rows.append(row | own | named(ELEMENTS if form == 1 else STATE, six))
    return data, rows


def pkdgrav(order=">", is_reduced=False, magic=None, count=3):
    titles = ["mass", "radius", *(STATE[:3] if is_reduced else STATE + SPIN)]
    magic = (-10101 if is_reduced else -1) if magic is None else magic
    data, rows = struct.pack(f"{order}dii", 2.5, count, magic), []
    for at, values in enumerate(made_up(1, count, len(titles))):
        data += struct.pack(f"{order}{len(titles)}{'f' if is_reduced else 'd'}ii", *values, 3, at)
        rows.append({"t": 2.5, "color": 3, "original_index": at} | named(titles, values))
    return data, rows


def pkdgrav_text(count=3, end="\n"):
    titles = ["index", "original_index", "mass", "radius", *STATE, *SPIN, "color"]
    lines = [[at, 9 + at, *values, 12] for at, values in enumerate(made_up(2, count, 11))]
    text = "".join(" ".join(map(repr, line)) + end for line in lines)
    return text.encode(), [named(titles, line) for line in lines]


def tipsy(order=">", padding=4, counts=(2, 1, 1)):
    families = {
        "gas": ["density", "temperature", "smoothing_length", "metals", "potential"],
        "dark": ["softening", "potential"],
        "star": ["metals", "formation_time", "softening", "potential"],
    }
    data, rows = struct.pack(f"{order}d5i", 1.5, sum(counts), 3, *counts) + bytes(padding), []
    absent = {
        title: None for own, n in zip(families.values(), counts, strict=True) if n for title in own
    }
    for (family, own), count in zip(families.items(), counts, strict=True):
        for values in made_up(len(own), count, 7 + len(own)):
            data += struct.pack(f"{order}{len(values)}f", *values)
            row = named(["mass", *STATE, *own], values)
            rows.append({"t": 1.5, "family": family} | absent | row)
    return data, rows


def cart_and_rad(order="<", has_spin=False, count=3, seed=3):
    values = np.array(made_up(seed, count, 10), f"{order}f8")[:, : 10 if has_spin else 7]
    arrays = [values[:, :6], values[:, 6], values[:, 7:]]
    data = struct.pack(f"{order}i", count) + b"".join(array.tobytes() for array in arrays)
    titles = [*STATE, "radius", *(SPIN if has_spin else [])]
    return data, [named(titles, row) for row in values.tolist()]


def rebound(version=5, order="<", variations=0, is_synchronised=True):
    """Three snapshots. The second has a body more, and the third is the first at a later time."""
    types = {"t": 0, "G": 1, "dt": 3, "N": 4, "N_var": 5, "is_synchronized": 65}
    types |= {"particles": 85, "end": 9999}

    def field(name, code="", *values):
        data = struct.pack(order + code, *values)
        if version == 4:
            return struct.pack(f"{order}I4xQ", types[name], len(data)) + data
        return struct.pack(f"{order}QQ", len(name) + 1, len(data)) + name.encode() + b"\0" + data

    def particles(bodies):
        bodies = bodies + made_up(9, variations, 11)
        count = field("N", "I" if version == 4 else "Q", len(bodies))
        layout = f"11d{40 if version == 4 else 24}x" * len(bodies)
        return count + field("particles", layout, *np.ravel(bodies))

    first, second = made_up(4, 2, 11), made_up(5, 3, 11)
    settings = field("G", "d", 4.0) + field("dt", "d", 0.1) + field("N_var", "I", variations)
    settings += field("is_synchronized", "I", is_synchronised)
    snapshots = [settings + particles(first), particles(second), b""]
    snapshots = [field("t", "d", t) + own + field("end") for t, own in enumerate(snapshots)]
    data = f"REBOUND Binary File. Version: {version}.0.0".encode().ljust(64, b"\0")
    for at, (own, following) in enumerate(zip(snapshots, [*snapshots[1:], b""], strict=True)):
        data += own + struct.pack(f"{order}3i", at, len(own), len(following))
    rows = [
        {"t": t, "index": at, "gravity": 4.0} | named([*STATE, "mass", "radius"], v[:6] + v[9:])
        for t, bodies in enumerate([first, second, first])
        for at, v in enumerate(bodies)
    ]
    return data, rows


def digits(number, width):
    return bytes(32 + number // 224**place % 224 for place in reversed(range(width)))


def mercury_float(value):
    exponent = math.floor(math.log10(abs(value))) + 1 if value else 0
    return digits(round((value / 10**exponent + 1) / 2 * 224**7), 7) + bytes([144 + exponent])


def mercury_xv(times=(0, 1), names=("A", "B"), end=b"\n"):
    """A list of bodies, and a frame of them for each time. Its rows have only the distance."""
    counts = digits(1, 3) + digits(len(names) - 1, 3)
    floats = b"".join(map(mercury_float, [2, 0, 0, 0, 0.01, 100]))
    lines = [b"\x0c6a10" + mercury_float(times[0]) + counts + floats + b"2"]
    for at, name in enumerate(names):
        floats = b"".join(map(mercury_float, [ord(name[0]) / 1000, 0, 0, 0, 1]))
        lines.append(digits(at + 1, 3) + name.encode().ljust(8) + floats)
    rows = []
    for t in times:
        lines.append(b"\x0c6b" + mercury_float(t) + counts)
        # In another order than the list's, and at the pole, where the distance is `z`.
        for at, name in reversed(list(enumerate(names))):
            part = 224**4 // (2 + at % 2 * 2)
            fractions = [part, 0, part, part, part, part]
            lines.append(digits(at + 1, 3) + b"".join(digits(f, 4) for f in fractions))
            row = {"t": float(t), "name": name, "z": 0.01 * 1e4 ** (part / 224**4)}
            rows.append(row | {"mass": ord(name[0]) / 1000, "central_mass": 2.0})
    return b"".join(line + end for line in lines), rows


def mercury_aei(lines, titles="Time (years)   a   e   i  peri node  M   mass", name="EARTH"):
    return "".join(f"{line}\n" for line in ["", f"      {name}", "", titles, *lines]).encode()
