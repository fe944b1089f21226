//! Dates and times in formulas. One without a time zone counts as UTC.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Date32Array, Int64Array, Time64NanosecondArray};
use arrow_cast::parse::{string_to_datetime, string_to_time_nanoseconds};
use arrow_schema::DataType::{self, Date32, Date64, Duration, Time32, Time64, Timestamp};
use arrow_schema::TimeUnit::{self, Microsecond, Millisecond, Nanosecond, Second};
use chrono::Utc;
use tidemill_engine::{Error, Result, Value};
use tidemill_expr::{BinaryOp, Expr, ExprKind};

use super::node::{Form, Node};
use super::plan::{Part, Planner};

const SECONDS_IN_DAY: i64 = 86_400;

/// Whether it is a date, with or without a time of day.
pub(super) fn is_instant(data_type: &DataType) -> bool {
    instant_unit(data_type).is_some()
}

fn instant_unit(data_type: &DataType) -> Option<TimeUnit> {
    match data_type {
        Date32 => Some(Second),
        Date64 => Some(Millisecond),
        Timestamp(unit, _) => Some(*unit),
        _ => None,
    }
}

fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        Second => 1,
        Millisecond => 1_000,
        Microsecond => 1_000_000,
        Nanosecond => 1_000_000_000,
    }
}

/// The type that holds the values of two different ones.
pub(super) fn common(one: &DataType, other: &DataType) -> Option<DataType> {
    match (one, other) {
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => Some(Time64(Nanosecond)),
        (Duration(one), Duration(other)) => Some(Duration(*one.max(other))),
        _ => Some(Timestamp(instant_unit(one)?.max(instant_unit(other)?), None)),
    }
}

/// `node` as a date or time, if it is constant text that meets one.
pub(super) fn read_as(node: Node, meets: &DataType) -> Result<Node> {
    let text = match &node.form {
        Form::Constant(one) if node.data_type == DataType::Utf8View => {
            one.as_string_view().value(0)
        }
        _ => return Ok(node),
    };
    let refusal = |what: &str, example: &str| {
        Error::coded("bad-formula", format!("{text:?} is no {what}"))
            .help(format!("write it as in {example}"))
    };
    if let Time32(_) | Time64(_) = meets {
        let time =
            string_to_time_nanoseconds(text).map_err(|_| refusal("time of day", "\"18:30:00\""))?;
        return Ok(Node::constant(Arc::new(Time64NanosecondArray::from(vec![time]))));
    }
    let Some(least) = instant_unit(meets) else { return Ok(node) };
    let unfit = || refusal("date or time", "\"2024-02-29\" or \"2024-02-29T18:30:00\"");
    let instant = string_to_datetime(&Utc, text).map_err(|_| unfit())?;
    let (seconds, nanos) = (instant.timestamp(), i64::from(instant.timestamp_subsec_nanos()));
    if *meets == Date32 && nanos == 0 && seconds % SECONDS_IN_DAY == 0 {
        return Ok(Node::constant(Arc::new(Date32Array::from(vec![
            (seconds / SECONDS_IN_DAY) as i32,
        ]))));
    }
    let tick = |unit| per_second(Nanosecond) / per_second(unit);
    let holds = |&unit: &TimeUnit| unit >= least && nanos % tick(unit) == 0;
    let unit = [Second, Millisecond, Microsecond].into_iter().find(holds).unwrap_or(Nanosecond);
    let ticks = seconds
        .checked_mul(per_second(unit))
        .and_then(|whole| whole.checked_add(nanos / tick(unit)));
    let ticks = ticks.ok_or_else(|| {
        Error::coded("bad-formula", format!("{text:?} is out of range for times in nanoseconds"))
    })?;
    let zone = if let Timestamp(_, zone) = meets { zone.clone() } else { None };
    Node::constant(Arc::new(Int64Array::from(vec![ticks]))).cast(&Timestamp(unit, zone))
}

impl Planner<'_> {
    /// `expr`, which takes one instant from another of its type: days for dates, and else seconds.
    pub fn difference(&mut self, expr: &Expr, sides: [Node; 2]) -> Result<Part> {
        let unit = instant_unit(&sides[0].data_type).filter(|_| sides[0].data_type != Date32);
        let counts = sides.into_iter().map(|side| side.cast(&DataType::Int64).map(Part::Node));
        let ticks = expr.with_children(self.numbers(expr, counts.collect::<Result<_>>()?)?);
        let Some(unit) = unit else { return Ok(Part::Numbers(ticks)) };
        let seconds =
            ExprKind::Binary(BinaryOp::Divide, ticks, Value::Int(per_second(unit)).into());
        Ok(Part::Numbers(Expr::new(seconds, expr.span)))
    }
}
