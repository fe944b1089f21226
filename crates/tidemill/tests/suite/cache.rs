//! `--cache` and `--watch`, through the command.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, SystemTime};

use serde_json::{Value as Json, json};

use crate::support::{Folder, wait_until};

const STORE: &str = "cache/tidemill-values-1";
const GRAPH: &str = "photo = image.load(\"a.png\")\nnegative = image.invert()
    photo -> negative -> image.write(\"out/{stem}.png\")";

fn cached(folder: &Folder, graph: &str, more: &[&str]) -> Json {
    folder.run(graph, &[&["--json", "--cache", "cache"], more].concat()).succeeded().json()
}

fn entries(folder: &Folder) -> Vec<String> {
    let names = folder.list(STORE).into_iter().filter(|name| name.ends_with(".value"));
    names.map(|name| format!("{STORE}/{name}")).collect()
}

#[test]
fn a_later_process_computes_nothing_and_still_writes_its_files() {
    let folder = Folder::new();
    folder.put_flat("a.png", 10);
    assert_eq!(cached(&folder, GRAPH, &[])["computed"], json!(["photo", "negative"]));
    fs::remove_file(folder.path("out/a.png")).unwrap();
    assert_eq!(cached(&folder, GRAPH, &[])["computed"], json!([]));
    assert_eq!(folder.level("out/a.png"), 245);
}

#[test]
fn lists_come_back_with_their_facts() {
    let folder = Folder::new();
    folder.put_flat("a.png", 10).put_flat("b.png", 20);
    let graph = "image.read(\"*.png\") -> collect() -> print()
        items([\"x\", \"\"]) -> collect() -> print()
        range(5000) -> map(f32(x) / 3) -> collect() -> print()
        range(3) -> map(x > 1) -> collect() -> print()";
    let (first, again) = (cached(&folder, graph, &[]), cached(&folder, graph, &[]));
    assert_eq!((&again["computed"], &again["printed"]), (&json!([]), &first["printed"]));
    folder.put_flat("c.png", 30);
    assert_eq!(cached(&folder, graph, &[])["computed"], json!(["collect"]));
}

#[test]
fn a_damaged_entry_is_computed_again() {
    let folder = Folder::new();
    folder.put_flat("a.png", 10);
    cached(&folder, GRAPH, &[]);
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes.clear(),
        |bytes| bytes.truncate(bytes.len() - 1),
        |bytes| bytes.push(0),
        |bytes| bytes[8] += 1,
        |bytes| *bytes.iter_mut().nth_back(45).unwrap() ^= 1,
    ];
    for damage in damages {
        for entry in entries(&folder) {
            let mut bytes = folder.get(&entry);
            damage(&mut bytes);
            folder.put(&entry, bytes);
        }
        let report = cached(&folder, GRAPH, &[]);
        assert_eq!(report["computed"], json!(["photo", "negative"]));
        assert_eq!(report["diagnostics"][0]["code"], "cache");
        assert_eq!(folder.level("out/a.png"), 245);
        assert_eq!(cached(&folder, GRAPH, &[])["computed"], json!([]));
    }
}

fn lists(count: usize) -> String {
    format!("for i in 0..{count} {{\n range(2000 + i) -> collect() -> discard()\n}}")
}

#[test]
fn the_store_keeps_to_its_size_and_removes_only_what_is_its_own() {
    let folder = Folder::new();
    let strangers =
        ["cache/notes.value", &format!("{STORE}/notes.value"), &format!("{STORE}/a.tmp")];
    let abandoned = format!("{STORE}/{}.x.tmp", "0".repeat(64));
    for name in strangers.into_iter().chain([&*abandoned]) {
        let file = fs::File::options().write(true).open(folder.put(name, "text").path(name));
        file.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    cached(&folder, &lists(40), &["--cache-size", "100KB"]);
    let size: usize = entries(&folder).iter().map(|entry| folder.get(entry).len()).sum();
    assert!((30_000..=100_000).contains(&size), "{size}");
    assert!(strangers.iter().all(|name| folder.path(name).exists()));
    assert!(!folder.path(&abandoned).exists());

    let report =
        cached(&folder, "range(99999) -> collect() -> discard()", &["--cache-size", "1KB"]);
    assert!(report["diagnostics"][0]["message"].as_str().unwrap().contains("--cache-size"));
    assert_eq!(entries(&folder), [format!("{STORE}/notes.value")]);
}

#[test]
fn processes_share_a_store_while_it_evicts_and_one_is_killed() {
    let folder = Folder::new();
    let graph = lists(30).replace("discard", "print");
    let expected = folder.run(&graph, &["--json"]).succeeded().json();
    for round in 0..4 {
        let words = ["run", "g.flow", "--json", "--cache", "cache", "--cache-size", "400KB"];
        let mut victim = folder.command(&words).stdout(Stdio::null()).spawn().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    let report = folder.tidemill(&words).succeeded().json();
                    assert_eq!(report["printed"], expected["printed"]);
                    assert_eq!(report["diagnostics"], json!([]));
                });
            }
            std::thread::sleep(Duration::from_millis(15 * round));
            victim.kill().and_then(|()| victim.wait()).unwrap();
        });
    }
}

#[test]
fn a_cache_that_cannot_be_made_is_refused() {
    let folder = Folder::new();
    folder.put("cache", "a file").run(&lists(1), &["--cache", "cache"]).failed(&["as a cache"]);
}

/// A command that watches `g.flow`, and its reports.
struct Watch(Child, Receiver<Json>);

impl Watch {
    fn start(folder: &Folder) -> Self {
        // Files that have only just been written get a second run.
        std::thread::sleep(Duration::from_millis(50));
        let mut command = folder.command(&["run", "g.flow", "--watch", "--json"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (lines, (sender, reports)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            let parsed = lines.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
            parsed.into_iter().try_for_each(|report| sender.send(report))
        });
        Watch(child, reports)
    }

    #[track_caller]
    fn next(&self) -> Json {
        self.1.recv_timeout(Duration::from_secs(60)).expect("it runs again")
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_watch_follows_the_graph_its_imports_and_its_inputs() {
    let folder = Folder::new();
    let part =
        |sigma| format!("graph Blur() in x out y {{\n x -> image.gaussian({sigma}) -> y\n}}");
    let graph = "import \"part.flow\"\nphoto = image.load(\"a.png\")
        photo -> Blur() -> image.write(\"in/made.png\")\nimage.read(\"more/*\") -> discard()";
    folder.put_flat("a.png", 10).put_flat("more/1.png", 1).put("g.flow", graph);
    let watch = Watch::start(&folder);
    assert_eq!(watch.next()["diagnostics"][0]["severity"], "error");
    folder.put("part.flow", part(1));
    assert_eq!(watch.next()["computed"].as_array().unwrap().len(), 2);
    folder.put("part.flow", part(2));
    assert_eq!(watch.next()["cached"], json!(["photo"]));
    folder.put("g.flow", "photo = = 3");
    assert_eq!(watch.next()["diagnostics"][0]["severity"], "error");
    folder.put("g.flow", graph);
    assert_eq!(watch.next()["computed"], json!([]));
    folder.put_flat("more/2.png", 2);
    assert_eq!(watch.next()["firings"]["image.read"], 2);
    folder.put_flat("a.png", 30);
    assert_eq!((&watch.next()["cached"], folder.level("in/made.png")), (&json!([]), 30));
}

#[test]
fn a_watch_does_not_follow_its_own_outputs() {
    let folder = Folder::new();
    folder.put_flat("a.png", 10).put("g.flow", "image.read(\"*.png\") -> image.write(\"b.png\")");
    let watch = Watch::start(&folder);
    assert_eq!(watch.next()["written"], 1);
    assert!(watch.1.recv_timeout(Duration::from_millis(500)).is_err());
}

#[cfg(unix)]
#[test]
fn an_edit_ends_an_endless_run_and_ctrl_c_ends_the_watch() {
    let folder = Folder::new();
    let endless = "image.load(\"a.png\") -> image.write(\"b.png\")\nrepeat(1) -> discard()";
    folder.put_flat("a.png", 10).put("g.flow", endless);
    let mut watch = Watch::start(&folder);
    wait_until(|| folder.path("b.png").exists());
    folder.put("g.flow", "range(2) -> print()");
    assert_eq!(watch.next()["printed"], json!({"print": [0, 1]}));
    let interrupt = format!("kill -INT {}", watch.0.id());
    std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap();
    assert_eq!(watch.0.wait().unwrap().code(), Some(0));
}
