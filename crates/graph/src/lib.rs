//! Tidemill's immutable dataflow graph, signatures and diagnostics.
//!
//! A [`Graph`] says what the user wrote. Wiring it against a [`Catalog`] of actors gives a
//! [`Wiring`], in which every port, rate and type is settled. This crate knows no syntax and no
//! threads.

mod diagnostic;
mod edge;
mod graph;
mod node;
mod rate;
mod signature;
mod sources;
mod wiring;

pub use diagnostic::{Diagnostic, Label, Severity, closest};
pub use edge::{Edge, Endpoint, Initial, Port};
pub use graph::{EdgeId, Flag, Graph, IntegerParam, NodeId};
pub use node::{Argument, ArgumentValue, Instance, Node, NodeKind, Subgraph, Template};
pub use rate::{Monomial, Rate};
pub use signature::{
    Arguments, Bound, Catalog, Declaration, Fallback, Firing, Parameter, ParameterKind, PortSpec,
    Signature,
};
pub use sources::{Source, Sources};
pub use wiring::{Link, Role, Unit, WiredNode, Wiring};
