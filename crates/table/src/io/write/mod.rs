//! `table.write`.

mod binary;
mod csv;
mod format;
mod moment;

use std::io::{IsTerminal, Write, stdout};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use format::{Codec, Format, Request};
use tidemill_engine::{
    Actor, Argument, Batch, Context, Destination, Error, Given, GrowingFile, Outputs,
    ParameterKind, Pause, Progress, Refinement, Result, Setup, StreamDestination, Worker, actor,
};

use super::options;
use super::text::Separator;
use crate::{Table, shape, stack};

const APART: &str = "write a file for each table, with `{stem}` or `{index}` in the path";

/// Takes the next bytes of a file.
type Sink<'a> = &'a mut (dyn FnMut(&[u8]) -> Result<()> + Send);

/// Turns rows into the bytes of one file.
trait Encoder: Send {
    /// Encodes more rows, or else the end of the file.
    fn add(&mut self, cx: &Context<'_>, rows: Option<&Table>, sink: Sink<'_>) -> Result<()>;

    /// Whether it gives text, in which a column may change its type.
    fn is_text(&self) -> bool {
        false
    }
}

/// A path that is read as a [`Destination`] or a [`StreamDestination`], as the node needs.
struct Outlet;

impl Argument for Outlet {
    fn kind() -> ParameterKind {
        Destination::kind()
    }

    fn read(_: Given<'_>) -> Result<Self> {
        Ok(Outlet)
    }
}

/// Writes tables as CSV, TSV, Parquet or Arrow IPC, by the path's extension.
///
/// A path that inserts a fact, such as `{stem}`, gets a file for each table. Otherwise all tables
/// or chunks go to one file, one below the other. `-` is standard output.
#[actor("table.write", inputs(table = "Tables or chunks."), refine = check_format)]
fn write(
    setup: &Setup<'_>,
    /// Where to write, such as `"out/{stem}.parquet"`.
    _path: Outlet,
    /// The format, where the path does not show it. A path without an extension gets CSV.
    format: Option<Format>,
    /// How Parquet is compressed; `"snappy"` if left out.
    compression: Option<Codec>,
    /// What stands between cells of text, if not a comma in CSV or a tab in TSV.
    separator: Option<Arc<str>>,
    /// Whether text starts with a line of titles.
    #[param(default = true)]
    header: bool,
    /// Whether a cell that a spreadsheet would run, such as `=1+1`, gets an apostrophe before it.
    #[param(default = true)]
    escape: bool,
) -> Result<Actor> {
    let separator = match separator.as_deref().map(options::separator).transpose()? {
        Some(Separator::Byte(byte)) if byte.is_ascii_alphanumeric() || b".+-:".contains(&byte) => {
            return Err(options::bad(
                "`separator` cannot be a character that numbers or times have",
            ));
        }
        Some(Separator::Byte(byte)) => Some(byte),
        Some(Separator::Spaces) => Some(b' '),
        None => None,
    };
    let request = Request { format, compression, separator, header, escape };
    let growing = setup.argument::<StreamDestination>(0);
    let is_fixed = growing.as_ref().is_ok_and(|path| path.fixed().is_some());
    let is_chunked = shape::is_chunked(setup);
    if is_fixed || is_chunked {
        let destination = growing?;
        if let Some(path) = destination.fixed() {
            request.format(path)?;
            destination.claim(setup, path)?;
        }
        let start = move || Appender {
            destination: destination.clone(),
            request: request.clone(),
            is_chunked,
            open: None,
        };
        return Ok(Actor::with_state(start).may_end());
    }
    let destination: Destination = setup.argument(0)?;
    Ok(Actor::new(move || {
        let (destination, request) = (destination.clone(), request.clone());
        move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let table = &inputs[0].tokens::<Table>()?[0];
            let mut encoder = request.encoder(cx, &destination.path(cx)?, table.schema())?;
            destination.write(cx, |file| {
                let mut sink = |bytes: &[u8]| Ok(file.write_all(bytes)?);
                [Some(table), None].into_iter().try_for_each(|it| encoder.add(cx, it, &mut sink))
            })?;
            Ok(Outputs::default())
        }
    }))
}

fn check_format(node: &mut Refinement<'_>) -> Result<()> {
    shape::takes_chunks(node)?;
    match node.example_path("path", "a.csv") {
        Some(path) if !node.has("format") => Format::of(&path).map(drop),
        _ => Ok(()),
    }
}

/// Adds all that comes to one file, until the path changes.
struct Appender {
    destination: StreamDestination,
    request: Request,
    is_chunked: bool,
    open: Option<Open>,
}

struct Open {
    path: PathBuf,
    /// `None` for text on a terminal, where a binary stream may not go.
    file: Option<GrowingFile>,
    encoder: Box<dyn Encoder>,
    schema: SchemaRef,
}

impl Worker for Appender {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let path = self.destination.path(cx)?;
        if self.open.as_ref().is_some_and(|open| open.path != path) {
            self.close(cx)?;
        }
        for table in inputs[0].tokens::<Table>()? {
            let is_chunked = self.is_chunked;
            let open = self.opened(cx, &path, table.schema())?;
            // A whole table that does not fit costs only itself.
            let table = open.fitted(cx, table).map_err(|error| match error.code() {
                "type-mismatch" if !is_chunked => Error::unreadable(error).help(APART),
                _ => error,
            })?;
            open.add(cx, Some(&table))?;
        }
        let is_wanted = self.open.iter().flat_map(|open| &open.file).all(GrowingFile::is_wanted);
        let ended =
            Progress { fired: cx.count(), pause: Some(Pause::Ended), ..Progress::default() };
        Ok(if is_wanted { Outputs::default() } else { Outputs::default().after(ended) })
    }

    /// If no table came, the file is empty: an older one would pass for this run's result.
    fn finish(&mut self, cx: &Context<'_>) -> Result<Outputs> {
        if self.destination.fixed().is_some() && self.open.is_none() && !cx.has_met_hole() {
            self.opened(cx, &self.destination.path(cx)?, &Arc::new(Schema::empty()))?;
            cx.warn("no-table", "got no table, so its file is empty", "");
        }
        self.close(cx).map(|()| Outputs::default())
    }
}

impl Appender {
    /// The file, which starts with the columns of `schema` if it is not yet open.
    fn opened(&mut self, cx: &Context<'_>, path: &Path, schema: &SchemaRef) -> Result<&mut Open> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let encoder = self.request.encoder(cx, path, schema)?;
                let is_shown = encoder.is_text() && path == "-" && stdout().is_terminal();
                let file = (!is_shown).then(|| self.destination.create(cx, path)).transpose()?;
                Open { path: path.to_owned(), file, encoder, schema: Arc::clone(schema) }
            }
        };
        Ok(self.open.insert(open))
    }

    fn close(&mut self, cx: &Context<'_>) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        open.add(cx, None)?;
        open.file.iter_mut().try_for_each(|file| file.finish(cx))
    }
}

impl Open {
    fn add(&mut self, cx: &Context<'_>, rows: Option<&Table>) -> Result<()> {
        self.encoder.add(cx, rows, &mut |bytes| match &mut self.file {
            Some(file) => file.append(bytes),
            None => Ok(stdout().write_all(bytes)?),
        })
    }

    /// `table` with the columns that the first table gave the file.
    fn fitted(&self, cx: &Context<'_>, table: &Table) -> Result<Table> {
        if table.schema() == &self.schema {
            return Ok(table.clone());
        }
        let mut columns = stack::Columns::default();
        columns.add(&self.schema)?;
        columns.add(table.schema()).map_err(|error| error.help(APART))?;
        for (place, wide) in columns.schema().fields().iter().enumerate() {
            let fault = match self.schema.fields().get(place) {
                None => "is not in",
                Some(_) if self.encoder.is_text() => continue,
                Some(own) if own.data_type() == wide.data_type() => continue,
                Some(_) => "has a narrower type in",
            };
            let (name, path) = (wide.name(), self.path.display());
            let message = format!("`{name}` {fault} the first table that went to `{path}`");
            return Err(Error::coded("type-mismatch", message).help(APART));
        }
        stack::conform(cx, table, &columns.schema())
    }
}
