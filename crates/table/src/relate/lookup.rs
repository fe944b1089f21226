//! Finding the rows of a table by their keys.

use arrow_schema::DataType;
use tidemill_engine::{Resources, Result};

use super::gather::{Members, countable};
use super::keys::{Keys, NONE, Numbering};
use crate::Column;

/// The distinct keys of a table. A missing key matches nothing.
pub(super) struct KeySet {
    numbering: Numbering,
    types: Vec<DataType>,
}

/// The same, and the rows that have each key.
pub(super) struct Lookup {
    pub keys: KeySet,
    /// `None` where no key is repeated, so that a key's number is its row.
    pub members: Option<Members>,
}

impl KeySet {
    pub fn new(resources: &Resources, columns: &[Column]) -> Result<Self> {
        let mut keys = KeySet::empty(columns);
        keys.numbering.add(resources, columns).map(|_| keys)
    }

    fn empty(columns: &[Column]) -> Self {
        let types = columns.iter().map(|column| column.data_type.clone()).collect();
        KeySet { numbering: Numbering::new(columns.len()), types }
    }

    /// For each row of one part of `columns`, the number of its key, or [`NONE`].
    pub fn find(&self, columns: &[Column], part: usize) -> Result<Vec<u32>> {
        let like = |(column, to): (&Column, _)| Keys::like(&column.parts[part], to);
        let keys = columns.iter().zip(&self.types).map(like).collect::<Result<Vec<_>>>()?;
        let mut numbers = self.numbering.find(&keys);
        keys.iter().for_each(|keys| keys.mark_missing(&mut numbers, NONE));
        Ok(numbers)
    }
}

impl Lookup {
    pub fn new(resources: &Resources, columns: &[Column]) -> Result<Self> {
        let rows = countable(columns[0].parts.iter().map(|part| part.len()).sum())? as usize;
        let mut keys = KeySet::empty(columns);
        let numbers = keys.numbering.add(resources, columns)?;
        let count = keys.numbering.len();
        let members = (count < rows).then(|| Members::new(resources, count, &numbers.numbers));
        Ok(Lookup { keys, members: members.transpose()? })
    }
}
