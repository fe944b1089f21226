//! A chart of who does what, and when.

use crate::axis::TICK_FONT;
use crate::{Anchor, Axis, Colour, Font, Frame, Item, Path, Picture, Point, Rect, Size, Style};

const WIDTH: f64 = 760.0;
const BAR_FONT: Font = Font::new(10.0);
/// A bar narrower than this has no outline, and may merge with its neighbours.
const THIN: f64 = 3.0;
/// The most bars that a row shows one above another.
const LANES: usize = 8;
/// The side of a colour's square in the legend.
const SWATCH: f64 = 10.0;

/// Rows of bars along a time axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Gantt {
    /// Above the chart.
    pub title: String,
    /// Below the time axis.
    pub x_label: String,
    /// From top to bottom.
    pub rows: Vec<Row>,
    /// The name of each group, for a legend where some bar has no room for its label.
    pub groups: Vec<String>,
}

/// The bars of one resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// To the left of the row.
    pub label: String,
    /// In any order. Those that overlap are stacked.
    pub bars: Vec<Bar>,
}

/// A stretch of time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bar {
    /// When it begins.
    pub start: f64,
    /// When it is over.
    pub end: f64,
    /// Written in it, if there is room.
    pub label: String,
    /// Bars of one group share a colour.
    pub group: usize,
    /// Whether it is only an outline.
    pub hollow: bool,
}

impl Gantt {
    /// The chart as an SVG file.
    pub fn to_svg(&self) -> String {
        self.picture().to_svg()
    }

    /// The chart. Its size follows the number of rows, but not the number of bars.
    pub fn picture(&self) -> Picture {
        let rows: Vec<_> = self.rows.iter().map(Row::lanes).collect();
        let lanes = rows.iter().map(Vec::len).sum::<usize>().max(1) as f64;
        let pitch = (720.0 / lanes).clamp(13.0, 26.0).floor().min(4000.0 / lanes);
        let bars = rows.iter().flatten().flatten();
        let axis = Axis::across(bars.flat_map(|bar| [bar.start, bar.end]), 0.0, WIDTH);
        let labels: Vec<_> = self.rows.iter().map(|row| TICK_FONT.fit(&row.label, 200.0)).collect();
        let gutter = labels.iter().map(|label| TICK_FONT.width(label)).fold(0.0, f64::max) + 8.0;
        let area = Size { width: WIDTH, height: lanes * pitch + 4.0 };
        let mut frame = Frame::new(&self.title, area, gutter);
        frame.x_axis(&axis, &self.x_label);

        let (mut top, mut labelled, mut is_legible) = (frame.area.top, f64::MIN, true);
        for (row, label) in rows.iter().zip(labels) {
            let middle = top + pitch * row.len() as f64 / 2.0;
            if middle - labelled >= TICK_FONT.size + 1.0 {
                let at = Point::new(frame.area.left - 8.0, middle + TICK_FONT.drop());
                frame.add(TICK_FONT.write(label, at, Anchor::End));
                labelled = middle;
            }
            for lane in row {
                let (top, bottom) = (top + pitch * 0.12, top + pitch * 0.88);
                let place = |bar: &Bar| {
                    let (left, right) = (frame.x(&axis, bar.start), frame.x(&axis, bar.end));
                    Rect { left, top, right: right.max(left + 1.0), bottom }
                };
                is_legible &= lane.iter().all(|bar| bar.holds_label(place(bar)));
                let items = paint(lane, place);
                frame.picture.items.extend(items);
            }
            top += pitch * row.len() as f64;
        }
        if !is_legible && !self.groups.is_empty() {
            self.legend(&mut frame);
        }
        frame.picture
    }

    /// Adds each colour below the chart, with the names of the groups that have it.
    fn legend(&self, frame: &mut Frame) {
        let mut entries: Vec<(Colour, String)> = Vec::new();
        for (group, name) in self.groups.iter().enumerate() {
            let colour = Colour::of_group(group);
            match entries.iter_mut().find(|entry| entry.0 == colour) {
                Some((_, names)) => names.extend([", ", name]),
                None => entries.push((colour, name.clone())),
            }
        }
        let (mut left, mut top) = (frame.area.left, frame.picture.size.height - SWATCH / 2.0);
        for (colour, names) in entries {
            let names = TICK_FONT.fit(&names, WIDTH / 2.0 - 4.0 * SWATCH);
            let width = 1.5 * SWATCH + TICK_FONT.width(&names);
            if left + width > frame.area.right {
                (left, top) = (frame.area.left, top + 2.0 * SWATCH);
            }
            let swatch = Rect { left, top, right: left + SWATCH, bottom: top + SWATCH };
            let style = Style::stroke(colour, 0.8).filled(colour.tint(0.6));
            frame.add(Item::Shape(Path::rect(swatch, 0.0), style));
            let at = swatch.centre().moved(SWATCH, TICK_FONT.drop());
            frame.add(TICK_FONT.write(&names, at, Anchor::Start));
            left += width + 2.0 * SWATCH;
        }
        frame.picture.size.height = top + 2.5 * SWATCH;
    }
}

impl Bar {
    fn holds_label(&self, rect: Rect) -> bool {
        BAR_FONT.width(&self.label) + 3.0 <= rect.width() && BAR_FONT.size <= rect.height() + 1.0
    }
}

impl Row {
    /// Its bars in order of time, dealt into lanes so that none hides another.
    fn lanes(&self) -> Vec<Vec<&Bar>> {
        let is_sound = |bar: &&Bar| bar.start.is_finite() && bar.end.is_finite();
        let mut bars: Vec<&Bar> = self.bars.iter().filter(is_sound).collect();
        bars.sort_by(|a, b| a.start.total_cmp(&b.start).then(a.end.total_cmp(&b.end)));
        let mut lanes: Vec<Vec<&Bar>> = vec![Vec::new()];
        for bar in bars {
            let is_free = |lane: &Vec<&Bar>| lane.last().is_none_or(|last| last.end <= bar.start);
            match lanes.iter().position(is_free) {
                Some(lane) => lanes[lane].push(bar),
                None if lanes.len() < LANES => lanes.push(vec![bar]),
                None => lanes[LANES - 1].push(bar),
            }
        }
        lanes
    }
}

fn paint(lane: &[&Bar], place: impl Fn(&Bar) -> Rect) -> Vec<Item> {
    let mut items = Vec::new();
    let mut bars = lane.iter().map(|bar| (place(bar), *bar)).peekable();
    while let Some((mut rect, bar)) = bars.next() {
        let colour = Colour::of_group(bar.group);
        if rect.width().min(rect.height()) >= THIN {
            items.push(wide(rect, bar, colour));
            continue;
        }
        while let Some((next, _)) = bars.next_if(|(next, other)| {
            let is_alike = (other.group, other.hollow) == (bar.group, bar.hollow);
            let is_hidden = next.left < rect.left + 1.0;
            next.width() < THIN && (is_hidden || is_alike && next.left <= rect.right + 0.25)
        }) {
            rect.right = rect.right.max(next.right);
        }
        let fill = colour.tint(if bar.hollow { 0.2 } else { 0.75 });
        items.push(Item::Shape(Path::rect(rect, 0.0), Style::fill(fill)));
    }
    items
}

fn wide(rect: Rect, bar: &Bar, colour: Colour) -> Item {
    let fill = if bar.hollow { Colour::WHITE } else { colour.tint(0.42) };
    let outline = Rect { left: rect.left + 0.5, right: rect.right - 0.5, ..rect };
    let style = Style::stroke(colour, 0.8).filled(fill);
    let mut items = vec![Item::Shape(Path::rect(outline, 0.0), style)];
    if bar.holds_label(rect) {
        let font = BAR_FONT.coloured(if bar.hollow { Colour::GREY } else { Colour::INK });
        items.push(font.write(&bar.label, rect.centre().moved(0.0, font.drop()), Anchor::Middle));
    }
    Item::Group(format!("{} [{}, {}]", bar.label, bar.start, bar.end), items)
}
