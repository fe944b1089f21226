//! What all deframers share: a firing reads bits until it has a good frame, and counts the bad.

use tidemill_engine::{
    Actor, Batch, Context, Outputs, Pause, Progress, Rate, Refinement, Result, Token, Worker,
};

use super::packet::Packet;

/// A way to find frames among bits.
pub(super) trait Search: Clone + Send + Sync + 'static {
    /// Takes bits from the front of `bits` up to the end of the next good frame. Failing that, it
    /// takes those that it is done with, and says how many it must see to go on.
    fn next(
        &mut self,
        bits: &mut &[bool],
        is_last: bool,
        tally: &mut Tally,
    ) -> Result<Packet, usize>;
}

pub(super) fn deframer(search: impl Search) -> Actor {
    Actor::with_state(move || Deframer { search: search.clone(), tally: Tally::default() })
}

/// The `refine` of a deframer.
pub(super) fn bits_to_packets(node: &mut Refinement<'_>) -> Result<()> {
    let input = &mut node.signature.inputs[0];
    (input.ty, input.rate) = (bool::token_type(), Rate::Dynamic);
    node.signature.outputs[0].ty = Packet::token_type();
    Ok(())
}

struct Deframer<S> {
    search: S,
    tally: Tally,
}

impl<S: Search> Worker for Deframer<S> {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let (shown, is_last) = (inputs[0].tokens()?, cx.is_last(0));
        let (mut bits, mut packets, mut pause) = (shown, Vec::new(), None);
        while pause.is_none() && packets.len() < cx.count() {
            match self.search.next(&mut bits, is_last, &mut self.tally) {
                Ok(packet) => packets.push(packet),
                Err(_) if is_last => pause = Some(Pause::Ended),
                Err(tokens) => pause = Some(Pause::Waits { input: 0, tokens }),
            }
        }
        let (fired, taken) = (packets.len(), [shown.len() - bits.len()][..].into());
        Ok(Outputs::from([Batch::new(packets)]).after(Progress { fired, taken, pause }))
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        self.tally.report(cx).map(|()| Outputs::default())
    }
}

/// Why a frame is dropped.
#[derive(Clone, Copy)]
pub(super) enum Fault {
    Checksum,
    Long,
    Short,
    Broken,
    CutOff,
    /// It is bad, but there is no sign that it was ever a frame.
    Noise,
}

/// How many frames were good, and how many had each [`Fault`].
#[derive(Default)]
pub(super) struct Tally {
    good: u64,
    faults: [u64; 6],
}

impl Tally {
    pub fn count(&mut self, frame: Result<Packet, Fault>) -> Option<Packet> {
        match frame {
            Ok(_) => self.good += 1,
            Err(fault) => self.faults[fault as usize] += 1,
        }
        frame.ok()
    }

    /// Gives one warning with all the counts, unless every frame was good.
    pub fn report(&self, cx: &Context<'_>) -> Result<()> {
        const FAULTS: [&str; 5] = [
            "with a wrong checksum",
            "too long",
            "too short",
            "aborted or not of whole bytes",
            "cut off by the end",
        ];
        let Tally { good, faults: [faults @ .., noise] } = self;
        let dropped: u64 = faults.iter().sum();
        let mut message = format!("gave {good} frame{}", if *good == 1 { "" } else { "s" });
        if dropped > 0 {
            let causes = faults.iter().zip(FAULTS).filter(|(count, _)| **count > 0);
            let causes: Vec<_> = causes.map(|(count, cause)| format!("{count} {cause}")).collect();
            message += &format!(" and dropped {dropped}: {}", causes.join(", "));
        }
        if *noise > 0 {
            message += &format!("; {noise} more looked like noise");
        }
        if dropped + noise > 0 {
            let help = match good {
                0 => "check the symbol rate, the tuning, the line code and the checksum",
                _ => "",
            };
            cx.warn("bad-frames", &message, help);
        }
        Ok(())
    }
}
