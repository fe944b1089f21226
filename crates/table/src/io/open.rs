//! Tells a file's format from its contents.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use tidemill_engine::{Error, Facts, Resources, Result};

use super::options::Options;
use super::reader::{Reader, Wanted};
use super::records::Records;
use super::source::{Cursor, Source};
use super::text::Text;
use super::{ipc, parquet};

const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B, 8];

/// A reader for `source`, and the bytes that it reads, which differ where those had to be unpacked.
pub(super) fn open(
    resources: &Resources,
    file: &Facts,
    mut source: Source,
    options: &Options,
    wanted: &Wanted,
) -> Result<(Box<dyn Reader>, Source)> {
    if let Some(described) = &options.records {
        return Ok((Box::new(Records::open(source.clone(), described, wanted)?), source));
    }
    if source.bytes(0, GZIP_MAGIC.len())? == GZIP_MAGIC {
        source = Source::drain(resources, &mut MultiGzDecoder::new(source.cursor(0)))?;
    }
    let head = source.bytes(0, 64)?;
    // `PAR1` may as well be the title of a column.
    let is_binary = head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let reader: Box<dyn Reader> = if head.is_empty() {
        return Err(Error::unreadable("it is empty"));
    } else if head.starts_with(parquet::MAGIC) && is_binary {
        Box::new(parquet::Parquet::open(source.clone(), wanted)?)
    } else if head.starts_with(ipc::FILE_MAGIC) {
        Box::new(ipc::File::open(resources, source.clone(), wanted)?)
    } else if head.starts_with(ipc::STREAM_MAGIC) {
        Box::new(ipc::Stream::open(&source, wanted)?)
    } else {
        let declared = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
        if let Some(encoding) = declared.or(options.text.encoding).filter(|&it| it != UTF_8) {
            let (from, decoder) = (source.cursor(0), encoding.new_decoder());
            let mut text = Decoded { from, decoder: Some(decoder), ready: io::Cursor::default() };
            source = Source::drain(resources, &mut text)?;
        }
        let extension = file.path.written.extension().unwrap_or_default().to_ascii_lowercase();
        let named_csv = extension == "csv" || extension == "tsv";
        Box::new(Text::open(resources, source.clone(), &options.text, wanted, named_csv)?)
    };
    Ok((reader, source))
}

/// Text of another encoding, as UTF-8.
struct Decoded {
    from: Cursor,
    /// `None` after the end.
    decoder: Option<Decoder>,
    ready: io::Cursor<String>,
}

impl Read for Decoded {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let given = self.ready.read(out)?;
            let Some(decoder) = self.decoder.as_mut().filter(|_| given == 0) else {
                return Ok(given);
            };
            let mut bytes = [0; 1 << 14];
            let len = self.from.read(&mut bytes)?;
            let mut text = String::with_capacity(4 * len + 32);
            let (outcome, _) =
                decoder.decode_to_string_without_replacement(&bytes[..len], &mut text, len == 0);
            if outcome != DecoderResult::InputEmpty {
                return Err(io::Error::other(format!("it is not {}", decoder.encoding().name())));
            }
            self.ready = io::Cursor::new(text);
            self.decoder.take_if(|_| len == 0);
        }
    }
}
