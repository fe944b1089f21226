//! Files of packets.

use std::io::Write;
use std::path::{Path, PathBuf};

use tidemill_engine::{
    Actor, Batch, Context, GrowingFile, Outputs, Pause, Progress, Refinement, Result, Setup,
    StreamDestination, Token, Worker, actor, choice,
};

use super::packet::Packet;
use crate::ops::bad_argument;

/// Writes packets to one file, in the format that the path's extension shows.
///
/// `.kiss` and `.kss` are KISS, `.hex` and `.txt` have a line of hexadecimal for each packet, and
/// `.bin` has the bytes alone. `-` is standard output, in hexadecimal.
#[actor("digital.write", inputs(packets), refine = check_path)]
fn write(
    setup: &Setup<'_>,
    /// Where to write, such as `"out/{stem}.kiss"`.
    path: StreamDestination,
    /// The format, where the path does not show it.
    format: Option<Format>,
) -> Result<Actor> {
    if let Some(fixed) = path.fixed() {
        format.map_or_else(|| Format::of(fixed), Ok)?;
        path.claim(setup, fixed)?;
    }
    Ok(Actor::with_state(move || Log { destination: path.clone(), format, open: None }))
}

fn check_path(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.inputs[0].ty = Packet::token_type();
    let path = node.example_path("path", "a.kiss").filter(|_| !node.has("format"));
    path.map_or(Ok(()), |path| Format::of(&path).map(drop))
}

choice! {
    /// How a file holds packets.
    enum Format { Kiss = "kiss", Hex = "hex", Raw = "raw" }
}

impl Format {
    fn of(path: &Path) -> Result<Format> {
        let Some(extension) = path.extension() else { return Ok(Format::Hex) };
        match &*extension.to_string_lossy().to_lowercase() {
            "kiss" | "kss" => Ok(Format::Kiss),
            "hex" | "txt" => Ok(Format::Hex),
            "bin" | "raw" => Ok(Format::Raw),
            other => Err(bad_argument(format!("`.{other}` shows no format for packets"))
                .help("end the path in `.kiss`, `.hex` or `.bin`, or give a `format`")),
        }
    }

    fn encode(self, packet: &Packet, out: &mut Vec<u8>) -> Result<()> {
        const END: u8 = 0xc0;
        const ESCAPE: u8 = 0xdb;
        match self {
            Format::Hex => writeln!(out, "{packet:x}")?,
            Format::Raw => out.extend(packet.iter()),
            Format::Kiss => {
                // The zero says that this is data, for the first port.
                out.extend([END, 0]);
                for &byte in packet.iter() {
                    match byte {
                        END => out.extend([ESCAPE, 0xdc]),
                        ESCAPE => out.extend([ESCAPE, 0xdd]),
                        _ => out.push(byte),
                    }
                }
                out.push(END);
            }
        }
        Ok(())
    }
}

struct Log {
    destination: StreamDestination,
    format: Option<Format>,
    open: Option<Open>,
}

struct Open {
    path: PathBuf,
    format: Format,
    file: GrowingFile,
    encoded: Vec<u8>,
}

impl Log {
    /// The file for the packets that are firing. Any other is then complete.
    fn open(&mut self, cx: &Context<'_>) -> Result<&mut Open> {
        if self.destination.fixed().is_none() {
            let path = self.destination.path(cx)?;
            self.open
                .take_if(|open| open.path != path)
                .map_or(Ok(()), |mut it| it.file.finish(cx))?;
        }
        match &mut self.open {
            Some(open) => Ok(open),
            none => {
                let path = self.destination.path(cx)?;
                let format = self.format.map_or_else(|| Format::of(&path), Ok)?;
                let file = self.destination.create(cx, &path)?;
                Ok(none.insert(Open { path, format, file, encoded: Vec::new() }))
            }
        }
    }
}

impl Worker for Log {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let Open { format, file, encoded, .. } = self.open(cx)?;
        encoded.clear();
        inputs[0].tokens()?.iter().try_for_each(|packet| format.encode(packet, encoded))?;
        file.append(encoded)?;
        let pause = (!file.is_wanted()).then_some(Pause::Ended);
        Ok(Outputs::default().after(Progress { fired: cx.count(), pause, ..Progress::default() }))
    }

    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        if self.destination.fixed().is_some() {
            self.open(cx)?;
        }
        self.open.take().map_or(Ok(()), |mut open| open.file.finish(cx))?;
        Ok(Outputs::default())
    }
}
