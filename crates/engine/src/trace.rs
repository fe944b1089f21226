//! A timeline of a run, in the Trace Event format that Perfetto opens.

use std::io::{self, Write};
use std::thread::{Thread, current};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use tidemill_expr::Name;

/// An endless run must not fill the memory, so only its start is traced.
const MAX_EVENTS: usize = 1_000_000;

pub(crate) struct Trace {
    start: Instant,
    events: Mutex<Vec<Event>>,
}

struct Event {
    name: Name,
    category: &'static str,
    detail: Option<String>,
    thread: Thread,
    start: Duration,
    end: Duration,
}

/// Records an event that lasts until this is dropped.
pub(crate) struct Span<'a> {
    trace: &'a Trace,
    event: Option<Event>,
}

impl Trace {
    pub(crate) fn new() -> Self {
        Trace { start: Instant::now(), events: Mutex::default() }
    }

    pub(crate) fn span(
        &self,
        name: &Name,
        category: &'static str,
        detail: Option<String>,
    ) -> Span<'_> {
        let (name, start) = (name.clone(), self.start.elapsed());
        let event = Event { name, category, detail, thread: current(), start, end: start };
        Span { trace: self, event: Some(event) }
    }

    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let process =
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": "tidemill"}});
        write!(out, "{{\"traceEvents\":[\n{process}")?;
        let mut threads = Vec::new();
        for event in &*self.events.lock() {
            let known = threads.iter().position(|id| *id == event.thread.id());
            let tid = known.unwrap_or(threads.len()) + 1;
            if known.is_none() {
                threads.push(event.thread.id());
                let args = json!({"name": event.thread.name()});
                let thread =
                    json!({"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": args});
                write!(out, ",\n{thread}")?;
            }
            let micros = |time: Duration| time.as_nanos() as f64 / 1e3;
            let mut slice = json!({
                "ph": "X", "pid": 1, "tid": tid, "name": &*event.name, "cat": event.category,
                "ts": micros(event.start), "dur": micros(event.end - event.start),
            });
            if let Some(detail) = &event.detail {
                slice["args"] = json!({"of": detail});
            }
            write!(out, ",\n{slice}")?;
        }
        writeln!(out, "\n]}}")
    }
}

impl Drop for Span<'_> {
    fn drop(&mut self) {
        let end = self.trace.start.elapsed();
        let mut events = self.trace.events.lock();
        if events.len() < MAX_EVENTS {
            events.extend(self.event.take().map(|event| Event { end, ..event }));
        }
    }
}
