//! Points and paths, in pixels. `y` grows downwards.

/// A place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    /// From the left.
    pub x: f64,
    /// From the top.
    pub y: f64,
}

impl Point {
    /// The point at `x` and `y`.
    pub fn new(x: f64, y: f64) -> Self {
        Point { x, y }
    }

    /// This point, moved right and down.
    #[must_use]
    pub fn moved(self, right: f64, down: f64) -> Self {
        Point::new(self.x + right, self.y + down)
    }
}

/// An extent.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// From left to right.
    pub width: f64,
    /// From top to bottom.
    pub height: f64,
}

/// An upright rectangle.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    /// Its least `x`.
    pub left: f64,
    /// Its least `y`.
    pub top: f64,
    /// Its greatest `x`.
    pub right: f64,
    /// Its greatest `y`.
    pub bottom: f64,
}

impl Rect {
    /// The rectangle of this size around `centre`.
    pub fn around(centre: Point, size: Size) -> Self {
        let (left, top) = (centre.x - size.width / 2.0, centre.y - size.height / 2.0);
        Rect { left, top, right: left + size.width, bottom: top + size.height }
    }

    /// Its middle.
    pub fn centre(self) -> Point {
        Point::new(self.left.midpoint(self.right), self.top.midpoint(self.bottom))
    }

    /// From left to right.
    pub fn width(self) -> f64 {
        self.right - self.left
    }

    /// From top to bottom.
    pub fn height(self) -> f64 {
        self.bottom - self.top
    }
}

/// One step of a path.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Segment {
    /// Starts a new stroke.
    Move(Point),
    /// A straight line.
    Line(Point),
    /// A cubic Bézier curve: two control points, then its end.
    Curve(Point, Point, Point),
    /// A straight line back to the start of the stroke.
    Close,
}

/// An outline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path(pub Vec<Segment>);

impl Path {
    /// Straight lines through the points.
    pub fn lines(points: impl IntoIterator<Item = Point>) -> Self {
        let mut points = points.into_iter();
        Path(
            points.next().map(Segment::Move).into_iter().chain(points.map(Segment::Line)).collect(),
        )
    }

    /// The closed shape with these corners.
    pub fn polygon(corners: impl IntoIterator<Item = Point>) -> Self {
        let mut path = Path::lines(corners);
        path.0.push(Segment::Close);
        path
    }

    /// A rectangle whose corners are rounded to `radius`.
    pub fn rect(Rect { left, top, right, bottom }: Rect, radius: f64) -> Self {
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom)];
        let corners = corners.map(|(x, y)| Point::new(x, y));
        if radius == 0.0 {
            return Path::polygon(corners);
        }
        /// How far from its corner a control point lies, for a quarter circle of radius 1.
        const CONTROL: f64 = 0.4477;
        let headings = [(0.0, -1.0), (1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)];
        let mut path = Path::default();
        for (corner, &[arriving, leaving]) in corners.into_iter().zip(headings.array_windows()) {
            let along =
                |(x, y): (f64, f64), by: f64| corner.moved(x * by * radius, y * by * radius);
            let reach = if path.0.is_empty() { Segment::Move } else { Segment::Line };
            path.0.push(reach(along(arriving, -1.0)));
            let controls = (along(arriving, -CONTROL), along(leaving, CONTROL));
            path.0.push(Segment::Curve(controls.0, controls.1, along(leaving, 1.0)));
        }
        path.0.push(Segment::Close);
        path
    }

    /// A circle.
    pub fn circle(centre: Point, radius: f64) -> Self {
        Path::rect(Rect::around(centre, Size { width: 2.0 * radius, height: 2.0 * radius }), radius)
    }
}
