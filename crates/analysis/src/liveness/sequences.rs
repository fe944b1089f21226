//! Every sequence of flag values, in a part whose flags change during its iteration.
//!
//! The search is depth first, and chooses a value only when a firing needs it. The user that is
//! least far into its iteration always goes next, so few values are pending at a time, and
//! histories that lead to the same state are followed only once.

use std::collections::BTreeMap;
use std::rc::Rc;

use num_bigint::BigUint;
use num_traits::ToPrimitive;
use rustc_hash::FxHashSet;

use super::cases::open_flags;
use super::execution::{Execution, Progress};
use super::{Outcome, deadlock};
use crate::count::Meter;
use crate::wait::{Part, Scope};

/// Steps for each number of a state that is kept. This also limits the memory.
const STEPS_TO_KEEP: usize = 12;

/// An actor at an end of a guarded wait.
struct User {
    actor: usize,
    /// Its flags, each with the firings that see one value.
    reads: Vec<(usize, BigUint)>,
}

/// The values chosen so far for each flag.
type Chosen = BTreeMap<usize, Vec<bool>>;

/// A value that has been tried as true, and is yet to be tried as false.
struct Choice {
    flag: usize,
    progress: Rc<Progress>,
    lengths: Vec<usize>,
}

/// Searches `part`, whose iteration must be aligned with its flags.
pub(super) fn search(part: &Part<'_>, scope: Scope<'_>, budget: &mut Meter<'_>) -> Outcome {
    let users = users(part, scope);
    let mut chosen: Chosen = open_flags(&part.waits).into_iter().map(|f| (f, Vec::new())).collect();
    let mut execution = Execution::new(part);
    users.iter().for_each(|user| execution.pause(user.actor));
    let (mut seen, mut choices) = (FxHashSet::default(), Vec::new());
    let size = 2 * part.actors.len() + part.waits.len() + chosen.len();
    loop {
        budget.spend(4 * users.len())?;
        execution.advance(budget)?;
        let paused = users.iter().filter_map(|user| Some((user, execution.paused_at(user.actor)?)));
        let next = paused.min_by(|(a, at_a), (b, at_b)| {
            (*at_a * &part.firings[b.actor]).cmp(&(*at_b * &part.firings[a.actor]))
        });
        if let Some((user, fired)) = next {
            let Some(flag) = user.seen(fired).find(|(f, index)| *index == chosen[f].len()) else {
                let values: BTreeMap<_, _> =
                    user.seen(fired).map(|(f, i)| (f, chosen[&f][i])).collect();
                let changes = user.reads.iter().map(|(_, reads)| (fired / reads + 1u8) * reads);
                let until = changes.fold(part.firings[user.actor].clone(), Ord::min);
                execution.resume(user.actor, until, |flag| values[&flag]);
                continue;
            };
            let (flag, progress) = (flag.0, Rc::new(execution.progress().clone()));
            let pending = pending(&users, &progress, &chosen);
            budget.spend(STEPS_TO_KEEP * size + pending.iter().map(Vec::len).sum::<usize>())?;
            if seen.insert((progress.clone(), pending)) {
                let lengths = chosen.values().map(Vec::len).collect();
                choices.push(Choice { flag, progress, lengths });
                chosen.entry(flag).or_default().push(true);
                continue;
            }
        } else if let Some(cycle) = execution.run(budget)? {
            chosen.retain(|_, values| !values.is_empty());
            return Ok(Some(deadlock(part, cycle, scope, chosen)));
        }
        let Some(Choice { flag, progress, lengths }) = choices.pop() else { return Ok(None) };
        execution.restore(&progress);
        chosen.values_mut().zip(lengths).for_each(|(values, length)| values.truncate(length));
        chosen.entry(flag).or_default().push(false);
    }
}

fn users(part: &Part<'_>, scope: Scope<'_>) -> Vec<User> {
    let users = part.actors.iter().enumerate().map(|(actor, &outside)| {
        let waits = part.digraph.entering(actor).iter().chain(part.digraph.leaving(actor));
        let flags = open_flags(waits.map(|&wait| &part.waits[wait])).into_iter();
        let firings = scope.iteration.firings(outside).at(scope.values);
        let reads = |flag| &firings / scope.frequency(flag).at(scope.values);
        User { actor, reads: flags.map(|flag| (flag, reads(flag))).collect() }
    });
    users.filter(|user| !user.reads.is_empty()).collect()
}

impl User {
    /// Each flag, with the index of the value that the firing after `fired` sees.
    fn seen(&self, fired: &BigUint) -> impl Iterator<Item = (usize, usize)> {
        let index = move |reads: &BigUint| {
            (fired / reads).to_usize().expect("the values are chosen in turn")
        };
        self.reads.iter().map(move |(flag, reads)| (*flag, index(reads)))
    }
}

/// For each flag, the chosen values that some user has yet to act on.
fn pending(users: &[User], progress: &Progress, chosen: &Chosen) -> Vec<Vec<bool>> {
    let mut first = BTreeMap::new();
    for (flag, index) in users.iter().flat_map(|user| user.seen(&progress.limits[user.actor])) {
        first.entry(flag).and_modify(|first| *first = index.min(*first)).or_insert(index);
    }
    chosen.iter().map(|(flag, values)| values[first[flag]..].to_vec()).collect()
}
