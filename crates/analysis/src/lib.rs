//! Proofs about dataflow graphs: balance, period safety, liveness and buffer bounds.
//!
//! [`check`] proves a wired graph and explains its faults in the user's names. It rests on
//! [`analyse`], which works on a plain [`Net`] that anyone can build. This crate opens no files
//! and knows no particular actor.

mod analysis;
mod balance;
mod bounds;
mod count;
mod csdf;
mod guard;
mod liveness;
mod lower;
mod net;
mod periods;
mod proof;
mod queue;
pub mod schedule;
mod term;
pub mod timing;
mod wait;
mod watch;

pub use analysis::{Analysis, Fault, LIVENESS_STEPS, Reason, Verdict, Witness, analyse};
pub use balance::{Iteration, Step, Tie};
pub use count::MOST_BITS;
pub use csdf::{Csdf, TimedActor, TimedChannel};
pub use guard::{Decision, Guard};
pub use liveness::cure::Cure;
pub use liveness::{Method, Stuck};
pub use lower::{Lowered, Stretch};
pub use net::{Channel, Flag, Net};
pub use num_bigint::BigUint;
pub use periods::{Control, UnsafePeriod};
pub use proof::{Buffer, Culprit, Proof, Waiting, check, check_watched};
pub use term::{Term, Values};
pub use wait::Want;
pub use watch::Watch;
