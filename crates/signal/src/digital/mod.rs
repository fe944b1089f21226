//! From samples to symbols, bits and packets, and back. A bit is a `bool`.

mod bits;
mod carrier;
mod checksum;
mod deframer;
mod hdlc;
mod packet;
mod scrambler;
mod sync_frame;
mod sync_word;
mod timing;
mod write;

use tidemill_engine::{Definition, Error, Refinement, Result};

use crate::frame::{Frame, give_frames};

pub(crate) const ACTORS: &[fn() -> Definition] = &[
    bits::PACK,
    bits::SLICE,
    bits::UNPACK,
    carrier::COSTAS,
    checksum::CRC_APPEND,
    checksum::CRC_CHECK,
    hdlc::HDLC_DEFRAME,
    hdlc::HDLC_FRAME,
    packet::BYTES,
    packet::PACKET,
    scrambler::DESCRAMBLE,
    scrambler::DIFF_DECODE,
    scrambler::DIFF_ENCODE,
    scrambler::SCRAMBLE,
    scrambler::WHITEN,
    sync_frame::SYNC_DEFRAME,
    sync_frame::SYNC_FRAME,
    sync_word::FIND_SYNC,
    timing::SYMBOL_SYNC,
    write::WRITE,
];

/// The `refine` of an actor that takes one channel, and gives such samples.
fn one_channel(node: &mut Refinement<'_>) -> Result<()> {
    give_frames(node, |frame: Frame| match frame.channels {
        1 => Ok(frame),
        channels => {
            let message = format!("it takes one channel, but gets {channels}");
            Err(Error::coded("type-mismatch", message)
                .help("choose one with `signal.split`, or pair I and Q with `signal.complex`"))
        }
    })
}

/// The proportional and the integral gain of a second-order loop whose detector has a slope of 1.
/// `bandwidth` is its noise bandwidth, as a share of the rate at which it is updated.
fn loop_gains(bandwidth: f64, damping: f64) -> [f64; 2] {
    let half_turn = bandwidth / (damping + 0.25 / damping);
    let scale = 4.0 * half_turn / (1.0 + 2.0 * damping * half_turn + half_turn * half_turn);
    [damping * scale, half_turn * scale]
}
