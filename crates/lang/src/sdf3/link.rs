//! From a document's names and numbers to a graph.

use tidemill_expr::Name;
use tidemill_graph::{
    Diagnostic, Edge, EdgeId, Endpoint, Graph, Initial, Node, NodeId, NodeKind, Rate, words,
};

use super::document::{Document, Timing};
use super::index::Index;
use super::numbers::Numbers;
use super::xml::{Source, Value};
use super::{Read, stand_ins};
use crate::limits;
use crate::lower::duplicate;

pub(super) fn link(document: &Document, source: &Source) -> (Option<Graph>, Vec<Diagnostic>) {
    let mut linker = Linker {
        document,
        source,
        listed: 0,
        actors: Index::with_capacity(document.actors.len()),
        ports: document
            .actors
            .iter()
            .map(|actor| Index::with_capacity(actor.ports.len()))
            .collect(),
        channels: Index::with_capacity(document.channels.len()),
        uses: vec![None; document.ports.len()],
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
        .and_then(|()| each(0..document.channels.len(), |channel| linker.add_edge(channel)));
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

struct Linker<'a> {
    document: &'a Document,
    source: &'a Source<'a>,
    /// The phases in all the lists read so far.
    listed: u64,
    actors: Index,
    /// For each actor, its ports.
    ports: Vec<Index>,
    channels: Index,
    /// For each port, where a channel names it.
    uses: Vec<Option<Value>>,
    /// For each actor, the time that counts.
    timings: Vec<Option<&'a Timing>>,
    /// For each actor, its first list of several phases, after its length.
    phases: Vec<Option<(usize, Value)>>,
    nodes: Vec<NodeId>,
    last_edge: Option<EdgeId>,
    graph: Graph,
}

impl<'a> Linker<'a> {
    fn declare(&mut self, index: usize) -> Read {
        let (Document { actors, ports, .. }, source) = (self.document, self.source);
        if let Some(first) = self.actors.enter(index, |at| source.text(actors[at].name)) {
            return Err(self.duplicate("node", actors[index].name, actors[first].name));
        }
        for port in actors[index].ports.clone() {
            if let Some(first) = self.ports[index].enter(port, |at| source.text(ports[at].name)) {
                return Err(self.duplicate("port", ports[port].name, ports[first].name));
            }
        }
        Ok(())
    }

    /// The last default processor counts, or the last of all where none is marked.
    fn choose(&mut self, timing: &'a Timing) -> Read {
        let actor = self.actor(timing.actor)?;
        if self.timings[actor].is_none_or(|chosen| timing.is_default || !chosen.is_default) {
            self.timings[actor] = Some(timing);
        }
        Ok(())
    }

    fn add_node(&mut self, index: usize) -> Read {
        let times = match self.timings[index] {
            Some(timing) => {
                let times = Numbers(self.source, timing.time).times(&mut self.listed)?;
                self.agree(index, times.len(), timing.time).map(|()| times)?
            }
            None => vec![1.0],
        };
        let actor = &self.document.actors[index];
        let (name, kind) = (self.name(actor.name)?, NodeKind::Abstract { times, reentrant: true });
        self.nodes.push(self.graph.add_node(Node { name, kind, span: actor.span, instance: None }));
        Ok(())
    }

    fn add_edge(&mut self, index: usize) -> Read {
        let (channels, source) = (&self.document.channels, self.source);
        let channel = &channels[index];
        let name_at = |at: usize| channels[at].name.expect("only named channels are entered");
        if let Some(name) = channel.name
            && let Some(first) = self.channels.enter(index, |at| source.text(name_at(at)))
        {
            return Err(self.duplicate("channel", name, name_at(first)));
        }
        let (from, produce) = self.end(channel.ends[0], "out")?;
        let (to, consume) = self.end(channel.ends[1], "in")?;
        let tokens = channel.tokens.map_or(Ok(0), |tokens| Numbers(source, tokens).tokens())?;
        let edge = Edge {
            name: channel.name.map(|name| self.name(name)).transpose()?,
            rates: Some((produce, consume)),
            initial: Initial::Zeros(tokens),
            span: channel.span,
            ..Edge::new(from, to)
        };
        let fold = |mark| stand_ins::fold(&self.graph, &edge, source.text(mark), self.last_edge);
        match channel.mark.and_then(fold) {
            Some(folded) => self.graph = folded,
            None => self.last_edge = Some(self.graph.add_edge(edge)),
        }
        Ok(())
    }

    fn end(&mut self, [owner, name]: [Value; 2], direction: &str) -> Read<(Endpoint, Rate)> {
        let (ports, source) = (&self.document.ports, self.source);
        let actor = self.actor(owner)?;
        let port = self.ports[actor].find(source.text(name), |at| source.text(ports[at].name));
        let index = port.ok_or_else(|| self.unknown_port(actor, name))?;
        let port = &ports[index];
        if !source.text(port.direction).trim_ascii().eq_ignore_ascii_case(direction) {
            let message = format!("the port `{}` is not of type `{direction}`", source.text(name));
            return Err(Diagnostic::error("unknown-port", message)
                .at(source.span(name), "")
                .at(source.span(port.direction), "its type")
                .help(
                    "a channel leads from a `srcPort` of type `out` to a `dstPort` of type `in`",
                ));
        }
        if let Some(first) = self.uses[index].replace(name) {
            let (owner, port) = (source.text(owner), source.text(name));
            let message = format!("two channels use the port `{port}` of `{owner}`");
            return Err(Diagnostic::error("bad-sdf3", message)
                .at(source.span(name), "the second")
                .at(source.span(first), "the first")
                .help("give each channel a `<port>` of its own"));
        }
        let rate = Numbers(source, port.rate).rate(&mut self.listed)?;
        self.agree(actor, rate.phases().map_or(1, <[_]>::len), port.rate)?;
        Ok((Endpoint { span: source.span(owner), ..self.nodes[actor].into() }, rate))
    }

    fn actor(&self, value: Value) -> Read<usize> {
        let (actors, source) = (&self.document.actors, self.source);
        let name = source.text(value);
        self.actors.find(name, |at| source.text(actors[at].name)).ok_or_else(|| {
            Diagnostic::error("unknown-node", format!("there is no actor called `{name}`"))
                .at(source.span(value), "")
                .help("declare it with an `<actor>`")
                .suggest(name, near(name, actors.iter().map(|actor| source.text(actor.name))))
        })
    }

    /// An actor's lists have one length. A single number stands for every phase.
    fn agree(&mut self, actor: usize, length: usize, list: Value) -> Read {
        if length == 1 {
            return Ok(());
        }
        let (phases, first) = *self.phases[actor].get_or_insert((length, list));
        if phases == length {
            return Ok(());
        }
        let name = self.source.text(self.document.actors[actor].name);
        let message = format!("`{name}` cannot have both {phases} and {length} phases");
        Err(Diagnostic::error("unequal-phases", message)
            .at(self.source.span(list), format!("{length} phases here"))
            .at(self.source.span(first), format!("{phases} phases here"))
            .help("give an actor's rates and times one length; `3*1` is short for `1,1,1`"))
    }

    fn name(&self, value: Value) -> Read<Name> {
        let (name, span) = (self.source.text(value), self.source.span(value));
        if name.is_empty() || name.bytes().any(|byte| byte.is_ascii_control()) {
            let message = "a name cannot be empty or hold control characters";
            return Err(Diagnostic::error("bad-sdf3", message).at(span, ""));
        }
        limits::NAME_BYTES.check(name.len() as u64, span).map(|()| name.into())
    }

    fn unknown_port(&self, actor: usize, value: Value) -> Diagnostic {
        let (actor, source) = (&self.document.actors[actor], self.source);
        let names =
            self.document.ports[actor.ports.clone()].iter().map(|port| source.text(port.name));
        let known = match names.len() {
            0 => "it has no ports".into(),
            _ => format!("its ports are: {}", words::abridged(names.clone(), ", ")),
        };
        let (owner, name) = (source.text(actor.name), source.text(value));
        Diagnostic::error("unknown-port", format!("`{owner}` has no port `{name}`"))
            .at(source.span(value), "")
            .note(known)
            .suggest(name, near(name, names))
    }

    fn duplicate(&self, what: &str, again: Value, first: Value) -> Diagnostic {
        let source = self.source;
        duplicate(what, source.text(again), source.span(again), source.span(first))
            .help("rename one of them")
    }

    /// A file without any times is an untimed graph. One that lacks only some has a slip.
    fn untimed(&self) -> Option<Diagnostic> {
        self.document.timings.first()?;
        let actors = self.document.actors.iter().zip(&self.timings);
        let untimed = actors.filter(|(_, time)| time.is_none()).map(|(actor, _)| actor);
        let span = untimed.clone().next()?.span;
        let names = untimed.map(|actor| format!("`{}`", self.source.text(actor.name)));
        let message = format!(
            "no execution time is given for {}, so 1 is used",
            words::abridged(names, ", ")
        );
        let help = "add `<actorProperties>` with a `<processor>` and its `<executionTime>`";
        Some(Diagnostic::warning("no-time", message).at(span, "").help(help))
    }
}

/// The names worth comparing with `typed`, few and short enough that the search stays quick.
fn near<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> impl Iterator<Item = &'a str> {
    names.take(5000).filter(|name| name.len().max(typed.len()) <= 64)
}
