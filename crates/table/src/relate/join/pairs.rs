//! Making the rows of a join.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tidemill_engine::{Error, Resources, Result, Term};

use super::How;
use super::right::On;
use crate::formula::plain_name;
use crate::relate::gather::{Members, Whole, picks, take, width};
use crate::relate::keys::{NONE, cast};
use crate::relate::lookup::Lookup;
use crate::relate::{at_once, each};
use crate::stack::widened;
use crate::{BATCH_ROWS, Column, Table};

/// The right table, ready to be joined to tables with the columns of one left table.
pub(super) struct Right {
    lookup: Lookup,
    rows: usize,
    /// The columns that it adds, under their new names.
    columns: Vec<Whole>,
    /// Each key that is a plain column on both sides: its place on the left, and its right values.
    shared: Vec<(usize, Column)>,
}

/// One join under way.
struct Join<'a> {
    resources: &'a Resources,
    right: &'a Right,
    schema: SchemaRef,
    keeps_left: bool,
    /// Whether each right row has found a match. It is empty unless the join is full.
    matched: Vec<AtomicBool>,
}

impl Right {
    pub fn new(
        resources: &Resources,
        on: &On,
        left: &Table,
        (right, keys): (&Table, &[Column]),
        suffix: &str,
    ) -> Result<Self> {
        let place = |table: &Table, term: &Term| table.place(plain_name(term)?).ok();
        let both = on.left.iter().zip(&on.right);
        let shared: Vec<(usize, usize)> =
            both.filter_map(|(one, other)| place(left, one).zip(place(right, other))).collect();
        let added = right.columns().enumerate().filter(|(at, _)| shared.iter().all(|s| s.1 != *at));
        let mut columns: Vec<Column> = added.map(|(_, column)| column).collect();
        let is_left = |name: &str| left.names().any(|own| own == name);
        for column in columns.iter_mut().filter(|column| is_left(&column.name)) {
            let name = format!("{}{suffix}", column.name);
            if is_left(&name) || right.names().any(|own| own == name) {
                let message = format!("both tables have `{}`, and `{name}` is taken", column.name);
                return Err(Error::coded("repeated-column", message).help("give another `suffix`"));
            }
            column.name = name;
        }
        let (lookup, columns) = at_once(
            resources,
            || Lookup::new(resources, keys),
            || Whole::all(resources, &columns),
        )?;
        Ok(Right {
            lookup,
            rows: right.rows(),
            columns,
            shared: shared.into_iter().map(|(left, at)| (left, right.column_at(at))).collect(),
        })
    }

    pub fn join(
        &self,
        resources: &Resources,
        left: &Table,
        keys: &[Column],
        how: How,
    ) -> Result<Table> {
        let mut fields: Vec<Field> = left.columns().map(|column| column.field()).collect();
        for (place, right) in self.shared.iter().filter(|_| how == How::Full) {
            let field = &mut fields[*place];
            let common = widened(field.data_type(), &right.data_type).ok_or_else(|| {
                let (name, one, other) = (field.name(), field.data_type(), &right.data_type);
                let message = format!("`{name}` cannot hold keys of both {one} and {other}");
                Error::coded("type-mismatch", message)
            })?;
            field.set_data_type(common);
        }
        let added = |whole: &Whole| Field::new(&whole.name, whole.values.data_type().clone(), true);
        fields.extend(self.columns.iter().map(added));
        let flags = if how == How::Full { self.rows } else { 0 };
        let _memory = resources.reserve(flags)?;
        let join = Join {
            resources,
            right: self,
            schema: Arc::new(Schema::new(fields)),
            keeps_left: how != How::Inner,
            matched: (0..flags).map(|_| AtomicBool::new(false)).collect(),
        };
        if let Some(members) = &self.lookup.members {
            join.refuse_explosion(members, keys)?;
        }
        let mut batches = each(resources, left.batches().iter().enumerate(), |(part, batch)| {
            let found = self.lookup.keys.find(keys, part)?;
            match &self.lookup.members {
                None => Ok(vec![join.one_to_one(batch, found)?]),
                Some(members) => join.one_to_many(batch, &found, members),
            }
        })?;
        batches.push(join.unmatched()?);
        Table::new(resources, join.schema, batches.into_iter().flatten())
    }
}

impl Join<'_> {
    /// Counts the pairs before making any, as keys that repeat on both sides multiply.
    fn refuse_explosion(&self, members: &Members, keys: &[Column]) -> Result<()> {
        let counts = each(self.resources, 0..keys[0].parts.len(), |part| {
            let found = self.right.lookup.keys.find(keys, part)?;
            Ok(found.into_iter().map(|key| members.of(key).len()).sum::<usize>())
        })?;
        let pairs = counts.into_iter().fold(0, usize::saturating_add);
        let row: usize = self.schema.fields().iter().map(|field| width(field.data_type())).sum();
        self.resources.reserve(pairs.saturating_mul(row.max(1))).map(drop).map_err(|error| {
            error
                .context(format!("the join has {pairs} pairs of rows"))
                .note("a key that repeats in both tables gives a row for every pair")
        })
    }

    /// Where no right key repeats, `found` holds rows.
    fn one_to_one(&self, left: &RecordBatch, mut found: Vec<u32>) -> Result<RecordBatch> {
        if self.keeps_left || !found.iter().fold(false, |any, &row| any | (row == NONE)) {
            return self.pair(left, None, found);
        }
        let (mut rows, mut count) = (vec![0; found.len()], 0);
        for row in 0..found.len() {
            (rows[count], found[count]) = (row as u32, found[row]);
            count += usize::from(found[row] != NONE);
        }
        rows.truncate(count);
        found.truncate(count);
        self.pair(left, Some(rows), found)
    }

    fn one_to_many(
        &self,
        left: &RecordBatch,
        found: &[u32],
        members: &Members,
    ) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut rows, mut matches) = (Vec::new(), Vec::new(), Vec::new());
        for (row, &key) in (0..).zip(found) {
            let own = if key == NONE && self.keeps_left { &[NONE] } else { members.of(key) };
            for &other in own {
                rows.push(row);
                matches.push(other);
                if rows.len() == BATCH_ROWS {
                    self.resources.keep_going()?;
                    let (rows, matches) = (std::mem::take(&mut rows), std::mem::take(&mut matches));
                    batches.push(self.pair(left, Some(rows), matches)?);
                }
            }
        }
        batches.push(self.pair(left, Some(rows), matches)?);
        Ok(batches)
    }

    /// Some `rows` of `left`, or all without a copy, each beside its match.
    fn pair(
        &self,
        left: &RecordBatch,
        rows: Option<Vec<u32>>,
        matches: Vec<u32>,
    ) -> Result<RecordBatch> {
        if !self.matched.is_empty() {
            let flags = matches.iter().filter_map(|&row| self.matched.get(row as usize));
            flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
        }
        let rows = rows.map(UInt32Array::from);
        let pick = |values| rows.as_ref().map_or(Ok(Arc::clone(values)), |rows| take(values, rows));
        self.batch(left.columns().iter().map(pick).collect::<Result<_>>()?, &picks(matches))
    }

    /// The right rows that found no match, with their keys in the columns of the left ones.
    fn unmatched(&self) -> Result<Vec<RecordBatch>> {
        let flags = (0..).zip(&self.matched).filter(|(_, flag)| !flag.load(Relaxed));
        let rows: Vec<u32> = flags.map(|(row, _)| row).collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let key =
            |(place, column): &(usize, Column)| Ok((*place, Whole::of(self.resources, column)?));
        let keys = self.right.shared.iter().map(key).collect::<Result<Vec<_>>>()?;
        each(self.resources, rows.chunks(BATCH_ROWS), |rows| {
            let rows = UInt32Array::from(rows.to_vec());
            let own = self.schema.fields().len() - self.right.columns.len();
            let mut left = vec![new_null_array(&DataType::Null, rows.len()); own];
            for (place, key) in &keys {
                left[*place] = take(&key.values, &rows)?;
            }
            self.batch(left, &rows)
        })
    }

    fn batch(&self, mut columns: Vec<ArrayRef>, matches: &UInt32Array) -> Result<RecordBatch> {
        for (values, field) in columns.iter_mut().zip(self.schema.fields()) {
            *values = match values.data_type() {
                same if same == field.data_type() => continue,
                DataType::Null => new_null_array(field.data_type(), values.len()),
                _ => cast(values, field.data_type()).map_err(|error| {
                    error.context(format!(
                        "the keys of both tables do not fit in `{}`",
                        field.name()
                    ))
                })?,
            };
        }
        for column in &self.right.columns {
            columns.push(take(&column.values, matches)?);
        }
        Table::batch(self.resources, &self.schema, columns, matches.len())
    }
}
