//! The analysis of a wired graph, in the user's own names.

mod culprits;
mod deadlock;
mod imbalance;
mod period;
mod places;
mod ranges;
mod summary;

use std::collections::BTreeMap;

use num_bigint::BigUint;
use num_traits::ToPrimitive;
use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, Wiring};

use crate::{
    Analysis, Fault, Iteration, Lowered, Method, Reason, Stretch, Term, Verdict, Watch, Witness,
};
use crate::{LIVENESS_STEPS, MOST_BITS};
pub use culprits::Culprit;

/// The most values of one flag that a witness spells out, where a shorter sequence repeats.
const MOST_VALUES: usize = 1 << 16;

/// What [`check`] proved. A verdict is `None` when an earlier step has failed.
#[derive(Clone, Debug, Default)]
pub struct Proof {
    /// Whether the rates that are not dynamic balance.
    pub consistent: Option<bool>,
    /// Whether every user of a flag fires a whole number of times for each of its values.
    pub period_safe: Option<bool>,
    /// Whether an iteration can complete.
    pub live: Option<Verdict>,
    /// For each node, its firings in one iteration. A value has none, nor has any node of a
    /// graph that does not balance.
    pub counts: Vec<Option<Term>>,
    /// The same at the current values of the parameters.
    pub repetitions: Vec<Option<BigUint>>,
    /// For each link, the room that it needs. A value edge has none, nor has any link of a graph
    /// that is rejected.
    pub buffers: Vec<Option<Buffer>>,
    /// The room needed before each hidden gate and after each hidden rejoin, by name.
    pub hidden: Vec<(String, Buffer)>,
    /// The room needed for values of flags and parameters on their way to each user.
    pub waiting: Vec<Waiting>,
    /// How often each method served in the search for a deadlock.
    pub methods: BTreeMap<Method, u64>,
    /// The settings under which it deadlocks, if it does: one iteration's values of every flag.
    pub witness: Option<Witness>,
    /// The cycle that does not balance or that deadlocks, or else the edge at fault, if any.
    pub culprits: Vec<Culprit>,
    /// Why it is rejected, or what remains in doubt.
    pub diagnostics: Vec<Diagnostic>,
}

/// The room that one queue needs, for all values of the parameters and flags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// In tokens, the initial ones included.
    pub tokens: BigUint,
    /// In bytes, if the type fixes a token's size.
    pub bytes: Option<BigUint>,
    /// The tokens that suffice at given values of the parameters, such as `2*p`, if known.
    pub formula: Option<String>,
}

/// Values that have been set, and that one user has yet to take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// The flag or the parameter.
    pub name: Name,
    /// The name of the node, or of the hidden gate or rejoin.
    pub user: Name,
    /// The room for them. Room is claimed when the firing that sets a value starts, and freed
    /// when the first that sees it ends.
    pub buffer: Buffer,
}

/// Proves what can be proved of the streams of `wiring`.
pub fn check(wiring: &Wiring) -> Proof {
    check_watched(wiring, &Watch::default())
}

/// As [`check`], reporting to `watch`. If that stops it, the verdict is unknown, unless a deadlock
/// has been found by then.
pub fn check_watched(wiring: &Wiring, watch: &Watch) -> Proof {
    let mut proof = Proof {
        counts: vec![None; wiring.nodes.len()],
        repetitions: vec![None; wiring.nodes.len()],
        buffers: vec![None; wiring.links.len()],
        ..Proof::default()
    };
    let covered = ranges::check_covered(wiring).map_err(|error| vec![error]);
    let lowered = match covered.and_then(|()| Lowered::new(wiring)) {
        Ok(lowered) => lowered,
        Err(diagnostics) => return Proof { diagnostics, ..proof },
    };
    let mut analysis = Analysis::of_rates(&lowered.net);
    match lowered.check_setters(&analysis) {
        Ok(()) => analysis.complete(&lowered.net, watch),
        Err(error) => proof.diagnostics.push(error),
    }
    proof.diagnostics.extend(explain(&lowered, &analysis).or_else(|| doubt(analysis.verdict?)));

    proof.culprits = culprits::find(&lowered, &analysis);
    proof.live = analysis.verdict;
    proof.consistent = match analysis.fault {
        Some(Fault::Imbalance(_) | Fault::Idle { .. }) => Some(false),
        _ => analysis.iteration.is_some().then_some(true),
    };
    if let (Some(iteration), Some(repetitions)) = (&analysis.iteration, &analysis.repetitions) {
        proof.period_safe = Some(analysis.controls.is_some());
        proof.counts = lowered.actors.iter().map(|&a| Some(iteration.firings(a?))).collect();
        proof.repetitions = lowered.actors.iter().map(|&a| Some(repetitions[a?].clone())).collect();
        if let Some(Fault::Deadlock { witness, .. }) = &analysis.fault {
            proof.witness = Some(spelled_out(&lowered, iteration, witness));
        }
    }
    proof.methods = std::mem::take(&mut analysis.methods);
    let is_dynamic = analysis.verdict == Some(Verdict::Unknown(Reason::DynamicRates));
    if is_dynamic && let Some(flagged) = proved_with_flags(&lowered, watch) {
        (proof.live, proof.methods) = (flagged.verdict, flagged.methods);
        // Its flags are the tokens on the control links, so they need no room of their own.
        (analysis.bounds, analysis.formulas) = (flagged.bounds, flagged.formulas);
    }
    proof.add_buffers(&lowered, analysis);
    proof
}

/// The analysis with control streams as flags, if that proves the graph. A fault there proves
/// nothing, as flags take values that the streams may never have.
fn proved_with_flags(lowered: &Lowered<'_>, watch: &Watch) -> Option<Analysis> {
    let net = lowered.steered_by_flags()?;
    let mut analysis = Analysis::of_rates(&net);
    analysis.complete(&net, watch);
    (analysis.verdict == Some(Verdict::Proved)).then_some(analysis)
}

impl Proof {
    fn add_buffers(&mut self, lowered: &Lowered<'_>, analysis: Analysis) {
        let bounds = analysis.bounds.into_iter().flatten().zip(analysis.formulas);
        for (channel, (tokens, formula)) in bounds.enumerate() {
            let (link, stretch) = lowered.links[channel];
            let (output, input) = lowered.wiring.link_ports(link);
            let bytes = output.ty.bytes().or(input.ty.bytes()).map(|size| &tokens * size);
            let buffer = Buffer { tokens, bytes, formula };
            match stretch {
                Stretch::Main => self.buffers[link] = Some(buffer),
                _ => self.hidden.push((lowered.channel_name(channel), buffer)),
            }
        }
        for (control, tokens) in analysis.controls.into_iter().flatten().zip(analysis.waiting) {
            let size = if control.flag.is_some() { size_of::<bool>() } else { size_of::<u64>() };
            let buffer = Buffer { bytes: Some(&tokens * size), tokens, formula: None };
            let user = lowered.net.name(control.to).clone();
            self.waiting.push(Waiting { name: control.name, user, buffer });
        }
    }
}

/// `witness` with one iteration's values of every flag, unless those are too many.
fn spelled_out(lowered: &Lowered<'_>, iteration: &Iteration, witness: &Witness) -> Witness {
    let flags = lowered.net.flags.iter().zip(&iteration.frequencies).map(|(flag, frequency)| {
        let values = witness.flags.get(&flag.name).map_or(&[true][..], Vec::as_slice);
        let length = frequency.at(&witness.params).to_usize().filter(|&n| n <= MOST_VALUES);
        let values = values.iter().copied().cycle().take(length.unwrap_or(values.len()));
        (flag.name.clone(), values.collect())
    });
    Witness { params: witness.params.clone(), flags: flags.collect() }
}

/// The warning for a search that did not finish.
fn doubt(verdict: Verdict) -> Option<Diagnostic> {
    let warning = Diagnostic::warning("undecided", "this graph is not proved free of deadlock");
    match verdict {
        Verdict::Unknown(Reason::Budget) => Some(
            warning
                .note(format!("{}: it may take {LIVENESS_STEPS}", Reason::Budget))
                .help("more initial tokens, larger capacities or narrower ranges make a loop quicker to decide"),
        ),
        Verdict::Unknown(reason @ Reason::Interrupted) => Some(warning.note(reason.to_string())),
        _ => None,
    }
}

/// The diagnostic for the fault of `analysis`, if it has one.
pub(crate) fn explain(lowered: &Lowered<'_>, analysis: &Analysis) -> Option<Diagnostic> {
    let of_rates = |channel: usize, code, what: &str, help: &str| {
        let (name, hop) = (lowered.channel_name(channel), lowered.channel_hop(channel));
        let error = Diagnostic::error(code, what.replace("EDGE", &format!("`{name}`")));
        lowered.trace(&hop, error.at(hop.span, lowered.rates(channel)).help(help))
    };
    Some(match analysis.fault.clone()? {
        Fault::Imbalance(cycle) => imbalance::explain(lowered, cycle),
        Fault::UnsafePeriod(fault) => {
            period::explain(lowered, analysis.iteration.as_ref()?, *fault)
        }
        Fault::Deadlock { cycle, cure, witness } => deadlock::explain(
            lowered,
            analysis.iteration.as_ref()?,
            analysis.controls.as_ref()?,
            cycle,
            cure.as_deref(),
            &witness,
        ),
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
    })
}
