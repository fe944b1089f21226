//! Tidemill's immutable dataflow graph, signatures and diagnostics.
//!
//! A [`Graph`] says what the user wrote. Wiring it against a [`Catalog`] of actors gives a
//! [`Wiring`], in which every port, rate and type is settled. This crate knows no syntax and no
//! threads.

mod admit;
mod diagnostic;
mod digraph;
mod edge;
mod graph;
mod node;
mod rate;
mod render;
mod signature;
mod sources;
mod wiring;
pub mod words;

pub use diagnostic::{Diagnostic, Label, Severity, closest};
pub use digraph::{Components, Digraph};
pub use edge::{Edge, Endpoint, Initial, Port};
pub use graph::{EdgeId, Flag, Graph, IntegerParam, NodeId};
pub use node::{Argument, ArgumentValue, Instance, Node, NodeKind, Subgraph, Template};
pub use rate::{Monomial, Rate};
pub use signature::{
    Arguments, Bound, Catalog, Declaration, Fallback, Firing, Parameter, ParameterKind, PortSpec,
    Signature, Steering, Term, Varying,
};
pub use sources::{Source, Sources};
pub use wiring::{Link, PortIndex, Role, Unit, WiredNode, Wiring};
