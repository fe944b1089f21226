//! Proofs about dataflow graphs: balance, liveness and buffer bounds.
//!
//! [`check`] proves a wired graph and explains its faults in the user's names. It rests on
//! [`analyse`], which works on a plain [`Net`] that anyone can build. This crate opens no files
//! and knows no particular actor.

mod analysis;
mod balance;
mod bounds;
mod count;
mod csdf;
mod cure;
mod execution;
mod liveness;
mod net;
mod periodic;
mod proof;
mod queue;
pub mod schedule;
pub mod timing;
mod wait;

pub use analysis::{Analysis, Fault, LIVENESS_STEPS, Reason, Verdict, analyse};
pub use balance::Step;
pub use count::MOST_BITS;
pub use csdf::{Csdf, TimedActor, TimedChannel};
pub use cure::Cure;
pub use liveness::Stuck;
pub use net::{Channel, Net};
pub use num_bigint::BigUint;
pub use proof::{Buffer, Proof, Witness, check};
pub use wait::Want;
