//! Why a firing failed.

use std::any::Any;
use std::fmt;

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

    /// Whether it leaves a hole and lets the run go on.
    pub fn is_unreadable(&self) -> bool {
        self.0.cause == Cause::Unreadable
    }

    pub(crate) fn coded(code: &'static str, message: impl fmt::Display) -> Self {
        Error::caused(Cause::Fault, code, message)
    }

    pub(crate) fn caused(cause: Cause, code: &'static str, message: impl fmt::Display) -> Self {
        let diagnostic = Diagnostic::error(code, message.to_string());
        Error(Box::new(Failure { cause, diagnostic, culprit: None }))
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
