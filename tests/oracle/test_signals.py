"""Sources, arithmetic, transforms and demodulators, against NumPy and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats
from support import PLANS, noise

# Channels, and whether the samples are complex.
each_frame = pytest.mark.parametrize(
    "frame", [(1, False), (1, True), (2, False), (2, True), (3, True)]
)
each_complex_frame = pytest.mark.parametrize("frame", [(1, True), (3, True)])


@pytest.fixture
def apply(folder):
    """Like `Folder.apply`, under every plan."""
    return lambda *arguments, **options: folder.apply(*arguments, plans=PLANS, **options)


def close(got, wanted, tolerance=1e-6):
    assert got.shape == np.shape(wanted)
    assert_allclose(got, wanted, rtol=0, atol=tolerance)


def per_frame(values, like):
    """`values`, shaped to spread over the channels of `like`."""
    return values if like.ndim == 1 else values[:, None]


def test_constant(apply):
    assert_array_equal(apply("signal.constant(0.25, count: 101)"), np.full(101, 0.25))
    source = "signal.constant(-2, seconds: 0.01, rate: 4410, channels: 3, complex: true)"
    assert_array_equal(apply(source, channels=3, is_complex=True), np.full((44, 3), -2))
    assert apply("signal.constant(1, count: 0)").size == 0


WAVES = {
    "sine": np.sin,
    "cosine": np.cos,
    "square": signal.square,
    "triangle": lambda angle: signal.sawtooth(angle, 0.5),
    "sawtooth": signal.sawtooth,
}


@pytest.mark.parametrize("shape", WAVES)
def test_oscillator(apply, shape):
    source = f'signal.oscillator(-441.5, "{shape}", 0.5, phase: 1, rate: 8000, count: 999'
    angle = 1 - 2 * np.pi * 441.5 * np.arange(999) / 8000
    close(apply(source + ")"), 0.5 * WAVES[shape](angle), 2e-7)
    wave = WAVES["cosine" if shape == "sine" else shape]
    wanted = 0.5 * (wave(angle) + 1j * wave(angle - np.pi / 2))
    got = apply(source + ", complex: true, channels: 2)", channels=2, is_complex=True)
    close(got, np.stack([wanted, wanted], 1), 2e-7)


def test_a_square_wave_has_even_halves(folder):
    got = folder.apply('signal.oscillator(1000, "square", rate: 48000, seconds: 1)')
    assert_array_equal(got, np.tile(np.repeat([1, -1], 24), 1000))


@pytest.mark.parametrize(
    ("name", "law"), [("gaussian", stats.norm(0, 2)), ("uniform", stats.uniform(-2, 4))]
)
def test_noise_is_white_and_follows_its_law(folder, apply, name, law):
    source = f'signal.noise(2, "{name}", channels: 2, count: {{}}, seed: {{}})'
    first, other = (folder.apply(source.format(200_000, seed), channels=2) for seed in (0, 1))
    assert stats.kstest(first.ravel(), law.cdf).pvalue > 0.01
    assert stats.kurtosis(first.ravel()) == pytest.approx(law.stats("k"), abs=0.03)
    streams = [*first.T, *other.T, *(np.roll(first[:, 0], lag) for lag in (1, 2, 16))]
    close(np.corrcoef(streams), np.eye(7), 0.01)
    assert_array_equal(apply(source.format(301, 0), channels=2), first[:301])


def test_complex_noise_has_the_power_of_real_noise(folder):
    got = folder.apply("signal.noise(2, count: 200_000, complex: true)", is_complex=True)
    close(np.cov(got.real, got.imag), 2 * np.eye(2), 0.03)


@each_frame
def test_each_gain_rounds(apply, frame):
    x, factors = noise(333, *frame), np.float32([1.25, 0.8, -3.3, 0.1, 1.7, 0.9, 7])
    wanted = x.view(np.float32)
    for factor in factors:
        wanted = wanted * factor
    got = apply(" -> ".join(f"signal.gain({factor})" for factor in factors), x)
    assert_array_equal(got, wanted.view(x.dtype))


@pytest.mark.parametrize(
    "frames",
    [
        [(1, False)],
        [(1, False)] * 3,
        [(1, False), (1, True), (1, True), (1, False)],
        [(1, False), (2, False)],
        [(3, True), (1, False), (3, False), (1, True)],
    ],
)
def test_sums_and_products(apply, frames):
    inputs = [noise(211, *frame, seed=at) for at, frame in enumerate(frames)]
    channels, is_complex = np.max(frames, axis=0)
    like = {"channels": channels, "is_complex": bool(is_complex)}
    wide = np.broadcast_arrays(*(x.reshape(211, -1) for x in inputs))
    weights = [0.5, -2.0, 0.25, 1.0][: len(inputs)]
    for node, wanted in {
        "signal.add()": np.sum(wide, 0),
        "signal.multiply()": np.prod(wide, 0),
        "signal.mix()": np.mean(wide, 0),
        f"signal.mix({weights})": np.tensordot(weights, wide, 1),
    }.items():
        close(apply(node, *inputs, **like), wanted.squeeze())


@each_frame
def test_a_feedback_loop_of_library_actors(folder, frame):
    x, out = noise(500, *frame), "out.cf32" if frame[1] else "out.f32"
    graph = f"""
        sum = signal.add()
        half = signal.gain(0.5)
        {folder.source("x", x)} -> sum -> half
        half -> sum tokens 3
        sum -> signal.write("{out}")"""
    wanted = x.copy()
    for n in range(3, len(x)):
        wanted[n] += np.float32(0.5) * wanted[n - 3]
    for plan in PLANS:
        folder.run(graph, *plan)
        assert_array_equal(folder.load(out, frame[0]), wanted)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_compiled_loop_gives_the_bits_of_the_kernels(folder, channels):
    x = noise(500, channels, True)
    x[:5] = 0

    def run(via):
        graph = f"""
            x = {folder.source("x", x)}
            mix = signal.mix([0.7, 0.1, 0.2])
            re = signal.real()
            im = signal.imaginary()
            swapped = signal.complex()
            product = signal.multiply()
            mix -> {via} -> signal.conjugate() -> [re, im]
            [im, re] -> swapped
            [re, swapped, mix] -> product
            x -> mix
            product -> mix tokens 1
            im -> mix tokens 2
            [mix, re] -> signal.add() -> signal.write("out.cf32")"""
        (folder.path / "g.flow").write_text(graph)
        plan = folder.tidemill("run", "g.flow", "--explain")
        return folder.load("out.cf32"), b" + " in plan.stdout + plan.stderr

    # `delay` has no formula, so a loop through it runs each actor's kernel.
    (compiled, is_joined), (apart, is_also_joined) = run("signal.gain(1)"), run("signal.delay(0)")
    assert is_joined and not is_also_joined
    assert np.isfinite(compiled).all() and compiled.any()
    assert compiled.tobytes() == apart.tobytes()


def test_a_gain_in_a_loop_follows_its_parameter(folder):
    folder.run("""
        param p: 1..=3 from next
        next = map(1 + n % 3)
        range(30) -> next
        sum = signal.add()
        scaled = signal.gain(p / 4)
        next -> map(f32(n)) -> sum -> scaled
        scaled -> sum tokens 1
        scaled -> signal.write("out.f32")""")
    wanted = [0]
    for p in [1, 2, 3] * 10:
        wanted.append((p + wanted[-1]) * p / 4)
    close(folder.load("out.f32"), wanted[1:])


@pytest.mark.parametrize("frame", [(1, False), (1, True), (3, True)])
def test_parts_of_samples(apply, frame):
    x = noise(211, *frame)
    for name, part in {"real": np.real, "imaginary": np.imag}.items():
        assert_array_equal(apply(f"signal.{name}()", x, is_complex=False), part(x))
    for name, part in {"magnitude": np.abs, "phase": np.angle}.items():
        close(apply(f"signal.{name}()", x, is_complex=False), part(x.astype(complex)), 4e-7)
    assert_array_equal(apply("signal.conjugate()", x), np.conj(x))
    assert_array_equal(apply("signal.complex()", x.real, x.imag, is_complex=True), x)
    assert_array_equal(apply("signal.complex()", x.real, is_complex=True), x.real)


@each_frame
def test_shift(apply, frame):
    x = noise(999, *frame)
    carrier = np.exp(1j * (0.5 - 2 * np.pi * 1234.5 * np.arange(999) / 8000))
    got = apply("signal.shift(-1234.5, phase: 0.5)", x, rate=8000, is_complex=True)
    close(got, x * per_frame(carrier, x))


@pytest.mark.parametrize("frame", [(1, False), (3, True)])
@pytest.mark.parametrize("frames", [0, 1, 100, 1031, 5000])
def test_delay(apply, frame, frames):
    x = noise(2503, *frame)
    wanted = np.concatenate([np.zeros((frames, *x.shape[1:])), x])[: len(x)]
    assert_array_equal(apply(f"signal.delay(seconds: {frames / 1000})", x, rate=1000), wanted)


@each_frame
@pytest.mark.parametrize("factor", [1, 2, 37])
def test_rate_changers(apply, frame, factor):
    x = noise(101, *frame)
    stuffed = np.zeros((101 * factor, *x.shape[1:]), x.dtype)
    stuffed[::factor] = x
    assert_array_equal(apply(f"signal.hold({factor})", x), np.repeat(x, factor, 0))
    assert_array_equal(apply(f"signal.upsample({factor})", x), stuffed)
    assert_array_equal(apply(f"signal.downsample({factor})", x), x[::factor])


def rms(x):
    return np.sqrt(np.mean(np.abs(x.astype(complex)) ** 2, 0))


@each_frame
@pytest.mark.parametrize("block", [1, 7, 480])
def test_rms(apply, frame, block):
    x = noise(1009, *frame)
    wanted = np.array([rms(x[at : at + block]) for at in range(0, len(x), block)])
    close(apply(f"signal.rms({block})", x, is_complex=False), wanted, 1e-7)
    pooled = apply(f"signal.rms({block}, pooled: true)", x, is_complex=False, channels=1)
    close(pooled, rms(wanted.reshape(len(wanted), -1).T), 1e-7)


@pytest.mark.parametrize(
    ("node", "takes_many", "wanted"),
    [
        ("signal.downsample(p)", True, lambda x, p: x[:1]),
        ("signal.rms(p)", True, lambda x, p: [rms(x)]),
        ("signal.hold(p)", False, np.repeat),
        ("signal.upsample(p)", False, lambda x, p: np.pad(x, (0, p - 1))),
        ("signal.gain(p / 4)", False, lambda x, p: x * p / 4),
    ],
)
def test_a_factor_may_change_between_iterations(folder, node, takes_many, wanted):
    factors = [1 + n * n % 5 for n in range(40)]
    sizes = factors if takes_many else [1] * len(factors)
    x = noise(sum(sizes))
    # The sum ties the node to the iterations of `next`.
    graph = f"""
        param p: 1..=5 from next
        next = map(1 + n * n % 5)
        range({len(factors)}) -> next
        node = {node}
        {folder.source("x", x)} -> node
        zero = map(f32(0 * n))
        next -> zero
        sum = signal.add()
        node -> sum -> signal.write("out.f32")
        zero -> signal.hold({"p" if "hold" in node or "upsample" in node else 1}) -> sum"""
    groups = np.split(x, np.cumsum(sizes)[:-1])
    for plan in PLANS:
        folder.run(graph, *plan)
        close(folder.load("out.f32"), np.concatenate(list(map(wanted, groups, factors))))


@pytest.mark.parametrize("is_complex", [False, True])
def test_split_and_join(folder, apply, is_complex):
    x, y = noise(101, 3, is_complex), noise(101, seed=1)
    assert_array_equal(apply("signal.join()", y, x, channels=4, is_complex=is_complex), np.c_[y, x])
    out = "out.cf32" if is_complex else "out.f32"
    folder.run(f"""
        parts = signal.split(3)
        {folder.source("x", x)} -> parts
        [parts.channel2, parts.channel0] -> signal.join() -> signal.write("{out}")""")
    assert_array_equal(folder.load(out, 2), x[:, [2, 0]])


def test_rates_and_channels_reach_the_file(folder):
    folder.run("""
        signal.noise(0.1, count: 100, channels: 2) -> signal.set_rate(8000) -> signal.hold(6)
          -> signal.gain(0.5) -> signal.downsample(4) -> signal.write("out.wav")""")
    rate, samples = folder.load_wav("out.wav")
    assert (rate, samples.shape) == (12000, (150, 2))


@each_frame
def test_window(apply, frame):
    x = noise(250, *frame)
    weights = np.resize(signal.get_window("hamming", 60), 250)
    close(apply('signal.window(60, "hamming")', x), x * per_frame(weights, x))


@pytest.mark.parametrize("frame", [(1, False), (1, True), (3, True)])
@pytest.mark.parametrize("size", [1, 8, 61, 4097])
def test_fft_and_back(apply, frame, size):
    x = noise(2 * size + size // 2, *frame)
    padded = np.concatenate([x, np.zeros((-len(x) % size, *x.shape[1:]))])
    bins = np.fft.fft(padded.reshape(-1, size, *x.shape[1:]), axis=1)
    tolerance = 2e-6 * size**0.5
    close(apply(f"signal.fft({size})", x, is_complex=True), bins.reshape(padded.shape), tolerance)
    centered = np.fft.fftshift(bins, 1).reshape(padded.shape)
    close(apply(f"signal.fft({size}, centered: true)", x, is_complex=True), centered, tolerance)
    close(apply(f"signal.ifft({size}, centered: true)", centered), padded, 2e-6)


@each_frame
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("size: 256", {}),
        (
            '61, overlap: 7, window: "blackman", scaling: "spectrum", detrend: false',
            {
                "nperseg": 61,
                "noverlap": 7,
                "window": "blackman",
                "scaling": "spectrum",
                "detrend": False,
            },
        ),
    ],
)
def test_spectrum(folder, apply, frame, ours, theirs):
    x = noise(2300, *frame) + 0.5

    def welch(x):
        wide = x.astype(complex if frame[1] else float)
        return signal.welch(wide, 8000, axis=0, return_onesided=not frame[1], **theirs)[1]

    graph = f"""
        bins = signal.spectrum({ours})
        shown = print()
        {folder.source("x", x, 8000)} -> bins -> shown"""
    whole = [folder.run(graph, *plan) for plan in PLANS]
    assert all(report["printed"] == whole[0]["printed"] for report in whole)
    assert_allclose(np.squeeze(whole[0]["printed"]["shown"]), welch(x), rtol=1e-4)
    for block, starts in {1000: [0, 1000, 2000], 1140: [0, 1140]}.items():
        node = f"signal.spectrum({ours}, block: {block}, centered: true)"
        spectra = [welch(x[at : at + block]) for at in starts]
        wanted = np.concatenate(np.fft.fftshift(spectra, 1) if frame[1] else spectra)
        assert_allclose(apply(node, x, rate=8000, is_complex=False), wanted, rtol=1e-3)


@each_frame
def test_agc_follows_its_envelope(apply, frame):
    x = noise(600, *frame)
    x *= per_frame(np.repeat(np.float32([20, 0, 0.05]), 200), x)
    envelope, wanted = np.full(x.shape[1:], 0.5), []
    for sample in x:
        target = np.maximum(np.abs(sample), 0.5 / 1000)
        envelope = envelope + np.where(target > envelope, 0.3, 0.1) * (target - envelope)
        wanted.append(sample * 0.5 / envelope)
    close(apply("signal.agc(0.5, attack: 0.3, decay: 0.1, max_gain: 1000)", x), wanted)


@pytest.mark.parametrize("level", [1e-3, 1e3])
def test_agc_settles_at_any_level_and_outlives_a_bad_sample(folder, level):
    x = level * np.exp(0.1j * np.arange(30_000))
    x[[5, 6]] = np.nan, np.inf
    close(np.abs(folder.apply("signal.agc()", x)[-100:]), np.ones(100), 1e-5)


@each_complex_frame
def test_fm_demod(apply, frame):
    x = noise(1009, *frame)
    wide = x.astype(complex)
    turns = np.angle(wide * np.conj(np.concatenate([wide[:1], wide[:-1]])))
    got = apply("signal.fm_demod(gain: 0.5)", x, is_complex=False)
    close(got, 0.5 * turns, 3e-7)
    assert not got[0].any()
    got = apply("signal.fm_demod(deviation: 2000)", x, rate=8000, is_complex=False)
    close(got, turns * 2 / np.pi)


@pytest.mark.parametrize("channels", [1, 2])
def test_fm_mod_loses_no_phase(folder, apply, channels):
    x = noise(300_000, channels) + 1
    wanted = np.exp(1j * np.pi / 4 * np.cumsum(x.astype(float), 0))
    node = "signal.fm_mod(deviation: 1000)"
    close(folder.apply(node, x, rate=8000, is_complex=True), wanted)
    close(apply(f"signal.fm_mod({np.pi / 4})", x[:301], is_complex=True), wanted[:301])


@each_complex_frame
def test_am_demod(apply, frame):
    x = noise(1009, *frame)
    envelope = np.abs(x.astype(complex))
    carrier = signal.lfilter([0.01], [1, -0.99], envelope, 0, 0.99 * envelope[:1])[0]
    close(apply("signal.am_demod(0.01)", x, is_complex=False), envelope - carrier)


@pytest.mark.parametrize("frames", [0, 1])
def test_the_shortest_signals(folder, frames):
    x = noise(frames, 2, True)
    for node, count in {
        "signal.gain(2) -> signal.agc() -> signal.delay(9) -> signal.delay(9999)": frames,
        "signal.fm_demod() -> signal.fm_mod(1) -> signal.am_demod() -> signal.shift(0.1)": frames,
        "signal.rms(9) -> signal.complex() -> signal.downsample(9) -> signal.hold(3)": 3 * frames,
        "signal.window(8) -> signal.fft(8)": 8 * frames,
        "signal.spectrum(8, 16) -> signal.complex()": 0,
    }.items():
        assert len(folder.apply(node, x)) == count, node


MONO, STEREO = "signal.noise(count: 9)", "signal.noise(count: 9, channels: 2)"
COMPLEX = "signal.noise(count: 9, complex: true)"


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        ("signal.constant(1, count: 1, seconds: 1, rate: 1)", "not both"),
        ("signal.constant(1, seconds: 1)", "needs a sample rate"),
        ("signal.constant(1, seconds: 1e30, rate: 8000)", "too many frames"),
        ("signal.oscillator(440)", "needs a sample rate"),
        ("signal.oscillator(4001, rate: 8000)", "beyond half the rate"),
        ("range(9) -> signal.gain(2)", "takes f32 or c32"),
        (f"{MONO} -> signal.shift(440)", "needs a sample rate"),
        (f"{MONO} -> signal.delay()", "needs `frames` or `seconds`"),
        (f"{MONO} -> signal.fm_demod()", "takes complex samples"),
        (f"{COMPLEX} -> signal.fm_demod(deviation: 5)", "needs a sample rate"),
        (f"{COMPLEX} -> signal.fm_mod(1)", "takes real samples"),
        (f"{MONO} -> signal.fm_mod()", "needs `sensitivity` or `deviation`"),
        (f"{MONO} -> signal.split()", "the signal has 1"),
        (f"{MONO} -> signal.spectrum(8, overlap: 8)", "`overlap` must be below"),
        (f"{MONO} -> signal.spectrum(8, 7)", "holds no segment"),
        (f"[{MONO}, {COMPLEX}] -> signal.complex()", "must be real"),
        (f"[{MONO}, {STEREO}] -> signal.complex()", "imaginary part has 2"),
        (f"[{MONO}, {MONO}, {MONO}] -> signal.complex()", "has 2 parts"),
        (f"[{MONO}, {MONO}] -> signal.mix([1])", "`weights` has 1"),
        (f"[{STEREO}, signal.noise(channels: 3)] -> signal.add()", "another has 3"),
        ("[signal.noise(rate: 8000), signal.noise(rate: 9000)] -> signal.add()", "at 9000 Hz"),
        ("[signal.noise(channels: 65535), signal.noise()] -> signal.join()", "65536 channels"),
    ],
)
def test_check_finds_mistakes(folder, chain, cause):
    assert cause in folder.refusal(f"{chain} -> discard()", command="check")


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ("signal.spectrum()", "has 9 frames, too few"),
        ("signal.delay(1_000_000_000_000_000_000)", "the limit is"),
        ("signal.hold(1_000_000_000)", "the limit is"),
    ],
)
def test_a_run_refuses_what_it_cannot_do(folder, node, cause):
    assert cause in folder.refusal(f"{STEREO} -> {node} -> discard()", "--memory", "100M")
