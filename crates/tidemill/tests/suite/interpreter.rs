//! Actors that hash what they read, and an interpreter of graphs made of them. It moves one token
//! at a time through queues that have no limit, and shares no code with the engine.

use std::collections::VecDeque;

use tidemill::engine::{
    Actor, Batch, Context, Definition, Outputs, Refinement, Result, Token, actor,
};

pub fn hash(tokens: impl IntoIterator<Item = i64>) -> i64 {
    tokens.into_iter().fold(7, |hash, token| (hash * 31 + token) % 1_000_003)
}

fn spread(first: i64, out: &mut [i64]) {
    out.iter_mut().zip(first..).for_each(|(out, token)| *out = token);
}

/// Hashes `takes` tokens and `also` tokens into `gives` tokens.
#[actor("join")]
fn join(
    #[input(rate = takes)] a: &[i64],
    #[input(rate = also)] b: &[i64],
    #[output(rate = gives)] out: &mut [i64],
    takes: usize,
    also: usize,
    gives: usize,
) {
    for ((a, b), out) in a.chunks(takes).zip(b.chunks(also)).zip(out.chunks_mut(gives)) {
        spread(hash(a.iter().chain(b).copied()), out);
    }
}

/// The same, where a guard may turn `b` off.
#[actor("maybe")]
fn maybe(
    #[input(rate = rate)] a: &[i64],
    #[input(rate = rate)] b: Option<&[i64]>,
    #[output(rate = rate)] out: &mut [i64],
    rate: usize,
) {
    for (at, (a, out)) in a.chunks(rate).zip(out.chunks_mut(rate)).enumerate() {
        let b = b.map_or(&[][..], |b| &b[at * rate..][..rate]);
        spread(hash(a.iter().chain(b).copied()), out);
    }
}

/// Hashes `takes` tokens and the `back` before them into `gives` tokens.
#[actor("look")]
fn look(
    #[input(rate = takes, window = back)] a: &[i64],
    #[output(rate = gives)] out: &mut [i64],
    takes: usize,
    gives: usize,
    back: usize,
) {
    for (seen, out) in a.windows(back + takes).step_by(takes).zip(out.chunks_mut(gives)) {
        spread(hash(seen.iter().copied()), out);
    }
}

/// Hashes blocks into as many tokens, the last and short one too.
#[actor("blocks", inputs(a), outputs(out), refine = block_rates)]
fn blocks(#[param(structural)] size: usize) -> Actor {
    let fire = move |_: &Context<'_>, inputs: &mut [Batch]| {
        for block in inputs[0].tokens_mut::<i64>()?.chunks_mut(size) {
            spread(hash(block.iter().copied()), block);
        }
        Ok(Outputs::from([std::mem::take(&mut inputs[0])]))
    };
    Actor::new(move || fire).takes_short_firing()
}

fn block_rates(node: &mut Refinement<'_>) -> Result<()> {
    let rate = node.rate("size")?;
    for port in node.signature.inputs.iter_mut().chain(&mut node.signature.outputs) {
        (port.ty, port.rate) = (i64::token_type(), rate.clone());
    }
    Ok(())
}

pub const PHASES: [[usize; 3]; 2] = [[2, 0, 1], [0, 2, 1]];

/// Hashes in three phases.
#[actor("phased")]
fn phased(
    cx: &Context<'_>,
    #[input(rate = [2, 0, 1])] mut a: &[i64],
    #[output(rate = [0, 2, 1])] mut out: &mut [i64],
) {
    for [takes, gives] in cx.firings().map(|at| PHASES.map(|rates| rates[at as usize % 3])) {
        let taken = a.split_off(..takes).unwrap();
        spread(hash(taken.iter().copied()), out.split_off_mut(..gives).unwrap());
    }
}

/// A running hash.
#[actor("running")]
fn running(#[state] total: &mut i64, #[input] a: &i64) -> i64 {
    *total = hash([*total, *a]);
    *total
}

/// Another, so that a lane has unlike neighbours.
#[actor("trailing")]
fn trailing(#[state] last: &mut i64, #[input] a: &i64) -> i64 {
    hash([std::mem::replace(last, *a), *a])
}

/// Hashes a token with a number.
#[actor("salted")]
fn salted(#[input] a: &i64, salt: i64) -> i64 {
    hash([salt, *a])
}

/// Whether the hash of `takes` tokens, in quarters, is below `odds`.
#[actor("decide")]
fn decide(#[input(rate = takes)] a: &[i64], #[output] out: &mut [bool], takes: usize, odds: i64) {
    for (a, out) in a.chunks(takes).zip(out) {
        *out = hash(a.iter().copied()) / 8 % 4 < odds;
    }
}

pub fn parameter(iteration: i64) -> i64 {
    hash([iteration, iteration]) / 16 % 3 + 1
}

/// A parameter's value for an iteration.
#[actor("choose")]
fn choose(#[input] a: &i64) -> i64 {
    parameter(*a)
}

pub const ACTORS: &[fn() -> Definition] =
    &[JOIN, MAYBE, LOOK, BLOCKS, PHASED, RUNNING, TRAILING, SALTED, DECIDE, CHOOSE];

/// Each of these flags has this value.
pub type Guard = Vec<(usize, bool)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// So many firings, each of which gives the tokens of an iteration.
    Source(i64),
    /// So many single tokens.
    Range(i64),
    Join,
    Maybe,
    Look(usize),
    Blocks,
    Phased,
    Running,
    Trailing,
    /// By the parameter, or else by 5.
    Salted(bool),
    /// With these odds, it sets the next flag once in so many firings.
    Decide(i64, usize),
    Print,
}

pub struct Node {
    pub kind: Kind,
    /// On every port, times the parameter if `is_scaled`.
    pub rate: usize,
    pub is_scaled: bool,
    pub inputs: Vec<Vec<Edge>>,
}

pub struct Edge {
    pub from: usize,
    pub guard: Guard,
    pub initial: usize,
}

/// Every edge carries 6 tokens in an iteration, times the parameter if there is one. So a token's
/// place on any edge says which iteration it is in, and which value of each flag it sees.
pub struct Model {
    pub nodes: Vec<Node>,
    pub has_parameter: bool,
}

#[derive(Default)]
struct Progress {
    /// The place of its next token in, and those of its tokens out that ran code.
    place: usize,
    fired: usize,
    given: Vec<Option<i64>>,
    /// What it has read, after zeros.
    seen: Vec<i64>,
    state: i64,
    /// For each edge in: the places that its gate has looked at, and what has passed.
    queues: Vec<Vec<(usize, VecDeque<i64>)>>,
    /// For a flag, its value at each place.
    values: Vec<bool>,
}

impl Model {
    /// What each node reads, if it prints.
    pub fn interpret(&self) -> Vec<Vec<i64>> {
        let start = |node: &Node| {
            let queue = |edge: &Edge| (0, VecDeque::from(vec![0; edge.initial]));
            let queues =
                node.inputs.iter().map(|edges| edges.iter().map(queue).collect()).collect();
            let back = if let Kind::Look(back) = node.kind { back } else { 0 };
            Progress { queues, seen: vec![0; back], ..Progress::default() }
        };
        let mut all: Vec<Progress> = self.nodes.iter().map(start).collect();
        let parameters = (0..400).flat_map(|i| vec![parameter(i); 6 * parameter(i) as usize]);
        let parameters: Vec<i64> = parameters.collect();
        // Only when nothing else can fire is it known that an input has ended.
        let nodes = || 0..self.nodes.len();
        loop {
            let fired = nodes().filter(|&at| self.fire(at, &mut all, &parameters, false)).count();
            if fired == 0 && !nodes().any(|at| self.fire(at, &mut all, &parameters, true)) {
                return all.into_iter().map(|progress| progress.seen).collect();
            }
        }
    }

    fn holds(&self, guard: &Guard, place: usize, all: &[Progress]) -> Option<bool> {
        let setters =
            || (0..all.len()).filter(|&at| matches!(self.nodes[at].kind, Kind::Decide(..)));
        guard.iter().try_fold(true, |holds, &(flag, value)| {
            Some(holds & (*all[setters().nth(flag)?].values.get(place)? == value))
        })
    }

    fn fire(&self, at: usize, all: &mut [Progress], parameters: &[i64], is_last: bool) -> bool {
        let node = &self.nodes[at];
        for (input, edges) in node.inputs.iter().enumerate() {
            for (index, edge) in edges.iter().enumerate() {
                while let place = all[at].queues[input][index].0
                    && let Some(holds) = self.holds(&edge.guard, place, all)
                    && let Some(token) =
                        if holds { all[edge.from].given.get(place).copied() } else { Some(None) }
                {
                    all[at].queues[input][index].0 += 1;
                    all[at].queues[input][index].1.extend(token);
                }
            }
        }
        let (place, fired) = (all[at].place, all[at].fired);
        let p = if self.has_parameter { parameters.get(place).copied().unwrap_or(1) } else { 1 };
        let rate = node.rate * if node.is_scaled { p as usize } else { 1 };
        let [mut takes, mut gives] = if node.kind == Kind::Phased {
            PHASES.map(|rates| rates[fired % 3])
        } else {
            [rate; 2]
        };

        // For each input, the edge that each of its tokens comes by, unless it is off.
        let mut ways: Vec<Vec<usize>> = Vec::new();
        for (input, edges) in node.inputs.iter().enumerate() {
            let (mut way, mut is_off) = (Vec::new(), false);
            for place in place..place + takes {
                let on: Option<Vec<_>> =
                    edges.iter().map(|e| self.holds(&e.guard, place, all)).collect();
                let Some(on) = on else { break };
                let Some(edge) = on.iter().position(|&on| on) else {
                    is_off = true;
                    break;
                };
                if way.iter().filter(|&&taken| taken == edge).count()
                    == all[at].queues[input][edge].1.len()
                {
                    break;
                }
                way.push(edge);
            }
            if is_last && node.kind == Kind::Blocks && !way.is_empty() {
                (takes, gives) = (way.len(), way.len());
            } else if way.len() < takes && !is_off {
                return false;
            }
            ways.push(way);
        }
        if matches!(node.kind, Kind::Source(count) | Kind::Range(count) if fired as i64 == count) {
            return false;
        }

        let own = &mut all[at];
        let is_dummy = takes > 0
            && ways.iter().take(2 - usize::from(node.kind == Kind::Maybe)).any(Vec::is_empty);
        let mut taken = Vec::new();
        for (way, queues) in ways.iter().zip(&mut own.queues) {
            taken.extend(way.iter().map(|&edge| queues[edge].1.pop_front().unwrap()));
        }
        (own.place, own.fired) = (place + takes, fired + 1);
        if is_dummy {
            own.given.extend(vec![None; gives]);
            return true;
        }
        own.seen.extend(&taken);
        let first = match node.kind {
            Kind::Range(_) => fired as i64,
            Kind::Source(_) => hash([fired as i64]),
            Kind::Look(back) => hash(own.seen[own.seen.len() - back - takes..].iter().copied()),
            Kind::Running | Kind::Trailing => hash([own.state, taken[0]]),
            Kind::Salted(by_parameter) => hash([if by_parameter { p } else { 5 }, taken[0]]),
            _ => hash(taken.iter().copied()),
        };
        own.state = if node.kind == Kind::Trailing { taken[0] } else { first };
        own.given.extend((first..).take(gives).map(Some));
        if let Kind::Decide(odds, period) = node.kind
            && fired % period == 0
        {
            own.values.extend(vec![first / 8 % 4 < odds; takes * period]);
        }
        true
    }
}
