//! A proof as JSON, and as a few lines for a person.

use num_bigint::BigUint;
use serde_json::{Map, Value, json};
use tidemill_graph::Wiring;
use tidemill_graph::words::counted;

use super::{Buffer, Proof};
use crate::{Reason, Verdict};

/// The rows of a table that a person is shown.
const MOST_ROWS: usize = 16;

impl Proof {
    /// The keys of `tidemill check --json`, other than `diagnostics`.
    pub fn to_json(&self, wiring: &Wiring) -> Map<String, Value> {
        let firings = self.firings(wiring).map(|(name, n)| (name.to_owned(), json!(n.to_string())));
        let repetitions = (self.consistent == Some(true)).then(|| Map::from_iter(firings));
        let witness = self.witness.as_ref().map(|witness| {
            let params = witness.params.iter().map(|(name, n)| (name.to_string(), json!(n)));
            let flags = witness.flags.iter().map(|(name, all)| (name.to_string(), json!(all)));
            json!({"params": Map::from_iter(params), "flags": Map::from_iter(flags)})
        });
        let buffers = self.bounded().map(|(link, Buffer { tokens, bytes })| {
            let bytes = bytes.as_ref().map(BigUint::to_string);
            json!({"edge": wiring.link_name(link), "tokens": tokens.to_string(), "bytes": bytes})
        });
        let can_run = matches!(self.live, Some(Verdict::Proved | Verdict::Unknown(_)));
        let reason = match self.live {
            Some(Verdict::Unknown(Reason::DynamicRates)) => Some("dynamic-rates"),
            Some(Verdict::Unknown(Reason::Budget)) => Some("budget"),
            _ => None,
        };
        let keys = [
            ("consistent", self.consistent.into()),
            ("period_safe", self.period_safe.into()),
            ("live", self.live.map(|verdict| verdict.to_string()).into()),
            ("reason", reason.into()),
            ("repetitions", repetitions.into()),
            ("witness", witness.into()),
            ("buffers", can_run.then(|| Vec::from_iter(buffers)).into()),
        ];
        keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// The verdict, the firings in one iteration and the buffers, with no final newline. Long
    /// tables show only their largest rows.
    pub fn describe(&self, wiring: &Wiring) -> String {
        let firings: Vec<_> = self.firings(wiring).collect();
        let mut report = match (self.live, self.consistent) {
            (Some(Verdict::Proved), _) if firings.is_empty() => {
                format!("proved: no streams, and {}", counted(wiring.nodes.len(), "value"))
            }
            (Some(Verdict::Proved), _) => "proved: no deadlock, and every buffer is bounded".into(),
            (Some(Verdict::Deadlock), _) => "deadlock: an iteration cannot complete".into(),
            (Some(Verdict::Unknown(reason)), _) => format!("unknown: {reason}"),
            (None, Some(false)) => "inconsistent: the rates do not balance".into(),
            (None, _) => "not checked".into(),
        };
        if !firings.is_empty() {
            let total: BigUint = firings.iter().map(|(_, n)| *n).sum();
            report += &format!("\n\none iteration: {}", counted(total, "firing"));
            report += &table(firings, |name, n| [name.into(), n.to_string(), String::new()]);
        }
        let buffers: Vec<_> = self.bounded().map(|(link, buffer)| (link, &buffer.tokens)).collect();
        if !buffers.is_empty() {
            report += &format!("\n\nbuffers: {}", self.total_room());
            report += &table(buffers, |link, tokens| {
                let bytes = self.buffers[link].iter().flat_map(|buffer| &buffer.bytes);
                let bytes = bytes.map(|bytes| counted(bytes, "byte")).collect();
                [wiring.link_name(link), tokens.to_string(), bytes]
            });
        }
        report
    }

    fn firings<'a>(&'a self, wiring: &'a Wiring) -> impl Iterator<Item = (&'a str, &'a BigUint)> {
        let nodes = wiring.nodes.iter().zip(&self.repetitions);
        nodes.filter_map(|(wired, firings)| Some((&*wired.node.name, firings.as_ref()?)))
    }

    fn bounded(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.buffers.iter().enumerate().filter_map(|(link, buffer)| Some((link, buffer.as_ref()?)))
    }

    fn total_room(&self) -> String {
        let buffers = || self.buffers.iter().flatten();
        let tokens = counted(buffers().map(|buffer| &buffer.tokens).sum::<BigUint>(), "token");
        let bytes = counted(buffers().flat_map(|buffer| &buffer.bytes).sum::<BigUint>(), "byte");
        match buffers().filter(|buffer| buffer.bytes.is_some()).count() {
            0 => tokens,
            sized if sized == buffers().count() => format!("{tokens}, {bytes}"),
            _ => format!("{tokens}, of which those of a fixed size take {bytes}"),
        }
    }
}

/// A name, a number and a remark on each line, each line after a newline.
fn table<T>(mut rows: Vec<(T, &BigUint)>, cells: impl Fn(T, &BigUint) -> [String; 3]) -> String {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    if left_out > 0 {
        rows.sort_by(|a, b| b.1.cmp(a.1));
        rows.truncate(MOST_ROWS);
    }
    let rows: Vec<_> = rows.into_iter().map(|(key, number)| cells(key, number)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [names, numbers, remarks] = [0, 1, 2].map(|column| width(column).unwrap_or(0));
    let mut text = String::new();
    for [name, number, remark] in &rows {
        text += format!("\n  {name:names$}  {number:>numbers$}  {remark:>remarks$}").trim_end();
    }
    if left_out > 0 {
        text += &format!("\n  and {left_out} more, none larger; `--json` lists them all");
    }
    text
}
