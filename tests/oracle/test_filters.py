"""Filters, their designs and the resampler, against SciPy and against closed forms."""

import math

import numpy as np
import pytest
from scipy import signal
from support import PLANS, noise

RATE = 48000


def listed(numbers):
    return repr(np.asarray(numbers).tolist())


def design(folder, node):
    printed = np.array(folder.run(f"shown = print()\n{node} -> shown")["printed"]["shown"])
    return printed @ [1, 1j] if "complex: true" in node else printed


def after(folder, values, chain, x, **options):
    """`apply` for a chain that names value nodes, which are declared on the lines after it."""
    return folder.apply(f"{chain} -> last\n{values}\nlast = signal.gain(1.0)\nlast", x, **options)


@pytest.mark.parametrize(
    ("count", "up", "down", "channels", "is_complex", "complex_taps"),
    [
        (64, 1, 1, 1, False, False),
        (128, 1, 10, 1, True, False),
        (80, 5, 7, 2, False, False),
        (50, 4, 6, 6, True, False),
        (2, 3, 1, 1, False, False),
        (900, 160, 147, 2, False, False),
        (33, 1, 3, 2, False, True),
        (33, 2, 1, 1, True, True),
        (3000, 1, 1, 2, False, False),
        (3000, 1, 2, 1, True, True),
    ],
)
def test_fir_is_upfirdn(folder, count, up, down, channels, is_complex, complex_taps):
    x = noise(4999, channels, is_complex)
    taps = noise(count, is_complex=complex_taps, seed=1) / np.float32(math.sqrt(count))
    values = f"taps = collect()\n{folder.source('taps', taps)} -> taps"
    chain = f"signal.fir(taps, up: {up}, down: {down})"
    y = after(folder, values, chain, x, is_complex=is_complex or complex_taps, plans=PLANS)
    assert len(y) == len(x) * up // down
    padded = np.concatenate([x, np.zeros_like(x)])
    expected = signal.upfirdn(taps.astype(complex), padded, up, down, axis=0)
    np.testing.assert_allclose(y, expected[: len(y)], atol=2e-6)


def test_long_filter_gives_the_same_bits_when_cores_share_it(folder):
    x, taps = noise(400_000), noise(14_000, seed=1) / np.float32(100)
    values = f"taps = collect()\n{folder.source('taps', taps)} -> taps"
    plans = [("--threads", "1"), ("--threads", "3"), ("--threads", "2", "--batch", "1001")]
    y = after(folder, values, "signal.fir(taps)", x, plans=plans)
    np.testing.assert_allclose(y, signal.fftconvolve(x, taps.astype(float))[: len(x)], atol=3e-6)


@pytest.mark.parametrize("frames", [0, 1, 2, 6, 7, 8])
def test_short_inputs_lose_nothing(folder, frames):
    x = noise(frames)
    assert len(folder.apply("signal.fir([1, 2, 3], up: 5, down: 7)", x)) == frames * 5 // 7
    for to in (48000, 47999, 8000):
        y = folder.apply(f"signal.resample(to: {to})", x, rate=44100)
        assert len(y) == -(-frames * to // 44100)


def kaiser(attenuation, transition):
    count, beta = signal.kaiserord(attenuation, transition / (RATE / 2))
    return count | 1, ("kaiser", beta)


@pytest.mark.parametrize(
    ("shape", "edges", "arguments", "count", "window"),
    [
        ("lowpass", [4000], "taps: 64", 64, "hamming"),
        ("lowpass", [4000], "taps: 1", 1, "hamming"),
        ("lowpass", [4000], 'taps: 31, window: "flat_top"', 31, "flattop"),
        ("lowpass", [4000], "transition: 500", *kaiser(60, 500)),
        ("highpass", [300], "transition: 200, attenuation: 45", *kaiser(45, 200)),
        ("highpass", [9000], 'taps: 33, window: "blackman"', 33, "blackman"),
        ("bandpass", [300, 3400], 'taps: 200, window: "hann"', 200, "hann"),
        ("bandpass", [300, 3400], 'taps: 99, window: "bartlett"', 99, "bartlett"),
        ("bandstop", [900, 1100], 'taps: 99, window: "blackman_harris"', 99, "blackmanharris"),
        ("bandstop", [5000, 9000], "taps: 75, attenuation: 90", 75, kaiser(90, 1)[1]),
    ],
)
def test_windowed_designs_are_firwin(folder, shape, edges, arguments, count, window):
    node = f"signal.{shape}({listed(edges)[1:-1]}, rate: {RATE}, {arguments}, gain: 2)"
    expected = signal.firwin(count, edges, window=window, pass_zero=shape, fs=RATE)
    np.testing.assert_allclose(design(folder, node), 2 * expected, atol=1e-12)


def test_complex_bandpass_passes_one_side(folder):
    node = f"signal.bandpass(-9000, -3000, rate: {RATE}, transition: 1000, complex: true)"
    _, response = signal.freqz(design(folder, node), worN=[-6000, -3000, 0, 6000], fs=RATE)
    np.testing.assert_allclose(abs(response), [1, 0.5, 0, 0], atol=1e-3)


@pytest.mark.parametrize("rolloff", [0.25, 0.35, 1])
def test_root_raised_cosine_has_its_spectrum(folder, rolloff):
    node = f"signal.root_raised_cosine(1200, rate: 9600, rolloff: {rolloff}, taps: 2001)"
    hertz, response = signal.freqz(design(folder, node), fs=9600)
    slope = np.clip((hertz / 600 - (1 - rolloff)) / (2 * rolloff), 0, 1)
    np.testing.assert_allclose(abs(response), np.cos(np.pi / 2 * slope), atol=5e-3)


def test_hilbert_gives_the_analytic_signal(folder):
    angle = 0.7 * np.arange(500)
    values = 'analytic = signal.hilbert(101, window: "blackman", complex: true)'
    y = after(folder, values, "signal.fir(analytic)", np.cos(angle), is_complex=True)
    np.testing.assert_allclose(y[100:], np.exp(1j * angle[50:-50]), atol=1e-3)
    taps = design(folder, 'signal.hilbert(101, window: "blackman")')
    np.testing.assert_allclose(np.convolve(np.cos(angle), taps, "valid"), y[100:].imag, atol=1e-6)


@pytest.mark.parametrize("order", [1, 4, 7])
@pytest.mark.parametrize(
    ("shape", "edges"),
    [("lowpass", 20), ("highpass", 9000), ("bandpass", [30, 15000]), ("bandstop", [950, 1050])],
)
def test_sections_have_the_response_of_scipys(folder, shape, edges, order):
    options = {"btype": shape, "fs": RATE, "output": "sos"}
    arguments = f'"{shape}", {listed(edges).strip("[]")}, rate: {RATE}, order: {order}'
    hertz = np.geomspace(1, 23999, 400)
    for node, expected in [
        (f"butterworth({arguments})", signal.butter(order, edges, **options)),
        (f"chebyshev({arguments}, ripple: 0.5)", signal.cheby1(order, 0.5, edges, **options)),
        (f"chebyshev({arguments}, attenuation: 50)", signal.cheby2(order, 50, edges, **options)),
    ]:
        sections = design(folder, f"signal.{node}")
        assert sections.shape == expected.shape
        found, wanted = (signal.sosfreqz(sos, hertz, fs=RATE)[1] for sos in (sections, expected))
        np.testing.assert_allclose(found, wanted, atol=1e-7)


@pytest.mark.parametrize(
    ("b", "a"),
    [([0.25], [1, -0.75]), ([2], [4]), ([0.01], [1, -1]), ([1, 2, 3, 4], [8, 1])]
    + [signal.ellip(5, 1, 40, 0.3), ([0.3], [1, *[0] * 99, -0.7])],
)
def test_iir_is_lfilter(folder, b, a):
    x = noise(1009, 3, is_complex=True)
    y = folder.apply(f"signal.iir(b: {listed(b)}, a: {listed(a)})", x, plans=PLANS)
    np.testing.assert_allclose(y, signal.lfilter(b, a, x.astype(complex), axis=0), atol=2e-7)


def test_a_cutoff_of_one_hertz_is_as_exact_as_f32(folder):
    x = noise(200_000) + np.float32(1)
    values = f'slow = signal.butterworth("lowpass", 1, rate: {RATE}, order: 5)'
    y = after(folder, values, "signal.iir(sections: slow)", x, plans=PLANS[1:])
    expected = signal.sosfilt(signal.butter(5, 1, fs=RATE, output="sos"), x.astype(float))
    np.testing.assert_allclose(y, expected, atol=2e-7)


@pytest.mark.parametrize(
    ("shape", "gain", "expected"),
    [
        ("lowpass", "", [1, -2j, 0]),
        ("highpass", "", [0, 2j, 1]),
        ("bandpass", "", [0, 1, 0]),
        ("notch", "", [1, 0, 1]),
        ("allpass", "", [1, -1, 1]),
        ("peak", ", gain: 20", [1, 10, 1]),
        ("low_shelf", ", gain: 20", [10, None, 1]),
        ("high_shelf", ", gain: 20", [1, None, 10]),
    ],
)
def test_biquads_at_zero_the_corner_and_nyquist(folder, shape, gain, expected):
    chain = f'signal.biquad("{shape}", 3000, q: 2{gain})'
    y = folder.apply(chain, signal.unit_impulse(2000), rate=RATE)
    _, response = signal.freqz(y, worN=[0, 3000, RATE / 2], fs=RATE)
    if expected[1] is None:
        response[1], expected = abs(response[1]), [expected[0], math.sqrt(10), expected[2]]
    np.testing.assert_allclose(response, expected, atol=1e-5)


def tones(hertz, frames, rate):
    """A channel for each frequency."""
    return np.exp(2j * np.pi * np.outer(np.arange(frames) / rate, hertz))


@pytest.mark.parametrize(
    ("old", "new"),
    [(44100, 48000), (48000, 44100), (44100, 47999), (48000, 7919.5), (8000, 48000), (96000, 8000)],
)
def test_resample_keeps_the_passband_in_place_and_stops_the_rest(folder, old, new):
    edge, frames = min(old, new) / 2, int(700 * max(1, old / new))
    passed = [0, 0.3 * edge, -0.9 * edge, 0.907 * edge, 0.91 * edge]
    stopped = [edge, 1.002 * edge, 1.005 * edge, -1.05 * edge] if new < old else []
    x = tones(passed + stopped, frames, old)
    y = folder.apply(f"signal.resample(to: {new})", x, rate=old, plans=PLANS)
    assert len(y) == math.ceil(frames * new / old)
    expected = tones(passed + stopped, len(y), new)
    expected[:, len(passed) :] = 0
    middle = slice(len(y) // 4, -len(y) // 4)
    np.testing.assert_allclose(y[middle], expected[middle], atol=1e-6)


@pytest.mark.parametrize("new", [48000, 47999, 11025])
def test_resample_keeps_both_ends_and_causal_only_delays_it(folder, new):
    x, silence = noise(1000), np.zeros(1000, np.float32)
    aligned = folder.apply(f"signal.resample(to: {new}, from: 44100)", x)
    chain = f"signal.resample(to: {new}, causal: true)"
    late = folder.apply(chain, np.concatenate([x, silence]), rate=44100, plans=PLANS)
    assert len(late) == 2000 * new // 44100
    delay = math.ceil(93.063 * max(1, new / 44100))
    np.testing.assert_array_equal(late[delay:][: len(aligned)], aligned)


def test_rates_reach_the_file_and_fixed_ones_are_proved(folder):
    source = folder.source("x", noise(441, 2), 44100)
    for chain, rate, verdict in [
        ("signal.fir([1], up: 4, down: 6)", 29400, "proved"),
        ("signal.resample(to: 48000)", 48000, "unknown"),
        ("signal.resample(to: 48000, causal: true)", 48000, "proved"),
        ("signal.resample(to: 44100)", 44100, "unknown"),
    ]:
        graph = f'{source} -> {chain} -> signal.write("y.wav")'
        assert folder.run(graph, command="check")["live"] == verdict
        folder.run(graph)
        found, samples = folder.load_wav("y.wav")
        assert (found, samples.shape) == (rate, (rate // 100, 2))


@pytest.mark.parametrize(
    ("node", "command", "message"),
    [
        ("fir([])", "run", "must hold 1 to"),
        ('fir([1, "a"])', "run", "no number"),
        ("fir(0.5)", "check", "must be a list of numbers"),
        ("fir([1, 1e300])", "run", "index 1 is no finite f32"),
        ("iir(b: [1], a: [1, -1.01])", "check", "unstable"),
        ("iir(b: [1], a: [0, 1])", "check", "`a[0]` of the filter is 0"),
        ("iir(b: [1], a: [])", "check", "must each hold"),
        ("iir(b: [1])", "check", "both `b` and `a`"),
        ("iir(sections: [[1, 0, 0, 1, 0, 0], [1, 0, 0, 1, 0, 2]])", "check", "index 1 is unstable"),
        ("iir(sections: [[1, 2]])", "check", "has 2 numbers"),
        ('biquad("notch", 30000)', "check", "between 0 and 24000 Hz"),
        ('biquad("peak", 300)', "check", "needs a `gain`"),
        ("resample(to: 8000, from: 44100)", "check", "comes at 48000 Hz"),
        ("resample(to: 1)", "check", "times apart"),
        ("resample(to: 44100.001, causal: true)", "check", "a firing would turn"),
    ],
)
def test_bad_filters_are_refused(folder, node, command, message):
    graph = f"{folder.source('x', noise(9), RATE)} -> signal.{node} -> discard()"
    assert message in folder.refusal(graph, command=command)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("lowpass(5, rate: 8, taps: 9)", "between 0 and 4 Hz"),
        ("lowpass(1, rate: 8)", "either `taps` or `transition`"),
        ("lowpass(1, rate: 8, transition: 0)", "so narrow"),
        ('lowpass(1, rate: 8, taps: 2, window: "hann")', "pass nothing"),
        ("highpass(1, rate: 8, taps: 10)", "must be odd"),
        ("bandpass(2, 1, rate: 8, taps: 9)", "is empty"),
        ('butterworth("bandpass", 1, rate: 8)', "upper edge"),
        ('chebyshev("lowpass", 1, rate: 8)', "either `ripple`"),
    ],
)
def test_bad_designs_are_refused(folder, node, message):
    assert message in folder.refusal(f"signal.{node} -> print()")
