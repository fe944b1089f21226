//! TIFF and BigTIFF.
//!
//! The container is handled here and the compression schemes by libraries. The `tiff` crate
//! cannot open a page by its offset, read a palette, share a page's strips among threads, or
//! write to a stream that does not seek.

mod compression;
mod directory;
mod layout;
mod read;
mod samples;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashSet;

use tidemill_engine::Result;

use super::orientation::Orientation;
use super::{Page, Source};
use directory::{Directory, File, Tag};

pub(super) use read::decode;
pub(super) use write::encode;

/// Follows the chain of directories. One that cannot be read is the last page, so that decoding
/// it reports the cause.
pub(super) fn pages(input: &mut dyn Source) -> Result<Vec<Page>> {
    let mut file = File::open(input)?;
    let mut pages = find_pages(&mut file, usize::MAX)?;
    if let [only] = pages[..] {
        pages.extend(
            (1..stacked_images(&mut file, only).unwrap_or(1)).map(|index| Page(STACKED | index)),
        );
    }
    Ok(pages)
}

/// Marks a page that has no directory, but is this many images after the first page's pixels.
const STACKED: u64 = 1 << 63;

/// ImageJ gives a stack of over 4 GB one directory, and states the number of images in its text.
/// Of those that the file is too short for, one is counted.
fn stacked_images(file: &mut File<'_>, page: Page) -> Option<u64> {
    let directory = file.directory(page.0).ok()?;
    let text = file.text(&directory, Tag::ImageDescription).ok()?;
    let mut lines = text.strip_prefix("ImageJ=")?.lines();
    let images: u64 = lines.find_map(|line| line.strip_prefix("images="))?.parse().ok()?;
    let start = file.number(&directory, Tag::StripOffsets).ok()??;
    let bytes = file
        .numbers(&directory, Tag::StripByteCounts)
        .ok()?
        .into_iter()
        .try_fold(0, u64::checked_add)?;
    Some(images.min(file.len.saturating_sub(start).checked_div(bytes)? + 1))
}

fn find_pages(file: &mut File<'_>, most: usize) -> Result<Vec<Page>> {
    let (mut pages, mut seen) = (Vec::new(), HashSet::new());
    // Directories that add up to more than the file overlap, and could take very long to read.
    let (mut offset, mut bytes_read) = (file.first, 0);
    while offset != 0 && pages.len() < most && bytes_read <= file.len && seen.insert(offset) {
        let Ok(directory) = file.directory(offset) else {
            pages.push(Page(offset));
            break;
        };
        if !is_auxiliary(file, &directory) {
            pages.push(Page(offset));
        }
        (offset, bytes_read) = (directory.next, bytes_read + directory.bytes);
    }
    if pages.is_empty() {
        return Err(super::unsupported("TIFF", "no full-size page"));
    }
    Ok(pages)
}

/// Whether it is a thumbnail, a level of a pyramid or a mask for another page.
fn is_auxiliary(file: &mut File<'_>, directory: &Directory) -> bool {
    let mut number = |tag| file.number(directory, tag).ok().flatten().unwrap_or(0);
    number(Tag::NewSubfileType) & 0b101 != 0 || number(Tag::SubfileType) == 2
}

/// The orientation in an EXIF block, which is a TIFF file without pixels.
pub(super) fn orientation(input: &mut dyn Source) -> Result<Orientation> {
    let mut file = File::open(input)?;
    let directory = file.directory(file.first)?;
    Ok(Orientation::from_tag(file.number(&directory, Tag::Orientation)?.unwrap_or(1)))
}
