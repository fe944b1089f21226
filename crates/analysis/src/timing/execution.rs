//! Self-timed execution on time stamps, which needs no expanded graph and no queue of events.
//!
//! A sweep gives each firing of one iteration the earliest time that its tokens allow. The initial
//! tokens count as made by those same firings, a whole number of periods earlier. If the period is
//! long enough the times stop changing, which proves it so. If not they keep rising, and following
//! each firing to the one that held it up leads round a slower cycle, whose period is tried next.
//! This is Bellman and Ford's algorithm, so it never has to sit out a long transient.

use std::hint::select_unpredictable;

use num_integer::Integer;
use tidemill_graph::Digraph;

use super::net::{Cycle, Net};
use super::time::Ticks;
use super::{Halt, Pulse};

/// The most firings in an iteration. Each takes 12 bytes.
const MOST_FIRINGS: u128 = 1 << 27;

/// The bound on rates and time stamps, low enough that a sum of two cannot wrap.
const MOST: i64 = 1 << 61;

const STEPS_PER_PULSE: usize = 1 << 16;

const NO_FIRING: u32 = u32::MAX;

/// The slowest cycle of a strongly connected net, unless it takes more than `sweeps` to find.
pub(super) fn critical_cycle(
    net: &Net<'_>,
    sweeps: usize,
    pulse: Pulse<'_>,
) -> Result<Cycle, Halt> {
    let mut execution = Execution::new(net, pulse)?;
    let (time, actor) = net.busiest();
    let mut best = Cycle::new(net, Some(Ticks::from_integer(time.into())), actor, []);
    execution.set_period(time, 1)?;
    for sweep in 0..sweeps {
        if let Some(deadlock) = execution.sweep(sweep > 0)? {
            return Ok(deadlock);
        }
        let Some(risen) = execution.most_risen else { return Ok(best) };
        if let Some((cycle, time, laps)) = execution.cycle_behind(risen) {
            best = cycle;
            execution.set_period(time, laps)?;
        }
    }
    Err(Halt::TooLarge)
}

/// When each actor has ended this many of its first `firings`; none if the net deadlocks.
pub(super) fn makespan(
    net: &Net<'_>,
    firings: impl Iterator<Item = usize>,
    pulse: Pulse<'_>,
) -> Result<Option<u64>, Halt> {
    let mut execution = Execution::new(net, pulse)?;
    // Earlier iterations are then too long ago to hold up anything.
    execution.set_period(MOST as u128 - 1, 1)?;
    if execution.sweep(false)?.is_some() {
        return Ok(None);
    }
    let ends = execution.firsts.iter().zip(firings);
    let ends = ends.flat_map(|(&first, firings)| &execution.ends[first..first + firings]);
    Ok(Some(ends.max().map_or(0, |&end| end as u64)))
}

struct Execution<'a> {
    net: &'a Net<'a>,
    pulse: Pulse<'a>,
    digraph: Digraph,
    /// Firings are numbered actor by actor. These are the first of each, and then their number.
    firsts: Vec<usize>,
    /// The firings of each actor up to the last that waits for an earlier iteration.
    heads: Vec<usize>,
    /// The inputs of all actors in turn, as a sweep finds them at its start.
    fresh: Vec<Input<'a>>,

    /// Stamps count `1 / scale` of a tick, so that the period is whole.
    scale: i64,
    period: i64,
    /// When each firing ends.
    ends: Vec<i64>,
    /// The firing that last delayed each one, at this period.
    causes: Vec<u32>,

    inputs: Vec<Input<'a>>,
    actors: Vec<Progress>,
    /// The firing that this sweep has delayed the most, and by how much.
    most_risen: Option<usize>,
    rise: i64,
    /// The steps since the last pulse.
    unreported: usize,
}

/// How far an actor has read through what another gives it.
#[derive(Clone)]
struct Input<'a> {
    wait: usize,
    from: usize,
    gives: &'a [u64],
    takes: &'a [u64],
    /// The giver's next firing, that firing's phase, and how many iterations ago it was.
    next: usize,
    phase: usize,
    laps: u64,
    /// The time of those iterations.
    age: i64,
    /// The giver has surely fired up to here.
    stop: usize,
    /// The tokens that the next firing to read it still lacks; negative if some are left over.
    lack: i64,
}

impl Input<'_> {
    /// Moves `stop` on, unless the giver has to fire first.
    fn renew(&mut self, firsts: &[usize], actors: &[Progress], period: i64) -> bool {
        if self.laps > 0 {
            (self.next, self.laps) = (firsts[self.from], self.laps - 1);
            self.age = age(self.laps, period);
        }
        if self.laps == 0 {
            self.stop = actors[self.from].next;
        }
        self.next < self.stop
    }
}

#[derive(Clone, Default)]
struct Progress {
    /// Its next firing, and that firing's phase.
    next: usize,
    phase: usize,
    inputs: std::ops::Range<usize>,
    /// The first input that its next firing has not read in full.
    reading: usize,
    /// The start of that firing so far, and the firing that decides it.
    start: (i64, u32),
    is_waiting: bool,
}

impl<'a> Execution<'a> {
    fn new(net: &'a Net<'a>, pulse: Pulse<'a>) -> Result<Self, Halt> {
        let firings: u128 = net.actors.iter().map(|actor| u128::from(actor.firings())).sum();
        let mut rates = net.waits.iter().flat_map(|w| w.gives.phases.iter().chain(w.takes.phases));
        if firings > MOST_FIRINGS || rates.any(|&rate| rate > MOST as u64) {
            return Err(Halt::TooLarge);
        }
        let mut firsts = vec![0];
        for (index, actor) in net.actors.iter().enumerate() {
            firsts.push(firsts[index] + actor.firings() as usize);
        }
        let digraph = net.digraph();
        let mut actors = vec![Progress::default(); net.actors.len()];
        let (mut fresh, mut heads) = (Vec::with_capacity(net.waits.len()), vec![1; actors.len()]);
        for (to, actor) in actors.iter_mut().enumerate() {
            actor.inputs = fresh.len()..fresh.len() + digraph.entering(to).len();
            for &index in digraph.entering(to) {
                let wait = &net.waits[index];
                let (flow, initial) = (net.flow(wait), u128::from(wait.initial));
                let laps = initial.div_ceil(flow);
                // A giver that an earlier iteration began to take from has ended by now.
                let taken = laps * flow - initial;
                let next = wait.gives.firings_for(taken);
                heads[to] = heads[to].max(wait.takes.firings_for(initial.min(flow)) as usize);
                fresh.push(Input {
                    wait: index,
                    from: wait.from,
                    gives: wait.gives.phases,
                    takes: wait.takes.phases,
                    next: firsts[wait.from] + next as usize,
                    phase: next as usize % wait.gives.phases.len(),
                    laps: laps as u64,
                    age: 0,
                    stop: firsts[wait.from + usize::from(laps > 0)],
                    lack: wait.takes.at(0) as i64 - (wait.gives.before(next) - taken) as i64,
                });
            }
        }
        Ok(Execution {
            net,
            pulse,
            digraph,
            firsts,
            heads,
            fresh,
            scale: 1,
            period: 0,
            ends: vec![0; firings as usize],
            causes: vec![NO_FIRING; firings as usize],
            inputs: Vec::new(),
            actors,
            most_risen: None,
            rise: 0,
            unreported: 0,
        })
    }

    /// Keeps the stamps, since rounding them down breaks no wait within the iteration.
    fn set_period(&mut self, time: u128, laps: u128) -> Result<(), Halt> {
        let narrow = |n: u128| i64::try_from(n).ok().filter(|&n| n < MOST).ok_or(Halt::TooLarge);
        let common = time.gcd(&laps);
        let (old, scale) = (self.scale, narrow(laps / common)?);
        let times = self.net.actors.iter().flat_map(|actor| actor.times);
        narrow(times.max().map_or(0, |&longest| u128::from(longest) * scale as u128))?;
        if scale != old {
            for end in &mut self.ends {
                *end = narrow(*end as u128 * scale as u128)? / old;
            }
        }
        (self.scale, self.period) = (scale, narrow(time / common)?);
        self.causes.fill(NO_FIRING);
        Ok(())
    }

    /// Updates every stamp, or finds a deadlock.
    fn sweep(&mut self, is_repeat: bool) -> Result<Option<Cycle>, Halt> {
        (self.pulse)()?;
        self.inputs.clone_from(&self.fresh);
        self.inputs.iter_mut().for_each(|input| input.age = age(input.laps, self.period));
        for (index, (actor, timed)) in self.actors.iter_mut().zip(&self.net.actors).enumerate() {
            let (last, phase) = (self.firsts[index + 1] - 1, timed.times.len() - 1);
            let overlap = (timed.time(phase) - timed.gap(phase)) as i64 * self.scale;
            let start = self.ends[last] - overlap - self.period;
            actor.start = if start > 0 { (start, last as u32) } else { (0, NO_FIRING) };
            (actor.next, actor.phase, actor.reading) = (self.firsts[index], 0, actor.inputs.start);
        }
        // A first sweep proves nothing, so it always counts as a rise.
        (self.most_risen, self.rise) = ((!is_repeat).then_some(0), 0);
        let mut stack = Vec::new();
        for is_head in [true, false] {
            for actor in 0..self.actors.len() {
                let head = self.firsts[actor] + self.heads[actor];
                stack.push((actor, if is_head { head } else { self.firsts[actor + 1] }));
                if let Some(deadlock) = self.demand(&mut stack)? {
                    return Ok(Some(deadlock));
                }
            }
            // Only the heads can bring anything new.
            if self.most_risen.is_none() {
                break;
            }
        }
        Ok(None)
    }

    /// Fires each actor on `stack` until it reaches its goal, and first whichever it waits for.
    fn demand(&mut self, stack: &mut Vec<(usize, usize)>) -> Result<Option<Cycle>, Halt> {
        while let Some(&(actor, goal)) = stack.last() {
            if self.actors[actor].next < goal {
                self.fire(actor)?;
            }
            let progress = &mut self.actors[actor];
            progress.is_waiting = progress.next < goal;
            if !progress.is_waiting {
                stack.pop();
                continue;
            }
            let blocked = |actor: usize| &self.inputs[self.actors[actor].reading];
            let giver = blocked(actor).from;
            if self.actors[giver].is_waiting {
                let above = stack.iter().rev().take_while(|entry| entry.0 != giver).count();
                let inputs = stack.iter().rev().take(above + 1).map(|entry| blocked(entry.0));
                let waits = inputs.map(|input| (input.wait, input.lack as u128));
                return Ok(Some(Cycle::new(self.net, None, giver, waits)));
            }
            stack.push((giver, self.actors[giver].next + 1));
        }
        Ok(None)
    }

    /// Fires `actor` as often as it can.
    fn fire(&mut self, actor: usize) -> Result<(), Halt> {
        let (ends, firsts, actors) = (&mut self.ends[..], &self.firsts[..], &mut self.actors[..]);
        let (timed, end) = (&self.net.actors[actor], firsts[actor + 1]);
        let (scale, period, range) = (self.scale, self.period, actors[actor].inputs.clone());
        let Progress { mut next, mut phase, mut reading, mut start, .. } = actors[actor];
        while next < end {
            let upcoming = following(phase, timed.times.len());
            for input in &mut self.inputs[reading..range.end] {
                while input.lack > 0 {
                    if input.next == input.stop && !input.renew(firsts, actors, period) {
                        let progress = &mut actors[actor];
                        (progress.phase, progress.reading, progress.start) =
                            (phase, reading, start);
                        return Ok(());
                    }
                    let (given, made) = (input.gives[input.phase], ends[input.next] - input.age);
                    let is_later = (given > 0) & (made > start.0);
                    start = select_unpredictable(is_later, (made, input.next as u32), start);
                    input.lack -= given as i64;
                    input.next += 1;
                    input.phase = following(input.phase, input.gives.len());
                }
                input.lack += input.takes[upcoming] as i64;
                reading += 1;
            }

            let time = timed.times[phase] as i64 * scale;
            let rise = start.0 + time - ends[next];
            if rise > 0 {
                (ends[next], self.causes[next]) = (start.0 + time, start.1);
                if ends[next] >= MOST {
                    return Err(Halt::TooLarge);
                }
                if rise >= self.rise {
                    (self.most_risen, self.rise) = (Some(next), rise);
                }
            }
            start = (ends[next] - if timed.is_serial { 0 } else { time }, next as u32);
            (next, phase, reading) = (next + 1, upcoming, range.start);
            actors[actor].next = next;

            self.unreported += range.len() + 1;
            if self.unreported >= STEPS_PER_PULSE {
                self.unreported = 0;
                (self.pulse)()?;
            }
        }
        Ok(())
    }

    /// The cycle that the causes of `firing` lead to, with its time and the iterations it spans.
    /// It is slower than the present period, since each of its firings delayed the next.
    fn cycle_behind(&self, firing: usize) -> Option<(Cycle, u128, u128)> {
        let cause =
            |firing: usize| Some(self.causes[firing] as usize).filter(|&c| c != NO_FIRING as usize);
        // Brent's method finds it without marks.
        let (mut mark, mut firing, mut steps) = (firing, cause(firing)?, 1usize);
        while firing != mark {
            if steps.is_power_of_two() {
                mark = firing;
            }
            (firing, steps) = (cause(firing)?, steps + 1);
        }
        let (mut time, mut laps, mut waits) = (0, 0, Vec::new());
        loop {
            let link = self.link(cause(firing)?, firing);
            (time, laps) = (time + u128::from(link.time), laps + link.laps);
            waits.extend(link.wait);
            firing = cause(firing)?;
            if firing == mark {
                let period = Some(Ticks::new(time.into(), laps.into()));
                let cycle =
                    Cycle::new(self.net, period, self.place(mark).0, waits.into_iter().rev());
                return Some((cycle, time, laps));
            }
        }
    }

    /// The actor of a firing, and which of its firings it is.
    fn place(&self, firing: usize) -> (usize, usize) {
        let actor = self.firsts.partition_point(|&first| first <= firing) - 1;
        (actor, firing - self.firsts[actor])
    }

    /// The tightest of the ways in which `firing` waits for `cause`.
    fn link(&self, cause: usize, firing: usize) -> Link {
        let ((from, giver), (to, taker)) = (self.place(cause), self.place(firing));
        let actor = &self.net.actors[from];
        let order = Link { time: actor.gap(giver), laps: (taker <= giver).into(), wait: None };
        let waits = self.digraph.entering(to).iter().map(|&index| (index, &self.net.waits[index]));
        let waits = waits.filter(|(_, wait)| wait.from == from && wait.gives.at(giver) > 0);
        let links = waits.map(|(index, wait)| {
            let before = wait.gives.before(giver as u64) + u128::from(wait.initial);
            let (needed, flow) = (wait.takes.before(taker as u64 + 1), self.net.flow(wait));
            let laps = (before + flow - needed) / flow;
            Link {
                time: actor.time(giver),
                laps,
                wait: Some((index, needed + laps * flow - before)),
            }
        });
        let weight = |link: &Link| link.time as i64 * self.scale - age(link.laps, self.period);
        let links = links.chain((from == to).then_some(order));
        links.max_by_key(weight).expect("a firing is delayed only by one that it waits for")
    }
}

/// A firing starts at least `time` after one that started `laps` iterations earlier.
struct Link {
    time: u64,
    laps: u128,
    /// As in a [`Cycle`]; none for the order of an actor's own firings.
    wait: Option<(usize, u128)>,
}

/// The time of `laps` iterations, or else one so long that nothing as old can delay a firing.
fn age(laps: impl Into<u128>, period: i64) -> i64 {
    laps.into().saturating_mul(period as u128).min(MOST as u128) as i64
}

fn following(phase: usize, phases: usize) -> usize {
    if phase + 1 == phases { 0 } else { phase + 1 }
}
