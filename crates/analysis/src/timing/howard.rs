//! The cycle with the most length per height, by Howard's policy iteration (Cochet-Terrasson et
//! al., 1998), in whole numbers.
//!
//! Each vertex chooses one arc into it. The steepest cycle of these choices gives a ratio, and at
//! that ratio every vertex has a distance from that cycle. A vertex then chooses again wherever
//! another arc puts it farther. Any new cycle is steeper, and if no choice changes there is none.

use tidemill_graph::Digraph;

use super::{Halt, Pulse};

pub(super) struct Arc {
    pub from: usize,
    pub to: usize,
    pub length: u64,
    pub height: i128,
}

/// A cycle, and its sums.
pub(super) struct Circuit {
    pub arcs: Vec<usize>,
    pub length: i128,
    pub height: i128,
}

struct Policy<'a> {
    arcs: &'a [Arc],
    digraph: Digraph,
    choices: Vec<usize>,
    distances: Vec<i128>,
}

/// The steepest cycle of a strongly connected graph, or else one whose height is not positive.
/// One of those with no length may be missed.
///
/// The first `vertices` arcs must enter a different vertex each: they are the first choices.
pub(super) fn steepest(vertices: usize, arcs: &[Arc], pulse: Pulse<'_>) -> Result<Circuit, Halt> {
    // A distance sums at most `2 * vertices` weights, and a weight is the difference of two
    // products, each of a length or height and the sum of a cycle. So this bounds every number.
    let longest = arcs.iter().map(|arc| arc.length.into()).fold(1, u128::max);
    let highest = arcs.iter().map(|arc| arc.height.unsigned_abs()).fold(1, u128::max);
    let factors = [longest, highest, vertices as u128 + 1, vertices as u128];
    factors.into_iter().try_fold(8, u128::checked_mul).ok_or(Halt::TooLarge)?;

    let digraph = Digraph::new(vertices, arcs.iter().map(|arc| (arc.from, arc.to)));
    let mut policy =
        Policy { arcs, digraph, choices: vec![0; vertices], distances: vec![0; vertices] };
    (0..vertices).for_each(|arc| policy.choices[arcs[arc].to] = arc);
    let mut best = policy.steepest(None);
    // Sweeping each way in turn carries news quickly along a chain, whichever way it points.
    let mut is_forward = true;
    while best.height > 0 {
        pulse()?;
        policy.measure(&best);
        if !policy.improve(&best, is_forward) {
            break;
        }
        (best, is_forward) = (policy.steepest(Some(best)), !is_forward);
    }
    Ok(best)
}

impl Policy<'_> {
    /// The steepest cycle of choices, or `best` if none is steeper.
    fn steepest(&self, mut best: Option<Circuit>) -> Circuit {
        let before = |vertex: usize| self.arcs[self.choices[vertex]].from;
        let mut walks = vec![usize::MAX; self.choices.len()];
        for start in 0..walks.len() {
            let mut vertex = start;
            while walks[vertex] == usize::MAX {
                walks[vertex] = start;
                vertex = before(vertex);
            }
            if walks[vertex] != start {
                continue;
            }
            let back = |&at: &usize| Some(before(at)).filter(|&next| next != vertex);
            let members = std::iter::successors(Some(vertex), back);
            let mut arcs: Vec<usize> = members.map(|member| self.choices[member]).collect();
            arcs.reverse();
            let length = arcs.iter().map(|&arc| i128::from(self.arcs[arc].length)).sum();
            let height = arcs.iter().map(|&arc| self.arcs[arc].height).sum();
            if height <= 0 {
                return Circuit { arcs, length, height };
            }
            if best.as_ref().is_none_or(|best| length * best.height > best.length * height) {
                best = Some(Circuit { arcs, length, height });
            }
        }
        best.expect("every vertex has a choice, so the choices come round")
    }

    /// How far `arc` puts its end, at the ratio of `cycle`.
    fn through(&self, arc: usize, cycle: &Circuit) -> i128 {
        let Arc { from, length, height, .. } = self.arcs[arc];
        self.distances[from] + i128::from(length) * cycle.height - height * cycle.length
    }

    /// Finds all distances from `cycle`. Choices that do not lead back to it are changed to do so.
    fn measure(&mut self, cycle: &Circuit) {
        let root = self.arcs[cycle.arcs[0]].from;
        let (mut reached, mut is_reached) = (vec![root], vec![false; self.choices.len()]);
        (self.distances[root], is_reached[root]) = (0, true);
        let (mut followed, mut searched) = (0, 0);
        while reached.len() < is_reached.len() {
            let is_search = followed == reached.len();
            let next = if is_search { &mut searched } else { &mut followed };
            let vertex = reached[*next];
            *next += 1;
            for &arc in self.digraph.leaving(vertex) {
                let to = self.arcs[arc].to;
                if !is_reached[to] && (is_search || self.choices[to] == arc) {
                    (self.choices[to], self.distances[to]) = (arc, self.through(arc, cycle));
                    is_reached[to] = true;
                    reached.push(to);
                }
            }
        }
    }

    /// Whether any vertex found a better choice.
    fn improve(&mut self, cycle: &Circuit, is_forward: bool) -> bool {
        let (vertices, mut is_changed) = (self.choices.len(), false);
        for step in 0..vertices {
            let vertex = if is_forward { step } else { vertices - 1 - step };
            let mut best = (self.choices[vertex], self.distances[vertex]);
            for &arc in self.digraph.entering(vertex) {
                let distance = self.through(arc, cycle);
                if distance > best.1 {
                    (best, is_changed) = ((arc, distance), true);
                }
            }
            (self.choices[vertex], self.distances[vertex]) = best;
        }
        is_changed
    }
}
