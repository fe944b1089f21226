//! A chart of a quantity that changes in steps.

use crate::{Axis, Colour, Frame, Item, Path, Picture, Point, Size, Style};

const AREA: Size = Size { width: 520.0, height: 320.0 };

/// Points joined by steps: each `y` holds from its `x` until the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Staircase {
    /// Above the chart.
    pub title: String,
    /// Below the horizontal axis.
    pub x_label: String,
    /// Beside the vertical axis.
    pub y_label: String,
    /// In any order. Those that are not finite are left out.
    pub points: Vec<(f64, f64)>,
}

impl Staircase {
    /// The chart as an SVG file.
    pub fn to_svg(&self) -> String {
        self.picture().to_svg()
    }

    /// The chart.
    pub fn picture(&self) -> Picture {
        let mut points = self.points.clone();
        points.retain(|(x, y)| x.is_finite() && y.is_finite());
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let across = Axis::across(points.iter().map(|point| point.0), 0.06, AREA.width);
        let up = Axis::upright(points.iter().map(|point| point.1), 0.08, AREA.height);
        let mut frame = Frame::new(&self.title, AREA, Frame::gutter(&up));
        frame.x_axis(&across, &self.x_label);
        frame.y_axis(&up, &self.y_label);

        let place = |&(x, y): &(f64, f64)| Point::new(frame.x(&across, x), frame.y(&up, y));
        let places: Vec<Point> = points.iter().map(place).collect();
        let ends = places.iter().skip(1).map(|next| next.x).chain([frame.area.right]);
        let treads = places.iter().zip(ends).flat_map(|(at, end)| [*at, Point::new(end, at.y)]);
        frame.add(Item::Shape(Path::lines(treads), Style::stroke(Colour::BLUE, 1.5)));

        let radius = if points.len() <= 50 { 3.5 } else { 2.0 };
        let mut last = Point::new(f64::MIN, f64::MIN);
        for (&(x, y), &at) in points.iter().zip(&places) {
            // A dot that the one before it covers would only thicken the line.
            if (at.x - last.x).hypot(at.y - last.y) >= radius {
                let dot = Item::Shape(Path::circle(at, radius), Style::fill(Colour::BLUE));
                frame.add(Item::Group(format!("{x}, {y}"), vec![dot]));
                last = at;
            }
        }
        frame.picture
    }
}
