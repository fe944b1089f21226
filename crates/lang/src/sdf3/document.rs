//! What an SDF3 file declares, with names and numbers still as written.

use std::ops::Range;

use tidemill_expr::Span;
use tidemill_graph::Diagnostic;

use super::xml::{Source, Tag, Value};
use super::{Read, stand_ins};
use crate::limits;

#[derive(Default)]
pub(super) struct Document {
    pub actors: Vec<Actor>,
    pub ports: Vec<Port>,
    pub channels: Vec<Channel>,
    pub timings: Vec<Timing>,
    /// The `<sdf>` or `<csdf>`.
    graph: Option<Span>,
}

pub(super) struct Actor {
    pub name: Value,
    /// Its part of the document's ports.
    pub ports: Range<usize>,
    pub span: Span,
}

pub(super) struct Port {
    pub name: Value,
    pub direction: Value,
    pub rate: Value,
}

pub(super) struct Channel {
    pub name: Option<Value>,
    /// The actor and port that it leaves, then those that it enters.
    pub ends: [[Value; 2]; 2],
    pub tokens: Option<Value>,
    /// The limit that it says it stands for.
    pub mark: Option<Value>,
    pub span: Span,
}

/// An actor's execution time on one processor.
pub(super) struct Timing {
    pub actor: Value,
    pub time: Value,
    pub is_default: bool,
}

/// The element whose children are being read.
#[derive(Clone, Copy)]
enum Inside {
    File,
    Root,
    Application,
    Graph,
    Actor,
    Properties,
    ActorProperties { actor: Value },
    Processor { actor: Value, is_default: bool },
    Ignored,
}

impl Document {
    pub fn read(source: &mut Source) -> Read<Self> {
        let mut document = Document::default();
        source.walk(Inside::File, |source, inside, tag| document.enter(source, inside, tag))?;
        if document.graph.is_none() {
            let start = source.start();
            return Err(not_sdf3("this file holds no `<sdf>` or `<csdf>` graph".into(), start));
        }
        Ok(document)
    }

    fn enter(&mut self, source: &mut Source, inside: Inside, tag: Tag) -> Read<Inside> {
        Ok(match (inside, tag.name) {
            (Inside::Actor, "port") => self.port(source, tag)?,
            (Inside::Graph, "channel") => self.channel(source, tag)?,
            (Inside::Graph, "actor") => self.actor(source, tag)?,
            (Inside::File, "sdf3") => Inside::Root,
            (Inside::Root, "applicationGraph") => Inside::Application,
            (Inside::Application, "sdf" | "csdf") => self.graph(tag)?,
            (Inside::Application, "sdfProperties" | "csdfProperties") => Inside::Properties,
            (Inside::Properties, "actorProperties") => {
                let [actor] = source.attributes(tag, ["actor"])?;
                Inside::ActorProperties { actor: tag.require("actor", actor)? }
            }
            (Inside::ActorProperties { actor }, "processor") => {
                let [default] = source.attributes(tag, ["default"])?;
                let is_true = |word: &str| word == "1" || word.eq_ignore_ascii_case("true");
                Inside::Processor {
                    actor,
                    is_default: default.map(|word| source.text(word).trim()).is_some_and(is_true),
                }
            }
            (Inside::Processor { actor, is_default }, "executionTime") => {
                let [time] = source.attributes(tag, ["time"])?;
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
            ) => return Err(not_sdf3(format!("`<{name}>` does not belong here"), tag.span)),
            _ => source.attributes(tag, []).map(|[]| Inside::Ignored)?,
        })
    }

    fn graph(&mut self, tag: Tag) -> Read<Inside> {
        match self.graph.replace(tag.span) {
            None => Ok(Inside::Graph),
            Some(first) => Err(Diagnostic::error("bad-sdf3", "this file holds a second graph")
                .at(tag.span, "")
                .at(first, "the first one")
                .help("give each graph a file of its own")),
        }
    }

    fn actor(&mut self, source: &mut Source, tag: Tag) -> Read<Inside> {
        let [name] = source.attributes(tag, ["name"])?;
        let (ports, span) = (self.ports.len()..self.ports.len(), tag.span);
        self.actors.push(Actor { name: tag.require("name", name)?, ports, span });
        limits::NODES.check(self.actors.len() as u64, span).map(|()| Inside::Actor)
    }

    fn port(&mut self, source: &mut Source, tag: Tag) -> Read<Inside> {
        let [name, direction, rate] = source.attributes(tag, ["name", "type", "rate"])?;
        self.ports.push(Port {
            name: tag.require("name", name)?,
            direction: tag.require("type", direction)?,
            rate: tag.require("rate", rate)?,
        });
        self.actors.last_mut().expect("a port is inside an actor").ports.end += 1;
        Ok(Inside::Ignored)
    }

    fn channel(&mut self, source: &mut Source, tag: Tag) -> Read<Inside> {
        let keys =
            ["name", "srcActor", "srcPort", "dstActor", "dstPort", "initialTokens", stand_ins::KEY];
        let values = source.attributes(tag, keys)?;
        let value = |slot: usize| tag.require(keys[slot], values[slot]);
        let (ends, span) = ([[value(1)?, value(2)?], [value(3)?, value(4)?]], tag.span);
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
