//! What is remembered of one unit.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use parking_lot::Mutex;
use tidemill_graph::Diagnostic;

use super::Key;
use crate::run::Site;
use crate::{Batch, Decoder, Encoder, Result};

#[derive(Clone)]
pub(crate) struct Entry {
    /// One token for each output of each of the unit's value nodes.
    pub(crate) outputs: Vec<Batch>,
    /// Its own, and those of all units upstream, as a run that finds it does not visit them.
    pub(crate) warnings: Vec<Warning>,
}

/// A node's warning, without the node's name and line.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Warning {
    /// The key of the node's unit, and its place there.
    pub(crate) node: (Key, usize),
    code: &'static str,
    /// Whether the node's name goes before the message.
    is_named: bool,
    message: String,
    label: String,
    notes: Vec<String>,
    help: String,
}

impl Warning {
    pub(crate) fn of(given: Diagnostic, site: Site<'_>, node: (Key, usize)) -> Self {
        let rest = given.message.strip_prefix(&format!("`{}`", site.name()));
        Warning {
            node,
            code: given.code,
            is_named: rest.is_some(),
            message: rest.unwrap_or(&given.message).to_owned(),
            label: given.labels.first().map(|label| label.text.clone()).unwrap_or_default(),
            notes: given.notes,
            help: given.help.unwrap_or_default().into(),
        }
    }

    /// The warning as this node would give it.
    pub(crate) fn at(&self, site: Site<'_>) -> Diagnostic {
        let name = if self.is_named { format!("`{}`", site.name()) } else { String::new() };
        let warning = Diagnostic {
            notes: self.notes.clone(),
            help: (!self.help.is_empty()).then(|| self.help.as_str().into()),
            ..Diagnostic::warning(self.code, name + &self.message)
        };
        site.point(warning, self.label.clone())
    }
}

impl Entry {
    /// The bytes that it holds and that are not counted already.
    pub(super) fn overhead(&self) -> usize {
        const PART: usize = 512;
        let tokens: usize = self.outputs.iter().map(Batch::bytes).sum();
        tokens + PART * (1 + self.outputs.len() + self.warnings.len())
    }

    pub(super) fn encode(&self, out: &mut Encoder<'_>) -> Result<()> {
        out.list(&self.outputs, Encoder::batch)?;
        out.list(&self.warnings, |out, warning| {
            let Warning { node: (key, place), code, is_named, message, label, notes, help } =
                warning;
            out.write_all(key.as_bytes())?;
            out.count(*place)?;
            out.text(code)?;
            out.number((*is_named).into())?;
            out.text(message)?;
            out.text(label)?;
            out.list(notes, |out, note| out.text(note))?;
            out.text(help)
        })
    }

    pub(super) fn decode(input: &mut Decoder<'_>) -> Result<Self> {
        let outputs = input.list(Decoder::batch)?;
        let warnings = input.list(|input| {
            let mut key = [0; blake3::OUT_LEN];
            input.read_exact(&mut key)?;
            Ok(Warning {
                node: (key.into(), input.count()?),
                code: intern(input.text()?),
                is_named: input.number()? != 0,
                message: input.text()?,
                label: input.text()?,
                notes: input.list(Decoder::text)?,
                help: input.text()?,
            })
        })?;
        Ok(Entry { outputs, warnings })
    }
}

/// Codes are few, and each is kept once.
fn intern(code: String) -> &'static str {
    static CODES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut codes = CODES.lock();
    let code = codes.get(&*code).copied().unwrap_or_else(|| code.leak());
    codes.insert(code);
    code
}
