//! The search for a known pattern of bits.

use tidemill_engine::{Actor, Batch, Refinement, Result, Token, actor};

use crate::frame::vectorised;
use crate::io::format::constant;
use crate::ops::{bad_argument, stateful};

type Text = std::sync::Arc<str>;

/// Gives a truth value for each bit: whether a sync word ends with it.
#[actor("digital.find_sync", inputs(bits), outputs(out), refine = marks)]
fn find_sync(
    /// Up to 64 bits in the order sent, as `"0x1acffc1d"` or `"11100010010"`.
    sync: Text,
    /// How many of its bits may be wrong.
    #[param(default = 0)]
    errors: u32,
) -> Result<Actor> {
    let word = SyncWord::new(&sync, errors)?;
    let (mut recent, mut lacking) = (0, word.len - 1);
    Ok(stateful(move |_, inputs| {
        let bits = inputs[0].tokens::<bool>()?;
        Ok(Batch::make(bits.len(), |marks| {
            recent = vectorised(
                #[inline(always)]
                || {
                    marks.iter_mut().zip(bits).fold(recent, |recent, (mark, &bit)| {
                        let recent = recent << 1 | u64::from(bit);
                        *mark = word.distance(recent) <= errors;
                        recent
                    })
                },
            );
            // No word starts before the stream does.
            let early = lacking.min(marks.len());
            marks[..early].fill(false);
            lacking -= early;
        }))
    }))
}

fn marks(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].ty = bool::token_type();
    node.signature.outputs[0].ty = bool::token_type();
    SyncWord::check(node, constant(node, "errors"))
}

/// A pattern of bits, and how closely it must be matched.
#[derive(Clone, Copy)]
pub(super) struct SyncWord {
    /// With the last lowest.
    pattern: u64,
    pub len: usize,
    errors: u32,
}

impl SyncWord {
    pub fn new(text: &str, errors: u32) -> Result<Self> {
        let digits = text.replace([' ', '_'], "");
        let (digits, bits_each) = match digits.strip_prefix("0x") {
            Some(digits) => (digits, 4),
            None => (digits.strip_prefix("0b").unwrap_or(&digits), 1),
        };
        let len = digits.len() * bits_each;
        let pattern = u64::from_str_radix(digits, 1 << bits_each).ok();
        let Some(pattern) = pattern.filter(|_| len <= 64 && !digits.starts_with('+')) else {
            let error = bad_argument(format!("\"{text:.80}\" is no sync word of 1 to 64 bits"));
            return Err(error.help("write it as \"0x1acffc1d\", or bit by bit as \"11100010010\""));
        };
        if errors as usize >= len.div_ceil(2) {
            let message = format!("with {errors} `errors` in {len} bits, most noise would match");
            return Err(bad_argument(message).help("allow about one error in eight bits"));
        }
        Ok(SyncWord { pattern, len, errors })
    }

    /// In `refine`: refuses a bad `sync` argument.
    pub fn check(node: &Refinement<'_>, errors: Option<u32>) -> Result<()> {
        let text = constant::<Text>(node, "sync");
        text.map_or(Ok(()), |text| SyncWord::new(&text, errors.unwrap_or(0)).map(drop))
    }

    pub fn bits(self) -> impl Iterator<Item = bool> {
        (0..self.len).rev().map(move |at| self.pattern >> at & 1 == 1)
    }

    /// Where it first starts, and whether it is inverted there, which `may_invert` allows.
    pub fn find(self, bits: &[bool], may_invert: bool) -> Option<(usize, bool)> {
        let (first, rest) = bits.split_at_checked(self.len - 1)?;
        let least_inverted = if may_invert { self.len as u32 - self.errors } else { u32::MAX };
        vectorised(
            #[inline(always)]
            move || {
                let mut recent = first.iter().fold(0, |word, &bit| word << 1 | u64::from(bit));
                for (at, &bit) in rest.iter().enumerate() {
                    recent = recent << 1 | u64::from(bit);
                    let distance = self.distance(recent);
                    if distance <= self.errors || distance >= least_inverted {
                        return Some((at, distance > self.errors));
                    }
                }
                None
            },
        )
    }

    /// In how many places it differs from the lowest bits of `recent`.
    #[inline(always)]
    fn distance(self, recent: u64) -> u32 {
        ((recent ^ self.pattern) << (64 - self.len)).count_ones()
    }
}
