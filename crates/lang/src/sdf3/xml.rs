//! Well-formed XML as a run of tags. A document type is skipped, so nothing is ever fetched, and
//! the only entities are XML's own five.

use std::fmt::Display;

use quick_xml::Reader;
use quick_xml::escape::{EscapeError, unescape};
use quick_xml::events::Event;
use quick_xml::events::attributes::{AttrError, Attributes};
use rustc_hash::FxHashMap;
use tidemill_expr::{FileId, Span};
use tidemill_graph::Diagnostic;

use super::Read;
use crate::limits;

/// The file.
pub(super) struct Source<'a> {
    text: &'a str,
    file: FileId,
    has_references: bool,
    /// The values that hold references such as `&gt;`, with those replaced.
    decoded: FxHashMap<Value, String>,
}

/// Where an attribute's value lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Value {
    start: u32,
    end: u32,
}

/// An opening tag.
#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    /// Without a namespace's prefix.
    pub name: &'a str,
    attributes: &'a str,
    /// All between its brackets.
    pub span: Span,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str, file: FileId) -> Self {
        Source { text, file, has_references: text.contains('&'), decoded: FxHashMap::default() }
    }

    /// Calls `visit` on each opening tag with the state of its parent, which is `root` at the top.
    /// What it returns is the state for that tag's children.
    pub fn walk<S: Copy>(
        &mut self,
        root: S,
        mut visit: impl FnMut(&mut Self, S, Tag<'a>) -> Read<S>,
    ) -> Read {
        let text = self.text.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(text);
        reader.config_mut().trim_text_start = true;
        reader.config_mut().allow_dangling_amp = true;
        let mut open: Vec<(S, Tag)> = Vec::new();
        loop {
            let event = reader.read_event().map_err(|fault| {
                let at = text.floor_char_boundary(reader.error_position() as usize);
                let place = self.place(&text[at..text.ceil_char_boundary(at + 1)]);
                ill_formed(&fault, place, open.last().map(|parent| parent.1))
            })?;
            let end = reader.buffer_position() as usize;
            let (start, closer) = match &event {
                Event::Start(start) => (start, ">"),
                Event::Empty(start) => (start, "/>"),
                Event::End(_) => {
                    open.pop();
                    continue;
                }
                // An entity here might stand for whole actors and channels.
                Event::GeneralRef(name) if unescape(&format!("&{};", &**name)).is_err() => {
                    return Err(entity(name, self.place(&text[end - name.len() - 2..end])));
                }
                Event::Eof => break,
                _ => continue,
            };
            let content = &text[end - closer.len() - start.len()..end - closer.len()];
            let (name, attributes) = content.split_at(start.name().0.len());
            let name =
                name.bytes().position(|byte| byte == b':').map_or(name, |at| &name[at + 1..]);
            let tag = Tag { name, attributes, span: self.place(content) };
            let state = visit(self, open.last().map_or(root, |parent| parent.0), tag)?;
            if closer == ">" {
                open.push((state, tag));
                limits::XML_DEPTH.check(open.len() as u64, tag.span)?;
            }
        }
        open.last().map_or(Ok(()), |(_, tag)| {
            let error = malformed(format!("`<{}>` is never closed", tag.name), tag.span);
            Err(error.help("the file may have been cut short"))
        })
    }

    /// The values of these attributes of `tag`.
    #[inline(always)] // The keys are then constants, and comparing them takes no call.
    pub fn attributes<const N: usize>(
        &mut self,
        tag: Tag,
        keys: [&str; N],
    ) -> Read<[Option<Value>; N]> {
        let mut values = [None; N];
        for attribute in Attributes::new(tag.attributes, 0).with_checks(false) {
            let attribute = attribute.map_err(|fault| bad_attribute(&fault, tag.span))?;
            let (key, text) = (attribute.key.0, &*attribute.value);
            let Some(slot) = keys.iter().position(|wanted| *wanted == key) else { continue };
            let Span { start, end, .. } = self.place(text);
            if values[slot].replace(Value { start, end }).is_some() {
                return Err(malformed(format!("`{key}` is given twice"), self.place(key)));
            }
            if self.has_references && text.contains('&') {
                self.decode(Value { start, end })?;
            }
        }
        Ok(values)
    }

    /// What a value says.
    #[inline(always)]
    pub fn text(&self, value: Value) -> &str {
        let decoded = if self.decoded.is_empty() { None } else { self.decoded(value) };
        decoded.unwrap_or_else(|| &self.text[value.start as usize..value.end as usize])
    }

    #[cold]
    fn decoded(&self, value: Value) -> Option<&str> {
        self.decoded.get(&value).map(String::as_str)
    }

    pub fn span(&self, Value { start, end }: Value) -> Span {
        Span { file: self.file, start, end }
    }

    /// Where `part`, a slice of the text of `value`, lies.
    pub fn span_in(&self, value: Value, part: &str) -> Span {
        if self.decoded.contains_key(&value) { self.span(value) } else { self.place(part) }
    }

    pub fn start(&self) -> Span {
        self.place(&self.text[..0])
    }

    /// Where a slice of the file lies.
    fn place(&self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span { file: self.file, start: start as u32, end: (start + part.len()) as u32 }
    }

    fn decode(&mut self, value: Value) -> Read {
        let span = self.span(value);
        let decoded = unescape(self.text(value)).map_err(|fault| match fault {
            EscapeError::UnrecognizedEntity(_, name) => entity(&name, span),
            _ => malformed("this `&` starts no character", span).help("write it as `&amp;`"),
        })?;
        self.decoded.insert(value, decoded.into_owned());
        Ok(())
    }
}

impl Tag<'_> {
    /// The value of an attribute that must be there.
    pub fn require(self, key: &str, value: Option<Value>) -> Read<Value> {
        value.ok_or_else(|| {
            Diagnostic::error("bad-sdf3", format!("this `<{}>` has no `{key}`", self.name))
                .at(self.span, "")
                .help(format!("add `{key}=\"...\"`; capitals count"))
        })
    }
}

fn malformed(cause: impl Display, span: Span) -> Diagnostic {
    Diagnostic::error("bad-xml", format!("this is not well-formed XML: {cause}")).at(span, "")
}

fn ill_formed(fault: &quick_xml::Error, span: Span, parent: Option<Tag>) -> Diagnostic {
    match fault {
        quick_xml::Error::IllFormed(cause) => malformed(cause, span)
            .at(parent.map_or(Span::NONE, |tag| tag.span), "inside this element"),
        quick_xml::Error::Syntax(cause) => malformed(cause, span),
        _ => malformed(fault, span),
    }
}

fn bad_attribute(fault: &AttrError, span: Span) -> Diagnostic {
    match fault {
        AttrError::UnquotedValue(_) => malformed("an attribute's value needs plain quotes", span),
        _ => malformed("an attribute is written `key=\"value\"`", span),
    }
}

fn entity(name: &str, span: Span) -> Diagnostic {
    Diagnostic::error("bad-xml", format!("the entity `&{name};` is not expanded"))
        .at(span, "")
        .help("write out the text that it stands for")
}
