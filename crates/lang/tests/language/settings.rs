//! `--set NAME=VALUE`.

use std::path::Path;

use tidemill_lang::{Loaded, load_text};

use crate::support::{MAIN, describe, file_of, rendered, sound};

fn set(declaration: &str, name: &str, value: &str) -> Loaded {
    let text = format!("param {declaration}\nparam same = x\nf(same)");
    load_text(
        Path::new(MAIN),
        &text,
        &[(name.into(), "ignored".into()), (name.into(), value.into())],
    )
}

#[test]
fn a_value_is_read_by_the_type_of_the_default() {
    for (declaration, typed, value) in [
        ("x = 1", "-1_000", "-1000"),
        ("x = 1", "1e6", "1000000"),
        ("x = 1", "1 << 20", "1048576"),
        ("x = 1.0", "2", "2.0"),
        ("x = 1.0", ".5", "0.5"),
        ("x = false", "true", "true"),
        ("x = \"a\"", "12 {b}", "\"12 {{b}}\""),
        ("x = \"a\"", "", "\"\""),
        ("x = [1, 0.5]", "[2, 3]", "[2.0, 3.0]"),
        ("x = [1]", "2,3", "[2, 3]"),
        ("x = []", "[\"a\"]", "[\"a\"]"),
    ] {
        assert_eq!(describe(&sound(set(declaration, "x", typed))), format!("f = f({value})\n"));
    }
    assert_eq!(sound(set("x: 1..=8 = 2", "x", "8")).param("x").unwrap().value, 8);
}

#[test]
fn a_path_is_relative_to_the_working_directory() {
    for declaration in ["x: path = \"a\"", "x = \"a\""] {
        assert_eq!(
            file_of(&sound(set(declaration, "x", r"b\new.png")), "f"),
            Path::new(r"b\new.png")
        );
    }
}

#[test]
fn every_fault_has_the_one_code() {
    for (declaration, name, typed, phrase) in [
        ("x = 1", "sme", "1", "did you mean `same`"),
        ("x = 1", "x", "2.5", "with a point"),
        ("x = 1", "x", "many", "takes a whole number"),
        ("x = 1", "x", "1\n2", "takes a whole number"),
        ("x = 1", "x", "", "takes a whole number"),
        ("x = 1", "x", "99999999999999999999", "takes a whole number"),
        ("x = 1.0", "x", "nan", "takes a number"),
        ("x = true", "x", "yes", "true or false"),
        ("x = [1]", "x", "[true]", "each item a whole number"),
        ("x: path = []", "x", "[1]", "is a path"),
        ("x: 1..=8 = 2", "x", "9", "from 1 to 8"),
        ("x: 1..=8 from n", "x", "2", "a node sets it"),
    ] {
        let loaded = set(declaration, name, typed);
        assert!(
            loaded.graph.is_none() && rendered(&loaded).contains(phrase),
            "{}",
            rendered(&loaded)
        );
        assert!(loaded.diagnostics.iter().all(|fault| fault.code == "bad-setting"));
    }
}
