//! `timing`.
