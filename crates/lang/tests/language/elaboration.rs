//! What the statements of one file build.

use std::path::Path;

use tidemill_graph::ArgumentValue;

use crate::support::{builds, file_of, first_argument, load, reports, sound};

#[test]
fn chains_lists_and_ports() {
    builds(
        "a = f()
         b = g(1, key: 2)
         a.left -> b.right -> h() -> h().port
         [a, b.x] -> c() -> [a, b.y]
         [a, a] -> b.z",
        "a = f()
         b = g(1, key: 2)
         h = h()
         h#2 = h()
         c = c()
         a:left -> b:right
         b -> h
         h -> h#2:port
         a -> c:0
         b:x -> c:1
         c -> a
         c -> b:y
         a -> b:z
         a -> b:z",
    );
}

#[test]
fn order_does_not_matter() {
    builds(
        "s[0] -> last
         for i in 0..n { s[i] = G() }
         last = f(n)
         param n = m - 1
         param m = 2
         graph G() out y { f() -> y }",
        "last = f(1)
         s[0].f = f()
         s[0].f -> last",
    );
}

#[test]
fn keywords_can_name_nodes() {
    for word in [
        "param", "flag", "actor", "for", "graph", "import", "if", "else", "in", "out", "when",
        "tokens",
    ] {
        builds(
            &format!("{word} = f()\n{word} -> {word} tokens 1\n{word}.a -[1:2]-> {word}"),
            &format!("{word} = f()\n{word} -> {word} tokens 1\n{word}:a -[1:2]-> {word}"),
        );
    }
}

#[test]
fn chosen_names_come_before_made_up_ones() {
    builds(
        "f() -> f
         for i in 2..=3 { t = g() }
         for i in 3..4 { for j in -1..0 { m[i][j] = g()\n u = g() } }
         t[3] = h()
         f = h()",
        "f#2 = f()
         t[2] = g()
         t[3]#2 = g()
         m[3][-1] = g()
         u[3][-1] = g()
         t[3] = h()
         f = h()
         f#2 -> f",
    );
}

#[test]
fn a_branch_declares_into_its_surroundings() {
    builds(
        "for i in 0..3 {
           if i == 0 { x = a() } else if i == 1 { x = b() }
           else { x = c() }
           x -> x
         }
         for i in 5..2 { never() }",
        "x[0] = a()
         x[1] = b()
         x[2] = c()
         x[0] -> x[0]
         x[1] -> x[1]
         x[2] -> x[2]",
    );
}

#[test]
fn a_loop_variable_hides_a_parameter() {
    builds("param i = 9999999\nfor i in 1..2 { for j in 0..i { m[j] = f(i) } }", "m[0] = f(1)");
}

#[test]
fn rates_flags_and_integer_parameters_stay_symbolic() {
    builds(
        "param q: 1..5 from A.size
         param p: 1..=6 = 2
         param block = 3 * p
         param enabled = true
         actor A(time: [1, 2.5], reentrant: true), B
         flag b = A.ready every q*2
         A -[q*block*2*q:[1, 0, p]]-> B -[*:[1, 2]]-> f(block + 1) when !b && enabled
         B -> A capacity 4 init [1, 2] when enabled",
        "param p: 1..=6 = 2
         param q: 1..=4 = 1 from A:size
         flag b = A:ready every 2*q
         A = actor [1.0, 2.5] true
         B = actor
         f = f(3 * p + 1)
         A -[6*p*q*q:[1, 0, p]]-> B when !b && true
         B -[*:[1, 2]]-> f when !b && true
         B -> A init [1, 2] capacity 4",
    );
}

#[test]
fn arguments_can_read_nodes() {
    builds(
        "k = f()
         for i in 0..2 { s[i] = g(if i > 0 { s[i - 1] } else { 0 }) }
         h(k + x, k.centres[1], s[1].out, s[0][2], `k`, column[0])",
        "k = f()
         s[0] = g(0)
         s[1] = g(s[0] <s[0] is s[0]>)
         h = h(k + x <k is k>, k.centres[1] <k.centres is k:centres>, s[1].out <s[1].out is s[1]:out>, s[0][2] <s[0] is s[0]>, `k`, column[0])",
    );
}

#[test]
fn an_argument_remembers_what_was_put_in() {
    let graph = sound(load("param n = 1\nfor i in 0..1 { f(`i` > i + n * n + x) }"));
    let ArgumentValue::Expr { expr, captured, .. } = first_argument(&graph, "f") else { panic!() };
    assert_eq!(expr.to_string(), "`i` > 1 + x");
    assert_eq!(captured, ["i".into(), "n".into()]);
}

#[test]
fn paths_are_relative_to_the_file() {
    let graph = sound(load(
        r#"param input: path = "in/a.png"
           param pipe: path = "-"
           input = read(input)
           a = f("{input}.{stem}")
           b = f("b.png")
           c = f(pipe)"#,
    ));
    let files = ["input", "a", "b", "c"].map(|node| file_of(&graph, node));
    assert_eq!(files, ["work/in/a.png", "work/in/a.png.s", "work/b.png", "-"].map(Path::new));
}

#[test]
fn unknown_nodes_are_explained() {
    reports(
        "photo = f()
         for i in 0..4 { band[i] = f()\n local = f() }
         graph G() { ⟦photo⟧ -> f() }
         G()
         ⟦phto⟧ -> photo
         photo -> ⟦image⟧.invert
         photo -> ⟦band[4]⟧
         photo -> ⟦band⟧
         ⟦photo[0]⟧ -> photo
         ⟦local⟧ -> photo
         photo -> ⟦G⟧
         f(⟦band[9]⟧)",
        &[
            "in another graph",
            "did you mean `photo`",
            "write `image.invert()`",
            "from `band[0]` to `band[3]`",
            "from `band[0]` to `band[3]`",
            "not a family",
            "make it a family",
            "write `G()`",
            "no node called `band[9]`",
        ],
    );
}

#[test]
fn a_fault_in_a_loop_is_reported_once_with_its_pass() {
    reports("for i in 0..100 { f(⟦[1, 2][i]⟧) }", &["where `i` is 2"]);
    reports("for i in 0..100 { ⟦x[0]⟧ = f() }", &["an index of its own"]);
}

#[test]
fn names_are_declared_once() {
    reports("a = f()\n⟦a⟧ = g()\n⟦a[0]⟧ = g()", &["the first one", "already"]);
    reports("param a = 1\nparam ⟦a⟧ = 2\ngraph G() {}\ngraph ⟦G⟧() {}", &["parameter", "graph"]);
    reports("a = f()\nflag b = a\nflag ⟦b⟧ = a", &["already a flag"]);
    reports("f(a: 1, ⟦a⟧: 2)\ngraph G() in x out ⟦x⟧ {}", &["key", "port"]);
}

#[test]
fn faulty_parameters() {
    reports("param ⟦a⟧ = b\nparam b = c\nparam c = a\nparam d = a\nf(d)", &["`a`, `b`, `c`"]);
    reports("param ⟦a⟧ = a + 1", &["depends on itself"]);
    reports("param sigma = 1\nparam b = ⟦sgima⟧\nparam c = b", &["did you mean `sigma`"]);
    reports("param mode = ⟦fast⟧\nparam on = ⟦True⟧", &["write \"fast\"", "`true`"]);
    reports("param n = 2 // ⟦two⟧", &["a comment starts with `#`"]);
    reports("param f: path = ⟦3⟧\nparam g: path = ⟦\"data\\new\"⟧", &["is a path", "with `/`"]);
    reports("param p: ⟦0..=3⟧ = 1\nparam q: ⟦3..3⟧ = 3", &["start at 1", "is empty"]);
    reports("param p: 1..=3 = ⟦4⟧", &["runs from 1 to 3"]);
    reports("param out: path = \"\"\nf(⟦\"{out}/{stem}\"⟧)", &["root of the file system"]);
}

#[test]
fn only_constants_steer_the_build() {
    reports(
        "param p: 1..=3 = 2
         a = f()
         flag b = a
         for i in 0..⟦p⟧ {}
         if ⟦b⟧ {}
         if ⟦a⟧ > 1 {}
         if ⟦1⟧ {}
         for i in 0..⟦4 / 2⟧ {}",
        &["an integer parameter", "`when`", "a node", "true or false", "`//`"],
    );
}

#[test]
fn faulty_marks() {
    reports(
        "param p: 1..=3 = 2
         actor A, B(⟦tme: 1⟧), C(time: ⟦-1⟧)
         flag open = A
         A -[⟦p + 1⟧:1]-> A
         A -[1:⟦0⟧]-> A
         A -[⟦[0, 0]⟧:1]-> A
         A -[⟦p*4294967296*4294967296⟧:1]-> A
         A -[2*⟦r⟧:1]-> A
         A -> A tokens ⟦-1⟧
         A -> A capacity ⟦p⟧
         A -> A init ⟦0.5⟧
         A -> A when ⟦opn⟧
         A -> A when ⟦x > 1⟧",
        &[
            "did you mean `time`",
            "not negative",
            "a product",
            "cannot be 0",
            "above 0",
            "64 bits",
            "no parameter called `r`",
            "negative",
            "integer parameter",
            "`init [0.5]`",
            "did you mean `open`",
            "made of flags",
        ],
    );
}
