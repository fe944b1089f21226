//! Actors that wait for each other within one pass of their loop.

use std::collections::BTreeSet;

use tidemill_expr::{BinaryOp, Expr, ExprKind, Value};

use super::{Part, Planner};
use crate::schedule::effort::Effort;
use crate::schedule::fold::Folder;
use crate::schedule::looped::{both, literal, written};
use crate::schedule::machine::Machine;
use crate::schedule::queues::{Flow, Wait};
use crate::schedule::{Condition, Looped, Step};
use crate::{Control, Term};

/// The most choices of order in one schedule.
pub(super) const MOST_CASES: u64 = 512;

/// The most values of a parameter that each get an order of their own.
const MOST_VALUES: u64 = 16;

/// The most batches of a modifier that are told apart by whether they give a value.
const MOST_PULSES: u64 = 1 << 16;

impl Planner<'_> {
    /// One of the `passes` of `knot`: in one order if that will do, else in an order for each value
    /// of a flag or a parameter, and else as the tokens allow.
    pub(super) fn untie(&mut self, knot: &Part, passes: &Term) -> Looped<Step> {
        let fixed = self.interleaved(knot, passes).or_else(|| self.by_flag(knot, passes));
        let fixed = fixed.or_else(|| self.by_param(knot, passes));
        fixed.unwrap_or_else(|| self.as_ready(knot, passes))
    }

    /// The proof's bounds let the whole graph run for ever, and so the knot alone. Nor does it help
    /// a firing of this pass that another actor goes on into the next, as that starts from the
    /// initial tokens. So one pass gets by with those bounds.
    fn as_ready(&mut self, knot: &Part, passes: &Term) -> Looped<Step> {
        for &index in &knot.channels {
            let proved = self.bounds[index].map(|all| all - self.net.channels[index].initial);
            self.note_rise(index, proved.into_iter().fold(self.flow(index, passes), Ord::min));
        }
        self.unordered.extend(&knot.actors);
        let each = |&actor: &usize| self.firing(actor).times(&self.firings(actor) / passes);
        Looped::Item(Step::AsReady(knot.actors.iter().map(each).collect()))
    }

    /// An order that works with every edge on that may be, and the parameters at their greatest.
    /// An actor whose count is a multiple of parameters fires in batches of that many cycles, so
    /// that lesser values scale both ends of a channel alike and only leave more to spare.
    fn interleaved(&mut self, knot: &Part, passes: &Term) -> Option<Looped<Step>> {
        let (mut batches, mut counts) = (Vec::new(), Vec::new());
        for &actor in &knot.actors {
            let firings = &self.firings(actor) / passes;
            let cycle = Term::from(self.iteration.phases[actor].clone());
            let is_constant = firings.as_constant().is_some();
            let batch = if is_constant { Term::one() } else { &firings.symbolic_part() * &cycle };
            counts.push(u64::try_from((&firings / &batch).factor()).ok()?);
            batches.push(batch);
        }
        let (mut waits, mut rooms, mut buffers) = (Vec::new(), Vec::new(), Vec::new());
        for &index in &knot.channels {
            let (channel, flow) = (&self.net.channels[index], self.flow(index, passes));
            let (from, to) = (knot.place(channel.from), knot.place(channel.to));
            let end = |place: usize, rate| {
                let whole = || Some(vec![u64::try_from(&flow / counts[place]).ok()?]);
                Some(Flow::new(&if batches[place].is_one() { self.rates(rate) } else { whole()? }))
            };
            if from != to && flow.bits() > 0 && !self.is_off(index) {
                let (gives, takes) = (end(from, &channel.produce)?, end(to, &channel.consume)?);
                let tokens = Wait { from, to, gives, takes, initial: channel.initial.into() };
                tokens.admit(&counts, "").ok()?;
                waits.extend(channel.capacity.map(|capacity| tokens.for_room(capacity.into())));
                rooms.push(tokens.for_room(0));
                buffers.push(index);
                waits.push(tokens);
            }
        }
        for &index in &knot.controls {
            let wait = self.wait_for_values(&self.controls[index], knot, &counts, passes)?;
            wait.admit(&counts, "").ok()?;
            waits.push(wait);
        }
        let mut effort = Effort::watched(self.watch, "ordering a cycle");
        let mut folder = Folder::default();
        if Machine::new(counts.clone(), waits).run(&mut folder, &mut effort).ok()?.is_some() {
            return None;
        }
        for (wait, low) in Machine::new(counts, rooms).lows(&folder, &mut effort).ok()? {
            self.note_rise(buffers[wait], low.min(0).unsigned_abs().into());
        }
        let batch = |&place: &usize| self.firing(knot.actors[place]).times(batches[place].clone());
        Some(folder.looped().flat_map(&batch))
    }

    /// A control as a wait between batches. Where it is not known which batches give the values,
    /// the user stays no further through the pass than the setter.
    fn wait_for_values(
        &self,
        control: &Control,
        knot: &Part,
        counts: &[u64],
        passes: &Term,
    ) -> Option<Wait> {
        let (from, to) = (knot.place(control.from), knot.place(control.to));
        let frequency = &self.firings(control.from) / &self.settled(&control.period);
        // A value that spans several passes is new in the first of them.
        let (values, span) = frequency.over(passes);
        let values = values.as_constant().filter(|_| span.is_one() || values.is_one());
        let values = values.and_then(|values| u64::try_from(values).ok());
        let (gives, takes) = match values.filter(|_| counts[from] <= MOST_PULSES) {
            Some(values) => {
                let given =
                    |batches: u64| Some(batches.checked_mul(values)?.div_ceil(counts[from]));
                let pulse = |batch| (given(batch + 1)? - given(batch)?).checked_mul(counts[to]);
                ((0..counts[from]).map(pulse).collect::<Option<_>>()?, values)
            }
            None => (vec![counts[to]], counts[from]),
        };
        Some(Wait { from, to, gives: Flow::new(&gives), takes: Flow::new(&[takes]), initial: 0 })
    }

    /// An order for each value of a flag that is set before the pass and holds throughout it.
    fn by_flag(&mut self, knot: &Part, passes: &Term) -> Option<Looped<Step>> {
        let known = |flag| self.flags.get(&flag).copied();
        let mut uses = knot.channels.iter().flat_map(|&index| {
            let guard = self.net.guard(index).map(|guard| guard.decision().given(&known).flags());
            guard.into_iter().flatten().map(move |flag| (flag, index))
        });
        let (flag, channel) = uses.find(|&(flag, _)| {
            self.is_steady(flag, passes) && !knot.actors.contains(&self.net.flags[flag].modifier)
        })?;
        self.cases_left = self.cases_left.checked_sub(1)?;
        let [then, otherwise] = [true, false].map(|on| {
            self.flags.insert(flag, on);
            self.nest(knot, passes)
        });
        self.flags.remove(&flag);
        let test = literal(&self.net.flags[flag].name, true);
        let reader = self.net.channels[channel].from;
        Some(Looped::choice(Condition { test, reader }, then, otherwise))
    }

    /// An order for each value of a parameter that has few.
    fn by_param(&mut self, knot: &Part, passes: &Term) -> Option<Looped<Step>> {
        let counts = Vec::from_iter(knot.actors.iter().map(|&actor| &self.firings(actor) / passes));
        let channels = knot.channels.iter().map(|&index| &self.net.channels[index]);
        let rates = channels.flat_map(|it| it.produce.params().chain(it.consume.params()));
        let names = BTreeSet::from_iter(counts.iter().flat_map(Term::params).chain(rates));
        let (name, param) = self.net.params.iter().find(|&(name, param)| {
            names.contains(name)
                && !self.params.contains_key(name)
                && param.range.end() - param.range.start() < MOST_VALUES
                && param.setter.is_none()
        })?;
        self.cases_left = self.cases_left.checked_sub(param.range.clone().count() as u64)?;
        let (mut orders, mut latest) = (Looped::EMPTY, None);
        for value in param.range.clone().rev() {
            self.params.insert(name.clone(), value);
            self.maxima.insert(name.clone(), value);
            let order = self.nest(knot, passes);
            if latest.as_ref() != Some(&order) {
                let test = both(BinaryOp::LessOrEqual, literal(name, true), number(value));
                let condition = Condition { test, reader: knot.actors[0] };
                orders = match latest.replace(order.clone()) {
                    None => order,
                    Some(_) => Looped::choice(condition, order, orders),
                };
            }
        }
        self.params.remove(name);
        self.maxima.insert(name.clone(), *param.range.end());
        Some(orders)
    }
}

fn number(value: u64) -> Expr {
    written(ExprKind::Constant(Value::Int(value.try_into().expect("a parameter's value fits"))))
}
