//! What a user must know of files that could be read.

use tidemill_engine::{Facts, Result};

use crate::input::Simulation;

/// Takes a code, a message and a help.
pub type Warn<'a> = &'a dyn Fn(&'static str, &str, &str);

/// Says what is the matter with a file, if this is.
type Finding = fn(&Simulation, &Facts) -> Option<String>;

const WARNINGS: [(&str, Finding, &str); 4] = [
    (
        "unfinished-frame",
        |own, file| {
            let at = own.index.unfinished?;
            Some(format!("left out the incomplete last frame of {file}, from byte {at} on"))
        },
        "the file is still being written, or was cut short",
    ),
    (
        "repeated-frames",
        |own, file| {
            let (count, t) = own.index.replaced?;
            let frames = counted(count, "frame");
            Some(format!("left out {frames} of {file} that a restart repeated, from t = {t} on"))
        },
        "the later frames count; `repeats: true` reads them all",
    ),
    (
        "missing-masses",
        |own, file| {
            let count = Some(own.frames_without_masses()).filter(|&count| count > 0)?;
            Some(format!("found no masses for {} at the end of {file}", counted(count, "frame")))
        },
        "the file of masses is still being written, or was cut short",
    ),
    (
        "unsynchronised",
        |own, file| {
            let t = own.index.unsynchronised?;
            Some(format!("read coordinates from the middle of a step in {file}, first at t = {t}"))
        },
        "only REBOUND can finish the step; have it synchronise before it saves",
    ),
];

/// Gives each warning once, for the first file that deserves it.
pub fn report(files: &[Facts], opened: &[Result<Simulation>], warn: Warn<'_>) {
    for (code, finding, help) in WARNINGS {
        let all = opened.iter().zip(files);
        let mut found = all.filter_map(|(own, file)| finding(own.as_ref().ok()?, file));
        let Some(mut message) = found.next() else { continue };
        if let others @ 1.. = found.count() as u64 {
            message += &format!(", and likewise in {}", counted(others, "more file"));
        }
        warn(code, &message, help);
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
