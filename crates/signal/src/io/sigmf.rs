//! SigMF: raw samples in `NAME.sigmf-data`, described by the JSON in `NAME.sigmf-meta`.

use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};
use tidemill_engine::{Error, Hertz, Input, Result};

use super::encoding::{Encoding, Kind};
use super::format::Format;
use super::layout::{Layout, Samples};

/// Room for about a million annotations.
const MOST_METADATA: u64 = 256 << 20;

/// The two files of a recording.
pub(super) struct Pair {
    pub meta: PathBuf,
    pub data: PathBuf,
}

impl Pair {
    /// The pair that either file or their stem names.
    pub fn of(path: &Path) -> Pair {
        let is_named = Format::of(path) == Some(Format::SigMf);
        let stem = if is_named { path.with_extension("") } else { path.to_owned() };
        let is_upper = path.extension().is_some_and(|it| it == "SIGMF-META" || it == "SIGMF-DATA");
        let [meta, data] = ["sigmf-meta", "sigmf-data"].map(|extension| match is_upper {
            true => stem.with_added_extension(extension.to_uppercase()),
            false => stem.with_added_extension(extension),
        });
        Pair { meta, data }
    }
}

/// What a recording's metadata says.
pub(super) struct Metadata {
    /// Its `footer` is counted from the end of the file, as `most` is not known.
    layout: Layout,
    /// The file of samples, where it is not named as the metadata's is.
    pub dataset: Option<String>,
}

impl Metadata {
    pub fn read(input: &Input) -> Result<Metadata> {
        let Some(size @ ..=MOST_METADATA) = input.size() else {
            let limit = MOST_METADATA >> 20;
            return Err(Error::unreadable(format!(
                "metadata must be a file of at most {limit} MiB"
            )));
        };
        let mut text = vec![0; size as usize];
        input.peek(0, &mut text)?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let json = serde_json::from_slice(text)
            .map_err(|error| Error::unreadable(format!("it is not JSON in UTF-8: {error}")))?;
        Metadata::parse(&json)
    }

    /// The layout of a file of samples that has `size` bytes.
    pub fn layout(&self, size: Option<u64>) -> Layout {
        let Layout { start, footer, .. } = self.layout;
        let most = size.map_or(u64::MAX, |size| size.saturating_sub(start).saturating_sub(footer));
        Layout { most, ..self.layout }
    }

    fn parse(json: &Json) -> Result<Metadata> {
        let global = &json["global"];
        let datatype = |it: &Json| Encoding::named(it.as_str()?);
        let encoding = field(global, "core:datatype", "a type such as \"cf32_le\"", datatype)?
            .ok_or_else(|| Error::unreadable("it has no `core:datatype` under `global`"))?;
        let rate = |it: &Json| Hertz::from_real(it.as_f64()?);
        let rate = field(global, "core:sample_rate", "a number above 0", rate)?;
        let channels = |it: &Json| whole(it)?.try_into().ok().filter(|&channels| channels > 0);
        let channels = field(global, "core:num_channels", "from 1 to 65535", channels)?;
        let samples = Samples { encoding, channels: channels.unwrap_or(1), rate };
        let name =
            |it: &Json| it.as_str().filter(|it| !it.contains(['/', '\\'])).map(str::to_owned);
        let dataset = field(global, "core:dataset", "the name of a file beside it", name)?;
        if global["core:metadata_only"] == true {
            return Err(Error::unreadable("it says that it comes without samples"));
        }

        let list = |key: &str| json[key].as_array().into_iter().flatten();
        let mut headers = list("captures").map(|capture| count(capture, "core:header_bytes"));
        let start = headers.next().unwrap_or(Ok(0))?;
        if headers.any(|bytes| !matches!(bytes, Ok(0))) {
            return Err(Error::unreadable("it has `core:header_bytes` amid its samples"));
        }
        // Nothing states the length, but what is described must be there.
        let mut described = 0;
        for part in list("captures").chain(list("annotations")) {
            let end =
                count(part, "core:sample_start")?.saturating_add(count(part, "core:sample_count")?);
            described = end.max(described);
        }
        let frames = described.saturating_sub(count(global, "core:offset")?);
        let least = frames.saturating_mul(samples.frame_bytes() as u64);
        let footer = count(global, "core:trailing_bytes")?;
        Ok(Metadata { layout: Layout { start, least, footer, ..Layout::raw(samples) }, dataset })
    }
}

fn field<T>(
    object: &Json,
    key: &str,
    wanted: &str,
    read: impl FnOnce(&Json) -> Option<T>,
) -> Result<Option<T>> {
    match &object[key] {
        Json::Null => Ok(None),
        value => read(value)
            .map(Some)
            .ok_or_else(|| Error::unreadable(format!("`{key}` must be {wanted}, not {value}"))),
    }
}

fn count(object: &Json, key: &str) -> Result<u64> {
    Ok(field(object, key, "a whole number", whole)?.unwrap_or(0))
}

/// JSON does not tell `2` from `2.0`.
fn whole(value: &Json) -> Option<u64> {
    let real = || value.as_f64().filter(|&real| real as u64 as f64 == real);
    value.as_u64().or_else(|| Some(real()? as u64))
}

/// The narrowest encoding that SigMF has and that loses nothing of this one.
pub(super) fn nearest(encoding: Encoding) -> Encoding {
    match (encoding.kind, encoding.bytes) {
        (Kind::MuLaw | Kind::ALaw, _) => Encoding { kind: Kind::Signed, bytes: 2, ..encoding },
        (Kind::Float, _) | (_, 1 | 2 | 4) => encoding,
        (_, 3) => Encoding { bytes: 4, ..encoding },
        _ => Encoding { kind: Kind::Float, bytes: 4, ..encoding },
    }
}

/// The metadata of a recording to write.
pub(super) fn describe(Samples { encoding, channels, rate }: Samples) -> String {
    let field = if encoding.is_complex { "" } else { "r" };
    let order = match encoding.bytes {
        1 => "",
        _ if encoding.is_big_endian => "_be",
        _ => "_le",
    };
    let mut global = json!({
        "core:datatype": format!("{field}{}{order}", encoding.name().replace('s', "i")),
        "core:num_channels": channels,
        "core:recorder": "Tidemill",
        "core:version": "1.2.0",
    });
    if let Some(rate) = rate {
        global["core:sample_rate"] = rate.as_real().into();
    }
    let captures = json!([{ "core:sample_start": 0 }]);
    format!("{:#}\n", json!({ "global": global, "captures": captures, "annotations": [] }))
}
