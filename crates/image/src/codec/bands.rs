//! Encodes an image in independent bands of rows, on every idle thread, and joins them in order.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use tidemill_engine::{Array, Buffer, Resources, Result, RowReader};

/// A thread that jumps to another part of a deferred image makes the rows around the seam again,
/// so it takes at least this many at a time.
const PIECE_ROWS: usize = 192;

/// Encodes one band after another. Each thread has its own.
pub(super) trait BandEncoder: Send {
    /// What the joiner needs to know besides the bytes.
    type Note: Send;

    /// The bytes for `rows`, which must depend on nothing but their pixels.
    fn encode(
        &mut self,
        reader: &mut RowReader<'_>,
        rows: Range<usize>,
    ) -> Result<(&[u8], Self::Note)>;
}

/// How many rows of `row_bytes` make a band that stays in cache along with its encoding.
pub(super) fn cached_rows(row_bytes: usize) -> usize {
    (256usize << 10).div_ceil(row_bytes)
}

/// Gives `join` each band of `band_rows` rows, encoded, from the top down.
pub(super) fn encode<E: BandEncoder>(
    resources: &Resources,
    image: &Array,
    band_rows: usize,
    start: impl Fn() -> Result<E> + Sync,
    join: impl FnMut(&[u8], E::Note) -> Result<()> + Send,
) -> Result<()> {
    let height = image.shape().rows();
    let (bands, per_piece) = (height.div_ceil(band_rows), PIECE_ROWS.div_ceil(band_rows));
    let pieces = (0..bands).step_by(per_piece).map(|first| first..bands.min(first + per_piece));
    let order = Mutex::new(Order { next: 0, early: BTreeMap::new(), join });
    let start = || Ok((image.reader(resources)?, start()?));
    let threads = resources.split_with(pieces, start, |(reader, encoder), piece| {
        for band in piece {
            resources.keep_going()?;
            let rows = band * band_rows..height.min((band + 1) * band_rows);
            let (bytes, note) = encoder.encode(reader, rows)?;
            order.lock().deliver(resources, band, bytes, note)?;
        }
        Ok(())
    });
    threads.map(drop)
}

/// Holds back the bands that are finished before their turn.
struct Order<N, J> {
    next: usize,
    early: BTreeMap<usize, (Buffer, N)>,
    join: J,
}

impl<N, J: FnMut(&[u8], N) -> Result<()>> Order<N, J> {
    fn deliver(&mut self, resources: &Resources, band: usize, bytes: &[u8], note: N) -> Result<()> {
        if band != self.next {
            let mut copy = resources.buffer(bytes.len())?;
            copy.copy_from_slice(bytes);
            self.early.insert(band, (copy, note));
            return Ok(());
        }
        (self.join)(bytes, note)?;
        self.next += 1;
        while let Some((bytes, note)) = self.early.remove(&self.next) {
            (self.join)(&bytes, note)?;
            self.next += 1;
        }
        Ok(())
    }
}
