//! `picture`.
