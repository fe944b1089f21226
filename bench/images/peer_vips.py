"""libvips peer. See README.md for the workloads and the options."""

import math

import pyvips

from images import harness

args = harness.parse(["tuned", "float", "eightbit"])
pyvips.concurrency_set(args.library_threads)
pyvips.cache_set_max(0)
PRECISION = "float" if args.variant == "float" else "integer"


def blur(image: pyvips.Image, sigma: int) -> pyvips.Image:
    # An explicit mask: gaussblur's own integer mask is too coarse for the stated kernel.
    weights = harness.kernel(sigma)
    if PRECISION == "integer":
        weights = (weights * 1024).round()
    mask = pyvips.Image.new_from_array([weights.tolist()], scale=math.fsum(weights))
    smooth = image.convsep(mask, precision=PRECISION)
    return smooth if PRECISION == "integer" else smooth.linear(1, 0.5, uchar=True)


def to_gray(colour: pyvips.Image) -> pyvips.Image:
    if PRECISION == "float":
        return colour.recomb([[0.299, 0.587, 0.114]]).linear(1, 0.5, uchar=True)
    # A three-tap integer convolution over interleaved samples is about 3x quicker than recomb.
    weights = pyvips.Image.new_from_array([[299, 587, 114]], scale=1000)
    return colour.bandunfold().conv(weights, precision="integer").bandfold(factor=3)[1]


def process(source: str, target: str) -> None:
    colour = pyvips.Image.new_from_file(source, access="sequential")
    if args.workload == "overlay":
        colour = colour.copy_memory()
    gray = to_gray(colour).copy_memory()
    detail = (gray - blur(gray, harness.EDGE_SIGMA)).cast("uchar").copy_memory()
    out = detail <= harness.cutoff(detail.hist_find().numpy())
    if args.workload == "overlay":
        out = ((blur(colour, harness.BACKGROUND_SIGMA) + out) >> 1).cast("uchar")
    if args.format == "jpg":
        out.jpegsave(target, Q=harness.JPEG_QUALITY, subsample_mode="on", keep="none")
    elif args.workload == "overlay":
        out.pngsave(target, compression=1, filter=pyvips.enums.ForeignPngFilter.UP, keep="none")
    else:
        depth = 8 if args.variant == "eightbit" else 1
        out.copy(interpretation="b-w").pngsave(target, compression=1, bitdepth=depth, keep="none")


if __name__ == "__main__":
    harness.run("libvips", args, process)
