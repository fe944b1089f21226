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
mod cancel;
mod dag;
mod error;
mod files;
mod host;
mod machine;
mod memory;
mod plan;
mod pool;
mod resources;
mod run;
mod token;
mod trace;
mod values;

pub use actor::{
    Actor, Alarm, Argument, Checked, Context, Definition, Extent, Foreseen, Given, MOST_TWINS,
    OneForOne, Outputs, Pause, Progress, Reader, Refinement, Registry, Setup, Step, Stop, Strip,
    Terms, Tuning, Waker, Worker, pass, pass_wide, strip, twin,
};
pub use array::{Array, Channels, Dense, Element, RowReader, Shape, Window};
pub use cancel::Cancel;
pub use error::{Error, Result};
pub use files::{
    Arrived, Destination, GrowingFile, Input, InputFile, InputFiles, InputPath, InputPaths,
    LiveInput, LiveReader, Opener, StoredInput, StreamDestination, Watched, write_whole,
};
pub use memory::{Buffer, Reservation};
pub use num_complex::Complex32;
pub use resources::Resources;
pub use run::{Engine, Fill, Observer, Options, Printed, Report, Sequence};
pub use tidemill_expr::{Hertz, Scalar, Signal, Type, Value};
pub use tidemill_graph::{Firing, ParameterKind, Rate, Term};
/// Declares an actor: its name, docs, parameters, ports and behaviour, all from one function.
///
/// `#[actor("lib.name")] fn name(...)` keeps the function and adds a constant `NAME` for
/// [`Registry::with`]. The doc comments of the function and its arguments become its manual page.
/// A leading `_` is left out of the names that graphs use.
///
/// A function that is called **for each firing** returns its output tokens, and may take:
///
/// | Argument | Meaning |
/// |---|---|
/// | `#[input] x: &T` | An input. |
/// | `#[input] x: Option<&T>` | One that a guard may turn off. |
/// | `#[input(by_rows)] x: &Array` | An image that it reads only by rows, so that filters can fuse. |
/// | `#[input] x: &mut Reader<T>` | An input with a dynamic rate. It then returns a [`Step`]. |
/// | `#[output] y: &mut Writer<T>` | An output with a dynamic rate. |
///
/// One that is called **for a batch of firings** takes:
///
/// | Argument | Meaning |
/// |---|---|
/// | `#[input(rate = R)] x: &[T]` | An input. `R` is a number, a parameter or a list of phases, and 1 if left out. |
/// | `#[input(window = W)] x: &[T]` | One that starts with the `W` tokens before these. `W` may use the parameters. |
/// | `#[input] x: Option<&[T]>` | One that a guard may turn off. |
/// | `#[output(rate = R)] y: &mut [T]` | An output, which starts as zeros. With `overwrites` it starts as anything. |
/// | `#[input] x: &Batch` | A batch of any type. A returned [`Batch`] is such an output. |
/// | `#[input] x: &[Batch]` | The last input, which takes any number of edges. |
///
/// Either may also take:
///
/// | Argument | Meaning |
/// |---|---|
/// | `#[state(init = EXPR)] s: &mut S` | State, so that firings run in order. `EXPR` may use the parameters, and is `S::default()` if left out. |
/// | `cx: &Context` | Threads, memory, the numbers of the firings, and the facts of the token. |
/// | `#[param(min, max, default, structural)] p: P` | Anything else is a parameter, of a type that implements [`Argument`]. `structural` says that it decides a type. A number that is not borrowed may change between iterations. |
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
/// | `light` | See [`Actor::light`]. |
///
/// For all else, a function may return the [`Actor`] itself. It is then called once for each node,
/// with its parameters by value and perhaps a `&Setup`. The options `inputs(x = "Its docs.")` and
/// `outputs(out)` declare ports of any type and rate 1, for `refine` to settle, and a bare `source`
/// says that it starts a stream.
pub use tidemill_macros::actor;
pub use token::{Batch, Decoder, Encoder, Facts, List, Mask, Token, Writer};
pub use values::Cache;

/// What the code from [`macro@actor`] refers to.
#[doc(hidden)]
pub mod expansion {
    pub use tidemill_graph::{Declaration, PortSpec, Signature};

    pub use crate::actor::{Literal, Mark, parameter, phases};
    pub use crate::*;
}
