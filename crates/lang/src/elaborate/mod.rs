//! From statements to a flat [`Graph`].
//!
//! Since the order of statements does not matter, building goes in rounds, each over the whole
//! graph:
//!
//! 1. [`params`] works out the parameters, each after those it names.
//! 2. [`unroll`] runs `for`, `if` and the uses of graphs, and only declares what it meets. That is
//!    cheap, so a graph that is too large is refused before any of it is made.
//! 3. [`nodes`] names the nodes and works out their arguments.
//! 4. [`wires`] draws the edges as written, some of which end at the ports of subgraphs.
//! 5. [`join`] follows wires through those ports, and gives edges from node to node.
//!
//! A statement that fails is reported once and skipped from then on, however many passes reach it.

mod join;
mod marks;
mod nodes;
mod params;
mod scope;
mod settings;
mod template;
mod term;
mod unroll;
mod wires;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tidemill_expr::Span;
use tidemill_graph::{Diagnostic, Graph, Node, words};

use crate::limits;
use crate::program::{GraphId, Program};
pub(crate) use scope::Binding;
use scope::{ScopeId, Scopes};
pub(crate) use settings::unknown as unknown_setting;

type Built<T = ()> = Result<T, Diagnostic>;

/// Builds the main file's graph. It is `None` if any diagnostic is an error.
pub(crate) fn elaborate(
    program: Program,
    settings: &[(String, String)],
) -> (Option<Graph>, Vec<Diagnostic>) {
    let program = Arc::new(program);
    let mut builder = Builder::new(&program);
    let roots: Vec<_> =
        (0..program.modules.len()).map(|module| builder.scopes.open(module)).collect();
    for (module, &root) in roots.iter().enumerate() {
        builder.settle_params(root, if module == 0 { settings } else { &[] });
    }
    builder.build(&program.modules[0].file.body, roots[0]);
    builder.warn_of_slips();
    (builder.is_sound().then_some(builder.graph), builder.diagnostics)
}

struct Builder<'a> {
    program: &'a Arc<Program>,
    scopes: Scopes<'a>,
    units: Vec<unroll::Unit<'a>>,
    flags: Vec<unroll::FlagUse<'a>>,
    chains: Vec<unroll::Chain<'a>>,
    junctions: Vec<join::Junction<'a>>,
    wires: Vec<wires::Wire>,
    /// The graphs that have been used or passed on.
    mentioned: FxHashSet<GraphId>,
    counts: Counts,
    graph: Graph,
    diagnostics: Vec<Diagnostic>,
    /// The statements that have been reported.
    failed: FxHashSet<Span>,
    /// Whether it is pointless to go on.
    stopped: bool,
}

#[derive(Default)]
struct Counts {
    nodes: u64,
    wires: u64,
    edges: u64,
    passes: u64,
    uses: u64,
    steps: u64,
}

impl<'a> Builder<'a> {
    fn new(program: &'a Arc<Program>) -> Self {
        Builder {
            program,
            scopes: Scopes::new(program),
            units: Vec::new(),
            flags: Vec::new(),
            chains: Vec::new(),
            junctions: Vec::new(),
            wires: Vec::new(),
            mentioned: FxHashSet::default(),
            counts: Counts::default(),
            graph: Graph::default(),
            diagnostics: Vec::new(),
            failed: FxHashSet::default(),
            stopped: false,
        }
    }

    fn build(&mut self, body: &'a [crate::ast::Statement], root: ScopeId) {
        // Whatever a failed parameter or declaration would have made is missing, and each use of
        // it would be one more error.
        self.stopped |= !self.is_sound();
        self.unroll(body, root);
        self.stopped |= !self.is_sound();
        if self.stopped {
            return;
        }
        self.name_units();
        let readers = self.add_nodes();
        self.draw_wires();
        if self.is_sound() {
            self.join_wires();
            self.add_flags_and_integers(root);
            self.link_arguments(readers);
            self.warn_of_idle_ports();
        }
    }

    fn is_sound(&self) -> bool {
        !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Does the work of the statement at `span`, unless it has failed before.
    fn attempt(&mut self, span: Span, scope: ScopeId, work: impl FnOnce(&mut Self) -> Built) {
        if self.stopped || self.failed.contains(&span) {
            return;
        }
        if let Err(diagnostic) = self.charge(1, span).and_then(|()| work(self)) {
            self.failed.insert(span);
            self.report(diagnostic, scope);
        }
    }

    /// Adds the passes and the uses of graphs that led to the fault.
    fn report(&mut self, mut diagnostic: Diagnostic, scope: ScopeId) {
        let counters = self.scopes.counters(scope);
        if !counters.is_empty() {
            let counters = counters.iter().map(|(name, value)| format!("`{name}` is {value}"));
            diagnostic =
                diagnostic.note(format!("in the pass where {}", words::listed(counters, "and")));
        }
        let instance = self.scopes.frame(scope).instance.clone();
        let mut diagnostic = Node { instance, ..Node::abstract_actor("") }.trace(diagnostic);
        // Recursion comes through the same place again and again.
        let mut seen = FxHashSet::default();
        diagnostic.labels.retain(|label| seen.insert(label.span));
        self.stopped |= diagnostic.code == limits::CODE;
        self.diagnostics.push(diagnostic);
        self.stopped |= self.diagnostics.len() >= limits::ERRORS && !self.is_sound();
    }

    fn charge(&mut self, steps: usize, span: Span) -> Built {
        self.counts.steps = self.counts.steps.saturating_add(steps as u64);
        limits::STEPS.check(self.counts.steps, span)
    }

    /// Gives back steps for a node or wire that has been made.
    fn refund(&mut self) {
        self.counts.steps = self.counts.steps.saturating_sub(limits::STEPS_FOR_EACH_PART);
    }
}
