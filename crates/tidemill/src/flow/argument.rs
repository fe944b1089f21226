//! Rust values as the arguments of nodes.

use std::panic::Location;
use std::path::{Path, PathBuf};

use tidemill_expr::{Expr, ExprKind, FilePath, Span, Value};
use tidemill_graph::{Argument, ArgumentValue, Diagnostic, NodeKind};

use super::failure::Places;

/// An expression as a `.flow` file would have it: the formula of `map`, or an argument that names
/// integer parameters.
///
/// ```
/// use tidemill::{Flow, Formula, Node};
///
/// let flow = Flow::new();
/// flow.param("p", 1..=8, 3);
/// let numbers = flow.add(Node::library("range").arg(Formula("p + 1")).gives::<i64>(), ());
/// let numbers = numbers.collect();
/// flow.run()?;
/// assert_eq!(numbers.take(), [0, 1, 2, 3]);
/// # Ok::<(), tidemill::Failure>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Formula<'a>(pub &'a str);

/// What can be passed to a node: numbers, `bool`, text, paths, lists of those, and a [`Formula`].
pub trait IntoArgument {
    /// The same as an expression, or why it is none.
    fn into_expr(self) -> Result<Expr, String>;
}

impl IntoArgument for Formula<'_> {
    fn into_expr(self) -> Result<Expr, String> {
        let loaded = tidemill_lang::load_text(Path::new(""), &format!("f({}\n)", self.0), &[]);
        let nodes: Vec<_> = loaded.graph.iter().flat_map(|graph| graph.nodes()).collect();
        if let [(_, node)] = nodes[..]
            && let NodeKind::Library { arguments, .. } = &node.kind
            && let [Argument { key: None, value: ArgumentValue::Expr { expr, .. }, .. }] =
                &arguments[..]
        {
            return Ok(expr.clone());
        }
        let cause = loaded.diagnostics.first().map_or("it is not one expression", |d| &d.message);
        Err(format!("cannot read the formula `{}`: {cause}", self.0))
    }
}

macro_rules! constants {
    ($($($rust:ty),+ => $value:expr;)*) => {
        $($(impl IntoArgument for $rust {
            fn into_expr(self) -> Result<Expr, String> {
                let value: fn(Self) -> Value = $value;
                Ok(value(self).into())
            }
        })+)*
    };
}

constants! {
    bool => Value::Bool;
    i64 => Value::Int;
    u8, u16, u32, i8, i16, i32 => |whole| Value::Int(whole.into());
    // One that is too large is then refused wherever a whole number is wanted.
    u64, usize => |whole| whole.try_into().map_or(Value::Real(whole as f64), Value::Int);
    f64 => Value::Real;
    f32 => |real| Value::Real(real.into());
    &str, String => |text| Value::Text(text.into());
    &Path, &PathBuf, PathBuf => |path| Value::Path(FilePath::new("", path));
}

impl<T: IntoArgument> IntoArgument for Vec<T> {
    fn into_expr(self) -> Result<Expr, String> {
        let items = self.into_iter().map(T::into_expr).collect::<Result<_, _>>()?;
        Ok(Expr::new(ExprKind::List(items), Span::NONE))
    }
}

impl<T: IntoArgument, const N: usize> IntoArgument for [T; N] {
    fn into_expr(self) -> Result<Expr, String> {
        Vec::from(self).into_expr()
    }
}

impl<T: IntoArgument + Clone> IntoArgument for &[T] {
    fn into_expr(self) -> Result<Expr, String> {
        self.to_vec().into_expr()
    }
}

/// An argument of a node that is in no flow yet.
pub(super) struct Given {
    pub key: Option<String>,
    pub expr: Result<Expr, String>,
    pub call: &'static Location<'static>,
}

impl Given {
    pub fn into_argument(self, places: &mut Places) -> Result<Argument, Diagnostic> {
        let span = places.span(self.call);
        let expr = self.expr.map_err(|cause| Diagnostic::error("bad-argument", cause).at(span, ""));
        let (expr, base) = (placed(&expr?, span), Path::new("").into());
        let value = ArgumentValue::Expr { expr, base, nodes: Vec::new(), captured: Vec::new() };
        Ok(Argument { key: self.key.map(Into::into), value, span })
    }
}

/// `expr` with all its parts at `span`.
fn placed(expr: &Expr, span: Span) -> Expr {
    Expr { span, ..expr.with_children(expr.children().map(|child| placed(child, span))) }
}
