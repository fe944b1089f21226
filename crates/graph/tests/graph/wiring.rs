//! What a graph without mistakes wires to.

use tidemill_expr::{Scalar, Type, Value};
use tidemill_graph::{ArgumentValue, Bound, NodeKind, Role, WiredNode, Wiring};

use crate::catalog::{Toys, wired};

fn index(wiring: &Wiring, name: &str) -> usize {
    wiring.nodes.iter().position(|wired| &*wired.node.name == name).unwrap()
}

fn node<'a>(wiring: &'a Wiring, name: &str) -> &'a WiredNode {
    &wiring.nodes[index(wiring, name)]
}

#[test]
fn arguments_are_constants_values_facts_or_formulas() {
    let (wiring, _) = wired(
        "param p: 1..=9 = 4
         d = design()
         stem = design()
         soft = image.blur(2 * p)
         out = write(\"{stem}-{d}.png\")
         sum = map(x + p)
         read(\"a\") -> soft -> out
         stem -> sum -> print()",
    );
    let [Bound::Constant(sigma), Bound::Constant(edge)] = &node(&wiring, "soft").arguments.0[..]
    else {
        panic!()
    };
    assert_eq!((sigma, edge), (&Value::Real(8.0), &Value::Text("clamp".into())));
    let Bound::Open { values, .. } = &node(&wiring, "out").arguments.0[0] else { panic!() };
    assert_eq!(values, &[("d".into(), index(&wiring, "d"), 0)]);
    let Bound::Open { expr, values, .. } = &node(&wiring, "sum").arguments.0[0] else { panic!() };
    assert_eq!((expr.evaluate(&|_| Some(Value::Int(1))), values.len()), (Ok(Value::Int(5)), 0));
}

#[test]
fn a_variadic_input_stands_once_for_each_edge() {
    let text =
        "a = noise()\nb = design()\nc = concat()\n[a, b, a] -> c -> print()\nb.gain -> c.parts";
    let (wiring, _) = wired(text);
    let concat = node(&wiring, "c");
    let names = concat.inputs.iter().map(|links| wiring.link_name(links[0]));
    assert_eq!(Vec::from_iter(names), ["a->c", "b->c", "a->c#2", "b->c#2"]);
    let types = concat.signature.inputs.iter().map(|port| port.ty.bytes());
    assert_eq!(Vec::from_iter(types), [Some(4); 4]);
    assert_eq!(wiring.links[concat.inputs[3][0]].from, (index(&wiring, "b"), 1));
}

#[test]
fn each_end_of_an_edge_brings_its_own_rate() {
    let (wiring, _) = wired("actor A, B\nA -> decimate(3) -[1:[2, 0]]-> B\nA -[5:*]-> B");
    let rates = (0..3).map(|link| wiring.link_ports(link));
    let rates = rates.map(|(output, input)| format!("{}:{}", output.rate, input.rate));
    assert_eq!(Vec::from_iter(rates), ["1:3", "1:[2, 0]", "5:*"]);
}

#[test]
fn types_settle_around_a_cycle() {
    let (wiring, _) = wired(
        "half = map(y / 2)\nadd = map(x + y)\nall = collect()
         half -> add.y init [0]\nnoise() -> add.x\nadd -> half -> all -> print()",
    );
    let sample = Type::Scalar(Scalar::F32);
    assert_eq!(node(&wiring, "add").signature.inputs[1].ty, sample);
    assert_eq!(node(&wiring, "all").signature.outputs[0].ty, Type::List(sample.into()));
}

#[test]
fn units_follow_what_they_need_and_producers_come_first() {
    let (wiring, _) = wired(
        "out = print()\nsoft = image.blur(total)\nphotos = read(\"a\")
         total = sum()\nall = collect()\nadd = map(x + y)\nhalf = map(y / 2)\nsource = noise()
         photos -> soft -> out
         add -> half\nhalf -> add.y tokens 1\nsource -> add -> all -> total",
    );
    let units = wiring.units.iter().map(|unit| {
        let names = unit.nodes.iter().map(|&node| &*wiring.nodes[node].node.name);
        format!("{} {:?}", Vec::from_iter(names).join(" "), unit.needs)
    });
    assert_eq!(
        Vec::from_iter(units),
        ["source add half all []", "total [0]", "photos soft out [1]"]
    );
    let roles = ["add", "all", "total"].map(|name| node(&wiring, name).role);
    assert_eq!(roles, [Role::Stream, Role::Aggregate, Role::Value]);
}

#[test]
fn nodes_that_read_only_values_are_values() {
    let (wiring, _) = wired("design() -> map(x) -> collect() -> print()");
    assert!(wiring.nodes.iter().all(|node| node.role == Role::Value));
    assert!(wiring.links.iter().all(|link| !link.streams));
}

#[test]
fn initial_tokens_make_a_loop_a_stream() {
    let (wiring, _) =
        wired("n = map(x + step)\nn -> n.x init [0]\ndesign() -> n.step\nn -> print()");
    assert_eq!(node(&wiring, "n").role, Role::Stream);
}

#[test]
fn a_flag_joins_its_modifier_and_its_users() {
    let (wiring, _) = wired(
        "detect = noise()\nother = noise()\nflag a = detect\nflag b = other\nout = print()
         noise() -> out when a\nnoise() -> out when !a && b\nnoise() -> out when !(a || b)",
    );
    assert_eq!((wiring.units.len(), node(&wiring, "out").inputs[0].len()), (1, 3));
}

#[test]
fn the_outputs_of_a_subgraph_count_as_read() {
    let (outer, _) = wired("graph Gain() out y { d = design()\nd.gain -> y }\neach(Gain)");
    let NodeKind::Library { arguments, .. } = &outer.nodes[0].node.kind else { panic!() };
    let ArgumentValue::Graph(template) = &arguments[0].value else { panic!() };
    let (wired, warnings) = Wiring::of_subgraph(&template.instantiate(&[]).unwrap(), &Toys::new());
    assert_eq!((wired.unwrap().1, warnings), (vec![(0, 1)], vec![]));
}

#[test]
fn guards_with_any_logical_operator_may_exclude_each_other() {
    let flags: String = (0..30).map(|i| format!("flag f{i} = M\n")).collect();
    let all = Vec::from_iter((0..30).map(|i| format!("f{i}"))).join(" & ");
    let choice = format!("if f0 {{ {all} }} else {{ false }}");
    for (one, other) in [("f0 ^ f1", "f0 == f1"), (&all, "!f28 | !f29"), (&choice, "f0 != f29")] {
        let (wiring, _) = wired(&format!(
            "actor M\n{flags}out = print()\nM -> out when {one}\nM -> out when {other}"
        ));
        assert_eq!(node(&wiring, "out").inputs[0].len(), 2);
    }
}
