//! Cuts a stage that runs in order into a pipeline, by the measured costs of its nodes.

use std::collections::HashMap;
use std::ops::Range;

use super::line::joins;
use crate::Result;
use crate::machine::{Cell, Machine, Setting};
use crate::plan::Pace;

/// What handing a byte to another core costs each side, in seconds.
const BYTE_COST: f64 = 0.01e-9;
/// And a parcel, with its lock and perhaps a wake-up.
const PARCEL_COST: f64 = 1e-6;
/// One more cut must bring the estimated time down to this share.
const GAIN: f64 = 0.96;
/// More pieces than threads let the threads even out what the cuts could not.
const PIECES_PER_THREAD: usize = 2;

/// The pieces of a machine that has been timed, in order. A cycle is never cut.
pub(super) fn cut<'a>(setting: Setting<'a>, machine: Machine<'a>) -> Result<Vec<Machine<'a>>> {
    let pieces = Costs::new(setting, &machine).best_pieces(setting.resources.cores());
    if pieces.len() == 1 {
        return Ok(vec![machine]);
    }

    let Machine { cells, workers, pipes, outlets, shift, .. } = machine;
    let ends = pipes.into_iter().enumerate().filter(|(at, _)| !outlets.contains(at));
    let mut pipes: HashMap<_, _> = ends.map(|(_, pipe)| (pipe.edge, pipe)).collect();
    let mut nodes = cells.into_iter().zip(workers);
    let piece = |piece: Range<usize>| {
        let own: Vec<_> = nodes.by_ref().take(piece.len()).collect();
        let ids: Vec<usize> = own.iter().map(|(cell, _)| cell.id).collect();
        let is_inner = |edge| joins(setting.network, &ids, edge);
        let pipe = |edge| Ok(pipes.remove(&edge).expect("every edge has a consumer's end"));
        let mut machine = Machine::new(setting, own, is_inner, pipe)?;
        machine.shift = shift;
        Ok(machine)
    };
    pieces.into_iter().map(piece).collect()
}

/// Seconds, for the tokens that went by while the lanes were timed.
struct Costs {
    nodes: Vec<Cost>,
    /// For the place before each node and after the last: what a cut adds, if one may be made.
    cuts: Vec<Option<f64>>,
}

/// The nodes of a lane hide each other's delays. So no part of a lane is quicker than its slowest
/// node is alone, and a cut within one may add much.
struct Cost {
    /// Its share of its lane's time, and its time alone.
    share: f64,
    alone: f64,
    lane: usize,
}

impl Costs {
    fn new(setting: Setting<'_>, machine: &Machine<'_>) -> Self {
        let nodes = machine.cells.chunk_by(|_, next| next.follows).flat_map(|lane| {
            let ([first, second], whole) = (lane[0].timed_from, lane[0].lane_time.seconds());
            let scale = (lane[0].fired - second) as f64 / (second - first).max(1) as f64;
            let alone = move |cell: &Cell<'_>| cell.own_time.seconds() * scale + f64::EPSILON;
            let share = whole / lane.iter().map(alone).sum::<f64>();
            lane.iter().map(move |cell| Cost {
                share: alone(cell) * share,
                alone: alone(cell).min(whole),
                lane: lane[0].id,
            })
        });
        let cycle = |at: usize| machine.cells.get(at)?.node.cycle;
        let cuts = crossings(setting, machine).into_iter().enumerate().map(|(at, cost)| {
            (cycle(at).is_none() || cycle(at) != cycle(at.wrapping_sub(1))).then_some(cost)
        });
        Costs { nodes: nodes.collect(), cuts: cuts.collect() }
    }

    /// Halves the costliest piece again and again, and keeps the quickest of those pipelines.
    fn best_pieces(&self, threads: usize) -> Vec<Range<usize>> {
        let whole = 0..self.nodes.len();
        let mut best = (self.growing(whole.clone()).last().unwrap_or(0.0), vec![whole.clone()]);
        let mut pieces = vec![(best.0, whole)];
        while pieces.len() < PIECES_PER_THREAD * threads {
            let halves = pieces
                .iter()
                .enumerate()
                .filter_map(|(at, (cost, piece))| Some((*cost, at, self.halves(piece.clone())?)));
            let Some((_, at, halves)) = halves.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            pieces.splice(at..=at, halves);
            let costs = || pieces.iter().map(|(cost, _)| *cost);
            let time = costs().fold(costs().sum::<f64>() / threads as f64, f64::max);
            if time < GAIN * best.0 {
                best = (time, pieces.iter().map(|(_, piece)| piece.clone()).collect());
            }
        }
        best.1
    }

    /// The two parts of a piece, with their costs, that are most even and add least.
    fn halves(&self, piece: Range<usize>) -> Option<[(f64, Range<usize>); 2]> {
        let ends: Vec<f64> = self.growing(piece.clone().rev()).collect();
        let parts = (piece.start + 1..piece.end).zip(self.growing(piece.clone()));
        let halves = parts.filter_map(|(at, start)| {
            let [before, cut, after] = [piece.start, at, piece.end].map(|at| self.cuts[at]);
            let (start, end) = (start + before? + cut?, ends[piece.end - at - 1] + cut? + after?);
            Some([(start, piece.start..at), (end, at..piece.end)])
        });
        let burden = |[(start, _), (end, _)]: &[(f64, _); 2]| start.max(*end) + start + end;
        halves.min_by(|one, other| burden(one).total_cmp(&burden(other)))
    }

    /// The cost of the first of these nodes, of the first two, and so on.
    fn growing(&self, nodes: impl Iterator<Item = usize>) -> impl Iterator<Item = f64> {
        let (mut before, mut lane, mut sum, mut slowest) = (0.0, usize::MAX, 0.0f64, 0.0f64);
        nodes.map(move |node| {
            let node = &self.nodes[node];
            if std::mem::replace(&mut lane, node.lane) != node.lane {
                (before, sum, slowest) = (before + sum.max(slowest), 0.0, 0.0);
            }
            (sum, slowest) = (sum + node.share, slowest.max(node.alone));
            before + sum.max(slowest)
        })
    }
}

/// For the place before each node, the seconds that a cut there would have added.
fn crossings(setting: Setting<'_>, machine: &Machine<'_>) -> Vec<f64> {
    let network = setting.network;
    let mut changes = vec![0.0; machine.cells.len() + 1];
    for (from, cell) in machine.cells.iter().enumerate() {
        for output in &cell.node.outputs {
            // All its readers share one copy.
            let readers = output.edges.iter().filter_map(|&edge| network.edges[edge].consumer());
            let place = |to| machine.cells.binary_search_by_key(&to, |cell| cell.id).ok();
            let last = readers.filter_map(place).fold(from, usize::max);
            let pace = Pace::new(&output.rate, &|name| network.greatest(name));
            let tokens = pace.tokens(0, cell.fired - cell.timed_from[1]) as f64;
            let parcel = output.edges.iter().map(|&edge| network.edges[edge].parcel).min();
            let each = output.ty.bytes().unwrap_or(1) as f64 * BYTE_COST;
            let cost = tokens * (each + PARCEL_COST / parcel.unwrap_or(u64::MAX) as f64);
            changes[from + 1] += cost;
            changes[last + 1] -= cost;
        }
    }
    let sums = changes.iter().scan(0.0, |sum, change| {
        *sum += change;
        Some(*sum)
    });
    sums.collect()
}
