//! Linear axes with round ticks, after Heckbert, "Nice numbers for graph labels" (1990).

use crate::{Anchor, Colour, Font, Item, Path, Picture, Point, Rect, Size, Style, Text};

pub(crate) const TICK_FONT: Font = Font::new(11.0);
const LABEL_FONT: Font = Font::new(12.0);
const TITLE_FONT: Font = Font { bold: true, ..Font::new(14.0) };
const RULE: Style = Style { fill: None, stroke: Some((Colour::INK, 1.0)), dashed: false };
const TICK_LENGTH: f64 = 4.0;
const MARGIN: f64 = 14.0;

/// A range of numbers, and the round ones in it.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    /// The number at its start.
    pub least: f64,
    /// The number at its end, which is greater.
    pub most: f64,
    /// In rising order.
    pub ticks: Vec<Tick>,
}

/// A number marked on an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Tick {
    /// The number.
    pub value: f64,
    /// How it is written.
    pub label: String,
}

impl Axis {
    /// A horizontal axis, `length` pixels long, over the finite `values` and beyond them by the
    /// share `margin` at each end. If all values are whole, so are the ticks.
    pub fn across(values: impl IntoIterator<Item = f64>, margin: f64, length: f64) -> Axis {
        Axis::covering(values, margin, |axis| (axis.widest_label() + 16.0).max(44.0) / length)
    }

    /// As [`across`](Self::across), but vertical.
    pub fn upright(values: impl IntoIterator<Item = f64>, margin: f64, length: f64) -> Axis {
        Axis::covering(values, margin, |_| 32.0 / length)
    }

    /// `room` gives the share of an axis that each of its labels needs.
    fn covering(
        values: impl IntoIterator<Item = f64>,
        margin: f64,
        room: impl Fn(&Axis) -> f64,
    ) -> Axis {
        let (mut least, mut most, mut whole) = (f64::INFINITY, f64::NEG_INFINITY, true);
        for value in values.into_iter().filter(|value| value.is_finite()) {
            (least, most, whole) =
                (least.min(value), most.max(value), whole && value.fract() == 0.0);
        }
        let magnitude = least.abs().max(most.abs());
        if least > most || magnitude < 1e-305 {
            (least, most) = (0.0, 1.0);
        } else if most - least <= magnitude * 1e-14 {
            let spare = (magnitude / 10.0).max(if whole { 1.0 } else { 0.0 });
            (least, most) = (least - spare, most + spare);
        }
        // Ranges are halved throughout, so that the widest does not overflow.
        let spare = (most / 2.0 - least / 2.0) * (2.0 * margin);
        let (least, most) = ((least - spare).max(f64::MIN), (most + spare).min(f64::MAX));
        let mut axis = Axis { least, most, ticks: Vec::new() };
        axis.choose_ticks(whole, room);
        axis
    }

    /// How far along `value` lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        (value / 2.0 - self.least / 2.0) / (self.most / 2.0 - self.least / 2.0)
    }

    /// Takes the finest step of 1, 2 or 5 times a power of ten whose labels stand well apart.
    fn choose_ticks(&mut self, whole: bool, room: impl Fn(&Axis) -> f64) {
        let finest = ((self.most / 2.0 - self.least / 2.0).log10().floor() as i32 - 1).max(-307);
        let powers = if whole { finest.max(0) } else { finest }..=f64::MAX_10_EXP;
        for (power, factor) in powers.flat_map(|power| [1, 2, 5].map(|factor| (power, factor))) {
            let step = decimal(factor, power);
            let multiples = (self.least / step).floor() as i64..=(self.most / step).ceil() as i64;
            let values = multiples.map(|multiple| decimal(multiple * factor, power));
            let inside = values.filter(|value| (self.least..=self.most).contains(value));
            self.ticks = inside.map(|value| Tick { value, label: label(value, power) }).collect();
            let spacing = (step / 2.0) / (self.most / 2.0 - self.least / 2.0);
            if spacing >= room(self) || self.ticks.len() <= 4 {
                return;
            }
        }
    }

    fn widest_label(&self) -> f64 {
        self.ticks.iter().map(|tick| TICK_FONT.width(&tick.label)).fold(0.0, f64::max)
    }
}

/// The number nearest to `digits` times ten to the `power`. A product would round twice.
fn decimal(digits: i64, power: i32) -> f64 {
    format!("{digits}e{power}").parse().expect("this is a number")
}

/// A tick's label, where ticks are a few times ten to the `power` apart.
fn label(value: f64, power: i32) -> String {
    let label = if value == 0.0 {
        "0".to_owned()
    } else if (-4..6).contains(&power) {
        let plain = format!("{:.*}", (-power).max(0) as usize, value.abs());
        if power < 0 || plain.len() <= 4 { plain } else { in_thousands(&plain) }
    } else {
        let scientific = format!("{:e}", value.abs());
        let (mantissa, exponent) = scientific.split_once('e').expect("it has an exponent");
        let raised = |letter: char| {
            letter.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize))
        };
        let exponent: String =
            exponent.chars().map(|letter| raised(letter).unwrap_or('⁻')).collect();
        format!("{mantissa}×10{exponent}")
    };
    if value < 0.0 { format!("−{label}") } else { label }
}

fn in_thousands(digits: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A chart under way: its title, its horizontal axis, and the area for its data.
#[derive(Clone, Debug)]
pub struct Frame {
    /// All that has been drawn.
    pub picture: Picture,
    /// Where the data go.
    pub area: Rect,
}

impl Frame {
    /// A titled picture with an `area` of this size, and `gutter` pixels to the left of that.
    pub fn new(title: &str, area: Size, gutter: f64) -> Frame {
        let (left, top) =
            ((MARGIN + gutter).ceil(), MARGIN + if title.is_empty() { 0.0 } else { 28.0 });
        let area = Rect { left, top, right: left + area.width, bottom: top + area.height };
        let width = area.right.max(left + TITLE_FONT.width(title)) + MARGIN;
        let size = Size { width, height: area.bottom + 38.0 + MARGIN };
        let heading = TITLE_FONT.write(title, Point::new(left, top - 16.0), Anchor::Start);
        Frame { picture: Picture { title: title.to_owned(), size, items: vec![heading] }, area }
    }

    /// The gutter that [`y_axis`](Self::y_axis) needs.
    pub fn gutter(axis: &Axis) -> f64 {
        axis.widest_label() + 28.0
    }

    /// Where `value` lies along a horizontal axis.
    pub fn x(&self, axis: &Axis, value: f64) -> f64 {
        self.area.left + axis.share(value) * self.area.width()
    }

    /// Where `value` lies along a vertical axis.
    pub fn y(&self, axis: &Axis, value: f64) -> f64 {
        self.area.bottom - axis.share(value) * self.area.height()
    }

    /// Draws an axis below the area, with its grid.
    pub fn x_axis(&mut self, axis: &Axis, label: &str) {
        let Rect { left, top, right, bottom } = self.area;
        for tick in &axis.ticks {
            let foot = Point::new(self.x(axis, tick.value), bottom);
            self.tick(foot, Point::new(foot.x, top), foot.moved(0.0, TICK_LENGTH));
            self.add(TICK_FONT.write(&tick.label, foot.moved(0.0, 17.0), Anchor::Middle));
            let reach = foot.x + TICK_FONT.width(&tick.label) / 2.0 + MARGIN / 2.0;
            self.picture.size.width = self.picture.size.width.max(reach);
        }
        self.add(Item::Shape(Path::lines([left, right].map(|x| Point::new(x, bottom))), RULE));
        self.add(LABEL_FONT.write(
            label,
            Point::new(left.midpoint(right), bottom + 36.0),
            Anchor::Middle,
        ));
    }

    /// Draws an axis to the left of the area, with its grid.
    pub fn y_axis(&mut self, axis: &Axis, label: &str) {
        let Rect { left, top, right, bottom } = self.area;
        for tick in &axis.ticks {
            let foot = Point::new(left, self.y(axis, tick.value));
            self.tick(foot, Point::new(right, foot.y), foot.moved(-TICK_LENGTH, 0.0));
            self.add(TICK_FONT.write(&tick.label, foot.moved(-7.0, TICK_FONT.drop()), Anchor::End));
        }
        self.add(Item::Shape(Path::lines([top, bottom].map(|y| Point::new(left, y))), RULE));
        let (text, at) = (label.to_owned(), Point::new(MARGIN + 9.0, top.midpoint(bottom)));
        self.add(Item::Text(Text {
            text,
            at,
            anchor: Anchor::Middle,
            font: LABEL_FONT,
            upwards: true,
        }));
    }

    /// Paints an item over all that is there.
    pub fn add(&mut self, item: Item) {
        self.picture.items.push(item);
    }

    fn tick(&mut self, foot: Point, across: Point, outside: Point) {
        // The grid goes under everything, the other axis included.
        let grid = Item::Shape(Path::lines([foot, across]), Style::stroke(Colour::FAINT, 1.0));
        self.picture.items.insert(0, grid);
        self.add(Item::Shape(Path::lines([foot, outside]), RULE));
    }
}
