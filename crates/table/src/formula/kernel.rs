//! A stretch of plain arithmetic, as machine code.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use parking_lot::Mutex;
use tidemill_engine::{Error, Result, Scalar};
use tidemill_expr::{EvalError, Expr, ExprKind, Name, Number, Sort};
use tidemill_formula::{Circuit, Compiled, Failure, Frame, Member, Runner, Source, Target};

use super::arrays::{bytes, from_bytes, scalar_of, type_of, unpack};
use super::mistake;
use super::node::{Operands, Rows, both, place_of, slot};

/// The rows of one call. Their part of the result is cleared and then written while it is in the
/// first cache, so memory sees it only once.
const STRIP: usize = 1024;

/// The evaluator does so many rows in about the time that compiling takes.
const FEW_ROWS: usize = 256;

const MOST_KEPT: usize = 1024;

/// Code by its formula and types. Nodes that differ only in their columns' names share it, and so
/// do all chunks and all versions of a graph.
static KEPT: LazyLock<Mutex<HashMap<String, Arc<Code>>>> = LazyLock::new(Mutex::default);

/// A typed formula that has a value exactly where all its operands have.
pub(super) struct Kernel {
    typed: Expr,
    pub operands: Operands,
    pub result: Scalar,
    plain: Arc<Code>,
    /// The same within an `if` on one more operand, so that only some rows can fail.
    guarded: OnceLock<Arc<Code>>,
}

struct Code {
    compiled: Arc<Compiled>,
    /// How many rows it has been asked for.
    asked: AtomicUsize,
}

impl Kernel {
    /// The names in `typed` are the [slots](slot) of `operands`.
    pub fn new(typed: Expr, operands: Operands) -> Result<Self> {
        let scalars = scalars(&operands);
        let sort = |name: &str| Some(Sort::Of(scalars[place_of(name)?]));
        let (_, result) = typed.typed(&sort).map_err(|error| mistake(error.message, error.span))?;
        let plain = Code::of(&typed, &scalars, result);
        Ok(Kernel { typed, operands, result, plain, guarded: OnceLock::new() })
    }

    pub fn can_fail(&self) -> bool {
        self.plain.compiled.can_fail()
    }

    /// Its value in `rows`, of which only those that are `needed` can fail.
    pub fn run(&self, rows: &Rows<'_>, needed: Option<&BooleanBuffer>) -> Result<ArrayRef> {
        let (arrays, nulls) = self.operands.evaluate(rows, needed)?;
        let mut inputs: Vec<Buffer> = arrays.iter().map(|array| bytes(array)).collect();
        let guard = self.can_fail().then(|| both(needed, nulls.as_ref().map(NullBuffer::inner)));
        let code = match guard.flatten() {
            Some(guard) => {
                inputs.push(unpack(&guard));
                self.guarded.get_or_init(|| self.guard())
            }
            None => &self.plain,
        };
        let values = code.run(&inputs, rows.len, self.result);
        let values = values.map_err(|failure| self.blame(rows, &failure))?;
        if let Some(refusal) = code.compiled.refusal() {
            let message = format!("runs slowly, without machine code: {refusal}");
            rows.cx.warn("not-compiled", &message, "");
        }
        from_bytes(&type_of(self.result), rows.len, values, nulls)
    }

    fn guard(&self) -> Arc<Code> {
        let (mut scalars, span) = (scalars(&self.operands), self.typed.span);
        let guard = Expr::new(ExprKind::Name(slot(scalars.len())), span);
        let zero = Expr::new(ExprKind::Constant(Number::from_bits(self.result, 0).into()), span);
        scalars.push(Scalar::Bool);
        Code::of(
            &Expr::new(ExprKind::If(guard, self.typed.clone(), zero), span),
            &scalars,
            self.result,
        )
    }

    /// The code may be another node's, so the place of the fault comes from the own formula.
    fn blame(&self, rows: &Rows<'_>, failure: &Failure) -> Error {
        let own = tidemill_formula::evaluate(&self.typed, &failure.values).err();
        let error: &EvalError = own.as_ref().unwrap_or(&failure.error);
        let values = failure.values.iter().map(|(_, value)| value.to_string());
        let help = match error.message.contains("does not fit") {
            true => "cast to a wider type, or put `wrap(...)` or `saturate(...)` around it",
            false => "test for such values first, with `if`",
        };
        self.operands.blame(rows.first + failure.firing as usize, values, error).help(help)
    }
}

fn scalars(operands: &Operands) -> Vec<Scalar> {
    operands.nodes().map(|node| scalar_of(&node.data_type).expect("it is a number")).collect()
}

impl Code {
    fn of(typed: &Expr, inputs: &[Scalar], result: Scalar) -> Arc<Code> {
        let (key, mut kept) = (format!("{inputs:?} {typed}"), KEPT.lock());
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        let lower = || {
            let frame = |element| Frame { element, channels: 1, has_opacity: false };
            let names: Vec<(Name, _)> =
                (0..inputs.len()).map(|at| (slot(at), Source::Input(at))).collect();
            let member =
                Member { typed: typed.clone(), names, frame: frame(result), opacity: None };
            let inputs = inputs.iter().copied().map(frame).collect();
            let circuit =
                Circuit { inputs, members: vec![member], outputs: vec![0], ..Circuit::default() };
            Arc::new(Code {
                compiled: Arc::new(Compiled::new(circuit)),
                asked: AtomicUsize::new(0),
            })
        };
        Arc::clone(kept.entry(key).or_insert_with(lower))
    }

    fn run(&self, inputs: &[Buffer], rows: usize, result: Scalar) -> Result<Buffer, Box<Failure>> {
        let is_few = self.asked.fetch_add(rows, Ordering::Relaxed) + rows <= FEW_ROWS;
        let (strip, width) = (if is_few { 1 } else { STRIP }, result.bytes());
        let frames = &self.compiled.circuit().inputs;
        let mut words = Vec::<u64>::with_capacity((rows * width).div_ceil(8));
        let (mut runner, mut parts) = (None, Vec::with_capacity(inputs.len()));
        for first in (0..rows).step_by(strip) {
            let end = rows.min(first + strip);
            words.resize((end * width).div_ceil(8), 0);
            let target = &mut bytemuck::cast_slice_mut(&mut words)[first * width..];
            parts.clear();
            parts.extend(
                inputs.iter().zip(frames).map(|(all, frame)| &all[first * frame.element.bytes()..]),
            );
            // A new runner leaves a single row to the evaluator.
            runner.take_if(|_| is_few);
            let runner = runner.get_or_insert_with(|| Runner::new(Arc::clone(&self.compiled)));
            runner.run(first as u64, end - first, &parts, &mut [Target::Bytes(target)])?;
        }
        Ok(Buffer::from_vec(words).slice_with_length(0, rows * width))
    }
}
