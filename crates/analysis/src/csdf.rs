//! A graph at given parameter and flag values: plain numbers, for the analyses that need times.

use std::collections::BTreeMap;

use num_bigint::BigUint;
use num_traits::{One, ToPrimitive};
use tidemill_expr::Name;
use tidemill_graph::{Diagnostic, NodeKind, Rate, Wiring};

use crate::count::{MOST_BITS, gcd, lcm};
use crate::{Control, Guard, Iteration, Lowered, Stretch, Term, Values};

/// The most phases, summed over actors and the ends of channels.
const MOST_PHASES: u64 = 1 << 24;
/// The most digits after the point in a time.
const MOST_DECIMALS: usize = 18;
/// The most significant digits in a decimal that a nearby time is taken to mean.
const SHORT_DIGITS: usize = 12;

/// A timed cyclo-static graph.
///
/// A flag's values become phases: a firing that sees an edge off has a rate of zero there, and
/// its wait for the value is a control channel from the modifier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Csdf {
    /// Its actors.
    pub actors: Vec<TimedActor>,
    /// Its channels.
    pub channels: Vec<TimedChannel>,
    /// Times count in units of `10^-decimals` of the graph's own, so that all are whole.
    pub decimals: u32,
    /// The iterations of the graph as written that one of this graph covers: more than 1 only
    /// where a flag's sequence spans several. A default graph has 0.
    pub iterations: u64,
}

/// An actor that goes through its phases in turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedActor {
    /// Its name.
    pub name: Name,
    /// Its index in the wiring; none for a hidden gate.
    pub node: Option<usize>,
    /// How long each phase takes. There is at least one, and a dummy takes no time.
    pub times: Vec<u64>,
    /// For each phase, whether it is a dummy firing.
    pub dummy: Vec<bool>,
    /// Whether its firings may overlap. They start in order all the same.
    pub reentrant: bool,
    /// Its firings in one iteration of this graph: a whole number of cycles of its phases.
    pub firings: u64,
}

/// A first-in, first-out queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimedChannel {
    /// Its edge's name, or its flag's.
    pub name: Name,
    /// Its index in the wiring; none for a control channel or a hidden stretch of a link, which is
    /// no buffer of the user's.
    pub link: Option<usize>,
    /// The link whose memory it counts as, which a hidden stretch has too.
    pub part_of: Option<usize>,
    /// The producer.
    pub from: usize,
    /// The consumer.
    pub to: usize,
    /// The tokens given at the end of each of the producer's phases. All may be zero.
    pub produce: Vec<u64>,
    /// The tokens taken at the start of each of the consumer's phases. All may be zero.
    pub consume: Vec<u64>,
    /// The tokens on it before anything fires.
    pub initial: u64,
    /// The most tokens that it may hold. Room is claimed when the producer starts and freed when
    /// the consumer ends.
    pub capacity: Option<u64>,
}

impl Csdf {
    /// The graph at its parameters' current values and these sequences of flag values. Each
    /// sequence repeats, and a flag without one is always true.
    ///
    /// # Errors
    ///
    /// If the rates are dynamic or do not balance, a period is unsafe, a flag is unknown or a
    /// number is too large. Liveness is not checked.
    pub fn new(
        wiring: &Wiring,
        flags: &BTreeMap<Name, Vec<bool>>,
    ) -> Result<Csdf, Vec<Diagnostic>> {
        let lowered = Lowered::new(wiring)?;
        let sequences = sequences(&lowered, flags).map_err(|error| vec![error])?;
        if let Some(channel) = (0..lowered.links.len()).find(|&c| !lowered.net.is_static(c)) {
            let name = wiring.link_name(lowered.links[channel].0);
            let message = format!("a rate of `{name}` is known only at run time");
            let error = Diagnostic::error("dynamic-rate", message)
                .at(lowered.edge(channel).span, "")
                .help("times and schedules need every rate to be a number");
            return Err(vec![error]);
        }
        let (iteration, controls) = lowered.solve()?;
        let values = lowered.net.values();
        let unrolling = Unrolling { lowered, iteration, controls, values, sequences };
        unrolling.csdf().map_err(|error| vec![error])
    }
}

/// The sequence of each flag of the net.
fn sequences<'a>(
    lowered: &Lowered<'_>,
    given: &'a BTreeMap<Name, Vec<bool>>,
) -> Result<Vec<&'a [bool]>, Diagnostic> {
    let names = || lowered.net.flags.iter().map(|flag| &*flag.name);
    for (name, values) in given {
        if lowered.wiring.graph.flag(name).is_none() {
            let error = Diagnostic::error("usage", format!("the graph has no flag `{name}`"));
            return Err(error.suggest(name, names()));
        }
        if values.is_empty() {
            return Err(Diagnostic::error(
                "usage",
                format!("the flag `{name}` is given no values"),
            ));
        }
    }
    Ok(names().map(|name| given.get(name).map_or(&[true][..], Vec::as_slice)).collect())
}

struct Unrolling<'a> {
    lowered: Lowered<'a>,
    iteration: Iteration,
    controls: Vec<Control>,
    values: Values,
    sequences: Vec<&'a [bool]>,
}

impl Unrolling<'_> {
    fn csdf(&self) -> Result<Csdf, Diagnostic> {
        let Unrolling { lowered, iteration, values, .. } = self;
        let net = &lowered.net;
        let phases = self.phases()?;
        let iterations = self.iterations()?;
        let (decimals, finest) = self.scale()?;

        // For each phase of an actor that has channels, whether any of them is on.
        let mut is_on: Vec<Vec<bool>> = vec![Vec::new(); phases.len()];
        let mut channels = Vec::with_capacity(net.channels.len() + self.controls.len());
        for (index, (channel, &(link, stretch))) in
            net.channels.iter().zip(&lowered.links).enumerate()
        {
            let mut end = |actor: usize, rate| {
                is_on[actor].resize(phases[actor], false);
                self.rates(actor, rate, net.guard(index), &mut is_on[actor])
            };
            channels.push(TimedChannel {
                name: lowered.channel_name(index).into(),
                link: (stretch == Stretch::Main).then_some(link),
                part_of: Some(link),
                from: channel.from,
                to: channel.to,
                produce: end(channel.from, &channel.produce),
                consume: end(channel.to, &channel.consume),
                initial: channel.initial,
                capacity: channel.capacity,
            });
        }
        let pulses = |actor: usize, every: &Term| {
            let every = self.small(every);
            (0..phases[actor]).map(|phase| phase.is_multiple_of(every).into()).collect()
        };
        channels.extend(self.controls.iter().map(|control| TimedChannel {
            name: control.name.clone(),
            link: None,
            part_of: None,
            from: control.from,
            to: control.to,
            produce: pulses(control.from, &control.period),
            consume: pulses(control.to, &control.reads),
            initial: 0,
            capacity: None,
        }));
        let modifiers = net.flags.iter().map(|flag| flag.modifier);
        for setter in modifiers.chain(net.params.values().filter_map(|param| param.setter)) {
            is_on[setter].clear();
        }

        let actors = is_on.into_iter().enumerate().map(|(actor, mut is_on)| {
            is_on.resize(phases[actor], true);
            let (times, reentrant) = self.times(actor);
            let times = times.iter().cycle().zip(&is_on).map(|(&time, &is_on)| {
                let time = whole(if is_on { time } else { 0.0 }, decimals);
                time.ok_or_else(|| self.too_long(actor, decimals, finest))
            });
            let firings = (iteration.firings(actor).at(values) * iterations).to_u64();
            Ok(TimedActor {
                name: net.name(actor).clone(),
                node: lowered.nodes[actor],
                times: times.collect::<Result<_, _>>()?,
                dummy: is_on.iter().map(|is_on| !is_on).collect(),
                reentrant,
                firings: firings.ok_or_else(|| self.too_large(actor, "2^64 firings or more"))?,
            })
        });
        let actors = actors.collect::<Result<_, Diagnostic>>()?;
        Ok(Csdf { actors, channels, decimals: decimals as u32, iterations })
    }

    /// The digits after the point that make every time whole, and the first actor that needs them.
    fn scale(&self) -> Result<(usize, usize), Diagnostic> {
        let mut scale = (0, 0);
        for actor in 0..self.lowered.nodes.len() {
            for &time in self.times(actor).0.iter().filter(|time| time.fract() != 0.0) {
                let decimals = digits(time).map(|(_, after)| after.len());
                let decimals = decimals.filter(|&decimals| decimals <= MOST_DECIMALS);
                let decimals = decimals.ok_or_else(|| self.inexact(actor, time))?;
                if decimals > scale.0 {
                    scale = (decimals, actor);
                }
            }
        }
        Ok(scale)
    }

    /// The firings after which each actor's rates, times and flag values all start over.
    fn phases(&self) -> Result<Vec<usize>, Diagnostic> {
        let net = &self.lowered.net;
        let users = net.users().into_iter().enumerate();
        let seen = users.flat_map(|(flag, users)| users.into_iter().map(move |user| (user, flag)));
        let seen = seen.map(|(user, flag)| {
            let reads = self.iteration.firings_per_value(user, flag);
            (user, reads.at(&self.values) * self.sequences[flag].len())
        });
        let pulses = self.controls.iter().flat_map(|c| [(c.from, &c.period), (c.to, &c.reads)]);
        let pulses = pulses.map(|(actor, every)| (actor, every.at(&self.values)));
        let too_many = |actor| {
            self.too_large(actor, &format!("too many phases: the graph may have {MOST_PHASES}"))
                .help("lower the parameters with `--set`, or give shorter sequences of flag values")
        };
        let mut phases = self.iteration.phases.clone();
        for (actor, length) in seen.chain(pulses) {
            phases[actor] =
                lcm(&phases[actor], &length, MOST_BITS).ok_or_else(|| too_many(actor))?;
        }
        let ends = net.channels.iter().map(|c| [c.from, c.to]);
        let ends = ends.chain(self.controls.iter().map(|c| [c.from, c.to])).flatten();
        let mut total = BigUint::ZERO;
        for actor in (0..phases.len()).chain(ends) {
            total += &phases[actor];
            if total > MOST_PHASES.into() {
                return Err(too_many(actor));
            }
        }
        Ok(phases.iter().filter_map(BigUint::to_usize).collect())
    }

    /// The iterations after which every sequence starts over.
    fn iterations(&self) -> Result<u64, Diagnostic> {
        let mut all = BigUint::one();
        for (index, flag) in self.lowered.net.flags.iter().enumerate() {
            let length = self.sequences[index].len().into();
            let own = &length / gcd(&length, &self.iteration.frequencies[index].at(&self.values));
            all = lcm(&all, &own, u64::BITS.into())
                .ok_or_else(|| self.too_large(flag.modifier, "2^64 firings or more"))?;
        }
        Ok(all.to_u64().expect("within 64 bits"))
    }

    /// The tokens that `actor` moves in each of its phases, which this marks as on if they are.
    fn rates(
        &self,
        actor: usize,
        rate: &Rate,
        guard: Option<&Guard>,
        is_on: &mut [bool],
    ) -> Vec<u64> {
        let tokens = rate.phases().unwrap_or_default().iter().map(|phase| {
            let tokens = phase.as_constant().or_else(|| Term::of(phase).at(&self.values).to_u64());
            tokens.expect("balance refuses larger rates")
        });
        let reads = guard.iter().flat_map(|guard| guard.flags());
        let reads = reads.map(|&f| (f, self.small(&self.iteration.firings_per_value(actor, f))));
        let reads: BTreeMap<usize, usize> = reads.collect();
        let phases = tokens.cycle().zip(is_on).enumerate().map(|(phase, (tokens, is_on))| {
            let value = |flag: usize| {
                self.sequences[flag][phase / reads[&flag] % self.sequences[flag].len()]
            };
            let holds = guard.is_none_or(|guard| guard.holds(value));
            *is_on |= holds;
            if holds { tokens } else { 0 }
        });
        phases.collect()
    }

    /// An actor's times, and whether its firings may overlap. A gate is no work.
    fn times(&self, actor: usize) -> (&[f64], bool) {
        match self.lowered.nodes[actor].map(|node| &self.lowered.wiring.nodes[node].node.kind) {
            Some(NodeKind::Abstract { times, reentrant }) if !times.is_empty() => {
                (times, *reentrant)
            }
            Some(_) => (&[1.0], false),
            None => (&[0.0], true),
        }
    }

    fn small(&self, firings: &Term) -> usize {
        firings.at(&self.values).to_usize().expect("no more than an actor's phases")
    }

    fn inexact(&self, actor: usize, time: f64) -> Diagnostic {
        let node = self.lowered.node(actor);
        let message = format!("the time of `{}` has too many digits to be exact", node.name);
        let error = Diagnostic::error("inexact-time", message)
            .at(node.span, format!("this is {time:?}"))
            .help("scale all times to whole numbers: for 1/3 and 2, write 1 and 6");
        node.trace(error)
    }

    fn too_long(&self, actor: usize, decimals: usize, finest: usize) -> Diagnostic {
        let error = self.too_large(actor, "a time that 64 bits cannot hold exactly");
        if decimals == 0 {
            return error.help("give all times in a larger unit");
        }
        let name = self.lowered.net.name(finest);
        error
            .note(format!("all times count in units of 1e-{decimals}, which `{name}` needs"))
            .help(format!("round the time of `{name}` to fewer digits"))
    }

    fn too_large(&self, actor: usize, what: &str) -> Diagnostic {
        let node = self.lowered.node(actor);
        let message = format!("`{}` has {what}", self.lowered.net.name(actor));
        node.trace(Diagnostic::error("too-large", message).at(node.span, ""))
    }
}

/// The digits before and after the point, in the decimal that `time` stands for. `0.1 + 0.2` stands
/// for 0.3, as it differs only past the digits that a float keeps, and `1 / 3` for none.
fn digits(time: f64) -> Option<(String, String)> {
    let rounded = |digits: usize| format!("{time:.*e}", digits - 1).parse::<f64>().ok();
    let kept = if time.fract() == 0.0 { time } else { rounded(f64::DIGITS as usize)? };
    let text = (kept == time || kept == rounded(SHORT_DIGITS)?).then(|| kept.to_string())?;
    let (before, after) = text.split_once('.').unwrap_or((&text, ""));
    Some((before.to_owned(), after.to_owned()))
}

/// `time` in units of `10^-decimals`, if that is a whole number of 64 bits.
fn whole(time: f64, decimals: usize) -> Option<u64> {
    if decimals == 0 && (0.0..1e15).contains(&time) && time.fract() == 0.0 {
        return Some(time as u64);
    }
    let (before, after) = digits(time)?;
    format!("{before}{after:0<decimals$}").parse().ok().filter(|_| after.len() <= decimals)
}
