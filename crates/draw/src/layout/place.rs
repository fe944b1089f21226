//! Sizes, ports and heights.

use std::collections::BTreeMap;

use super::route::{LOOP_HEIGHT, loop_width, stub};
use super::simplex::{self, Constraint};
use super::{Edge, LABEL_HEIGHT, Layers, PITCH};
use crate::Size;

/// The clear space above and below a node.
const CLEARANCE: f64 = 10.0;

/// Everything about a layout but where its columns stand.
pub(super) struct Placement {
    /// For each node, its size with room for its ports and loops.
    pub sizes: Vec<Size>,
    /// For each node, its loops.
    pub loops: Vec<Vec<usize>>,
    /// For each vertex, the room that it takes around its centre.
    pub rooms: Vec<Room>,
    /// For each edge, how far below the centres of its left and right nodes it meets them.
    pub ports: Vec<[f64; 2]>,
    /// For each vertex, the height of its centre.
    pub heights: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct Room {
    /// To the left and to the right.
    pub beside: [f64; 2],
    pub above: f64,
    pub below: f64,
}

pub(super) fn place(layers: &Layers, nodes: &[Size], edges: &[Edge]) -> Placement {
    let rows = layers.rows();
    let mut placement = Placement {
        sizes: nodes.to_vec(),
        loops: vec![Vec::new(); nodes.len()],
        rooms: vec![Room { beside: [0.0; 2], above: 6.0, below: PITCH - LABEL_HEIGHT }; rows.len()],
        ports: vec![[0.0; 2]; edges.len()],
        heights: Vec::new(),
    };
    // For each node and side, its edges, each after the row in which it goes on.
    let mut sides = vec![[Vec::new(), Vec::new()]; nodes.len()];
    for (index, (edge, chain)) in edges.iter().zip(&layers.chains).enumerate() {
        let [left, .., right] = chain[..] else {
            placement.loops[edge.from].push(index);
            continue;
        };
        sides[left][1].push((rows[chain[1]], index));
        sides[right][0].push((rows[chain[chain.len() - 2]], index));
        if let Some(bearer) = layers.bearer(index).filter(|_| edge.middle > 0.0) {
            let room = &mut placement.rooms[bearer];
            (room.beside, room.above) = ([edge.middle / 2.0 + 2.0; 2], LABEL_HEIGHT);
        }
    }
    for (node, sides) in sides.iter_mut().enumerate() {
        sides.iter_mut().for_each(|ports| ports.sort_unstable());
        placement.fit_node(node, sides, edges);
    }
    placement.heights = placement.straighten(layers, &rows);
    for (node, sides) in sides.iter().enumerate() {
        (0..2).for_each(|side| placement.slide_ports(layers, node, 1 - side, &sides[side]));
    }
    placement
}

impl Placement {
    /// The height of an edge at the vertex `step` of its chain.
    pub fn level(&self, layers: &Layers, edge: usize, step: usize) -> f64 {
        let vertex = layers.chains[edge][step];
        let port = self.ports[edge][usize::from(step > 0)];
        self.heights[vertex] + if vertex < layers.nodes { port } else { 0.0 }
    }

    /// Moves ports along one side of a node, where that spares an edge its bend. The node is the
    /// left `end` of these edges, or the right one.
    fn slide_ports(&mut self, layers: &Layers, node: usize, end: usize, ports: &[(usize, usize)]) {
        let reach = (self.sizes[node].height - PITCH) / 2.0;
        for place in (0..ports.len()).chain((0..ports.len()).rev()) {
            let edge = ports[place].1;
            let beyond = [1, layers.chains[edge].len() - 2][end];
            let wanted = self.level(layers, edge, beyond) - self.heights[node];
            let offset = |&(_, other): &(usize, usize)| self.ports[other][end];
            let least = ports[..place].last().map_or(-reach, |above| offset(above) + PITCH);
            let most = ports.get(place + 1).map_or(reach, |below| offset(below) - PITCH);
            if (least..=most).contains(&wanted) {
                self.ports[edge][end] = wanted;
            }
        }
    }

    fn fit_node(&mut self, node: usize, sides: &[Vec<(usize, usize)>; 2], edges: &[Edge]) {
        let loops = self.loops[node].iter().map(|&edge| &edges[edge]);
        let (size, mut stubs) = (&mut self.sizes[node], [0.0_f64; 2]);
        for (side, ports) in sides.iter().enumerate() {
            let spread = PITCH * (ports.len().max(1) - 1) as f64;
            size.height = size.height.max(spread + PITCH + 1.0);
            for (place, &(_, index)) in ports.iter().enumerate() {
                self.ports[index][1 - side] = (PITCH * place as f64 - spread / 2.0).floor();
                let is_head = edges[index].to == node;
                stubs[side] =
                    stubs[side].max(stub(edges[index].ends[usize::from(is_head)], is_head));
            }
        }
        size.width = size.width.max(loops.clone().map(loop_width).sum());
        let is_labelled = loops.clone().any(|edge| edge.middle > 0.0);
        let crown = if loops.len() == 0 { 0.0 } else { LOOP_HEIGHT };
        self.rooms[node] = Room {
            beside: stubs.map(|stub| size.width / 2.0 + stub),
            above: size.height / 2.0 + crown + if is_labelled { LABEL_HEIGHT } else { CLEARANCE },
            below: size.height / 2.0 + CLEARANCE,
        };
    }

    /// The heights that keep each column's order, and make the edges rise and fall least.
    fn straighten(&self, layers: &Layers, rows: &[usize]) -> Vec<f64> {
        let (block, mut count) = blocks(layers, rows);
        let mut gaps = BTreeMap::new();
        for &[upper, lower] in layers.columns.iter().flat_map(|column| column.array_windows()) {
            let gap = gaps.entry((block[upper], block[lower])).or_insert(0);
            *gap = ((self.rooms[upper].below + self.rooms[lower].above).ceil() as i64).max(*gap);
        }
        let apart = |((from, to), gap)| Constraint { from, to, gap, weight: 0 };
        let mut constraints: Vec<_> = gaps.into_iter().map(apart).collect();
        for (chain, ports) in layers.chains.iter().zip(&self.ports) {
            for ends in chain.array_windows().filter(|&&[left, right]| block[left] != block[right])
            {
                // An extra item lies above both ends and is drawn to both, which costs the
                // difference of their heights.
                let offsets =
                    [0, 1].map(|end| if ends[end] < layers.nodes { ports[end] } else { 0.0 });
                let weight = if chain.len() == 2 { 3 } else { 2 };
                for (&vertex, offset) in ends.iter().zip(offsets) {
                    let gap = (offsets[0].max(offsets[1]) - offset) as i64;
                    constraints.push(Constraint { from: count, to: block[vertex], gap, weight });
                }
                count += 1;
            }
        }
        let heights = simplex::solve(count, constraints);
        block.iter().map(|&block| heights[block] as f64).collect()
    }
}

/// Joins the vertices of a long edge into blocks that stay level, as Brandes and Köpf do in "Fast
/// and simple horizontal coordinate assignment" (2001). Of two pieces that cross, only one can.
/// Gives each vertex's block, and the number of blocks.
fn blocks(layers: &Layers, rows: &[usize]) -> (Vec<usize>, usize) {
    let mut previous = vec![None; rows.len()];
    for &[left, right] in layers.chains.iter().flat_map(|chain| chain.array_windows()) {
        previous[right] = (left.min(right) >= layers.nodes).then_some(left);
    }
    let (mut block, mut count) = (vec![usize::MAX; rows.len()], 0);
    for column in &layers.columns {
        let pieces = column.iter().filter_map(|&vertex| Some((previous[vertex]?, vertex)));
        let pieces: Vec<_> = pieces.collect();
        for piece in longest_rise(&pieces.iter().map(|piece| rows[piece.0]).collect::<Vec<_>>()) {
            block[pieces[piece].1] = block[pieces[piece].0];
        }
        for &vertex in column {
            if block[vertex] == usize::MAX {
                (block[vertex], count) = (count, count + 1);
            }
        }
    }
    (block, count)
}

/// The indices of a longest rising subsequence.
fn longest_rise(values: &[usize]) -> Vec<usize> {
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::new());
    for (index, &value) in values.iter().enumerate() {
        let length = ends.partition_point(|&end| values[end] < value);
        before.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    std::iter::successors(ends.last().copied(), |&index| before[index]).collect()
}
