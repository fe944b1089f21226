//! Boxes and arrows, laid out and painted.

use crate::layout::{Edge, Layout, Route, TooLarge};
use crate::{Anchor, Colour, Font, Item, Path, Picture, Point, Rect, Size, Style};

pub(crate) const NAME_FONT: Font = Font::new(13.0);
pub(crate) const SMALL_FONT: Font = Font::new(10.5);
const LINE: f64 = 13.0;
const DOT_RADIUS: f64 = 3.2;
/// Between the labels along one arrow.
const SPACE: f64 = 6.0;
/// Text wider than this loses its middle.
const WIDEST: f64 = 220.0;

/// A directed graph with things written on it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagram {
    /// What it shows. It is not drawn.
    pub title: String,
    /// Its nodes.
    pub blocks: Vec<Block>,
    /// Its edges.
    pub arrows: Vec<Arrow>,
    /// Lines below it.
    pub caption: Vec<Label>,
}

/// Small text in a colour.
#[derive(Clone, Debug, PartialEq)]
pub struct Label(pub String, pub Colour);

/// A node of a diagram.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// Its first line.
    pub name: String,
    /// The lines below that.
    pub details: Vec<Label>,
    /// Whether it is a plain, square box instead of a tinted, round one.
    pub square: bool,
    /// Whether it is drawn as a fault.
    pub marked: bool,
    /// What to say when the pointer rests on it.
    pub hint: String,
}

/// An edge of a diagram.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrow {
    /// The block that it leaves.
    pub from: usize,
    /// The block that it enters.
    pub to: usize,
    /// Written at its tail and at its head.
    pub ends: [String; 2],
    /// A dot on the line, with this text above it. Cycles are broken at such arrows if they can be.
    pub dot: Option<String>,
    /// Written along it.
    pub labels: Vec<Label>,
    /// Whether its line is dashed.
    pub dashed: bool,
    /// Whether it is drawn as a fault.
    pub marked: bool,
    /// What to say when the pointer rests on it.
    pub hint: String,
}

impl Diagram {
    /// The diagram, laid out from left to right.
    pub fn picture(&self) -> Result<Picture, TooLarge> {
        let sizes: Vec<Size> = self.blocks.iter().map(Block::size).collect();
        let edges: Vec<Edge> = self.arrows.iter().map(Arrow::edge).collect();
        let Layout { mut size, nodes, routes } = Layout::new(&sizes, &edges)?;

        let mut arrows: Vec<_> = self.arrows.iter().zip(routes).collect();
        arrows.sort_by_key(|(arrow, _)| arrow.marked);
        let mut items: Vec<Item> =
            arrows.into_iter().map(|(arrow, route)| arrow.paint(route)).collect();
        items.extend(self.blocks.iter().zip(nodes).map(|(block, rect)| block.paint(rect)));
        for Label(text, colour) in &self.caption {
            let text = SMALL_FONT.fit(text, size.width.max(4.0 * WIDEST));
            size.width = size.width.max(SMALL_FONT.width(&text) + 24.0);
            let at = Point::new(12.0, size.height + 5.0);
            items.push(SMALL_FONT.coloured(*colour).write(text, at, Anchor::Start));
            size.height += LINE + 3.0;
        }
        Ok(Picture { title: self.title.clone(), size, items })
    }
}

impl Block {
    pub(crate) fn style(&self) -> Style {
        match (self.marked, self.square) {
            (true, _) => Style::stroke(Colour::RED, 1.6).filled(Colour::RED.tint(0.08)),
            (false, true) => Style::stroke(Colour::INK, 1.0).filled(Colour::WHITE),
            (false, false) => Style::stroke(Colour::INK, 1.0).filled(Colour::BLUE.tint(0.08)),
        }
    }

    fn lines(&self) -> impl Iterator<Item = (Font, String)> {
        let details =
            self.details.iter().map(|Label(text, colour)| (SMALL_FONT.coloured(*colour), text));
        let lines = [(NAME_FONT, &self.name)].into_iter().chain(details);
        lines.map(|(font, text)| (font, font.fit(text, WIDEST)))
    }

    fn size(&self) -> Size {
        let widest = self.lines().map(|(font, text)| font.width(&text)).fold(24.0, f64::max);
        Size { width: (widest + 20.0).ceil(), height: 28.0 + LINE * self.details.len() as f64 }
    }

    fn paint(&self, rect: Rect) -> Item {
        let outline =
            Item::Shape(Path::rect(rect, if self.square { 0.0 } else { 7.0 }), self.style());
        let first =
            rect.centre().moved(0.0, NAME_FONT.drop() - LINE * self.details.len() as f64 / 2.0);
        let lines = self.lines().enumerate().map(|(line, (font, text))| {
            font.write(text, first.moved(0.0, LINE * line as f64), Anchor::Middle)
        });
        Item::Group(self.hint.clone(), [outline].into_iter().chain(lines).collect())
    }
}

impl Arrow {
    /// The colour and width of its line.
    pub(crate) fn stroke(&self) -> (Colour, f64) {
        if self.marked { (Colour::RED, 1.8) } else { (Colour::INK, 1.0) }
    }

    /// What stands along it, the dot's text first, each with its width.
    fn middle(&self) -> Vec<(Label, f64)> {
        let dot = self.dot.iter().map(|text| Label(text.clone(), self.stroke().0));
        let measured = dot.chain(self.labels.iter().cloned()).map(|Label(text, colour)| {
            let text = SMALL_FONT.fit(&text, WIDEST);
            let width = SMALL_FONT.width(&text).max(2.0 * DOT_RADIUS);
            (Label(text, colour), width)
        });
        measured.collect()
    }

    fn edge(&self) -> Edge {
        Edge {
            from: self.from,
            to: self.to,
            feedback: self.dot.is_some(),
            ends: self.ends.each_ref().map(|text| SMALL_FONT.width(text).min(WIDEST)),
            middle: (self.middle().iter().map(|part| part.1 + SPACE).sum::<f64>() - SPACE).max(0.0),
        }
    }

    fn paint(&self, route: Route) -> Item {
        let (colour, width) = self.stroke();
        let mut items = vec![
            Item::Shape(route.path, Style { dashed: self.dashed, ..Style::stroke(colour, width) }),
            Item::Shape(Path::polygon(route.head), Style::fill(colour)),
        ];
        for (text, (at, anchor)) in self.ends.iter().zip(route.ends) {
            items.push(SMALL_FONT.coloured(colour).write(SMALL_FONT.fit(text, WIDEST), at, anchor));
        }
        let mut left = route.middle.moved(-self.edge().middle / 2.0, 0.0);
        for (place, (Label(text, ink), width)) in self.middle().into_iter().enumerate() {
            let at = left.moved(width / 2.0, 0.0);
            if place == 0 && self.dot.is_some() {
                // A loop is level only at its very top.
                let on_line = if self.from == self.to { route.middle } else { at };
                items.push(Item::Shape(Path::circle(on_line, DOT_RADIUS), Style::fill(colour)));
            }
            items.push(SMALL_FONT.coloured(ink).write(text, at.moved(0.0, -4.5), Anchor::Middle));
            left = left.moved(width + SPACE, 0.0);
        }
        items.retain(|item| !matches!(item, Item::Text(line) if line.text.is_empty()));
        Item::Group(self.hint.clone(), items)
    }
}
