//! Layered drawing of directed graphs, from left to right.
//!
//! This follows Gansner, Koutsofios, North and Vo, "A technique for drawing directed graphs"
//! (1993). Cycles are broken and nodes put in columns so that edges are short; an edge gets a
//! vertex in each column that it passes; the columns are ordered for few crossings; and heights
//! are chosen so that edges are as straight as they can be.
//!
//! Labels cannot collide, as each has room of its own. Every end of an edge has its own port, an
//! edge runs level wherever it bears text, and it bends only between columns, where there is none.
//!
//! ```
//! use tidemill_draw::Size;
//! use tidemill_draw::layout::{Edge, Layout};
//!
//! let nodes = [Size { width: 40.0, height: 30.0 }; 2];
//! let layout = Layout::new(&nodes, &[Edge { from: 1, to: 0, ..Edge::default() }]).unwrap();
//! assert!(layout.nodes[1].right < layout.nodes[0].left);
//! assert_eq!(layout.nodes[1].top, layout.nodes[0].top);
//! ```

mod layers;
mod order;
mod place;
mod route;
mod simplex;
#[cfg(test)]
mod tests;

use std::fmt;

use crate::{Anchor, Path, Point, Rect, Size};
use layers::Layers;

/// The height of the room for a label, above its edge.
pub const LABEL_HEIGHT: f64 = 12.0;

/// The distance between two ports of a node, which leaves room for a label.
const PITCH: f64 = LABEL_HEIGHT + 5.0;

/// An edge to be routed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Edge {
    /// The node that it leaves.
    pub from: usize,
    /// The node that it enters.
    pub to: usize,
    /// Whether it is a good one to point backwards, if it lies on a cycle.
    pub feedback: bool,
    /// The widths of the labels at its tail and at its head.
    pub ends: [f64; 2],
    /// The width of the label along it.
    pub middle: f64,
}

/// Where everything goes.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The extent of it all, margins included.
    pub size: Size,
    /// Each node's box, grown if its edges need the room.
    pub nodes: Vec<Rect>,
    /// Each edge's way.
    pub routes: Vec<Route>,
}

/// The way of an edge.
#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    /// From its tail to the base of its arrowhead.
    pub path: Path,
    /// The corners of the arrowhead, the tip first.
    pub head: [Point; 3],
    /// Where to write the labels at its tail and at its head.
    pub ends: [(Point, Anchor); 2],
    /// The point of the path below the middle of its label.
    pub middle: Point,
}

/// A graph past the limits of what can be laid out quickly, and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge {
    count: usize,
    most: usize,
    of: &'static str,
}

impl TooLarge {
    fn check(count: usize, most: usize, of: &'static str) -> Result<(), TooLarge> {
        if count <= most { Ok(()) } else { Err(TooLarge { count, most, of }) }
    }
}

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it has {} {}, and the limit is {}", self.count, self.of, self.most)
    }
}

impl std::error::Error for TooLarge {}

impl Layout {
    /// Lays out nodes of at least these sizes. The same graph always gives the same layout.
    ///
    /// # Panics
    ///
    /// If an edge names a node that is not there.
    pub fn new(nodes: &[Size], edges: &[Edge]) -> Result<Layout, TooLarge> {
        TooLarge::check(nodes.len(), 3000, "nodes")?;
        TooLarge::check(edges.len(), 10_000, "edges")?;
        let mut layers = Layers::new(nodes.len(), edges)?;
        order::untangle(&mut layers);
        Ok(route::route(&layers, &place::place(&layers, nodes, edges), edges))
    }
}
