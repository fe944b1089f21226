//! From a node's arguments to the Rust values that its actor takes.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use tidemill_expr::{Expr, ExprKind, FilePath, Name, Type, Value};
use tidemill_graph::{Bound, Fallback, Parameter, ParameterKind, Signature, Template};

use crate::files::Reads;
use crate::run::{Site, Values};
use crate::token::token_of;
use crate::{Batch, Destination, Error, Rate, Resources, Result};

/// A type that an actor's parameter can have.
pub trait Argument: Sized + Send + Sync + 'static {
    /// Whether it may be left out even without a default.
    const OPTIONAL: bool = false;

    /// What the checker admits.
    fn kind() -> ParameterKind;

    /// Converts what the checker admitted.
    fn read(given: Given<'_>) -> Result<Self>;

    /// Converts a new value during the run, if the type allows for that.
    fn from_value(_value: Value) -> Option<Self> {
        None
    }
}

/// A node whose actor is being made.
pub struct Setup<'a> {
    pub(crate) site: Site<'a>,
    pub(crate) resources: &'a Resources,
    pub(crate) parameters: &'a [Parameter],
    pub(crate) values: &'a Values,
    pub(crate) reads: &'a Reads<'a>,
    /// The files that the node will write, for the engine to claim before the run.
    pub(crate) destinations: RefCell<Vec<Destination>>,
}

impl Setup<'_> {
    /// The argument of the parameter at this place.
    pub fn argument<T: Argument>(&self, place: usize) -> Result<T> {
        let bound = &self.site.wired().arguments.0[place];
        T::read(Given { setup: self, parameter: &self.parameters[place], bound })
    }

    /// The arguments that name integer parameters which may change, each with its place.
    pub(crate) fn varying(&self) -> Result<Vec<(usize, Closure)>> {
        let wired = self.site.wired();
        let open = |(place, expr): (usize, &Expr)| {
            let (parameter, bound) = (&self.parameters[place], &wired.arguments.0[place]);
            let closure = Given { setup: self, parameter, bound }.closure()?;
            Ok((place, Closure { expr: expr.clone(), ..closure }))
        };
        wired.varying().map(open).collect()
    }

    /// The node's ports, with the types that reach them.
    pub fn signature(&self) -> &Signature {
        &self.site.wired().signature
    }

    /// The run's threads and memory.
    pub fn resources(&self) -> &Resources {
        self.resources
    }

    /// As [`Context::warn`](crate::Context::warn).
    pub fn warn(&self, code: &'static str, message: &str, help: &str) {
        self.site.warn(code, message, help);
    }

    /// As [`Context::report`](crate::Context::report).
    pub fn report(&self, error: Error) {
        self.site.report(error);
    }
}

/// The arguments of a node that change from one iteration to the next, as they are now.
pub struct Tuning<'a> {
    /// Each with the place of its parameter. A formula is not among them.
    pub(crate) arguments: &'a [(usize, Closure)],
    pub(crate) parameters: &'a dyn Fn(&str) -> Option<u64>,
}

impl Tuning<'_> {
    /// The argument of the parameter at this place, if it is one that changes.
    pub fn argument<T: Argument>(&self, place: usize) -> Result<Option<T>> {
        let Some((_, closure)) = self.arguments.iter().find(|(at, _)| *at == place) else {
            return Ok(None);
        };
        let value =
            closure.evaluate(&|name| self.parameter(name)?.try_into().ok().map(Value::Int))?;
        T::from_value(value).map(Some).ok_or_else(|| self.refusal())
    }

    /// Fails if any argument changes but those at `places`.
    pub fn only(&self, places: &[usize]) -> Result<()> {
        match self.arguments.iter().find(|(at, _)| !places.contains(at)) {
            Some((_, closure)) => Err(fixed(&format!("`{}`", closure.parameter.name))),
            None => Ok(()),
        }
    }

    /// The value of an integer parameter that the node's arguments name, if it changes.
    pub fn parameter(&self, name: &str) -> Option<u64> {
        (self.parameters)(name)
    }

    pub(super) fn refusal(&self) -> Error {
        self.only(&[]).err().unwrap_or_else(|| fixed("its argument"))
    }
}

fn fixed(what: &str) -> Error {
    bad(format!("{what} cannot change while the graph runs"))
        .help("pass a constant, or a parameter that nothing sets")
}

/// One argument of a node.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub(crate) setup: &'a Setup<'a>,
    parameter: &'a Parameter,
    pub(super) bound: &'a Bound,
}

/// An expression with the values of the nodes that it names.
#[derive(Clone)]
pub(crate) struct Closure {
    pub(crate) expr: Expr,
    base: Arc<Path>,
    known: Vec<(Name, Value)>,
    parameter: Parameter,
}

impl Closure {
    pub(crate) fn is_formula(&self) -> bool {
        use ParameterKind::*;
        matches!(self.parameter.kind, Formula | Term | Terms)
    }

    /// Its free names that are no nodes.
    pub(crate) fn open_names(&self) -> impl Iterator<Item = Name> {
        let names = self.expr.free_names().into_iter().map(|(name, _)| name);
        names.filter(|name| self.known.iter().all(|(known, _)| known != name))
    }

    /// Its value, given its other free names, if the parameter admits that.
    pub(crate) fn evaluate(&self, other: &dyn Fn(&str) -> Option<Value>) -> Result<Value> {
        let known = |name: &str| self.known.iter().find(|(known, _)| **known == *name);
        let lookup =
            |name: &str| known(name).map(|(_, value)| value.clone()).or_else(|| other(name));
        let Parameter { name, kind, .. } = &self.parameter;
        let value = self.expr.evaluate(&lookup);
        let value = value.map_err(|error| bad(format!("in `{name}`: {}", error.message)))?;
        kind.admit(value, &self.base).map_err(|reason| bad(format!("`{name}` {reason}")))
    }
}

impl Given<'_> {
    /// Its value, which the parameter's kind admits.
    pub fn value(&self) -> Result<Value> {
        match self.bound {
            Bound::Constant(value) => Ok(value.clone()),
            _ => self.closure()?.evaluate(&|_| None),
        }
    }

    pub(crate) fn path(&self) -> Result<FilePath> {
        self.convert(|value| if let Value::Path(path) = value { Some(path) } else { None })
    }

    pub(crate) fn closure(&self) -> Result<Closure> {
        let parameter = self.parameter.clone();
        let (expr, base, values) = match self.bound {
            Bound::Constant(value) => (value.clone().into(), Path::new("").into(), &[][..]),
            Bound::Open { expr, base, values, .. } => (expr.clone(), Arc::clone(base), &values[..]),
            Bound::Terms(terms) => (terms[0].expr.clone(), Path::new("").into(), &[][..]),
            Bound::Absent | Bound::Graph(_) => return Err(self.mismatch()),
        };
        let read = |(name, node, output): &(Name, usize, usize)| {
            let value = self.setup.values.get(*node, *output).value(0);
            let reason = || bad(format!("`{name}` is no number, text or list of those"));
            Ok((name.clone(), value.ok_or_else(reason)?))
        };
        Ok(Closure {
            expr,
            base,
            known: values.iter().map(read).collect::<Result<_>>()?,
            parameter,
        })
    }

    /// Its value through `convert`, which fails only if the type's `kind` is too wide.
    pub fn convert<T>(&self, convert: impl FnOnce(Value) -> Option<T>) -> Result<T> {
        convert(self.value()?).ok_or_else(|| self.mismatch())
    }

    pub(super) fn mismatch(&self) -> Error {
        bad(format!("`{}` must be {}", self.parameter.name, self.parameter.kind))
    }
}

fn bad(message: String) -> Error {
    Error::coded("bad-argument", message)
}

macro_rules! arguments {
    ($($rust:ty: $kind:expr, $convert:expr;)*) => {
        $(impl Argument for $rust {
            fn kind() -> ParameterKind {
                $kind
            }

            fn read(given: Given<'_>) -> Result<Self> {
                given.convert(Self::from_value)
            }

            fn from_value(value: Value) -> Option<Self> {
                let convert: fn(Value) -> Option<Self> = $convert;
                convert(value)
            }
        })*
    };
}

arguments! {
    bool: ParameterKind::Bool, |value| Some(value == Value::Bool(true));
    u8: ParameterKind::Integer(0, u8::MAX.into()), whole;
    u32: ParameterKind::Integer(0, u32::MAX.into()), whole;
    u64: ParameterKind::Integer(0, i64::MAX), whole;
    usize: ParameterKind::Integer(0, i64::MAX), whole;
    i64: ParameterKind::Integer(i64::MIN, i64::MAX), whole;
    f32: f64::kind(), |value| value.as_real().map(|real| real as f32);
    f64: ParameterKind::Real(f64::NEG_INFINITY, f64::INFINITY), |value| value.as_real();
    Arc<str>: ParameterKind::Text, |value| if let Value::Text(text) = value { Some(text) } else { None };
}

fn whole<T: TryFrom<i64>>(value: Value) -> Option<T> {
    if let Value::Int(whole) = value { whole.try_into().ok() } else { None }
}

impl<T: Argument> Argument for Option<T> {
    const OPTIONAL: bool = true;

    fn kind() -> ParameterKind {
        T::kind()
    }

    fn read(given: Given<'_>) -> Result<Self> {
        if matches!(given.bound, Bound::Absent) { Ok(None) } else { T::read(given).map(Some) }
    }

    fn from_value(value: Value) -> Option<Self> {
        T::from_value(value).map(Some)
    }
}

impl<T: Argument> Argument for Vec<T> {
    fn kind() -> ParameterKind {
        ParameterKind::List(Box::new(T::kind()))
    }

    fn read(given: Given<'_>) -> Result<Self> {
        given.convert(|value| match value {
            Value::List(items) => items.iter().cloned().map(T::from_value).collect(),
            _ => None,
        })
    }
}

/// Any constant or value node, as one token.
impl Argument for Batch {
    fn kind() -> ParameterKind {
        ParameterKind::Any
    }

    fn read(given: Given<'_>) -> Result<Self> {
        if let Bound::Open { expr, values, .. } = given.bound
            && let (ExprKind::Name(_), [(_, node, output)]) = (&*expr.kind, &values[..])
        {
            return Ok(given.setup.values.get(*node, *output));
        }
        token_of(&given.value()?, &Type::Any)
    }
}

impl Argument for Arc<dyn Template> {
    fn kind() -> ParameterKind {
        ParameterKind::Graph
    }

    fn read(given: Given<'_>) -> Result<Self> {
        if let Bound::Graph(graph) = given.bound {
            Ok(Arc::clone(graph))
        } else {
            Err(given.mismatch())
        }
    }
}

/// Declares an enum that a parameter takes as one of several words.
///
/// ```
/// tidemill_engine::choice! {
///     /// Which way to mirror.
///     pub enum Axis { Across = "across", Down = "down" }
/// }
/// assert_eq!(Axis::from_word("down"), Some(Axis::Down));
/// ```
#[macro_export]
macro_rules! choice {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        $vis enum $name {
            $(#[doc = concat!("`\"", $word, "\"`")] $variant),+
        }

        impl $name {
            /// The choice that a word names.
            $vis fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl $crate::Argument for $name {
            fn kind() -> $crate::ParameterKind {
                $crate::ParameterKind::Choice(&[$($word),+])
            }

            fn read(given: $crate::Given<'_>) -> $crate::Result<Self> {
                given.convert(|value| match value {
                    $crate::Value::Text(word) => Self::from_word(&word),
                    _ => None,
                })
            }
        }
    };
}

/// A Rust literal in `#[param(...)]`.
pub trait Literal {
    /// The same in a graph.
    fn value(self) -> Value;
}

impl Literal for bool {
    fn value(self) -> Value {
        Value::Bool(self)
    }
}

impl Literal for i64 {
    fn value(self) -> Value {
        Value::Int(self)
    }
}

impl Literal for f64 {
    fn value(self) -> Value {
        Value::Real(self)
    }
}

impl Literal for &str {
    fn value(self) -> Value {
        Value::Text(self.into())
    }
}

/// Declares a parameter of type `T`, within `range` if it is a number.
pub fn parameter<T: Argument>(
    name: &'static str,
    docs: &'static str,
    range: [Option<Value>; 2],
    default: Option<Value>,
    structural: bool,
) -> Parameter {
    let kind = match T::kind() {
        ParameterKind::Integer(min, max) => {
            let [low, high] = range.map(|end| end.and_then(whole));
            ParameterKind::Integer(low.unwrap_or(min), high.unwrap_or(max))
        }
        ParameterKind::Real(min, max) => {
            let [low, high] = range.map(|end| end?.as_real());
            ParameterKind::Real(low.unwrap_or(min), high.unwrap_or(max))
        }
        kind => kind,
    };
    let fallback = match default {
        Some(value) => Fallback::Default(value),
        None if T::OPTIONAL => Fallback::Absent,
        None => Fallback::Required,
    };
    Parameter { name, docs, kind, fallback, structural }
}

/// The rate of a port with these phases.
pub fn phases(tokens: &[u64]) -> Rate {
    Rate::Phases(tokens.iter().map(|&tokens| tokens.into()).collect())
}
