"""The workloads in plain numpy and scipy: slow, and the definition of the right values."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import correlate1d

from images import harness
from images.harness import Pixels


def blur(image: Pixels, sigma: int) -> Pixels:
    smooth = image.astype(np.float64)
    for axis in (0, 1):
        smooth = correlate1d(smooth, harness.kernel(sigma), axis, mode="nearest")
    return np.floor(smooth + 0.5).astype(np.int32)


def compute(source: Path | str, workload: str) -> tuple[Pixels, Pixels, int, Pixels | None]:
    """Return the output, the difference image, its cutoff and the background (or None)."""
    rgb = np.asarray(Image.open(source).convert("RGB")).astype(np.int32)
    gray = (rgb @ np.array([299, 587, 114], np.int32) + 500) // 1000
    detail = np.maximum(gray - blur(gray, harness.EDGE_SIGMA), 0)
    limit = harness.cutoff(np.bincount(detail.ravel()))
    out, background = np.where(detail > limit, 0, 255), None
    if workload == "overlay":
        background = blur(rgb, harness.BACKGROUND_SIGMA)
        out = (background + out[..., None] + 1) >> 1
    return out.astype(np.uint8), detail, limit, background


if __name__ == "__main__":
    args = harness.parse(["plain"])

    def process(source: str, target: str) -> None:
        Image.fromarray(compute(source, args.workload)[0]).save(
            target, quality=harness.JPEG_QUALITY
        )

    harness.run("reference", args, process)
