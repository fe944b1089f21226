//! Who waits for whom, and the pieces into which that falls.
//!
//! A deadlock is a simple cycle of actors, each waiting for the one before it. Such a cycle stays
//! within one strongly connected component and within one biconnected block, so each piece can be
//! studied alone, over an iteration of its own that is often far shorter than the whole net's.

use num_bigint::BigUint;
use tidemill_graph::Digraph;

use crate::queue::{Pattern, Queue};
use crate::{Decision, Iteration, Term, Values};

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
    /// When it is on: what is left of its queue's guard, once some flags have values.
    pub condition: Decision,
}

impl<'a> Wait<'a> {
    /// The wait for the tokens of `queue`.
    pub fn tokens(queue: &'a Queue) -> Self {
        let condition = queue.guard.clone().unwrap_or(Decision::Always(true));
        Wait { queue, want: Want::Tokens, initial: queue.initial.into(), condition }
    }

    /// The wait for room on `queue`, were this its capacity.
    pub fn room(queue: &'a Queue, capacity: BigUint) -> Self {
        Wait { want: Want::Room, initial: capacity - queue.initial, ..Wait::tokens(queue) }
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

    /// The steps that its phases and its condition add to a pass over it.
    pub fn intricacy(&self) -> usize {
        self.queue.size() / 4 + self.condition.size() * self.condition.flags().len()
    }

    fn oriented<T>(&self, producer: T, consumer: T) -> (T, T) {
        if self.want == Want::Tokens { (producer, consumer) } else { (consumer, producer) }
    }
}

/// The values of the parameters that a proof is to cover.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub iteration: &'a Iteration,
    /// The values that the queues have.
    pub values: &'a Values,
    /// Whether those are the only ones. If not, they are the greatest.
    pub is_exact: bool,
}

impl Scope<'_> {
    /// The values that `flag` takes in one iteration of the net. Where dynamic rates decide which
    /// value a firing sees, a deadlock is certain only if the flag never changes, so it takes one.
    pub fn frequency(&self, flag: usize) -> Term {
        if self.iteration.drifts(flag) {
            return Term::one();
        }
        self.narrowed(&self.iteration.frequencies[flag])
    }

    fn narrowed(&self, term: &Term) -> Term {
        if self.is_exact { term.at(self.values).into() } else { term.clone() }
    }
}

/// Some waits, with their actors numbered afresh and an iteration of their own.
///
/// That iteration is the least which holds whole periods of each control, or lies within one
/// period. The first such iteration waits for every value that any later one does.
pub(crate) struct Part<'a> {
    pub waits: Vec<Wait<'a>>,
    /// An arc for each wait.
    pub digraph: Digraph,
    /// Each actor's index in the net.
    pub actors: Vec<usize>,
    /// How often in an iteration of the net all its channels are back where they started.
    pub rounds: Term,
    /// Each actor's cycles of phases in one iteration of this part.
    pub counts: Vec<Term>,
    /// Each actor's firings in that iteration, at the scope's values.
    pub firings: Vec<BigUint>,
}

impl<'a> Part<'a> {
    pub fn new(waits: Vec<Wait<'a>>, scope: Scope<'_>) -> Self {
        Part::aligned(waits, scope, &[])
    }

    /// The part whose iteration also fits the periods of `flags`.
    pub fn aligned(waits: Vec<Wait<'a>>, scope: Scope<'_>, flags: &[usize]) -> Self {
        let Iteration { cycles, phases, .. } = scope.iteration;
        let (actors, arcs) = renumber(waits.iter().map(Wait::ends));
        let cycles: Vec<Term> = actors.iter().map(|&a| scope.narrowed(&cycles[a])).collect();
        let rounds = cycles.iter().fold(0u8.into(), |common, cycles| cycles.gcd(&common));

        let controls = waits.iter().filter_map(|wait| wait.queue.frequency.as_ref());
        let controls = controls.map(|frequency| scope.narrowed(frequency));
        let frequencies: Vec<Term> =
            controls.chain(flags.iter().map(|&f| scope.frequency(f))).collect();
        let mut iterations = rounds.clone();
        while let Some(misfit) =
            frequencies.iter().find(|f| !f.divides(&iterations) && !iterations.divides(f))
        {
            iterations = iterations.gcd(misfit);
        }

        let counts: Vec<Term> = cycles.iter().map(|cycles| cycles / &iterations).collect();
        let firings =
            counts.iter().zip(&actors).map(|(n, &a)| n.at(scope.values) * &phases[a]).collect();
        Part { waits, digraph: Digraph::new(actors.len(), arcs), actors, rounds, counts, firings }
    }

    /// Whether its counts are the same for all values of the parameters.
    pub fn is_uniform(&self) -> bool {
        self.counts.iter().all(|count| count.as_constant().is_some())
    }

    /// How much passes over a wait in one iteration of this part.
    pub fn flow(&self, wait: usize) -> BigUint {
        self.waits[wait].patterns().0.tokens(&self.firings[self.digraph.arcs()[wait].0])
    }
}

/// The waits that may be on and lie on cycles, in groups that no simple cycle leaves.
pub(crate) fn knots(mut waits: Vec<Wait<'_>>) -> Vec<Vec<Wait<'_>>> {
    waits.retain(|wait| wait.condition != Decision::Always(false));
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
