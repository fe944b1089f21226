//! The diagnostic for an unsafe period.

use tidemill_graph::Diagnostic;
use tidemill_graph::words::counted;

use crate::{Iteration, Lowered, UnsafePeriod};

pub(super) fn explain(
    lowered: &Lowered<'_>,
    iteration: &Iteration,
    UnsafePeriod { flag, user, channel, phases, least }: UnsafePeriod,
) -> Diagnostic {
    let (name, who) = (&lowered.net.flags[flag].name, lowered.net.name(user));
    let (values, firings) = (&iteration.frequencies[flag], iteration.firings(user));
    let during = if values.divides(&firings) {
        format!("a cycle of {phases} phases")
    } else {
        "a firing".to_owned()
    };
    let message = format!("the flag `{name}` may change in the middle of {during} of `{who}`");
    let hop = lowered.channel_hop(channel);
    let error = Diagnostic::error("unsafe-period", message)
        .at(
            lowered.declaration(name),
            format!("takes {} in an iteration", counted(values, "value")),
        )
        .at(hop.span, format!("`{who}` fires {}", counted(firings, "time")))
        .note("the two ends of this edge would disagree on which tokens pass")
        .help(format!("write `every {least}`, the smallest safe period, or a multiple of it"));
    lowered.trace(&hop, error)
}
