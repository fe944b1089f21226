//! Walks over the segments of a JPEG file.

use std::ops::Range;

pub(super) const START_OF_SCAN: u8 = 0xda;
pub(super) const RESTART: Range<u8> = 0xd0..0xd8;

/// Each marker up to and with the end of the image, and the place of what it introduces. Coded
/// data and stray bytes are passed over.
pub(super) fn markers(file: &[u8]) -> impl Iterator<Item = (u8, Range<usize>)> {
    let mut at = 2;
    std::iter::from_fn(move || {
        let rest = file.get(at..)?;
        let is_marker = |&offset: &usize| !matches!(rest.get(offset + 1), None | Some(0 | 0xff));
        let start = at + memchr::memchr_iter(0xff, rest).find(is_marker)? + 2;
        let marker = file[start - 1];
        let body = if marker == super::END_OF_IMAGE[1] || RESTART.contains(&marker) {
            start..start
        } else {
            let length = usize::from(u16::from_be_bytes(*file[start..].first_chunk()?));
            start + 2..start + length.max(2)
        };
        at = if marker == super::END_OF_IMAGE[1] { usize::MAX } else { body.end };
        (body.end <= file.len()).then_some((marker, body))
    })
}

/// Whether a progressive file stops before the brightness has all its detail. It then still
/// decodes, to a blurred picture.
pub(super) fn lacks_scans(file: &[u8]) -> bool {
    let (mut first, mut finished) = (None, 0u64);
    for (marker, body) in markers(file) {
        match (marker, &file[body]) {
            (0xc2, [_, _, _, _, _, _, component, ..]) => first = Some(*component),
            (START_OF_SCAN, [_, components @ .., start @ 0..64, end @ 0..64, precision])
                if precision & 15 == 0
                    && components.iter().step_by(2).any(|id| Some(*id) == first) =>
            {
                finished |= (u64::MAX << start) & (u64::MAX >> (63 - end));
            }
            _ => {}
        }
    }
    first.is_some() && finished != u64::MAX
}
