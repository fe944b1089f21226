//! The ways to store a sample, and their names.

use std::fmt;

/// How a file stores a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Encoding {
    pub kind: Kind,
    /// In a real sample, or in each part of a complex one.
    pub bytes: usize,
    pub is_big_endian: bool,
    pub is_complex: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Signed,
    /// Silence is half of the range.
    Unsigned,
    Float,
    MuLaw,
    ALaw,
}

/// Every encoding, by the name of its complex form.
const NAMES: &[(&str, Kind, usize)] = &[
    ("cs8", Kind::Signed, 1),
    ("cs16", Kind::Signed, 2),
    ("cs24", Kind::Signed, 3),
    ("cs32", Kind::Signed, 4),
    ("cs40", Kind::Signed, 5),
    ("cs48", Kind::Signed, 6),
    ("cs56", Kind::Signed, 7),
    ("cs64", Kind::Signed, 8),
    ("cu8", Kind::Unsigned, 1),
    ("cu16", Kind::Unsigned, 2),
    ("cu24", Kind::Unsigned, 3),
    ("cu32", Kind::Unsigned, 4),
    ("cf32", Kind::Float, 4),
    ("cf64", Kind::Float, 8),
    ("culaw", Kind::MuLaw, 1),
    ("calaw", Kind::ALaw, 1),
];

/// What GNU Radio, UHD, SoX and FFmpeg call some of them.
const ALIASES: &[(&str, &str)] = &[
    ("cfile", "cf32"),
    ("fc32", "cf32"),
    ("fc64", "cf64"),
    ("sc16", "cs16"),
    ("sc8", "cs8"),
    ("mulaw", "ulaw"),
    ("ul", "ulaw"),
    ("al", "alaw"),
];

impl Encoding {
    pub const F32: Encoding =
        Encoding { kind: Kind::Float, bytes: 4, is_big_endian: false, is_complex: false };

    /// A real, little-endian one, if there is such.
    pub fn new(kind: Kind, bytes: usize) -> Option<Self> {
        let exists = NAMES.iter().any(|entry| (entry.1, entry.2) == (kind, bytes));
        exists.then_some(Encoding { kind, bytes, ..Encoding::F32 })
    }

    /// Reads a name such as `s16`, `CU8`, `f32be` or SigMF's `ri16_le`.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = ALIASES.iter().find(|alias| alias.0 == name).map_or(&*name, |alias| alias.1);
        let is_big_endian = name.ends_with("be");
        let name = name.strip_suffix("be").or(name.strip_suffix("le")).unwrap_or(name);
        let name = name.strip_suffix('_').unwrap_or(name);
        let is_complex = name.starts_with('c');
        let name = name.strip_prefix(['c', 'r']).unwrap_or(name).replace('i', "s");
        let &(_, kind, bytes) = NAMES.iter().find(|entry| entry.0[1..] == name)?;
        Some(Encoding { kind, bytes, is_big_endian, is_complex })
    }

    /// Its name, but for the byte order.
    pub fn name(self) -> &'static str {
        let entry = NAMES.iter().find(|entry| (entry.1, entry.2) == (self.kind, self.bytes));
        &entry.expect("every encoding has a name").0[usize::from(!self.is_complex)..]
    }

    /// Whether its bytes are those of `f32`s in memory.
    pub fn is_native(self) -> bool {
        (self.kind, self.bytes, self.is_big_endian) == (Kind::Float, 4, cfg!(target_endian = "big"))
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name(), if self.is_big_endian { "be" } else { "" })
    }
}

/// Every encoding, in both byte orders.
#[cfg(test)]
pub(super) fn all() -> impl Iterator<Item = Encoding> {
    let names =
        NAMES.iter().flat_map(|entry| ["le", "be"].map(|end| [&entry.0[1..], end].concat()));
    names.map(|name| Encoding::named(&name).unwrap())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_tools_names_are_understood() {
        let names = [
            ("CU8", "cu8"),
            ("ri16_le", "s16"),
            ("ci32_be", "cs32be"),
            ("S24_LE", "s24"),
            ("f64be", "f64be"),
            ("cfile", "cf32"),
            ("sc16", "cs16"),
            ("mulaw", "ulaw"),
        ];
        for (theirs, ours) in names {
            assert_eq!(Encoding::named(theirs).unwrap().to_string(), ours);
        }
        for name in ["", "c", "le", "f16", "s12", "ccf32", "wav", "é"] {
            assert_eq!(Encoding::named(name), None, "{name}");
        }
    }
}
