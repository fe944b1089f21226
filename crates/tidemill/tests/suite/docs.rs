//! Every graph in the docs and examples is one that `check` accepts.

use std::fs;
use std::path::PathBuf;

use crate::support::{Folder, root};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn graphs_in_the_docs_pass_the_check() {
    let (folder, mut checked) = (Folder::new(), 0);
    for page in [files("", "md"), files("docs", "md")].concat() {
        for block in fs::read_to_string(&page).unwrap().split("```flow\n").skip(1) {
            let ran = folder
                .put("g.flow", block.split("```").next().unwrap())
                .tidemill(&["check", "g.flow"]);
            assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{}", page.display());
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
fn the_examples_pass_the_check_and_are_formatted() {
    let folder = Folder::new();
    for example in files("examples", "flow") {
        assert_eq!(folder.tidemill(&["check", example.to_str().unwrap()]).succeeded().err, "");
        folder.tidemill(&["fmt", "--check", example.to_str().unwrap()]).succeeded();
    }
}

#[test]
fn every_parameter_of_every_actor_is_explained() {
    for actor in tidemill::registry().declarations() {
        assert!(
            actor.parameters.iter().all(|parameter| !parameter.docs.is_empty()),
            "{}",
            actor.name
        );
    }
}
