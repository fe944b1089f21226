//! Decides what to write, from a path and the arguments.

use std::path::Path;

use arrow_schema::SchemaRef;
use parquet::basic::{Compression, ZstdLevel};
use tidemill_engine::{Error, Resources, Result, choice};

use super::{Encoder, binary, csv};

choice! {
    /// A format to write.
    pub(super) enum Format { Csv = "csv", Tsv = "tsv", Parquet = "parquet", Arrow = "arrow", ArrowStream = "arrows" }
}

choice! {
    /// A compression for Parquet.
    pub(super) enum Codec { None = "none", Snappy = "snappy", Zstd = "zstd" }
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let word = match &*extension {
            "" => "csv",
            "txt" | "tab" => "tsv",
            "pq" => "parquet",
            "feather" | "ipc" => "arrow",
            other => other,
        };
        Format::from_word(word).ok_or_else(|| {
            Error::coded("bad-argument", format!("`.{extension}` shows no format for tables"))
                .help("end the path with `.csv`, `.tsv`, `.parquet` or `.arrow`, or give `format`")
        })
    }
}

/// A node's arguments, but for the path.
#[derive(Clone)]
pub(super) struct Request {
    pub format: Option<Format>,
    pub compression: Option<Codec>,
    pub separator: Option<u8>,
    pub header: bool,
    pub escape: bool,
}

impl Request {
    pub fn format(&self, path: &Path) -> Result<Format> {
        self.format.map_or_else(|| Format::of(path), Ok)
    }

    pub fn encoder(
        &self,
        resources: &Resources,
        path: &Path,
        schema: &SchemaRef,
    ) -> Result<Box<dyn Encoder>> {
        let text = |usual| csv::Csv::new(self.separator.unwrap_or(usual), self.header, self.escape);
        Ok(match self.format(path)? {
            Format::Csv => Box::new(text(b',')),
            Format::Tsv => Box::new(text(b'\t')),
            Format::Parquet => {
                let compression = match self.compression.unwrap_or(Codec::Snappy) {
                    Codec::None => Compression::UNCOMPRESSED,
                    Codec::Snappy => Compression::SNAPPY,
                    Codec::Zstd => Compression::ZSTD(ZstdLevel::default()),
                };
                Box::new(binary::Parquet::new(resources, schema, compression)?)
            }
            Format::Arrow => Box::new(binary::Ipc::new(resources, schema, false)?),
            Format::ArrowStream => Box::new(binary::Ipc::new(resources, schema, true)?),
        })
    }
}
