//! Tidemill's display list, axes, graph layout and SVG.
//!
//! A chart or a [`Diagram`] becomes a [`Picture`], a plain list of paths and texts, and only that
//! is written out. This crate knows no actors, and opens no files.
//!
//! ```
//! let front = tidemill_draw::Staircase {
//!     title: "Memory against period".into(),
//!     x_label: "tokens".into(),
//!     y_label: "period".into(),
//!     points: vec![(32.0, 1088.0), (33.0, 1029.0), (34.0, 960.0)],
//! };
//! assert!(front.to_svg().contains(">Memory against period</text>"));
//! ```

mod axis;
mod diagram;
mod dot;
mod gantt;
mod geometry;
pub mod layout;
mod picture;
mod staircase;
mod svg;
#[cfg(test)]
mod tests;
mod text;

pub use axis::{Axis, Frame, Tick};
pub use diagram::{Arrow, Block, Diagram, Label};
pub use gantt::{Bar, Gantt, Row};
pub use geometry::{Path, Point, Rect, Segment, Size};
pub use picture::{Colour, Item, Picture, Style};
pub use staircase::Staircase;
pub use text::{Anchor, Font, Text};
