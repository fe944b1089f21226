//! Mistakes in graphs. `#~ code` marks each line that must draw a diagnostic, and no other may.

use crate::catalog::wire;

/// The rendered diagnostics of `text`, having checked them against its marks.
fn check(text: &str) -> String {
    let lines = text.lines().map(|line| line.trim().split("#~").map(str::trim));
    let (mut source, mut marked) = (String::new(), Vec::new());
    for (mut parts, line) in lines.zip(1..) {
        source += &format!("{}\n", parts.next().unwrap());
        marked.extend(parts.map(|code| (line, code)));
    }
    let (wiring, diagnostics, sources) = wire(&source);
    let rendered = Vec::from_iter(diagnostics.iter().map(|found| found.render(&sources, false)));
    let rendered = rendered.join("\n\n");
    let line = |span| sources.position(span).unwrap().0;
    let found = diagnostics.iter().map(|found| (line(found.labels[0].span), found.code));
    assert_eq!(Vec::from_iter(found), marked, "\n{rendered}");
    assert_eq!(wiring.is_none(), diagnostics.iter().any(|found| found.is_error()));
    rendered
}

#[test]
fn arguments() {
    insta::assert_snapshot!(check(
        r#"photo = read("a")
        taps = design()
        graph Empty() {}
        photo -> blur(2) -> print()                      #~ unknown-actor
        photo -> image.blur(sigm: 2) -> print()          #~ unknown-argument
        photo -> image.blur(2, "clamp", 3, 4) -> print() #~ extra-argument
        photo -> image.blur(2, sigma: 3) -> print()      #~ repeated-argument
        photo -> image.blur() -> print()                 #~ missing-argument
        photo -> image.blur(-1, edge: "miror") -> print() #~ bad-argument #~ bad-argument
        photo -> image.blur(Empty) -> print()            #~ bad-argument
        photo -> image.blur(photo) -> print()            #~ needs-value
        photo -> image.blur(tap) -> write("{stme}.png")  #~ unknown-name #~ unknown-name
        noise() -> decimate(taps) -> print()             #~ needs-constant
        noise() -> decimate(4 / 2) -> print()            #~ bad-argument
        each(3)                                          #~ bad-argument"#
    ));
}

#[test]
fn ports() {
    insta::assert_snapshot!(check(
        r#"photo = read("a")
        d = design()
        s = subtract()
        half = subtract()                  #~ unconnected-input
        sink = print()
        d.tap -> print()                   #~ unknown-port
        photo -> s.out                     #~ unknown-port
        d -> photo                         #~ unknown-port
        [photo, photo, photo] -> subtract() #~ unknown-port
        photo -> half
        photo -> half                      #~ crowded-input
        flag a = d
        flag b = d.gain
        noise() -> sink when a
        noise() -> sink when !b            #~ crowded-input
        sink -> print()                    #~ unknown-port
        d -> concat()                      #~ unconnected-input"#
    ));
}

#[test]
fn edges() {
    insta::assert_snapshot!(check(
        r#"actor A, B
        noise() -[1:3]-> decimate(4) -> print()  #~ wrong-rate
        design() -> print() tokens 1             #~ value-edge
        design() -> print() capacity 1           #~ value-edge
        design() -[1:1]-> print()                #~ value-edge
        A -[[1, 2]:1]-> B
        A -[[1, 1, 1]:1]-> B                     #~ unequal-phases
        noise() -> print() init [true]           #~ bad-init
        read("a") -> print() init ["black"]      #~ bad-init
        read("a") -> print() init [0, 0.5]"#
    ));
}

#[test]
fn types_and_roles() {
    insta::assert_snapshot!(check(
        r#"noise() -> image.blur(1) -> decimate(2) -> print() #~ type-mismatch
        read("a") -> map(x) -> print()    #~ toy
        noise() -> sum() -> print()       #~ needs-value
        w = wrap()                        #~ endless-type
        w -> w tokens 1
        u = sum()
        v = map(x)
        u -> v                            #~ value-cycle
        v -> u
        photo = read("a")
        all = collect()
        photo -> all
        photo -> image.blur(all) -> print() #~ collected-cycle"#
    ));
}

#[test]
fn regions_may_not_wait_for_each_other() {
    check(
        r#"a = collect()
        b = collect()
        read("a") -> image.blur(b) -> a  #~ collected-cycle
        read("b") -> image.blur(a) -> b"#,
    );
}

#[test]
fn a_mistake_is_told_once_and_traced() {
    insta::assert_snapshot!(check(
        r#"graph Soft(sigma) in x out y {
        x -> image.blur(sigma) -> prnt() -> y  #~ bad-argument #~ bad-argument #~ unknown-actor
        }
        read("a") -> Soft(-1) -> Soft(-2) -> Soft(3) -> print()
        for i in 0..1000 {
        lone[i] = image.blur(101 + i)          #~ unconnected-input #~ bad-argument
        }
        graph Inner() { noise() -> write("a") } #~ type-mismatch
        each(Inner)"#
    ));
}

#[test]
fn nothing_is_said_that_rests_on_another_mistake() {
    check(
        r#"lost = nois()                       #~ unknown-actor
        m = map(x)
        lost.any -> m
        m -> image.blur(m) tokens 1
        noise() -[1:7]-> decimate(0) -> sum()  #~ bad-argument
        design()"#,
    );
}

#[test]
fn an_unread_node_draws_a_warning() {
    insta::assert_snapshot!(check(
        r#"actor A
        d = design()
        read("a") -> image.blur(d)  #~ unread"#
    ));
}

#[test]
fn a_flood_of_mistakes_is_cut_short() {
    let (_, diagnostics, _) = wire(&"print()\n".repeat(500));
    assert_eq!(diagnostics.len(), 100);
    assert_eq!(diagnostics[99].notes, ["only the first 100 diagnostics are shown"]);
}
