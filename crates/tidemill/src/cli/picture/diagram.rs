//! What a drawing shows of a graph and its proof.

use tidemill::analysis::Proof;
use tidemill::draw::{Arrow, Block, Colour, Diagram, Label};
use tidemill::graph::words::counted;
use tidemill::graph::{Bound, Link, Monomial, NodeId, NodeKind, Rate, Role, Wiring};

pub(super) fn diagram(title: String, wiring: &Wiring, proof: &Proof) -> Diagram {
    let mut blocks: Vec<Block> =
        (0..wiring.nodes.len()).map(|node| block(wiring, proof, node)).collect();
    let mut arrows: Vec<Arrow> = (0..wiring.links.len()).map(|link| arrow(wiring, link)).collect();
    arrows.extend(arguments(wiring));
    for (id, text) in settings(wiring) {
        if let Ok(node) = wiring.nodes.binary_search_by_key(&id, |node| node.id) {
            blocks[node].details.push(Label(text, Colour::GREEN));
        }
    }
    let mut diagram = Diagram { title, blocks, arrows, caption: caption(wiring, proof) };
    super::fault::mark(&mut diagram, &proof.culprits);
    diagram
}

fn block(wiring: &Wiring, proof: &Proof, index: usize) -> Block {
    let wired = &wiring.nodes[index];
    let mut name = &*wired.node.name;
    let mut details = Vec::new();
    let hint = match &wired.node.kind {
        NodeKind::Abstract { times, .. } => format!("{name}, time {}", phases(times, usize::MAX)),
        NodeKind::Library { actor, .. } => {
            let hint = format!("{name} = {actor}");
            // A node written in place is named after its actor, which need not be said twice.
            if name.split('#').next() == Some(actor) {
                name = actor;
            } else {
                details.push(Label(actor.to_string(), Colour::GREY));
            }
            hint
        }
    };
    // Most library nodes fire once, which is not worth a line.
    let count = proof.counts[index].as_ref().map(product);
    let count = count.filter(|count| wired.is_abstract() || count != "1");
    details.extend(count.map(|count| Label(format!("×{count}"), Colour::BLUE)));
    Block { name: name.to_owned(), details, square: wired.role == Role::Value, marked: false, hint }
}

fn arrow(wiring: &Wiring, index: usize) -> Arrow {
    let Link { edge, from, to, streams, .. } = &wiring.links[index];
    let (output, input) = wiring.link_ports(index);
    let rates = [&output.rate, &input.rate];
    let is_one = |rate: &&Rate| {
        rate.phases()
            .is_some_and(|phases| phases.iter().all(|phase| phase.as_constant() == Some(1)))
    };
    let mut ends = rates
        .map(|each| if *streams && !rates.iter().all(is_one) { rate(each) } else { String::new() });
    for (end, node, ports, port) in [
        (0, from.0, &wiring.nodes[from.0].signature.outputs, output),
        (1, to.0, &wiring.nodes[to.0].signature.inputs, input),
    ] {
        if !wiring.nodes[node].is_abstract() && ports.iter().any(|other| other.name != port.name) {
            let joint = if ends[end].is_empty() { "" } else { ": " };
            ends[end] = format!("{}{joint}{}", port.name, ends[end]);
        }
    }
    let tokens = edge.initial.count();
    let capacity = edge.capacity.map(|most| Label(format!("≤{most}"), Colour::GREY));
    let guard = edge.guard.as_ref().map(|guard| Label(guard.to_string(), Colour::GREEN));
    let mut hint = wiring.link_name(index);
    if *streams {
        hint += &format!(", {}:{}, {}", output.rate, input.rate, counted(tokens, "token"));
    }
    hint.extend(guard.iter().map(|guard| format!(", when {}", guard.0)));
    Arrow {
        from: from.0,
        to: to.0,
        ends,
        dot: (tokens > 0).then(|| if tokens == 1 { String::new() } else { tokens.to_string() }),
        labels: capacity.into_iter().chain(guard).collect(),
        dashed: !streams,
        marked: false,
        hint,
    }
}

/// An arrow from each value to the nodes whose arguments name it.
fn arguments(wiring: &Wiring) -> Vec<Arrow> {
    let mut arrows = Vec::new();
    for (to, node) in wiring.nodes.iter().enumerate() {
        for argument in &node.arguments.0 {
            let Bound::Open { values, .. } = argument else { continue };
            for (name, from, _) in values {
                let hint = format!("{name}, in an argument of {}", node.node.name);
                arrows.push(Arrow { from: *from, to, dashed: true, hint, ..Arrow::default() });
            }
        }
    }
    arrows
}

/// The flags and parameters that nodes set. A flag is written as in the BPDF paper, `b@2`.
fn settings(wiring: &Wiring) -> impl Iterator<Item = (NodeId, String)> {
    let flags = wiring.graph.flags();
    let flags =
        flags.map(|flag| (flag.modifier.node, format!("{}@{}", flag.name, product(&flag.period))));
    let params = wiring.graph.params();
    flags.chain(
        params
            .filter_map(|param| Some((param.from.as_ref()?.node, format!("sets {}", param.name)))),
    )
}

fn caption(wiring: &Wiring, proof: &Proof) -> Vec<Label> {
    let ranges = wiring
        .graph
        .params()
        .map(|param| format!("{} ≤ {} ≤ {}", param.range.start(), param.name, param.range.end()));
    let ranges = ranges.collect::<Vec<_>>().join(",\u{2003}");
    let ranges = (!ranges.is_empty()).then_some(Label(ranges, Colour::GREY));
    let errors = proof.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).take(3);
    let errors = errors.map(|error| format!("{}: {}", error.code, error.message.replace('`', "")));
    ranges.into_iter().chain(errors.map(|text| Label(text, Colour::RED))).collect()
}

fn rate(rate: &Rate) -> String {
    match rate.phases() {
        Some(list) => phases(&list.iter().map(product::<Monomial>).collect::<Vec<_>>(), 6),
        None => rate.to_string(),
    }
}

/// A list such as `[0,0,18×32]`, with its middle left out if it has more than `most` entries.
fn phases<T: ToString + PartialEq>(list: &[T], most: usize) -> String {
    if let [only] = list {
        return only.to_string();
    }
    let run = |run: &[T]| match run.len() {
        short @ ..=3 => vec![run[0].to_string(); short],
        long => vec![format!("{long}×{}", run[0].to_string())],
    };
    let mut entries: Vec<String> = list.chunk_by(T::eq).flat_map(run).collect();
    if entries.len() > most {
        entries.splice(3..entries.len() - 1, ["…".to_owned()]);
    }
    format!("[{}]", entries.join(","))
}

/// `2*p*q` as a paper prints it: `2pq`, or `2·rows·q` where a name is longer than a letter.
fn product<T: ToString>(monomial: &T) -> String {
    let written = monomial.to_string();
    let is_short = |part: &str| part.len() == 1 || part.bytes().all(|byte| byte.is_ascii_digit());
    written.replace('*', if written.split('*').all(is_short) { "" } else { "·" })
}
