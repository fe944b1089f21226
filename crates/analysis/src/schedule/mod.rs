//! Schedules: orders of firing for one processor, slots, and mappings onto several processors.
//!
//! [`quasi_static`] and [`closed_forms`] keep parameters and flags symbolic. The others take a
//! [`Csdf`](crate::Csdf), in which those have values. None explains a deadlock:
//! [`check`](crate::check) does that.

mod activations;
mod closed_form;
mod cuts;
mod effort;
mod fold;
mod looped;
mod machine;
mod mapping;
mod min_buffer;
mod nesting;
mod precedence;
mod quasi_static;
mod queues;
mod sequential;
mod slots;

pub use activations::fewest_activations;
pub use closed_form::{ClosedForms, closed_forms};
pub use effort::SEARCH_STEPS;
pub use fold::MOST_APPEARANCES;
pub use looped::{Condition, Looped};
pub use mapping::{Goal, Mapping, Placement, Platform, map};
pub use min_buffer::min_buffer;
pub use nesting::single_appearance;
pub use precedence::{MOST_FIRINGS, MOST_PRECEDENCES};
pub use quasi_static::quasi_static;
pub use sequential::{Best, Peak, Schedule, Step, firing_name};
pub use slots::{Activity, Slot, activities, slots};
