//! A plain graph as `.flow` text.

use std::fmt::{self, Display, Formatter};

use tidemill_expr::Span;
use tidemill_graph::{Diagnostic, words};
use unicode_ident::{is_xid_continue, is_xid_start};

use super::names::distinct;
use super::{Actor, Channel, Plain, loss, refusal};
use crate::limits;

/// The words that mean something else where a node's name could stand.
const RESERVED: [&str; 5] = ["if", "else", "true", "false", "pi"];

pub(super) fn write(plain: &Plain, warnings: &mut Vec<Diagnostic>) -> Result<String, Diagnostic> {
    for Channel { name, rates, tokens, capacity, span, .. } in &plain.channels {
        if rates.iter().flatten().chain([tokens]).chain(capacity).any(|&n| n > i64::MAX as u64) {
            let message = format!("a number on `{name}` is too large for a `.flow` file");
            return Err(refusal(message, *span).note("its whole numbers are below 2^63"));
        }
    }
    let wanted: Vec<&str> = plain.actors.iter().map(|actor| actor.name).collect();
    let names = distinct(&wanted, identifier);
    let renamed = plain.actors.iter().zip(&names).filter(|(actor, name)| actor.name != *name);
    if let Some((first, _)) = renamed.clone().next() {
        let changes = renamed.map(|(actor, name)| format!("`{}` as `{name}`", actor.name));
        let message = format!("some actors are renamed: {}", words::abridged(changes, ", "));
        warnings.push(loss(message, first.span).note("each old name is kept in a comment"));
    }
    let text = fmt::from_fn(|f| {
        plain.actors.iter().zip(&names).try_for_each(|(each, name)| actor(f, each, name))?;
        if !plain.channels.is_empty() {
            writeln!(f)?;
        }
        plain.channels.iter().try_for_each(|each| channel(f, each, plain, &names))
    });
    let text = text.to_string();
    limits::SOURCE_BYTES.check(text.len() as u64, Span::NONE).map(|()| text)
}

fn identifier(name: &str) -> String {
    let words = name.split(|letter| !is_xid_continue(letter)).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    match name.chars().next() {
        None => "unnamed".into(),
        Some(first) if first != '_' && !is_xid_start(first) => format!("_{name}"),
        _ if RESERVED.contains(&&*name) => format!("{name}_"),
        _ => name,
    }
}

fn actor(f: &mut Formatter, actor: &Actor, name: &str) -> fmt::Result {
    // Past 15 digits a whole number might not fit an integer, but it does fit a real.
    let time = |time: &f64| if *time < 1e15 { time.to_string() } else { format!("{time:e}") };
    let times: Vec<String> = actor.times.iter().map(time).collect();
    let time = (actor.times != [1.0]).then(|| format!("time: {}", list(&times)));
    let reentrant = actor.reentrant.then(|| "reentrant: true".to_owned());
    let arguments: Vec<String> = time.into_iter().chain(reentrant).collect();
    write!(f, "actor {name}")?;
    if !arguments.is_empty() {
        write!(f, "({})", arguments.join(", "))?;
    }
    finish(f, (actor.name != name).then_some(actor.name))
}

fn channel(f: &mut Formatter, channel: &Channel, plain: &Plain, names: &[String]) -> fmt::Result {
    let [from, to] = channel.ends.map(|end| &names[end]);
    match &channel.rates {
        rates if rates == &[[1], [1]] => write!(f, "{from} -> {to}")?,
        [produce, consume] => write!(f, "{from} -[{}:{}]-> {to}", list(produce), list(consume))?,
    }
    if channel.tokens > 0 {
        write!(f, " tokens {}", channel.tokens)?;
    }
    if let Some(capacity) = channel.capacity {
        write!(f, " capacity {capacity}")?;
    }
    let [from, to] = channel.ends.map(|end| plain.actors[end].name);
    finish(f, (!channel.name.starts_with(&format!("{from}->{to}"))).then_some(&channel.name))
}

/// Ends a line, with a name that the line itself cannot hold.
fn finish(f: &mut Formatter, name: Option<&str>) -> fmt::Result {
    match name {
        Some(name) => writeln!(f, " # {}", name.replace(char::is_whitespace, " ").trim_end()),
        None => writeln!(f),
    }
}

fn list(phases: &[impl Display]) -> String {
    let written: Vec<String> = phases.iter().map(ToString::to_string).collect();
    if phases.len() == 1 { written.concat() } else { format!("[{}]", written.join(", ")) }
}
