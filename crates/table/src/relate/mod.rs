//! Actors that relate rows to each other: sorting, joining, grouping and summing up.

mod bin;
mod facts;
mod gather;
mod group;
mod groups;
mod join;
mod keys;
mod lookup;
mod relative;
mod sort;
mod stats;
mod summary;

use tidemill_engine::{
    Argument, Definition, Given, ParameterKind, Reservation, Resources, Result, Value,
};

use crate::io::share;

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    bin::BIN,
    facts::FACTS,
    group::GROUP,
    groups::GROUPS,
    join::JOIN,
    join::SELECT,
    relative::RELATIVE,
    sort::SORT,
    stats::STATS,
];

/// Counts the memory of something that grows.
#[derive(Default)]
struct Held {
    bytes: usize,
    reservations: Vec<Reservation>,
}

impl Held {
    /// Counts so many bytes in all, unless it counts more already.
    fn cover(&mut self, resources: &Resources, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            self.reservations.push(resources.reserve(bytes - self.bytes)?);
            self.bytes = bytes;
        }
        Ok(())
    }

    fn add(&mut self, resources: &Resources, bytes: usize) -> Result<()> {
        self.cover(resources, self.bytes.saturating_add(bytes))
    }
}

/// What `work` gives for each of `items`, in order. Idle threads help.
fn each<I: Send, T: Send>(
    resources: &Resources,
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let mut slots: Vec<_> = items.into_iter().map(|item| (Some(item), None)).collect();
    let slots_at = slots.iter_mut().map(parking_lot::Mutex::new).collect::<Vec<_>>();
    share(resources, slots_at.len(), &|at| {
        let mut slot = slots_at[at].lock();
        slot.1 = slot.0.take().map(&work).transpose()?;
        Ok(())
    })?;
    Ok(slots.into_iter().filter_map(|(_, result)| result).collect())
}

/// Does two things, side by side if a thread is idle.
fn at_once<A: Send, B: Send>(
    resources: &Resources,
    mut one: impl FnMut() -> Result<A> + Send,
    mut other: impl FnMut() -> Result<B> + Send,
) -> Result<(A, B)> {
    let (mut first, mut second) = (None, None);
    let tasks: [&mut (dyn FnMut() -> Result<()> + Send); 2] =
        [&mut || one().map(|made| first = Some(made)), &mut || {
            other().map(|made| second = Some(made))
        }];
    each(resources, tasks, |task| task())?;
    Ok(first.zip(second).expect("both have run"))
}

/// An argument that may have several forms, which its actor tells apart.
struct Setting(Value);

impl Argument for Setting {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        given.value().map(Setting)
    }
}
