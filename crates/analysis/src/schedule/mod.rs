//! Orders in which to fire.
