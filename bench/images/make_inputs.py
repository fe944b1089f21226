"""Write N 2000x1500 photo mosaics as DIR/jpg/*.jpg and DIR/png/*.png.

Usage: python -m images.make_inputs DIR [N] [--huge SIDE]

The photos ship in the scikit-image wheel and are never rescaled. No photo is used
twice in one band of rows, so deflate finds no repeats that a real photo would lack.
With --huge, SIDE by SIDE mosaics also make one image, in DIR/hugeSIDE. Files that exist are kept.
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import skimage
from PIL import Image

from images.harness import Pixels

WIDTH, HEIGHT, BAND = 2000, 1500, 300
NAMES = [
    "astronaut.png",
    "coffee.png",
    "chelsea.png",
    "ihc.png",
    "rocket.jpg",
    "motorcycle_left.png",
]
FOLDER = Path(skimage.__file__).parent / "data"
PHOTOS = [np.asarray(Image.open(FOLDER / name).convert("RGB")) for name in NAMES]
OPTIONS: dict[str, dict[str, str | int]] = {
    "jpg": {"format": "JPEG", "quality": 90, "subsampling": "4:2:0"},
    "png": {"format": "PNG", "compress_level": 6},
    "tif": {"format": "TIFF", "compression": "tiff_adobe_deflate"},
}


def mosaic(seed: int) -> Pixels:
    rng = np.random.RandomState(seed)
    bands = []
    for _ in range(HEIGHT // BAND):
        strips = []
        for index in rng.permutation(len(PHOTOS)):
            photo = PHOTOS[index][:: rng.choice([1, -1]), :: rng.choice([1, -1])]
            top = rng.randint(photo.shape[0] - BAND + 1)
            strips.append(photo[top : top + BAND])
        left = rng.randint(400)
        bands.append(np.hstack(strips)[:, left : left + WIDTH])
    return np.vstack(bands)


def huge(side: int) -> Pixels:
    rows = [[mosaic(y * side + x) for x in range(side)] for y in range(side)]
    return np.vstack([np.hstack(row) for row in rows])


def write(root: Path, kind: str, number: int, make: Callable[[int], Pixels]) -> None:
    path = root / kind / f"{number:04}.{kind}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave a file that the next one would keep.
        unfinished = root / f"{path.name}.partial"
        Image.fromarray(make(number)).save(unfinished, **OPTIONS[kind])
        unfinished.rename(path)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("root", type=Path)
    parser.add_argument("count", type=int, nargs="?", default=64)
    parser.add_argument("--huge", type=int, metavar="SIDE")
    args = parser.parse_args()
    with ThreadPoolExecutor(2) as pool:
        root = args.root / f"huge{args.huge}"
        jobs = [pool.submit(write, root, kind, args.huge, huge) for kind in OPTIONS if args.huge]
        for seed, kind in product(range(args.count), ("jpg", "png")):
            jobs.append(pool.submit(write, args.root, kind, seed, mosaic))
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main()
