//! Building graphs in Rust.

mod argument;
mod closures;
mod draft;
mod failure;
mod flag;
mod node;
mod stream;
#[cfg(test)]
mod tests;
mod workers;

use std::cell::{RefCell, RefMut};
use std::ops::RangeInclusive;

pub use argument::{Formula, IntoArgument};
pub use closures::Pending;
use draft::Draft;
pub use failure::Failure;
pub use flag::Flag;
pub use node::{Accepts, Inputs, Node, Outputs, Unchecked};
pub use stream::{Feedback, Stream};
use tidemill_engine::{Checked, Engine, Options, Registry, Report, Token};
use tidemill_graph::{Diagnostic, Graph};

/// A graph under construction.
///
/// Sources give [`Stream`]s, whose methods add further nodes. Nothing runs until [`run`], which
/// first proves the graph as `tidemill check` would.
///
/// ```
/// let flow = tidemill::Flow::new();
/// let squares = flow.iter(1..=4u64).map(|n| n * n);
/// let all = squares.collect();
/// let sum = squares.fold(0, |sum, n| sum + n);
/// flow.run()?;
/// assert_eq!((all.take(), sum.take()), (vec![1, 4, 9, 16], 30));
/// # Ok::<(), tidemill::Failure>(())
/// ```
///
/// [`run`]: Flow::run
pub struct Flow(RefCell<Draft>);

/// How to run a [`Flow`].
#[derive(Default)]
pub struct Settings {
    /// By default, one for each physical core that the process may use.
    pub threads: Option<usize>,
    /// Bytes for tokens. By default, three quarters of what the process may use.
    pub memory: Option<usize>,
    /// All else.
    pub options: Options,
}

impl Default for Flow {
    fn default() -> Self {
        Flow::new()
    }
}

impl Flow {
    /// An empty graph, which may name every actor that comes with Tidemill.
    pub fn new() -> Self {
        Flow::with_registry(crate::registry())
    }

    /// An empty graph, which may name the actors of `registry`.
    pub fn with_registry(registry: Registry) -> Self {
        Flow(RefCell::new(Draft::new(registry)))
    }

    /// Adds a node, and gives its outputs. `inputs` is `()`, a stream, or a tuple of streams, in
    /// the order of the node's ports; a library actor also takes a `Vec` of them.
    ///
    /// ```
    /// use tidemill::{Flow, actor};
    ///
    /// /// Divides, with a remainder.
    /// #[actor("divide", outputs(quotient, remainder))]
    /// fn divide(#[input] a: &u32, #[input] b: &u32) -> (u32, u32) {
    ///     (a / b, a % b)
    /// }
    ///
    /// let flow = Flow::new();
    /// let (quotient, remainder) = flow.add(DIVIDE, (flow.items([7, 9]), flow.items([2, 5])));
    /// let (quotient, remainder) = (quotient.collect(), remainder.collect());
    /// flow.run()?;
    /// assert_eq!((quotient.take(), remainder.take()), (vec![3, 1], vec![1, 4]));
    /// # Ok::<(), tidemill::Failure>(())
    /// ```
    #[track_caller]
    pub fn add<'f, I, O, S>(&'f self, node: Node<I, O>, inputs: S) -> O::Streams<'f>
    where
        I: Accepts<S::Tokens>,
        O: Outputs,
        S: Inputs<'f>,
    {
        let inputs = inputs.places(self);
        let (node, guard) = self.draft().add_node(node.call, &inputs);
        let mut ports = 0..;
        O::streams(self, &mut || self.draft().add_output(node, ports.next().unwrap_or(0), &guard))
    }

    /// Declares an integer parameter, and gives it as an argument. The proof covers all of `range`.
    #[track_caller]
    pub fn param<'n>(&self, name: &'n str, range: RangeInclusive<u64>, value: u64) -> Formula<'n> {
        self.draft().add_param(name, range, value, None);
        Formula(name)
    }

    /// A stream that can be read before it is made, and the handle that says what makes it. A loop
    /// needs initial tokens somewhere: see [`Stream::init`].
    ///
    /// ```
    /// let flow = tidemill::Flow::new();
    /// let (echo, feedback) = flow.feedback();
    /// let sum = flow.items([8.0, 0.0, 0.0]).zip(echo.init([0.0]), |x, echo: f32| x + echo);
    /// feedback.close(sum.map(|y| 0.5 * y));
    /// let heard = sum.collect();
    /// flow.run()?;
    /// assert_eq!(heard.take(), [8.0, 4.0, 2.0]);
    /// # Ok::<(), tidemill::Failure>(())
    /// ```
    #[track_caller]
    pub fn feedback<T: Token>(&self) -> (Stream<'_, T>, Feedback<'_, T>) {
        let place = self.draft().add_loop();
        let stream = Stream::new(self, place);
        (stream, Feedback(stream))
    }

    /// The graph so far, as the analyses and the engine know it.
    pub fn graph(&self) -> Result<Graph, Failure> {
        let graph = self.0.borrow().graph();
        graph.map_err(|mistakes| self.failure(mistakes))
    }

    /// Checks ports, types, rates and liveness. Nothing is run or written.
    ///
    /// ```
    /// let flow = tidemill::Flow::new();
    /// let (echo, feedback) = flow.feedback();
    /// feedback.close(flow.iter(0..9).zip(echo, |x: i32, echo: i32| x + echo));
    /// assert_eq!(flow.check().unwrap_err().diagnostics[0].code, "deadlock");
    /// ```
    pub fn check(&self) -> Result<Checked, Failure> {
        self.check_with(&self.0.borrow().registry)
    }

    /// Checks the graph and runs it to its end. Warnings are in the report.
    pub fn run(&self) -> Result<Report, Failure> {
        self.run_with(Settings::default())
    }

    /// As [`run`](Self::run), with other settings.
    pub fn run_with(&self, settings: Settings) -> Result<Report, Failure> {
        let registry = self.0.borrow().registry.clone().reading_pipes();
        let checked = self.check_with(&registry)?;
        let warnings = checked.diagnostics.clone();
        let engine = Engine::new(registry, settings.threads, settings.memory).map_err(|cause| {
            let message = format!("cannot start the threads: {cause}");
            self.failure(vec![Diagnostic::error("no-threads", message)])
        })?;
        let mut report = engine.run(checked, settings.options);
        report.diagnostics.splice(0..0, warnings);
        if report.is_success() { Ok(report) } else { Err(self.failure(report.diagnostics)) }
    }

    /// A diagnostic about this graph as text, with the places in the Rust source that it means.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        failure::render(diagnostic, &self.0.borrow().places)
    }

    fn check_with(&self, registry: &Registry) -> Result<Checked, Failure> {
        let checked = registry.check(&self.graph()?);
        if checked.is_accepted() { Ok(checked) } else { Err(self.failure(checked.diagnostics)) }
    }

    fn failure(&self, diagnostics: Vec<Diagnostic>) -> Failure {
        Failure { diagnostics, places: self.0.borrow().places.clone() }
    }

    #[track_caller]
    fn must_be(&self, other: &Flow) {
        assert!(std::ptr::eq(self, other), "this stream or flag belongs to another `Flow`");
    }

    fn draft(&self) -> RefMut<'_, Draft> {
        self.0.borrow_mut()
    }
}
