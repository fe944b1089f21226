//! The display list.

use std::fmt;

use crate::{Path, Size, Text};

/// Paths and texts on white, each painted over those before it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picture {
    /// What it shows, for a reader who cannot see it.
    pub title: String,
    /// Its extent, from the origin.
    pub size: Size,
    /// Its contents.
    pub items: Vec<Item>,
}

/// A part of a picture.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// A filled or stroked outline.
    Shape(Path, Style),
    /// One line of text.
    Text(Text),
    /// Items that belong together, and what to say when the pointer rests on them.
    Group(String, Vec<Item>),
}

/// How a path is painted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Style {
    /// The colour inside.
    pub fill: Option<Colour>,
    /// The colour and width of the line.
    pub stroke: Option<(Colour, f64)>,
    /// Whether the line is dashed.
    pub dashed: bool,
}

impl Style {
    /// An area without a line.
    pub fn fill(colour: Colour) -> Self {
        Style { fill: Some(colour), ..Style::default() }
    }

    /// A line around nothing.
    pub fn stroke(colour: Colour, width: f64) -> Self {
        Style { stroke: Some((colour, width)), ..Style::default() }
    }

    /// This style, with a colour inside.
    #[must_use]
    pub fn filled(self, colour: Colour) -> Self {
        Style { fill: Some(colour), ..self }
    }
}

/// Red, green and blue, in sRGB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    /// The paper.
    pub const WHITE: Colour = Colour([0xff, 0xff, 0xff]);
    /// Text and lines.
    pub const INK: Colour = Colour([0x22, 0x27, 0x2e]);
    /// Text of the second rank.
    pub const GREY: Colour = Colour([0x62, 0x6a, 0x75]);
    /// Grid lines.
    pub const FAINT: Colour = Colour([0xe3, 0xe6, 0xea]);
    /// The first accent.
    pub const BLUE: Colour = Colour([0x00, 0x66, 0xa6]);
    /// The second accent.
    pub const GREEN: Colour = Colour([0x00, 0x7a, 0x59]);
    /// A fault.
    pub const RED: Colour = Colour([0xcc, 0x26, 0x1e]);

    /// A colour for each of several groups. The first seven are Okabe and Ito's, which colour-blind
    /// readers can tell apart.
    pub fn of_group(group: usize) -> Colour {
        const PALETTE: [u32; 10] = [
            0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0xf0e442, 0x6f58b0,
            0x8a8f98, 0x8a6a3c,
        ];
        let [_, channels @ ..] = PALETTE[group % PALETTE.len()].to_be_bytes();
        Colour(channels)
    }

    /// This colour thinned with white, to a `strength` from 0 to 1.
    #[must_use]
    pub fn tint(self, strength: f64) -> Colour {
        Colour(self.0.map(|channel| (255.0 - f64::from(255 - channel) * strength).round() as u8))
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}
