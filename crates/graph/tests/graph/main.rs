//! Tests of the graph, its wiring and its diagnostics.

mod catalog;
mod digraph;
mod edits;
mod mistakes;
mod parameters;
mod render;
mod wiring;
