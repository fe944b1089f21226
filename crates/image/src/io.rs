//! The actors that read and write image files.

use std::path::Path;

use tidemill_engine::{
    Array, Context, Destination, Error, Extent, Facts, InputFile, InputFiles, Refinement, Result,
    Scalar, Type, actor, choice,
};

use crate::codec::{self, Format, Options, Page};
use crate::ops::convert;

/// Streams the images of the PNG, JPEG and TIFF files that match, and every page of a TIFF.
///
/// Files come in natural order, so `2.jpg` is before `10.jpg`. Images are turned upright and keep
/// their channels and depth. A file that cannot be read is named, and leaves a hole.
#[actor("image.read", source = Extent::items(items(_pattern)))]
fn read(
    cx: &Context<'_>,
    /// A file, or a pattern such as `"photos/*.jpg"`.
    _pattern: &InputFiles,
    /// Whether to read brightness alone, as `image.gray` gives it. A JPEG gives its stored one.
    #[param(default = false)]
    gray: bool,
) -> Result<Array> {
    decode(cx, gray)
}

/// Reads one image as a value, which every image of a stream can then meet: a mask, a dark frame.
#[actor("image.load", value, source = only_page(_path)?)]
fn load(
    cx: &Context<'_>,
    /// A file with one image.
    _path: &InputFiles,
    /// Whether to read brightness alone.
    #[param(default = false)]
    gray: bool,
) -> Result<Array> {
    decode(cx, gray)
}

fn only_page(files: &InputFiles) -> Result<Extent> {
    match items(files).count() {
        // A value has no place in a stream, and so no `index`.
        1 => Ok(Extent::Items(items(files).map(Into::into).collect())),
        count => {
            let error = Error::new(format!("a value is one image, but the path names {count}"));
            Err(error.help("stream them with `image.read`"))
        }
    }
}

/// A file whose pages cannot be listed is one item, which will fail with the cause.
fn items(files: &InputFiles) -> impl Iterator<Item = Facts> {
    files.iter().flat_map(|item| {
        let pages = InputFile::peek(&item.path).and_then(|file| codec::pages(file).ok());
        let pages =
            pages.filter(|pages| !pages.is_empty()).unwrap_or_else(|| vec![Page::default()]);
        let is_paged = pages.len() > 1;
        pages.into_iter().zip(0..).map(move |(page, number)| Facts {
            page: is_paged.then_some(number),
            locator: page.into(),
            ..item.clone()
        })
    })
}

fn decode(cx: &Context<'_>, gray: bool) -> Result<Array> {
    let item = cx.facts().expect("a source of items is told its item");
    let mut file = InputFile::open(cx, &item.path)?;
    if file.is_pipe() {
        if codec::pages(&mut file)?.len() > 1 {
            return Err(Error::unreadable(
                "it has several pages, which cannot be read from a pipe",
            ));
        }
        std::io::Seek::rewind(&mut file)?;
    }
    let image = codec::decode(cx, file, item.locator.into(), gray)?;
    if gray { convert::gray(cx, &image) } else { Ok(image) }
}

choice! {
    /// A file format, by name.
    enum Named { Png = "png", Jpeg = "jpeg", Tiff = "tiff" }
}

/// Writes each image to a file of its own: PNG, JPEG or TIFF, by the path's extension.
///
/// The path may insert `{stem}`, `{ext}`, `{dir}`, `{subdir}`, `{path}`, `{index}` and `{page}`.
/// Folders are made as needed. An image that the format cannot hold is an error: depth is never
/// narrowed.
#[actor("image.write", refine = check_format)]
fn write(
    cx: &Context<'_>,
    #[input(by_rows)] image: &Array,
    /// Where to write, such as `"out/{stem}.png"`.
    path: &Destination,
    /// The quality of a JPEG.
    #[param(min = 1, max = 100, default = 90)]
    quality: u8,
    /// Whether to spend more time on smaller files.
    #[param(default = false)]
    small: bool,
    /// The format, where the path does not show it.
    format: Option<Named>,
) -> Result<()> {
    let format = match format {
        Some(Named::Png) => Format::Png,
        Some(Named::Jpeg) => Format::Jpeg,
        Some(Named::Tiff) => Format::Tiff,
        None => format_of(&path.path(cx)?)?,
    };
    path.write(cx, |file| codec::encode(cx, image, format, &Options { quality, small }, file))
}

fn format_of(path: &Path) -> Result<Format> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    extension.and_then(Format::from_extension).ok_or_else(|| {
        let error = match extension {
            Some(extension) => Error::new(format!("images cannot be written as `.{extension}`")),
            None => Error::new("the path has no extension to tell the format by"),
        };
        error.help(
            "end the path in `.png`, `.jpg` or `.tif`, as in \"out/{stem}.png\", or give `format`",
        )
    })
}

/// Finds before the run what the path and the input's type already show to be impossible.
fn check_format(node: &mut Refinement<'_>) -> Result<()> {
    let example = |file| node.example_path("path", file).filter(|_| !node.has("format"));
    let Some(path) = example("image.tif") else { return Ok(()) };
    if path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'*')) {
        return Err(
            Error::new("`*` names no file to write").help("write `{stem}` for each input's name")
        );
    }
    let Type::Image { element: Some(element), .. } = *node.input(0) else {
        return format_of(&path).map(drop);
    };
    let (name, widest) = match format_of(&path)? {
        Format::Png => ("PNG", Scalar::U16),
        Format::Jpeg => ("JPEG", Scalar::U8),
        Format::Tiff => return Ok(()),
    };
    if element.bytes() > widest.bytes() {
        let error = Error::new(format!("{name} cannot hold samples of {element}"));
        return Err(error
            .help(format!("pass the image through `image.cast(\"{widest}\")`, or write a TIFF")));
    }
    Ok(())
}
