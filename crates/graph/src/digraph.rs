//! Components and paths of a bare directed graph. Nothing here recurses, so depth is no limit.

use std::collections::{HashMap, VecDeque};

/// Numbered vertices, joined by numbered arcs.
///
/// ```
/// let digraph = tidemill_graph::Digraph::new(3, [(2, 1), (1, 2), (1, 0)]);
/// assert_eq!(digraph.components().members, [vec![2, 1], vec![0]]);
/// assert_eq!(digraph.path(2, 0, |_| true), Some(vec![0, 2]));
/// ```
#[derive(Clone, Debug)]
pub struct Digraph {
    arcs: Vec<(usize, usize)>,
    leaving: Incidence,
    entering: Incidence,
}

/// The strongly connected components of a [`Digraph`].
#[derive(Clone, Debug)]
pub struct Components {
    /// The component of each vertex. No arc leads to an earlier component.
    pub of: Vec<usize>,
    /// The vertices of each component.
    pub members: Vec<Vec<usize>>,
}

impl Digraph {
    /// The graph with these arcs, each from its first vertex to its second.
    pub fn new(vertices: usize, arcs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let arcs: Vec<_> = arcs.into_iter().collect();
        let leaving = Incidence::new(vertices, arcs.iter().map(|arc| arc.0));
        let entering = Incidence::new(vertices, arcs.iter().map(|arc| arc.1));
        Digraph { arcs, leaving, entering }
    }

    /// The graph in which pair `i` gives arc `2 * i`, and arc `2 * i + 1` back.
    pub fn undirected(vertices: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        Digraph::new(vertices, pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]))
    }

    /// How many vertices there are.
    pub fn vertices(&self) -> usize {
        self.leaving.starts.len() - 1
    }

    /// The ends of every arc.
    pub fn arcs(&self) -> &[(usize, usize)] {
        &self.arcs
    }

    /// The arcs out of `vertex`, in order.
    pub fn leaving(&self, vertex: usize) -> &[usize] {
        self.leaving.at(vertex)
    }

    /// The arcs into `vertex`, in order.
    pub fn entering(&self, vertex: usize) -> &[usize] {
        self.entering.at(vertex)
    }

    /// The strongly connected components in topological order, by Tarjan's algorithm.
    pub fn components(&self) -> Components {
        const NONE: usize = usize::MAX;
        let vertices = self.vertices();
        let mut found = Components { of: vec![NONE; vertices], members: Vec::new() };
        // A vertex is known by its place on the `open` stack; `low` is the lowest that it reaches.
        let mut low = vec![NONE; vertices];
        let (mut open, mut walk) = (Vec::new(), Vec::new());
        for root in 0..vertices {
            let mut next = Some(root).filter(|&root| low[root] == NONE);
            loop {
                if let Some(vertex) = next.take() {
                    low[vertex] = open.len();
                    walk.push((vertex, open.len(), self.entering(vertex)));
                    open.push(vertex);
                }
                // Walking against the arcs closes producers first, and keeps the order of
                // vertices that nothing joins.
                let Some((vertex, place, arcs)) = walk.last_mut() else { break };
                if let Some((&arc, rest)) = arcs.split_first() {
                    let before = self.arcs[arc].0;
                    if low[before] == NONE {
                        next = Some(before);
                        continue;
                    }
                    if found.of[before] == NONE {
                        low[*vertex] = low[*vertex].min(low[before]);
                    }
                    *arcs = rest;
                    continue;
                }
                if low[*vertex] == *place {
                    let members: Vec<usize> = open.drain(*place..).rev().collect();
                    members.iter().for_each(|&member| found.of[member] = found.members.len());
                    found.members.push(members);
                }
                walk.pop();
            }
        }
        found
    }

    /// The vertices with every arc leading forward, except within a cycle, where those that are
    /// `firm` still do unless they form a cycle of their own.
    pub fn order(&self, firm: impl Fn(usize) -> bool) -> Vec<usize> {
        let cycles = self.components().of;
        let arcs = (0..self.arcs.len()).filter(|&arc| firm(arc)).map(|arc| self.arcs[arc]);
        let mut order = Digraph::new(cycles.len(), arcs).components().members.concat();
        order.sort_by_key(|&vertex| cycles[vertex]);
        order
    }

    /// The arcs of a shortest path through those that are `usable`.
    pub fn path(
        &self,
        from: usize,
        to: usize,
        usable: impl Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        let mut reached_by = HashMap::from([(from, None)]);
        let mut queue = VecDeque::from([from]);
        while !reached_by.contains_key(&to) {
            for &arc in self.leaving(queue.pop_front()?).iter().filter(|&&arc| usable(arc)) {
                reached_by.entry(self.arcs[arc].1).or_insert_with(|| {
                    queue.push_back(self.arcs[arc].1);
                    Some(arc)
                });
            }
        }
        let back = std::iter::successors(reached_by[&to], |&arc| reached_by[&self.arcs[arc].0]);
        let mut path: Vec<usize> = back.collect();
        path.reverse();
        Some(path)
    }

    /// Whether each vertex is among `starts`, or has a path from one.
    pub fn reached(&self, starts: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut reached = vec![false; self.vertices()];
        let mut stack: Vec<usize> = starts.into_iter().collect();
        while let Some(vertex) = stack.pop() {
            if !std::mem::replace(&mut reached[vertex], true) {
                stack.extend(self.leaving(vertex).iter().map(|&arc| self.arcs[arc].1));
            }
        }
        reached
    }
}

/// The arcs at each vertex, in one array.
#[derive(Clone, Debug)]
struct Incidence {
    starts: Vec<usize>,
    arcs: Vec<usize>,
}

impl Incidence {
    fn new(
        vertices: usize,
        ends: impl DoubleEndedIterator<Item = usize> + ExactSizeIterator + Clone,
    ) -> Self {
        let mut starts = vec![0; vertices + 1];
        ends.clone().for_each(|vertex| starts[vertex] += 1);
        (0..vertices).for_each(|vertex| starts[vertex + 1] += starts[vertex]);
        let mut arcs = vec![0; ends.len()];
        for (arc, vertex) in ends.enumerate().rev() {
            starts[vertex] -= 1;
            arcs[starts[vertex]] = arc;
        }
        Incidence { starts, arcs }
    }

    fn at(&self, vertex: usize) -> &[usize] {
        &self.arcs[self.starts[vertex]..self.starts[vertex + 1]]
    }
}
