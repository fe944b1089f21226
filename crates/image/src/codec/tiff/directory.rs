//! The header and directories of a TIFF file.

use std::io::SeekFrom;

use tidemill_engine::Result;

use crate::codec::{Source, damaged, io_fault, truncated};

/// As in libtiff: a greater count means that the offset was wrong.
const MAX_ENTRIES: u64 = 4096;
/// The most values in one tag: enough for a strip of each row of the tallest real image.
const MAX_VALUES: u64 = 1 << 24;

/// The tags that we use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    NewSubfileType = 254,
    SubfileType = 255,
    ImageWidth = 256,
    ImageLength = 257,
    BitsPerSample = 258,
    Compression = 259,
    PhotometricInterpretation = 262,
    FillOrder = 266,
    ImageDescription = 270,
    StripOffsets = 273,
    Orientation = 274,
    SamplesPerPixel = 277,
    RowsPerStrip = 278,
    StripByteCounts = 279,
    PlanarConfiguration = 284,
    Predictor = 317,
    ColorMap = 320,
    TileWidth = 322,
    TileLength = 323,
    TileOffsets = 324,
    TileByteCounts = 325,
    ExtraSamples = 338,
    SampleFormat = 339,
    JpegTables = 347,
}

/// An open file whose header has been read.
pub(super) struct File<'a> {
    input: &'a mut dyn Source,
    pub(super) len: u64,
    pub(super) big_endian: bool,
    /// Bytes in an offset: 4, or 8 in BigTIFF.
    word: usize,
    /// The offset of the first directory.
    pub(super) first: u64,
}

/// The tags of one page.
pub(super) struct Directory {
    entries: Vec<u8>,
    /// Its size in the file.
    pub(super) bytes: u64,
    /// The offset of the next directory, or 0.
    pub(super) next: u64,
}

impl<'a> File<'a> {
    pub(super) fn open(input: &'a mut dyn Source) -> Result<Self> {
        let len = input.seek(SeekFrom::End(0)).map_err(io_fault)?;
        let mut file = File { input, len, big_endian: false, word: 4, first: 0 };
        let magic = file.read(0, 4)?;
        file.big_endian = magic.starts_with(b"MM");
        file.word = if file.integer(&magic[2..]) == 43 { 8 } else { 4 };
        let first = file.read(file.word as u64, file.word as u64)?;
        file.first = file.integer(&first);
        Ok(file)
    }

    pub(super) fn directory(&mut self, offset: u64) -> Result<Directory> {
        let word = self.word as u64;
        let count_bytes = if word == 8 { 8 } else { 2 };
        let count = self.read(offset, count_bytes)?;
        let count = self.integer(&count);
        if count == 0 || count > MAX_ENTRIES {
            return Err(damaged("TIFF", format_args!("no directory at byte {offset}")));
        }
        let mut entries = self.read(offset + count_bytes, count * (4 + 2 * word) + word)?;
        let bytes = count_bytes + entries.len() as u64;
        let next = self.integer(&entries.split_off(entries.len() - self.word));
        Ok(Directory { entries, bytes, next })
    }

    /// The values of a tag, which are none if it is absent.
    pub(super) fn numbers(&mut self, directory: &Directory, tag: Tag) -> Result<Vec<u64>> {
        self.values(directory, tag, u64::MAX)
    }

    /// The first value of a tag.
    pub(super) fn number(&mut self, directory: &Directory, tag: Tag) -> Result<Option<u64>> {
        Ok(self.values(directory, tag, 1)?.pop())
    }

    /// The start of a tag's text.
    pub(super) fn text(&mut self, directory: &Directory, tag: Tag) -> Result<String> {
        Ok(self
            .values(directory, tag, 256)?
            .into_iter()
            .map(|byte| char::from(byte as u8))
            .collect())
    }

    fn values(&mut self, directory: &Directory, tag: Tag, most: u64) -> Result<Vec<u64>> {
        let mut entries = directory.entries.chunks(4 + 2 * self.word);
        let Some(entry) = entries.find(|entry| self.integer(&entry[..2]) == tag as u64) else {
            return Ok(Vec::new());
        };
        let (count, field) = entry[4..].split_at(self.word);
        let count = self.integer(count);
        let size = match self.integer(&entry[2..4]) {
            _ if count > MAX_VALUES => None,
            1 | 2 | 6 | 7 => Some(1),
            3 | 8 => Some(2),
            4 | 9 | 13 => Some(4),
            16..=18 => Some(8),
            _ => None,
        };
        let size = size.ok_or_else(|| damaged("TIFF", format_args!("invalid {tag:?}")))?;
        let wanted = count.min(most) * size;
        let bytes = if count * size <= field.len() as u64 {
            field[..wanted as usize].to_vec()
        } else {
            self.read(self.integer(field), wanted)?
        };
        Ok(bytes.chunks(size as usize).map(|value| self.integer(value)).collect())
    }

    fn integer(&self, bytes: &[u8]) -> u64 {
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rev().fold(0, push) }
    }

    /// Fails unless the file has `len` bytes at `offset`.
    pub(super) fn check_range(&self, offset: u64, len: u64) -> Result<()> {
        if offset.saturating_add(len) > self.len { Err(truncated("TIFF")) } else { Ok(()) }
    }

    fn read(&mut self, offset: u64, len: u64) -> Result<Vec<u8>> {
        self.check_range(offset, len)?;
        let mut bytes = vec![0; len as usize];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn read_into(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.input.seek(SeekFrom::Start(offset)).map_err(io_fault)?;
        self.input.read_exact(bytes).map_err(io_fault)
    }
}
