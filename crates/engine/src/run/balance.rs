//! Cuts a stage that runs in order into a pipeline, by the measured costs of its nodes.

use std::collections::HashMap;
use std::ops::Range;

use super::line::joins;
use crate::Result;
use crate::machine::{Machine, Setting};
use crate::plan::Pace;

/// What it costs to hand a byte to another core, in seconds.
const BYTE_COST: f64 = 0.04e-9;
/// Each side of a cut must do this many times the work that the cut adds.
const WORTH: f64 = 3.0;
/// More pieces than threads let the threads even out what the cuts could not.
const PIECES_PER_THREAD: f64 = 2.0;

/// The pieces of a machine that has been timed, in order. A cycle is never cut.
pub(super) fn cut<'a>(setting: Setting<'a>, machine: Machine<'a>) -> Result<Vec<Machine<'a>>> {
    let costs = costs(&machine);
    let sums: Vec<f64> = std::iter::once(0.0)
        .chain(costs.iter().scan(0.0, |sum, cost| {
            *sum += cost;
            Some(*sum)
        }))
        .collect();
    let crossings = crossings(setting, &machine);
    let cost = |piece: Range<usize>| sums[piece.end] - sums[piece.start];
    let enough = cost(0..costs.len()) / (PIECES_PER_THREAD * setting.resources.threads() as f64);
    let cycle = |cell: usize| machine.cells[cell].node.cycle;
    let (mut open, mut pieces) = (vec![0..costs.len()], Vec::new());
    while let Some(piece) = open.pop() {
        let sides = |at: usize| (cost(piece.start..at), cost(at..piece.end));
        let is_worth_it = |&at: &usize| {
            let least = sides(at).0.min(sides(at).1);
            (cycle(at).is_none() || cycle(at) != cycle(at - 1))
                && least >= (WORTH * crossings[at]).max(enough / 2.0)
        };
        let slowest = |at: &usize| sides(*at).0.max(sides(*at).1) + crossings[*at];
        let cuts = (piece.start + 1..piece.end).filter(is_worth_it);
        match cuts.min_by(|one, other| slowest(one).total_cmp(&slowest(other))) {
            Some(at) if cost(piece.clone()) > enough => {
                open.extend([at..piece.end, piece.start..at])
            }
            _ => pieces.push(piece),
        }
    }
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

/// The seconds that each node took. A lane's time is shared out as its nodes took it alone.
fn costs(machine: &Machine<'_>) -> Vec<f64> {
    let lanes = machine.cells.chunk_by(|_, next| next.follows).flat_map(|lane| {
        let alone = |cell: &crate::machine::Cell<'_>| cell.own_time.as_secs_f64() + f64::EPSILON;
        let scale = lane[0].lane_time.as_secs_f64() / lane.iter().map(alone).sum::<f64>();
        lane.iter().map(move |cell| alone(cell) * scale)
    });
    lanes.collect()
}

/// For the place before each node, the seconds that a cut there would have added.
fn crossings(setting: Setting<'_>, machine: &Machine<'_>) -> Vec<f64> {
    let network = setting.network;
    let mut changes = vec![0.0; machine.cells.len() + 1];
    for (from, cell) in machine.cells.iter().enumerate() {
        for edge in cell.node.leaving() {
            let to = network.edges[edge].consumer().unwrap_or(usize::MAX);
            let Ok(to) = machine.cells.binary_search_by_key(&to, |cell| cell.id) else { continue };
            let pace = Pace::new(network.produce(edge), &|name| network.greatest(name));
            let tokens = pace.tokens(0, cell.fired - cell.fired_untimed) as f64;
            let cost = tokens * network.edges[edge].ty.bytes().unwrap_or(1) as f64 * BYTE_COST;
            changes[from.min(to) + 1] += cost;
            changes[from.max(to) + 1] -= cost;
        }
    }
    let sums = changes.iter().scan(0.0, |sum, change| {
        *sum += change;
        Some(*sum)
    });
    sums.collect()
}
