//! A user's mistake, as data.

use tidemill_expr::Span;

/// Whether a diagnostic stops the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The graph is rejected, or the run has failed.
    Error,
    /// Probably not what was meant.
    Warning,
}

/// A place in the source, and what to say of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// The place.
    pub span: Span,
    /// Shown beside the place. May be empty.
    pub text: String,
}

/// What went wrong, where, and the way out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Whether it stops the job.
    pub severity: Severity,
    /// A stable name for this sort of mistake, such as `unknown-port`.
    pub code: &'static str,
    /// The cause, in the user's own names and numbers.
    pub message: String,
    /// The places involved, the chief one first.
    pub labels: Vec<Label>,
    /// Further facts.
    pub notes: Vec<String>,
    /// The way out.
    pub help: Option<Box<str>>,
}

impl Diagnostic {
    /// An error.
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Diagnostic { severity, code, message, labels: Vec::new(), notes: Vec::new(), help: None }
    }

    /// A warning.
    pub fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(code, message) }
    }

    /// Adds a place. The first is the chief one; [`Span::NONE`] adds nothing.
    #[must_use]
    pub fn at(mut self, span: Span, text: impl Into<String>) -> Self {
        if span != Span::NONE {
            self.labels.push(Label { span, text: text.into() });
        }
        self
    }

    /// Adds a further fact.
    #[must_use]
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// Sets the way out.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into().into());
        self
    }

    /// Asks "did you mean" if one of `known` is close to `typed`.
    #[must_use]
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, known) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    /// Whether it stops the job.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// The one of `known` that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = typed.to_lowercase();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        // `gaussian` is a slip for `image.gaussian`.
        let short = name.rsplit('.').next().unwrap_or(&name);
        strsim::osa_distance(&lower, &name).min(strsim::osa_distance(&lower, short))
    };
    // The part before a dot is shared by a whole library, so it earns no extra slips.
    let length = typed.rsplit('.').next().unwrap_or(typed).chars().count();
    let allowed = (length / 3).max(1).min(length.saturating_sub(1));
    let scored = known.into_iter().filter(|name| *name != typed).map(|name| (distance(name), name));
    scored.filter(|(slips, _)| *slips <= allowed).min().map(|(_, name)| name)
}
