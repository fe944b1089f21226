//! What an SDF3 file declares, with names and numbers still as written.

use std::ops::Range;

use tidemill_expr::Span;
use tidemill_graph::Diagnostic;

use super::xml::{Source, Tag};
use super::{Read, stand_ins};
use crate::limits;

#[derive(Default)]
pub(super) struct Document<'a> {
    pub actors: Vec<Actor<'a>>,
    pub ports: Vec<Port<'a>>,
    pub channels: Vec<Channel<'a>>,
    pub timings: Vec<Timing<'a>>,
    /// The `<sdf>` or `<csdf>`.
    graph: Option<Span>,
}

pub(super) struct Actor<'a> {
    pub name: &'a str,
    /// Its part of the document's ports.
    pub ports: Range<usize>,
    pub span: Span,
}

pub(super) struct Port<'a> {
    pub name: &'a str,
    pub direction: &'a str,
    pub rate: &'a str,
}

pub(super) struct Channel<'a> {
    pub name: Option<&'a str>,
    /// The actor and port that it leaves, then those that it enters.
    pub ends: [[&'a str; 2]; 2],
    pub tokens: Option<&'a str>,
    /// The limit that it says it stands for.
    pub mark: Option<&'a str>,
    pub span: Span,
}

/// An actor's execution time on one processor.
pub(super) struct Timing<'a> {
    pub actor: &'a str,
    pub time: &'a str,
    pub is_default: bool,
}

/// The element whose children are being read.
#[derive(Clone, Copy)]
enum Inside<'a> {
    File,
    Root,
    Application,
    Graph,
    Actor,
    Properties,
    ActorProperties { actor: &'a str },
    Processor { actor: &'a str, is_default: bool },
    Ignored,
}

impl<'a> Document<'a> {
    pub fn read(source: Source<'a>) -> Read<Self> {
        let mut document = Document::default();
        source.walk(Inside::File, |inside, tag| document.enter(inside, tag))?;
        if document.graph.is_none() {
            let start = source.span(&source.text[..0]);
            return Err(not_sdf3("this file holds no `<sdf>` or `<csdf>` graph".into(), start));
        }
        Ok(document)
    }

    fn enter(&mut self, inside: Inside<'a>, tag: Tag<'a>) -> Read<Inside<'a>> {
        Ok(match (inside, tag.local_name()) {
            (Inside::Actor, "port") => self.port(tag)?,
            (Inside::Graph, "channel") => self.channel(tag)?,
            (Inside::Graph, "actor") => self.actor(tag)?,
            (Inside::File, "sdf3") => Inside::Root,
            (Inside::Root, "applicationGraph") => Inside::Application,
            (Inside::Application, "sdf" | "csdf") => self.graph(tag)?,
            (Inside::Application, "sdfProperties" | "csdfProperties") => Inside::Properties,
            (Inside::Properties, "actorProperties") => {
                let [actor] = tag.attributes(["actor"])?;
                Inside::ActorProperties { actor: tag.require("actor", actor)? }
            }
            (Inside::ActorProperties { actor }, "processor") => {
                let [default] = tag.attributes(["default"])?;
                let is_true = |word: &str| word == "1" || word.eq_ignore_ascii_case("true");
                Inside::Processor { actor, is_default: default.map(str::trim).is_some_and(is_true) }
            }
            (Inside::Processor { actor, is_default }, "executionTime") => {
                let [time] = tag.attributes(["time"])?;
                self.timings.push(Timing { actor, time: tag.require("time", time)?, is_default });
                Inside::Ignored
            }
            // To pass over a stray channel or time would change the answer without a word.
            (Inside::File | Inside::Graph | Inside::Actor, name)
            | (
                Inside::Root
                | Inside::Application
                | Inside::Properties
                | Inside::ActorProperties { .. },
                name @ ("actor" | "channel" | "actorProperties" | "executionTime"),
            ) => return Err(not_sdf3(format!("`<{name}>` does not belong here"), tag.span())),
            _ => tag.attributes([]).map(|[]| Inside::Ignored)?,
        })
    }

    fn graph(&mut self, tag: Tag<'a>) -> Read<Inside<'a>> {
        match self.graph.replace(tag.span()) {
            None => Ok(Inside::Graph),
            Some(first) => Err(Diagnostic::error("bad-sdf3", "this file holds a second graph")
                .at(tag.span(), "")
                .at(first, "the first one")
                .help("give each graph a file of its own")),
        }
    }

    fn actor(&mut self, tag: Tag<'a>) -> Read<Inside<'a>> {
        let [name] = tag.attributes(["name"])?;
        let (ports, span) = (self.ports.len()..self.ports.len(), tag.span());
        self.actors.push(Actor { name: tag.require("name", name)?, ports, span });
        limits::NODES.check(self.actors.len() as u64, span).map(|()| Inside::Actor)
    }

    fn port(&mut self, tag: Tag<'a>) -> Read<Inside<'a>> {
        let [name, direction, rate] = tag.attributes(["name", "type", "rate"])?;
        self.ports.push(Port {
            name: tag.require("name", name)?,
            direction: tag.require("type", direction)?,
            rate: tag.require("rate", rate)?,
        });
        self.actors.last_mut().expect("a port is inside an actor").ports.end += 1;
        Ok(Inside::Ignored)
    }

    fn channel(&mut self, tag: Tag<'a>) -> Read<Inside<'a>> {
        let keys =
            ["name", "srcActor", "srcPort", "dstActor", "dstPort", "initialTokens", stand_ins::KEY];
        let values = tag.attributes(keys)?;
        let value = |slot: usize| tag.require(keys[slot], values[slot]);
        let (ends, span) = ([[value(1)?, value(2)?], [value(3)?, value(4)?]], tag.span());
        self.channels.push(Channel {
            name: values[0],
            ends,
            tokens: values[5],
            mark: values[6],
            span,
        });
        limits::EDGES.check(self.channels.len() as u64, span).map(|()| Inside::Ignored)
    }
}

fn not_sdf3(message: String, span: Span) -> Diagnostic {
    Diagnostic::error("bad-sdf3", message).at(span, "").note(
        "SDF3 nests `<sdf3>`, `<applicationGraph>`, `<sdf>` or `<csdf>`, `<actor>` and `<port>`,\n\
         with each `<channel>` beside the actors and each `<executionTime>` in a `<processor>`",
    )
}
