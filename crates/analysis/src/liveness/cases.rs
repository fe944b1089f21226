//! Flags whose values need not be followed one by one.

use std::collections::BTreeMap;

use super::{Case, Finding, Method};
use crate::Decision;
use crate::wait::{Part, Scope, Wait};

/// The flags that still decide whether any of `waits` is on, in order.
pub(super) fn open_flags<'a, 'q: 'a>(waits: impl IntoIterator<Item = &'a Wait<'q>>) -> Vec<usize> {
    let mut flags: Vec<usize> = waits.into_iter().flat_map(|w| w.condition.flags()).collect();
    flags.sort_unstable();
    flags.dedup();
    flags
}

/// Gives every flag that has a worst value that value, or else splits on one of `suspects`.
///
/// A split is sound only if the flag's frequency divides the count of every actor. In
/// `B -> C when b`, `C -[1:2]-> X -[2:1]-> D`, `D -> B when !b`, one firing of `X` spans two
/// values, and closes a cycle that neither value has alone.
pub(super) fn simplify<'a>(
    part: &Part<'a>,
    suspects: &[usize],
    scope: Scope<'_>,
) -> Option<Finding<'a>> {
    let worst = worst_values(&part.waits);
    if !worst.is_empty() {
        return Some(Finding::Simpler(Method::WorstFlag, vec![case(part, worst)]));
    }
    let is_steady = |&&flag: &&usize| scope.frequency(flag).divides(&part.rounds);
    let flag = *suspects.iter().find(is_steady)?;
    let cases = [false, true].map(|on| case(part, [(flag, on)].into()));
    Some(Finding::Simpler(Method::FalseCycle, cases.into()))
}

/// The flags of which only one value ever turns a wait on, with that value.
fn worst_values(waits: &[Wait<'_>]) -> BTreeMap<usize, bool> {
    let mut turns_on: BTreeMap<usize, [bool; 2]> = BTreeMap::new();
    for Wait { condition, .. } in waits {
        for flag in condition.flags() {
            let given = |on: bool| condition.given(&|other| (other == flag).then_some(on));
            for on in [false, true] {
                let only = given(on).and(&given(!on).negated());
                turns_on.entry(flag).or_default()[usize::from(on)] |=
                    only != Some(Decision::Always(false));
            }
        }
    }
    turns_on.into_iter().filter(|(_, [off, on])| off != on).map(|(f, [_, on])| (f, on)).collect()
}

fn case<'a>(part: &Part<'a>, values: BTreeMap<usize, bool>) -> Case<'a> {
    let waits = part.waits.iter().map(|wait| Wait {
        condition: wait.condition.given(&|flag| values.get(&flag).copied()),
        ..wait.clone()
    });
    (waits.collect(), values.into_iter().collect())
}
