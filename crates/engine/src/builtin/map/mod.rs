//! `map`: a formula as an actor.

mod formula;
mod images;
mod numbers;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use tidemill_expr::{Number, Scalar, Signal, Sort, Type};
use tidemill_formula::{Compiled, Runner};
use tidemill_graph::{
    Declaration, Fallback, Firing, Parameter, ParameterKind, PortSpec, Signature,
};

pub(crate) use self::formula::{Formula, Operand, frame};
pub(crate) use self::numbers::{apply, blame, fire, numbers_of, works_in_place};
use crate::{
    Actor, Array, Batch, Context, Definition, Error, Outputs, Refinement, Result, Setup, Tuning,
    Worker,
};

const DOCS: &str = "\
Works out a formula for each token, such as `map(x + 0.5 * y)`.

The formula's free names are the inputs, in the order in which they first appear. It works on
numbers, on signals channel by channel, and on images sample by sample, with opacity kept. A whole
number that overflows is an error, except within `wrap(...)` or `saturate(...)`.";

pub(super) fn definition() -> Definition {
    let parameters = vec![Parameter {
        name: "formula",
        docs: "What it gives, in terms of its inputs.",
        kind: ParameterKind::Formula,
        fallback: Fallback::Required,
        structural: false,
    }];
    let outputs = vec![PortSpec::new("out", Type::Any)];
    let signature = Signature { inputs: Vec::new(), outputs, firing: Firing::PerToken };
    Definition {
        declaration: Declaration { name: "map", docs: DOCS, parameters, signature },
        refine: Box::new(refine),
        create: Box::new(create),
    }
}

fn refine(node: &mut Refinement<'_>) -> Result<()> {
    let formula = Formula::of_map(node.arguments)?;
    let port = |name: &Arc<str>| PortSpec { by_rows: true, ..PortSpec::new(name, Type::Any) };
    node.signature.inputs = formula.ports.iter().map(port).collect();
    let types: Vec<&Type> = (0..formula.ports.len()).map(|input| node.input(input)).collect();
    let is_unfit =
        |ty: &Type| !matches!(ty, Type::Any | Type::Image { .. }) && ty.signal().is_none();
    if let Some(input) = types.iter().position(|ty| is_unfit(ty)) {
        return Err(unfit(&formula.ports[input], types[input]));
    }
    node.signature.outputs[0].ty = match types.iter().any(|ty| matches!(ty, Type::Image { .. })) {
        true => images::result_type(&formula, &types)?,
        false => result_type(&formula, &types)?,
    };
    Ok(())
}

/// An input that is not known yet counts as a literal, so that the types in a loop follow from
/// what enters it.
fn result_type(formula: &Formula, types: &[&Type]) -> Result<Type> {
    let assuming = |unknown: Sort| -> Result<Type> {
        let operand = |ty: &&Type| frame(ty).map_or(Operand::Number(unknown), Operand::Stream);
        let circuit = formula.circuit(&types.iter().map(operand).collect::<Vec<_>>())?;
        let frame = circuit.members[0].frame;
        Ok(Signal { channels: frame.channels as u16, ..Signal::of(frame.element) }.into())
    };
    match types.iter().filter(|ty| ***ty == Type::Any).count() {
        0 => assuming(Sort::Whole),
        unknown if unknown == types.len() => Ok(Type::Any),
        _ => Ok(assuming(Sort::Whole)
            .or_else(|_| assuming(Sort::Of(Scalar::Bool)))
            .unwrap_or(Type::Any)),
    }
}

fn unfit(port: &str, ty: &Type) -> Error {
    let message = format!("a formula works on numbers, signals and images, but `{port}` is `{ty}`");
    let error = Error::coded("type-mismatch", message);
    if let Type::List(_) = ty {
        error.help("`items(...)` streams the items of a list")
    } else {
        error
    }
}

fn create(setup: &Setup<'_>) -> Result<Actor> {
    let (wired, graph) = (setup.site.wired(), &setup.site.scope.wiring.graph);
    let formula = Formula::of_map(&wired.arguments)?;
    let values = formula.parameters.iter().filter_map(|name| Some(whole(graph.param(name)?.value)));
    let (values, expr): (Vec<Number>, _) = (values.collect(), formula.expr.clone());
    let shared = Arc::new(Shared { formula, forms: Mutex::default() });

    let inputs = wired.signature.inputs.iter();
    let known: Option<Vec<_>> = inputs.map(|port| frame(&port.ty).map(Operand::Stream)).collect();
    let known = known.map(|operands| shared.form(&operands, Formula::circuit)).transpose()?;
    let is_in_place = known.as_deref().is_some_and(works_in_place);
    let may_fail = known.as_deref().is_none_or(Compiled::can_fail);
    let actor = Actor::new(move || {
        let mut map = Map { shared: Arc::clone(&shared), values: values.clone(), runner: None };
        map.runner = known.clone().map(|form| map.start(form));
        map
    });
    let actor = Actor { may_fail, ..actor.ignores_position().formula(expr) };
    Ok(if is_in_place { actor.in_place() } else { actor })
}

/// An integer parameter as formulas see it.
pub(crate) fn whole(value: u64) -> Number {
    Number::whole(Scalar::I64, value.into())
}

/// What all workers of a node have in common.
struct Shared {
    formula: Formula,
    /// Its form for each set of types that has come so far. There may be several, since the types
    /// of images are known only when they are read.
    forms: Mutex<Vec<(Vec<Operand>, Arc<Compiled>)>>,
}

impl Shared {
    fn form(
        &self,
        operands: &[Operand],
        wire: impl FnOnce(&Formula, &[Operand]) -> Result<tidemill_formula::Circuit>,
    ) -> Result<Arc<Compiled>> {
        let mut forms = self.forms.lock();
        if let Some((_, form)) = forms.iter().find(|(known, _)| known == operands) {
            return Ok(Arc::clone(form));
        }
        let form = Arc::new(Compiled::new(wire(&self.formula, operands)?));
        forms.push((operands.to_vec(), Arc::clone(&form)));
        Ok(form)
    }
}

struct Map {
    shared: Arc<Shared>,
    /// Those of the formula's parameters.
    values: Vec<Number>,
    /// For the types of numbers that came last.
    runner: Option<Runner>,
}

impl Map {
    fn start(&self, form: Arc<Compiled>) -> Runner {
        let mut runner = Runner::new(form);
        runner.set(&self.values);
        runner
    }

    /// Makes sure of a runner for `inputs`, whose types the checker may not have known.
    fn adapt(&mut self, cx: &Context<'_>, inputs: &[Batch]) -> Result<&mut Runner> {
        let frames = inputs.iter().zip(&self.shared.formula.ports).map(|(batch, port)| {
            frame(&batch.token_type()).ok_or_else(|| unfit(port, &batch.token_type()))
        });
        let frames = frames.collect::<Result<SmallVec<[_; 8]>>>()?;
        if self.runner.as_ref().is_none_or(|runner| runner.compiled().circuit().inputs != *frames) {
            let operands: Vec<_> = frames.into_iter().map(Operand::Stream).collect();
            let form = self.shared.form(&operands, Formula::circuit)?;
            let (given, promised) =
                (form.circuit().members[0].frame, &cx.site.wired().signature.outputs[0].ty);
            if frame(promised).is_some_and(|promised| promised != given) {
                let message = format!(
                    "an input's type was not known before the run, and turns the result from `{promised}` to `{}`",
                    given.element
                );
                return Err(Error::coded("type-mismatch", message)
                    .help("cast the result, as in `f32(...)`"));
            }
            self.runner = Some(self.start(form));
        }
        Ok(self.runner.as_mut().expect("it has been started"))
    }
}

impl Worker for Map {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        if inputs.iter().any(|batch| batch.downcast::<Array>().is_some()) {
            let images =
                (0..cx.count()).map(|at| images::map(cx, &self.shared, &self.values, inputs, at));
            return Ok([Batch::new(images.collect::<Result<_>>()?)].into());
        }
        fire(self.adapt(cx, inputs)?, &[cx.site.node], cx, inputs)
    }

    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        for (value, name) in self.values.iter_mut().zip(&self.shared.formula.parameters) {
            *value = tuning.parameter(name).map_or(*value, whole);
        }
        self.runner.iter_mut().for_each(|runner| runner.set(&self.values));
        Ok(())
    }

    fn pass(&mut self, twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
        self.runner.as_mut().expect("its types were known").run_in_place(block);
        twins.iter_mut().for_each(|twin| twin.pass(&mut [], block));
    }
}
