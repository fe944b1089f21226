//! What the checker may know of an actor.

use tidemill_expr::{Expr, Name, Span, Type, Value};

use std::path::Path;
use std::sync::Arc;

use crate::{Diagnostic, Monomial, Rate, Template};

/// A set of actors that graphs may name.
pub trait Catalog {
    /// The actor with this name.
    fn declaration(&self, actor: &str) -> Option<&Declaration>;

    /// Every actor's name.
    fn names(&self) -> Vec<&str>;

    /// The ports of a node of `actor`, given its arguments and the types that reach its inputs.
    ///
    /// `inputs` follows the order of the ports, with a variadic port once for each edge; what
    /// it lacks is [`Type::Any`]. Which ports there are may depend on the arguments, but not on
    /// `inputs`. An error without a label is put at the node. Nothing is run or written.
    ///
    /// A rate may name an integer parameter only if the ports hold for all its values.
    fn signature(
        &self,
        actor: &str,
        arguments: &Arguments,
        inputs: &[Type],
    ) -> Result<Signature, Vec<Diagnostic>>;
}

/// An actor as its manual page shows it, whatever its arguments.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its name, such as `image.gaussian`.
    pub name: &'static str,
    /// What it does. The first paragraph is the summary.
    pub docs: &'static str,
    /// Its parameters, in positional order.
    pub parameters: Vec<Parameter>,
    /// Its ports, before arguments and input types say more.
    pub signature: Signature,
}

/// Something that an argument sets.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its key.
    pub name: &'static str,
    /// What it means.
    pub docs: &'static str,
    /// What it takes.
    pub kind: ParameterKind,
    /// What happens when it is left out.
    pub fallback: Fallback,
    /// Whether it decides a rate or a type, and so cannot wait for a value node.
    pub structural: bool,
}

/// What a parameter takes.
#[derive(Clone, Debug, PartialEq)]
pub enum ParameterKind {
    /// `true` or `false`.
    Bool,
    /// A whole number from the first to the second.
    Integer(i64, i64),
    /// A number from the first to the second.
    Real(f64, f64),
    /// Text.
    Text,
    /// One of these words.
    Choice(&'static [&'static str]),
    /// A list of this kind.
    List(Box<ParameterKind>),
    /// A file to read, or a pattern of files.
    Input,
    /// A file to write. Its free names are among these facts about the token, or group keys.
    Output(&'static [&'static str]),
    /// An expression that the actor evaluates itself.
    Formula,
    /// A formula over the columns of a table.
    Term,
    /// Any number of those: the positional arguments from this place on, and all whose keys are
    /// those of no other parameter.
    Terms,
    /// A graph.
    Graph,
    /// Any constant, or any value node.
    Any,
}

/// What happens when an argument is left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Fallback {
    /// That is an error.
    Required,
    /// The actor is told so.
    Absent,
    /// It has this value.
    Default(Value),
}

/// A node's arguments, one for each parameter in the declared order, and which of them vary.
#[derive(Clone, Debug, Default)]
pub struct Arguments(pub Vec<Bound>, pub Vec<Varying>);

/// An argument that names an integer parameter with more than one value in its range.
#[derive(Clone, Debug)]
pub struct Varying {
    /// Its place among the arguments.
    pub place: usize,
    /// Its expression, with such parameters left in.
    pub expr: Expr,
    /// The parameters that it names.
    pub parameters: Vec<Name>,
    /// The same as a rate, if it is a product of whole numbers and parameters.
    pub rate: Option<Monomial>,
    /// Whether a node sets one of those parameters.
    pub is_set_by_node: bool,
}

/// One argument, matched to its parameter.
#[derive(Clone, Debug)]
pub enum Bound {
    /// Left out, with no default.
    Absent,
    /// Known, and admitted by the parameter's kind. Integer parameters have their current values.
    Constant(Value),
    /// An expression with free names.
    Open {
        /// The expression.
        expr: Expr,
        /// The folder that a text result is relative to.
        base: Arc<Path>,
        /// The free names that read value nodes, each with the index of the node in the wiring
        /// and of its output. The others are the actor's to supply.
        values: Vec<(Name, usize, usize)>,
        /// Its type, which is known where it is just the name of a value node.
        ty: Type,
    },
    /// Formulas over columns, in the order written.
    Terms(Vec<Term>),
    /// A graph.
    Graph(Arc<dyn Template>),
}

/// A formula over the columns of a table.
#[derive(Clone, Debug)]
pub struct Term {
    /// The `key` of `key: formula`, where the actor leaves that to the user.
    pub key: Option<Name>,
    /// The formula. Its free names are columns, but for `wired` and `parameters`.
    pub expr: Expr,
    /// The names to which an edge leads.
    pub wired: Vec<Name>,
    /// The integer parameters that it names, with their current values.
    pub parameters: Vec<(Name, u64)>,
    /// The other parameters and the loop variables, whose values were put in.
    pub captured: Vec<Name>,
    /// Where it was written, its key included.
    pub span: Span,
}

impl Arguments {
    /// The formulas over columns among them.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.0
            .iter()
            .flat_map(|bound| if let Bound::Terms(terms) = bound { &terms[..] } else { &[] })
    }
}

/// A node's ports, and how it fires.
#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    /// Its inputs, with the types they accept.
    pub inputs: Vec<PortSpec>,
    /// Its outputs, with the types they give.
    pub outputs: Vec<PortSpec>,
    /// How it fires.
    pub firing: Firing,
}

/// How an actor fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firing {
    /// It starts a stream, whatever it reads.
    Source,
    /// Once for each group of tokens; just once if it reads only values.
    PerToken,
    /// Once. It reads only values.
    Once,
    /// It takes a whole stream, and its outputs are values.
    Aggregate,
}

/// One port of a signature.
#[derive(Clone, Debug, PartialEq)]
pub struct PortSpec {
    /// Its name.
    pub name: Name,
    /// What it carries.
    pub docs: &'static str,
    /// The type of its tokens.
    pub ty: Type,
    /// Tokens for each firing.
    pub rate: Rate,
    /// Whether this input, the last, takes any number of edges but none.
    pub variadic: bool,
    /// Whether this input reads an image a few rows at a time, so that it need never be whole.
    pub by_rows: bool,
    /// Whether the actor can fire while a guard has this input off.
    pub optional: bool,
    /// What decides its dynamic rate, if that is so simple.
    pub steering: Option<Steering>,
    /// The group keys that this output adds to the facts of its tokens.
    pub keys: Vec<Name>,
}

/// Says that a firing moves one token on a port if a truth value that it takes is `when`, and
/// otherwise none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Steering {
    /// The input that brings one such value for each firing.
    pub input: usize,
    /// The value for which a token moves.
    pub when: bool,
}

impl PortSpec {
    /// A port that passes one token in each firing.
    pub fn new(name: &str, ty: Type) -> Self {
        PortSpec {
            name: name.into(),
            docs: "",
            ty,
            rate: 1.into(),
            variadic: false,
            by_rows: false,
            optional: false,
            steering: None,
            keys: Vec::new(),
        }
    }
}
