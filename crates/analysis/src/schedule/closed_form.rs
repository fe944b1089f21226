//! Each actor's slots for all values of the parameters and flags, as in `E^2 (b ? E F : Φ E)^p`.
//!
//! The slots are computed for every sequence of flag values and every parameter value up to a
//! limit, as high as a budget allows. An actor has a closed form if one pattern gives its slots in
//! all those runs: a lead, and then bursts of firings with a pause after each, in which the idle
//! slots before and after a firing depend only on the flag values of its time. Nothing is claimed
//! beyond the limit.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use tidemill_expr::Name;
use tidemill_graph::{IntegerParam, Wiring};

use super::looped::literal;
use super::{Activity, Condition, Looped, Slot, slots};
use crate::{Csdf, Iteration, Lowered, Net, Term, Values, Watch};

/// The most runs that are compared.
const MOST_RUNS: u64 = 4096;

/// The most firings in all of them.
const MOST_FIRINGS: u64 = 1_000_000;

/// What [`closed_forms`] found.
#[derive(Clone, Debug, PartialEq)]
pub struct ClosedForms {
    /// For each actor, its activities in one iteration, which may end in idle slots.
    pub forms: Vec<Option<Looped<Activity>>>,
    /// They hold for these values of the parameters, and every sequence of flag values.
    pub ranges: BTreeMap<Name, RangeInclusive<u64>>,
}

/// The closed forms of the slots of `wiring`, unless even its least parameters need too many
/// runs, some run has no slots, or `watch` stops it.
pub fn closed_forms(wiring: &Wiring, watch: &Watch) -> Option<ClosedForms> {
    let lowered = Lowered::new(wiring).ok()?;
    let (net, iteration) = (&lowered.net, &lowered.solve().ok()?.0);
    let (ranges, settings) = scope(net, iteration)?;
    let mut runs = Vec::new();
    let mut wiring = wiring.clone();
    for (setting, values) in settings.iter().enumerate() {
        for (name, &value) in values {
            let param = IntegerParam { value, ..wiring.graph.param(name)?.clone() };
            wiring.graph = wiring.graph.with_param(param);
        }
        let lengths = Vec::from_iter(iteration.frequencies.iter().map(|it| small(it, values)));
        for course in 0..1u64 << lengths.iter().sum::<u64>() {
            watch.tick(|| format!("checking closed forms: {} runs", runs.len())).then_some(())?;
            let mut bits = (0..).map(|bit| course >> bit & 1 == 1);
            let flags = lengths.iter().map(|&count| bits.by_ref().take(count as usize).collect());
            let flags: Vec<Vec<bool>> = flags.collect();
            let named = net.flags.iter().map(|flag| flag.name.clone()).zip(flags.clone());
            let slots = slots(&Csdf::new(&wiring, &named.collect()).ok()?).ok()?;
            runs.push(Run { setting, flags, slots });
        }
    }
    let counts = Vec::from_iter((0..net.actors.len()).map(|actor| iteration.firings(actor)));
    let mut shapes = vec![Term::one()];
    for count in counts.iter().chain(&iteration.frequencies) {
        shapes.extend((!shapes.contains(count)).then(|| count.clone()));
    }
    shapes.truncate(16);
    let evidence = Evidence { net, iteration, settings, shapes };
    let form = |(actor, count): (usize, &Term)| {
        lowered.nodes[actor]?;
        evidence.form_by_cases(actor, count, &Vec::from_iter(&runs), &[])
    };
    Some(ClosedForms { forms: counts.iter().enumerate().map(form).collect(), ranges })
}

type Ranges = BTreeMap<Name, RangeInclusive<u64>>;

/// The widest ranges that the budget covers, and every setting within them.
fn scope(net: &Net, iteration: &Iteration) -> Option<(Ranges, Vec<Values>)> {
    let settings = |ranges: &Ranges| {
        let mut all = vec![Values::new()];
        for (name, range) in ranges {
            let with = |values: &Values, value| {
                values.clone().into_iter().chain([(name.clone(), value)]).collect()
            };
            all =
                all.iter().flat_map(|it| range.clone().map(move |value| with(it, value))).collect();
        }
        let (mut runs, mut firings) = (0u64, 0u64);
        for values in &all {
            let sum = |sum: u64, term: Term| sum.saturating_add(small(&term, values));
            let bits = iteration.frequencies.iter().cloned().fold(0, sum);
            let each = (0..net.actors.len()).map(|actor| iteration.firings(actor)).fold(0, sum);
            runs += 1 << bits.min(32);
            firings = firings.saturating_add(each.saturating_mul(1 << bits.min(32)));
            (runs <= MOST_RUNS && firings <= MOST_FIRINGS).then_some(())?;
        }
        Some(all)
    };
    let least = |range: &RangeInclusive<u64>| *range.start()..=*range.start();
    let mut ranges: Ranges =
        net.params.iter().map(|(name, it)| (name.clone(), least(&it.range))).collect();
    let mut found = settings(&ranges)?;
    let mut growing = Vec::from_iter(&net.params);
    while !growing.is_empty() {
        growing.retain(|&(name, param)| {
            let (start, end) = ranges[name].clone().into_inner();
            let next = end.saturating_add(1 + (end - start) / 4).min(*param.range.end());
            let mut wider = ranges.clone();
            wider.insert(name.clone(), start..=next);
            let all = (next > end).then(|| settings(&wider)).flatten();
            all.map(|all| (ranges, found) = (wider, all)).is_some()
        });
    }
    Some((ranges, found))
}

fn small(term: &Term, values: &Values) -> u64 {
    term.at(values).try_into().unwrap_or(u64::MAX)
}

struct Run {
    setting: usize,
    flags: Vec<Vec<bool>>,
    slots: Vec<Vec<Slot>>,
}

struct Evidence<'a> {
    net: &'a Net,
    iteration: &'a Iteration,
    settings: Vec<Values>,

    /// Some of the counts in the graph, of which bursts and pauses are made.
    shapes: Vec<Term>,
}

/// The length of a stretch of idle slots, at each setting where it has been seen.
type Lengths = BTreeMap<usize, i64>;

/// Whether `value` agrees with all that `key` has been seen with.
fn agrees<K: Ord, V: Copy + PartialEq>(seen: &mut BTreeMap<K, V>, key: K, value: V) -> Option<()> {
    (*seen.entry(key).or_insert(value) == value).then_some(())
}

impl Evidence<'_> {
    /// One form for all `runs`, or else one for each value of a flag that lasts a whole iteration.
    /// The runs agree on the flags that are `settled`.
    fn form_by_cases(
        &self,
        actor: usize,
        count: &Term,
        runs: &[&Run],
        settled: &[usize],
    ) -> Option<Looped<Activity>> {
        let mut bursts = [count].into_iter().chain(&self.shapes).map(|shape| shape.gcd(count));
        bursts.find_map(|bursts| self.form(actor, count, &bursts, runs, settled)).or_else(|| {
            let lasts = |flag: &usize| self.iteration.frequencies[*flag].is_one();
            let flag = (0..self.net.flags.len()).filter(lasts).find(|it| !settled.contains(it))?;
            let case = |on| {
                let runs = runs.iter().copied().filter(|run| run.flags[flag][0] == on);
                self.form_by_cases(
                    actor,
                    count,
                    &Vec::from_iter(runs),
                    &[settled, &[flag]].concat(),
                )
            };
            Some(self.choice(actor, &[flag], &[case(false)?, case(true)?]))
        })
    }

    /// The form in which `actor` does its `count` firings in so many `bursts`, if every run has it.
    fn form(
        &self,
        actor: usize,
        count: &Term,
        bursts: &Term,
        runs: &[&Run],
        settled: &[usize],
    ) -> Option<Looped<Activity>> {
        let steady = |flag: &usize| {
            self.iteration.frequencies[*flag].divides(count) && !settled.contains(flag)
        };
        let flags = Vec::from_iter((0..self.net.flags.len()).filter(steady));
        // A case is a value of each of those flags, as a bit.
        let case = |run: &Run, firing: usize| {
            let values = flags.iter().map(|&flag| &run.flags[flag]);
            let values = values.map(|it| it[firing * it.len() / run.slots[actor].len()]);
            values.fold(0, |case, on| 2 * case + usize::from(on))
        };
        let idle = |run: &Run, firing: usize| {
            let before = firing.checked_sub(1).map_or(0, |it| run.slots[actor][it].number);
            (run.slots[actor][firing].number - before - 1) as i64
        };
        let mut lead = Lengths::new();
        for run in runs {
            let least = lead.entry(run.setting).or_insert(i64::MAX);
            *least = idle(run, 0).min(*least);
        }
        let mut heads = BTreeMap::new();
        for run in runs {
            let head = (idle(run, 0) - lead[&run.setting], run.slots[actor][0].is_dummy);
            agrees(&mut heads, case(run, 0), head)?;
        }
        let burst = count / bursts;
        let (mut tails, mut pause) = (vec![Lengths::new(); heads.len()], Lengths::new());
        for between_bursts in [false, true] {
            for run in runs {
                let length = small(&burst, &self.settings[run.setting]) as usize;
                let is_boundary = |firing: usize| !burst.is_one() && firing.is_multiple_of(length);
                let firings = 1..run.slots[actor].len();
                for firing in firings.filter(|&firing| is_boundary(firing) == between_bursts) {
                    let (head, is_dummy) = heads[&case(run, firing)];
                    (run.slots[actor][firing].is_dummy == is_dummy).then_some(())?;
                    let (tail, gap) = (&mut tails[case(run, firing - 1)], idle(run, firing) - head);
                    if between_bursts {
                        agrees(&mut pause, run.setting, gap - self.fit(tail)?.1[run.setting])?;
                    } else {
                        agrees(tail, run.setting, gap)?;
                    }
                }
            }
        }
        let cases = heads.into_values().zip(&tails).map(|((head, is_dummy), tail)| {
            let head = Looped::Item(Activity::Idle).times(head.unsigned_abs());
            let firing = Looped::Item(if is_dummy { Activity::Dummy } else { Activity::Fire });
            Some(Looped::sequence([head, firing, self.fit(tail)?.0]))
        });
        let firing = self.choice(actor, &flags, &cases.collect::<Option<Vec<_>>>()?);
        let burst = Looped::sequence([firing.times(burst), self.fit(&pause)?.0]);
        Some(Looped::sequence([self.fit(&lead)?.0, burst.times(bursts.clone())]))
    }

    fn choice(
        &self,
        reader: usize,
        flags: &[usize],
        cases: &[Looped<Activity>],
    ) -> Looped<Activity> {
        let Some((&flag, rest)) = flags.split_first() else { return cases[0].clone() };
        let (off, on) = cases.split_at(cases.len() / 2);
        let condition = Condition { test: literal(&self.net.flags[flag].name, true), reader };
        Looped::choice(condition, self.choice(reader, rest, on), self.choice(reader, rest, off))
    }

    /// Idle slots, as a number or as a monomial and a number, that have these `lengths` and are
    /// nowhere fewer than none. With them comes their length at every setting.
    fn fit(&self, lengths: &Lengths) -> Option<(Looped<Activity>, Vec<i64>)> {
        let (&first, &length) = lengths.first_key_value().unwrap_or((&0, &0));
        let Some((&second, &other)) = lengths.iter().find(|(_, other)| **other != length) else {
            let idle = Looped::Item(Activity::Idle).times(u64::try_from(length).ok()?);
            return Some((idle, vec![length; self.settings.len()]));
        };
        let ratios = self.shapes.iter().flat_map(|a| self.shapes.iter().map(|b| a.over(b).0));
        let mut seen = BTreeSet::new();
        let mut units =
            ratios.map(|it| it.symbolic_part()).filter(|it| seen.insert(it.to_string()));
        units.find_map(|unit| {
            let at = |setting: usize| small(&unit, &self.settings[setting]) as i64;
            let slope =
                (other - length).checked_div(at(second) - at(first)).filter(|it| *it > 0)?;
            let more = length - slope * at(first);
            let all = Vec::from_iter((0..self.settings.len()).map(|it| slope * at(it) + more));
            let holds = lengths.iter().all(|(&setting, &length)| all[setting] == length);
            let pause = Activity::Pause(&unit * &slope.unsigned_abs().into(), more);
            (holds && all.iter().all(|&length| length >= 0)).then_some((Looped::Item(pause), all))
        })
    }
}
