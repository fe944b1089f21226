//! Tests of `timing`.
