//! The behaviour of the nodes that no library defines.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tidemill_analysis::Term;
use tidemill_expr::{Name, Scalar, Type, Value};
use tidemill_graph::Rate;

use super::{Kind, Node, product};
use crate::token::zero_of;
use crate::{
    Actor, Batch, Context, Error, Extent, Outputs, Result, Sequence, Tuning, Worker, Writer,
};

/// The type of an abstract actor's tokens.
pub(super) const NOTHING: Type = Type::Scalar(Scalar::U8);

/// A gate or a rejoin, without its inputs.
pub(super) fn route(name: Name, site: usize, ty: &Type) -> Node {
    let pass_on = |_: &Context<'_>, inputs: &mut [Batch]| {
        let on = inputs.iter_mut().find(|input| !input.is_empty());
        Ok(Outputs::from([on.map(std::mem::take).unwrap_or_default()]))
    };
    let actor = Actor::with_state(move || pass_on).router();
    let mut node = Node::new(name, Kind::Route, site, Arc::new(actor));
    node.add_output(1.into(), ty.clone());
    node.is_fine = ty.bytes().is_some();
    node
}

/// Has an abstract actor give zeros.
pub(super) fn give_behaviour(node: &mut Node) -> Result<()> {
    let zeros = node.outputs.iter().map(|output| zero_of(&output.ty));
    let zeros: Arc<[Batch]> = zeros.collect::<Result<_>>()?;
    node.actor = Arc::new(Actor::with_state(move || {
        let zeros = Arc::clone(&zeros);
        move |cx: &Context<'_>, _: &mut [Batch]| {
            Ok(zeros.iter().enumerate().map(|(at, zero)| zero.repeat(cx.due(at))).collect())
        }
    }));
    Ok(())
}

/// Hands out the values of a flag or a parameter: one for the first firing of each period.
#[derive(Clone)]
pub(super) struct Relay {
    pub(super) name: Name,
    /// The values that a parameter may have. A flag has none.
    pub(super) range: Option<RangeInclusive<u64>>,
    pub(super) period: Term,
    /// Values to give in place of those that it reads, which then only set the time.
    pub(super) given: Option<Sequence>,
}

impl Relay {
    /// A node that reads what a setter gives, or else a source. `period` is its value at first.
    pub(super) fn node(self, site: usize, has_input: bool, period: u64) -> Node {
        let name = format!("values({})", self.name);
        let ty = Type::Scalar(if self.range.is_some() { Scalar::U64 } else { Scalar::Bool });
        let rate = if self.period.is_one() { 1.into() } else { Rate::Dynamic };
        let tuned = self.period.params().next().map(|_| Vec::new());
        let start = move || Relaying { relay: self.clone(), period, skipped: 0, values: 0 };
        let actor = Actor::with_state(start).router();
        let actor = if has_input { actor } else { actor.extent(Extent::Endless) };
        let mut node = Node::new(name.into(), Kind::Relay, site, Arc::new(actor));
        if has_input {
            node.add_input(1.into(), false);
        }
        node.add_output(rate, ty);
        node.tuned = tuned;
        node
    }
}

/// `value`, if the parameter `name` may have it.
pub(crate) fn within(name: &str, range: &RangeInclusive<u64>, value: Option<Value>) -> Result<u64> {
    let whole = if let Some(Value::Int(whole)) = value { whole.try_into().ok() } else { None };
    whole.filter(|whole| range.contains(whole)).ok_or_else(|| {
        let value = value.map_or("no usable value".into(), |value| value.to_string());
        let message = format!("`{name}` gets {value}, but its range is {range:?}");
        Error::coded("out-of-range", message).help("the proof holds only within that range")
    })
}

struct Relaying {
    relay: Relay,
    period: u64,
    /// The firings before the next period starts.
    skipped: u64,
    /// The values handed out so far.
    values: u64,
}

impl Worker for Relaying {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let (count, relay) = (cx.count() as u64, &self.relay);
        let firsts = (self.skipped..count).step_by(self.period.try_into().unwrap_or(usize::MAX));
        let len = firsts.clone().count();
        self.skipped = self.skipped.saturating_add(self.period.saturating_mul(len as u64)) - count;
        let numbered = firsts.map(|at| at as usize).zip(self.values..);
        self.values += len as u64;
        let given = match (&relay.range, &relay.given) {
            (_, None) if inputs[0].is_hole() => Batch::holes(len),
            (Some(range), given) => {
                let mut values = Writer::new(len);
                for (at, index) in numbered {
                    let value = match given {
                        Some(given) => given(index).try_into().ok().map(Value::Int),
                        None => inputs[0].value(at),
                    };
                    match within(&relay.name, range, value) {
                        Ok(value) => values.give(value),
                        Err(error) if given.is_some() => {
                            let error = error.context("among the values given to the run");
                            return Ok(Outputs::from([values.into()]).until(at, error));
                        }
                        Err(error) => return Ok(Outputs::from([values.into()]).until(at, error)),
                    }
                }
                values.into()
            }
            (None, given) => {
                let read = if given.is_none() { inputs[0].tokens::<bool>()? } else { &[] };
                let mut values = Writer::new(len);
                values.give_all(numbered.map(|(at, index)| match given {
                    Some(given) => given(index) != 0,
                    None => read[at],
                }));
                values.into()
            }
        };
        Ok(Outputs::from([given]))
    }

    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        self.period = product(&self.relay.period, &|name| tuning.parameter(name).unwrap_or(1));
        Ok(())
    }
}

/// Values drawn evenly from `range`, which depend only on the seed, the name and their place.
pub(super) fn seeded(seed: u64, name: &str, range: RangeInclusive<u64>) -> Sequence {
    let draw = |seed: u64| fastrand::Rng::with_seed(seed).u64(..);
    let seed = name.bytes().fold(seed, |seed, byte| draw(seed) ^ u64::from(byte));
    Arc::new(move |index| fastrand::Rng::with_seed(draw(seed) ^ draw(index)).u64(range.clone()))
}
