"""SimpleITK peer. See README.md for the workloads and the options."""

import numpy as np
import SimpleITK as sitk

from images import harness

args = harness.parse(["discrete", "recursive"])
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(args.library_threads)
sitk.ProcessObject.SetGlobalWarningDisplay(False)


def blur(image: sitk.Image, sigma: int) -> sitk.Image:
    image = sitk.Cast(image, sitk.sitkFloat32)
    if args.variant == "recursive":
        smooth = sitk.SmoothingRecursiveGaussian(image, float(sigma))
    else:
        smooth = sitk.DiscreteGaussian(image, float(sigma**2), 3 * sigma, 0.003, False)
    smooth += 0.5
    return sitk.Cast(smooth, sitk.sitkUInt8)


def process(source: str, target: str) -> harness.Stages:
    laps = harness.Laps()
    colour = sitk.ReadImage(source)
    colour.SetSpacing((1, 1))
    rgb = sitk.GetArrayViewFromImage(colour)
    # SimpleITK has no luminance filter; numpy is quicker than three casts and a sum.
    gray = sitk.GetImageFromArray(
        (rgb @ np.array([0.299, 0.587, 0.114], np.float32) + np.float32(0.5)).astype(np.uint8)
    )
    laps.mark()
    detail = sitk.Maximum(gray, smooth := blur(gray, harness.EDGE_SIGMA))
    detail -= smooth
    limit = harness.cutoff(np.bincount(sitk.GetArrayViewFromImage(detail).ravel()))
    out = sitk.BinaryThreshold(detail, 0, limit, 255, 0)
    if args.workload == "overlay":
        mask = sitk.GetArrayViewFromImage(out).astype(np.uint16) + 1
        blended = np.empty_like(rgb)
        for channel in range(3):
            smooth = blur(sitk.VectorIndexSelectionCast(colour, channel), harness.BACKGROUND_SIGMA)
            blended[..., channel] = (sitk.GetArrayViewFromImage(smooth) + mask) >> 1
        out = sitk.GetImageFromArray(blended, isVector=True)
    laps.mark()
    sitk.WriteImage(out, target, True, harness.JPEG_QUALITY if args.format == "jpg" else 1)
    laps.mark()
    return laps.seconds


if __name__ == "__main__":
    harness.run("simpleitk", args, process)
