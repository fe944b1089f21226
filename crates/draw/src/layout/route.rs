//! Standing the columns side by side, and drawing the edges through them.

use super::place::Placement;
use super::{Edge, Layers, Layout, Route};
use crate::{Anchor, Path, Point, Rect, Segment, Size};

const MARGIN: f64 = 12.0;
const HEAD_LENGTH: f64 = 7.5;
const HEAD_WIDTH: f64 = 5.5;
/// From an edge up to the baseline of its labels.
const LIFT: f64 = 3.5;
const LOOP_RADIUS: f64 = 8.0;
pub(super) const LOOP_HEIGHT: f64 = 19.0;

/// How far from its node the label at an end begins.
fn inset(is_head: bool) -> f64 {
    if is_head { HEAD_LENGTH + 0.5 } else { 4.0 }
}

/// How far an edge runs level beside its node, to bear a label of this width.
pub(super) fn stub(label: f64, is_head: bool) -> f64 {
    inset(is_head) + label
}

/// The part of its node's top that a loop takes.
pub(super) fn loop_width(edge: &Edge) -> f64 {
    let beside = LOOP_RADIUS + 4.0 + edge.ends[0].max(edge.ends[1]);
    (2.0 * beside).max(edge.middle) + 6.0
}

pub(super) fn route(layers: &Layers, placement: &Placement, edges: &[Edge]) -> Layout {
    let Placement { sizes, rooms, heights, .. } = placement;
    let vertices = || heights.iter().zip(rooms);
    let top = vertices().map(|(height, room)| height - room.above).fold(0.0, f64::min);
    let bottom = vertices().map(|(height, room)| height + room.below).fold(0.0, f64::max);
    let mut router =
        Router { layers, placement, columns: Vec::new(), shift: (MARGIN / 2.0 - top).ceil() };
    router.stand_columns();

    let nodes: Vec<Rect> = sizes
        .iter()
        .enumerate()
        .map(|(node, &size)| Rect::around(router.centre(node), size))
        .collect();
    let mut routes: Vec<_> =
        edges.iter().enumerate().map(|(i, edge)| router.across(i, edge)).collect();
    for (node, loops) in nodes.iter().zip(&placement.loops) {
        let widths = loops.iter().map(|&edge| loop_width(&edges[edge]));
        let mut left = node.centre().x - widths.clone().sum::<f64>() / 2.0;
        for (&edge, width) in loops.iter().zip(widths) {
            routes[edge] = Some(arch(Point::new(left + width / 2.0, node.top)));
            left += width;
        }
    }
    let width = router.columns.last().map_or(MARGIN, |last| last.sides[1]) + MARGIN;
    let size = Size { width, height: bottom + router.shift + MARGIN / 2.0 };
    Layout { size, nodes, routes: routes.into_iter().flatten().collect() }
}

struct Router<'a> {
    layers: &'a Layers,
    placement: &'a Placement,
    columns: Vec<Column>,
    /// What to add to a height so that nothing lies above the picture.
    shift: f64,
}

struct Column {
    centre: f64,
    /// Left and right.
    sides: [f64; 2],
}

impl Router<'_> {
    /// The further the edges between two columns climb, the more room they get to do it in.
    fn stand_columns(&mut self) {
        let mut climbs = vec![0.0_f64; self.layers.columns.len()];
        for (edge, chain) in self.layers.chains.iter().enumerate() {
            for (step, pair) in chain.windows(2).enumerate() {
                let climb = &mut climbs[self.layers.column[pair[0]]];
                *climb = climb.max((self.level(edge, step) - self.level(edge, step + 1)).abs());
            }
        }
        let mut left = MARGIN;
        for (index, (column, climb)) in self.layers.columns.iter().zip(climbs).enumerate() {
            let rooms = column.iter().map(|&vertex| self.placement.rooms[vertex].beside);
            let reach = |side: usize| rooms.clone().map(|room| room[side]).fold(0.0, f64::max);
            let centre = (left + reach(0)).ceil();
            let right = centre + reach(1);
            self.columns.push(Column { centre, sides: [left, right] });
            let is_between_nodes = self.layers.columns[index..]
                .iter()
                .take(2)
                .all(|column| column.iter().any(|&vertex| vertex < self.layers.nodes));
            let least = if is_between_nodes { 22.0 } else { 8.0 };
            left = right + (5.5 * climb.sqrt()).max(climb / 6.0).clamp(least, 600.0);
        }
    }

    fn centre(&self, vertex: usize) -> Point {
        let x = self.columns[self.layers.column[vertex]].centre;
        Point::new(x, self.placement.heights[vertex] + self.shift)
    }

    /// The height of an edge at the vertex `step` of its chain.
    fn level(&self, edge: usize, step: usize) -> f64 {
        self.placement.level(self.layers, edge, step) + self.shift
    }

    /// The route of an edge between two nodes.
    fn across(&self, index: usize, edge: &Edge) -> Option<Route> {
        let chain = &self.layers.chains[index];
        let is_forward = *chain.first()? == edge.from;
        let (heading, exit) = if is_forward { (1.0, 1) } else { (-1.0, 0) };
        let mut steps: Vec<usize> = (0..chain.len()).collect();
        if !is_forward {
            steps.reverse();
        }
        let port = |step: usize, outwards: f64| {
            let half = self.placement.sizes[chain[step]].width / 2.0;
            Point::new(self.centre(chain[step]).x + outwards * half, self.level(index, step))
        };
        let side = |step: usize, side: usize| {
            Point::new(
                self.columns[self.layers.column[chain[step]]].sides[side],
                self.level(index, step),
            )
        };
        let (tail, tip) = (port(steps[0], heading), port(steps[steps.len() - 1], -heading));
        let mut path = Path::lines([tail]);
        for &[here, next] in steps.array_windows() {
            let (from, to) = (side(here, exit), side(next, 1 - exit));
            if from.y != to.y {
                let bend = (to.x - from.x) / 2.0;
                let curve = Segment::Curve(from.moved(bend, 0.0), to.moved(-bend, 0.0), to);
                path.0.extend([Segment::Line(from), curve]);
            }
        }
        let base = tip.moved(-heading * HEAD_LENGTH, 0.0);
        path.0.push(Segment::Line(base));
        let label = |port: Point, outwards: f64, is_head| {
            let anchor = if outwards > 0.0 { Anchor::Start } else { Anchor::End };
            (port.moved(outwards * inset(is_head), -LIFT), anchor)
        };
        let halfway = Point::new(tail.x.midpoint(tip.x), tail.y.midpoint(tip.y));
        Some(Route {
            path,
            head: [tip, base.moved(0.0, HEAD_WIDTH / 2.0), base.moved(0.0, -HEAD_WIDTH / 2.0)],
            ends: [label(tail, heading, false), label(tip, -heading, true)],
            middle: self.layers.bearer(index).map_or(halfway, |bearer| self.centre(bearer)),
        })
    }
}

/// A loop that stands on `foot`, a point at the top of its node.
fn arch(foot: Point) -> Route {
    let (tail, tip) = (foot.moved(-LOOP_RADIUS, 0.0), foot.moved(LOOP_RADIUS, 0.0));
    // A cubic reaches three quarters of the way to its control points.
    let (leg, control) = (LOOP_RADIUS - LOOP_HEIGHT, -LOOP_HEIGHT - LOOP_RADIUS / 3.0);
    let base = tip.moved(0.0, -HEAD_LENGTH);
    let mut path = Path::lines([tail, tail.moved(0.0, leg)]);
    path.0.push(Segment::Curve(
        tail.moved(0.0, control),
        tip.moved(0.0, control),
        tip.moved(0.0, leg),
    ));
    path.0.push(Segment::Line(base));
    Route {
        path,
        head: [tip, base.moved(HEAD_WIDTH / 2.0, 0.0), base.moved(-HEAD_WIDTH / 2.0, 0.0)],
        ends: [(tail.moved(-3.0, -LIFT), Anchor::End), (tip.moved(4.0, -LIFT), Anchor::Start)],
        middle: foot.moved(0.0, -LOOP_HEIGHT),
    }
}
