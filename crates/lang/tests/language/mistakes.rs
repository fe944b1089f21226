//! Syntax errors, and recovery from them.

use crate::support::reports;

#[test]
fn usual_slips_get_a_way_out() {
    for (marked, phrase) in [
        ("a ⟦=>⟧ b", "`->`"),
        ("a ⟦→⟧ b", "`->`"),
        ("a ⟦>⟧ b", "written `->`"),
        ("a ⟦–⟧> b", "plain `-`"),
        ("a ⟦<⟧- b", "left to right"),
        ("a ->⟦⟧\nb", "start the next line with the arrow"),
        ("⟦->⟧ b", "a node before its arrow"),
        ("a⟦,⟧ b -> c", "`[a, b]`"),
        ("a = f() ⟦->⟧ g()", "not to a chain"),
        ("a = ⟦3⟧", "`param a = ...`"),
        ("a = ⟦image.invert⟧", "`image.invert()`"),
        ("⟦a⟧", "does nothing"),
        ("f(⟦“⟧x”)", "plain double quotes"),
        ("f(⟦'⟧x')", "plain double quotes"),
        ("f(gray ⟦=⟧ true)", "`gray: ...`"),
        ("f(a: 1, ⟦2⟧)", "before `a`"),
        ("f(1 ⟦2⟧)", "expected `,` or `)`"),
        ("f(⟦signal.read(x)⟧)", "a line of its own"),
        ("⟦//⟧ a note", "starts with `#`"),
        ("a -> b ⟦//⟧ it's a note", "starts with `#`"),
        ("param n = 2 ⟦//⟧ how many there are", "starts with `#`"),
        ("a = f() ⟦//⟧ note", "starts with `#`"),
        ("f()⟦;⟧", "no `;`"),
        ("f⟦(⟧1, g(2)", "never closed"),
        ("f(⟦[⟧1, 2)", "missing `]`"),
        ("for i in 0..2 ⟦{⟧\n  f()\n", "missing `}`"),
        ("⟦}⟧", "expected a statement"),
        ("f(⟦\"abc)⟧", "never closed"),
        ("f(⟦\"{stem.png\")⟧", "a `{` in this text"),
        ("f(\"*.{jpg⟦,⟧png}\")", "`{{`"),
        ("f(\"a⟦}⟧\")", "closes no insert"),
        (r#"f("C:⟦\⟧Users\me")"#, "with `/`"),
        (r#"f("C:⟦\⟧new\table.csv")"#, "with `/`"),
        (r#"f(⟦"out\")⟧"#, "with `/`"),
        ("f(⟦`a)⟧", "backticks"),
        ("f(⟦.5⟧)", "`0.5`"),
        ("f(⟦2.⟧)", "`2.0`"),
        ("f(⟦3px⟧)", "numbers look like"),
        ("f(⟦9223372036854775808⟧)", "go up to"),
        ("f(⟦1e999⟧)", "go up to"),
        ("f(x ⟦**⟧ 2)", "`pow(a, b)`"),
        ("f(a ⟦and⟧ b)", "`&&`"),
        ("f(0 < x ⟦<⟧ 1)", "do not chain"),
        ("f(x ⟦-[⟧1][0])", "always begins an arrow"),
        ("f(if a { 1 }⟦)⟧", "`else`"),
        ("f(⟦\u{200b}⟧)", "U+200B"),
        ("if a ⟦=⟧ 1 {}", "`==`"),
        ("if a⟦⟧\n", "on this line"),
        ("for i in range(4) ⟦{⟧}", "`0..8`"),
        ("⟦parm⟧ n = 1", "did you mean `param`"),
        ("param n⟦⟧", "a default"),
        ("param n: ⟦int⟧ = 1", "leave out the `:`"),
        ("graph G() { ⟦param⟧ n = 1 }", "takes arguments instead"),
        ("a -[2⟦]⟧-> b", "`:`"),
        ("a -> b ⟦token⟧ 1", "did you mean `tokens`"),
        ("a -> b when c ⟦tokens⟧ 1", "before `when`"),
        ("a -> b -> c ⟦tokens 1⟧", "this statement has 2"),
        ("a -> b tokens 1 ⟦init [1]⟧", "already has"),
        ("[a, b] -> ⟦[c, d]⟧", "one node"),
        ("a -> ⟦[]⟧", "a node's name"),
    ] {
        reports(marked, &[phrase]);
    }
}

#[test]
fn each_faulty_statement_is_reported_and_no_sound_one() {
    reports(
        "a = f⟦(⟧1
         b = g(2)
         c = g(
           x ⟦=⟧ 1,
           y: 2,
         )
         for i in 0..2 {
           a ⟦=>⟧ b
             -> c
           d = h⟦(⟧
         }
         if ⟦{⟧
           a -> b
         }
         e = f(⟦\"open)⟧
         a -> b",
        &["never closed", "`x: ...`", "`->`", "never closed", "a value", "never closed"],
    );
}
