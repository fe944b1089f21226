//! Where in a run something happens, and how that is told to the user.

use smallvec::SmallVec;
use tidemill_graph::{Diagnostic, Role, WiredNode, Wiring};

use super::{Note, Run};
use crate::{Error, Facts};

/// Names one firing in a whole run: node and firing, after those of each `each` around them.
pub(crate) type Address = SmallVec<[u64; 4]>;

/// A graph, and where it runs: at the top, or within one firing of an `each`.
pub(crate) struct Scope {
    pub(crate) wiring: Wiring,
    pub(crate) address: Address,
    /// Goes before its nodes' names: `each.`.
    pub(crate) prefix: String,
    /// The same, with the number of the firing: `each[3].`.
    pub(crate) instance: String,
}

/// One node of a run.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub(crate) run: &'a Run,
    pub(crate) scope: &'a Scope,
    pub(crate) node: usize,
}

impl Scope {
    /// How many `each` are around it.
    pub(crate) fn depth(&self) -> usize {
        self.address.len() / 2
    }
}

impl<'a> Site<'a> {
    pub(crate) fn wired(&self) -> &'a WiredNode {
        &self.scope.wiring.nodes[self.node]
    }

    pub(crate) fn name(&self) -> String {
        format!("{}{}", self.scope.prefix, self.wired().node.name)
    }

    /// Whether it has one result. A sink has none.
    pub(super) fn is_value(&self) -> bool {
        self.wired().role != Role::Stream && !self.wired().outputs.is_empty()
    }

    /// The holes, errors and warnings of this node so far, and of any graph within it.
    pub(super) fn diagnostics(&self) -> Vec<Diagnostic> {
        let next = Site { node: self.node + 1, ..*self };
        let notes = self.run.notes.lock();
        let own = notes.range((self.address(0), (0, ""))..(next.address(0), (0, "")));
        let said = own.filter_map(|(_, note)| match note {
            Note::Hole(said) | Note::Problem(said) => Some(said),
            Note::Alarm(alarm, said) if alarm.is_raised() => Some(said),
            _ => None,
        });
        said.cloned().collect()
    }

    pub(crate) fn address(&self, firing: u64) -> Address {
        self.scope.address.iter().copied().chain([self.node as u64, firing]).collect()
    }

    /// Adds something about this node as a whole to the report.
    pub(crate) fn note(&self, note: Note) {
        self.run.note(self.address(u64::MAX), note);
    }

    pub(crate) fn warn(&self, code: &'static str, message: &str, help: &str) {
        let warning = Diagnostic::warning(code, format!("`{}` {message}", self.name()));
        let warning = if help.is_empty() { warning } else { warning.help(help) };
        self.note(Note::Problem(self.point(warning, String::new())));
    }

    pub(crate) fn report(&self, error: Error) {
        self.note(Note::Problem(self.locate(error, None).0.diagnostic));
    }

    /// Points `diagnostic` at this node.
    pub(crate) fn point(&self, diagnostic: Diagnostic, label: String) -> Diagnostic {
        let node = &self.wired().node;
        node.trace(diagnostic.at(node.span, label))
    }

    /// Gives an actor's error the node's name and line, and the item that it was working on.
    pub(crate) fn locate(&self, mut error: Error, facts: Option<&Facts>) -> Error {
        if error.0.located || error.is_cancelled() {
            return error;
        }
        let site = Site { node: error.0.culprit.unwrap_or(self.node), ..*self };
        let name = site.name();
        let (message, label) = match facts {
            Some(item) if error.is_unreadable() => (
                format!("cannot read {item}: {error}"),
                format!("`{name}` leaves a hole in its place"),
            ),
            Some(item) => (format!("`{name}` failed on {item}: {error}"), String::new()),
            None => (format!("`{name}`: {error}"), String::new()),
        };
        error.0.diagnostic =
            site.point(Diagnostic { message, ..error.0.diagnostic.clone() }, label);
        error.0.located = true;
        error
    }
}
