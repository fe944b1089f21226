"""Check PNG outputs against the reference, with the tolerances in README.md.

Usage: python -m images.compare WORKLOAD INPUTS COUNT OUTPUTS...
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from images import reference
from images.harness import Pixels

LIMITS = {
    "flipped_percent": 1.0,
    "far_flipped_percent": 0.005,
    "background_error": 4,
    "mean_background_error": 0.6,
}


def measure(
    path: Path, expected: Pixels, detail: Pixels, limit: int, background: Pixels | None
) -> list[float]:
    actual = np.asarray(Image.open(path).convert("L" if background is None else "RGB")).astype(
        np.int32
    )
    if actual.shape != expected.shape:
        sys.exit(f"{path}: shape {actual.shape}, expected {expected.shape}")
    error = np.zeros(1)
    if background is None:
        if not np.isin(actual, (0, 255)).all():
            sys.exit(f"{path}: values other than 0 and 255")
        edge = actual == 0
    else:
        edge = (2 * actual - background).mean(axis=2) < 128
        error = np.abs(actual - ((background + np.where(edge, 0, 255)[..., None] + 1) >> 1))
    flipped = edge != (detail > limit)
    distance = np.where(edge, limit + 1 - detail, detail - limit)[flipped]
    return [100 * flipped.mean(), 100 * (distance > 2).sum() / edge.size, error.max(), error.mean()]


def main() -> None:
    workload, inputs, count, *folders = sys.argv[1:]
    worst = {folder: np.zeros(len(LIMITS)) for folder in folders}
    for source in sorted(Path(inputs).iterdir())[: int(count)]:
        truth = reference.compute(source, workload)
        for folder in folders:
            worst[folder] = np.maximum(
                worst[folder], measure(Path(folder) / f"{source.stem}.png", *truth)
            )
    failed = False
    for folder, values in worst.items():
        ok = bool((values <= list(LIMITS.values())).all())
        failed |= not ok
        print(
            json.dumps(
                {
                    "outputs": folder,
                    "ok": ok,
                    **dict(zip(LIMITS, values.round(4).tolist(), strict=True)),
                }
            )
        )
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
