//! Numbers as programs and people write them.

/// Which mark is the decimal one, and whether the other may stand between thousands.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Notation {
    pub mark: u8,
    pub has_groups: bool,
}

impl Notation {
    pub const PLAIN: Self = Notation { mark: b'.', has_groups: false };
    pub const POINT: Self = Notation { mark: b'.', has_groups: true };
    pub const COMMA: Self = Notation { mark: b',', has_groups: true };

    pub fn other(self) -> Self {
        if self.mark == b'.' { Notation::COMMA } else { Notation::POINT }
    }
}

/// A finite number with a decimal point, as programs write it. All else is left to [`Number`].
#[inline]
pub(super) fn plain_real(text: &[u8]) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|real: &f64| real.is_finite() && !is_padded(text))
}

#[inline]
fn is_padded(text: &[u8]) -> bool {
    matches!(text, [b'0', b'0'..=b'9', ..])
}

const LONGEST: usize = 128;

/// A number, spelled again as Rust reads it.
pub(super) struct Number {
    spelled: [u8; LONGEST],
    len: usize,
    pub is_whole: bool,
    /// Whether it has a leading zero, as codes do.
    pub is_padded: bool,
}

impl Number {
    pub fn parse(text: &[u8], notation: Notation) -> Option<Self> {
        if !text.is_ascii() {
            let ascii = |letter: char| match letter {
                '−' | '–' => Some(b'-'),
                '\u{A0}' | '\u{202F}' | '\u{2009}' | '’' => Some(b'\''),
                '！'..='～' => Some((u32::from(letter) - 0xFEE0) as u8),
                _ => letter.is_ascii().then_some(letter as u8),
            };
            let text: Option<Vec<u8>> = str::from_utf8(text).ok()?.chars().map(ascii).collect();
            return Number::parse(&text?, notation);
        }
        let mut number =
            Number { spelled: [0; LONGEST], len: 0, is_whole: true, is_padded: is_padded(text) };
        let mut rest = text;
        number.sign(&mut rest)?;
        if [&b"nan"[..], b"inf", b"infinity"].iter().any(|word| rest.eq_ignore_ascii_case(word)) {
            number.is_whole = false;
            return number.push(rest).map(|()| number);
        }
        let starts_with_zero = rest.first() == Some(&b'0');
        let mut digits = number.digits(&mut rest)?;
        let group = notation.has_groups.then_some(notation.other().mark);
        if (1..=3).contains(&digits) && !starts_with_zero {
            while let [mark, more @ ..] = rest
                && (*mark == b'\'' || Some(*mark) == group)
            {
                rest = more;
                number.digits(&mut rest).filter(|&count| count == 3)?;
            }
        }
        let has_mark = rest.first() == Some(&notation.mark);
        if has_mark {
            (rest, number.is_whole) = (&rest[1..], false);
            number.push(b".")?;
            digits += number.digits(&mut rest)?;
        }
        let exponent = match rest {
            [] => return (digits > 0).then_some(number),
            [b'e' | b'E', exponent @ ..] => exponent,
            // Fortran writes `D`, and drops the letter where the exponent has three digits.
            [b'd' | b'D', exponent @ ..] if has_mark => exponent,
            [b'+' | b'-', b'1'..=b'3', _, _] if has_mark => rest,
            _ => return None,
        };
        (rest, number.is_whole) = (exponent, false);
        number.push(b"e")?;
        number.sign(&mut rest)?;
        (digits > 0 && number.digits(&mut rest)? > 0 && rest.is_empty()).then_some(number)
    }

    /// Also takes a currency or percent sign, and negative numbers as accountants write them.
    pub fn parse_loosely(text: &[u8], notation: Notation) -> Option<Self> {
        Number::parse(text, notation).or_else(|| {
            let text = str::from_utf8(text).ok()?;
            let bare = text.replace(['$', '€', '£', '¥', '%'], "");
            let bare = bare.trim().replace(' ', "'");
            let bracketed = bare.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
            match bracketed.or(bare.strip_suffix('-')) {
                Some(size) => Number::parse(format!("-{size}").as_bytes(), notation),
                None => Number::parse(bare.as_bytes(), notation),
            }
        })
    }

    fn push(&mut self, bytes: &[u8]) -> Option<()> {
        self.spelled.get_mut(self.len..self.len + bytes.len())?.copy_from_slice(bytes);
        self.len += bytes.len();
        Some(())
    }

    fn sign(&mut self, rest: &mut &[u8]) -> Option<()> {
        let len = usize::from(matches!(rest, [b'+' | b'-', ..]));
        self.push(rest.split_off(..len)?)
    }

    fn digits(&mut self, rest: &mut &[u8]) -> Option<usize> {
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.push(rest.split_off(..count)?).map(|()| count)
    }

    pub fn whole(&self) -> Option<i128> {
        str::from_utf8(&self.spelled[..self.len]).ok()?.parse().ok()
    }

    /// Its value, unless that is too large to hold.
    pub fn real(&self) -> Option<f64> {
        let spelled = &self.spelled[..self.len];
        let is_word = spelled.last().is_some_and(u8::is_ascii_alphabetic);
        fast_float2::parse(spelled).ok().filter(|real: &f64| real.is_finite() || is_word)
    }
}
