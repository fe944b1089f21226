//! A diagnostic as text, with the source lines that it points at.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use tidemill_expr::FileId;

use crate::{Diagnostic, Severity, Sources};

impl Diagnostic {
    /// The message, its source lines, its notes and its way out, with no final newline.
    /// `colour` adds the escapes of a terminal. A label outside `sources` is left out.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut files: Vec<FileId> = Vec::new();
        for label in &self.labels {
            if !files.contains(&label.span.file) {
                files.push(label.span.file);
            }
        }
        let group = Group::with_title(level.primary_title(&self.message).id(self.code))
            .elements(files.into_iter().filter_map(|file| self.snippet(sources, file)))
            .elements(self.notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(self.help.as_deref().map(|help| Level::HELP.message(help)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }

    fn snippet<'a>(
        &'a self,
        sources: &'a Sources,
        file: FileId,
    ) -> Option<Snippet<'a, annotate_snippets::Annotation<'a>>> {
        let source = sources.get(file)?;
        let text = source.text.trim_start_matches('\u{feff}');
        let mark = source.text.len() - text.len();
        let place = |byte: u32| text.floor_char_boundary((byte as usize).saturating_sub(mark));
        let labels = self.labels.iter().enumerate().filter(|(_, label)| label.span.file == file);
        let annotations = labels.map(|(index, label)| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let range = place(label.span.start)..place(label.span.end.max(label.span.start));
            kind.span(range).label((!label.text.is_empty()).then_some(&*label.text))
        });
        Some(Snippet::source(text).path(source.path.to_string_lossy()).annotations(annotations))
    }
}
