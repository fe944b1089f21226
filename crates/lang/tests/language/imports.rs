//! Several files.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tidemill_lang::{Loaded, load, load_with};

use crate::support::{MAIN, describe, file_of, rendered, sound};

/// The outcome, and the files that were read.
fn with(main: &str, others: &[(&str, &str)]) -> (Loaded, Vec<PathBuf>) {
    let read = RefCell::new(Vec::new());
    let files = |path: &Path| {
        read.borrow_mut().push(path.to_owned());
        let found = others.iter().find(|(name, _)| path == Path::new(name));
        found.map(|(_, text)| text.to_string()).ok_or(io::ErrorKind::NotFound.into())
    };
    (load_with(Path::new(MAIN), main, &[], &files), read.into_inner())
}

#[test]
fn an_import_brings_graphs_alone_and_each_file_is_read_once() {
    let (loaded, read) = with(
        "import \"lib/a.flow\"\nimport \"./lib/../lib/b.flow\"\nparam n = 1\nA()\nB()",
        &[
            ("work/lib/a.flow", "import \"b.flow\"\ngraph A() { B() }\nparam m = 2\ndemo()"),
            ("work/lib/b.flow", "param n = 7\ngraph B() { f(n, m) }"),
        ],
    );
    assert_eq!(describe(&sound(loaded)), "A.B.f = f(7, m)\nB.f = f(7, m)\n");
    assert_eq!(read.len(), 2);
}

#[test]
fn text_is_relative_to_the_file_in_which_it_was_written() {
    let library = r#"graph L(text, file: path, own: path = "own", n = 1) {
                       a = f(text)
                       b = f("{text}/{stem}")
                       c = f(file)
                       d = f(own)
                       e = f("{n}-{text}")
                       g = f(if n > 1 { "x" } else { text + "!" })
                     }"#;
    let main = "import \"lib/l.flow\"\nl = L(\"t\", \"{stem}.png\", n: 0)";
    let graph = sound(with(main, &[("work/lib/l.flow", library)]).0);
    assert_eq!(
        ["l.a", "l.b", "l.c", "l.d", "l.e", "l.g"].map(|node| file_of(&graph, node)),
        ["work/t", "work/t/s", "work/s.png", "work/lib/own", "work/lib/0-t", "work/t!"]
            .map(Path::new),
    );
}

#[test]
fn faulty_imports() {
    for (other, phrase) in [
        ("import \"main.flow\"", "work/main.flow -> work/a.flow -> work/main.flow"),
        ("import \"gone.flow\"", "cannot read `work/gone.flow`"),
        ("graph G() {}", "already a graph called `G`"),
        ("a => b", "work/a.flow:1:3"),
        ("import \"{x}\"", "without inserts"),
    ] {
        let (loaded, _) = with("import \"a.flow\"\ngraph G() {}", &[("work/a.flow", other)]);
        assert!(
            loaded.graph.is_none() && rendered(&loaded).contains(phrase),
            "{}",
            rendered(&loaded)
        );
    }
}

#[test]
fn an_endless_chain_of_files_is_refused() {
    let files = |_: &Path| Ok("import \"deeper/next.flow\"".to_owned());
    let loaded = load_with(Path::new(MAIN), "import \"next.flow\"", &[], &files);
    assert!(rendered(&loaded).contains("limit of 1000 imported files"));
}

#[test]
fn files_on_disk() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = |bytes: &[u8]| {
        let path = folder.path().join("größe.flow");
        fs::write(&path, bytes).unwrap();
        rendered(&load(&path, &[]))
    };
    fs::create_dir(folder.path().join("sub")).unwrap();
    assert_eq!(outcome(b"\xef\xbb\xbff()\r\n"), "");
    assert!(outcome(b"f()\n# gr\xf6\xdfe\n").contains("line 2 is not UTF-8"));
    assert!(outcome(b"import \"sub\"").contains("not a plain file"));
    assert!(outcome("import \"sub/../größe.flow\"".as_bytes()).contains("imports itself"));
    assert!(rendered(&load(&folder.path().join("gone"), &[])).contains("cannot read"));

    let giant = folder.path().join("giant.flow");
    fs::File::create(&giant).unwrap().set_len(1 << 28).unwrap();
    assert!(rendered(&load(&giant, &[])).contains("past the limit"));
}
