//! The ways to cut a graph in two, for a single-appearance schedule.

use tidemill_graph::{Components, Digraph};

use super::effort::Effort;
use crate::count::Exhausted;

/// Which cuts are tried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Breadth {
    /// The cheapest along one topological order.
    Greedy,
    OneOrder,
    AllOrders,
}

/// A queue's peak if its producer comes first in a loop, and if its consumer does, where they may.
pub(super) type Peaks = [Option<i128>; 2];

/// The ways to cut a part in two inside one loop.
pub(super) struct Cuts<'a> {
    pub ends: &'a [(usize, usize)],
    pub peaks: Vec<Peaks>,
    /// The least peak of each queue that counts as memory.
    pub floors: Vec<Option<i128>>,
    /// An arc's tail may not come after its head.
    pub precedes: Digraph,
    /// The actors that no cut can part.
    pub groups: Components,
}

/// A cut's excess, and the side of each actor: 0 for the first, 1 for the second.
pub(super) type Cut = (i128, Vec<usize>);

impl Cuts<'_> {
    /// The cheapest first.
    pub fn worth_trying(
        &self,
        breadth: Breadth,
        effort: &mut Effort<'_>,
    ) -> Result<Vec<Cut>, Exhausted> {
        let count = self.groups.members.len();
        let mut rises = vec![0; count + 1];
        for (queue, &(from, to)) in self.ends.iter().enumerate() {
            let (from, to) = (self.groups.of[from], self.groups.of[to]);
            let excess =
                self.peaks[queue][usize::from(from > to)].map_or(0, |it| self.excess(queue, it));
            rises[from.min(to) + 1] += excess;
            rises[from.max(to) + 1] -= excess;
        }
        (0..count).for_each(|place| rises[place + 1] += rises[place]);
        // Staying near the middle of a long order keeps the recursion shallow.
        let margin = if breadth == Breadth::Greedy && count > 32 { count / 4 } else { 1 };
        let mut places = Vec::from_iter(margin..(count + 1).saturating_sub(margin));
        places.sort_by_key(|&place| (rises[place], place.abs_diff(count / 2)));
        if breadth == Breadth::Greedy || places.first().is_some_and(|&place| rises[place] == 0) {
            places.truncate(1);
        } else if breadth == Breadth::AllOrders {
            return self.all(effort);
        }
        effort.spend(places.len() * self.groups.of.len())?;
        let side = |place| self.groups.of.iter().map(|&of| usize::from(of >= place)).collect();
        Ok(places.into_iter().map(|place| (rises[place], side(place))).collect())
    }

    /// Every cut into two connected parts, unless one has no excess.
    fn all(&self, effort: &mut Effort<'_>) -> Result<Vec<Cut>, Exhausted> {
        let Components { members, of } = &self.groups;
        let (mut cuts, mut side) = (Vec::new(), vec![1; of.len()]);
        // Counts down in binary, a group to a digit, past the numbers that `precedes` rules out.
        loop {
            effort.spend(16 + 2 * (side.len() + self.ends.len()))?;
            let may_lead = |group: &usize| {
                let arcs = members[*group].iter().flat_map(|&actor| self.precedes.entering(actor));
                let mut before = arcs.map(|&arc| self.precedes.arcs()[arc].0);
                side[members[*group][0]] == 1 && before.all(|it| side[it] == 0 || of[it] == *group)
            };
            let Some(group) = (0..members.len()).rev().find(may_lead) else { break };
            members[group].iter().for_each(|&actor| side[actor] = 0);
            members[group + 1..].iter().flatten().for_each(|&actor| side[actor] = 1);
            if side.contains(&1) && self.pieces(&side) == 2 {
                let excess = self.crossing(&side).map(|(at, peak)| self.excess(at, peak)).sum();
                if excess == 0 {
                    return Ok(vec![(0, side)]);
                }
                cuts.push((excess, side.clone()));
            }
        }
        cuts.sort();
        Ok(cuts)
    }

    /// How many connected pieces a cut leaves.
    fn pieces(&self, side: &[usize]) -> usize {
        let kept = self.ends.iter().copied().filter(|&(from, to)| side[from] == side[to]);
        Digraph::undirected(side.len(), kept).components().members.len()
    }

    /// The queues across a cut, and their peaks.
    pub fn crossing(&self, side: &[usize]) -> impl Iterator<Item = (usize, i128)> {
        let across =
            self.ends.iter().enumerate().filter(|(_, (from, to))| side[*from] != side[*to]);
        across.filter_map(|(queue, &(from, _))| Some((queue, self.peaks[queue][side[from]]?)))
    }

    fn excess(&self, queue: usize, peak: i128) -> i128 {
        self.floors[queue].map_or(0, |floor| peak - floor)
    }
}
