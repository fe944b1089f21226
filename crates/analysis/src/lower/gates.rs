//! Links as channels, with the gates and rejoins that let library actors be drawn naturally.
//!
//! In `audio -> fir -> out when open`, `audio` knows nothing of the flag. It gives every token to
//! a gate, which alone waits for the flag's values. Likewise `out` reads from a rejoin of its
//! branches, and uses no flag if one of them is always on.

use std::collections::{BTreeSet, HashMap};

use tidemill_graph::words::listed;
use tidemill_graph::{Diagnostic, Link, PortIndex};

use super::{Lowered, Stretch};
use crate::{Channel, Decision, Flag, Guard};

/// The guard under which each input of a library node is fed, unless it always is.
type Feeds = HashMap<PortIndex, Guard>;

impl Lowered<'_> {
    pub(super) fn add_links(&mut self) -> Result<(), Diagnostic> {
        let wiring = self.wiring;
        let guards: Result<Vec<_>, _> = wiring.links.iter().map(|link| self.guard(link)).collect();
        let guards = guards?;
        let feeds = self.feeds(&guards)?;
        let known = self.known_flags(&feeds);
        self.check_setters_fed(&feeds)?;

        let mut rejoins = HashMap::new();
        for (index, (link, guard)) in wiring.links.iter().zip(guards).enumerate() {
            let (true, Some(from), Some(to)) =
                (link.streams, self.actors[link.from.0], self.actors[link.to.0])
            else {
                continue;
            };
            let (output, input) = wiring.link_ports(index);
            let (produce, consume) = (output.rate.clone(), input.rate.clone());
            let whole = Channel { from, to, produce, consume, initial: 0, capacity: None };
            let (initial, capacity) = (link.edge.initial.count(), link.edge.capacity);
            let mut main = Channel { initial, capacity, ..whole.clone() };

            let mut given = guard.clone();
            let knows = |flag: usize| known.contains(&(from, flag));
            if let Some(guard) = guard.as_ref().filter(|guard| {
                !wiring.nodes[link.from.0].is_abstract() && !guard.flags().iter().all(|&f| knows(f))
            }) {
                let possible = guard.decision().possible(&knows).ok_or_else(|| intricate(link))?;
                given = Guard::unless_true(possible);
                let name = format!("gate({})", wiring.link_name(index));
                (main.from, main.produce) = (self.add_actor(name.into(), 1, None), 1.into());
                let before = Channel { to: main.from, consume: 1.into(), ..whole.clone() };
                self.add_channel(before, given.clone(), index, Stretch::BeforeGate);
            }
            self.check_fed(link.from.0, given.as_ref(), &feeds, Some(link))?;

            if wiring.nodes[link.to.0].inputs[link.to.1].len() > 1 {
                main.consume = 1.into();
                main.to = *rejoins.entry(link.to).or_insert_with(|| {
                    let name = format!("rejoin({}.{})", self.net.name(to), input.name);
                    let from = self.add_actor(name.into(), 1, None);
                    let after = Channel { from, produce: 1.into(), ..whole };
                    self.add_channel(
                        after,
                        feeds.get(&link.to).cloned(),
                        index,
                        Stretch::AfterRejoin,
                    );
                    from
                });
            }
            self.add_channel(main, guard, index, Stretch::Main);
        }
        Ok(())
    }

    fn add_channel(&mut self, channel: Channel, guard: Option<Guard>, link: usize, part: Stretch) {
        let channel = self.net.add_guarded(channel, guard);
        self.net.hidden.extend((part != Stretch::Main).then_some(channel));
        self.links.push((link, part));
    }

    fn guard(&self, link: &Link) -> Result<Option<Guard>, Diagnostic> {
        let Some(expr) = &link.edge.guard else { return Ok(None) };
        if !link.streams {
            let node = &self.wiring.nodes[link.from.0].node;
            let message = "an edge that carries a value cannot have a guard";
            let error = Diagnostic::error("value-edge", message)
                .at(link.edge.span, format!("`{}` has one result, not a stream of them", node.name))
                .help("write a plain `->`: a firing whose streams are all off reads nothing");
            return Err(node.trace(error));
        }
        let flag = |name: &str| self.net.flags.binary_search_by_key(&name, |f| &f.name).ok();
        Guard::new(expr, &flag).map(Some).ok_or_else(|| intricate(link))
    }

    fn feeds(&self, guards: &[Option<Guard>]) -> Result<Feeds, Diagnostic> {
        let mut feeds = Feeds::new();
        let nodes = self.wiring.nodes.iter().enumerate();
        for (node, wired) in nodes.filter(|(_, wired)| !wired.is_abstract()) {
            for (port, links) in wired.inputs.iter().enumerate() {
                let either = |any: Decision, &link: &usize| {
                    any.or(decision(guards[link].as_ref()))
                        .ok_or_else(|| intricate(&self.wiring.links[link]))
                };
                let feed = match links[..] {
                    [link] => guards[link].clone(),
                    _ => {
                        Guard::unless_true(links.iter().try_fold(Decision::Always(false), either)?)
                    }
                };
                feeds.extend(feed.map(|guard| ((node, port), guard)));
            }
        }
        Ok(feeds)
    }

    /// Each actor with the flags that it sets or that guard its inputs.
    fn known_flags(&self, feeds: &Feeds) -> BTreeSet<(usize, usize)> {
        let set = self.net.flags.iter().enumerate().map(|(index, flag)| (flag.modifier, index));
        let seen = feeds.iter().flat_map(|(&(node, _), guard)| {
            guard.flags().iter().filter_map(move |&flag| Some((self.actors[node]?, flag)))
        });
        set.chain(seen).collect()
    }

    fn check_setters_fed(&self, feeds: &Feeds) -> Result<(), Diagnostic> {
        let modifiers = self.net.flags.iter().map(|flag| flag.modifier);
        let setters = modifiers.chain(self.net.params.values().filter_map(|param| param.setter));
        let mut nodes = setters.filter_map(|actor| self.nodes[actor]);
        nodes.try_for_each(|node| self.check_fed(node, None, feeds, None))?;

        // Even an optional input cannot wait for the value that it helps to decide.
        for link in self.wiring.links.iter().filter(|link| link.streams) {
            let (Some(guard), node) = (&link.edge.guard, &self.wiring.nodes[link.to.0]) else {
                continue;
            };
            let is_own = |flag: &&Flag| self.nodes[flag.modifier] == Some(link.to.0);
            let mut own = self.net.flags.iter().filter(is_own).filter(|_| !node.is_abstract());
            let names = guard.free_names();
            if let Some(flag) = own.find(|flag| names.iter().any(|(name, _)| *name == flag.name)) {
                let (node, flag) = (&node.node, &flag.name);
                let message =
                    format!("`{}` sets `{flag}`, so that flag cannot guard its input", node.name);
                let error = Diagnostic::error("input-off", message).at(guard.span, "");
                return Err(node.trace(error.help("let another node set the flag")));
            }
        }
        Ok(())
    }

    /// Checks that `node` has its required inputs whenever `duty` holds, which is when it must
    /// give tokens to `output`, or else set a flag or a parameter.
    fn check_fed(
        &self,
        node: usize,
        duty: Option<&Guard>,
        feeds: &Feeds,
        output: Option<&Link>,
    ) -> Result<(), Diagnostic> {
        let wired = &self.wiring.nodes[node];
        let inputs = wired.signature.inputs.iter().enumerate();
        for (port, spec) in inputs.take_while(|_| !wired.is_abstract() && !feeds.is_empty()) {
            let Some(feed) = feeds.get(&(node, port)).filter(|_| !spec.optional) else { continue };
            let input = &self.wiring.links[wired.inputs[port][0]];
            let starved = decision(duty).and(&feed.decision().negated());
            let Some(values) = starved.ok_or_else(|| intricate(input))?.example() else { continue };
            let values = values
                .into_iter()
                .map(|(flag, on)| format!("`{}` is {on}", self.net.flags[flag].name));
            let when = match listed(values, "and") {
                values if values.is_empty() => "this edge is never on".to_owned(),
                values => format!("off when {values}"),
            };
            let (task, span, help) = match output {
                Some(link) => ("give output", link.edge.span, "give the output the same guard"),
                None => ("set a value", wired.node.span, "set it from a node that always fires"),
            };
            let name = &wired.node.name;
            let message =
                format!("`{name}` would have to {task} while its input `{}` is off", spec.name);
            let error = Diagnostic::error("input-off", message)
                .at(input.edge.span, when)
                .at(span, "needed all the same")
                .help(format!("{help}, or lead a second edge to the input for the other case"));
            return Err(wired.node.trace(error));
        }
        Ok(())
    }
}

fn decision(guard: Option<&Guard>) -> &Decision {
    static ALWAYS: Decision = Decision::Always(true);
    guard.map_or(&ALWAYS, Guard::decision)
}

fn intricate(link: &Link) -> Diagnostic {
    let span = link.edge.guard.as_ref().map_or(link.edge.span, |guard| guard.span);
    Diagnostic::error("too-large", "this guard is too intricate to analyse")
        .at(span, "")
        .help("let a node work out part of it, and make that a flag")
}
