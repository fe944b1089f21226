"""Runs graphs through the debug binary, on signals in raw or WAV files."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

ROOT = Path(__file__).resolve().parents[2]
TIDEMILL = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "tidemill"

# Ways to run one graph that must all give the same bytes.
PLANS = [
    ("--threads", "1", "--batch", "1"),
    ("--threads", "2", "--batch", "7"),
    ("--threads", "3", "--batch", "64"),
    ("--threads", "16"),
]


def shared_data(name):
    """A path among the data beside the repository. Without it a test skips, but fails in CI."""
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"{path} is absent")
    return path


def noise(frames, channels=1, is_complex=False, seed=0):
    """Samples between -1 and 1: a vector for one channel, and else a row for each frame."""
    shape = (frames,) if channels == 1 else (frames, channels)
    real, imaginary = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
    return (real + 1j * imaginary).astype(np.complex64) if is_complex else real.astype(np.float32)


@dataclass
class Folder:
    """A folder in which graphs run."""

    path: Path

    def tidemill(self, *arguments, status=0, **options):
        ran = subprocess.run(
            [TIDEMILL, *map(str, arguments)],
            cwd=self.path,
            capture_output=True,
            timeout=60,
            check=False,
            **options,
        )
        assert ran.returncode == status, ran.stderr.decode()
        return ran

    def run(self, graph, *options, status=0, command="run"):
        """Runs the text of a graph, and gives its report."""
        (self.path / "g.flow").write_text(graph)
        return json.loads(
            self.tidemill(command, "g.flow", "--json", *options, status=status).stdout
        )

    def refusal(self, graph, *options, command="run"):
        """The message of the first error of a graph that must fail."""
        report = self.run(graph, *options, status=1, command=command)
        return next(d["message"] for d in report["diagnostics"] if d["severity"] == "error")

    def source(self, name, samples, rate=None):
        """Saves samples, and gives the text of a node that reads them."""
        is_complex = np.iscomplexobj(samples)
        file = f"{name}.cf32" if is_complex else f"{name}.f32"
        np.asarray(samples, np.complex64 if is_complex else np.float32).tofile(self.path / file)
        channels = f", channels: {np.shape(samples)[1]}" if np.ndim(samples) == 2 else ""
        return f'signal.read("{file}"{channels}{f", rate: {rate}" if rate else ""})'

    def load(self, file, channels=1):
        """The samples of a `.f32` or `.cf32` file, shaped as `noise` shapes them."""
        dtype = np.complex64 if file.endswith(".cf32") else np.float32
        samples = np.fromfile(self.path / file, dtype)
        return samples if channels == 1 else samples.reshape(-1, channels)

    def load_wav(self, file):
        """The rate and the samples of a WAV file."""
        return wavfile.read(self.path / file)

    def apply(self, chain, *inputs, rate=None, is_complex=None, channels=None, plans=((),)):
        """What a chain of nodes makes of some signals, which must be the same under all `plans`.

        The output is taken to be like the first input, unless `is_complex` or `channels` is given.
        """
        first = inputs[0] if inputs else np.zeros(0)
        is_complex = np.iscomplexobj(first) if is_complex is None else is_complex
        channels = channels or (np.shape(first)[1] if np.ndim(first) == 2 else 1)
        file = "out.cf32" if is_complex else "out.f32"
        sources = ", ".join(self.source(f"in{at}", x, rate) for at, x in enumerate(inputs))
        graph = f'{f"[{sources}] -> " if inputs else ""}{chain} -> signal.write("{file}")'
        results = []
        for plan in plans:
            self.run(graph, *plan)
            results.append(self.load(file, channels))
            assert results[-1].tobytes() == results[0].tobytes(), plan
        return results[0]
