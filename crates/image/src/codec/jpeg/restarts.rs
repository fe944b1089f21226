//! Cuts a JPEG file at its restart markers, so that several threads can decode it.
//!
//! Coding starts afresh at each marker. The headers with another height, and the data between two
//! markers that begin rows, are therefore a JPEG file of just those rows.

use std::ops::Range;

use tidemill_engine::{Buffer, Resources, Result};

use super::END_OF_IMAGE;
use super::markers::{RESTART, START_OF_SCAN, markers};

/// A sequential file of one scan with all its restart markers in order.
pub(super) struct Restarts<'a> {
    file: &'a [u8],
    /// Where the frame header states the height.
    height_at: usize,
    /// Where the data of each interval starts, and where that of one more would.
    starts: Vec<usize>,
    /// The least number of rows that is a whole number of intervals, and that number.
    pub(super) step_rows: usize,
    step_intervals: usize,
}

impl<'a> Restarts<'a> {
    /// `file` has headers that the decoder accepts. Anything unusual gives `None`.
    pub(super) fn find(file: &'a [u8], width: usize, height: usize) -> Option<Self> {
        let (mut markers, mut frame, mut interval) = (markers(file), None, 0);
        let data = loop {
            let (marker, body) = markers.next()?;
            match (marker, &file[body.clone()]) {
                (0xc0 | 0xc1, [_, _, _, _, _, _, components @ ..]) => {
                    frame = Some((body.start + 1, components))
                }
                (0xdd, &[high, low]) => interval = usize::from(u16::from_be_bytes([high, low])),
                (START_OF_SCAN, _) => break body.end,
                _ => {}
            }
        };
        let (height_at, components) = frame.filter(|_| interval > 0)?;
        let blocks = |shift: u8| match components.as_chunks::<3>().0 {
            [_] => Some(1),
            several => {
                several.iter().map(|[_, sampling, _]| usize::from(sampling >> shift & 15)).max()
            }
        };
        let (unit_width, unit_rows) = (8 * blocks(4)?.max(1), 8 * blocks(0)?.max(1));
        let (across, down) = (width.div_ceil(unit_width), height.div_ceil(unit_rows));
        let step = (1..down).find(|rows| (rows * across).is_multiple_of(interval))?;

        let mut starts = vec![data];
        for ((marker, body), due) in markers.zip(RESTART.cycle()) {
            (marker == due || marker == END_OF_IMAGE[1]).then(|| starts.push(body.end))?;
        }
        let (step_rows, step_intervals) = (step * unit_rows, step * across / interval);
        let is_whole = starts.len() - 1 == (across * down).div_ceil(interval);
        is_whole.then_some(Restarts { file, height_at, starts, step_rows, step_intervals })
    }

    /// A file of `rows`, which start on a step and end on one or with the image.
    pub(super) fn cut(&self, resources: &Resources, rows: Range<usize>) -> Result<Buffer> {
        let interval = |row: usize| {
            (row.div_ceil(self.step_rows) * self.step_intervals).min(self.starts.len() - 1)
        };
        let starts = &self.starts[interval(rows.start)..=interval(rows.end)];
        let (header, data) =
            (&self.file[..self.starts[0]], &self.file[starts[0]..starts[starts.len() - 1]]);
        let mut cut = resources.buffer(header.len() + data.len())?;
        let (new_header, new_data) = cut.split_at_mut(header.len());
        new_header.copy_from_slice(header);
        new_header[self.height_at..][..2].copy_from_slice(&(rows.len() as u16).to_be_bytes());
        new_data.copy_from_slice(data);
        for (start, marker) in starts[1..].iter().zip(RESTART.cycle()) {
            new_data[start - starts[0] - 1] = marker;
        }
        new_data[data.len() - 1] = END_OF_IMAGE[1];
        Ok(cut)
    }
}
