//! `table.read` and `table.chunks`, which take the same arguments.

use std::sync::Arc;

use tidemill_engine::{
    Actor, Batch, Context, Extent, Outputs, Refinement, Result, Token, actor, choice,
};

use super::Files;
use super::chunks::Chunks;
use super::inputs::Inputs;
use super::options::{self, Missing, Names, Options, TextOptions};
use super::records::Description;
use crate::{Table, shape};

choice! {
    /// A decimal mark.
    pub(super) enum Decimal { Point = ".", Comma = "," }
}

choice! {
    /// A byte order.
    pub(super) enum ByteOrder { Little = "little", Big = "big" }
}

/// Declares an actor that hands the files and its other arguments to `$start`.
macro_rules! reader {
    ($(#[$($attribute:tt)*])* fn $name:ident => $start:ident) => {
        $(#[$($attribute)*])*
        #[expect(clippy::too_many_arguments)]
        fn $name(
            /// A file, a pattern, or `-` for standard input.
            #[param(structural)]
            path: Files,
            /// The columns to read, in this order; all if left out.
            columns: Option<Names>,
            /// The title of a column for each row's path. A pattern gives `"file"`; `""` is none.
            file: Option<Arc<str>>,
            /// What stands between cells of text. `" "` is any run of spaces and tabs.
            separator: Option<Arc<str>>,
            /// The decimal mark. The other may then stand between thousands.
            decimal: Option<Decimal>,
            /// Whether the first row of text holds the titles.
            header: Option<bool>,
            /// Lines to leave out at the start.
            #[param(default = 0)]
            skip: usize,
            /// Lines to leave out at the end, not counting blank ones.
            #[param(default = 0, max = 10000)]
            footer: usize,
            /// Names for all the columns of a text, in place of its titles.
            names: Option<Names>,
            /// Words and numbers that stand for a missing value, such as `[-99.99, "x"]`.
            missing: Option<Missing>,
            /// Columns to keep as text.
            text: Option<Names>,
            /// Columns to read as numbers. A cell that is none is then missing.
            numbers: Option<Names>,
            /// `"day-first"`, `"month-first"`, or a pattern such as `"%d.%m.%y %H:%M"`.
            dates: Option<Arc<str>>,
            /// What starts a line that is no row. `""` says that nothing does.
            comment: Option<Arc<str>>,
            /// Whether `"` puts quotes around a cell.
            #[param(default = true)]
            quotes: bool,
            /// The encoding of text that is not UTF-8, such as `"windows-1252"`.
            encoding: Option<Arc<str>>,
            /// The fields of a binary record, such as `"t: f64, id: i32, pad[4], v: f32[3]"`.
            fields: Option<Names>,
            /// The byte order of records.
            #[param(default = "little")]
            order: ByteOrder,
            /// The bytes before the first record.
            #[param(default = 0)]
            offset: u64,
            /// The bytes of the length that Fortran writes before and after each record: 4 or 8.
            #[param(default = 0)]
            markers: usize,
        ) -> Result<Actor> {
            let list = |names: Option<Names>| names.map(|names| names.0);
            let text = TextOptions {
                separator: separator.as_deref().map(options::separator).transpose()?,
                decimal: decimal.map(|mark| if mark == Decimal::Point { b'.' } else { b',' }),
                header,
                skip,
                footer,
                names: list(names),
                missing: missing.unwrap_or_default(),
                text: list(text).unwrap_or_default(),
                numbers: list(numbers).unwrap_or_default(),
                dates: dates.as_deref().map(options::dates).transpose()?,
                comment,
                quotes,
                encoding: encoding.as_deref().map(options::encoding).transpose()?,
            };
            let is_big = order == ByteOrder::Big;
            let records = fields.map(|it| Description::new(&it.0, is_big, offset, markers));
            if records.is_none() && (is_big || offset > 0 || markers > 0) {
                return Err(options::bad("`order`, `offset` and `markers` need `fields`"));
            }
            let records = records.transpose()?;
            let options = Options { columns: list(columns), file, text, records };
            Ok($start(Arc::new(Inputs::new(path, options))))
        }
    };
}

reader! {
    /// Reads a table from text, Parquet, Arrow IPC or binary records.
    ///
    /// The contents show the format, and for text its separator, titles and types. The files of a
    /// pattern become one table, with each row's path in the column `file`.
    #[actor("table.read", value, source, outputs(out), refine = gives_table)]
    fn read => whole
}

reader! {
    /// Streams a table that may be larger than memory, as chunks of rows.
    ///
    /// Together they are what `table.read` gives. Text is read twice, as all its rows decide the
    /// types of its columns.
    #[actor("table.chunks", source, outputs(out), refine = gives_chunks)]
    fn chunks => streamed
}

fn whole(inputs: Arc<Inputs>) -> Actor {
    let extent = inputs.files.as_one_value();
    let start = move || {
        let inputs = Arc::clone(&inputs);
        move |cx: &Context<'_>, _: &mut [Batch]| {
            Ok(Outputs::from([Batch::new(vec![inputs.whole(cx)?])]))
        }
    };
    Actor::new(start).extent(extent)
}

fn streamed(inputs: Arc<Inputs>) -> Actor {
    Actor::with_state(move || Chunks::new(Arc::clone(&inputs))).extent(Extent::Open)
}

fn gives_table(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = Table::token_type();
    Ok(())
}

fn gives_chunks(node: &mut Refinement<'_>) -> Result<()> {
    node.signature.outputs[0].ty = shape::CHUNK;
    Ok(())
}
