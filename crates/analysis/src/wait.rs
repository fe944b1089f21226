//! Who waits for whom, and the pieces into which that falls.
//!
//! A deadlock is a simple cycle of actors, each waiting for the one before it. Such a cycle stays
//! within one strongly connected component and within one biconnected block, so each piece can be
//! studied alone, over an iteration of its own that is often far shorter than the whole net's.

use num_bigint::BigUint;
use tidemill_graph::Digraph;

use crate::balance::Iteration;
use crate::count::gcd;
use crate::queue::{Pattern, Queue};

/// What an actor can lack on a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Want {
    /// The producer waits for the consumer to make room.
    Room,
    /// The consumer waits for the producer's tokens.
    Tokens,
}

/// One actor's dependence on another. Room is just tokens that flow the other way.
#[derive(Clone, Debug)]
pub(crate) struct Wait<'a> {
    pub queue: &'a Queue,
    pub want: Want,
    /// How much there is before anything fires.
    pub initial: BigUint,
}

impl<'a> Wait<'a> {
    /// The wait for the tokens of `queue`.
    pub fn tokens(queue: &'a Queue) -> Self {
        Wait { queue, want: Want::Tokens, initial: queue.initial.into() }
    }

    /// The wait for room on `queue`, were this its capacity.
    pub fn room(queue: &'a Queue, capacity: u128) -> Self {
        Wait { queue, want: Want::Room, initial: (capacity - u128::from(queue.initial)).into() }
    }

    /// The waits that `queue` has as it is written.
    pub fn all(queue: &'a Queue) -> impl Iterator<Item = Self> {
        let room = queue.capacity.map(|capacity| Wait::room(queue, capacity.into()));
        [Wait::tokens(queue)].into_iter().chain(room)
    }

    /// The actor that supplies, and the one that waits.
    pub fn ends(&self) -> (usize, usize) {
        self.oriented(self.queue.from, self.queue.to)
    }

    /// What the one supplies, and what the other takes.
    pub fn patterns(&self) -> (&'a Pattern, &'a Pattern) {
        self.oriented(&self.queue.produce, &self.queue.consume)
    }

    fn oriented<T>(&self, producer: T, consumer: T) -> (T, T) {
        if self.want == Want::Tokens { (producer, consumer) } else { (consumer, producer) }
    }
}

/// Some waits, with their actors numbered afresh.
pub(crate) struct Part<'a> {
    pub waits: Vec<Wait<'a>>,
    /// An arc for each wait.
    pub digraph: Digraph,
    /// Each actor's firings in the least iteration of this part alone.
    pub firings: Vec<BigUint>,
}

impl<'a> Part<'a> {
    pub fn new(waits: Vec<Wait<'a>>, iteration: &Iteration) -> Self {
        let (actors, arcs) = renumber(waits.iter().map(Wait::ends));
        let cycles = |actor: &usize| iteration.cycles[*actor].factor();
        let common = actors.iter().fold(BigUint::ZERO, |common, actor| gcd(cycles(actor), &common));
        let firings = actors.iter().map(|a| cycles(a) / &common * &iteration.phases[*a]).collect();
        Part { waits, digraph: Digraph::new(actors.len(), arcs), firings }
    }

    /// How much passes over a wait in one iteration of this part.
    pub fn flow(&self, wait: usize) -> BigUint {
        self.waits[wait].patterns().0.tokens(&self.firings[self.digraph.arcs()[wait].0])
    }
}

/// The waits that lie on cycles, in groups that no simple cycle leaves.
pub(crate) fn knots(mut waits: Vec<Wait<'_>>) -> Vec<Vec<Wait<'_>>> {
    let (actors, arcs) = renumber(waits.iter().map(Wait::ends));
    let digraph = Digraph::new(actors.len(), arcs);
    let (component, mut arcs) = (digraph.components().of, digraph.arcs().iter());
    waits.retain(|_| arcs.next().is_some_and(|&(from, to)| component[from] == component[to]));
    let blocks = blocks(waits.iter().map(Wait::ends)).into_iter();
    blocks.map(|block| block.into_iter().map(|wait| waits[wait].clone()).collect()).collect()
}

/// The biconnected blocks of an undirected graph, as indices of its edges in order, by Hopcroft
/// and Tarjan's algorithm. A bridge or a self-loop is a block by itself.
pub(crate) fn blocks(edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let (actors, edges) = renumber(edges);
    let mut is_walked = vec![false; edges.len()];
    let digraph = Digraph::undirected(actors.len(), edges);
    let mut depth = vec![None; actors.len()];
    let (mut blocks, mut open, mut walk) = (Vec::new(), Vec::new(), Vec::new());
    for root in 0..actors.len() {
        if depth[root].is_none() {
            depth[root] = Some(0);
            // The arcs left, the least depth reached, and the start of this subtree in `open`.
            walk.push((digraph.leaving(root).iter(), 0, 0));
        }
        while let Some(here) = walk.len().checked_sub(1) {
            let (arcs, low, start) = &mut walk[here];
            let Some(&arc) = arcs.find(|&arc| !is_walked[arc / 2]) else {
                let (low, start) = (*low, *start);
                walk.pop();
                match walk.last_mut() {
                    Some(_) if low + 1 >= here => blocks.push(open.split_off(start)),
                    Some((_, parent_low, _)) => *parent_low = low.min(*parent_low),
                    None => {}
                }
                continue;
            };
            is_walked[arc / 2] = true;
            let next = digraph.arcs()[arc].1;
            match depth[next] {
                Some(above) if above == here => {
                    blocks.push(vec![arc / 2]);
                    continue;
                }
                Some(above) => *low = above.min(*low),
                None => {
                    depth[next] = Some(here + 1);
                    walk.push((digraph.leaving(next).iter(), here + 1, open.len()));
                }
            }
            open.push(arc / 2);
        }
    }
    blocks.iter_mut().for_each(|block| block.sort_unstable());
    blocks.sort_unstable_by_key(|block| block[0]);
    blocks
}

/// The actors at these ends in order, and the same ends by their places in that list.
fn renumber(ends: impl Iterator<Item = (usize, usize)>) -> (Vec<usize>, Vec<(usize, usize)>) {
    let mut ends: Vec<_> = ends.collect();
    let mut actors: Vec<usize> = ends.iter().flat_map(|&(from, to)| [from, to]).collect();
    actors.sort_unstable();
    actors.dedup();
    let place = |actor: usize| actors.partition_point(|&other| other < actor);
    ends.iter_mut().for_each(|(from, to)| (*from, *to) = (place(*from), place(*to)));
    (actors, ends)
}
