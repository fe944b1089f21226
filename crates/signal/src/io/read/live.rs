//! Reads a pipe: gives the frames that have come, and never waits for more.

use std::sync::Arc;

use tidemill_engine::{
    Actor, Batch, Context, Error, Extent, LiveInput, LiveReader, Outputs, Pause, Progress, Result,
    Worker,
};

use crate::io::convert::decode;
use crate::io::layout::{Flaw, Layout};

pub(super) fn actor(pipe: LiveInput, name: Arc<str>, layout: Layout) -> Actor {
    let start = move || Listener { pipe: pipe.reader(), name: name.clone(), layout, position: 0 };
    Actor::with_state(start).extent(Extent::Live)
}

struct Listener {
    pipe: LiveReader,
    name: Arc<str>,
    layout: Layout,
    /// The bytes that have been taken.
    position: u64,
}

impl Worker for Listener {
    fn fire(&mut self, cx: &Context<'_>, _: &mut [Batch]) -> Result<Outputs> {
        let (layout, samples) = (&self.layout, self.layout.samples);
        let mut arrived = self.pipe.arrived()?;
        let size = self.position + arrived.bytes().len() as u64;
        let waiting = layout.frames(size) - layout.frames(self.position);
        let fired = cx.count().min(waiting as usize);
        let header = (layout.start.clamp(self.position, size) - self.position) as usize;
        let mut taken = header + fired * samples.frame_bytes();
        let batch = samples.frame().make(fired, |floats| {
            decode(samples.encoding, &arrived.bytes()[header..taken], floats);
        });
        let is_drained = fired as u64 == waiting;
        // What follows the samples is only counted. It is still taken, so that its writer can end.
        if is_drained && size.saturating_sub(layout.start) >= layout.most {
            taken = arrived.bytes().len();
        }
        arrived.take(taken);
        self.position += taken as u64;

        let pause = match arrived.has_ended() {
            _ if !is_drained => None,
            Ok(false) => {
                arrived.wake_for_more(cx);
                Some(Pause::Idle)
            }
            Ok(true) => {
                match layout.flaw(&self.name, size) {
                    Some(Flaw::Truncated(error)) => cx.report(error),
                    Some(Flaw::Trailing(message, help)) => {
                        cx.warn("trailing-bytes", &message, help)
                    }
                    None => {}
                }
                Some(Pause::Ended)
            }
            // What came before a device failed is a recording too.
            Err(error) => {
                cx.report(Error::new(format!("cannot read {}: {error}", self.name)));
                Some(Pause::Ended)
            }
        };
        Ok(Outputs::from([batch]).after(Progress { fired, pause, ..Progress::default() }))
    }
}
