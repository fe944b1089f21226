//! Why a firing failed.

use std::any::Any;
use std::fmt;

use tidemill_expr::Span;
use tidemill_graph::Diagnostic;

/// The result of anything that an actor does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a firing failed. The engine adds the node's name and line.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) Box<Failure>);

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) diagnostic: Diagnostic,
    /// The node to blame, where that is not the one that was firing.
    pub(crate) culprit: Option<usize>,
    /// Whether `diagnostic` names its node already.
    pub(crate) located: bool,
    /// Further mistakes that were found with it.
    others: Vec<Diagnostic>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Ends the run.
    Fault,
    /// Leaves a hole, and the run goes on.
    Unreadable,
    /// May pass if fewer firings run at once.
    Memory,
    /// The run is ending for another reason.
    Cancelled,
}

impl Error {
    /// An error that ends the run.
    pub fn new(message: impl fmt::Display) -> Self {
        Error::coded("actor-failed", message)
    }

    /// An input item that cannot be read. It leaves a hole, and the rest of the run finishes.
    pub fn unreadable(reason: impl fmt::Display) -> Self {
        Error::caused(Cause::Unreadable, "unreadable", reason)
    }

    /// Says what the user can do about it.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.diagnostic.help = Some(help.into().into());
        self
    }

    /// Points at a part of the node's arguments.
    #[must_use]
    pub fn at(mut self, span: Span) -> Self {
        self.0.diagnostic = self.0.diagnostic.at(span, "");
        self
    }

    /// Adds a further fact.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.diagnostic = self.0.diagnostic.note(note);
        self
    }

    /// Asks "did you mean" if one of `known` is close to `typed`.
    #[must_use]
    pub fn suggest<'a>(mut self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        self.0.diagnostic = self.0.diagnostic.suggest(typed, known);
        self
    }

    /// The same error, but one that ends the run where it would have left a hole.
    #[must_use]
    pub fn fatal(mut self) -> Self {
        if self.is_unreadable() {
            self.0.cause = Cause::Fault;
        }
        self
    }

    /// Whether it leaves a hole and lets the run go on.
    pub fn is_unreadable(&self) -> bool {
        self.0.cause == Cause::Unreadable
    }

    /// Whether an input is not there, or not yet. That is no reason to reject a graph.
    pub fn is_missing(&self) -> bool {
        self.0.diagnostic.code == "no-input"
    }

    /// An error that ends the run, or rejects the graph, with a code of its own.
    pub fn coded(code: &'static str, message: impl fmt::Display) -> Self {
        Error::caused(Cause::Fault, code, message)
    }

    pub(crate) fn caused(cause: Cause, code: &'static str, message: impl fmt::Display) -> Self {
        let diagnostic = Diagnostic::error(code, message.to_string());
        Error(Box::new(Failure {
            cause,
            diagnostic,
            culprit: None,
            located: false,
            others: Vec::new(),
        }))
    }

    /// An input that is not there. It stops a run before it starts, but is a hole within `each`.
    pub(crate) fn missing(message: impl fmt::Display) -> Self {
        Error::caused(Cause::Unreadable, "no-input", message)
    }

    /// The errors among `diagnostics`, which have their places already.
    pub(crate) fn rejected(mut diagnostics: Vec<Diagnostic>) -> Self {
        diagnostics.retain(Diagnostic::is_error);
        let mut error = Error::new("the graph was rejected");
        if !diagnostics.is_empty() {
            // Within `each`, a file with a bad header costs only itself.
            if diagnostics.iter().all(|diagnostic| diagnostic.code == "unreadable") {
                error.0.cause = Cause::Unreadable;
            }
            error.0.diagnostic = diagnostics.remove(0);
            (error.0.others, error.0.located) = (diagnostics, true);
        }
        error
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        std::iter::once(self.0.diagnostic).chain(self.0.others).collect()
    }

    /// Says what was being done, unless the fault lies with another node.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        if self.0.culprit.is_none() {
            self.0.diagnostic.message = format!("{doing}: {self}");
        }
        self
    }

    /// The short name of its kind, as `--json` gives it.
    pub fn code(&self) -> &'static str {
        self.0.diagnostic.code
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.cause == Cause::Cancelled
    }

    pub(crate) fn is_memory(&self) -> bool {
        self.0.cause == Cause::Memory
    }

    /// Keeps in `first` the error that best says why work stopped.
    pub(crate) fn keep_in(self, first: &mut Option<Error>) {
        if first.as_ref().is_none_or(Error::is_cancelled) {
            *first = Some(self);
        }
    }

    pub(crate) fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or(payload.downcast_ref::<String>().map(String::as_str));
        Error::coded("actor-panicked", format!("panicked: {}", text.unwrap_or("no message")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.diagnostic.message)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Error::new(error)
    }
}
