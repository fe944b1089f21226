//! `table.inside`.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use fearless_simd::{Level, dispatch};
use tidemill_engine::{
    Actor, Argument, Context, Error, Given, ParameterKind, Refinement, Result, Term, Value, actor,
};

use super::stepping;
use crate::{Table, formula, shape};

/// The points that are tried against all edges before the next are.
const STRIP: usize = 512;

/// Keeps the rows whose point lies in a polygon, as in `table.inside(a, e, [[2, 0], [3, 0], [3, 0.4]])`.
///
/// The outline may cross itself, and the even-odd rule then holds. A point on a left or lower edge is
/// inside, and one on a right or upper edge is not, so polygons that touch share no row. A row with
/// a coordinate that is missing or NaN is always dropped.
#[actor("table.inside", inputs(table = "A table, or chunks."), outputs(out), refine = refine)]
fn inside(
    /// The first coordinate: a column or a formula.
    x: Term,
    /// The second.
    y: Term,
    /// Three or more corners, each `[x, y]`. The last is joined to the first.
    polygon: Polygon,
    /// Whether to keep the points outside it instead.
    #[param(default = false)]
    outside: bool,
) -> Actor {
    stepping(false, move |cx, table, ()| {
        let (xs, ys) =
            (formula::column(cx, table, &x)?.reals()?, formula::column(cx, table, &y)?.reals()?);
        let mut batches: Vec<RecordBatch> = table.batches().to_vec();
        cx.split(batches.iter_mut().zip(xs.iter().zip(&ys)), |(batch, (xs, ys))| {
            let holds = polygon.holds(cx, xs.values(), ys.values())?;
            let is_point = |row| {
                xs.is_valid(row)
                    && ys.is_valid(row)
                    && !xs.value(row).is_nan()
                    && !ys.value(row).is_nan()
            };
            let rows = BooleanBuffer::collect_bool(holds.len(), |row| {
                (holds[row] != outside) & is_point(row)
            });
            formula::keep(cx, batch, &rows).map(|kept| *batch = kept)
        })?;
        Table::new(cx, Arc::clone(table.schema()), batches)
    })
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    node.constant("polygon").map(Polygon::of).transpose()?;
    shape::by_rows(node)?;
    formula::refuse_positions(node, &["x", "y"])
}

/// Its edges that are not level, each as its lower and its upper end.
#[derive(Clone)]
struct Polygon(Arc<[[[f64; 2]; 2]]>);

impl Polygon {
    fn of(value: &Value) -> Result<Self> {
        let corner = |value: &Value| match value {
            Value::List(pair) if pair.len() == 2 => Some([pair[0].as_real()?, pair[1].as_real()?]),
            _ => None,
        };
        let corners: Option<Vec<[f64; 2]>> = match value {
            Value::List(corners) if corners.len() >= 3 => corners.iter().map(corner).collect(),
            _ => None,
        };
        let corners = corners.ok_or_else(|| {
            Error::coded("bad-argument", "`polygon` must list three or more corners, each `[x, y]`")
        })?;
        let edges =
            corners.iter().zip(corners.iter().cycle().skip(1)).filter(|(a, b)| a[1] != b[1]);
        Ok(Polygon(edges.map(|(&a, &b)| if a[1] < b[1] { [a, b] } else { [b, a] }).collect()))
    }

    /// For each point, whether a ray to its right crosses the outline an odd number of times.
    fn holds(&self, cx: &Context<'_>, xs: &[f64], ys: &[f64]) -> Result<Vec<bool>> {
        let mut inside = Vec::with_capacity(xs.len());
        for (xs, ys) in xs.chunks(STRIP).zip(ys.chunks(STRIP)) {
            cx.keep_going()?;
            let mut crossings = [0u64; STRIP];
            dispatch!(Level::new(), _simd => {
                for &[[x0, y0], [x1, y1]] in self.0.iter() {
                    for ((count, &x), &y) in crossings.iter_mut().zip(xs).zip(ys) {
                        let is_left = (x - x0) * (y1 - y0) < (y - y0) * (x1 - x0);
                        *count += u64::from((y0 <= y) & (y < y1) & is_left);
                    }
                }
            });
            inside.extend(crossings[..xs.len()].iter().map(|count| count % 2 == 1));
        }
        Ok(inside)
    }
}

impl Argument for Polygon {
    fn kind() -> ParameterKind {
        ParameterKind::List(Box::new(Vec::<f64>::kind()))
    }

    fn read(given: Given<'_>) -> Result<Self> {
        Polygon::of(&given.value()?)
    }
}
