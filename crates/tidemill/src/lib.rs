//! A dataflow system that proves a graph cannot deadlock, then runs it fast.
//!
//! Build a graph with a [`Flow`], from closures, your own [actors](macro@actor) and those of the
//! libraries:
//!
//! ```
//! use tidemill::{Flow, Node};
//!
//! let flow = Flow::new();
//! let numbers = flow.add(Node::library("range").arg(1000).gives::<i64>(), ());
//! let sum = numbers.map(|n| n * n).fold(0, |sum, n| sum + n);
//! flow.run()?;
//! assert_eq!(sum.take(), 332_833_500);
//! # Ok::<(), tidemill::Failure>(())
//! ```
//!
//! Or load one that is written in the `.flow` language:
//!
//! ```
//! use tidemill::engine::{Engine, Options};
//!
//! let loaded = tidemill::lang::load_text("count.flow".as_ref(), "range(3) -> print()", &[]);
//! let engine = Engine::new(tidemill::registry(), None, None)?;
//! let checked = engine.registry().check(&loaded.graph.expect("the text is a graph"));
//! let report = engine.run(checked, Options::default());
//! assert_eq!(report.printed[0].tokens, [0, 1, 2]);
//! # Ok::<(), std::io::Error>(())
//! ```

// Lets this crate's tests use the same attribute as everyone else.
#[cfg(test)]
extern crate self as tidemill;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/rust.md")]
struct Manual;

mod flow;

pub use flow::{
    Accepts, Failure, Feedback, Flag, Flow, Formula, Inputs, IntoArgument, Node, Outputs, Pending,
    Settings, Stream, Unchecked,
};
/// What [`Token::to_json`](engine::Token::to_json) returns, for tokens of your own type.
pub use serde_json::Value as Json;
pub use tidemill_analysis as analysis;
pub use tidemill_draw as draw;
pub use tidemill_engine as engine;
pub use tidemill_expr as expr;
pub use tidemill_graph as graph;
pub use tidemill_image as image;
pub use tidemill_lang as lang;
/// Declares an actor from one function, as [`engine::actor`] describes.
///
/// Here the constant that it adds is a [`Node`], which knows the types of its ports.
///
/// ```
/// use tidemill::{Flow, actor};
///
/// /// Keeps the first sample of every `factor`.
/// #[actor("decimate")]
/// fn decimate(
///     #[input(rate = factor)] input: &[f32],
///     #[output] output: &mut [f32],
///     /// Samples read for each one written.
///     #[param(min = 1)]
///     factor: usize,
/// ) {
///     for (kept, group) in output.iter_mut().zip(input.chunks_exact(factor)) {
///         *kept = group[0];
///     }
/// }
///
/// let flow = Flow::new();
/// let kept = flow.items([1.0, 2.0, 3.0, 4.0]).through(DECIMATE.arg(2)).collect();
/// flow.run()?;
/// assert_eq!(kept.take(), [1.0, 3.0]);
/// # Ok::<(), tidemill::Failure>(())
/// ```
pub use tidemill_macros::node as actor;
pub use tidemill_nbody as nbody;
pub use tidemill_signal as signal;
pub use tidemill_table as table;

/// Every actor that comes with Tidemill.
pub fn registry() -> engine::Registry {
    let libraries = [image::ACTORS, &signal::actors(), &table::actors(), nbody::ACTORS];
    engine::Registry::default().with(&libraries.concat()).storing::<table::Table>()
}
