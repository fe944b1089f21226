"""The signal graphs in `examples` do what they say, on their own input and on a file."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal
from scipy.io import wavfile
from support import ROOT, noise


@pytest.fixture
def example(folder):
    """Runs an example, which must not warn, and gives the rate and samples of what it wrote."""

    def run(name, output="out.wav", **settings):
        options = [f"--set={key}={value}" for key, value in {"output": output, **settings}.items()]
        ran = folder.tidemill("run", ROOT / "examples" / f"{name}.flow", *options)
        assert b"warning" not in ran.stderr
        return folder.load_wav(output) if output.endswith(".wav") else folder.load(output)

    return run


def tones(samples, rate, frequencies):
    """The amplitude of each tone away from the ends, and the RMS of all else."""
    samples = samples[2000:-2000]
    angles = 2 * np.pi * np.outer(np.arange(len(samples)), frequencies) / rate
    waves = np.c_[np.cos(angles), np.sin(angles)]
    weights = np.linalg.lstsq(waves, samples)[0]
    return np.hypot(*weights.reshape(2, -1)), np.std(samples - waves @ weights)


def deemphasis(frequencies):
    return 1 / np.hypot(1, 2 * np.pi * np.array(frequencies) * 75e-6)


def test_fm_plays_its_own_station(example):
    rate, audio = example("fm", seconds=0.25)
    assert (rate, len(audio)) == (48_000, 12_000)
    amplitudes, rest = tones(audio, rate, [440, 550, 660])
    assert_allclose(amplitudes, 0.3 * deemphasis([440, 550, 660]), rtol=0.01)
    assert rest < 0.003


def test_fm_picks_one_of_two_stations_in_a_file(folder, example):
    time = np.arange(480_000) / 2_400_000

    def station(offset, tone):
        return np.exp(
            1j * (2 * np.pi * offset * time + 37_500 / tone * np.sin(2 * np.pi * tone * time))
        )

    folder.source("band", station(-300_000, 1000) + station(100_000, 700))
    rate, audio = example("fm", input="band.cf32", station=-300_000)
    amplitudes, rest = tones(audio, rate, [1000])
    assert_allclose(amplitudes, 0.5 * deemphasis([1000]), rtol=0.01)
    assert rest < 0.001


def test_cd2dat_keeps_each_side_clean(example):
    rate, stereo = example("cd2dat")
    assert (rate, stereo.shape) == (48_000, (96_000, 2))
    for side, frequency, amplitude in [(0, 440, 0.5), (1, 10_000, 0.25)]:
        amplitudes, rest = tones(stereo[:, side], rate, [frequency])
        assert_allclose(amplitudes, amplitude, rtol=1e-3)
        assert rest < 2e-5


def test_cd2dat_keeps_the_encoding_of_a_file(folder, example):
    wavfile.write(folder.path / "cd.wav", 44_100, (noise(4410, 2) * 9000).astype(np.int16))
    rate, stereo = example("cd2dat", input="cd.wav")
    assert (rate, stereo.shape, stereo.dtype) == (48_000, (4800, 2), np.int16)


def test_echo_repeats_its_note_ever_quieter(example):
    n = np.arange(96_000)
    note = 0.5 * np.sin(2 * np.pi * 440 * n / 48_000) * np.exp(-n / 2000)
    wanted = signal.lfilter([1], [1, -0.5], note.reshape(-1, 12_000), axis=0)
    rate, samples = example("echo")
    assert rate == 48_000
    assert_allclose(samples, wanted.ravel(), atol=1e-6)


def test_echo_works_on_a_stereo_file(folder, example):
    dry = noise(1000, 2) / 4
    wavfile.write(folder.path / "dry.wav", 8000, dry)
    rate, wet = example("echo", input="dry.wav", delay=3)
    assert rate == 8000
    assert_allclose(wet, signal.lfilter([1], [1, 0, 0, -0.5], dry, axis=0), atol=1e-6)


@pytest.mark.parametrize("carrier", [1234.5, 800])
def test_pll_locks(example, carrier):
    estimate = example("pll", "out.f32", carrier=carrier)
    assert len(estimate) == 48_000
    assert estimate[0] == pytest.approx(1000, abs=5)
    locked = estimate[8000:]
    assert np.abs(locked - carrier).max() < 10
    # One slipped cycle would move the mean by more than a hertz.
    assert locked.mean(dtype=float) == pytest.approx(carrier, abs=0.05)


def test_squelch_opens_only_for_the_tone(example):
    rate, samples = example("squelch")
    on, off = samples.reshape(4, 2, 12_000).swapaxes(0, 1)
    assert rate == 48_000
    assert_allclose(on.std(1), 0.5 / 2**0.5, rtol=0.01)
    assert not off.any()


def test_squelch_gives_as_many_frames_as_it_got(folder, example):
    heard = noise(2001, 2) * np.float32([0.001, 0.5])
    heard[480:960] *= 0.01
    wavfile.write(folder.path / "heard.wav", 8000, heard)
    _, samples = example("squelch", input="heard.wav")
    assert samples.shape == heard.shape
    assert list(np.flatnonzero(~samples.any(1))) == list(range(480, 960))
