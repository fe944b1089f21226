use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use tempfile::TempDir;
use tidemill::engine::{
    Array, Channels, Definition, Dense, Engine, Options, Report, Resources, Scalar, Shape,
};
use tidemill::image::codec::{self, Format, Page};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// Runs a graph in this process, with some actors of the test's own.
pub fn run_with(
    actors: &[fn() -> Definition],
    text: &str,
    threads: usize,
    options: Options,
) -> Report {
    let loaded = tidemill::lang::load_text("test.flow".as_ref(), text, &[]);
    let graph = loaded.graph.unwrap_or_else(|| panic!("{:?}\n{text}", loaded.diagnostics));
    let engine = Engine::new(tidemill::registry().with(actors), Some(threads), None).unwrap();
    engine.run(engine.registry().check(&graph), options)
}

pub fn printed(report: &Report) -> Json {
    assert!(report.is_success(), "{:#?}", report.diagnostics);
    report.to_json()["printed"].clone()
}

#[track_caller]
pub fn wait_until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A folder to run the command in.
pub struct Folder(TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Folder(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    /// Writes other bytes over a file, and leaves its size and its time of modification.
    pub fn rewrite_in_secret(&self, name: &str, contents: impl AsRef<[u8]>) {
        let before = self.path(name).metadata().unwrap();
        assert_eq!(before.len(), contents.as_ref().len() as u64);
        let file = fs::File::options().write(true).open(self.put(name, contents).path(name));
        file.unwrap().set_modified(before.modified().unwrap()).unwrap();
    }

    /// Writes a small gray image whose every sample is `level`.
    pub fn put_flat(&self, name: &str, level: u8) -> &Self {
        self.put_image(name, Shape::image(5, 4, Channels::Gray, Scalar::U8), |bytes| {
            bytes.fill(level)
        })
    }

    pub fn put_image(&self, name: &str, shape: Shape, fill: impl FnOnce(&mut [u8])) -> &Self {
        let resources = Resources::new(1, usize::MAX).unwrap();
        let mut dense = Dense::new(&resources, shape).unwrap();
        fill(dense.bytes_mut());
        let format = Format::from_extension(name.rsplit('.').next().unwrap()).unwrap();
        let mut file = Vec::new();
        codec::encode(&resources, &Array::from(dense), format, &Default::default(), &mut file)
            .unwrap();
        self.put(name, file)
    }

    pub fn put_example(&self, name: &str, photo: &str) -> &Self {
        self.put(name, fs::read(root().join("examples/photos").join(photo)).unwrap())
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// The first sample of an image.
    pub fn level(&self, name: &str) -> u8 {
        let resources = Resources::new(1, usize::MAX).unwrap();
        let file = fs::File::open(self.path(name)).unwrap();
        let image = codec::decode(&resources, file, Page::default(), false).unwrap();
        image.dense(&resources).unwrap().bytes()[0]
    }

    /// The names in a folder, hidden ones too; none if it is not there.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tidemill"));
        command.args(words).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    pub fn tidemill(&self, words: &[&str]) -> Ran {
        let output = self.command(words).output().unwrap();
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ran { status: output.status.code().unwrap(), out, err }
    }

    /// Saves `graph` as `g.flow`, and runs it.
    pub fn run(&self, graph: &str, options: &[&str]) -> Ran {
        self.put("g.flow", graph).tidemill(&[&["run", "g.flow"], options].concat())
    }
}

impl Ran {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.err);
        self
    }

    /// It ended with status 1, and said all these things.
    #[track_caller]
    pub fn failed(self, said: &[&str]) -> Self {
        assert_eq!(self.status, 1, "{}", self.err);
        for words in said {
            assert!(self.err.contains(words), "no `{words}` in:\n{}", self.err);
        }
        self
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.out).unwrap()
    }
}
