//! Tests of the analyses.

#[path = "../../../graph/tests/graph/catalog.rs"]
mod catalog;
mod limits;
mod oracle;
mod proofs;
mod random;
mod schedule;
mod timing;
