//! From a document's names and numbers to a graph.

use std::borrow::Cow;
use std::hash::Hash;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tidemill_graph::{
    Diagnostic, Edge, EdgeId, Endpoint, Graph, Initial, Node, NodeId, NodeKind, Rate, words,
};

use super::document::{Channel, Document, Timing};
use super::numbers::Numbers;
use super::xml::Source;
use super::{Read, stand_ins};
use crate::limits;
use crate::lower::duplicate;

pub(super) fn link<'a>(
    document: &'a Document<'a>,
    source: Source<'a>,
) -> (Option<Graph>, Vec<Diagnostic>) {
    let mut linker = Linker {
        document,
        source,
        numbers: Numbers::new(source),
        actors: table(document.actors.len()),
        ports: table(document.ports.len()),
        channels: table(document.channels.len()),
        timings: vec![None; document.actors.len()],
        phases: vec![None; document.actors.len()],
        nodes: Vec::with_capacity(document.actors.len()),
        last_edge: None,
        graph: Graph::default(),
    };
    let actors = 0..document.actors.len();
    let linked = each(actors.clone(), |actor| linker.declare(actor))
        .and_then(|()| each(&document.timings, |timing| linker.choose(timing)))
        .and_then(|()| each(actors, |actor| linker.add_node(actor)))
        .and_then(|()| each(&document.channels, |channel| linker.add_edge(channel)));
    match linked {
        Ok(()) => {
            let warnings = linker.untimed().into_iter().collect();
            (Some(linker.graph), warnings)
        }
        Err(errors) => (None, errors),
    }
}

/// Does a step for every item, and gathers the faults.
fn each<T>(
    items: impl IntoIterator<Item = T>,
    mut step: impl FnMut(T) -> Read,
) -> Result<(), Vec<Diagnostic>> {
    let mut errors = Vec::new();
    for error in items.into_iter().filter_map(|item| step(item).err()).take(limits::ERRORS) {
        let is_refusal = error.code == limits::CODE;
        errors.push(error);
        if is_refusal {
            break;
        }
    }
    errors.dedup();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}

fn table<K: Hash, V>(capacity: usize) -> FxHashMap<K, V> {
    FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher)
}

struct Linker<'a> {
    document: &'a Document<'a>,
    source: Source<'a>,
    numbers: Numbers<'a>,
    actors: FxHashMap<Cow<'a, str>, usize>,
    /// By actor and name.
    ports: FxHashMap<(usize, Cow<'a, str>), usize>,
    /// Each name, and where it was written.
    channels: FxHashMap<Cow<'a, str>, &'a str>,
    /// For each actor, the time that counts.
    timings: Vec<Option<&'a Timing<'a>>>,
    /// For each actor, its first list of several phases: the length and the text.
    phases: Vec<Option<(usize, &'a str)>>,
    nodes: Vec<NodeId>,
    last_edge: Option<EdgeId>,
    graph: Graph,
}

impl<'a> Linker<'a> {
    fn declare(&mut self, index: usize) -> Read {
        let (document, source) = (self.document, self.source);
        let actor = &document.actors[index];
        if let Some(first) = self.actors.insert(self.name(actor.name)?, index) {
            return Err(self.duplicate("node", actor.name, document.actors[first].name));
        }
        for port in actor.ports.clone() {
            let name = document.ports[port].name;
            if let Some(first) = self.ports.insert((index, source.decode(name)?), port) {
                return Err(self.duplicate("port", name, document.ports[first].name));
            }
        }
        Ok(())
    }

    /// The last default processor counts, or the last of all where none is marked.
    fn choose(&mut self, timing: &'a Timing<'a>) -> Read {
        let actor = self.actor(timing.actor)?;
        if self.timings[actor].is_none_or(|chosen| timing.is_default || !chosen.is_default) {
            self.timings[actor] = Some(timing);
        }
        Ok(())
    }

    fn add_node(&mut self, index: usize) -> Read {
        let times = match self.timings[index] {
            Some(timing) => {
                let times = self.numbers.times(timing.time)?;
                self.agree(index, times.len(), timing.time).map(|()| times)?
            }
            None => vec![1.0],
        };
        let actor = &self.document.actors[index];
        self.nodes.push(self.graph.add_node(Node {
            name: self.source.decode(actor.name)?.into(),
            kind: NodeKind::Abstract { times, reentrant: true },
            span: actor.span,
            instance: None,
        }));
        Ok(())
    }

    fn add_edge(&mut self, channel: &Channel<'a>) -> Read {
        let mut name = None;
        if let Some(written) = channel.name {
            let decoded = self.name(written)?;
            name = Some((&*decoded).into());
            if let Some(first) = self.channels.insert(decoded, written) {
                return Err(self.duplicate("channel", written, first));
            }
        }
        let (from, produce) = self.end(channel.ends[0], "out")?;
        let (to, consume) = self.end(channel.ends[1], "in")?;
        let tokens = channel.tokens.map(|text| self.numbers.count(text, "`initialTokens`"));
        let edge = Edge {
            name,
            rates: Some((produce, consume)),
            initial: Initial::Zeros(tokens.transpose()?.unwrap_or(0)),
            span: channel.span,
            ..Edge::new(from, to)
        };
        match channel
            .mark
            .and_then(|mark| stand_ins::fold(&self.graph, &edge, mark, self.last_edge))
        {
            Some(folded) => self.graph = folded,
            None => self.last_edge = Some(self.graph.add_edge(edge)),
        }
        Ok(())
    }

    fn end(&mut self, [owner, name]: [&'a str; 2], direction: &str) -> Read<(Endpoint, Rate)> {
        let (document, source) = (self.document, self.source);
        let actor = self.actor(owner)?;
        let Some(&port) = self.ports.get(&(actor, source.decode(name)?)) else {
            let ports = &document.ports[document.actors[actor].ports.clone()];
            let names = ports.iter().map(|port| port.name);
            let known = match ports {
                [] => "it has no ports".into(),
                _ => format!("its ports are: {}", words::abridged(names.clone(), ", ")),
            };
            return Err(Diagnostic::error(
                "unknown-port",
                format!("`{owner}` has no port `{name}`"),
            )
            .at(source.span(name), "")
            .note(known)
            .suggest(name, names));
        };
        let port = &document.ports[port];
        if !port.direction.trim_ascii().eq_ignore_ascii_case(direction) {
            let message = format!("the port `{name}` of `{owner}` is not of type `{direction}`");
            return Err(Diagnostic::error("unknown-port", message)
                .at(source.span(name), "")
                .at(source.span(port.direction), "its type")
                .help(
                    "a channel leads from a `srcPort` of type `out` to a `dstPort` of type `in`",
                ));
        }
        let rate = self.numbers.rate(port.rate)?;
        self.agree(actor, rate.phases().map_or(1, <[_]>::len), port.rate)?;
        Ok((Endpoint { span: source.span(owner), ..self.nodes[actor].into() }, rate))
    }

    fn actor(&self, name: &'a str) -> Read<usize> {
        self.actors.get(&self.source.decode(name)?).copied().ok_or_else(|| {
            Diagnostic::error("unknown-node", format!("there is no actor called `{name}`"))
                .at(self.source.span(name), "")
                .help("declare it with an `<actor>`")
                .suggest(name, self.document.actors.iter().map(|actor| actor.name))
        })
    }

    /// An actor's lists have one length. A single number stands for every phase.
    fn agree(&mut self, actor: usize, length: usize, list: &'a str) -> Read {
        if length == 1 {
            return Ok(());
        }
        let (phases, first) = *self.phases[actor].get_or_insert((length, list));
        if phases == length {
            return Ok(());
        }
        let name = self.document.actors[actor].name;
        let message = format!("`{name}` cannot have both {phases} and {length} phases");
        Err(Diagnostic::error("unequal-phases", message)
            .at(self.source.span(list), format!("{length} phases here"))
            .at(self.source.span(first), format!("{phases} phases here"))
            .help("give an actor's rates and times one length; `3*1` is short for `1,1,1`"))
    }

    fn name(&self, written: &'a str) -> Read<Cow<'a, str>> {
        let (name, span) = (self.source.decode(written)?, self.source.span(written));
        if name.is_empty() || name.bytes().any(|byte| byte.is_ascii_control()) {
            let message = "a name cannot be empty or hold control characters";
            return Err(Diagnostic::error("bad-sdf3", message).at(span, ""));
        }
        limits::NAME_BYTES.check(name.len() as u64, span).map(|()| name)
    }

    fn duplicate(&self, what: &str, again: &str, first: &str) -> Diagnostic {
        duplicate(what, again, self.source.span(again), self.source.span(first))
            .help("rename one of them")
    }

    /// A file without any times is an untimed graph. One that lacks only some has a slip.
    fn untimed(&self) -> Option<Diagnostic> {
        self.document.timings.first()?;
        let actors = self.document.actors.iter().zip(&self.timings);
        let mut untimed =
            actors.filter(|(_, time)| time.is_none()).map(|(actor, _)| actor).peekable();
        let span = untimed.peek()?.span;
        let names = words::abridged(untimed.map(|actor| format!("`{}`", actor.name)), ", ");
        let message = format!("no execution time is given for {names}, so 1 is used");
        let help = "add `<actorProperties>` with a `<processor>` and its `<executionTime>`";
        Some(Diagnostic::warning("no-time", message).at(span, "").help(help))
    }
}
