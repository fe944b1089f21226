//! Why an expression has no value.

use std::fmt;

use crate::{Name, Span};

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvalError {
    /// The cause, in the user's own names and numbers.
    pub message: String,
    /// The part of the expression that is at fault.
    pub span: Span,
    /// The sort of fault, for callers that can suggest a way out.
    pub fault: Fault,
}

/// The sorts of [`EvalError`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A free name was given no value.
    UnknownName(Name),
    /// A call names none of [`function_names`](crate::function_names).
    UnknownFunction(Name),
    /// An operation was given values that it cannot take.
    Invalid,
}

impl EvalError {
    pub(crate) fn invalid(message: String, span: Span) -> Self {
        EvalError { message, span, fault: Fault::Invalid }
    }

    /// The free name that had no value, if that is the fault.
    pub fn unknown_name(&self) -> Option<&str> {
        match &self.fault {
            Fault::UnknownName(name) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for EvalError {}
