//! The network simplex method, which chooses both columns and heights.
//!
//! A spanning tree of constraints that hold with no slack fixes every position. Where the weights
//! pull a subtree away from its parent, it slides until another constraint stops it, and that one
//! takes the old one's place in the tree.

/// `to` lies at least `gap` beyond `from`, and each unit of their distance costs `weight`.
#[derive(Clone, Copy)]
pub(super) struct Constraint {
    pub from: usize,
    pub to: usize,
    pub gap: i64,
    pub weight: i64,
}

/// The steps after which the positions stay as they are. They meet the constraints at all times.
const BUDGET: usize = 30_000_000;

/// The cheapest positions, from 0 up, for `count` items whose constraints form no cycle.
pub(super) fn solve(count: usize, mut constraints: Vec<Constraint>) -> Vec<i64> {
    let root = count;
    constraints.extend((0..count).map(|to| Constraint { from: root, to, gap: 0, weight: 0 }));
    let mut tree = Tree::packed(root, &constraints);
    let (mut steps, mut pivots) = (0, 0);
    // Pivots that move nothing can go round in circles, so their number is bounded too.
    while steps < BUDGET && pivots < 100 * count {
        let before = pivots;
        for item in 0..count {
            if steps < BUDGET && tree.is_pulled_away(item) {
                steps += tree.pivot(item);
                pivots += 1;
            }
        }
        steps += count;
        if pivots == before {
            break;
        }
    }
    let mut positions = tree.positions;
    positions.truncate(count);
    let least = positions.iter().copied().min().unwrap_or(0);
    positions.iter().map(|position| position - least).collect()
}

struct Tree<'a> {
    constraints: &'a [Constraint],
    root: usize,
    /// For each item, its constraints, each with the item at the other end.
    touching: Vec<Vec<(usize, usize)>>,
    /// For each item, the constraint that holds it in the tree, and its parent.
    held: Vec<(usize, usize)>,
    positions: Vec<i64>,
    /// For each item, what is gained by moving its whole subtree up by one.
    pull: Vec<i64>,
    in_subtree: Vec<bool>,
}

impl<'a> Tree<'a> {
    /// Every item as low as it can go.
    fn packed(root: usize, constraints: &'a [Constraint]) -> Self {
        let mut tree = Tree {
            constraints,
            root,
            touching: vec![Vec::new(); root + 1],
            held: vec![(usize::MAX, root); root + 1],
            positions: vec![0; root + 1],
            pull: vec![0; root + 1],
            in_subtree: vec![false; root + 1],
        };
        let mut waiting = vec![0; root + 1];
        for (index, &Constraint { from, to, weight, .. }) in constraints.iter().enumerate() {
            tree.touching[from].push((index, to));
            tree.touching[to].push((index, from));
            tree.pull[from] += weight;
            tree.pull[to] -= weight;
            waiting[to] += 1;
        }
        let (mut order, mut next) = (vec![root], 0);
        while let Some(&item) = order.get(next) {
            next += 1;
            for &(index, to) in tree.touching[item].iter().filter(|c| constraints[c.0].from == item)
            {
                let least = tree.positions[item] + constraints[index].gap;
                if least >= tree.positions[to] {
                    (tree.positions[to], tree.held[to]) = (least, (index, item));
                }
                waiting[to] -= 1;
                order.extend((waiting[to] == 0).then_some(to));
            }
        }
        assert_eq!(order.len(), root + 1, "the constraints form no cycle");
        for &item in order[1..].iter().rev() {
            tree.pull[tree.held[item].1] += tree.pull[item];
        }
        tree
    }

    fn is_pulled_away(&self, item: usize) -> bool {
        let is_held_from_below = self.constraints[self.held[item].0].to == item;
        if is_held_from_below { self.pull[item] > 0 } else { self.pull[item] < 0 }
    }

    /// Slides the subtree of `top` as far as it goes. Returns the steps taken.
    fn pivot(&mut self, top: usize) -> usize {
        let (mut members, mut next, mut steps) = (vec![top], 0, 0);
        while let Some(&item) = members.get(next) {
            next += 1;
            self.in_subtree[item] = true;
            let children = self.touching[item].iter().filter(|c| self.held[c.1].0 == c.0);
            members.extend(children.map(|child| child.1));
            steps += 2 * self.touching[item].len();
        }
        let pull = self.pull[top];
        let mut stop = (i64::MAX, 0, top, top);
        for &inside in &members {
            for &(index, outside) in self.touching[inside].iter().filter(|c| !self.in_subtree[c.1])
            {
                let Constraint { from, to, gap, .. } = self.constraints[index];
                if (from == inside) == (pull > 0) {
                    let slack = self.positions[to] - self.positions[from] - gap;
                    stop = stop.min((slack, index, inside, outside));
                }
            }
        }
        // What pulls the subtree is a constraint too, so there is always one to stop it.
        let (slack, index, inside, outside) = stop;
        for &item in &members {
            self.positions[item] += slack * pull.signum();
            self.in_subtree[item] = false;
        }
        steps += self.add_pull(self.held[top].1, -pull) + self.add_pull(outside, pull);
        // The subtree now hangs from `inside`, so the path from there to `top` turns over.
        let (mut item, mut holder, mut below) = (inside, (index, outside), 0);
        loop {
            let old = std::mem::replace(&mut self.held[item], holder);
            below = std::mem::replace(&mut self.pull[item], pull - below);
            if item == top {
                return steps;
            }
            (holder, item) = ((old.0, item), old.1);
        }
    }

    fn add_pull(&mut self, mut item: usize, pull: i64) -> usize {
        let mut steps = 0;
        while item != self.root {
            self.pull[item] += pull;
            (item, steps) = (self.held[item].1, steps + 1);
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_assignment_is_cheaper() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let constraints: Vec<Constraint> = (0..random.usize(..9))
                .map(|_| {
                    let from = random.usize(..4);
                    let to = random.usize(from + 1..5);
                    Constraint { from, to, gap: random.i64(0..=1), weight: random.i64(0..4) }
                })
                .collect();
            let cost = |at: &[i64]| -> Option<i64> {
                let distances = constraints.iter().map(|c| (c, at[c.to] - at[c.from]));
                distances
                    .map(|(c, distance)| (distance >= c.gap).then_some(distance * c.weight))
                    .sum()
            };
            let every =
                (0..5i64.pow(5)).map(|code| [0, 1, 2, 3, 4].map(|i| code / 5i64.pow(i) % 5));
            let least = every.filter_map(|positions| cost(&positions)).min();
            assert_eq!(cost(&solve(5, constraints.clone())), least);
        }
    }
}
