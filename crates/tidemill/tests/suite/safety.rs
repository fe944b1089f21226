//! The rules that keep users' files safe, and the refusals of bad input.

use std::fs;

use serde_json::json;
use tidemill::engine::{Channels, Scalar, Shape};

use crate::support::Folder;

const COPY: &str = "image.read(\"in/*\") -> image.write(\"out/{stem}.png\")";

#[test]
fn checking_and_formatting_write_nothing() {
    let folder = Folder::new();
    let untidy = COPY.replace(" -> ", "->");
    folder.put_flat("in/a.png", 1).put("g.flow", &untidy);
    folder.tidemill(&["check", "g.flow"]).succeeded();
    folder.tidemill(&["fmt", "g.flow"]).succeeded();
    assert_eq!(
        (folder.list(""), folder.get("g.flow")),
        (vec!["g.flow".into(), "in".into()], untidy.into())
    );
}

#[test]
fn two_tokens_with_one_path_stop_the_run_before_anything_is_written() {
    let folder = Folder::new();
    folder
        .put_flat("in/a.png", 1)
        .put_flat("in/z.png", 2)
        .put_flat("in/z.tif", 3)
        .put("out/a.png", "old");
    folder.run(COPY, &[]).failed(&[
        "`out/z.png` would be written twice",
        "in/z.png",
        "in/z.tif",
        "{ext}",
    ]);
    folder
        .run("image.read(\"in/*\") -> image.write(\"out/a.png\")", &[])
        .failed(&["twice", "{stem}"]);
    let two_writers = "a = image.read(\"in/a.png\")\na -> image.write(\"out/a.png\")\na -> image.write(\"./new/../out/a.png\")";
    folder.run(two_writers, &[]).failed(&["twice", "`image.write#2`"]);
    assert_eq!(
        (folder.list("out"), folder.get("out/a.png")),
        (vec!["a.png".into()], b"old".into())
    );
}

#[test]
fn a_clash_that_shows_only_during_the_run_keeps_the_first_file() {
    let folder = Folder::new();
    folder.put_flat("in/a.png", 1).put_flat("in/a.tif", 2);
    let graph = "all = collect()\nimage.read(\"in/*\") -> all\nitems(all) -> image.write(\"out/{stem}.png\")";
    folder.run(graph, &["--threads", "1"]).failed(&["twice"]);
    assert_eq!(folder.level("out/a.png"), 1);
}

#[test]
fn an_output_that_is_also_an_input_stops_the_run() {
    let folder = Folder::new();
    folder.put_flat("in/a.jpg", 1).put_flat("in/b.png", 2);
    for path in ["{dir}/{stem}.png", "in/new/../{stem}.png"] {
        let graph = format!("image.read(\"in/*\") -> image.invert() -> image.write(\"{path}\")");
        folder.run(&graph, &[]).failed(&["b.png` is an input of this run"]);
    }
    folder.run(COPY, &["--trace", "in/b.png"]).failed(&["in/b.png"]);
    folder.run(COPY, &["--trace", "g.flow"]).failed(&["`g.flow` is an input"]);
    assert_eq!((folder.list("in").len(), folder.level("in/b.png")), (2, 2));
}

#[test]
fn a_failed_write_leaves_the_old_file_and_no_other() {
    let folder = Folder::new();
    folder.put_image("in/a.png", Shape::image(2, 2, Channels::Gray, Scalar::U16), |bytes| {
        bytes.fill(9)
    });
    let graph = "image.read(\"in/*\") -> image.write(\"out/{stem}.jpg\")";
    folder.put("out/a.jpg", "old").run(graph, &[]).failed(&[
        "g.flow:1",
        "in/a.png",
        "u16",
        "image.cast",
    ]);
    assert_eq!(
        (folder.list("out"), folder.get("out/a.jpg")),
        (vec!["a.jpg".into()], b"old".into())
    );
}

#[test]
fn an_unreadable_file_is_named_and_leaves_a_hole_so_pairs_stay_pairs() {
    let folder = Folder::new();
    for (name, level) in [("1", 10), ("2", 20), ("10", 30)] {
        folder
            .put_flat(&format!("a/{name}.png"), level)
            .put_flat(&format!("b/{name}.png"), level / 10);
    }
    folder.put("b/2.png", "not an image");
    let graph = "[image.read(\"a/*\"), image.read(\"b/*\")] -> image.add() -> image.write(\"out/{index}-{stem}.png\")";
    folder.run(graph, &[]).failed(&["cannot read `b/2.png`", "1 item could not be read"]);
    assert_eq!(folder.list("out"), ["0-1.png", "2-10.png"]);
    assert_eq!([folder.level("out/0-1.png"), folder.level("out/2-10.png")], [11, 33]);

    let graph =
        "b = image.read(\"b/*\")\nall = print()\nsome = print()\nb -> collect() -> all\nb -> some";
    let printed =
        &folder.run(graph, &["--json"]).failed(&["its input has a hole"]).json()["printed"];
    assert_eq!((&printed["all"], printed["some"].as_array().unwrap().len()), (&json!(null), 2));
}

#[test]
fn a_truncated_jpeg_is_a_named_failure() {
    let folder = Folder::new();
    let whole = folder.put_example("in/whole.jpg", "rocket.jpg").get("in/whole.jpg");
    folder
        .put("in/half.jpg", &whole[..whole.len() / 2])
        .run(COPY, &[])
        .failed(&["in/half.jpg", "truncated"]);
    assert_eq!(folder.list("out"), ["whole.png"]);
}

#[test]
fn an_image_that_claims_too_many_pixels_is_refused() {
    let folder = Folder::new();
    let mut jpeg = folder.put_flat("in/huge.jpg", 1).get("in/huge.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..frame + 9].fill(0xf0);
    folder.put("in/huge.jpg", jpeg).run(COPY, &[]).failed(&["61680x61680", "limit"]);
}

#[test]
fn missing_and_unpaired_inputs_are_errors() {
    let folder = Folder::new();
    folder.run(COPY, &[]).failed(&["no file matches `in/*`", "g.flow:1"]);
    folder.put_flat("in/a.png", 1).put_flat("in/b.png", 1).put_flat("in/c.tif", 1);
    folder.run("image.read(\"in\") -> discard()", &[]).failed(&["`in` is a folder", "in/*"]);
    let graph = "[image.read(\"in/*\"), image.read(\"in/*.png\")] -> image.add() -> image.write(\"out/{stem}.png\")";
    folder.run(graph, &[]).failed(&["has 3 items", "has 2", "in pairs"]);
    assert!(folder.list("out").is_empty());
}

#[test]
fn unused_input_is_a_warning() {
    let folder = Folder::new();
    folder.put_flat("in/a.png", 1).put_flat("in/b.png", 1);
    let graph = "one = image.load(\"in/a.png\")\n[image.read(\"in/*\"), repeat(one, count: 1)] -> image.add() -> discard()";
    let ran = folder.run(graph, &[]).succeeded();
    assert!(
        ran.err.contains("left 1 of its 2 items unused") && ran.err.contains("in/b.png"),
        "{}",
        ran.err
    );
}

#[test]
fn patterns_take_files_as_people_name_them() {
    let folder = Folder::new();
    for name in
        ["10.jpg", "2.JPG", "Ünï 日本.Jpg", "._2.jpg", "3.png", "deep/er/4.jpg", ".cache/5.jpg"]
    {
        folder.put_flat(&format!("[2024] café/{name}"), 1);
    }
    let names = |pattern: &str| {
        let graph = "param input: path = \"\"\np = print()\nimage.read(input) -> p";
        let json = folder
            .run(graph, &["--json", "--set", &format!("input=[2024] café/{pattern}")])
            .succeeded()
            .json();
        let paths = json["printed"]["p"]
            .as_array()
            .unwrap()
            .iter()
            .map(|image| image["path"].as_str().unwrap());
        paths.map(|path| path.rsplit(['/', '\\']).next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(names("*.jpg"), ["2.JPG", "10.jpg", "Ünï 日本.Jpg"]);
    assert_eq!(names("?.{png,jpg}"), ["2.JPG", "3.png"]);
    assert_eq!(names("**/[0-9].jpg"), ["2.JPG", "4.jpg"]);
}

#[test]
fn graphs_without_end_are_refused() {
    let folder = Folder::new();
    folder.put("other.flow", "import \"g.flow\"");
    folder.run("import \"other.flow\"", &[]).failed(&["other.flow"]);
    folder.run("graph G() {\n inner = G()\n}\nouter = G()", &[]).failed(&["limit", "g.flow:2"]);
    folder
        .run("for i in 0..1_000_000_000_000 {\n range(i) -> discard()\n}", &[])
        .failed(&["limit"]);
    folder
        .run("graph G(file) {\n inner = each(file, G)\n}\nouter = each(\"*\", G)", &[])
        .failed(&["nested more than"]);
    folder.run("range(9) -> discard() tokens 1_000_000_000_000_000", &[]).failed(&["--memory"]);
}

#[test]
fn the_memory_limit_slows_a_run_down_before_it_stops_it() {
    let folder = Folder::new();
    for name in 0..12 {
        folder.put_example(&format!("in/{name}.png"), "coffee.png");
    }
    let graph = "image.read(\"in/*\") -> image.gaussian(3) -> image.write(\"out/{stem}.png\")";
    let need = folder.run(graph, &["--json", "--threads", "1"]).succeeded().json()["peak_memory"]
        .to_string();
    let expected = folder.get("out/11.png");
    fs::remove_dir_all(folder.path("out")).unwrap();
    let tight =
        folder.run(graph, &["--json", "--threads", "8", "--memory", &need]).succeeded().json();
    assert_eq!((folder.list("out").len(), folder.get("out/11.png")), (12, expected));
    assert!(tight["peak_memory"].as_u64().unwrap() <= need.parse().unwrap());
    folder.run(graph, &["--memory", "500kB"]).failed(&["`image.read`", "0.5 MB", "--memory"]);
    folder
        .run("range(1_000_000_000_000) -> collect() -> discard()", &["--memory", "9MB"])
        .failed(&["`collect`"]);
}

#[test]
fn an_input_that_a_value_names_is_known_before_anything_is_written() {
    let folder = Folder::new();
    folder.put_flat("a.png", 1).put_flat("b.png", 2);
    let graph = "image.read(\"a.png\") -> image.write(\"b.png\")
        names = collect()\nitems([\"b.png\"]) -> names\nimage.read(names[0]) -> discard()";
    folder.run(graph, &["--threads", "1"]).failed(&["`b.png` is an input"]);
    assert_eq!(folder.level("b.png"), 2);
}

#[test]
fn a_tree_is_mirrored_inside_the_output_folder() {
    let folder = Folder::new();
    folder.put_flat("in/St.Louis/a.jpg", 1).put_flat("in/Louis/a.jpg", 1).put_flat("in/a.jpg", 1);
    let run = |path: &str| {
        let graph = format!("image.read(\"../in/**/*.jpg\") -> image.write(\"../out/{path}.png\")");
        folder.put("job/g.flow", graph).tidemill(&["run", "job/g.flow"])
    };
    run("{dir}/{stem}").failed(&["would lead out of the output folder", "{subdir}"]);
    run("{stem}").failed(&["twice", "{subdir}"]);
    run("{subdir}/{stem}").succeeded();
    assert_eq!(
        (folder.list("in").len(), folder.list("out")),
        (3, ["Louis", "St.Louis", "a.png"].map(String::from).into())
    );
    let json = folder
        .run("r = image.read(\"in/*Louis/*\")\nr -> discard()", &["--json"])
        .succeeded()
        .json();
    assert_eq!(json["firings"]["r"], 2);
}

#[test]
fn a_hole_in_a_loop_says_how_much_it_cost() {
    let folder = Folder::new();
    folder.put_flat("in/1.png", 1).put("in/2.png", "").put_flat("in/3.png", 1);
    let graph = "sum = image.add()\nsum -> sum.a tokens 1\nimage.read(\"in/*\") -> sum.b
        sum -> image.write(\"out/{stem}.png\")";
    folder.run(graph, &[]).failed(&["1 item could not be read, so 2 files could not be made"]);
    assert_eq!(folder.list("out"), ["1.png"]);
}

#[test]
fn a_cast_that_clips_says_so() {
    let folder = Folder::new();
    folder.put_flat("a.png", 200);
    let cast = |scale: bool| {
        let casts =
            format!("image.cast(\"f32\", scale: false) -> image.cast(\"u8\", scale: {scale})");
        folder
            .run(
                &format!("image.load(\"a.png\") -> {casts} -> image.write(\"out/{{stem}}.png\")"),
                &[],
            )
            .succeeded()
            .err
    };
    assert!(
        cast(true).contains("`image.cast#2` clipped samples") && folder.level("out/a.png") == 255
    );
    assert!(!cast(false).contains("clipped") && folder.level("out/a.png") == 200);
}

#[cfg(unix)]
mod unix {
    use std::io::Read;
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
    use std::process::{Command, Stdio};
    use std::time::Duration;

    use super::*;

    #[test]
    fn links_are_followed_and_permissions_kept() {
        let folder = Folder::new();
        folder.put_flat("in/a.png", 7).put("store/a.png", "old").put("out/other", "");
        fs::set_permissions(folder.path("store/a.png"), fs::Permissions::from_mode(0o600)).unwrap();
        symlink("../store/a.png", folder.path("out/a.png")).unwrap();
        folder.run(COPY, &[]).succeeded();
        assert_eq!(folder.level("store/a.png"), 7);
        assert_eq!(
            folder.path("store/a.png").metadata().unwrap().permissions().mode() & 0o777,
            0o600
        );

        fs::set_permissions(folder.path("store/a.png"), fs::Permissions::from_mode(0o444)).unwrap();
        folder.run(COPY, &[]).failed(&["read-only"]);
        symlink("in", folder.path("alias")).unwrap();
        folder.run(&COPY.replace("out/", "alias/"), &[]).failed(&["is an input"]);
    }

    #[test]
    fn pipes_are_read_and_written_in_place() {
        let folder = Folder::new();
        let input = fs::File::open(folder.put_flat("a.png", 7).path("a.png")).unwrap();
        folder.put(
            "g.flow",
            "image.read(\"-\") -> image.invert() -> image.write(\"-\", format: \"png\")",
        );
        folder.put(
            "piped.png",
            folder.command(&["run", "g.flow"]).stdin(input).output().unwrap().stdout,
        );
        assert_eq!(folder.level("piped.png"), 248);
        folder.tidemill(&["run", "g.flow", "--json"]).failed(&["standard output", "--json"]);

        let fifo = folder.path("fifo.png");
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let reader = std::thread::spawn(move || fs::read(fifo).unwrap());
        folder.run("image.read(\"a.png\") -> image.write(\"fifo.png\")", &[]).succeeded();
        assert_eq!(reader.join().unwrap(), folder.get("a.png"));
        assert!(folder.path("fifo.png").metadata().unwrap().file_type().is_fifo());
    }

    #[test]
    fn a_closed_pipe_ends_an_endless_print_quietly() {
        let folder = Folder::new();
        let mut command = folder.put("g.flow", "repeat(1) -> print()").command(&["run", "g.flow"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    }

    #[test]
    fn a_closed_pipe_costs_no_file() {
        let folder = Folder::new();
        (0..40).for_each(|name| _ = folder.put_flat(&format!("in/{name}.png"), 1));
        let graph = "p = image.read(\"in/*\")\np -> print()\np -> image.write(\"out/{stem}.png\")";
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.put("g.flow", graph).command(&["run", "g.flow"]);
        assert!(command.stdout(writer).output().unwrap().status.success());
        assert_eq!(folder.list("out").len(), 40);
    }

    #[test]
    fn ctrl_c_aborts_and_leaves_only_whole_files() {
        let folder = Folder::new();
        let graph = "one = image.load(\"a.png\")\nrepeat(one) -> image.write(\"out/{index}.png\")";
        folder.put_example("a.png", "coffee.png").put("g.flow", graph);
        let child = folder.command(&["run", "g.flow"]).stderr(Stdio::piped()).spawn().unwrap();
        for _ in (0..3000).take_while(|_| folder.list("out").len() < 4) {
            std::thread::sleep(Duration::from_millis(10));
        }
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("interrupted"), "{said}");
        for name in folder.list("out") {
            assert_eq!(folder.level(&format!("out/{name}")), folder.level("a.png"));
            assert!(name.ends_with(".png"));
        }
    }
}
