//! The as-soon-as-possible schedule of Bebelis, Fradet, Girault and Lavigueur ("BPDF: a statically
//! analyzable dataflow model with integer and boolean parameters", 2013), with each actor on a
//! processor of its own and each firing in one slot of time.

use std::fmt;

use tidemill_graph::Diagnostic;

use super::Looped;
use super::fold::Folder;
use super::looped::write_power;
use super::precedence::Precedence;
use crate::{Csdf, Term};

/// When one firing happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    /// Counted from 1.
    pub number: u64,
    /// Whether the firing is a dummy.
    pub is_dummy: bool,
}

/// What an actor does in a slot, or in a stretch of them.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// `F`: it fires.
    Fire,
    /// `Φ`: it has a dummy firing.
    Dummy,
    /// `E`: it is idle.
    Idle,
    /// `E^(q-1)`: it is idle for a count of slots and this many more.
    Pause(Term, i64),
}

/// For each actor of `graph`, the slots of its firings in one iteration. A firing comes one slot
/// after the latest of the actor's previous firing, those that made its tokens, and those that set
/// the flag values that it sees. Capacities play no part, and a hidden gate takes no slot.
pub fn slots(graph: &Csdf) -> Result<Vec<Vec<Slot>>, Diagnostic> {
    let precedence = Precedence::new(graph, false)?;
    let Precedence { digraph, needs, firsts } = &precedence;
    let mut numbers = vec![0; digraph.vertices()];
    for firing in precedence.order()? {
        let arcs = digraph.entering(firing).iter().filter(|&&arc| needs[arc].back == 0);
        let latest = arcs.map(|&arc| numbers[digraph.arcs()[arc].0]).fold(0, u64::max);
        let actor = &graph.actors[precedence.locate(firing).0];
        numbers[firing] = latest + u64::from(actor.node.is_some());
    }
    let slots = graph.actors.iter().zip(firsts.windows(2)).map(|(actor, range)| {
        let firings = numbers[range[0]..range[1]].iter().zip(actor.dummy.iter().cycle());
        firings.map(|(&number, &is_dummy)| Slot { number, is_dummy }).collect()
    });
    Ok(slots.collect())
}

/// The slots of an actor that is no gate, written with loops, as in `E (F E)^3 F`.
pub fn activities(slots: &[Slot]) -> Looped<Activity> {
    let (mut folder, mut before) = (Folder::default(), 0);
    for slot in slots {
        if slot.number > before + 1 {
            folder.append(2, slot.number - before - 1);
        }
        folder.append(usize::from(slot.is_dummy), 1);
        before = slot.number;
    }
    let symbols = [Activity::Fire, Activity::Dummy, Activity::Idle];
    folder.looped().flat_map(&|&symbol| Looped::Item(symbols[symbol].clone()))
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Activity::Fire => f.write_str("F"),
            Activity::Dummy => f.write_str("Φ"),
            Activity::Idle => f.write_str("E"),
            Activity::Pause(count, more) => {
                let more = if *more == 0 { String::new() } else { format!("{more:+}") };
                f.write_str("E").and_then(|()| write_power(f, &format!("{count}{more}")))
            }
        }
    }
}
