//! Tidemill's actor API, planner and thread pool.

mod array;
mod error;
mod memory;
mod pool;
mod resources;

pub use array::{Array, Channels, Dense, Element, RowReader, Shape, Window};
pub use error::{Error, Result};
pub use memory::{Buffer, Reservation};
pub use resources::{Cancel, Resources};
pub use tidemill_expr::Scalar;
