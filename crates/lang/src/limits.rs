//! What keeps a small file from asking for unbounded time, memory or stack.

use tidemill_expr::Span;
use tidemill_graph::Diagnostic;

/// The code of every refusal by a [`Limit`].
pub(crate) const CODE: &str = "limit";

/// The most there may be of something.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub most: u64,
    of: &'static str,
}

pub(crate) const SOURCE_BYTES: Limit = Limit { most: 32 << 20, of: "bytes of source text" };
pub(crate) const XML_BYTES: Limit = Limit { most: 512 << 20, of: "bytes of XML" };
pub(crate) const XML_DEPTH: Limit = Limit { most: 64, of: "elements inside each other" };
pub(crate) const PHASES: Limit = Limit { most: 10_000_000, of: "phases in all lists together" };
pub(crate) const FILES: Limit = Limit { most: 1000, of: "imported files" };
pub(crate) const NAME_BYTES: Limit = Limit { most: 255, of: "bytes in a name" };
pub(crate) const BLOCK_DEPTH: Limit = Limit { most: 64, of: "blocks inside each other" };
pub(crate) const EXPRESSION_DEPTH: Limit =
    Limit { most: 256, of: "operations on top of each other in one expression" };
pub(crate) const FORMULA_PARTS: Limit = Limit { most: 10_000, of: "parts in one formula" };
pub(crate) const NODES: Limit = Limit { most: 1_000_000, of: "nodes and flags" };
pub(crate) const EDGES: Limit = Limit { most: 2_000_000, of: "edges" };
pub(crate) const PASSES: Limit = Limit { most: 2_000_000, of: "passes of `for`" };
pub(crate) const USES: Limit = Limit { most: 200_000, of: "uses of graphs" };
pub(crate) const USE_DEPTH: Limit = Limit { most: 1000, of: "uses of graphs inside each other" };
pub(crate) const STEPS: Limit = Limit { most: 20_000_000, of: "steps to build the graph" };

/// Steps that each node and edge adds to [`STEPS`], so that size alone never uses them up.
pub(crate) const STEPS_FOR_EACH_PART: u64 = 32;

/// After this many errors, more would only bury the first.
pub(crate) const ERRORS: usize = 100;

impl Limit {
    /// Refuses a `count` that is past the limit.
    pub fn check(self, count: u64, span: Span) -> Result<(), Diagnostic> {
        if count <= self.most { Ok(()) } else { Err(self.refusal(span)) }
    }

    /// Adds `more` to `count`, and refuses a total that is past the limit.
    pub fn add(self, count: &mut u64, more: u64, span: Span) -> Result<(), Diagnostic> {
        *count = count.saturating_add(more);
        self.check(*count, span)
    }

    pub fn refusal(self, span: Span) -> Diagnostic {
        Diagnostic::error(CODE, format!("this is past the limit of {} {}", self.most, self.of))
            .at(span, "")
    }
}
