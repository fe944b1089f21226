//! Period safety (Bebelis, Fradet, Girault and Lavigueur, 2013, definition 5), and the waits for
//! values that follow from it.
//!
//! A guarded channel is back at its initial tokens after each value only if both its ends fire a
//! whole number of times for that value, and go through whole cycles of their rates.

use tidemill_expr::Name;
use tidemill_graph::Rate;

use crate::{Fault, Guard, Iteration, Net, Term};

/// The values that one actor passes to another: a flag's, or an integer parameter's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    /// The name of the flag or the parameter.
    pub name: Name,
    /// The flag, unless it is a parameter.
    pub flag: Option<usize>,
    /// The actor that sets it.
    pub from: usize,
    /// Another actor, which waits for each value.
    pub to: usize,
    /// The setter's firings for each value. The first of them gives it.
    pub period: Term,
    /// The user's firings for each value. The first of them takes it.
    pub reads: Term,
}

/// A flag that changes while one of its users is under way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnsafePeriod {
    /// The flag.
    pub flag: usize,
    /// The user.
    pub user: usize,
    /// A channel of that user whose guard names the flag.
    pub channel: usize,
    /// The firings in one cycle of the user's rate on that channel.
    pub phases: usize,
    /// The least safe period. Its multiples are the others.
    pub least: Term,
}

/// The controls of a net whose periods are safe: those of each flag, then of each parameter.
pub(crate) fn controls(net: &Net, iteration: &Iteration) -> Result<Vec<Control>, Fault> {
    if let Some(fault) = find_unsafe(net, iteration) {
        return Err(Fault::UnsafePeriod(Box::new(fault)));
    }
    let mut controls = Vec::new();
    for (index, (flag, users)) in net.flags.iter().zip(net.users()).enumerate() {
        let waits = |&user: &usize| user != flag.modifier && !iteration.is_adrift(user, index);
        controls.extend(users.into_iter().filter(waits).map(|to| Control {
            name: flag.name.clone(),
            flag: Some(index),
            from: flag.modifier,
            to,
            period: flag.period.clone(),
            reads: iteration.firings_per_value(to, index),
        }));
    }
    let of_flags = controls.len();
    for (name, param) in &net.params {
        let Some(from) = param.setter else { continue };
        // A user that counts its firings up to the parameter needs its value too.
        let counting = controls[..of_flags].iter().filter(|c| c.reads.params().any(|p| p == name));
        let mut readers = param.readers.clone();
        readers.extend(counting.map(|control| control.to));
        controls.extend(readers.into_iter().filter(|&reader| reader != from).map(|to| Control {
            name: name.clone(),
            flag: None,
            from,
            to,
            period: iteration.firings(from),
            reads: iteration.firings(to),
        }));
    }
    Ok(controls)
}

fn find_unsafe(net: &Net, iteration: &Iteration) -> Option<UnsafePeriod> {
    let uses = || {
        net.channels.iter().zip(&net.guards).enumerate().flat_map(|(index, (channel, guard))| {
            let ends = [(channel.from, &channel.produce), (channel.to, &channel.consume)];
            let flags = guard.iter().flat_map(Guard::flags);
            flags.flat_map(move |&flag| ends.map(|(user, rate)| (flag, index, user, cycle(rate))))
        })
    };
    let rounds = |user: usize, phases: usize| &iteration.firings(user) / &phases.into();
    let (flag, channel, user, phases) = uses().find(|&(flag, _, user, phases)| {
        !iteration.is_adrift(user, flag)
            && !iteration.frequencies[flag].divides(&rounds(user, phases))
    })?;
    // Users that the flag alone joins to its modifier follow any period.
    let modifier = net.flags[flag].modifier;
    let joined = uses().filter(|&(other, _, user, _)| {
        other == flag && iteration.groups[user] == iteration.groups[modifier]
    });
    let firings = iteration.firings(modifier);
    let most = joined.fold(firings.clone(), |most, (.., user, n)| most.gcd(&rounds(user, n)));
    Some(UnsafePeriod { flag, user, channel, phases, least: &firings / &most })
}

/// The firings after which `rate` repeats, which for `[1, 2, 1, 2]` is 2.
fn cycle(rate: &Rate) -> usize {
    let phases = rate.phases().unwrap_or_default();
    let repeats =
        |&n: &usize| phases.len().is_multiple_of(n) && phases[n..] == phases[..phases.len() - n];
    (1..=phases.len()).find(repeats).unwrap_or(1)
}
