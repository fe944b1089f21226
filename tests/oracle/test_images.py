"""The values of the image actors, through the command line, against SciPy, NumPy and Pillow."""

import csv
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

ROOT = Path(__file__).resolve().parents[2]
TIDEMILL = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug" / "tidemill"
DATA = ROOT.parent / "shared" / "data" / "images"
FULL = {"u8": 255, "u16": 65535, "f32": 1.0}
DTYPE = {"u8": np.uint8, "u16": np.uint16, "f32": np.float32}
SIZES = [(1, 1), (1, 9), (7, 1), (5, 21), (33, 64), (40, 131)]

each_type = pytest.mark.parametrize("kind", list(FULL))


def noise(kind, seed=0):
    """Images of every size and number of channels, over the whole range of the type."""
    random = np.random.default_rng(seed)
    shapes = [(*size, channels) for size in SIZES for channels in (1, 2, 3, 4)]
    if kind == "f32":
        return [random.random(shape, np.float32) for shape in shapes]
    return [random.integers(0, FULL[kind], shape, DTYPE[kind], endpoint=True) for shape in shapes]


def save(path, image):
    channels = image.shape[2]
    tifffile.imwrite(
        path,
        image[..., 0] if channels == 1 else image,
        photometric="rgb" if channels > 2 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels % 2 == 0 else None,
        metadata=None,
    )


def load(path):
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        return page.asarray().reshape(page.imagelength, page.imagewidth, page.samplesperpixel)


def run(folder, graph, *options):
    (folder / "g.flow").write_text(graph)
    subprocess.run([TIDEMILL, "run", "g.flow", *options], cwd=folder, check=True)


@pytest.fixture
def apply(tmp_path):
    """Passes lists of images, one for each input, through an actor."""

    def through(actor, *inputs):
        for port, images in enumerate(inputs):
            for index, image in enumerate(images):
                save(tmp_path / f"in{port}-{index}.tif", image)
        readers = ", ".join(f'image.read("in{port}-*.tif")' for port in range(len(inputs)))
        run(tmp_path, f'[{readers}] -> {actor} -> image.write("out/{{index}}.tif")')
        return [load(tmp_path / "out" / f"{index}.tif") for index in range(len(inputs[0]))]

    return through


def stored(real, kind):
    return real if kind == "f32" else np.clip(np.floor(real + 0.5), 0, FULL[kind])


def check(actual, real, kind, levels=0):
    assert actual.dtype == DTYPE[kind] and actual.shape == real.shape
    tolerance = 2e-6 * max(1, np.abs(real).max()) if kind == "f32" else levels
    assert np.abs(actual - stored(real.astype(np.float64), kind)).max() <= tolerance


def colours(image):
    return image[..., :-1] if image.shape[2] % 2 == 0 else image


def with_alpha_of(image, result):
    return np.dstack([result, image[..., colours(image).shape[2] :]])


def blurred(image, sigma):
    return ndimage.gaussian_filter(
        image.astype(float), (sigma, sigma, 0), mode="nearest", truncate=3
    )


def luma(image):
    return image[..., :3].astype(float) @ [[299], [587], [114]] / 1000


@each_type
@pytest.mark.parametrize("sigma", [0, 0.2, 0.8, 2, 4, 13.4, 13.6, 90])
def test_gaussian(apply, kind, sigma):
    images = noise(kind)
    for image, actual in zip(images, apply(f"image.gaussian({sigma})", images), strict=True):
        check(actual, blurred(image, sigma), kind, levels=1)


@pytest.mark.parametrize("kind", ["u8", "u16"])
@pytest.mark.parametrize("sigma", [0.2, 0.5, 1, 2, 7, 13.4, 13.6, 1000])
def test_gaussian_keeps_every_flat_image_flat(apply, kind, sigma):
    images = [np.full((1, 1, 1), level * FULL[kind] // 255, DTYPE[kind]) for level in range(256)]
    assert np.array_equal(apply(f"image.gaussian({sigma})", images), images)


@each_type
def test_add_subtract_and_invert(apply, kind):
    a, b = noise(kind), noise(kind, seed=1)
    for actor, operation in (("add", np.add), ("subtract", np.subtract)):
        for x, y, actual in zip(a, b, apply(f"image.{actor}()", a, b), strict=True):
            check(actual, with_alpha_of(x, operation(colours(x), colours(y), dtype=float)), kind)
    for x, actual in zip(a, apply("image.invert()", a), strict=True):
        check(actual, with_alpha_of(x, FULL[kind] - colours(x)), kind)


@each_type
@pytest.mark.parametrize("weight", [0, 0.3, 0.5, 1])
def test_blend(apply, kind, weight):
    a, b = noise(kind), noise(kind, seed=1)
    for x, y, actual in zip(a, b, apply(f"image.blend({weight})", a, b), strict=True):
        check(actual, (1 - weight) * x.astype(float) + weight * y, kind, levels=int(weight == 0.3))


def test_unlike_channels_are_widened(apply):
    def rgba(image):
        return np.asarray(
            Image.fromarray(image.squeeze(2) if image.shape[2] == 1 else image).convert("RGBA")
        )

    layouts = noise("u8")[-4:]
    a, b = [x for x in layouts for _ in layouts], layouts * 4
    for x, y, actual in zip(a, b, apply("image.blend()", a, b), strict=True):
        check(rgba(actual), (rgba(x) + rgba(y).astype(float)) / 2, "u8")


@each_type
def test_gray_rgb_and_flatten(apply, kind):
    images = noise(kind)
    results = [
        apply(actor, images) for actor in ("image.gray()", "image.rgb()", "image.flatten(0.2)")
    ]
    for image, gray, rgb, flat in zip(images, *results, strict=True):
        has_colour = image.shape[2] > 2
        check(gray, with_alpha_of(image, luma(image)) if has_colour else image, kind)
        check(rgb, image if has_colour else with_alpha_of(image, colours(image).repeat(3, 2)), kind)
        alpha = image[..., -1:] / FULL[kind] if image.shape[2] % 2 == 0 else 1.0
        check(flat, colours(image) * alpha + 0.2 * FULL[kind] * (1 - alpha), kind, levels=1)


@each_type
@pytest.mark.parametrize("to", list(FULL))
def test_cast(apply, kind, to):
    images = [image * 3 - 1 for image in noise(kind)] if kind == "f32" else noise(kind)
    scaled, plain = (
        apply(f'image.cast("{to}")', images),
        apply(f'image.cast("{to}", scale: false)', images),
    )
    for image, one, other in zip(images, scaled, plain, strict=True):
        check(one, image.astype(float) * FULL[to] / FULL[kind], to, levels=int(kind == "f32"))
        check(other, image, to)


@each_type
def test_threshold(apply, kind):
    images = noise(kind)
    for level in (-1, 0, 0.25, 100, 100.5, 70000):
        for image, actual in zip(images, apply(f"image.threshold({level})", images), strict=True):
            check(
                actual,
                with_alpha_of(image, (colours(image).astype(float) > level) * FULL[kind]),
                kind,
            )
    for percent in (0, 12.5, 50, 95, 100):
        results = apply(f"image.threshold(percentile: {percent})", images)
        for image, actual in zip(images, results, strict=True):
            cutoff = np.percentile(colours(image), percent, method="inverted_cdf")
            check(actual, with_alpha_of(image, (colours(image) > cutoff) * FULL[kind]), kind)


def test_every_page_of_a_tiff_streams(tmp_path):
    pages = np.random.default_rng(0).integers(0, 65536, (12, 9, 7), np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", pages, photometric="minisblack", compression="zlib")
    run(tmp_path, 'image.read("*.tif") -> image.write("{stem}-{page:02}.png")')
    written = [np.asarray(Image.open(path)) for path in sorted(tmp_path.glob("stack-*.png"))]
    assert np.array_equal(written, pages)


def test_an_imagej_stack_with_one_directory_streams_up_to_where_it_breaks_off(tmp_path):
    pages = np.random.default_rng(0).integers(0, 65536, (5, 9, 7), np.uint16)
    stack = tmp_path / "stack.tif"
    tifffile.imwrite(stack, pages, imagej=True, truncate=True, byteorder=">")
    run(tmp_path, 'image.read("*.tif") -> image.write("{page}.png")')
    assert np.array_equal([Image.open(tmp_path / f"{page}.png") for page in range(5)], pages)
    stack.write_bytes(stack.read_bytes()[: -2 * pages[0].nbytes])
    with pytest.raises(subprocess.CalledProcessError):
        run(tmp_path, 'image.read("*.tif") -> image.write("cut/{page}.png")')
    assert len(list((tmp_path / "cut").iterdir())) == 3


@pytest.mark.parametrize("mode", ["L", "CMYK", "4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize("restart", [{"restart_marker_rows": 1}, {"restart_marker_blocks": 6}])
def test_a_jpeg_that_threads_share_gives_the_same_pixels(tmp_path, mode, restart):
    photo = Image.open(ROOT / "examples" / "photos" / "coffee.png").resize((611, 2509))
    if ":" in mode:
        photo.save(tmp_path / "a.jpg", subsampling=mode, **restart)
    else:
        photo.convert(mode).save(tmp_path / "a.jpg", **restart)
    for gray in ("true", "false"):
        for threads in ("1", "3"):
            graph = f'image.read("a.jpg", gray: {gray}) -> image.write("{threads}.tif")'
            run(tmp_path, graph, "--threads", threads, "--trace", "trace.json")
        assert np.array_equal(load(tmp_path / "1.tif"), load(tmp_path / "3.tif"))
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        assert sum((e.get("cat"), e["name"]) == ("piece", "image.read") for e in events) > 1


@pytest.mark.parametrize(
    ("channels", "photometric"), [(2, "minisblack"), (4, "minisblack"), (4, "rgb")]
)
def test_a_channel_that_is_not_opacity_is_filtered_and_kept(tmp_path, channels, photometric):
    image = np.random.default_rng(0).integers(9, 65536, (6, 5, channels), np.uint16)
    extras = [0] * (channels - (3 if photometric == "rgb" else 1))
    options = {"photometric": photometric, "planarconfig": "contig", "extrasamples": extras}
    tifffile.imwrite(tmp_path / "a.tif", image, **options)
    save(tmp_path / "dark.tif", np.full((6, 5, 1), 9, np.uint16))
    graph = (
        '[image.read("a.tif"), image.load("dark.tif")] -> image.subtract() -> image.write("b.tif")'
    )
    run(tmp_path, graph)
    assert np.array_equal(load(tmp_path / "b.tif"), image - 9)
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        assert file.pages[0].extrasamples == (0,)


def test_a_progressive_jpeg_that_is_cut_short_and_closed_is_refused(tmp_path):
    photo = tmp_path / "a.jpg"
    Image.open(ROOT / "examples" / "photos" / "coffee.png").save(photo, progressive=True)
    run(tmp_path, 'image.read("a.jpg") -> discard()')
    photo.write_bytes(photo.read_bytes()[: photo.stat().st_size // 2] + b"\xff\xd9")
    with pytest.raises(subprocess.CalledProcessError):
        run(tmp_path, 'image.read("a.jpg") -> discard()')


def test_a_png_that_threads_share_gives_its_pixels(tmp_path):
    photo = Image.open(ROOT / "examples" / "photos" / "coffee.png").resize((611, 2509))
    photo.save(tmp_path / "a.png")
    run(tmp_path, 'image.read("a.png") -> image.write("a.tif")', "--threads", "3")
    assert np.array_equal(load(tmp_path / "a.tif"), photo)


@pytest.mark.parametrize("photo", ["chelsea.png", "coffee.png", "rocket.jpg"])
def test_the_examples(tmp_path, photo):
    source = ROOT / "examples" / "photos" / photo
    for example in ("edges", "overlay"):
        graph = (ROOT / "examples" / f"{example}.flow").read_text()
        run(tmp_path, graph, "--set", f"input={source}", "--set", f"output={example}")
    edges, overlay = (
        Image.open(tmp_path / name / f"{source.stem}.png") for name in ("edges", "overlay")
    )
    rgb = np.asarray(Image.open(source).convert("RGB"))
    gray = stored(luma(rgb), "u8")
    detail = np.maximum(gray - stored(blurred(gray, 2), "u8"), 0)
    expected = np.where(detail > np.percentile(detail, 95, method="inverted_cdf"), 0, 255)
    assert (np.asarray(edges.convert("L")) != expected[..., 0]).mean() < 0.005
    assert (np.abs(np.asarray(overlay) - (blurred(rgb, 4) + expected) / 2) > 2).mean() < 0.005


def test_every_sample_file_reads_to_its_values_and_passes_through_both_examples(tmp_path):
    if not DATA.exists():
        assert "CI" not in os.environ, f"{DATA} is missing"
        pytest.skip(f"{DATA} is missing")
    files = ["--set", f"input={DATA}/*/*.{{png,jpg,tiff}}"]
    graph = 'param input: path = ""\nimage.read(input) -> image.write("{stem}.tif")'
    run(tmp_path, graph, *files)
    with (DATA / "expected.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        image = load(tmp_path / f"{Path(row['file']).stem}.tif")
        size = [int(row[key]) for key in ("height", "width", "channels", "bit_depth")]
        assert [*image.shape, 8 * image.itemsize] == size, row["file"]
        corner = image[: (size[0] + 1) // 2, : (size[1] + 1) // 2]
        for part, key in ((image, "means"), (corner, "top_left_means")):
            error = np.abs(part.mean((0, 1)) - np.array(row[key].split(","), float)).max()
            assert error <= (0.5 if row["file"].endswith(".jpg") else 0.00051), row["file"]
    for example in ("edges", "overlay"):
        graph = (ROOT / "examples" / f"{example}.flow").read_text()
        run(tmp_path, graph, *files, "--set", f"output={example}")
        assert len(list((tmp_path / example).iterdir())) == len(rows)


@each_type
def test_sharpness_is_the_variance_of_the_laplacian(tmp_path, apply, kind):
    images = [*noise(kind), *(image.swapaxes(0, 1) for image in noise(kind)[-4:])]
    grays = [
        gray[..., 0].astype(float) * 255 / FULL[kind] for gray in apply("image.gray()", images)
    ]
    graph = 'image.read("in0-*.tif") -> image.sharpness() -> map(f32(x)) -> signal.write("s.f32")'
    run(tmp_path, graph)
    wanted = [ndimage.laplace(gray).var() for gray in grays]
    np.testing.assert_allclose(np.fromfile(tmp_path / "s.f32", np.float32), wanted, rtol=1e-6)
