//! Reading SDF3 XML.

use std::path::{Path, PathBuf};

use tidemill_graph::{Graph, NodeKind};
use tidemill_lang::load_text;

use crate::support::{describe, load, rendered, reports, sound};

const SAMPLE: &str = r#"<?xml version="1.0"?>
<sdf3 type="csdf" version="1.0">
<applicationGraph name="g">
<csdf name="g" type="g">
<actor name="a"><port name="o" type="out" rate="0,2*3"/><port name="idle" type="in" rate="0,0"/></actor>
<channel name="ab" srcActor="a" srcPort="o" dstActor="b" dstPort="i" size="1" initialTokens="4"/>
<actor name="b"><port name="i" type="in" rate="2"/></actor>
</csdf>
<csdfProperties>
<actorProperties actor="a">
<processor type="x" default="true"><executionTime time="9"/></processor>
<processor type="y" default="true"><executionTime time="2*5,0.25"/></processor>
<processor type="z"><executionTime time="8"/></processor>
</actorProperties>
<actorProperties actor="b">
<processor type="x"><executionTime time="6"/></processor>
<processor type="y"><executionTime time="7"/></processor>
</actorProperties>
</csdfProperties>
</applicationGraph>
</sdf3>"#;

/// The published graphs, each with its numbers of actors and channels.
pub fn published() -> Vec<(PathBuf, usize, usize)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/sdf3");
    let Ok(table) = std::fs::read_to_string(folder.join("expected.tsv")) else {
        assert!(std::env::var_os("CI").is_none(), "{} is missing", folder.display());
        eprintln!("SKIPPED: {} is missing", folder.display());
        return Vec::new();
    };
    let row = |line: &str| {
        let cells: Vec<&str> = line.split('\t').collect();
        (folder.join(cells[0]), cells[2].parse().unwrap(), cells[3].parse().unwrap())
    };
    table.lines().skip(1).map(row).collect()
}

fn edited(old: &str, new: &str) -> String {
    assert!(SAMPLE.contains(old), "{old}");
    SAMPLE.replacen(old, new, 1)
}

fn times(graph: &Graph, name: &str) -> Vec<f64> {
    match &graph.node(graph.find(name).unwrap()).unwrap().kind {
        NodeKind::Abstract { times, .. } => times.clone(),
        NodeKind::Library { .. } => unreachable!("XML has only abstract actors"),
    }
}

#[test]
fn the_conventions_hold() {
    let same = "actor a(time: [5, 5, 0.25], reentrant: true), b(time: 7, reentrant: true)
                a -[[0, 3, 3]:2]-> b tokens 4";
    let graph = sound(load(SAMPLE));
    assert_eq!(describe(&graph), describe(&sound(load(same))));
    assert_eq!(graph.edges().next().unwrap().1.name.as_deref(), Some("ab"));
}

#[test]
fn every_published_graph_loads() {
    for (path, actors, channels) in published() {
        let graph = sound(tidemill_lang::load(&path, &[]));
        assert_eq!((graph.nodes().len(), graph.edges().len()), (actors, channels), "{path:?}");
    }
}

#[test]
fn the_habits_of_other_writers_change_nothing() {
    let doctype = r#"<!DOCTYPE sdf3 SYSTEM "absent.dtd" [<!ENTITY x "<y>">]><sdf3 "#;
    for variant in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE.replace('\n', "").replace('"', "'").replace("name=", "name = "),
        SAMPLE.replace("\n<", "\n<!-- <actor name='c'/> -->\n\t<"),
        SAMPLE.replace('<', "<s:").replace("<s:/", "</s:").replace("<s:?", "<?"),
        edited("0,2*3", " 0 ,\n 2 * 3.0 "),
        edited("0,2*3", "&#48;,2*3").replace("dstActor=\"b", "dstActor=\"&#x62;"),
        edited("type=\"out", "type=\"OUT").replace("\"true", "\"1"),
        edited("<sdf3 ", doctype),
        edited("</sdf3>", "<mapping><actor name='z'/>R &amp; D<![CDATA[<]]></mapping></sdf3>"),
    ] {
        assert_eq!(describe(&sound(load(&variant))), describe(&sound(load(SAMPLE))), "{variant}");
    }
}

#[test]
fn each_mistake_is_shown_in_its_place() {
    let second_graph = "</csdf><⟦sdf⟧/>";
    for (old, new, phrase) in [
        ("0,2*3", "0,⟦-1⟧,3", "a rate cannot be negative"),
        ("0,2*3", "⟦3*0⟧", "never moves a token"),
        ("0,2*3", "0,⟦⟧,3", "a rate is missing"),
        ("0,2*3", "⟦2.000⟧", "must be a whole number"),
        ("0,2*3", "⟦18446744073709551616⟧", "must fit in 64 bits"),
        ("0,2*3", "1,⟦0⟧*3", "a repeat count cannot be 0"),
        ("0,2*3", "⟦1,18446744073709551615*3⟧", "past the limit of 10000000 phases"),
        ("0,2*3", "⟦1,2⟧", "`a` cannot have both 3 and 2 phases"),
        ("0,2*3", "⟦&rate;⟧", "the entity `&rate;` is not expanded"),
        ("</csdf>", "⟦&more;⟧</csdf>", "the entity `&more;` is not expanded"),
        ("0.25", "⟦-0.25⟧", "a time cannot be negative"),
        ("0.25", "⟦NaN⟧", "a time must be a number"),
        ("0.25", "⟦9007199254740993⟧", "cannot be kept exactly"),
        ("0.25", "⟦1e-999⟧", "cannot be kept exactly"),
        ("Tokens=\"4", "Tokens=\"⟦-4⟧", "`initialTokens` cannot be negative"),
        ("srcPort=\"o", "srcPort=\"⟦idel⟧", "did you mean `idle`?"),
        ("srcPort=\"o", "srcPort=\"⟦idle⟧", "is not of type `out`"),
        ("dstActor=\"b", "dstActor=\"⟦c⟧", "there is no actor called `c`"),
        ("actor=\"b", "actor=\"⟦c⟧", "there is no actor called `c`"),
        ("<actor name=\"b", "<actor name=\"⟦a⟧", "already a node called `a`"),
        ("name=\"idle", "name=\"⟦o⟧", "already a port called `o`"),
        (
            "</csdf>",
            "<channel name='⟦ab⟧' srcActor='a' srcPort='o' dstActor='b' dstPort='i'/></csdf>",
            "already a channel",
        ),
        (
            "</csdf>",
            "<channel srcActor='a' srcPort='⟦o⟧' dstActor='b' dstPort='i'/></csdf>",
            "two channels use the port `o` of `a`",
        ),
        ("name=\"ab", "name=\"⟦a&#27;⟧", "control characters"),
        ("</csdf>", "<⟦channel srcActor='a'⟧/></csdf>", "this `<channel>` has no `srcPort`"),
        ("</csdf>", "<⟦chanel⟧/></csdf>", "`<chanel>` does not belong here"),
        ("</csdf>", "</csdf><⟦channel⟧/>", "`<channel>` does not belong here"),
        ("</csdf>", second_graph, "a second graph"),
        ("rate=\"2\"", "rate=\"2\" ⟦rate⟧=\"3\"", "`rate` is given twice"),
        ("<actor name=\"b\"", "<⟦actor name=b⟧", "needs plain quotes"),
        ("</csdf>", "⟦<⟧/sdf>", "expected `</csdf>`"),
        ("</sdf3>", "<⟦x⟧>", "`<x>` is never closed"),
        ("</sdf3>", "⟦<⟧/sdf3", "tag not closed"),
    ] {
        reports(&edited(old, new), &[phrase]);
    }
    reports("<⟦svg⟧/>", &["`<svg>` does not belong here"]);
    reports("⟦⟧<sdf3/>", &["holds no `<sdf>` or `<csdf>` graph"]);
}

#[test]
fn deep_nesting_is_refused() {
    let loaded = load(&format!("<sdf3>{}", "<a>".repeat(100_000)));
    assert!(rendered(&loaded).contains("limit of 64 elements inside each other"));
}

#[test]
fn a_missing_time_is_one_and_a_slip_if_others_are_given() {
    let (start, end) = (SAMPLE.find("<csdfProperties").unwrap(), SAMPLE.find("</app").unwrap());
    assert_eq!(times(&sound(load(&edited(&SAMPLE[start..end], ""))), "a"), [1.0]);
    let loaded = load(&edited("actor=\"b", "actor=\"a"));
    assert!(rendered(&loaded).contains("no execution time is given for `b`"));
    assert_eq!(times(&loaded.graph.unwrap(), "b"), [1.0]);
}

#[test]
fn there_is_nothing_to_set() {
    let loaded = load_text("g.xml".as_ref(), SAMPLE, &[("p".into(), "2".into())]);
    assert_eq!(loaded.diagnostics[0].code, "bad-setting");
}

#[test]
fn any_damage_gives_a_graph_or_an_error_with_its_place() {
    let mut random = fastrand::Rng::with_seed(3);
    let pieces =
        ["", "<", ">", "/", "&", ";", "\"", "'", "*", ",", "é", "\u{feff}", "<!", "=", " ", "&#0;"];
    for _ in 0..4000 {
        let mut text = SAMPLE.to_owned();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.ceil_char_boundary(start + random.usize(..6));
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let loaded = load_text("g.xml".as_ref(), &text, &[]);
        assert!(loaded.graph.is_some() || rendered(&loaded).contains("g.xml:"), "{text}");
    }
}
