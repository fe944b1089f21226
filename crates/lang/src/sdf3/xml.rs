//! Well-formed XML as a run of tags. A document type is skipped, so nothing is ever fetched, and
//! the only entities are XML's own five.

use std::borrow::Cow;
use std::fmt::Display;

use quick_xml::Reader;
use quick_xml::escape::{EscapeError, unescape};
use quick_xml::events::Event;
use quick_xml::events::attributes::{AttrError, Attributes};
use tidemill_expr::{FileId, Span};
use tidemill_graph::Diagnostic;

use super::Read;
use crate::limits;

/// The file. A slice of its text is its own place, so nothing need carry a span.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub text: &'a str,
    pub file: FileId,
}

impl<'a> Source<'a> {
    /// Where `part`, a slice of the text, lies.
    pub fn span(self, part: &str) -> Span {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        Span { file: self.file, start: start as u32, end: (start + part.len()) as u32 }
    }

    /// An attribute's value with its character references replaced.
    pub fn decode(self, value: &'a str) -> Read<Cow<'a, str>> {
        if !value.as_bytes().contains(&b'&') {
            return Ok(value.into());
        }
        unescape(value).map_err(|fault| match fault {
            EscapeError::UnrecognizedEntity(_, name) => self.entity(&name, value),
            _ => self.malformed("this `&` starts no character", value).help("write it as `&amp;`"),
        })
    }

    fn entity(self, name: &str, place: &str) -> Diagnostic {
        Diagnostic::error("bad-xml", format!("the entity `&{name};` is not expanded"))
            .at(self.span(place), "")
            .help("write out the text that it stands for")
    }

    fn malformed(self, cause: impl Display, place: &str) -> Diagnostic {
        Diagnostic::error("bad-xml", format!("this is not well-formed XML: {cause}"))
            .at(self.span(place), "")
    }

    /// Calls `visit` on each opening tag with the state of its parent, which is `root` at the top.
    /// What it returns is the state for that tag's children.
    pub fn walk<S: Copy>(self, root: S, mut visit: impl FnMut(S, Tag<'a>) -> Read<S>) -> Read {
        let text = self.text.trim_start_matches('\u{feff}');
        let mut reader = Reader::from_str(text);
        reader.config_mut().trim_text_start = true;
        reader.config_mut().allow_dangling_amp = true;
        let mut open: Vec<(S, &str)> = Vec::new();
        loop {
            let event = reader.read_event().map_err(|fault| {
                let at = text.floor_char_boundary(reader.error_position() as usize);
                self.ill_formed(&fault, &text[at..text.ceil_char_boundary(at + 1)], open.last())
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
                    return Err(self.entity(name, &text[end - name.len() - 2..end]));
                }
                Event::Eof => break,
                _ => continue,
            };
            let content = &text[end - closer.len() - start.len()..end - closer.len()];
            let tag = Tag { source: self, name: &content[..start.name().0.len()], content };
            let state = visit(open.last().map_or(root, |parent| parent.0), tag)?;
            if closer == ">" {
                open.push((state, tag.name));
                limits::XML_DEPTH.check(open.len() as u64, tag.span())?;
            }
        }
        open.last().map_or(Ok(()), |(_, name)| {
            let error = self.malformed(format!("`<{name}>` is never closed"), name);
            Err(error.help("the file may have been cut short"))
        })
    }

    fn ill_formed<S>(
        self,
        fault: &quick_xml::Error,
        place: &str,
        parent: Option<&(S, &str)>,
    ) -> Diagnostic {
        match (fault, parent) {
            (quick_xml::Error::IllFormed(cause), Some((_, name))) => {
                self.malformed(cause, place).at(self.span(name), "inside this element")
            }
            (quick_xml::Error::IllFormed(cause), None) => self.malformed(cause, place),
            (quick_xml::Error::Syntax(cause), _) => self.malformed(cause, place),
            _ => self.malformed(fault, place),
        }
    }
}

/// An opening tag.
#[derive(Clone, Copy)]
pub(super) struct Tag<'a> {
    source: Source<'a>,
    pub name: &'a str,
    /// All between its brackets.
    content: &'a str,
}

impl<'a> Tag<'a> {
    /// Its name without a namespace's prefix.
    pub fn local_name(self) -> &'a str {
        self.name.bytes().position(|byte| byte == b':').map_or(self.name, |at| &self.name[at + 1..])
    }

    pub fn span(self) -> Span {
        self.source.span(self.content)
    }

    /// The values of these attributes, as written.
    #[inline(always)] // The keys are then constants, and comparing them takes no call.
    pub fn attributes<const N: usize>(self, keys: [&str; N]) -> Read<[Option<&'a str>; N]> {
        let mut values = [None; N];
        for attribute in Attributes::new(self.content, self.name.len()).with_checks(false) {
            let attribute = attribute.map_err(|fault| self.bad_attribute(&fault))?;
            let key = attribute.key.0;
            if let (Some(slot), Cow::Borrowed(value)) =
                (keys.iter().position(|wanted| *wanted == key), attribute.value)
                && values[slot].replace(value).is_some()
            {
                return Err(self.source.malformed(format!("`{key}` is given twice"), key));
            }
        }
        Ok(values)
    }

    /// The value of an attribute that must be there.
    pub fn require(self, key: &str, value: Option<&'a str>) -> Read<&'a str> {
        value.ok_or_else(|| {
            Diagnostic::error("bad-sdf3", format!("this `<{}>` has no `{key}`", self.name))
                .at(self.span(), "")
                .help(format!("add `{key}=\"...\"`; capitals count"))
        })
    }

    fn bad_attribute(self, fault: &AttrError) -> Diagnostic {
        let cause = match fault {
            AttrError::UnquotedValue(_) => "an attribute's value needs quotes",
            _ => "an attribute is written `key=\"value\"`",
        };
        self.source.malformed(cause, self.content)
    }
}
