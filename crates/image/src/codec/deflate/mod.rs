//! Compresses the bands of a PNG or TIFF file.
//!
//! What is left of a photo after prediction is noise with few repeats. Searching for them is
//! several times slower than Huffman coding alone and gains little or nothing, so a band is
//! searched only where a trial shows that it pays, as it does in screenshots and drawings.

mod huffman;

use adler32furious::Adler32;
use sirocco::deflate::{Encoder, Flush, Level};
use sirocco::{Format, inflate};
use tidemill_engine::{Buffer, Error, Resources, Result};

use super::{damaged, truncated};
use huffman::Code;

/// Starts a zlib stream: deflate with a 32 KiB window.
pub(super) const ZLIB_HEADER: [u8; 2] = [0x78, 0x01];

/// Below this size a search takes no time, and a code table would be much of the output.
const TINY: usize = 16 << 10;

/// Ends a zlib stream with an empty last block and the checksum of all its data.
pub(super) fn zlib_trailer(checksum: Adler32) -> [u8; 6] {
    let [a, b, c, d] = checksum.checksum().to_be_bytes();
    [0x03, 0x00, a, b, c, d]
}

/// Why the pixels of a file in `format` could not be inflated.
pub(super) fn fault(format: &str, error: inflate::Error) -> Error {
    match error {
        inflate::Error::Truncated => truncated(format),
        inflate::Error::ChecksumMismatch => damaged(format, "bad checksum"),
        _ => damaged(format, "invalid compressed data"),
    }
}

/// Makes deflate blocks that end on a byte and refer to nothing before them, so that the outputs
/// for consecutive bands join into one stream.
pub(super) struct Deflater {
    searcher: Encoder,
    small: bool,
    output: Buffer,
}

impl Deflater {
    /// For inputs of up to `capacity` bytes. With `small` it takes longer and writes less.
    pub(super) fn new(resources: &Resources, capacity: usize, small: bool) -> Result<Self> {
        let level = if small { Level::new(7) } else { Level::FASTEST };
        let output = resources.buffer(huffman::bound(capacity))?;
        Ok(Deflater { searcher: Encoder::new(Format::Deflate, level), small, output })
    }

    pub(super) fn compress(&mut self, data: &[u8]) -> &[u8] {
        let len = if data.len() < TINY {
            self.search(data)
        } else {
            let code = Code::fit(data);
            let search = if self.small {
                code.write(data, &mut self.output) > self.search(data)
            } else {
                code.has_flat_areas() && self.search_pays(&code, data)
            };
            match (search, self.small) {
                (true, true) => self.searcher.total_out() as usize,
                (true, false) => self.search(data),
                (false, _) => code.write(data, &mut self.output),
            }
        };
        &self.output[..len]
    }

    /// Whether a search saves a third on a sample from the middle of `data`.
    fn search_pays(&mut self, code: &Code, data: &[u8]) -> bool {
        let sample = &data[data.len() / 2..][..data.len() / 24];
        3 * self.search(sample) < 2 * code.write(sample, &mut self.output)
    }

    fn search(&mut self, data: &[u8]) -> usize {
        self.searcher.reset();
        let progress = self.searcher.compress(data, &mut self.output, Flush::Sync);
        assert!(!progress.full, "the output has room for stored blocks");
        progress.output.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stretches of noise, of runs, and of bytes so skewed that the longest codes are needed.
    fn mixture(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
        let mut data = Vec::new();
        let kinds = rng.u8(1..=4);
        while data.len() < len {
            let (count, value) = (1 << rng.u32(0..13), rng.u8(..));
            let stretch = 0..rng.usize(1..=count);
            match rng.u8(0..kinds) {
                0 => data.extend(stretch.map(|_| rng.u32(..).trailing_zeros() as u8)),
                1 => data.extend(stretch.map(|_| rng.u8(..))),
                2 => data.extend(stretch.map(|_| value)),
                _ => data.extend(stretch.map(|_| 0)),
            }
        }
        data.truncate(len);
        data
    }

    #[test]
    fn bands_join_into_a_stream_that_inflates() {
        let resources = Resources::new(1, usize::MAX).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..60 {
            let mut deflater = Deflater::new(&resources, 100_000, round % 4 == 0).unwrap();
            let (mut stream, mut all) = (ZLIB_HEADER.to_vec(), Vec::new());
            for _ in 0..3 {
                let len = rng.usize(1..100_000);
                let band = mixture(&mut rng, len);
                stream.extend(deflater.compress(&band));
                all.extend(band);
            }
            stream.extend(zlib_trailer(Adler32::from_checksum(adler32furious::adler32(&all))));
            assert!(sirocco::decompress(Format::Zlib, &stream, all.len()).unwrap() == all);
        }
    }

    #[test]
    fn bytes_that_the_sample_missed_fit_the_output() {
        let mut data = vec![0; 100_000];
        let code = Code::fit(&data);
        data.iter_mut().enumerate().for_each(|(i, byte)| *byte = 100 + (i % 7) as u8);
        let mut stream = vec![0; huffman::bound(data.len())];
        let len = code.write(&data, &mut stream);
        stream.truncate(len);
        stream.extend([0x03, 0x00]);
        assert!(sirocco::decompress(Format::Deflate, &stream, data.len()).unwrap() == data);
    }
}
