//! Lanes: chains of nodes that work in place on one buffer, with no queue between them.

use std::any::Any;
use std::ops::Range;
use std::time::Instant;

use super::call::site;
use super::{Cell, Machine, Timing, Wait};
use crate::plan::Network;
use crate::resources::guarded;
use crate::{MOST_TWINS, Result, Strip, Worker};

/// A lane takes so much of a batch through all its nodes at a time, to fit any first-level cache.
const BLOCK_BYTES: usize = 16 << 10;

/// Finds the lanes among `cells`, and the parts of each: twins, which share a loop, and other
/// neighbours with state, which take turns on strips.
pub(super) fn arrange(cells: &mut [Cell<'_>], workers: &[Box<dyn Worker>], network: &Network) {
    let kind = |at: usize| (&*workers[at] as &dyn Any).type_id();
    let mut head = 0;
    while head < cells.len() {
        let follows = |at: &usize| cells[*at].node.in_lane && cells[*at].id == cells[at - 1].id + 1;
        let members: Vec<usize> =
            std::iter::once(head).chain((head + 1..cells.len()).take_while(follows)).collect();
        let mut parts: Vec<(Range<usize>, bool)> = Vec::new();
        for twins in members.chunk_by(|&one, &next| kind(one) == kind(next)) {
            for part in twins.chunks(twins.len().div_ceil(twins.len().div_ceil(MOST_TWINS + 1))) {
                let (range, node) = (part[0]..part[0] + part.len(), cells[part[0]].node);
                let is_narrow = node.entering().all(|e| network.edges[e].ty.scalar().is_some());
                let takes_turns = part.len() == 1 && node.actor.has_state && is_narrow;
                match parts.last_mut() {
                    Some((last, true)) if takes_turns => last.end = range.end,
                    _ => parts.push((range, takes_turns)),
                }
            }
        }
        for &member in &members {
            (cells[member].follows, cells[member].lane) = (member > head, Vec::new());
            let inner = cells[member].node.entering().zip(cells[member].entering()).last();
            let inner = inner.filter(|_| member > head);
            cells[member].wait =
                inner.map(|(edge, pipe)| Wait { edge, pipe, tokens: 1, is_for_room: false });
        }
        // A sink by itself has no use for a buffer of its own.
        let is_useful = members.len() > 1 || !cells[head].outputs.is_empty();
        if is_useful && network.works_in_place(cells[head].id) {
            (cells[head].lane, cells[head].tail) = (parts, head + members.len() - 1);
        }
        head += members.len();
    }
}

impl Machine<'_> {
    /// Takes the batch that the first node of a lane has in hand through all of it.
    pub(super) fn pass(&mut self, head: usize) -> Result<()> {
        let (setting, tail) = (self.setting, self.cells[head].tail);
        setting.resources.keep_going()?;
        self.cells[head].firing = None;
        let mut batch = std::mem::take(&mut self.cells[head].taken[0]);
        let (count, is_hole) = (batch.len() as u64, batch.is_hole());
        if !is_hole {
            let _span = setting.run.trace.as_ref().map(|trace| {
                let (first, last) = (&self.cells[head].node.name, &self.cells[tail].node.name);
                let name =
                    if head == tail { first.clone() } else { format!("{first} to {last}").into() };
                trace.span(&name, "node", None)
            });
            let frame = batch.bytes() / batch.len();
            let mut busy = head..head + 1;
            let passed = guarded(|| {
                let bytes = batch.bytes_mut().expect("a lane carries numbers");
                self.pass_bytes(head, bytes, frame, &mut busy);
                Ok(())
            });
            if let Err(mut error) = passed {
                if busy.len() > 1 {
                    let last = &self.cells[busy.end - 1].node.name;
                    let note = format!("or a node after it, up to `{last}`: they run as one loop");
                    error.0.diagnostic.notes.push(note);
                }
                return Err(site(setting, &self.cells[busy.start]).locate(error, batch.facts()));
            }
        }
        for cell in &mut self.cells[head..=tail] {
            (cell.fired, cell.real) = (cell.fired + count, cell.real + count);
            cell.spoiled |= is_hole;
        }
        let last = &mut self.cells[tail];
        if !last.outputs.is_empty() && !last.node.is_aggregate {
            last.given.give(0, batch);
        }
        self.send(tail);
        Ok(())
    }

    /// `busy` follows the nodes that are running, for the sake of a panic.
    fn pass_bytes(&mut self, head: usize, bytes: &mut [u8], frame: usize, busy: &mut Range<usize>) {
        if self.timing == Timing::Nodes {
            for at in head..=self.cells[head].tail {
                *busy = at..at + 1;
                let start = Instant::now();
                self.workers[at].pass(&mut [], bytes);
                self.cells[at].own_time.add(start.elapsed(), (bytes.len() / frame) as u64);
            }
            return;
        }
        for block in bytes.chunks_mut(BLOCK_BYTES.next_multiple_of(frame)) {
            for (part, takes_turns) in &self.cells[head].lane {
                busy.clone_from(part);
                match &mut self.workers[part.clone()] {
                    workers @ [_, _, ..] if *takes_turns => in_strips(workers, block),
                    [first, twins @ ..] => first.pass(twins, block),
                    [] => {}
                }
            }
        }
    }
}

fn in_strips(workers: &mut [Box<dyn Worker>], block: &mut [u8]) {
    let (before, strips, after) = bytemuck::pod_align_to_mut::<u8, Strip>(block);
    workers.iter_mut().for_each(|worker| worker.pass(&mut [], before));
    for strip in strips {
        workers.iter_mut().for_each(|worker| worker.strip(strip));
    }
    workers.iter_mut().for_each(|worker| worker.pass(&mut [], after));
}
