//! Joins the masses of SyMBA's companion file to the frames of its `bin.dat`.

use std::ops::Range;

use tidemill_engine::{Error, Facts, Resources, Result};

use super::index::Cursor;
use super::{Options, Sheet, Simulation, Titles};
use crate::formats::{Format, Frame};
use crate::title::{CENTRAL_MASS, GRAVITY, MASS};

pub struct Masses {
    pub file: Simulation,
    name: String,
    /// The column of masses there.
    from: usize,
    /// The columns that it adds.
    to: [usize; 3],
}

impl Masses {
    pub fn open(
        resources: &Resources,
        file: &Facts,
        options: &Options,
        titles: &mut Titles,
    ) -> Result<Self> {
        let name = file.to_string();
        let options = Options { format: Some(Format::SymbaMass), names: None, ..*options };
        let file = Simulation::open(resources, file, None, &options);
        let file = file.map_err(|error| blame(&name, error))?;
        let from = file.schema.index_of(MASS).unwrap_or_default();
        let to = [MASS, CENTRAL_MASS, GRAVITY].map(|title| titles.real(title));
        Ok(Masses { file, name, from, to })
    }

    /// Adds the masses for some rows of `frame`, which is the one with this `number`, before the
    /// rows themselves. Both files get a frame at each time, so the numbers agree.
    pub fn add(
        &self,
        cursor: &mut Cursor,
        (number, frame): (u64, &Frame),
        rows: Range<usize>,
        sheet: &mut Sheet,
    ) -> Result<()> {
        let [mass, central_mass, gravity] = self.to;
        sheet.fill(gravity, 1.0, rows.len());
        let Some(run) = self.file.index.run_of_frame(number) else { return Ok(()) };
        let mut read = Sheet::new(&self.file.schema, rows.len() + 1);
        let mut find = || {
            let own = cursor.go(run, number - run.first_frame)?;
            let [t, other] = [own.t, frame.t].map(|t| t.unwrap_or_default() as f32);
            if (t, own.rows) != (other, frame.rows + 1) {
                return Err(Error::unreadable(format!(
                    "frame {number} has {} bodies at t = {t}, in place of {} at t = {other}",
                    own.rows,
                    frame.rows + 1
                )));
            }
            // The central body comes first.
            cursor.decode(0..1, &mut read)?;
            cursor.decode(rows.start + 1..rows.end + 1, &mut read)
        };
        find().map_err(|error| blame(&self.name, error))?;
        let masses = read.reals(self.from);
        sheet.fill(central_mass, masses[0], rows.len());
        sheet.reals(mass).extend_from_slice(&masses[1..]);
        Ok(())
    }
}

fn blame(name: &str, error: Error) -> Error {
    if !error.is_unreadable() {
        return error;
    }
    error.context(format!("in its masses, {name}")).help("`masses: false` reads it without them")
}
