//! Puts tables one below the other, though their columns may differ.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringViewArray, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use tidemill_engine::{Error, Facts, Resources, Result};

use crate::{BATCH_ROWS, Column, Table};

/// The rows of all `tables`. Columns are matched by name and widened to one type, and one that a
/// table lacks is missing in its rows. Nothing is copied where the types agree.
pub fn stack(resources: &Resources, tables: &[Table]) -> Result<Table> {
    let mut columns = Columns::default();
    tables.iter().try_for_each(|table| columns.add(table.schema()))?;
    let schema = columns.schema();
    let mut batches = Vec::new();
    for table in tables {
        batches.extend(conformed(resources, table, &schema)?);
    }
    Table::new(resources, schema, batches)
}

/// `table` with a last column, `title`, that holds the path of the file as the user wrote it.
pub fn with_file(resources: &Resources, table: &Table, title: &str, file: &Facts) -> Result<Table> {
    if table.names().any(|name| name == title) {
        let message = format!("{file} has a column `{title}` of its own");
        return Err(Error::coded("repeated-column", message)
            .help("give the column of paths another title, as in `file: \"source\"`"));
    }
    let path = file.path.written.to_string_lossy();
    let one = StringViewArray::from_iter_values([&*path]);
    let views = vec![one.views()[0]; table.rows().min(BATCH_ROWS)];
    let paths: ArrayRef = Arc::new(StringViewArray::new(views.into(), one.into_parts().1, None));
    let parts = table.batches().iter().map(|batch| paths.slice(0, batch.num_rows())).collect();
    table.with(resources, [Column { name: title.into(), data_type: DataType::Utf8View, parts }])
}

/// The columns that hold the rows of several tables, in the order in which they first come.
#[derive(Default)]
pub struct Columns {
    fields: Vec<Field>,
    places: HashMap<String, usize>,
}

impl Columns {
    /// Makes room for the rows of one more table.
    pub fn add(&mut self, schema: &Schema) -> Result<()> {
        for field in schema.fields() {
            let (name, new) = (field.name(), field.data_type());
            let Some(&place) = self.places.get(name) else {
                self.places.insert(name.clone(), self.fields.len());
                self.fields.push(Field::new(name, new.clone(), true));
                continue;
            };
            let old = self.fields[place].data_type();
            let wide = widened(old, new).ok_or_else(|| {
                let [old, new] = [old, new].map(|ty| {
                    Column { name: String::new(), data_type: ty.clone(), parts: Vec::new() }.sort()
                });
                let message = format!("`{name}` holds {old} in one table and {new} in another");
                Error::coded("type-mismatch", message)
            })?;
            self.fields[place].set_data_type(wide);
        }
        Ok(())
    }

    /// Their names and types.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.fields.clone()))
    }
}

/// The type that holds the values of both, if there is one.
pub fn widened(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::{Date32, Date64, Duration, Float64, Int64, Null, Timestamp};
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        _ if a.is_integer() && b.is_integer() => {
            if a.is_signed_integer() == b.is_signed_integer() {
                std::cmp::max_by_key(a, b, |ty| ty.primitive_width()).clone()
            } else {
                Int64
            }
        }
        _ if a.is_numeric() && b.is_numeric() => Float64,
        (Date32 | Date64, Date32 | Date64) => Date64,
        (Date32 | Date64, time @ Timestamp(_, None))
        | (time @ Timestamp(_, None), Date32 | Date64) => time.clone(),
        (Timestamp(a, zone), Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Timestamp(*a.max(b), zone.clone())
        }
        (Duration(a), Duration(b)) => Duration(*a.max(b)),
        _ => return None,
    })
}

/// `table` with the columns of `schema`, to which its own must widen.
pub fn conform(resources: &Resources, table: &Table, schema: &SchemaRef) -> Result<Table> {
    Table::new(resources, Arc::clone(schema), conformed(resources, table, schema)?)
}

fn conformed(resources: &Resources, table: &Table, schema: &SchemaRef) -> Result<Vec<RecordBatch>> {
    if table.schema() == schema {
        return Ok(table.batches().to_vec());
    }
    let places: HashMap<&str, usize> = table.names().zip(0..).collect();
    let exact = CastOptions { safe: false, ..CastOptions::default() };
    let mut batches = table.batches().to_vec();
    resources.split(&mut batches, |batch| {
        let column = |field: &Arc<Field>| match places.get(field.name().as_str()) {
            Some(&place) => cast_with_options(batch.column(place), field.data_type(), &exact)
                .map_err(|error| Error::new(format!("cannot widen `{}`: {error}", field.name()))),
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        };
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        *batch = Table::batch(resources, schema, columns, batch.num_rows())?;
        Ok(())
    })?;
    Ok(batches)
}
