//! Compresses the bands of a PNG or TIFF file.
//!
//! What is left of a photo after prediction is noise with few repeats. Searching for them is
//! several times slower than Huffman coding alone and gains little or nothing, so a band is
//! searched only where a trial shows that it pays, as it does in screenshots and drawings.

mod huffman;

use adler32furious::Adler32;
use sirocco::deflate::{self, Encoder, Flush, Level};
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
    /// Where an attempt is made that may beat `output`.
    spare: Buffer,
}

impl Deflater {
    /// For inputs of up to `capacity` bytes. With `small` it takes longer and writes less.
    pub(super) fn new(resources: &Resources, capacity: usize, small: bool) -> Result<Self> {
        Ok(Deflater {
            searcher: Encoder::new(Format::Deflate, Level::new(if small { 7 } else { 2 })),
            small,
            output: resources.buffer(huffman::bound(capacity))?,
            spare: resources.buffer(deflate::compress_bound(Format::Deflate, capacity) + 16)?,
        })
    }

    /// Compresses one of several `forms` of a band. Gives the blocks, and that form's checksum.
    ///
    /// The first form should have the least noise. The others are of use only to a search.
    pub(super) fn compress(&mut self, forms: &[&[u8]]) -> (&[u8], Adler32) {
        let mut best = forms[0];
        let code = (best.len() >= TINY).then(|| Code::fit(best));
        let search = self.small || code.as_ref().is_none_or(|code| self.search_pays(code, forms));
        let mut len = match code {
            Some(code) if self.small || !search => code.write(best, &mut self.output),
            _ => usize::MAX,
        };
        for form in if search { forms } else { &[] } {
            let blocks = search_for_repeats(&mut self.searcher, form, &mut self.spare);
            if blocks.len() < len {
                (best, len) = (form, blocks.len());
                self.output[..len].copy_from_slice(blocks);
            }
        }
        (&self.output[..len], Adler32::from_checksum(adler32furious::adler32(best)))
    }

    /// Whether a search saves a quarter on a sample from the middle of the band.
    fn search_pays(&mut self, code: &Code, forms: &[&[u8]]) -> bool {
        if !code.is_plain() {
            return false;
        }
        let len = forms[0].len();
        let mut samples = forms.iter().map(|form| &form[len / 2..][..len / 16]).peekable();
        let coded = samples.peek().map_or(0, |first| code.write(first, &mut self.output));
        samples.any(|sample| {
            4 * search_for_repeats(&mut self.searcher, sample, &mut self.spare).len() < 3 * coded
        })
    }
}

fn search_for_repeats<'a>(searcher: &mut Encoder, data: &[u8], output: &'a mut [u8]) -> &'a [u8] {
    searcher.reset();
    let progress = searcher.compress(data, output, Flush::Sync);
    assert!(!progress.full, "the output has room for stored blocks");
    progress.output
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
                stream.extend(deflater.compress(&[&band]).0);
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
