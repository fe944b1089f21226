//! Round trips between `.flow` text and SDF3 XML.

use std::fmt::Write;

use tidemill_expr::Type;
use tidemill_graph::{
    Arguments, Catalog, Declaration, Diagnostic, NodeKind, Rate, Signature, Wiring,
};
use tidemill_lang::{Converted, Loaded, format, to_flow, to_xml};

use crate::sdf3::published;
use crate::support::{load, sound};

struct NoActors;

impl Catalog for NoActors {
    fn declaration(&self, _: &str) -> Option<&Declaration> {
        None
    }

    fn names(&self) -> Vec<&str> {
        Vec::new()
    }

    fn signature(&self, _: &str, _: &Arguments, _: &[Type]) -> Result<Signature, Vec<Diagnostic>> {
        unreachable!("no actor is declared")
    }
}

fn wire(loaded: Loaded) -> Wiring {
    let (wiring, diagnostics) = Wiring::new(&sound(loaded), &NoActors);
    wiring.unwrap_or_else(|| panic!("{diagnostics:?}"))
}

fn text(converted: Converted) -> String {
    converted.text.unwrap_or_else(|| panic!("{:?}", converted.diagnostics))
}

/// All that an analysis reads but names, with a number for every phase.
fn meaning(wiring: &Wiring) -> Vec<String> {
    let (mut lines, mut phases) = (Vec::new(), Vec::new());
    for wired in &wiring.nodes {
        let NodeKind::Abstract { times, reentrant } = &wired.node.kind else { unreachable!() };
        let ports = wired.signature.inputs.iter().chain(&wired.signature.outputs);
        let count =
            ports.map(|port| port.rate.phases().unwrap().len()).fold(times.len(), usize::max);
        lines.push(format!("{:?} {reentrant}", times.repeat(count / times.len())));
        phases.push(count);
    }
    for link in &wiring.links {
        let spread = |rate: &Rate, node: usize| -> Vec<u64> {
            rate.phases()
                .unwrap()
                .iter()
                .map(|phase| phase.factor)
                .cycle()
                .take(phases[node])
                .collect()
        };
        let (gives, takes) = link.edge.rates.clone().unwrap_or((1.into(), 1.into()));
        let (from, to, tokens) = (link.from.0, link.to.0, link.edge.initial.count());
        let rates = (spread(&gives, from), spread(&takes, to));
        lines.push(format!("{from} {to} {rates:?} {tokens} {:?}", link.edge.capacity));
    }
    lines
}

fn names(wiring: &Wiring) -> Vec<String> {
    let nodes = wiring.nodes.iter().map(|wired| wired.node.name.to_string());
    nodes.chain((0..wiring.links.len()).map(|link| wiring.link_name(link))).collect()
}

/// Checks both formats against `wiring`, and gives the graph that was read from `.flow` text.
fn round_trip(wiring: &Wiring) -> Wiring {
    let from_xml = wire(load(&text(to_xml(wiring, "g"))));
    assert_eq!((meaning(&from_xml), names(&from_xml)), (meaning(wiring), names(wiring)));
    let flow = text(to_flow(&from_xml));
    assert_eq!(format(&flow).unwrap(), flow);
    let from_flow = wire(load(&flow));
    assert_eq!(meaning(&from_flow), meaning(wiring));
    from_flow
}

#[test]
fn published_graphs_keep_their_meaning() {
    for (path, ..) in published() {
        round_trip(&wire(tidemill_lang::load(&path, &[])));
    }
}

#[test]
fn random_graphs_keep_their_meaning() {
    let times = ["0", "1", "7", "0.1", "1/3", "1e-7", "1e22", "9007199254740992"];
    for seed in 0..400 {
        let mut random = fastrand::Rng::with_seed(seed);
        let phases: Vec<usize> =
            (0..random.usize(1..6)).map(|_| [1, 1, 2, 12][random.usize(..4)]).collect();
        let list = |random: &mut fastrand::Rng, actor: usize, from: &[&str]| {
            let length = if random.bool() { phases[actor] } else { 1 };
            let rest = (1..length).map(|_| format!(", {}", from[random.usize(..from.len())]));
            let rest: String = rest.collect();
            format!("[{}{rest}]", from[random.usize(1..from.len())])
        };
        let mut flow = String::new();
        for actor in 0..phases.len() {
            let time = list(&mut random, actor, &times);
            writeln!(flow, "actor k[{actor}](time: {time}, reentrant: {})", random.bool()).unwrap();
        }
        for _ in 0..random.usize(..8) {
            let [from, to] = [(); 2].map(|()| random.usize(..phases.len()));
            let [gives, takes] =
                [from, to].map(|end| list(&mut random, end, &["0", "1", "1", "3"]));
            let (tokens, room) = (random.u8(..3), random.u8(..9));
            let capacity =
                if room < 4 { format!(" capacity {}", tokens + room) } else { String::new() };
            writeln!(flow, "k[{from}] -[{gives}:{takes}]-> k[{to}] tokens {tokens}{capacity}")
                .unwrap();
        }
        round_trip(&wire(load(&flow)));
    }
}

#[test]
fn other_tools_see_limits_as_channels() {
    let limited = "actor A(time: 2), B(reentrant: true)\nA -[[1, 2]:3]-> B tokens 1 capacity 5";
    let spelt_out = "actor A(time: 2, reentrant: true), B(reentrant: true)
                     A -[[1, 2]:3]-> B tokens 1\nB -[3:[1, 2]]-> A tokens 4\nA -> A tokens 1";
    let xml = text(to_xml(&wire(load(limited)), "g"));
    let read = |xml: String| meaning(&wire(load(&xml)));
    assert_eq!(read(xml.replace("standsFor", "unknown")), meaning(&wire(load(spelt_out))));

    let edited = xml.replace(r#"="1" standsFor"#, r#"="2" standsFor"#);
    let edited = edited.replace(r#""out1" type="out" rate="3""#, r#""out1" type="out" rate="6""#);
    assert_eq!(read(edited.clone()), read(edited.replace("standsFor", "unknown")));
}

#[test]
fn any_name_becomes_a_distinct_identifier() {
    let cases = [
        ("a b", "a_b_2"),
        ("a-b", "a_b_3"),
        ("a_b", "a_b"),
        ("0x1f", "_0x1f"),
        ("&lt;b&gt; &amp; &quot;c&quot;", "b_c"),
        ("+", "unnamed"),
        ("true", "true_"),
        ("größe", "größe"),
    ];
    let words = "_ actor param flag for graph import in out when tokens init capacity time r";
    let cases: Vec<_> =
        cases.into_iter().chain(words.split(' ').map(|word| (word, word))).collect();
    let mut xml = "<sdf3><applicationGraph><sdf>".to_owned();
    for (name, _) in &cases {
        write!(xml, "<actor name='{name}'><port name='i' type='in' rate='1'/>").unwrap();
        write!(xml, "<port name='o' type='out' rate='1'/></actor><channel name='{name}'").unwrap();
        write!(
            xml,
            " srcActor='{name}' srcPort='o' dstActor='{name}' dstPort='i' initialTokens='1'/>"
        )
        .unwrap();
    }
    let renamed = names(&round_trip(&wire(load(&(xml + "</sdf></applicationGraph></sdf3>")))));
    assert_eq!(renamed[..cases.len()], cases.iter().map(|case| case.1).collect::<Vec<_>>());
}

#[test]
fn what_xml_cannot_say_is_refused_by_name() {
    for (flow, phrase) in [
        ("flag b = A\nA -> B when b", "the flag `b`"),
        ("A -[*:1]-> B", "the dynamic rate of `A->B`"),
        ("param n: 1..=4 from A\nA -[n:1]-> B", "`n`, which a node sets"),
        ("param n: 1..=5000000000 = 5000000000\nA -[n*n:1]-> B", "does not fit in 64 bits"),
    ] {
        let Converted { text, diagnostics } =
            to_xml(&wire(load(&format!("actor A, B\n{flow}"))), "g");
        assert!(text.is_none() && diagnostics[0].message.contains(phrase), "{diagnostics:?}");
    }
}
