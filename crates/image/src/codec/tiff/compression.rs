//! Decompresses a strip or tile.

use std::convert::Infallible;

use fax::Color;
use fax::decoder::{DecodeStatus, Group4Decoder, pels};
use sirocco::inflate;
use tidemill_engine::{Resources, Result};
use weezl::{BitOrder, LzwStatus};

use super::directory::{Directory, File, Tag};
use super::layout::Layout;
use super::samples::Samples;
use crate::codec::{damaged, deflate, jpeg, truncated, unsupported};

pub(super) enum Compression {
    None,
    /// CCITT Group 4.
    Fax,
    Lzw,
    Jpeg {
        /// A stream without a picture, whose tables serve every tile.
        tables: Vec<u8>,
        is_ycbcr: bool,
    },
    Deflate,
    PackBits,
}

impl Compression {
    pub(super) fn read(
        file: &mut File<'_>,
        directory: &Directory,
        samples: &Samples,
    ) -> Result<Self> {
        let refuse = |name: &str| Err(unsupported("TIFF", format_args!("{name} compression")));
        match file.number(directory, Tag::Compression)?.unwrap_or(1) {
            7 if samples.bits == 8 && (samples.planes == 1 || !samples.is_ycbcr) => {
                let tables = file.numbers(directory, Tag::JpegTables)?;
                let tables = tables.into_iter().map(|byte| byte as u8).collect();
                Ok(Compression::Jpeg { tables, is_ycbcr: samples.is_ycbcr })
            }
            6 => refuse("old-style JPEG"),
            7 => refuse("this kind of JPEG"),
            _ if samples.is_ycbcr => Err(unsupported("TIFF", "YCbCr but no JPEG compression")),
            1 => Ok(Compression::None),
            4 => Ok(Compression::Fax),
            5 => Ok(Compression::Lzw),
            8 | 32946 => Ok(Compression::Deflate),
            32773 => Ok(Compression::PackBits),
            2 | 3 => refuse("Group 3 fax"),
            33003 | 33005 | 34712 => refuse("JPEG 2000"),
            34887 => refuse("LERC"),
            34925 => refuse("LZMA"),
            50000 => refuse("Zstandard"),
            50001 => refuse("WebP"),
            50002 | 52546 => refuse("JPEG XL"),
            other => refuse(&format!("type {other}")),
        }
    }

    /// Whether the `Predictor` tag applies.
    pub(super) fn predicts(&self) -> bool {
        matches!(self, Compression::Lzw | Compression::Deflate | Compression::PackBits)
    }

    /// Fills `rows`, which are the first rows of the tile, or all of them.
    pub(super) fn expand(
        &self,
        resources: &Resources,
        layout: &Layout,
        stream: &[u8],
        rows: &mut [u8],
    ) -> Result<()> {
        let len = match self {
            Compression::None => copy_prefix(stream, rows),
            Compression::Fax => expand_fax(layout, stream, rows)?,
            Compression::Lzw => expand_lzw(stream, rows)?,
            Compression::Jpeg { tables, is_ycbcr } => {
                // Without the end marker of the one and the start marker of the other.
                let joined = match (tables.split_last_chunk::<2>(), stream.get(2..)) {
                    (Some((tables, _)), Some(picture)) => &[tables, picture].concat(),
                    _ => stream,
                };
                let tile = jpeg::decode_tile(resources, joined, *is_ycbcr)?;
                if tile.shape().row_bytes() != layout.tile_row_bytes {
                    return Err(damaged("TIFF", "a JPEG tile has the wrong size"));
                }
                copy_prefix(tile.bytes(), rows)
            }
            Compression::Deflate => {
                let mut inflater = Box::new(inflate::Decoder::new(sirocco::Format::Zlib));
                let progress = inflater.decompress(stream, rows, true);
                progress.map_err(|error| deflate::fault("TIFF", error))?.output.len()
            }
            Compression::PackBits => expand_packbits(stream, rows),
        };
        if len < rows.len() { Err(truncated("TIFF")) } else { Ok(()) }
    }
}

fn copy_prefix(from: &[u8], to: &mut [u8]) -> usize {
    let len = from.len().min(to.len());
    to[..len].copy_from_slice(&from[..len]);
    len
}

fn expand_lzw(mut stream: &[u8], rows: &mut [u8]) -> Result<usize> {
    let configuration = weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8);
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    let mut len = 0;
    while len < rows.len() {
        let step = decoder.decode_bytes(stream, &mut rows[len..]);
        (stream, len) = (&stream[step.consumed_in..], len + step.consumed_out);
        match step.status {
            Ok(LzwStatus::Ok) => {}
            Ok(LzwStatus::Done | LzwStatus::NoProgress) => break,
            Err(_) => return Err(damaged("TIFF", "invalid LZW data")),
        }
    }
    Ok(len)
}

fn expand_packbits(mut stream: &[u8], rows: &mut [u8]) -> usize {
    let mut len = 0;
    while let [head, rest @ ..] = stream {
        let room = &mut rows[len..];
        let (written, used) = match (usize::from(*head), rest) {
            (128, _) | (_, []) => (0, 0),
            (head @ ..128, _) => {
                let literal = &rest[..rest.len().min(head + 1)];
                (copy_prefix(literal, room), literal.len())
            }
            (head, [byte, ..]) => (copy_prefix(&[*byte; 128][..257 - head], room), 1),
        };
        (stream, len) = (&rest[used..], len + written);
    }
    len
}

fn expand_fax(layout: &Layout, stream: &[u8], rows: &mut [u8]) -> Result<usize> {
    let invalid = || damaged("TIFF", "invalid fax data");
    let width = layout.tile_width as u32;
    let bytes = stream.iter().copied().map(Ok::<u8, Infallible>);
    let Ok(mut decoder) = Group4Decoder::new(bytes, width);
    let mut len = 0;
    for row in rows.chunks_mut(layout.tile_row_bytes) {
        if decoder.advance().map_err(|_| invalid())? == DecodeStatus::End {
            break;
        }
        row.fill(0);
        for (x, colour) in pels(decoder.transition(), width).enumerate() {
            row[x / 8] |= u8::from(colour == Color::Black) << (7 - x % 8);
        }
        len += row.len();
    }
    Ok(len)
}
