//! Gets the results of one unit: from memory, from another task, from disk, or by running it.

use tidemill_graph::Diagnostic;

use super::recall::{Identity, Recall};
use super::report::Origin;
use super::{Note, Site};
use crate::values::{Entry, Flight, Key, Lookup, Warning};
use crate::{Error, Resources, Result, Waker};

impl Recall<'_> {
    /// Returns a waker if another task is at it. A unit that is not found, and that it may not or
    /// cannot compute, is marked as missing.
    pub(super) fn obtain(
        &self,
        unit: usize,
        may_compute: bool,
        resources: &Resources,
    ) -> Result<Option<Waker>> {
        resources.keep_going()?;
        let standings = self.standings.lock();
        let has_inputs = may_compute && self.needs(unit).all(|need| standings[need].is_held);
        let is_spoiled = self.needs(unit).any(|need| standings[need].is_spoiled);
        let is_missing = standings[unit].is_missing;
        drop(standings);
        let key = match self.identities[unit] {
            Identity::Keyed(key) if !is_spoiled => Some(key),
            _ => None,
        };
        let mut flight = None;
        if let Some(key) = key {
            let found = match self.memo.look_up(key, resources) {
                Lookup::Found(entry) => Some(entry),
                Lookup::Running(waker) if self.may_wait(resources) => return Ok(Some(waker)),
                Lookup::Running(_) => None,
                Lookup::Vacant(ours) => {
                    flight = Some(ours);
                    (!is_missing).then(|| self.load(unit, key, resources)).flatten()
                }
            };
            if let Some(Entry { outputs, warnings }) = found {
                let outputs = outputs.into_iter().map(|token| vec![token]);
                self.values.extend(self.graph.values_of(unit).zip(outputs));
                let standing = &mut self.standings.lock()[unit];
                (standing.is_held, standing.warnings) = (true, warnings);
                standing.origin.get_or_insert(Origin::Cached);
                return Ok(None);
            }
        }
        if has_inputs {
            self.compute(unit, key, flight, resources)?;
        } else {
            self.standings.lock()[unit].is_missing = true;
        }
        Ok(None)
    }

    fn load(&self, unit: usize, key: Key, resources: &Resources) -> Option<Entry> {
        let loaded = self.memo.load(key, &self.run.registry, resources);
        let doing = "is computed again, as its entry in the cache cannot be read";
        let entry =
            loaded.map_err(|error| self.complain(unit, doing, &error, resources)).ok()??;
        self.memo.keep(key, &entry, resources);
        Some(entry)
    }

    fn compute(
        &self,
        unit: usize,
        key: Option<Key>,
        flight: Option<Flight<'_>>,
        resources: &Resources,
    ) -> Result<()> {
        let (graph, run) = (self.graph, self.run);
        let shared = flight.as_ref().map(|flight| Resources {
            cancel: resources.cancel.unless_wanted(&flight.interest),
            ..resources.clone()
        });
        let resources = shared.as_ref().unwrap_or(resources);
        graph.run_unit(run, resources, unit, self.values)?;

        let (mut is_spoiled, mut warnings) = (graph.is_live(unit) && key.is_some(), Vec::new());
        for (place, &node) in graph.wanted[unit].iter().enumerate() {
            let site = graph.site(run, node);
            for said in site.diagnostics() {
                is_spoiled |= said.is_error();
                let own = key.filter(|_| said.code != CACHE);
                warnings.extend(own.map(|key| Warning::of(said, site, (key, place))));
            }
            is_spoiled |= key.is_some() && self.has_changed_input(site, resources)?;
        }
        let mut standings = self.standings.lock();
        for need in self.needs(unit).map(|need| &standings[need]) {
            is_spoiled |= need.is_spoiled;
            for warning in need.warnings.iter().filter(|_| key.is_some()) {
                if !warnings.contains(warning) {
                    warnings.push(warning.clone());
                }
            }
        }
        let standing = &mut standings[unit];
        (standing.is_held, standing.origin) = (true, Some(Origin::Computed));
        (standing.is_spoiled, standing.warnings) = (is_spoiled, warnings.clone());
        drop(standings);

        let outputs = graph.values_of(unit).map(|output| self.values.only(output)).collect();
        if let (Some(key), Some(outputs), false) = (key, outputs, is_spoiled) {
            let entry = Entry { outputs, warnings };
            self.memo.keep(key, &entry, resources);
            if let Err(error) = self.memo.save(key, &entry, resources) {
                self.complain(unit, "is not kept in the cache", &error, resources);
            }
        }
        Ok(())
    }

    /// A result that was made of other bytes than its key says must not be kept under it.
    fn has_changed_input(&self, site: Site<'_>, resources: &Resources) -> Result<bool> {
        let mut files = self.graph.files_of(site.node).iter();
        let Some(changed) = files.find(|file| !file.still_holds(resources)) else {
            return Ok(false);
        };
        resources.keep_going()?;
        let message = format!("read `{}` while that was changing", changed.path.display());
        site.warn("input-changed", &message, "");
        Ok(true)
    }

    /// Trouble with the folder costs time and nothing else, so a run tells only of the first.
    fn complain(&self, unit: usize, doing: &str, error: &Error, resources: &Resources) {
        let is_plain = error.is_memory() || error.code() == "unstorable";
        if !is_plain && resources.keep_going().is_ok() && self.run.is_first_complaint() {
            let nodes = self.graph.wanted[unit].iter().map(|&node| self.graph.site(self.run, node));
            if let Some(site) = nodes.into_iter().find(Site::is_value) {
                let message = format!("`{}` {doing}: {error}", site.name());
                let warning = site.point(Diagnostic::warning(CACHE, message), String::new());
                site.note(Note::Problem(warning));
            }
        }
    }
}

/// The code of a warning that says nothing of the result.
const CACHE: &str = "cache";
