"""OpenCV peer. See README.md for the workloads and the options."""

import threading
from typing import cast

import cv2
import numpy as np

from images import harness
from images.harness import Pixels

args = harness.parse(
    ["tuned", "counted", "approx", "sepfilter", "float", "cvtgray", "plain", "vipspng"]
)
cv2.setNumThreads(args.library_threads)
local = threading.local()
BORDER = cv2.BORDER_REPLICATE
MIXED = args.variant == "vipspng"
if MIXED:
    import pyvips

    assert args.format == "png", "vipspng writes PNG only"
    pyvips.concurrency_set(1)
    pyvips.cache_set_max(0)


def scratch(name: str, shape: tuple[int, ...]) -> Pixels:
    key = f"{name}{shape}"
    if not hasattr(local, key):
        setattr(local, key, np.empty(shape, np.uint8))
    return cast(Pixels, getattr(local, key))


def blur(image: Pixels, sigma: int) -> Pixels:
    size, out = (6 * sigma + 1,) * 2, scratch("blur", image.shape)
    if args.variant == "float":
        smooth = cv2.GaussianBlur(image.astype(np.float32), size, sigma, borderType=BORDER)
        cv2.convertScaleAbs(smooth, out)
    elif args.variant == "sepfilter":
        weights = harness.kernel(sigma).astype(np.float32)
        cv2.sepFilter2D(image, -1, weights, weights, out, borderType=BORDER)
    else:
        hint = cv2.ALGO_HINT_APPROX if args.variant == "approx" else cv2.ALGO_HINT_DEFAULT
        cv2.GaussianBlur(image, size, sigma, out, borderType=BORDER, hint=hint)
    return out


def cutoff(detail: Pixels) -> int:
    counted = args.variant == "counted"
    sample = detail[::32] if counted else detail
    limit = harness.cutoff(cv2.calcHist([sample], [0], None, [256], [0, 256]))
    if not counted:
        return limit

    # Same answer without a full histogram: correct the sampled guess by counting.
    def reached(value: int) -> bool:
        return int(np.count_nonzero(detail <= value)) * 100 >= detail.size * 95

    while limit > 0 and reached(limit - 1):
        limit -= 1
    while not reached(limit):
        limit += 1
    return limit


def edges(gray: Pixels) -> Pixels:
    work = blur(gray, harness.EDGE_SIGMA)
    cv2.subtract(gray, work, work)
    cv2.threshold(work, cutoff(work), 255, cv2.THRESH_BINARY_INV, work)
    return work


def encoder_options() -> list[int]:
    if args.format == "jpg":
        return [cv2.IMWRITE_JPEG_QUALITY, harness.JPEG_QUALITY]
    if args.variant == "plain":
        return []
    mask = args.workload == "edges"
    strategy = cv2.IMWRITE_PNG_STRATEGY_RLE if mask else cv2.IMWRITE_PNG_STRATEGY_HUFFMAN_ONLY
    options = [cv2.IMWRITE_PNG_COMPRESSION, 1, cv2.IMWRITE_PNG_STRATEGY, strategy]
    if mask:
        return options + [
            cv2.IMWRITE_PNG_BILEVEL,
            1,
            cv2.IMWRITE_PNG_FILTER,
            cv2.IMWRITE_PNG_FILTER_NONE,
        ]
    return options + [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]


def process(source: str, target: str) -> harness.Stages:
    laps = harness.Laps()
    if MIXED and source.endswith(".png"):
        colour = pyvips.Image.new_from_file(source, access="sequential").numpy()
        gray = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY, scratch("gray", colour.shape[:2]))
    elif MIXED and args.workload == "overlay":
        colour = cv2.imread(source, cv2.IMREAD_COLOR_RGB)
        gray = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY, scratch("gray", colour.shape[:2]))
    elif args.workload == "edges" and args.variant != "cvtgray":
        gray = cv2.imread(source, cv2.IMREAD_GRAYSCALE)
    else:
        colour = cv2.imread(source, cv2.IMREAD_COLOR)
        gray = cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY, scratch("gray", colour.shape[:2]))
    laps.mark()
    out = edges(gray)
    if args.workload == "overlay":
        background = blur(colour, harness.BACKGROUND_SIGMA)
        cv2.cvtColor(out, cv2.COLOR_GRAY2BGR, colour)
        out = cv2.addWeighted(background, 0.5, colour, 0.5, 0.25, colour)
    laps.mark()
    if MIXED and args.workload == "overlay":
        image = pyvips.Image.new_from_memory(out.data, out.shape[1], out.shape[0], 3, "uchar")
        image.pngsave(target, compression=1, filter=pyvips.enums.ForeignPngFilter.UP, keep="none")
    elif not cv2.imwrite(target, out, encoder_options()):
        raise OSError(f"cannot write {target}")
    laps.mark()
    return None if MIXED else laps.seconds


if __name__ == "__main__":
    harness.run("opencv+libvips" if MIXED else "opencv", args, process)
