//! Tells the report what a region did.

use std::collections::HashMap;

use tidemill_graph::{Diagnostic, ParameterKind};

use super::bind::actor_name;
use super::board::Standing;
use super::line::Line;
use super::report::{Fill, Origin};
use super::schedule::{Runner, Schedule};
use super::{Note, Site};
use crate::plan::{Edge, Network, OutputId, Plan, Stage, Target, explain, needed};
use crate::{Batch, Extent, Result};

/// Returns the tokens of the outputs that the region keeps, unless it has failed.
pub(super) fn close(
    mut schedule: Schedule<'_>,
    plan: &Plan,
) -> Result<HashMap<OutputId, Vec<Batch>>> {
    let (setting, network, is_ok) = (schedule.setting, &plan.network, schedule.error.is_none());
    let (graph, run) = (setting.graph, setting.run);
    graph.observer(run).inspect(|observer| observer.advance(schedule.board.advance));
    // Beside a dynamic rate a source may have read ahead, by an amount that depends on timing.
    // Only what was used is reported.
    let mut fired: Vec<u64> = schedule.board.nodes.iter().map(|node| node.fired).collect();
    if is_ok && network.is_dynamic() {
        fired = needed(network, &fired);
    }
    let counts = with_dummies(network, &schedule.board.nodes, fired);
    for (node, (count, dummies)) in network.nodes.iter().zip(counts) {
        for site in node.members.iter().map(|&member| graph.site(run, member)) {
            let origin = (site.is_value() && is_ok).then_some(Origin::Computed);
            site.note(Note::Fired { node: site.name(), count, dummies, origin });
            if is_ok {
                run.retract(site.address(count), site.address(u64::MAX));
            }
            let is_cut_short = run.options.iterations.is_some() || run.claims.is_cut_off();
            if is_ok && !is_cut_short && node.is_source() {
                warn_of_unused_input(site, node.actor.extent.as_ref(), count);
            }
        }
    }
    if let Some(first) = network.nodes.first().filter(|_| graph.scope.depth() == 0) {
        let text = if run.options.explain { describe(&schedule, plan) } else { String::new() };
        graph.site(run, first.site).note(Note::Planned { text, fills: fills(&schedule) });
    }
    if let Some((error, _)) = schedule.error {
        return Err(error);
    }
    let lines = network.edges.iter().zip(&mut schedule.board.lines);
    let kept = lines.filter_map(|(edge, line)| match edge.to {
        Target::Kept(output) => Some((output, line.queue.drain().collect())),
        _ => None,
    });
    Ok(kept.collect())
}

/// The firings of each node, and the dummies among them. A node that is led by its tokens has had
/// as many as their producer's would have fed.
fn with_dummies(network: &Network, nodes: &[Standing], fired: Vec<u64>) -> Vec<(u64, u64)> {
    let mut counts: Vec<(u64, u64)> = Vec::new();
    for ((node, standing), fired) in network.nodes.iter().zip(nodes).zip(fired) {
        let leader = node.streams().find(|&(input, _)| Some(input) == node.led_by);
        let all = leader.and_then(|(_, edge)| {
            let tokens = counts[network.edges[edge].from.0].0;
            let tokens = tokens.checked_mul(network.produce(edge).as_constant()?)?;
            tokens.checked_div(network.consume(edge).as_constant()?)
        });
        let all = all.map_or(fired, |all| all.max(fired));
        counts.push((all, all.saturating_sub(standing.real.min(fired))));
    }
    counts
}

fn fills(schedule: &Schedule<'_>) -> Vec<Fill> {
    let lines = &schedule.board.lines;
    let mut peaks: Vec<u64> = lines.iter().map(|line| line.peak).collect();
    for stage in &schedule.stages {
        let Runner::Serial(serial) = stage else { continue };
        for pipe in serial.machine.iter().flat_map(|machine| &machine.pipes) {
            peaks[pipe.edge] = peaks[pipe.edge].max(pipe.peak);
        }
    }
    let network = schedule.setting.network;
    let is_shared = |node: usize| matches!(&schedule.stages[schedule.board.nodes[node].stage], Runner::Shared(s) if s.follows(node));
    let edges = network.edges.iter().zip(lines).zip(peaks);
    // What lies within a lane or a shared stage is no queue.
    let queues = edges.filter(|((edge, _), _)| {
        edge.consumer().is_some_and(|to| !is_shared(to) && !network.nodes[to].is_relay())
    });
    let fill = |((edge, line), peak): ((&Edge, &Line), u64)| Fill {
        edge: edge.name.clone(),
        peak,
        room: line.capacity,
    };
    queues.map(fill).collect()
}

fn describe(schedule: &Schedule<'_>, plan: &Plan) -> String {
    let standings = &schedule.board.nodes;
    let mut members = vec![Vec::new(); schedule.stages.len()];
    (0..standings.len()).for_each(|node| members[standings[node].stage].push(node));
    let stages = members.into_iter().enumerate().map(|(at, nodes)| {
        let sharing = plan.stages.get(at).and_then(|stage| stage.sharing.clone());
        let is_fine = nodes.iter().all(|&node| plan.network.nodes[node].is_fine);
        (Stage { nodes, is_fine, sharing }, schedule.busy[at].as_secs_f64())
    });
    let mut stages: Vec<_> = stages.collect();
    stages.sort_by_key(|(stage, _)| stage.nodes[0]);
    let room: Vec<u64> = schedule.board.lines.iter().map(|line| line.capacity).collect();
    explain(&plan.network, &stages, &room)
}

fn warn_of_unused_input(site: Site<'_>, extent: Option<&Extent>, fired: u64) {
    let parameters = actor_name(site.wired())
        .map_or(&[][..], |actor| &site.run.registry.definition(actor).declaration.parameters);
    let reads_file = parameters.iter().any(|parameter| parameter.kind == ParameterKind::Input);
    let Some(total) = extent.and_then(Extent::count).filter(|&all| reads_file && all > fired)
    else {
        return;
    };
    let noun = if matches!(extent, Some(Extent::Items(_))) { "items" } else { "tokens" };
    let message = format!("`{}` left {} of its {total} {noun} unused", site.name(), total - fired);
    let mut warning = Diagnostic::warning("unused-input", message);
    if let Some(Extent::Items(items)) = extent {
        warning = warning.note(format!("the first of them is {}", items[fired as usize]));
    }
    site.note(Note::Problem(site.point(warning, "its readers finished first".into())));
}
