//! Ordering each column so that few edges cross.
//!
//! Sweeps sort each column by the mean row of its vertices' neighbours in the one before it
//! (Sugiyama, Tagawa and Toda, 1981), and then swap neighbours where that helps. That finds only a
//! local optimum, so a graph gets as many fresh starts as its size allows.

use super::Layers;

/// How many vertices may be swept, over all starts.
const BUDGET: usize = 400_000;
const STARTS: usize = 40;
const SWEEPS: usize = 12;

const LEFT: usize = 0;
const RIGHT: usize = 1;

pub(super) fn untangle(layers: &mut Layers) {
    let mut neighbours = vec![[Vec::new(), Vec::new()]; layers.column.len()];
    for &[left, right] in layers.chains.iter().flat_map(|chain| chain.array_windows()) {
        neighbours[left][RIGHT].push(right);
        neighbours[right][LEFT].push(left);
    }
    let size = layers.nodes + layers.chains.iter().map(Vec::len).sum::<usize>();
    let sweeps = (BUDGET / size.max(1)).max(4);
    let mut order = Order { neighbours, columns: Vec::new(), rows: layers.rows() };
    let mut roots: Vec<usize> = (0..layers.nodes).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let mut fewest = usize::MAX;
    for _ in 0..(sweeps / SWEEPS).clamp(1, STARTS) {
        order.start(layers, &roots);
        for sweep in 0..=sweeps.min(SWEEPS) {
            if sweep > 0 {
                order.sweep(if sweep % 2 == 1 { LEFT } else { RIGHT });
            }
            let crossings = order.crossings();
            if crossings < fewest {
                fewest = crossings;
                layers.columns.clone_from(&order.columns);
            }
            if crossings == 0 {
                return;
            }
        }
        random.shuffle(&mut roots);
        order.neighbours.iter_mut().flatten().for_each(|side| random.shuffle(side));
    }
}

struct Order {
    /// For each vertex, its neighbours on each side, once for each edge.
    neighbours: Vec<[Vec<usize>; 2]>,
    columns: Vec<Vec<usize>>,
    rows: Vec<usize>,
}

impl Order {
    /// Fills the columns depth first, which draws a tree without crossings and keeps apart the
    /// parts that no edge joins.
    fn start(&mut self, layers: &Layers, roots: &[usize]) {
        self.columns = vec![Vec::new(); layers.columns.len()];
        let mut seen = vec![false; self.rows.len()];
        let mut pending: Vec<usize> = roots.iter().rev().copied().collect();
        while let Some(vertex) = pending.pop() {
            if !std::mem::replace(&mut seen[vertex], true) {
                let column = &mut self.columns[layers.column[vertex]];
                self.rows[vertex] = column.len();
                column.push(vertex);
                pending.extend(self.neighbours[vertex].iter().flat_map(|side| side.iter().rev()));
            }
        }
    }

    /// Goes through the columns, starting from `side`.
    fn sweep(&mut self, side: usize) {
        let count = self.columns.len();
        let columns = (0..count).map(|step| if side == LEFT { step } else { count - 1 - step });
        columns.clone().for_each(|column| self.sort(column, side));
        columns.for_each(|column| self.swap_neighbours(column));
    }

    /// A vertex with no neighbour on that side keeps its row.
    fn sort(&mut self, column: usize, side: usize) {
        let (mut rows, mut keyed) = (Vec::new(), Vec::new());
        for (row, &vertex) in self.columns[column].iter().enumerate() {
            let neighbours = &self.neighbours[vertex][side];
            if !neighbours.is_empty() {
                let sum: usize = neighbours.iter().map(|&neighbour| self.rows[neighbour]).sum();
                keyed.push((sum as f64 / neighbours.len() as f64, vertex));
                rows.push(row);
            }
        }
        keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (row, (_, vertex)) in rows.into_iter().zip(keyed) {
            (self.columns[column][row], self.rows[vertex]) = (vertex, row);
        }
    }

    fn swap_neighbours(&mut self, column: usize) {
        let last = self.columns[column].len();
        for row in (1..last).chain((1..last).rev()) {
            let (upper, lower) = (self.columns[column][row - 1], self.columns[column][row]);
            let mut gain = 0;
            for (ours, theirs) in self.neighbours[upper].iter().zip(&self.neighbours[lower]) {
                for &our in ours {
                    let compare = |&their: &usize| self.rows[our].cmp(&self.rows[their]) as i64;
                    gain += theirs.iter().map(compare).sum::<i64>();
                }
            }
            if gain > 0 {
                self.columns[column].swap(row - 1, row);
                self.rows.swap(upper, lower);
            }
        }
    }

    /// Counts inversions in a Fenwick tree, as in Barth, Jünger and Mutzel, "Simple and efficient
    /// bilayer cross counting" (2002).
    fn crossings(&self) -> usize {
        let mut crossings = 0;
        for [left, right] in self.columns.array_windows() {
            // Rows count from the bottom here, so that a prefix is all that lies below.
            let mut ends = vec![0; right.len() + 1];
            for &vertex in left {
                let heights =
                    self.neighbours[vertex][RIGHT].iter().map(|&to| right.len() - self.rows[to]);
                for mut at in heights.clone().map(|height| height - 1) {
                    while at > 0 {
                        crossings += ends[at];
                        at &= at - 1;
                    }
                }
                for mut at in heights {
                    while at < ends.len() {
                        ends[at] += 1;
                        at += at & at.wrapping_neg();
                    }
                }
            }
        }
        crossings
    }
}
