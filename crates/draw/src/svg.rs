//! A picture as SVG.

use std::fmt::{self, Display, Formatter, Write};

use crate::text::{FAMILY, visible};
use crate::{Anchor, Item, Path, Picture, Point, Segment, Style, Text};

impl Picture {
    /// A whole SVG file, which refers to nothing outside itself.
    pub fn to_svg(&self) -> String {
        fmt::from_fn(|f| {
            let (width, height) = (self.size.width.ceil(), self.size.height.ceil());
            write!(
                f,
                r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}""#
            )?;
            writeln!(f, r#" viewBox="0 0 {width} {height}" font-family="{FAMILY}" fill="none">"#)?;
            writeln!(f, "<title>{}</title>", escaped(&self.title))?;
            writeln!(f, r##"<rect width="{width}" height="{height}" fill="#ffffff"/>"##)?;
            items(f, &self.items)?;
            writeln!(f, "</svg>")
        })
        .to_string()
    }
}

fn items(f: &mut Formatter, list: &[Item]) -> fmt::Result {
    list.iter().try_for_each(|item| match item {
        Item::Shape(path, style) => shape(f, path, style),
        Item::Text(line) => text(f, line),
        Item::Group(hint, members) => {
            writeln!(f, "<g><title>{}</title>", escaped(hint))?;
            items(f, members)?;
            writeln!(f, "</g>")
        }
    })
}

fn shape(f: &mut Formatter, path: &Path, style: &Style) -> fmt::Result {
    f.write_str("<path d=\"")?;
    for segment in &path.0 {
        match *segment {
            Segment::Move(to) => write!(f, "M{}", pair(to))?,
            Segment::Line(to) => write!(f, "L{}", pair(to))?,
            Segment::Curve(a, b, to) => write!(f, "C{} {} {}", pair(a), pair(b), pair(to))?,
            Segment::Close => f.write_char('Z')?,
        }
    }
    f.write_char('"')?;
    if let Some(colour) = style.fill {
        write!(f, r#" fill="{colour}""#)?;
    }
    if let Some((colour, width)) = style.stroke {
        write!(f, r#" stroke="{colour}" stroke-width="{width}""#)?;
    }
    if style.dashed {
        f.write_str(r#" stroke-dasharray="4 3""#)?;
    }
    writeln!(f, "/>")
}

fn text(f: &mut Formatter, Text { text, at, anchor, font, upwards }: &Text) -> fmt::Result {
    let (x, y) = (rounded(at.x), rounded(at.y));
    write!(f, r#"<text x="{x}" y="{y}" font-size="{}" fill="{}""#, font.size, font.colour)?;
    f.write_str(match anchor {
        Anchor::Start => "",
        Anchor::Middle => r#" text-anchor="middle""#,
        Anchor::End => r#" text-anchor="end""#,
    })?;
    if font.bold {
        f.write_str(r#" font-weight="bold""#)?;
    }
    if *upwards {
        write!(f, r#" transform="rotate(-90 {x} {y})""#)?;
    }
    writeln!(f, ">{}</text>", escaped(text))
}

fn pair(point: Point) -> impl Display {
    fmt::from_fn(move |f| write!(f, "{},{}", rounded(point.x), rounded(point.y)))
}

fn rounded(pixels: f64) -> f64 {
    (pixels * 100.0).round() / 100.0
}

/// Text as the content of an element, in SVG or in one of Graphviz's labels.
pub(crate) fn escaped(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        text.chars().try_for_each(|letter| match letter {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            _ => f.write_char(visible(letter)),
        })
    })
}
