//! Where the pixels of a page are. A strip is taken as a tile that is as wide as the page.

use tidemill_engine::Result;

use super::compression::Compression;
use super::directory::{Directory, File, Tag};
use super::samples::Samples;
use crate::codec::{bands, check_size, damaged, truncated};

/// No scheme that we read, fax coding aside, shrinks data by more than this.
const MAX_RATIO: u64 = 4096;

pub(super) struct Layout {
    pub(super) width: usize,
    pub(super) height: usize,
    pub(super) tile_width: usize,
    pub(super) tile_rows: usize,
    /// Bytes in one row of a tile, once it is decompressed.
    pub(super) tile_row_bytes: usize,
    /// Tiles in each row of tiles.
    pub(super) across: usize,
    /// The offset and size of each tile, by plane, then row, then column.
    pub(super) tiles: Vec<(u64, usize)>,
}

impl Layout {
    /// With `stacked`, of the image that lies so many after the directory's own.
    pub(super) fn read(
        file: &mut File<'_>,
        directory: &Directory,
        samples: &Samples,
        compression: &Compression,
        stacked: u64,
    ) -> Result<Layout> {
        let mut size = |tag| file.number(directory, tag);
        let (width, height) = (size(Tag::ImageWidth)?, size(Tag::ImageLength)?);
        let (width, height) = check_size(width.unwrap_or(0), height.unwrap_or(0))?;
        let tile = size(Tag::TileWidth)?.zip(size(Tag::TileLength)?);
        let strip_rows = size(Tag::RowsPerStrip)?.unwrap_or(u64::MAX).min(height as u64);
        let (tile_width, tile_rows) = tile.unwrap_or((width as u64, strip_rows));
        let (tile_width, tile_rows) = check_size(tile_width, tile_rows)?;
        let tile_row_bytes = samples.stored_bytes(tile_width);
        let (across, down) = (width.div_ceil(tile_width), height.div_ceil(tile_rows));

        let [offsets, sizes] = match tile {
            Some(_) => [Tag::TileOffsets, Tag::TileByteCounts],
            None => [Tag::StripOffsets, Tag::StripByteCounts],
        };
        let (offsets, sizes) = (file.numbers(directory, offsets)?, file.numbers(directory, sizes)?);
        let count = (across * down).saturating_mul(samples.planes);
        let raw = matches!(compression, Compression::None);
        if offsets.len() < count || (!raw && (sizes.len() < count || stacked > 0)) {
            return Err(damaged("TIFF", "strips or tiles are missing"));
        }
        let shift =
            stacked.saturating_mul((height * samples.planes) as u64 * tile_row_bytes as u64);
        let mut tiles = Vec::with_capacity(count);
        for (index, offset) in offsets.into_iter().take(count).enumerate() {
            let offset = offset.saturating_add(shift);
            let rows = tile_rows.min(height - index / across % down * tile_rows);
            let needed = rows as u64 * tile_row_bytes as u64;
            // Some writers get the size of uncompressed data wrong, and it is not needed. But 0
            // marks a tile that was left out.
            let size = if raw && sizes.get(index) != Some(&0) { needed } else { sizes[index] };
            file.check_range(offset, size)?;
            if size == 0 || (size < needed / MAX_RATIO && !matches!(compression, Compression::Fax))
            {
                return Err(truncated("TIFF"));
            }
            tiles.push((offset, size as usize));
        }
        let mut layout =
            Layout { width, height, tile_width, tile_rows, tile_row_bytes, across, tiles };
        if raw && (across, down) == (1, 1) {
            layout.cut_into_strips();
        }
        Ok(layout)
    }

    /// Cuts uncompressed planes, so that they need not be held twice and threads can share them.
    fn cut_into_strips(&mut self) {
        self.tile_rows = bands::cached_rows(self.tile_row_bytes).min(self.height);
        let step = self.tile_rows * self.tile_row_bytes;
        let cut = |&(offset, size): &(u64, usize)| {
            (0..size).step_by(step).map(move |at| (offset + at as u64, step.min(size - at)))
        };
        self.tiles = self.tiles.iter().flat_map(cut).collect();
    }

    /// The offset and size of one tile.
    pub(super) fn tile(&self, plane: usize, row: usize, column: usize) -> (u64, usize) {
        self.tiles[(plane * self.height.div_ceil(self.tile_rows) + row) * self.across + column]
    }
}
