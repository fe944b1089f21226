//! Tests of the analyses.

#[path = "../../../graph/tests/graph/catalog.rs"]
mod catalog;
mod corpus;
mod limits;
mod lowering;
mod model;
mod oracle;
mod parametric;
mod proofs;
mod random;
mod schedule;
mod timing;
