//! Image graphs as wholes. `tests/oracle` at the top of the repository checks each actor's values.

use std::fs;

use tidemill::engine::{Channels, Scalar, Shape};

use crate::support::{Folder, root};

#[test]
fn the_examples_give_the_same_bytes_at_any_thread_count() {
    let folder = Folder::new();
    for example in ["edges", "overlay"] {
        let graph = root().join(format!("examples/{example}.flow"));
        let outputs = ["1", "2", "16"].map(|threads| {
            let output = format!("output={threads}");
            folder
                .tidemill(&["run", graph.to_str().unwrap(), "--threads", threads, "--set", &output])
                .succeeded();
            assert_eq!(folder.list(threads), ["chelsea.png", "coffee.png", "rocket.png"]);
            folder
                .list(threads)
                .iter()
                .map(|name| folder.get(&format!("{threads}/{name}")))
                .collect::<Vec<_>>()
        });
        assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2], "{example}");
    }
}

#[test]
fn fusing_filters_changes_no_byte() {
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(3);
    folder.put_image("in.tif", Shape::image(401, 900, Channels::Rgb, Scalar::U8), |bytes| {
        random.fill(bytes)
    });
    // A capacity keeps the two ends of an edge in different stages.
    let outputs = [("", "1"), ("", "5"), (" capacity 1", "2")].map(|(apart, threads)| {
        let mut graph = "n[0] = image.read(\"in.tif\")\n".to_owned();
        for at in 1..=45 {
            let (actor, from) = match at % 3 {
                0 => ("image.blend(0.3)".to_owned(), vec![(at - 1, ".a"), (at - 3, ".b")]),
                1 => (
                    format!("image.gaussian({})", [0.5, 6.0, 1.5, 20.0][at % 4]),
                    vec![(at - 1, "")],
                ),
                _ => ("image.invert()".to_owned(), vec![(at - 1, "")]),
            };
            graph += &format!("n[{at}] = {actor}\n");
            graph.extend(
                from.iter().map(|(from, port)| format!("n[{from}] -> n[{at}]{port}{apart}\n")),
            );
        }
        folder
            .run(&(graph + "n[45] -> image.write(\"out.tif\")"), &["--threads", threads])
            .succeeded();
        folder.get("out.tif")
    });
    assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2]);
}

#[test]
fn a_value_meets_every_image_of_a_stream_and_lends_it_no_facts() {
    let folder = Folder::new();
    folder.put_flat("white.png", 200).put_flat("in/a.png", 10).put_flat("in/b.png", 30);
    let graph = "[image.load(\"white.png\"), image.read(\"in/*\")] -> image.subtract() -> image.write(\"out/{stem}.png\")";
    folder.run(graph, &[]).succeeded();
    assert_eq!([folder.level("out/a.png"), folder.level("out/b.png")], [190, 170]);
}

#[test]
fn an_initial_token_is_a_flat_image() {
    let folder = Folder::new();
    folder.put_flat("in/1.png", 50).put_flat("in/2.png", 80);
    let graph = "frames = image.read(\"in/*\")\nchange = image.subtract()\nframes -> change.a
        frames -> change.b init [5]\nchange -> image.write(\"out/{stem}.png\")";
    folder.run(graph, &[]).succeeded();
    assert_eq!([folder.level("out/1.png"), folder.level("out/2.png")], [45, 30]);
}

#[test]
fn images_that_do_not_match_name_both_nodes() {
    let folder = Folder::new();
    folder.put_flat("a.png", 1).put_example("b.png", "coffee.png");
    let graph = "small = image.read(\"a.png\")\nlarge = image.read(\"b.png\")\n[small, large] -> image.add() -> discard()";
    folder.run(graph, &[]).failed(&[
        "g.flow:3",
        "`small` gives 5x4 gray u8",
        "`large` gives 600x400 RGB u8",
    ]);
}

#[test]
fn check_finds_what_a_format_or_an_actor_cannot_take() {
    let folder = Folder::new();
    for (rest, said) in [
        (
            "image.cast(\"f32\") -> image.invert() -> image.write(\"{stem}.png\")",
            "PNG cannot hold samples of f32",
        ),
        ("image.write(\"{stem}.gif\")", "cannot be written as `.gif`"),
        ("image.write(\"{stme}.png\")", "did you mean `stem`"),
        ("image.threshold() -> discard()", "one of `level` and `percentile`"),
        ("image.cast(u8) -> discard()", "in quotes"),
        ("image.write(\"out/*.png\")", "{stem}"),
        ("image.gaussian(-1) -> discard()", "sigma"),
        ("all\nall = collect()\nrepeat(all) -> image.invert() -> discard()", "list of image"),
        ("collect() -> image.invert() -> discard()", "list of image"),
    ] {
        fs::write(folder.path("g.flow"), format!("image.read(\"*.png\") -> {rest}")).unwrap();
        folder
            .tidemill(&["check", "g.flow"])
            .failed(&[said, &format!("g.flow:{}", rest.lines().count())]);
    }
}
