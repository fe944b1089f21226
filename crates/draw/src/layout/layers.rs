//! Putting nodes in columns, so that every piece of an edge joins two neighbouring ones.

use super::simplex::{self, Constraint};
use super::{Edge, TooLarge};

/// A graph in columns. Its vertices are the nodes, and then the places where edges pass a column.
pub(super) struct Layers {
    pub nodes: usize,
    /// For each vertex, its column.
    pub column: Vec<usize>,
    /// For each column, its vertices from top to bottom.
    pub columns: Vec<Vec<usize>>,
    /// For each edge, its vertices from left to right. A loop has none.
    pub chains: Vec<Vec<usize>>,
}

impl Layers {
    pub fn new(nodes: usize, edges: &[Edge]) -> Result<Layers, TooLarge> {
        let spans = break_cycles(nodes, edges);
        let mut column = assign_columns(nodes, edges, &spans);
        let passes = spans.iter().flatten().map(|&(left, right)| column[right] - column[left] - 1);
        TooLarge::check(passes.sum(), 500_000, "places where an edge passes a column of nodes")?;
        let mut chains = vec![Vec::new(); edges.len()];
        for (chain, span) in chains.iter_mut().zip(spans) {
            let Some((left, right)) = span else { continue };
            let first = column.len();
            column.extend(column[left] + 1..column[right]);
            *chain = [left].into_iter().chain(first..column.len()).chain([right]).collect();
        }
        let mut columns = vec![Vec::new(); column.iter().max().map_or(0, |last| last + 1)];
        column.iter().enumerate().for_each(|(vertex, &at)| columns[at].push(vertex));
        Ok(Layers { nodes, column, columns, chains })
    }

    /// For each vertex, its place in its column.
    pub fn rows(&self) -> Vec<usize> {
        let mut rows = vec![0; self.column.len()];
        for column in &self.columns {
            column.iter().enumerate().for_each(|(row, &vertex)| rows[vertex] = row);
        }
        rows
    }

    /// The vertex that bears an edge's middle label.
    pub fn bearer(&self, edge: usize) -> Option<usize> {
        let chain = &self.chains[edge];
        (chain.len() > 2).then(|| chain[(chain.len() - 1) / 2])
    }
}

/// Each edge's left node and right node; none for a loop. Edges are taken in the order in which
/// they were written, feedback last, and one that would close a cycle is turned round.
fn break_cycles(nodes: usize, edges: &[Edge]) -> Vec<Option<(usize, usize)>> {
    let mut order: Vec<usize> =
        (0..edges.len()).filter(|&e| edges[e].from != edges[e].to).collect();
    order.sort_by_key(|&edge| edges[edge].feedback);
    let mut spans = vec![None; edges.len()];
    let mut successors = vec![Vec::new(); nodes];
    let mut seen_for = vec![usize::MAX; nodes];
    for edge in order {
        let Edge { from, to, .. } = edges[edge];
        let mut pending = vec![to];
        while let Some(node) = pending.pop().filter(|_| seen_for[from] != edge) {
            for &next in &successors[node] {
                if std::mem::replace(&mut seen_for[next], edge) != edge {
                    pending.push(next);
                }
            }
        }
        let (left, right) = if seen_for[from] == edge { (to, from) } else { (from, to) };
        if !successors[left].contains(&right) {
            successors[left].push(right);
        }
        spans[edge] = Some((left, right));
    }
    spans
}

/// Each node's column. Where an edge between neighbours has a label, a column is left for it.
fn assign_columns(nodes: usize, edges: &[Edge], spans: &[Option<(usize, usize)>]) -> Vec<usize> {
    let apart = |&(from, to)| Constraint { from, to, gap: 1, weight: 1 };
    let ranks = simplex::solve(nodes, spans.iter().flatten().map(apart).collect());
    let mut is_labelled = vec![false; nodes];
    for (edge, span) in edges.iter().zip(spans) {
        if let Some((left, right)) = *span {
            is_labelled[ranks[left] as usize] |=
                edge.middle > 0.0 && ranks[right] == ranks[left] + 1;
        }
    }
    let extra = |rank: usize| is_labelled[..rank].iter().filter(|&&is| is).count();
    ranks.iter().map(|&rank| rank as usize + extra(rank as usize)).collect()
}
