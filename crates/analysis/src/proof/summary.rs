//! A proof as JSON, and as a few lines for a person.

use num_bigint::BigUint;
use serde_json::{Map, Value, json};
use tidemill_graph::Wiring;
use tidemill_graph::words::{counted, listed};

use super::{Buffer, Proof, Waiting};
use crate::{Reason, Term, Verdict};

/// The rows of a table that a person is shown.
const MOST_ROWS: usize = 16;

impl Proof {
    /// The keys of `tidemill check --json`, other than `diagnostics`.
    pub fn to_json(&self, wiring: &Wiring) -> Map<String, Value> {
        let firings = self.firings(wiring).map(|(name, n, _)| (name.into(), json!(n.to_string())));
        let repetitions = (self.consistent == Some(true)).then(|| Map::from_iter(firings));
        let witness = self.witness.as_ref().map(|witness| {
            let params = witness.params.iter().map(|(name, n)| (name.to_string(), json!(n)));
            let flags = witness.flags.iter().map(|(name, all)| (name.to_string(), json!(all)));
            json!({"params": Map::from_iter(params), "flags": Map::from_iter(flags)})
        });
        let buffers = self.queues().map(|(queue, Buffer { tokens, bytes, formula })| {
            let (tokens, bytes) = (tokens.to_string(), bytes.as_ref().map(BigUint::to_string));
            json!({"edge": queue.name(wiring), "tokens": tokens, "bytes": bytes, "formula": formula})
        });
        let waiting = self.waiting.iter().map(|Waiting { name, user, buffer }| {
            json!({"name": &**name, "user": &**user, "values": buffer.tokens.to_string()})
        });
        let all = || self.queues().map(|(_, b)| b).chain(self.waiting.iter().map(|w| &w.buffer));
        let bytes = all().map(|buffer| buffer.bytes.as_ref()).sum::<Option<BigUint>>();
        let can_run = matches!(self.live, Some(Verdict::Proved | Verdict::Unknown(_)));
        let reason = match self.live {
            Some(Verdict::Unknown(Reason::DynamicRates)) => Some("dynamic-rates"),
            Some(Verdict::Unknown(Reason::Budget)) => Some("budget"),
            Some(Verdict::Unknown(Reason::Interrupted)) => Some("interrupted"),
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
            ("waiting", can_run.then(|| Vec::from_iter(waiting)).into()),
            ("bytes", bytes.filter(|_| can_run).map(|bytes| bytes.to_string()).into()),
        ];
        keys.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// The verdict, the firings in one iteration and the buffers, with no final newline. Long
    /// tables show only their largest rows.
    pub fn describe(&self, wiring: &Wiring) -> String {
        let firings: Vec<_> =
            self.firings(wiring).map(|(name, term, n)| ((name, term), n)).collect();
        let mut report = match (self.live, self.consistent, self.period_safe) {
            (Some(Verdict::Proved), ..) if firings.is_empty() => {
                format!("proved: no streams, and {}", counted(wiring.nodes.len(), "value"))
            }
            (Some(Verdict::Proved), ..) => {
                "proved: no deadlock, and every buffer is bounded".into()
            }
            (Some(Verdict::Deadlock), ..) => "deadlock: an iteration cannot complete".into(),
            (Some(Verdict::Unknown(reason)), ..) => format!("unknown: {reason}"),
            (None, Some(false), _) => "inconsistent: the rates do not balance".into(),
            (None, _, Some(false)) => "unsafe: a flag changes too often".into(),
            (None, ..) => "not checked".into(),
        };
        if !firings.is_empty() {
            let total: BigUint = firings.iter().map(|(_, n)| *n).sum();
            report += &format!("\n\none iteration: {}", counted(total, "firing"));
            if firings.iter().any(|((_, term), _)| term.as_constant().is_none()) {
                let values = wiring.graph.params().map(|p| format!("{} = {}", p.name, p.value));
                report += &format!(" at {}", listed(values, "and"));
            }
            report += &table(firings, |(name, term), n| {
                let formula =
                    term.as_constant().map_or_else(|| term.to_string(), |_| String::new());
                [name.into(), n.to_string(), String::new(), formula]
            });
        }
        let queues: Vec<_> = self.queues().map(|queue| (queue, &queue.1.tokens)).collect();
        if !queues.is_empty() {
            let total = total_room(self.queues().map(|(_, buffer)| buffer), "token");
            report += &format!("\n\nbuffers: {total}");
            report += &table(queues, |(queue, buffer), _| row(queue.name(wiring), buffer));
        }
        let waiting: Vec<_> = self.waiting.iter().map(|one| (one, &one.buffer.tokens)).collect();
        if !waiting.is_empty() {
            let total = total_room(self.waiting.iter().map(|one| &one.buffer), "value");
            report += &format!("\n\nwaiting for their users: {total}");
            report +=
                &table(waiting, |one, _| row(format!("{}~>{}", one.name, one.user), &one.buffer));
        }
        report
    }

    /// Each node that fires, with its count in general and at the current values.
    fn firings<'a>(
        &'a self,
        wiring: &'a Wiring,
    ) -> impl Iterator<Item = (&'a str, &'a Term, &'a BigUint)> {
        let nodes = wiring.nodes.iter().zip(self.counts.iter().zip(&self.repetitions));
        nodes
            .filter_map(|(wired, (term, n))| Some((&*wired.node.name, term.as_ref()?, n.as_ref()?)))
    }

    fn queues(&self) -> impl Iterator<Item = (Queue<'_>, &Buffer)> + Clone {
        let links = self.buffers.iter().enumerate();
        let links = links.filter_map(|(link, buffer)| Some((Queue::Link(link), buffer.as_ref()?)));
        links.chain(self.hidden.iter().map(|(name, buffer)| (Queue::Hidden(name), buffer)))
    }
}

#[derive(Clone, Copy)]
enum Queue<'a> {
    Link(usize),
    Hidden(&'a str),
}

impl Queue<'_> {
    fn name(self, wiring: &Wiring) -> String {
        match self {
            Queue::Link(link) => wiring.link_name(link),
            Queue::Hidden(name) => name.to_owned(),
        }
    }
}

fn total_room<'a>(buffers: impl Iterator<Item = &'a Buffer> + Clone, noun: &str) -> String {
    let tokens = counted(buffers.clone().map(|buffer| &buffer.tokens).sum::<BigUint>(), noun);
    let sizes = buffers.clone().flat_map(|buffer| &buffer.bytes);
    let bytes = counted(sizes.clone().sum::<BigUint>(), "byte");
    match sizes.count() {
        0 => tokens,
        sized if sized == buffers.count() => format!("{tokens}, {bytes}"),
        _ => format!("{tokens}, of which those of a fixed size take {bytes}"),
    }
}

fn row(name: String, Buffer { tokens, bytes, formula }: &Buffer) -> [String; 4] {
    let bytes = bytes.iter().map(|bytes| counted(bytes, "byte")).collect();
    [name, tokens.to_string(), bytes, formula.clone().unwrap_or_default()]
}

/// A name, a number, a size and a formula on each line, each line after a newline.
fn table<T>(mut rows: Vec<(T, &BigUint)>, cells: impl Fn(T, &BigUint) -> [String; 4]) -> String {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    if left_out > 0 {
        rows.sort_by(|a, b| b.1.cmp(a.1));
        rows.truncate(MOST_ROWS);
    }
    let rows: Vec<_> = rows.into_iter().map(|(key, number)| cells(key, number)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let [names, numbers, sizes] = [0, 1, 2].map(|column| width(column).unwrap_or(0));
    let sizes = if sizes == 0 { 0 } else { sizes + 2 };
    let mut text = String::new();
    for [name, number, size, formula] in &rows {
        text +=
            format!("\n  {name:names$}  {number:>numbers$}{size:>sizes$}  {formula}").trim_end();
    }
    if left_out > 0 {
        text += &format!("\n  and {left_out} more, none larger; `--json` lists them all");
    }
    text
}
