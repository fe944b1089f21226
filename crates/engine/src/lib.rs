//! Tidemill's actor API, planner and thread pool.
//!
//! Declare actors with [`macro@actor`], put them in a [`Registry`], have it check a graph, and
//! give the result to an [`Engine`]. This crate knows no syntax and no library of actors but its
//! own core ones.
//!
//! ```
//! use tidemill_engine::{Engine, Options, Registry, Value, actor};
//! use tidemill_graph::{Argument, Edge, Graph, Node};
//!
//! /// Keeps the first number of every `factor`.
//! #[actor("decimate")]
//! fn decimate(
//!     #[input(rate = factor)] input: &[i64],
//!     #[output] output: &mut [i64],
//!     /// Numbers read for each one written.
//!     #[param(min = 1)]
//!     factor: usize,
//! ) {
//!     for (kept, group) in output.iter_mut().zip(input.chunks_exact(factor)) {
//!         *kept = group[0];
//!     }
//! }
//!
//! let number = |n| vec![Argument::constant(None, Value::Int(n))];
//! let mut graph = Graph::default();
//! let numbers = graph.add_node(Node::library("numbers", "range", number(10)));
//! let thin = graph.add_node(Node::library("thin", "decimate", number(3)));
//! let shown = graph.add_node(Node::library("shown", "print", Vec::new()));
//! graph.add_edge(Edge::new(numbers, thin));
//! graph.add_edge(Edge::new(thin, shown));
//!
//! let engine = Engine::new(Registry::default().with(&[DECIMATE]), None, None)?;
//! let report = engine.run(engine.registry().check(&graph), Options::default());
//! assert_eq!(report.printed[0].tokens, [0, 3, 6]);
//! # Ok::<(), std::io::Error>(())
//! ```

// Lets the core actors use the same attribute as everyone else.
extern crate self as tidemill_engine;

mod actor;
mod array;
mod builtin;
mod dag;
mod error;
mod files;
mod machine;
mod memory;
mod plan;
mod pool;
mod resources;
mod run;
mod token;
mod trace;

pub use actor::{
    Actor, Alarm, Argument, Checked, Context, Definition, Extent, Foreseen, Given, Outputs,
    Refinement, Registry, Setup, State,
};
pub use array::{Array, Channels, Dense, Element, RowReader, Shape, Window};
pub use error::{Error, Result};
pub use files::{Destination, InputFile, InputFiles, InputPaths, write_whole};
pub use memory::{Buffer, Reservation};
pub use resources::{Cancel, Resources};
pub use run::{Engine, Observer, Options, Printed, Report};
pub use tidemill_expr::{Scalar, Type, Value};
pub use tidemill_graph::{ParameterKind, Rate};
/// Declares an actor: its name, docs, parameters, ports and behaviour, all from one function.
///
/// `#[actor("lib.name")] fn name(...)` keeps the function and adds a constant `NAME` for
/// [`Registry::with`]. The doc comments of the function and its arguments become its manual page.
/// A leading `_` is left out of the names that graphs use.
///
/// | Argument | Meaning |
/// |---|---|
/// | `#[input] x: &T` | An input. The function is called for each firing, and returns its output tokens. |
/// | `#[input(by_rows)] x: &Array` | An image that it reads only by rows, so that filters can fuse. |
/// | `#[input(rate = R)] x: &[T]` | An input. The function is called for a batch of firings. `R` is a number or a parameter, and 1 if left out. |
/// | `#[output(rate = R)] y: &mut [T]` | An output of such a batch. |
/// | `#[input] x: &Batch` | A batch of any type. A returned [`Batch`] is such an output. |
/// | `#[state] s: &mut S` | State, starting as `S::default()`. Firings then run in order. |
/// | `cx: &Context` | Threads, memory, and the facts of the token. |
/// | `#[param(min, max, default, structural)] p: P` | Anything else is a parameter, of a type that implements [`Argument`]. `structural` says that it decides a type. |
///
/// The result may be in a [`Result`]. An actor without outputs is a sink.
///
/// | Option | Meaning |
/// |---|---|
/// | `source = EXPR` | It starts a stream. `EXPR` may use the parameters, and gives an [`Extent`]. |
/// | `value` | It fires once, and its outputs are values. With `source`, that gives its one item. |
/// | `finish = f` | Calls `f(cx, state)` after the last firing. |
/// | `aggregate = T` | `finish` returns a `T`, which is the node's value. |
/// | `outputs(a, b)` | Names the outputs, where it returns a tuple. One alone is `out`. |
/// | `refine = f` | Calls `f(&mut Refinement)` to fit the signature to a node, or to reject it. |
pub use tidemill_macros::actor;
pub use token::{Batch, Facts, List, Token};

/// What the code from [`macro@actor`] refers to.
#[doc(hidden)]
pub mod expansion {
    pub use tidemill_graph::{Declaration, Firing, PortSpec, Signature};

    pub use crate::actor::{Literal, parameter, state};
    pub use crate::{
        Actor, Batch, Context, Definition, Extent, Outputs, Rate, Refinement, Result, State, Token,
        Type,
    };
}
