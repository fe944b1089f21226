//! Which rows are bodies of one system at one time.

use std::collections::HashMap;
use std::hash::Hash;

use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use tidemill_engine::{Context, Error, Result, Term};
use tidemill_table::{Column, Table, formula};

use super::has;
use crate::title::TIME;

const FILE: &str = "file";

pub struct Systems {
    /// For each row its system. They are numbered as they first come.
    pub of_row: Vec<usize>,
    /// For each system its first row.
    pub first_rows: Vec<usize>,
    /// The titles of the columns that tell them apart.
    pub keys: Vec<String>,
}

impl Systems {
    pub fn find(cx: &Context<'_>, table: &Table, by: Option<&Term>) -> Result<Self> {
        let keys: Vec<Column> = match by {
            Some(by) => formula::columns(cx, table, std::slice::from_ref(by))?,
            None => table.columns().filter(|own| [FILE, TIME].contains(&&*own.name)).collect(),
        };
        let mut of_row = vec![0; table.rows()];
        for key in &keys {
            cx.keep_going()?;
            if key.data_type == DataType::Utf8View {
                divide(&mut of_row, key.parts.iter().flat_map(|part| part.as_string_view()));
            } else {
                // Adding zero makes -0 the same as 0.
                let bits = |value: Option<f64>| value.map(|value| (value + 0.0).to_bits());
                divide(&mut of_row, key.reals()?.iter().flatten().map(bits));
            }
        }
        let mut first_rows = Vec::new();
        for (row, &system) in of_row.iter().enumerate() {
            if system == first_rows.len() {
                first_rows.push(row);
            }
        }
        let are_lone = table.rows() > 1 && first_rows.len() == table.rows();
        if are_lone && by.is_none() && has(table, FILE) {
            let help =
                "pass `by: t` if the files are bodies of one system, or else `by: [file, t]`";
            return Err(Error::coded("lone-bodies", "each file has one body at a time").help(help));
        }
        Ok(Systems { of_row, first_rows, keys: keys.into_iter().map(|key| key.name).collect() })
    }
}

/// Parts the rows of each group by one more key.
fn divide<K: Copy + Eq + Hash>(groups: &mut [usize], keys: impl Iterator<Item = K>) {
    let (mut numbers, mut last) = (HashMap::new(), None);
    for (group, key) in groups.iter_mut().zip(keys) {
        let (own, next) = ((*group, key), numbers.len());
        // The rows of a frame follow each other, so few are looked up.
        let known = last.filter(|(last, _)| *last == own).map(|(_, number)| number);
        *group = known.unwrap_or_else(|| *numbers.entry(own).or_insert(next));
        last = Some((own, *group));
    }
}
