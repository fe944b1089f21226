//! The schedule whose buffers sum to the least.
//!
//! That is the least set of capacities with no deadlock. The problem is NP-hard, and this is the
//! search of Stuijk, Geilen and Basten ("Exploring trade-offs in buffer requirements and
//! throughput constraints for synchronous dataflow graphs", 2006) as branch and bound: run until
//! a cycle of waits is stuck, and try growing each full queue on it by just what it lacks. Firings
//! stay valid when a queue grows, so each branch resumes where its parent stopped.

use std::collections::BTreeMap;

use num_bigint::BigUint;
use tidemill_graph::Diagnostic;

use super::effort::Effort;
use super::fold::Folder;
use super::machine::Machine;
use super::queues::{Queue, Queues, Wait};
use super::{Best, Schedule, single_appearance};
use crate::count::Exhausted;
use crate::queue::{self, Pattern};
use crate::{Csdf, Watch, wait};

/// The schedule of `graph` with the least sum of peaks, or the best that was found before the
/// steps ran out or `watch` stopped the search.
pub fn min_buffer(graph: &Csdf, watch: &Watch) -> Result<Best, Diagnostic> {
    let queues = Queues::new(graph)?;
    let mut effort = Effort::watched(watch, "searching for the least buffers");
    let mut bounds = queues.floors.clone();
    let mut capacities = Vec::from_iter(graph.channels.iter().map(|_| None));
    for queue in queues.queues.iter().filter(|queue| queue.is_buffer) {
        bounds[queue.channel] = effort.share(4, |effort| least_alone(&queues, queue, effort));
    }
    let blocks = blocks(&queues.queues);
    for (place, block) in blocks.iter().enumerate() {
        let mut search = Search::new(&queues, block, |queue| bounds[queue.channel]);
        let is_bridge = matches!(block[..], [queue] if is_plain(&queue.tokens));
        let is_exact = if is_bridge {
            search.keep();
            true
        } else {
            effort.share(if place + 1 == blocks.len() { 1 } else { 2 }, |it| search.run(it)).is_ok()
        };
        for (queue, capacity) in search.best() {
            capacities[queue.channel] = Some(capacity);
            if is_exact {
                bounds[queue.channel] = capacity;
            }
        }
    }
    let buffers =
        bounds.iter().zip(&graph.channels).filter(|(_, channel)| channel.part_of.is_some());
    let lower_bound: BigUint = buffers.map(|(bound, _)| bound.unsigned_abs()).sum();

    let capacity = |queue: &Queue| capacities[queue.channel].or(queue.capacity);
    let mut found = Schedule::within(graph, &queues, capacity, &mut Effort::unwatched());
    if !found.as_ref().is_ok_and(|schedule| schedule.buffer() == lower_bound)
        && let Ok(nested) = single_appearance(graph, watch)
        && !found.as_ref().is_ok_and(|schedule| schedule.buffer() < nested.cost)
    {
        found = Ok(nested.schedule);
    }
    let loose = |_| Schedule::within(graph, &queues, |it| it.capacity, &mut Effort::unwatched());
    let schedule = found.or_else(loose)?;
    Ok(Best { cost: schedule.buffer(), lower_bound, schedule })
}

fn is_plain(wait: &Wait) -> bool {
    wait.gives.phases() == 1 && wait.takes.phases() == 1
}

/// The room that `queue` would need if it were the only one, or less if the steps run out.
fn least_alone(queues: &Queues, queue: &Queue, effort: &mut Effort<'_>) -> i128 {
    let Wait { gives, takes, initial, .. } = &queue.tokens;
    let (gives, takes) = (gives.peak(), takes.peak());
    if is_plain(&queue.tokens) {
        let [from, to] = [(0, gives), (1, takes)].map(|(end, n)| (end, Pattern::fixed(n as u64)));
        let alone = queue::Queue { initial: *initial as u64, ..queue::Queue::bare(0, from, to) };
        return alone.least_capacity() as i128;
    }
    let least = gives.max(takes).max(*initial);
    let mut search = Search::new(queues, &[queue], |_| least);
    let found = search.run(effort).ok().and_then(|()| search.best().next());
    found.map_or(least, |(_, capacity)| capacity)
}

/// The biconnected components, smallest first. A cycle of waits never leaves one, so each can be
/// solved alone.
fn blocks(queues: &[Queue]) -> Vec<Vec<&Queue>> {
    let mut blocks = wait::blocks(queues.iter().map(|queue| (queue.tokens.from, queue.tokens.to)));
    blocks.sort_by_key(Vec::len);
    blocks.iter().map(|block| block.iter().map(|&place| &queues[place]).collect()).collect()
}

/// Branch and bound over the capacities of one block.
struct Search<'a> {
    /// Its waits are one for tokens on each queue, and then one for room on each of `buffers`.
    machine: Machine,
    buffers: Vec<&'a Queue>,
    /// For each buffer, the most room that this branch may start it with.
    limits: Vec<i128>,
    /// The least room found with which each buffer starts.
    best: Option<Vec<i128>>,
}

/// A deadlock that can be ended in several ways.
struct Fork {
    fired: Vec<u64>,
    rooms: Vec<i128>,
    limits: Vec<i128>,
    /// The buffers still to try, the cheapest last, and what each lacks.
    ways: Vec<(i128, usize)>,
}

impl<'a> Search<'a> {
    fn new(queues: &Queues, block: &[&'a Queue], least: impl Fn(&Queue) -> i128) -> Self {
        let ends = block.iter().flat_map(|queue| [queue.tokens.from, queue.tokens.to]);
        let mut places = BTreeMap::from_iter(ends.map(|actor| (actor, 0)));
        places.values_mut().enumerate().for_each(|(place, slot)| *slot = place);
        let buffers = Vec::from_iter(block.iter().copied().filter(|queue| queue.is_buffer));
        let tokens = block.iter().map(|queue| queue.tokens.clone());
        let rooms = buffers.iter().map(|queue| queue.tokens.for_room(least(queue)));
        let local = |wait: Wait| Wait { from: places[&wait.from], to: places[&wait.to], ..wait };
        let firings = places.keys().map(|&actor| queues.firings[actor]).collect();
        let limit = |queue: &&Queue| queue.capacity.unwrap_or(i128::MAX) - queue.tokens.initial;
        Search {
            machine: Machine::new(firings, tokens.chain(rooms).map(local).collect()).shortened(),
            limits: buffers.iter().map(limit).collect(),
            buffers,
            best: None,
        }
    }

    /// The best capacities found, if any.
    fn best(&self) -> impl Iterator<Item = (&'a Queue, i128)> {
        let rooms = self.buffers.iter().zip(self.best.iter().flatten());
        rooms.map(|(&queue, room)| (queue, queue.tokens.initial + room))
    }

    fn first_room(&self) -> usize {
        self.machine.waits.len() - self.buffers.len()
    }

    fn rooms(&self) -> Vec<i128> {
        self.machine.waits[self.first_room()..].iter().map(|wait| wait.initial).collect()
    }

    /// Notes the present capacities as the best, if the user's own allow them.
    fn keep(&mut self) {
        let rooms = self.rooms();
        if rooms.iter().zip(&self.limits).all(|(room, limit)| room <= limit) {
            self.best = Some(rooms);
        }
    }

    /// Searches until the best is proved least.
    fn run(&mut self, effort: &mut Effort<'_>) -> Result<(), Exhausted> {
        // One descent with no way back finds a bound quickly, and in little memory.
        let mut forks = vec![self.fork(Vec::new())];
        self.descend(None, effort)?;
        while let Some(mut fork) = forks.pop() {
            effort.spend(2 * self.machine.waits.len())?;
            self.limits.clone_from(&fork.limits);
            let first = self.first_room();
            for (wait, &room) in self.machine.waits[first..].iter_mut().zip(&fork.rooms) {
                wait.initial = room;
            }
            self.machine.restore(&fork.fired);
            if let Some((lack, buffer)) = fork.ways.pop() {
                let room = fork.rooms[buffer] + lack;
                self.machine.set_initial(first + buffer, room);
                // The ways that remain need not cover the same ground again.
                fork.limits[buffer] = room - 1;
                forks.extend((!fork.ways.is_empty()).then_some(fork));
            }
            self.descend(Some(&mut forks), effort)?;
        }
        Ok(())
    }

    /// Grows buffers until the iteration completes or cannot beat the best. At a choice it takes
    /// the cheapest way, or else stops there and adds to `forks`.
    fn descend(
        &mut self,
        mut forks: Option<&mut Vec<Fork>>,
        effort: &mut Effort<'_>,
    ) -> Result<(), Exhausted> {
        let first = self.first_room();
        let best = self.best.as_ref().map_or(i128::MAX, |rooms| rooms.iter().sum());
        let mut spare = best - self.rooms().iter().sum::<i128>();
        while spare > 0 {
            let Some(cycle) = self.machine.run(&mut Folder::default(), effort)? else {
                self.keep();
                break;
            };
            effort.spend(16 + cycle.len())?;
            let room = |buffer: usize| self.machine.waits[first + buffer].initial;
            let full = cycle.into_iter().filter(|&wait| wait >= first);
            let mut ways = Vec::from_iter(full.map(|wait| (self.machine.lack(wait), wait - first)));
            ways.retain(|&(lack, buffer)| {
                lack < spare && room(buffer) + lack <= self.limits[buffer]
            });
            ways.sort_by(|a, b| b.cmp(a));
            let Some(&(lack, buffer)) = ways.last() else { break };
            if let Some(forks) = forks.as_mut().filter(|_| ways.len() > 1) {
                forks.push(self.fork(ways));
                break;
            }
            spare -= lack;
            self.machine.set_initial(first + buffer, room(buffer) + lack);
        }
        Ok(())
    }

    fn fork(&self, ways: Vec<(i128, usize)>) -> Fork {
        let (fired, limits) = (self.machine.fired.clone(), self.limits.clone());
        Fork { fired, rooms: self.rooms(), limits, ways }
    }
}
