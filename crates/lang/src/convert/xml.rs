//! A plain graph as SDF3 XML.
//!
//! SDF3 has no capacities, and lets every actor's firings overlap. Each such limit is written as
//! the channel that enforces it in any tool, with a mark by which our reader knows it again.

use std::fmt::{self, Display, Formatter};

use quick_xml::escape::escape;
use tidemill_graph::Diagnostic;

use super::names::distinct;
use super::{Channel, Plain, loss};
use crate::limits;
use crate::sdf3::stand_ins::{CAPACITY, IN_TURN, KEY};

pub(super) fn write(
    plain: &Plain,
    title: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let mut decimal =
        plain.actors.iter().filter(|a| a.times.iter().any(|time| time.fract() != 0.0));
    warnings.extend(decimal.next().map(|actor| {
        loss(format!("the time of `{}` is not whole", actor.name), actor.span)
            .note("it is written exactly, but other tools may read only whole times")
            .help("for them, give all times in a smaller unit")
    }));
    let file = File::new(plain, title);
    let mut written = 0;
    for (channel, _) in &file.channels {
        for end in channel.ends {
            limits::PHASES.add(&mut written, file.phases[end] as u64, channel.span)?;
        }
    }
    Ok(file.to_string())
}

struct File<'a> {
    plain: &'a Plain<'a>,
    title: String,
    /// For each actor, its name as written.
    names: Vec<String>,
    /// For each actor, the length of all its lists.
    phases: Vec<usize>,
    /// Each with the limit that it stands for, if any.
    channels: Vec<(Channel, Option<&'static str>)>,
}

impl<'a> File<'a> {
    fn new(plain: &'a Plain, title: &str) -> Self {
        let mut phases: Vec<usize> = plain.actors.iter().map(|actor| actor.times.len()).collect();
        let mut channels = Vec::new();
        for channel in &plain.channels {
            for (end, rate) in channel.ends.into_iter().zip(&channel.rates) {
                phases[end] = phases[end].max(rate.len());
            }
            channels.push((channel.clone(), None));
            if let Some(capacity) = channel.capacity {
                let (name, tokens) = (format!("{}_room", channel.name), capacity - channel.tokens);
                let mut room = Channel { name, tokens, ..channel.clone() };
                room.ends.reverse();
                room.rates.reverse();
                channels.push((room, Some(CAPACITY)));
            }
        }
        for (index, actor) in plain.actors.iter().enumerate().filter(|(_, actor)| !actor.reentrant)
        {
            let (name, ends, rates) =
                (format!("{}_turn", actor.name), [index; 2], [vec![1], vec![1]]);
            let turn = Channel { name, ends, rates, tokens: 1, capacity: None, span: actor.span };
            channels.push((turn, Some(IN_TURN)));
        }
        // The user's own channels have the first claim to a name.
        let mut claims: Vec<usize> = (0..channels.len()).collect();
        claims.sort_by_key(|&channel| channels[channel].1.is_some());
        let names = written(claims.iter().map(|&channel| &*channels[channel].0.name));
        claims.into_iter().zip(names).for_each(|(channel, name)| channels[channel].0.name = name);
        let names = written(plain.actors.iter().map(|actor| actor.name));
        File { plain, title: written([title]).concat(), names, phases, channels }
    }

    fn actors(&self, f: &mut Formatter) -> fmt::Result {
        let mut ports = vec![Vec::new(); self.names.len()];
        for (index, (channel, _)) in self.channels.iter().enumerate() {
            for (end, direction) in ["out", "in"].into_iter().enumerate() {
                ports[channel.ends[end]].push((direction, index, &channel.rates[end]));
            }
        }
        for ((name, ports), &phases) in self.names.iter().zip(ports).zip(&self.phases) {
            writeln!(f, r#"      <actor name="{name}" type="{name}">"#)?;
            for (way, index, rate) in ports {
                let rate = list(rate, phases);
                writeln!(f, r#"        <port name="{way}{index}" type="{way}" rate="{rate}"/>"#)?;
            }
            writeln!(f, "      </actor>")?;
        }
        Ok(())
    }

    fn channels(&self, f: &mut Formatter) -> fmt::Result {
        for (index, (Channel { name, ends, tokens, .. }, limit)) in self.channels.iter().enumerate()
        {
            let [from, to] = ends.map(|end| &self.names[end]);
            write!(f, r#"      <channel name="{name}" srcActor="{from}" srcPort="out{index}""#)?;
            write!(f, r#" dstActor="{to}" dstPort="in{index}""#)?;
            if *tokens > 0 {
                write!(f, r#" initialTokens="{tokens}""#)?;
            }
            if let Some(limit) = limit {
                write!(f, r#" {KEY}="{limit}""#)?;
            }
            writeln!(f, "/>")?;
        }
        Ok(())
    }

    fn times(&self, f: &mut Formatter) -> fmt::Result {
        for ((name, actor), &phases) in self.names.iter().zip(&self.plain.actors).zip(&self.phases)
        {
            writeln!(f, r#"      <actorProperties actor="{name}">"#)?;
            writeln!(f, r#"        <processor type="any" default="true">"#)?;
            writeln!(f, r#"          <executionTime time="{}"/>"#, list(actor.times, phases))?;
            writeln!(f, "        </processor>\n      </actorProperties>")?;
        }
        Ok(())
    }
}

impl Display for File<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let kind = if self.phases.iter().all(|&phases| phases == 1) { "sdf" } else { "csdf" };
        let title = &self.title;
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(f, r#"<sdf3 type="{kind}" version="1.0">"#)?;
        writeln!(f, r#"  <applicationGraph name="{title}">"#)?;
        writeln!(f, r#"    <{kind} name="{title}" type="{title}">"#)?;
        self.actors(f)?;
        self.channels(f)?;
        writeln!(f, "    </{kind}>\n    <{kind}Properties>")?;
        self.times(f)?;
        writeln!(f, "    </{kind}Properties>\n  </applicationGraph>\n</sdf3>")
    }
}

/// The names as the values of attributes.
fn written<'a>(names: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let is_unwritable =
        |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    let names = distinct(&Vec::from_iter(names), |name| name.replace(is_unwritable, "_"));
    names.into_iter().map(|name| escape(name).into_owned()).collect()
}

/// A number for each of the `phases`. Other tools do not spread a single one over them all.
fn list<T: Display + PartialEq>(values: &[T], phases: usize) -> String {
    let run = |run: &[T]| match run.len() * phases / values.len() {
        short @ ..8 => vec![run[0].to_string(); short].join(","),
        long => format!("{long}*{}", run[0]),
    };
    values.chunk_by(T::eq).map(run).collect::<Vec<_>>().join(",")
}
