//! `each`.

use serde_json::json;

use crate::support::Folder;

fn three_runs() -> Folder {
    let folder = Folder::new();
    for (run, images) in [("run1", 2), ("run2", 1), ("run10", 3)] {
        for image in 0..images {
            folder.put_flat(&format!("{run}/{image}.png"), 10 * (image + 1));
        }
    }
    folder
}

#[test]
fn every_file_starts_with_fresh_state() {
    let folder = three_runs();
    let graph = "graph Total(run: path) {
          sum = image.add()
          image.read(\"{run}/*.png\") -> sum.a
          sum -> sum.b tokens 1
          sum -> image.write(\"{run}/sums/{stem}.png\")
        }
        all = each(\"run*\", Total)";
    let json = folder.run(graph, &["--json"]).succeeded().json();
    let levels =
        ["run1/sums/1.png", "run2/sums/0.png", "run10/sums/2.png"].map(|name| folder.level(name));
    assert_eq!((levels, &json["firings"]["all.sum"]), ([30, 10, 60], &json!(6)));
}

#[test]
fn outputs_come_in_the_order_of_the_files() {
    let graph = "graph Look(run: path) out images, first {
          image.read(\"{run}/*.png\") -> images
          image.load(\"{run}/0.png\") -> first
        }
        all = each(\"run*\", Look)\nimages = print()\nfirst = print()
        all.images -> images\nall.first -> first";
    for threads in ["1", "7"] {
        let json = three_runs().run(graph, &["--json", "--threads", threads]).succeeded().json();
        let paths = |node: &str| -> Vec<String> {
            let images = json["printed"][node].as_array().unwrap();
            images.iter().map(|image| image["path"].as_str().unwrap().replace('\\', "/")).collect()
        };
        let images =
            ["run1/0.png", "run1/1.png", "run2/0.png", "run10/0.png", "run10/1.png", "run10/2.png"];
        assert_eq!((paths("images"), paths("first").len()), (images.map(String::from).into(), 3));
    }
}

#[test]
fn one_bad_run_costs_only_itself() {
    let folder = three_runs();
    folder.put("run3/notes.txt", "").put("run2/0.png", "damaged");
    let graph = "graph Copy(run: path) {\n image.read(\"{run}/*.png\") -> image.write(\"{run}/copy/{stem}.png\")\n}
        all = each(\"run*\", Copy)";
    folder.run(graph, &[]).failed(&[
        "no file matches `run3/*.png`",
        "run2/0.png",
        "2 items could not be read",
    ]);
    assert_eq!([folder.list("run1/copy").len(), folder.list("run10/copy").len()], [2, 3]);
}

#[test]
fn runs_that_would_write_one_path_are_stopped_before_any_starts() {
    let folder = three_runs();
    let graph = "graph Copy(run: path) {\n image.read(\"{run}/*.png\") -> image.write(\"out/{stem}.png\")\n}
        all = each(\"run*\", Copy)";
    folder.run(graph, &[]).failed(&["twice", "run1/0.png", "run2/0.png"]);
    assert!(folder.list("out").is_empty());
}

#[test]
fn a_queue_grows_where_streams_of_unknown_length_meet() {
    let graph = "graph Two(file) out many, one {
          dark = image.load(\"run1/0.png\")
          repeat(dark, count: 50) -> many
          repeat(dark, count: 1) -> one
        }
        all = each(\"run*/*.png\", Two)\nsum = image.add()\n[all.many, all.one] -> sum -> discard()";
    let json = three_runs().run(graph, &["--json", "--threads", "1"]).succeeded().json();
    assert_eq!(json["firings"]["sum"], 6);
}

#[test]
fn check_looks_inside_the_graph() {
    let folder = Folder::new();
    folder.put("g.flow", "graph G(file) {\n image.read(file) -> image.gausian(2) -> discard()\n}\nall = each(\"*\", G)");
    folder.tidemill(&["check", "g.flow"]).failed(&["g.flow:2", "did you mean `image.gaussian`"]);
}

const IMAGES: &str = "graph Images(run: path) out y {\n image.read(\"{run}/*.png\") -> y\n}\n";

#[test]
fn the_tokens_of_all_runs_are_numbered_and_claimed_as_one_stream() {
    let folder = three_runs();
    let write =
        |name: &str| format!("{IMAGES}each(\"run*/\", Images) -> image.write(\"out/{name}.png\")");
    folder.put("run.txt", "").run(&write("{stem}"), &[]).failed(&["twice"]);
    assert!(folder.list("out").is_empty());
    folder.run(&write("{index}"), &[]).succeeded();
    assert_eq!(
        [0, 1, 2, 3, 4, 5].map(|index| folder.level(&format!("out/{index}.png"))),
        [10, 20, 10, 10, 20, 30]
    );
}

#[test]
fn reading_ahead_of_a_stream_of_unknown_length_shows_nowhere() {
    let folder = three_runs();
    folder.put("run10/2.png", "damaged");
    let graph = format!(
        "{IMAGES}long = image.read(\"run10/*\")\n[each(\"run2\", Images), long] -> image.add() -> discard()"
    );
    for threads in ["1", "2", "8"] {
        let ran = folder.run(&graph, &["--json", "--threads", threads]).succeeded();
        assert!(ran.err.contains("left 2 of its 3 items unused"), "{}", ran.err);
        assert_eq!(ran.json()["firings"]["long"], 1);
    }
}

#[test]
fn a_fault_in_one_of_a_hundred_runs_is_a_hole_that_names_its_folder() {
    let folder = Folder::new();
    for run in 0..100 {
        folder.put_flat(&format!("run{run}/a.png"), if run == 41 { 200 } else { 10 });
    }
    let graph = "graph Double(run: path) {
          image.load(\"{run}/a.png\") -> map(u8(x) * u8(2)) -> image.write(\"{run}/b.png\")
        }
        all = each(\"run*/\", Double)";
    for options in [&["--threads", "1"][..], &["--threads", "3"], &["--cache", "cache"]] {
        folder.run(graph, options).failed(&["in the run for `run41`", "99 files", "1 item failed"]);
    }
}
