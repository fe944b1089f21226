//! Whole graphs, as users write them.

use tidemill_expr::FileId;
use tidemill_lang::{format, syntax};

use crate::support::{corpus, describe, load, sound};

#[test]
fn each_graph_parses_losslessly_and_is_already_formatted() {
    for (path, text) in corpus() {
        assert_eq!(syntax::parse(&text, FileId(0)).tree().to_string(), text, "{path:?}");
        assert_eq!(format(&text).unwrap(), text, "{path:?}");
    }
}

#[test]
fn each_graph_is_the_same_with_windows_habits_and_after_formatting() {
    for (path, text) in corpus() {
        let expected = describe(&sound(tidemill_lang::load(&path, &[])));
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let untidy = windows.replace("\n  ", "\n\t").replace(" -> ", "->").replace(", ", " ,");
        let tidied = format(&untidy).unwrap();
        for variant in [&windows, &untidy, &tidied] {
            assert_eq!(describe(&sound(load(variant))), expected, "{path:?}");
        }
        assert_eq!(format(&windows).unwrap(), windows, "{path:?}");
    }
}

#[test]
fn sizes_match_a_count_on_paper() {
    // rings: a source, 32 bands, 16 + 8 derives, 16 + 8 + 8 + 4 concats, 13 k-means and 13 prints.
    let rings = (1 + 32 + 24 + 36 + 26, 32 + 16 * 3 + 8 * 6 + 4 * 6 + 1 + 13);
    for (name, size) in
        [("rings", rings), ("chain", (22, 21)), ("edges", (6, 6)), ("vc1", (13, 19))]
    {
        let (_, text) =
            corpus().into_iter().find(|(path, _)| path.file_stem().unwrap() == name).unwrap();
        let graph = sound(load(&text));
        assert_eq!((graph.nodes().len(), graph.edges().len()), size, "{name}");
    }
}
