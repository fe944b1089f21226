//! Graphs inside graphs, and graphs that are passed to actors.

use std::path::Path;
use std::sync::Arc;

use tidemill_expr::{FilePath, Value};
use tidemill_graph::{ArgumentValue, Template};

use crate::support::{builds, describe, end, file_of, first_argument, load, reports, sound};

#[test]
fn edges_are_joined_through_ports() {
    builds(
        "graph Mix(gain = 2, twice = 2 * gain) in a, b out sum, same {
           add = f(gain, twice)
           [a, b] -> add -> sum
           a -> same
         }
         left = Mix(gain: 3)
         [p(), q()] -> left -> r()
         left.same -> [s(), t()]",
        "p = p()
         q = q()
         r = r()
         s = s()
         t = t()
         left.add = f(3, 6)
         left.add -> r
         p -> s
         p -> t
         p -> left.add:0
         q -> left.add:1",
    );
}

#[test]
fn marks_on_both_sides_of_a_port_are_combined() {
    builds(
        "graph G(on) in x, y, z {
           actor B
           flag own = B
           x -[1:3]-> B tokens 2 when own && on
           y -> B init [1] capacity 5
           z -> B
         }
         actor A, C
         flag own = A
         g = G(!own)
         A -[2:1]-> g.x tokens 1 when own
         A -> g.y init [2, 3]
         A -[4:5]-> g.z when own
         C -> g.z when !own",
        "flag g.own = g.B every 1
         flag own = A every 1
         A = actor
         C = actor
         g.B = actor
         A -[2:3]-> g.B tokens 3 when own && (g.own && !own)
         A -> g.B init [1, 2, 3] capacity 5
         A -[4:5]-> g.B when own
         C -> g.B when !own",
    );
}

#[test]
fn marks_that_clash_are_refused() {
    let across = |outer: &str, inner: &str, phrase| {
        reports(&format!("graph G() in x {{ x {inner} }}\n⟦f() {outer}"), &[phrase]);
    };
    across("-> G()⟧ capacity 1", "-> f() capacity 2", "a capacity on each side");
    across("-> G()⟧ tokens 1", "-> f() init [1]", "`tokens` on one side");
    across("-[1:2]-> G()⟧", "-[3:4]-> f()", "rates that disagree");
    reports(
        "graph G() in x { ⟦x⟧ -> f() tokens 1 }\ng = G()\nf() -> g\nf() -> g",
        &["cannot share"],
    );
}

#[test]
fn graphs_recurse_and_are_arguments() {
    builds(
        "graph Repeat(Stage, n) in x out y {
           if n == 0 { x -> y } else { x -> Stage(n) -> Repeat(Stage, n - 1) -> y }
         }
         graph Gain(by) in x out y { x -> gain(by) -> y }
         a() -> Repeat(Gain, 2) -> b()",
        "a = a()
         b = b()
         Repeat.Stage.gain = gain(2)
         Repeat.Repeat.Stage.gain = gain(1)
         Repeat.Repeat.Stage.gain -> b
         a -> Repeat.Stage.gain
         Repeat.Stage.gain -> Repeat.Repeat.Stage.gain",
    );
}

#[test]
fn a_name_in_an_argument_keeps_the_meaning_it_had_where_it_was_written() {
    builds(
        "graph G(formula) in port out y {
           taps = inner()
           x = inner()
           f(taps + formula, port) -> y
         }
         taps = outer()
         g = G(taps * x)
         taps.b -> g
         h(g, g.y)",
        "taps = outer()
         h = h(g <g is g.f>, g.y <g.y is g.f>)
         g.taps = inner()
         g.x = inner()
         g.f = f(taps + taps' * x <taps is g.taps> <taps' is taps>, port <port is taps:b>)",
    );
}

#[test]
fn faulty_uses() {
    reports(
        "graph G(sigma, file: path = \"\") {}
         ⟦G()⟧
         G(1, \"a\", ⟦3⟧)
         G(⟦sgma⟧: 1)
         G(1, ⟦sigma: 2⟧)
         G(1, ⟦2⟧)",
        &["a value for `sigma`", "takes 2 arguments", "did you mean `sigma`", "twice", "is a path"],
    );
    reports(
        "graph G() in left { left -> f() -> ⟦left⟧ }
         g = G()
         f() -> ⟦g.lft⟧
         [f(), f()] -> ⟦g⟧
         ⟦g⟧ -> f()
         f(⟦G(2)⟧)",
        &[
            "an input of this graph",
            "did you mean `left`",
            "has 1 input",
            "no outputs",
            "without brackets",
        ],
    );
}

#[test]
fn ports_that_lead_nowhere() {
    reports("graph G() in x { x -> f() }\n⟦G()⟧", &["no edge leads to the input `x` of `G`"]);
    reports("graph G() out ⟦y⟧ {}\nG() -> f()", &["no edge leads to the output `y` of `G`"]);
    reports("graph G() in x {}\nf() -> ⟦G()⟧", &["nothing reads the input `x`"]);
    reports("graph G() in x out y { ⟦x⟧ -> y }\ng = G()\ng -> g\ng -> f()", &["has no node on it"]);
}

#[test]
fn a_fault_shows_the_uses_that_led_to_it() {
    let text = "graph Inner(n) { f(⟦8 // n⟧) }\ngraph Outer() { Inner(0) }\nOuter()";
    reports(text, &["in this use of `Inner`"]);
    reports(text, &["in this use of `Outer`"]);
}

#[test]
fn a_slip_for_a_graph_is_a_warning_but_a_like_named_actor_is_not() {
    reports("graph Blur() {}\n⟦Blurr⟧()", &["did you mean the graph `Blur`"]);
    reports("graph soften() {}\n⟦softn⟧()", &["did you mean the graph `soften`"]);
    builds("graph Print() {}\nprint()", "print = print()");
    builds("graph prints() { print() }\nprints()", "prints.print = print()");
}

fn template(text: &str) -> Arc<dyn Template> {
    match first_argument(&sound(load(text)), "each") {
        ArgumentValue::Graph(template) => template,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_template_is_built_on_another_thread_with_the_files_parameters() {
    let template = template(
        r#"param output: path = "out"
           param p: 1..=4 = 3
           graph Each(file, sigma = p) in x out y {
             read(file) -> blur(sigma) -> y
             x -> [write("{output}/{stem}.png"), log().b]
           }
           each(Each)"#,
    );
    let file = Value::Path(FilePath::new("photos", "a.png"));
    let built = std::thread::spawn(move || template.instantiate(&[file])).join().unwrap().unwrap();
    assert_eq!(file_of(&built.graph, "read"), Path::new("photos/a.png"));
    assert_eq!(file_of(&built.graph, "write"), Path::new("work/out/s.png"));
    assert!(describe(&built.graph).starts_with("param p: 1..=4 = 3\n"));
    let [(input, readers)] = &built.inputs[..] else { panic!("one input") };
    let readers: Vec<_> = readers.iter().map(|port| end(&built.graph, port)).collect();
    assert_eq!((&**input, readers), ("x", vec!["write".into(), "log:b".into()]));
    assert_eq!(end(&built.graph, &built.outputs[0].1), "blur");
}

#[test]
fn a_template_refuses_what_its_ports_cannot_hold() {
    for (graph, phrase) in [
        ("G() {}", "takes 0 arguments"),
        ("G(a, b) {}", "a value for `b`"),
        ("G(a) in x { x -> f() tokens 1 }", "on an edge from its input"),
        ("G(a) in x out y { x -> y }", "straight from one node"),
        ("G(a) out y {}", "no edge leads"),
        ("G(a) { G(a) }", "past the limit"),
    ] {
        let errors =
            template(&format!("graph {graph}\neach(G)")).instantiate(&[Value::Int(1)]).unwrap_err();
        assert!(errors[0].message.contains(phrase), "{errors:?}");
    }
}
