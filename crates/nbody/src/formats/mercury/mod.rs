//! The files of Mercury6. All are in days, astronomical units and solar masses.

pub mod aei;
pub mod bodies;
pub mod xv;

/// The constant of gravity in those units, as Mercury has it.
const GAUSS_SQUARED: f64 = 2.959122082855911e-4;
