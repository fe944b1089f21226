//! Reads one page, sharing its rows of tiles among idle threads.

use parking_lot::Mutex;
use tidemill_engine::{Buffer, Dense, Resources, Result, Shape};

use super::STACKED;
use super::compression::Compression;
use super::directory::{File, Tag};
use super::layout::Layout;
use super::samples::Samples;
use crate::codec::orientation::Orientation;
use crate::codec::{Page, Source};

pub(in crate::codec) fn decode(
    resources: &Resources,
    input: &mut dyn Source,
    page: Page,
) -> Result<(Dense, Orientation)> {
    let mut file = File::open(input)?;
    let stacked = page.0.saturating_sub(STACKED);
    let is_first = page == Page::default() || stacked > 0;
    let page = if is_first { super::find_pages(&mut file, 1)?[0] } else { page };
    let directory = file.directory(page.0)?;
    let samples = Samples::read(&mut file, &directory)?;
    let compression = Compression::read(&mut file, &directory, &samples)?;
    let layout = Layout::read(&mut file, &directory, &samples, &compression, stacked)?;
    let mut number = |tag| file.number(&directory, tag).map(|value| value.unwrap_or(1));
    let orientation = Orientation::from_tag(number(Tag::Orientation)?);
    let predictor = if compression.predicts() { number(Tag::Predictor)? } else { 1 };
    let reversed_bits = number(Tag::FillOrder)? == 2;

    let shape = Shape::image(layout.width, layout.height, samples.channels, samples.element);
    let (row_bytes, file) = (shape.row_bytes(), Mutex::new(file));
    let mut image = Dense::new(resources, shape)?;
    let bands = image.bytes_mut().chunks_mut(layout.tile_rows.saturating_mul(row_bytes));
    let reader = Reader {
        resources,
        file,
        samples,
        compression,
        layout,
        predictor,
        reversed_bits,
        row_bytes,
    };
    resources.split_with(
        bands.enumerate(),
        || reader.scratch(),
        |scratch, (index, band)| reader.read_band(scratch, index, band),
    )?;
    Ok((image, orientation))
}

struct Reader<'a, 'f> {
    resources: &'a Resources,
    file: Mutex<File<'f>>,
    samples: Samples,
    compression: Compression,
    layout: Layout,
    predictor: u64,
    /// Whether the first bit of each stored byte is its lowest.
    reversed_bits: bool,
    row_bytes: usize,
}

/// The buffers of one thread.
struct Scratch {
    stream: Buffer,
    tile: Buffer,
    row: Buffer,
}

impl Reader<'_, '_> {
    fn scratch(&self) -> Result<Scratch> {
        let Layout { height, tile_rows, tile_row_bytes, ref tiles, .. } = self.layout;
        Ok(Scratch {
            stream: self.resources.buffer(tiles.iter().map(|tile| tile.1).max().unwrap_or(0))?,
            tile: self.resources.buffer(tile_rows.min(height) * tile_row_bytes)?,
            row: self.resources.buffer(tile_row_bytes.max(self.row_bytes))?,
        })
    }

    /// Fills `band` from the row of tiles numbered `index`.
    fn read_band(&self, scratch: &mut Scratch, index: usize, band: &mut [u8]) -> Result<()> {
        let Reader { samples, layout, row_bytes, .. } = self;
        let span = layout.tile_width.min(layout.width) * (row_bytes / layout.width);
        let tile = &mut scratch.tile[..band.len() / row_bytes * layout.tile_row_bytes];
        for (plane, column) in
            (0..samples.planes).flat_map(|p| (0..layout.across).map(move |c| (p, c)))
        {
            self.read_tile(layout.tile(plane, index, column), &mut scratch.stream, tile)?;
            let rows = tile.chunks_mut(layout.tile_row_bytes).zip(band.chunks_mut(*row_bytes));
            for (stored, row) in rows {
                samples.restore(self.predictor, stored, &mut scratch.row)?;
                let pixels = &mut row[column * span..(*row_bytes).min((column + 1) * span)];
                if samples.planes == 1 {
                    samples.convert(stored, pixels);
                    continue;
                }
                let channel = &mut scratch.row[..pixels.len() / samples.planes];
                samples.convert(stored, channel);
                match samples.element.bytes() {
                    1 => scatter::<1>(channel, pixels, plane, samples.planes),
                    2 => scatter::<2>(channel, pixels, plane, samples.planes),
                    _ => scatter::<4>(channel, pixels, plane, samples.planes),
                }
            }
        }
        samples.finish(band);
        Ok(())
    }

    fn read_tile(&self, place: (u64, usize), stream: &mut [u8], tile: &mut [u8]) -> Result<()> {
        let (offset, size) = place;
        if matches!(self.compression, Compression::None) && !self.reversed_bits {
            return self.file.lock().read_into(offset, tile);
        }
        let stream = &mut stream[..size];
        self.file.lock().read_into(offset, stream)?;
        if self.reversed_bits {
            stream.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        self.compression.expand(self.resources, &self.layout, stream, tile)
    }
}

/// Puts samples of `N` bytes into one of the `planes` channels of `pixels`.
fn scatter<const N: usize>(channel: &[u8], pixels: &mut [u8], plane: usize, planes: usize) {
    let pixels = pixels.as_chunks_mut::<N>().0.chunks_exact_mut(planes);
    pixels.zip(channel.as_chunks().0).for_each(|(pixel, sample)| pixel[plane] = *sample);
}
