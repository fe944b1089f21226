//! Text, and the room that it takes.

use unicode_width::UnicodeWidthChar;

use crate::{Colour, Item, Point};

/// Faces that share their widths, so that text takes the same room wherever it is shown.
pub(crate) const FAMILY: &str = "Helvetica, Arial, 'Liberation Sans', sans-serif";

/// Those widths, from the space to the tilde, in hundredths of the size.
const WIDTHS: [u8; 95] = [
    28, 28, 36, 56, 56, 89, 67, 19, 33, 33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 28, 28, 58, 58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72,
    78, 67, 78, 72, 67, 61, 72, 67, 94, 67, 67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28,
    56, 56, 22, 22, 50, 22, 83, 56, 56, 56, 56, 33, 50, 28, 56, 50, 72, 50, 50, 50, 33, 26, 33, 58,
];

/// One line of text.
#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    /// The characters, which are never markup.
    pub text: String,
    /// A point on its baseline.
    pub at: Point,
    /// Which part of the text lies at that point.
    pub anchor: Anchor,
    /// Its size and colour.
    pub font: Font,
    /// Whether it reads from bottom to top.
    pub upwards: bool,
}

/// A part of a line of text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// Where reading starts.
    Start,
    /// Halfway.
    Middle,
    /// Where reading ends.
    End,
}

/// How text looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Font {
    /// Its size in pixels.
    pub size: f64,
    /// Its colour.
    pub colour: Colour,
    /// Whether it is bold.
    pub bold: bool,
}

impl Font {
    /// Plain text of this size.
    pub const fn new(size: f64) -> Self {
        Font { size, colour: Colour::INK, bold: false }
    }

    /// This font in another colour.
    #[must_use]
    pub const fn coloured(self, colour: Colour) -> Self {
        Font { colour, ..self }
    }

    /// How far below the middle of its capitals the baseline lies.
    pub fn drop(self) -> f64 {
        0.35 * self.size
    }

    /// How wide `text` is. Beyond ASCII this is an estimate.
    pub fn width(self, text: &str) -> f64 {
        let width = |letter: char| match (letter, letter.width()) {
            (' '..='~', _) => WIDTHS[letter as usize - 0x20],
            (_, Some(0)) => 0,
            ('…', _) | (_, Some(2..)) => 100,
            _ => 64,
        };
        let hundredths: f64 = text.chars().map(|letter| f64::from(width(letter))).sum();
        hundredths / 100.0 * self.size * if self.bold { 1.08 } else { 1.0 }
    }

    /// `text`, with its middle left out if it is wider than `room`.
    pub fn fit(self, text: &str, room: f64) -> String {
        if self.width(text) <= room {
            return text.to_owned();
        }
        let (mut head, mut tail) = (String::new(), String::new());
        let mut letters = text.chars();
        while let Some((first, last)) = letters.next().zip(letters.next_back())
            && self.width(&format!("{head}{first}…{last}{tail}")) <= room
        {
            head.push(first);
            tail.insert(0, last);
        }
        format!("{head}…{tail}")
    }

    /// `text` in this font, with its `anchor` at a point of its baseline.
    pub fn write(self, text: impl Into<String>, at: Point, anchor: Anchor) -> Item {
        Item::Text(Text { text: text.into(), at, anchor, font: self, upwards: false })
    }
}

/// The character to show for `letter`. XML has no way to write most control characters.
pub(crate) fn visible(letter: char) -> char {
    match letter {
        '\t' | '\n' | '\r' => ' ',
        '\0'..='\x1f' | '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => letter,
    }
}
