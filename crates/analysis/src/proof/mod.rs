//! The analysis of a wired graph, in the user's own names.

mod deadlock;
mod imbalance;
mod period;
mod places;
mod summary;

use std::collections::BTreeMap;

use num_bigint::BigUint;
use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, Wiring};

use crate::{
    Control, Fault, Iteration, LIVENESS_STEPS, Lowered, MOST_BITS, Reason, Verdict, analyse,
};

/// What [`check`] proved. A verdict is `None` when an earlier step has failed.
#[derive(Clone, Debug, Default)]
pub struct Proof {
    /// Whether the constant rates balance.
    pub consistent: Option<bool>,
    /// Whether every user of a flag fires a whole number of times for each of its values.
    pub period_safe: Option<bool>,
    /// Whether an iteration can complete.
    pub live: Option<Verdict>,
    /// For each node, its firings in one iteration. A value has none, nor has any node of a
    /// graph that does not balance.
    pub repetitions: Vec<Option<BigUint>>,
    /// For each link, the room that it needs. A value edge has none, nor has any link of a graph
    /// that is rejected.
    pub buffers: Vec<Option<Buffer>>,
    /// The settings under which it deadlocks, if it does.
    pub witness: Option<Witness>,
    /// Why it is rejected, or what remains in doubt.
    pub diagnostics: Vec<Diagnostic>,
}

/// The room that one link needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// In tokens, the initial ones included.
    pub tokens: BigUint,
    /// In bytes, if the type fixes a token's size.
    pub bytes: Option<BigUint>,
}

/// One iteration's settings, which replay a deadlock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Witness {
    /// The value of each integer parameter.
    pub params: BTreeMap<Name, u64>,
    /// The values of each flag, in turn.
    pub flags: BTreeMap<Name, Vec<bool>>,
}

/// Proves what can be proved of the streams of `wiring`.
pub fn check(wiring: &Wiring) -> Proof {
    let mut proof = Proof {
        repetitions: vec![None; wiring.nodes.len()],
        buffers: vec![None; wiring.links.len()],
        ..Proof::default()
    };
    let streams = match Lowered::new(wiring) {
        Ok(streams) => streams,
        Err(diagnostics) => return Proof { diagnostics, ..proof },
    };
    let graph = &wiring.graph;
    if let Some(span) = graph.flags().map(|f| f.span).chain(graph.params().map(|p| p.span)).next() {
        let message = "flags and integer parameters are not proved yet";
        return Proof {
            diagnostics: vec![Diagnostic::error("unsupported", message).at(span, "")],
            ..proof
        };
    }
    let analysis = analyse(&streams.net);
    proof.live = analysis.verdict;
    proof.period_safe = analysis.repetitions.is_some().then_some(true);
    proof.consistent = match analysis.fault {
        Some(Fault::TooLarge { .. }) => None,
        _ => Some(analysis.repetitions.is_some()),
    };
    for (&node, firings) in
        streams.nodes.iter().flatten().zip(analysis.repetitions.into_iter().flatten())
    {
        proof.repetitions[node] = Some(firings);
    }
    for (&(link, _), tokens) in streams.links.iter().zip(analysis.bounds.into_iter().flatten()) {
        let (output, input) = wiring.link_ports(link);
        let bytes = output.ty.bytes().or(input.ty.bytes()).map(|size| &tokens * size);
        proof.buffers[link] = Some(Buffer { tokens, bytes });
    }
    proof.witness = (proof.live == Some(Verdict::Deadlock)).then(|| Witness {
        params: wiring.graph.params().map(|param| (param.name.clone(), param.value)).collect(),
        flags: BTreeMap::new(),
    });
    proof.diagnostics.extend(analysis.fault.map(|fault| explain(&streams, None, &[], fault)));
    if proof.live == Some(Verdict::Unknown(Reason::Budget)) {
        let warning = Diagnostic::warning("undecided", "this graph is not proved free of deadlock")
            .note(format!("{}: it may take {LIVENESS_STEPS}", Reason::Budget))
            .help("more initial tokens, or larger capacities, make a loop quicker to decide");
        proof.diagnostics.push(warning);
    }
    proof
}

/// The diagnostic for `fault`, given what was known when it was found.
pub(crate) fn explain(
    lowered: &Lowered<'_>,
    iteration: Option<&Iteration>,
    _controls: &[Control],
    fault: Fault,
) -> Diagnostic {
    let of_rates = |channel: usize, code, what: &str, help: &str| {
        let (name, hop) = (lowered.channel_name(channel), lowered.channel_hop(channel));
        let error = Diagnostic::error(code, what.replace("EDGE", &format!("`{name}`")));
        lowered.trace(&hop, error.at(hop.span, lowered.rates(channel)).help(help))
    };
    match fault {
        Fault::Imbalance(cycle) => imbalance::explain(lowered, cycle),
        Fault::UnsafePeriod(fault) => {
            period::explain(lowered, iteration.expect("periods follow balance"), *fault)
        }
        Fault::Deadlock { cycle, cure } => deadlock::explain(lowered, cycle, cure),
        Fault::Idle { channel } => of_rates(
            channel,
            "inconsistent",
            "only one end of EDGE moves tokens",
            "a rate must be above zero in at least one phase",
        ),
        Fault::MixedPhases { channel } => of_rates(
            channel,
            "unsupported",
            "the phases of EDGE add up to a sum of parameters, not a product",
            "give every phase that is not 0 the same parameters, as in `[p, 0, 2*p]`",
        ),
        Fault::HugeRate { channel } => of_rates(
            channel,
            "too-large",
            "a rate of EDGE can reach 2^64",
            "narrow the ranges of its parameters",
        ),
        Fault::TooLarge { actor } => {
            let node = lowered.node(actor);
            let message = format!("one iteration takes 2^{MOST_BITS} firings or more");
            let error = Diagnostic::error("too-large", message)
                .at(node.span, format!("the counts pass that limit at `{}`", node.name))
                .help("unequal rates multiply along a chain; give them common factors");
            node.trace(error)
        }
    }
}
