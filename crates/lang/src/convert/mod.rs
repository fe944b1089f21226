//! Writing a graph as SDF3 XML or as `.flow` text.
//!
//! Both are written from a [`Plain`] graph, which holds all that the two formats share: names,
//! times, constant rates, initial tokens and capacities.

mod flow;
mod names;
mod xml;

use tidemill_expr::{Name, Span};
use tidemill_graph::{
    Diagnostic, IntegerParam, Link, Monomial, NodeKind, Rate, Role, Wiring, words,
};

use crate::limits;

/// A graph in another format, and what was lost or refused on the way.
#[derive(Clone, Debug)]
pub struct Converted {
    /// The whole file. `None` if any diagnostic is an error.
    pub text: Option<String>,
    /// Errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
}

/// The streams of `wiring` as an SDF3 file whose graph is called `title`.
pub fn to_xml(wiring: &Wiring, title: &str) -> Converted {
    convert(wiring, |plain, warnings| xml::write(plain, title, warnings))
}

/// The streams of `wiring` as abstract actors in `.flow` text, in the standard layout.
pub fn to_flow(wiring: &Wiring) -> Converted {
    convert(wiring, flow::write)
}

fn convert(
    wiring: &Wiring,
    write: impl FnOnce(&Plain, &mut Vec<Diagnostic>) -> Result<String, Diagnostic>,
) -> Converted {
    let refusals = refusals(wiring);
    if !refusals.is_empty() {
        return Converted { text: None, diagnostics: refusals };
    }
    let mut diagnostics = losses(wiring);
    match Plain::new(wiring).and_then(|plain| write(&plain, &mut diagnostics)) {
        Ok(text) => Converted { text: Some(text), diagnostics },
        Err(error) => Converted { text: None, diagnostics: vec![error] },
    }
}

struct Plain<'a> {
    actors: Vec<Actor<'a>>,
    channels: Vec<Channel>,
}

struct Actor<'a> {
    name: &'a str,
    times: &'a [f64],
    reentrant: bool,
    span: Span,
}

#[derive(Clone)]
struct Channel {
    name: String,
    /// The producer and the consumer.
    ends: [usize; 2],
    /// For each of them, the tokens in each phase, or one number for all phases.
    rates: [Vec<u64>; 2],
    tokens: u64,
    capacity: Option<u64>,
    span: Span,
}

impl<'a> Plain<'a> {
    fn new(wiring: &'a Wiring) -> Result<Self, Diagnostic> {
        let (mut actors, mut index) = (Vec::new(), Vec::new());
        for wired in &wiring.nodes {
            index.push(actors.len());
            let (times, reentrant) = match &wired.node.kind {
                NodeKind::Abstract { times, reentrant } => (&times[..], *reentrant),
                NodeKind::Library { .. } if wired.role == Role::Value => continue,
                NodeKind::Library { .. } => (&[1.0][..], false),
            };
            actors.push(Actor { name: &wired.node.name, times, reentrant, span: wired.node.span });
        }
        let channel = |(link, Link { edge, from, to, .. }): (usize, &Link)| {
            let (output, input) = wiring.link_ports(link);
            let tokens = |rate| current(wiring, rate, edge.span);
            Ok(Channel {
                name: wiring.link_name(link),
                ends: [index[from.0], index[to.0]],
                rates: [tokens(&output.rate)?, tokens(&input.rate)?],
                tokens: edge.initial.count(),
                capacity: edge.capacity,
                span: edge.span,
            })
        };
        let streams = wiring.links.iter().enumerate().filter(|(_, link)| link.streams);
        Ok(Plain { actors, channels: streams.map(channel).collect::<Result<_, _>>()? })
    }
}

/// The tokens in each phase of a rate, at the parameters' values.
fn current(wiring: &Wiring, rate: &Rate, span: Span) -> Result<Vec<u64>, Diagnostic> {
    let tokens = |phase: &Monomial| {
        let times =
            |product: u64, name: &Name| product.checked_mul(wiring.graph.param(name)?.value);
        phase.params.iter().try_fold(phase.factor, times)
    };
    let phases = rate.phases().and_then(|phases| phases.iter().map(tokens).collect());
    phases.filter(|phases: &Vec<u64>| phases.iter().any(|&tokens| tokens > 0)).ok_or_else(|| {
        refusal(format!("the rate {rate} is 0, or does not fit in 64 bits"), span)
            .help("give its parameters other values with `--set`")
    })
}

/// What changes during a run, and so has no place in a plain graph.
fn refusals(wiring: &Wiring) -> Vec<Diagnostic> {
    let flags = wiring.graph.flags().map(|flag| {
        refusal(format!("SDF3 XML cannot express the flag `{}`", flag.name), flag.span)
            .help("write one course of its values as phases, with a rate of 0 where an edge is off")
    });
    let params = wiring.graph.params().filter(|param| param.from.is_some()).map(|param| {
        let message = format!("SDF3 XML cannot express `{}`, which a node sets", param.name);
        refusal(message, param.span).help("give it a value in the place of its `from`")
    });
    let links = wiring.links.iter().enumerate().filter_map(|(index, link)| {
        let (output, input) = wiring.link_ports(index);
        let what = match link.edge.guard {
            _ if output.rate == Rate::Dynamic || input.rate == Rate::Dynamic => "dynamic rate",
            // A guard on flags has been refused with them.
            Some(_) if wiring.graph.flags().next().is_none() => "guard",
            _ => return None,
        };
        let message =
            format!("SDF3 XML cannot express the {what} of `{}`", wiring.link_name(index));
        Some(refusal(message, link.edge.span).help("give the edge fixed rates, or phases"))
    });
    flags.chain(params).chain(links).take(limits::ERRORS).collect()
}

fn losses(wiring: &Wiring) -> Vec<Diagnostic> {
    let fixed = wiring.graph.params().map(|param| {
        let IntegerParam { name, value, span, .. } = param;
        loss(format!("`{name}` is fixed at {value}"), *span)
            .help(format!("`--set {name}=VALUE` chooses another value"))
    });
    let library = wiring.nodes.iter().filter(|node| !node.is_abstract()).map(|wired| &wired.node);
    let behaviour = library.clone().next().map(|first| {
        let names = words::abridged(library.map(|node| format!("`{}`", node.name)), ", ");
        loss(format!("only the rates are kept of {names}"), first.span)
            .note("each firing takes one unit of time, and values are left out")
    });
    fixed.chain(behaviour).collect()
}

fn refusal(message: String, span: Span) -> Diagnostic {
    Diagnostic::error("not-convertible", message).at(span, "")
}

fn loss(message: String, span: Span) -> Diagnostic {
    Diagnostic::warning("converted", message).at(span, "")
}
