//! Groups nodes into stages. One task runs a whole stage, so a token passes through all of it on
//! one core.
//!
//! A node without state joins the stage that all its streams come from, if they have no initial
//! token or capacity. Such a stage fires in *rounds*, the least numbers of firings that leave its
//! inner edges empty. Rounds are independent, so threads share them out. All other nodes with small
//! tokens start as one stage, which is cut into a pipeline when their costs have been measured.

use num_integer::Integer;
use tidemill_graph::Rate;

use super::{Kind, Network, Node, Target};

/// No node joins a stage if a round would then move more tokens than this along an edge.
const ROUND_TOKENS: u64 = 1 << 17;

/// So many stages give the threads enough to do as a pipeline, with far fewer queues between them.
const MOST_SHARED: usize = 16;

/// A task is at least so many times as long as what it does again to fill the windows.
pub(super) const OVERLAPS: u64 = 8;

pub(crate) struct Stage {
    /// In the order of the network.
    pub(crate) nodes: Vec<usize>,
    /// Whether its tokens are so small that a task should be many firings.
    pub(crate) is_fine: bool,
    /// Set if several threads can run it at once.
    pub(crate) sharing: Option<Sharing>,
}

#[derive(Clone)]
pub(crate) struct Sharing {
    /// The firings of each of its nodes in a round; 0 for one that follows a dynamic rate.
    pub(crate) round: Vec<u64>,
    /// The fewest and the most rounds in a task.
    pub(crate) least: u64,
    pub(crate) most: u64,
}

impl Stage {
    pub(crate) fn place(&self, node: usize) -> Option<usize> {
        self.nodes.binary_search(&node).ok()
    }

    /// Whether an edge lies within one round of a shared stage.
    pub(crate) fn holds(&self, network: &Network, edge: usize) -> bool {
        let to = network.edges[edge].consumer().and_then(|to| self.place(to));
        to.is_some_and(|place| place > 0)
    }

    /// The firing at which each node of a shared stage must start, so that all windows are full
    /// from this round on.
    pub(crate) fn starts(&self, network: &Network, round: u64, starts: &mut Vec<u64>) {
        let firings = self.sharing.iter().flat_map(|sharing| &sharing.round);
        starts.clear();
        starts.extend(firings.map(|firings| firings.saturating_mul(round)));
        for (place, &node) in self.nodes.iter().enumerate().skip(1).rev() {
            for (_, edge) in network.nodes[node].streams() {
                let (Some(from), Some((produce, consume))) =
                    (self.place(network.edges[edge].from.0), constant_rates(network, edge))
                else {
                    continue;
                };
                let first = starts[place].saturating_mul(consume);
                let first = first.saturating_sub(network.window(edge)) / produce;
                starts[from] = starts[from].min(first);
            }
        }
    }

    /// The firings that the first node of a shared stage does again, to fill the windows.
    pub(crate) fn overlap(&self, network: &Network) -> u64 {
        self.sharing.as_ref().map_or(0, |sharing| {
            let mut starts = Vec::new();
            // A round so far in that no window reaches the start, and no count the end of its range.
            let rounds = self.nodes.iter().zip(&sharing.round);
            let tokens = rounds.map(|(&node, n)| n.saturating_mul(widest(&network.nodes[node])));
            let far = (1 << 62) / tokens.fold(1, u64::max);
            self.starts(network, far, &mut starts);
            sharing.round[0] * far - starts[0]
        })
    }

    /// The tokens that one round of a shared stage moves along an edge that enters or leaves it.
    /// A dynamic rate counts as one for each firing of the first node.
    pub(crate) fn tokens(&self, network: &Network, edge: usize, enters: bool) -> u64 {
        let round = self.sharing.as_ref().map_or(&[][..], |sharing| &sharing.round);
        let (firings, rate) = match self.place(network.edges[edge].from.0).filter(|_| !enters) {
            Some(from) => (round[from], network.produce(edge)),
            None => (round[0], network.consume(edge)),
        };
        let firings = if firings == 0 { round[0] } else { firings };
        firings.saturating_mul(rate.as_constant().unwrap_or(1))
    }
}

/// A shared stage as it grows.
struct Draft {
    nodes: Vec<usize>,
    round: Vec<u64>,
    is_fine: bool,
    /// Whether every node fires once in a round, on just those tokens.
    is_even: bool,
    /// The most tokens that a round moves along an edge.
    widest: u64,
}

impl Draft {
    /// About the most bytes that its least task moves along an edge.
    fn bytes(&self, network: &Network) -> u64 {
        let nodes = || self.nodes.iter().map(|&node| &network.nodes[node]);
        let edges = || nodes().flat_map(|node| node.entering().chain(node.leaving()));
        let window =
            nodes().flat_map(|node| node.entering()).map(|edge| network.window(edge)).max();
        let tokens = match window.unwrap_or(0) {
            0 => self.widest,
            window => window.max(self.widest).saturating_mul(OVERLAPS),
        };
        let size = edges().filter_map(|edge| network.edges[edge].ty.bytes()).fold(1, usize::max);
        tokens.saturating_mul(size as u64)
    }
}

/// A stage of small tokens is shared only if its least task takes no more bytes than `task_bytes`.
pub(super) fn group(network: &Network, task_bytes: u64) -> Vec<Stage> {
    let mut drafts: Vec<Draft> = Vec::new();
    // For each node: its draft, its place there, and the dynamic output that it follows.
    let mut homes: Vec<Option<Home>> = vec![None; network.nodes.len()];
    for (at, node) in network.nodes.iter().enumerate().filter(|(_, node)| is_pure(node)) {
        homes[at] = join(network, at, &homes, &mut drafts).or_else(|| {
            let is_even = is_simple(node);
            (is_even || node.is_fine && is_free(network, node)).then(|| {
                let (is_fine, widest) = (node.is_fine, widest(node));
                drafts.push(Draft { nodes: vec![at], round: vec![1], is_fine, is_even, widest });
                Home { draft: drafts.len() - 1, place: 0, after: None }
            })
        });
    }

    // Where it is not known what is needed, an error must wait its turn, which takes order.
    let is_dynamic = network.is_dynamic();
    let is_worth_it = |draft: &Draft| {
        let mut nodes = draft.nodes.iter().map(|&node| &network.nodes[node]);
        let is_all = draft.nodes.len() == network.nodes.len();
        nodes.clone().all(|node| is_free(network, node) && !sets_values(network, node))
            && !(is_dynamic && nodes.clone().any(|node| node.actor.may_fail))
            && network.nodes[draft.nodes[0]].limit > 1
            && (is_all || nodes.any(|node| !node.actor.is_light))
    };
    drafts
        .retain(|draft| !draft.is_fine || is_worth_it(draft) && draft.bytes(network) <= task_bytes);
    if drafts.iter().filter(|draft| draft.is_fine).count() > MOST_SHARED {
        drafts.retain(|draft| !draft.is_fine);
    }
    let mut is_shared = vec![false; network.nodes.len()];
    drafts.iter().flat_map(|draft| &draft.nodes).for_each(|&node| is_shared[node] = true);
    let shared = drafts.into_iter().map(|Draft { nodes, round, is_fine, .. }| Stage {
        nodes,
        is_fine,
        sharing: Some(Sharing { round, least: 1, most: 1 }),
    });
    let others = (0..network.nodes.len()).filter(|&node| !is_shared[node]);
    let (fine, coarse): (Vec<_>, Vec<_>) = others.partition(|&node| network.nodes[node].is_fine);
    let alone = |nodes: Vec<usize>, is_fine| Stage { nodes, is_fine, sharing: None };
    let mut stages: Vec<Stage> = (coarse.into_iter().map(|node| alone(vec![node], false)))
        .chain((!fine.is_empty()).then(|| alone(fine, true)))
        .chain(shared)
        .collect();
    stages.sort_by_key(|stage| stage.nodes[0]);
    stages
}

#[derive(Clone, Copy, PartialEq)]
struct Home {
    draft: usize,
    place: usize,
    after: Option<(usize, usize)>,
}

/// Adds a node to the draft that all its streams come from, if it fits there.
fn join(
    network: &Network,
    at: usize,
    homes: &[Option<Home>],
    drafts: &mut [Draft],
) -> Option<Home> {
    let node = &network.nodes[at];
    let mut sources = node.streams().map(|(_, edge)| {
        let (from, is_dynamic) =
            (network.edges[edge].from, *network.produce(edge) == Rate::Dynamic);
        let home = homes[from.0].filter(|_| network.edges[edge].is_bare())?;
        let is_open = is_unlimited(network, &network.nodes[from.0]);
        is_open.then_some((home.draft, if is_dynamic { Some(from) } else { home.after }))
    });
    let (index, after) = sources.next()??;
    if !sources.all(|source| source == Some((index, after))) || !is_unlimited(network, node) {
        return None;
    }
    let draft = &mut drafts[index];
    let are_equal = |(_, edge)| network.produce(edge) == network.consume(edge);
    let is_even =
        draft.is_even && after.is_none() && is_simple(node) && node.streams().all(are_equal);
    let head = &network.nodes[draft.nodes[0]];
    let may_differ =
        draft.is_fine && node.is_fine && is_free(network, node) && is_free(network, head);
    // A node that must stay on one thread is not to hold back those before it.
    let is_hindrance = !is_free(network, node) || sets_values(network, node);
    if !is_even && !may_differ || draft.is_fine && node.is_fine && is_hindrance {
        return None;
    }
    let firings = if let Some((from, _)) = after {
        let is_uneven = network.nodes[from].outputs.iter().all(|out| out.rate == Rate::Dynamic);
        let is_single = |rate: &Rate| matches!(rate.as_constant(), Some(1) | None);
        let fits = is_simple(node)
            && !node.actor.counts_firings
            && node.actor.extent.is_none()
            && node.rates().all(is_single);
        (is_uneven && fits).then_some(0)?
    } else {
        let (_, edge) = node.streams().next()?;
        let (produce, consume) = constant_rates(network, edge)?;
        let tokens = draft.round[homes[network.edges[edge].from.0]?.place].checked_mul(produce)?;
        let scale = consume / tokens.gcd(&consume);
        let firings = tokens.checked_mul(scale)? / consume;
        let widest = draft.widest.checked_mul(scale)?.max(firings.checked_mul(widest(node))?);
        // A flag's period need not hold a longer round.
        if widest > draft.widest.max(ROUND_TOKENS) || scale > 1 && head.led_by.is_some() {
            return None;
        }
        draft.round.iter_mut().for_each(|firings| *firings *= scale);
        draft.widest = widest;
        firings
    };
    draft.nodes.push(at);
    draft.round.push(firings);
    draft.is_fine &= node.is_fine;
    draft.is_even = is_even;
    Some(Home { draft: index, place: draft.nodes.len() - 1, after })
}

/// Whether each of its firings can be done apart from the others.
fn is_pure(node: &Node) -> bool {
    let is_known = |rate: &Rate| rate.as_constant().is_some_and(|tokens| tokens > 0);
    node.kind == Kind::Library
        && !node.actor.has_state
        && !node.may_stop()
        && node.controls.is_empty()
        && node.inputs.iter().all(|input| is_known(&input.rate))
        && node.outputs.iter().all(|out| is_known(&out.rate) || out.rate == Rate::Dynamic)
}

/// Whether a firing reads just the tokens that it takes, and always as many.
fn is_simple(node: &Node) -> bool {
    !node.actor.takes_short && node.actor.windows.iter().all(|&window| window == 0)
}

/// Whether nothing keeps it from firing far ahead of its readers.
fn is_free(network: &Network, node: &Node) -> bool {
    node.cycle.is_none() && is_unlimited(network, node)
}

fn is_unlimited(network: &Network, node: &Node) -> bool {
    node.entering().chain(node.leaving()).all(|edge| network.edges[edge].stated.is_none())
}

fn sets_values(network: &Network, node: &Node) -> bool {
    node.leaving().any(|edge| match network.edges[edge].to {
        Target::Input(to, _) => network.nodes[to].kind == Kind::Relay,
        Target::Control(..) => true,
        Target::Kept(_) => false,
    })
}

fn widest(node: &Node) -> u64 {
    node.rates().filter_map(Rate::as_constant).fold(1, u64::max)
}

pub(super) fn constant_rates(network: &Network, edge: usize) -> Option<(u64, u64)> {
    network.produce(edge).as_constant().zip(network.consume(edge).as_constant())
}
