//! The keys of two tables, and what is kept of the right one from firing to firing.

use arrow_schema::SchemaRef;
use tidemill_engine::{Context, Result, Term};
use tidemill_expr::Expr;

use crate::relate::keys::comparable;
use crate::{Column, Table, formula};

/// The keys of the left and of the right table, equally many.
#[derive(Clone)]
pub(super) struct On {
    pub left: Vec<Term>,
    pub right: Vec<Term>,
}

impl On {
    pub fn new(on: Term, right_on: Option<Term>) -> Self {
        On { left: formula::items(&on), right: formula::items(&right_on.unwrap_or(on)) }
    }

    pub fn left(&self, cx: &Context<'_>, table: &Table) -> Result<Vec<Column>> {
        columns(cx, table, &self.left, "in `left`")
    }

    /// The right keys, if they can match those on the `left`.
    pub fn right(&self, cx: &Context<'_>, table: &Table, left: &[Column]) -> Result<Vec<Column>> {
        let right = columns(cx, table, &self.right, "in `right`")?;
        left.iter().zip(&right).try_for_each(|(left, right)| comparable(left, right))?;
        Ok(right)
    }
}

fn columns(cx: &Context<'_>, table: &Table, terms: &[Term], side: &str) -> Result<Vec<Column>> {
    let column = |term| formula::column(cx, table, term).map_err(|error| error.context(side));
    terms.iter().map(column).collect()
}

/// Something made from the right table, which is made again only when it would differ.
pub(super) struct Remembered<T>(Option<(Occasion, T)>);

struct Occasion {
    right: Table,
    left: SchemaRef,
    formulas: Vec<Expr>,
}

impl<T> Default for Remembered<T> {
    fn default() -> Self {
        Remembered(None)
    }
}

impl<T> Remembered<T> {
    pub fn get(
        &mut self,
        cx: &Context<'_>,
        on: &On,
        (left, left_keys): (&Table, &[Column]),
        right: &Table,
        make: &dyn Fn(&Table, &[Column]) -> Result<T>,
    ) -> Result<&T> {
        let formulas = on.left.iter().chain(&on.right).map(|term| cx.formula(term));
        let formulas = formulas.collect::<Result<Vec<_>>>()?;
        let known = self.0.take().filter(|(then, _)| {
            // Clones of a table share their batches.
            std::ptr::eq(then.right.batches(), right.batches())
                && (then.right.schema(), &then.left) == (right.schema(), left.schema())
                && then.formulas == formulas
        });
        let known = match known {
            Some(known) => known,
            None => {
                let made = make(right, &on.right(cx, right, left_keys)?)?;
                (Occasion { right: right.clone(), left: left.schema().clone(), formulas }, made)
            }
        };
        Ok(&self.0.insert(known).1)
    }
}
