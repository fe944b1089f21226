//! Makes one table of all the files that a reading node names.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parking_lot::Mutex;
use tidemill_engine::{Context, Error, Result};

use super::Files;
use super::open::open;
use super::options::Options;
use super::ordered::gathered;
use super::reader::{Reader, Wanted, Warning};
use super::source::Source;
use crate::{Table, stack};

pub(super) struct Inputs {
    pub files: Files,
    options: Options,
    /// What came from pipes, for a firing that is done again with more memory.
    pipes: Mutex<Vec<(usize, Source)>>,
}

impl Inputs {
    pub fn new(files: Files, options: Options) -> Self {
        Inputs { files, options, pipes: Mutex::default() }
    }

    pub fn whole(&self, cx: &Context<'_>) -> Result<Table> {
        let (tables, schema) = self.survey(cx, |mut reader| {
            let table = reader.whole(cx)?;
            Ok((Arc::clone(table.schema()), reader.warnings()?, table))
        })?;
        let tables = tables.iter().enumerate().map(|(at, it)| self.fitted(cx, at, it, &schema));
        stack::stack(cx, &tables.collect::<Result<Vec<_>>>()?)
    }

    /// A reader for each file, and the columns of their table.
    pub fn readers(&self, cx: &Context<'_>) -> Result<(Vec<Box<dyn Reader>>, SchemaRef)> {
        self.survey(cx, |mut reader| Ok((reader.schema(cx)?, reader.warnings()?, reader)))
    }

    /// Rows of one file, with the columns of the whole table.
    pub fn fitted(
        &self,
        cx: &Context<'_>,
        file: usize,
        rows: &Table,
        schema: &SchemaRef,
    ) -> Result<Table> {
        match self.title() {
            Some(title) => {
                stack::conform(cx, &stack::with_file(cx, rows, title, &self.files[file])?, schema)
            }
            None => stack::conform(cx, rows, schema),
        }
    }

    /// Names the file in an error, unless the engine will.
    pub fn blame(&self, cx: &Context<'_>, file: usize, error: Error) -> Error {
        if cx.facts().is_some() {
            error
        } else {
            error.context(format!("cannot read {}", self.files[file]))
        }
    }

    fn title(&self) -> Option<&str> {
        self.files.title(self.options.file.as_deref())
    }

    /// Has `look` find the columns of each file, and gives what else it found.
    fn survey<T: Send>(
        &self,
        cx: &Context<'_>,
        look: impl Fn(Box<dyn Reader>) -> Result<(SchemaRef, Vec<Warning>, T)> + Sync,
    ) -> Result<(Vec<T>, SchemaRef)> {
        let wanted = Wanted::new(self.options.columns.as_deref());
        let one = |at: usize| {
            let (reader, source) =
                open(cx, &self.files[at], self.source(cx, at)?, &self.options, &wanted)?;
            if self.files.len() == 1 {
                self.check_names(&wanted)?;
            }
            look(reader).inspect(|_| source.rest())
        };
        let found =
            gathered(cx, self.files.len(), |at| one(at).map_err(|it| self.blame(cx, at, it)))?;
        self.check_names(&wanted)?;
        let (mut schemas, mut warnings, mut rest) = (Vec::new(), Vec::new(), Vec::new());
        for (at, (schema, own, more)) in found.into_iter().enumerate() {
            schemas.push(schema);
            warnings.extend(own.into_iter().map(|warning| (at, warning)));
            rest.push(more);
        }
        self.report(cx, warnings);
        Ok((rest, self.merged(cx, &schemas)?))
    }

    fn source(&self, cx: &Context<'_>, file: usize) -> Result<Source> {
        if let Some((_, kept)) = self.pipes.lock().iter().find(|(at, _)| *at == file) {
            return Ok(kept.clone());
        }
        let source = Source::open(cx, &self.files[file])?;
        self.pipes.lock().extend(source.is_pipe().then(|| (file, source.clone())));
        Ok(source)
    }

    fn check_names(&self, wanted: &Wanted) -> Result<()> {
        let Options { columns, text, .. } = &self.options;
        let mut names = columns.iter().flatten().chain(&text.text).chain(&text.numbers);
        names.try_for_each(
            |name| if Some(&**name) == self.title() { Ok(()) } else { wanted.check(name) },
        )
    }

    fn merged(&self, cx: &Context<'_>, schemas: &[SchemaRef]) -> Result<SchemaRef> {
        let mut columns = stack::Columns::default();
        for (at, schema) in schemas.iter().enumerate() {
            columns.add(schema).map_err(|error| {
                let help =
                    "for text files, give the column one type with `text`, `numbers` or `dates`";
                self.blame(cx, at, Error::unreadable(error).help(help))
            })?;
        }
        let all = columns.schema();
        let named = |name: &str| all.fields().iter().find(|field| field.name() == name).cloned();
        let mut fields: Vec<_> = match &self.options.columns {
            Some(names) => names.iter().filter_map(|name| named(name)).collect(),
            None => all.fields().to_vec(),
        };
        let others = schemas.iter().zip(&*self.files).filter(|(own, _)| **own != all);
        let mut absent = others.filter_map(|(own, file)| {
            Some((fields.iter().find(|it| own.column_with_name(it.name()).is_none())?.name(), file))
        });
        if let Some((name, file)) = absent.next() {
            let message = format!("{file} has no column `{name}`, which is missing in its rows");
            cx.warn("absent-column", &message, "if only the titles differ, give `names`");
        }
        if let Some(title) = self.title().filter(|title| named(title).is_none()) {
            fields.push(Arc::new(Field::new(title, DataType::Utf8View, true)));
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// A node has one warning of each kind, so that names the first few cases.
    fn report(&self, cx: &Context<'_>, mut warnings: Vec<(usize, Warning)>) {
        const SHOWN: usize = 3;
        warnings.sort_by_key(|(_, warning)| warning.code);
        for alike in warnings.chunk_by(|(_, one), (_, next)| one.code == next.code) {
            let mut message = String::new();
            for (at, (file, warning)) in alike.iter().take(SHOWN).enumerate() {
                message += if at > 0 { "; " } else { "" };
                if at == 0 || alike[at - 1].0 != *file {
                    message += &format!("in {}, ", self.files[*file]);
                }
                message += &warning.message;
            }
            if alike.len() > SHOWN {
                message += &format!("; and {} more like it", alike.len() - SHOWN);
            }
            cx.warn(alike[0].1.code, &message, &alike[0].1.help);
        }
    }
}
