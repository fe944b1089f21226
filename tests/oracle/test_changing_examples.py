"""The graphs that flags and dynamic rates steer, against NumPy and SciPy."""

import json

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile
from support import PLANS, ROOT, shared_data

PHOTOS = ROOT / "examples" / "photos"


def run(folder, graph, *options, **settings):
    settings = [f"--set={key}={value}" for key, value in settings.items()]
    report = json.loads(folder.tidemill("run", ROOT / graph, "--json", *options, *settings).stdout)
    assert not report["diagnostics"]
    return report


@pytest.mark.parametrize("count", [0, 1, 60, 10_000])
def test_hamming_numbers_come_in_order(folder, count):
    numbers = sorted(2**a * 3**b * 5**c for a in range(64) for b in range(41) for c in range(28))
    for plan in PLANS:
        report = run(folder, "examples/hamming.flow", *plan, count=count)
        assert report["printed"]["shown"] == numbers[:count]


def test_sharp_skips_the_photo_that_it_blurred(folder):
    for threads in (1, 2, 16):
        report = run(folder, "examples/sharp.flow", "--threads", threads, output=threads)
        written = sorted((folder.path / str(threads)).iterdir())
        assert [path.name for path in written] == ["chelsea.png", "rocket.png"]
        assert report["written"] == 2
        assert np.array_equal(Image.open(written[0]), Image.open(PHOTOS / "chelsea.png"))


def test_sharp_sorts_a_folder_as_scipy_does(folder):
    photo, wanted = np.asarray(Image.open(PHOTOS / "coffee.png").convert("L")), []
    for at, sigma in enumerate([3, 0, 0.5, 2, 1.5, 0.7]):
        blurred = ndimage.gaussian_filter(photo, sigma)
        Image.fromarray(blurred).save(folder.path / f"{at}.png")
        wanted += [f"{at}.png"] * int(ndimage.laplace(blurred.astype(float)).var() > 100)
    run(folder, "examples/sharp.flow", input="*.png", output="kept")
    assert len(wanted) == 3
    assert sorted(path.name for path in (folder.path / "kept").iterdir()) == wanted


@pytest.mark.parametrize("level", [0.05, 0.058])
def test_squelch_on_a_recording_equals_its_model(folder, level):
    recording = shared_data("signals/radio/picsat_9k6.wav")
    heard = wavfile.read(recording)[1].astype(float)
    blocks = np.split(heard / 32768, range(480, len(heard), 480))
    is_open = np.concatenate([[np.mean(block**2) ** 0.5 > level] * len(block) for block in blocks])
    assert 0.2 < is_open.mean() < 0.95
    # The filter sees only the blocks that pass, so it remembers the end of the last one.
    wanted = np.zeros(len(heard))
    wanted[is_open] = signal.lfilter([0.25, 0.5, 0.25], 1, heard[is_open])
    results = []
    for plan in PLANS:
        settings = {"input": recording, "output": "out.wav", "level": level}
        run(folder, "tests/oracle/graphs/squelch.flow", *plan, **settings)
        results.append((folder.path / "out.wav").read_bytes())
    rate, samples = folder.load_wav("out.wav")
    assert (rate, len(samples), len(set(results))) == (48_000, 264_029, 1)
    assert np.abs(samples - wanted).max() <= 0.5
