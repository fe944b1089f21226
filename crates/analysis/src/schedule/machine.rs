//! One processor working through an iteration, each actor firing as often as it can at a stroke.
//!
//! No firing disables another, so any order that the waits allow is as good as any other for
//! finishing. That leaves the machine free to repeat a loop, as soon as one appears, for as long
//! as the loop is allowed, which it works out without running it. Its work therefore grows with
//! the length of the schedule as written, and not with the number of firings.

use std::collections::BTreeMap;

use num_integer::Integer;
use rustc_hash::FxHashMap;
use tidemill_graph::Digraph;

use super::effort::Effort;
use super::fold::{Folder, Piece};
use super::queues::{Wait, phases};
use crate::count::Exhausted;

/// The least level that each wait falls to, by its index.
pub(super) type Lows = FxHashMap<usize, i128>;

pub(super) struct Machine {
    pub waits: Vec<Wait>,
    pub firings: Vec<u64>,
    pub fired: Vec<u64>,
    pub digraph: Digraph,
    phases: Vec<u64>,
    /// For each wait, the firings of its taker that have been supplied for.
    allowed: Vec<u64>,
    /// The actors, those of each cycle of waits before all that it feeds.
    order: Vec<usize>,
    /// So many at the start of `order` have finished.
    finished: usize,
    /// For each actor, its place on the latest walk that passed it.
    places: Vec<usize>,
}

/// What can happen next.
pub(super) enum Next {
    Finished,
    /// One of these fires next in some schedule with the fewest activations, and so many times.
    Fire(Vec<(usize, u64)>),
    /// This cycle of waits stops all its actors.
    Stuck(Vec<usize>),
}

impl Machine {
    /// Where several `waits` hold up an actor alike, the first of them is blamed. Each must move
    /// tokens, between two different actors.
    pub fn new(firings: Vec<u64>, waits: Vec<Wait>) -> Self {
        let actors = firings.len();
        let ends = |wait: &Wait| (wait.from, wait.to);
        let tight = waits.iter().filter(|wait| wait.initial < wait.total(&firings));
        let mut machine = Machine {
            order: Digraph::new(actors, tight.map(ends)).components().members.concat(),
            digraph: Digraph::new(actors, waits.iter().map(ends)),
            phases: phases(actors, &waits),
            allowed: vec![0; waits.len()],
            fired: Vec::new(),
            finished: 0,
            places: vec![0; actors],
            firings,
            waits,
        };
        machine.restore(&vec![0; actors]);
        machine
    }

    /// Shortens the iteration to the least that these waits repeat after.
    pub fn shortened(mut self) -> Self {
        let cycles = self.firings.iter().zip(&self.phases).map(|(all, phases)| all / phases);
        let common = cycles.fold(0, |common, cycles| cycles.gcd(&common));
        self.firings.iter_mut().for_each(|firings| *firings /= common);
        self
    }

    /// Looks for work from the other end of the graph, which gives other loops.
    pub fn reversed(mut self) -> Self {
        self.order.reverse();
        self
    }

    /// Goes to the state after these firings.
    pub fn restore(&mut self, fired: &[u64]) {
        fired.clone_into(&mut self.fired);
        self.finished = 0;
        (0..self.waits.len()).for_each(|wait| self.refresh(wait));
    }

    /// Goes on as if `wait` had started with `initial`.
    pub fn set_initial(&mut self, wait: usize, initial: i128) {
        self.waits[wait].initial = initial;
        self.refresh(wait);
    }

    /// What `wait` lacks for its taker's next firing.
    pub fn lack(&self, wait: usize) -> i128 {
        let wait = &self.waits[wait];
        -wait.level(self.fired[wait.from], self.fired[wait.to] + 1)
    }

    /// Fires to the end of the iteration, or else gives a cycle of waits that stops it.
    pub fn run(
        &mut self,
        folder: &mut Folder,
        effort: &mut Effort<'_>,
    ) -> Result<Option<Vec<usize>>, Exhausted> {
        while !folder.is_too_long() {
            let choices = match self.next(effort)? {
                Next::Finished => return Ok(None),
                Next::Stuck(cycle) => return Ok(Some(cycle)),
                Next::Fire(choices) => choices,
            };
            let share = |&(actor, count): &(usize, u64)| {
                (u128::from(count) << 64) / u128::from(self.firings[actor])
            };
            let (actor, count) = choices.into_iter().max_by_key(share).expect("there is a choice");
            effort.spend(16 + 2 * self.digraph.leaving(actor).len())?;
            self.fire(actor, count);
            folder.push(Piece::Run(actor, count));
            while let Some((body, times)) = folder.pop_loop() {
                let more = self.repeat(folder, &body, effort)?;
                folder.push(Piece::Loop(body, times + more));
            }
        }
        Err(Exhausted)
    }

    /// Follows each actor to the supplier that limits it most, until one can finish or the walk
    /// comes round. Whichever actor of that cycle fires first does so just as often as it can
    /// now, so nothing is gained by putting it off.
    pub fn next(&mut self, effort: &mut Effort<'_>) -> Result<Next, Exhausted> {
        let is_done = |&&actor: &&usize| self.fired[actor] == self.firings[actor];
        self.finished += self.order[self.finished..].iter().take_while(is_done).count();
        let Some(mut actor) = self.order.get(self.finished).copied() else {
            return Ok(Next::Finished);
        };
        let (mut trail, mut steps) = (Vec::<usize>::new(), 0);
        while trail.get(self.places[actor]).is_none_or(|&wait| self.waits[wait].to != actor) {
            let entering = self.digraph.entering(actor);
            steps += entering.len();
            let tightest = entering.iter().min_by_key(|&&wait| self.allowed[wait]);
            let Some(&wait) = tightest.filter(|&&wait| self.allowed[wait] < self.firings[actor])
            else {
                effort.spend(steps / 2)?;
                return Ok(Next::Fire(vec![(actor, self.firings[actor] - self.fired[actor])]));
            };
            self.places[actor] = trail.len();
            trail.push(wait);
            actor = self.waits[wait].from;
        }
        effort.spend(steps / 2)?;
        let cycle = trail.split_off(self.places[actor]);
        let batches = cycle.iter().map(|&wait| {
            let actor = self.waits[wait].to;
            (actor, self.allowed[wait] - self.fired[actor])
        });
        let choices = Vec::from_iter(batches.filter(|&(_, count)| count > 0));
        Ok(if choices.is_empty() { Next::Stuck(cycle) } else { Next::Fire(choices) })
    }

    /// The least level of each wait while all of `folder` runs from the start.
    pub fn lows(&mut self, folder: &Folder, effort: &mut Effort<'_>) -> Result<Lows, Exhausted> {
        self.fired.fill(0);
        self.trace(folder, folder.sequence(), effort)
    }

    fn fire(&mut self, actor: usize, count: u64) {
        self.fired[actor] += count;
        for place in 0..self.digraph.leaving(actor).len() {
            self.refresh(self.digraph.leaving(actor)[place]);
        }
    }

    fn refresh(&mut self, index: usize) {
        let wait = &self.waits[index];
        self.allowed[index] = wait.takes.firings(wait.level(self.fired[wait.from], 0));
    }

    /// Runs `body` as often as it can, and says how often that was.
    fn repeat(
        &mut self,
        folder: &Folder,
        body: &[usize],
        effort: &mut Effort<'_>,
    ) -> Result<u64, Exhausted> {
        let counts = folder.counts(body);
        let fits = |(&actor, count)| (self.firings[actor] - self.fired[actor]) / count;
        let mut times = counts.iter().map(fits).min().unwrap_or(0);
        let (period, mut pass) = (self.period(&counts, times), 0);
        let most = times;
        while pass < times.min(period) {
            for (wait, low) in self.trace(folder, body, effort)? {
                if low < 0 {
                    times = times.min(pass);
                } else if period < most
                    && let drift @ ..0 = self.drift(wait, &counts, period)
                {
                    let periods = u64::try_from(low / -drift + 1).unwrap_or(u64::MAX);
                    times = times.min(periods.saturating_mul(period).saturating_add(pass));
                }
            }
            pass += 1;
        }
        for (&actor, count) in &counts {
            self.fired[actor] -= pass * count;
            self.fire(actor, times * count);
        }
        Ok(times)
    }

    /// Moves `fired`, and nothing else, through `pieces`, whether the waits allow it or not.
    fn trace(
        &mut self,
        folder: &Folder,
        pieces: &[usize],
        effort: &mut Effort<'_>,
    ) -> Result<Lows, Exhausted> {
        let mut lows = Lows::default();
        let mut note = |wait, level: i128| {
            lows.entry(wait).and_modify(|low| *low = level.min(*low)).or_insert(level);
        };
        for &piece in pieces {
            match *folder.piece(piece) {
                Piece::Run(actor, count) => {
                    effort.spend(2 + 2 * self.digraph.entering(actor).len())?;
                    self.fired[actor] += count;
                    for &index in self.digraph.entering(actor) {
                        let wait = &self.waits[index];
                        note(index, wait.level(self.fired[wait.from], self.fired[actor]));
                    }
                }
                Piece::Loop(ref body, times) => {
                    let counts = folder.counts(body);
                    let period = self.period(&counts, times);
                    for pass in 0..period {
                        let periods = i128::from((times - 1 - pass) / period);
                        for (wait, low) in self.trace(folder, body, effort)? {
                            note(wait, low + periods * self.drift(wait, &counts, period).min(0));
                        }
                    }
                    for (&actor, count) in &counts {
                        self.fired[actor] += (times - period) * count;
                    }
                }
            }
        }
        Ok(lows)
    }

    /// The passes through a body after which its actors are back at their phases, up to `most`.
    fn period(&self, counts: &BTreeMap<usize, u64>, most: u64) -> u64 {
        let period = counts.iter().try_fold(1, |period: u64, (&actor, count)| {
            let own = self.phases[actor] / self.phases[actor].gcd(count);
            period.checked_mul(own / own.gcd(&period))
        });
        period.map_or(most, |period| period.min(most))
    }

    /// What `wait` gains in one period of a body.
    fn drift(&self, wait: usize, counts: &BTreeMap<usize, u64>, period: u64) -> i128 {
        let wait = &self.waits[wait];
        let fired = |actor| counts.get(&actor).map_or(0, |count| count * period);
        wait.level(fired(wait.from), fired(wait.to)) - wait.initial
    }
}
