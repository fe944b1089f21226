//! The actors that graphs may name, and checking a graph against them.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use tidemill_analysis::Proof;
use tidemill_expr::{FilePath, Name, Signal, Type, Value};
use tidemill_graph::{
    Arguments, Bound, Catalog, Declaration, Diagnostic, Graph, Parameter, ParameterKind, Rate,
    Signature, Term, Varying, Wiring,
};

use super::Definition;
use crate::files::Pipes;
use crate::resources::guarded;
use crate::token::{Decode, core_decoders, decoder, type_of};
use crate::{Error, Facts, Result, Token, Watched};

/// The actors that graphs may name.
#[derive(Clone)]
pub struct Registry {
    definitions: BTreeMap<Name, Arc<Definition>>,
    /// Those that were added singly.
    singles: BTreeSet<Name>,
    /// By the name of a token's type.
    decoders: BTreeMap<String, Decode>,
    pub(crate) pipes: Pipes,
    pub(crate) watched: Option<Watched>,
}

/// What checking a graph found.
#[derive(Debug)]
pub struct Checked {
    /// Its ports and types, unless they have errors.
    pub wiring: Option<Wiring>,
    /// Its verdicts, unless its ports and types have errors.
    pub proof: Option<Proof>,
    /// Its errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
}

impl Checked {
    /// Whether the graph may run.
    pub fn is_accepted(&self) -> bool {
        self.proof.is_some() && !self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Proves what [`Registry::wire`] gave.
    pub fn prove(wiring: Option<Wiring>, mut diagnostics: Vec<Diagnostic>) -> Self {
        let proof = wiring.as_ref().map(tidemill_analysis::check);
        diagnostics.extend(proof.iter().flat_map(|proof| proof.diagnostics.iter().cloned()));
        Checked { wiring, proof, diagnostics }
    }
}

/// A registry of the core actors, which need no library.
impl Default for Registry {
    fn default() -> Self {
        let (definitions, singles, pipes) = Default::default();
        let decoders = core_decoders().collect();
        Registry { definitions, singles, decoders, pipes, watched: None }
            .with(crate::builtin::ACTORS)
    }
}

impl Registry {
    /// This registry with more actors. Panics if a name is taken.
    #[must_use]
    pub fn with(mut self, actors: &[fn() -> Definition]) -> Self {
        for definition in actors.iter().map(|define| define()) {
            let name = definition.declaration.name;
            assert!(
                self.definitions.insert(name.into(), Arc::new(definition)).is_none(),
                "two actors are named {name}"
            );
        }
        self
    }

    /// This registry for graphs that will be run at once. To check one, it waits for the header of
    /// a pipe, and keeps what it read for the run. Any other registry leaves pipes alone, and their
    /// types unknown.
    #[must_use]
    pub fn reading_pipes(mut self) -> Self {
        self.pipes.may_peek = true;
        self
    }

    /// This registry, able to read tokens of type `T` back from a cache on disk.
    #[must_use]
    pub fn storing<T: Token>(mut self) -> Self {
        self.decoders.extend([decoder::<T>()]);
        self
    }

    /// This registry, telling `watched` of the inputs that a check comes across.
    #[must_use]
    pub fn telling(self, watched: &Watched) -> Self {
        Registry { watched: Some(watched.clone()), ..self }
    }

    /// Adds an actor, and returns the name that nodes must call it by: its own, or else that with
    /// a number. It may hold closures, of which no name says what they do, so its results are never
    /// remembered.
    pub fn add(&mut self, definition: Definition) -> Name {
        let mut name = Name::from(definition.declaration.name);
        if self.definitions.contains_key(&name) {
            name = format!("{name}#{}", self.definitions.len()).into();
        }
        self.definitions.insert(name.clone(), Arc::new(definition));
        self.singles.insert(name.clone());
        name
    }

    /// The actor with this name.
    pub fn declaration(&self, actor: &str) -> Option<&Declaration> {
        self.definitions.get(actor).map(|definition| &definition.declaration)
    }

    /// Every actor, by name.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.definitions.values().map(|definition| &definition.declaration)
    }

    /// Checks ports, types, rates and liveness. Nothing is run or written.
    pub fn check(&self, graph: &Graph) -> Checked {
        let (wiring, diagnostics) = self.wire(graph);
        Checked::prove(wiring, diagnostics)
    }

    /// Checks only ports and types. There is no wiring if any diagnostic is an error.
    pub fn wire(&self, graph: &Graph) -> (Option<Wiring>, Vec<Diagnostic>) {
        Wiring::new(graph, &self.at_depth(0))
    }

    pub(crate) fn definition(&self, actor: &str) -> &Definition {
        &self.definitions[actor]
    }

    pub(crate) fn is_single(&self, actor: &str) -> bool {
        self.singles.contains(actor)
    }

    pub(crate) fn decoder(&self, token_type: &str) -> Option<Decode> {
        self.decoders.get(token_type).copied()
    }

    pub(crate) fn at_depth(&self, depth: usize) -> Nested<'_> {
        Nested { registry: self, depth }
    }
}

/// A registry as seen from inside `depth` higher-order actors.
#[derive(Clone, Copy)]
pub(crate) struct Nested<'a> {
    pub(crate) registry: &'a Registry,
    pub(crate) depth: usize,
}

impl Catalog for Nested<'_> {
    fn declaration(&self, actor: &str) -> Option<&Declaration> {
        self.registry.declaration(actor)
    }

    fn names(&self) -> Vec<&str> {
        self.registry.definitions.keys().map(|name| &**name).collect()
    }

    fn signature(
        &self,
        actor: &str,
        arguments: &Arguments,
        inputs: &[Type],
    ) -> Result<Signature, Vec<Diagnostic>> {
        let Definition { declaration, refine, .. } = self.registry.definition(actor);
        if let Some(watched) = &self.registry.watched {
            for (parameter, given) in declaration.parameters.iter().zip(&arguments.0) {
                if let (ParameterKind::Input, Bound::Constant(Value::Path(pattern))) =
                    (&parameter.kind, given)
                {
                    watched.add_pattern(pattern);
                }
            }
        }
        let refined = |keeps_names| {
            let mut node = Refinement {
                signature: declaration.signature.clone(),
                parameters: &declaration.parameters,
                arguments,
                inputs,
                sets_sample_rates: false,
                catalog: *self,
                keeps_names: Cell::new(keeps_names),
            };
            guarded(|| refine(&mut node)).map(|()| node)
        };
        let mut node = refined(false).map_err(Error::into_diagnostics)?;
        if !node.sets_sample_rates {
            let carried = super::sample_rates::carry(&mut node.signature, inputs);
            carried.map_err(Error::into_diagnostics)?;
        }
        super::terms::add_inputs(&mut node.signature, arguments);
        if arguments.1.iter().any(|varying| varying.rate.is_some())
            && let Ok(general) = refined(true)
            && general.keeps_names.get()
        {
            node.take_rates(general.signature);
        }
        Ok(node.signature)
    }
}

/// One node's signature, being adjusted to its arguments and input types.
pub struct Refinement<'a> {
    /// The signature, as declared to begin with.
    pub signature: Signature,
    /// Whether the outputs' sample rates stand as they are. If not, those of outputs with a
    /// constant rate follow from the inputs', which must keep time with each other.
    pub sets_sample_rates: bool,
    parameters: &'a [Parameter],
    pub(crate) arguments: &'a Arguments,
    inputs: &'a [Type],
    pub(crate) catalog: Nested<'a>,
    /// Whether rates name their integer parameters. That ends once the value of a structural
    /// argument that varies has been read, as the signature may then hold for that value only.
    keeps_names: Cell<bool>,
}

impl Refinement<'_> {
    /// What is known of the type that reaches an input.
    pub fn input(&self, input: usize) -> &Type {
        self.inputs.get(input).unwrap_or(&Type::Any)
    }

    /// How many inputs there are, with a variadic one once for each edge. It is 0 until the type
    /// of any is known.
    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// Whether a parameter has an argument or a default.
    pub fn has(&self, parameter: &str) -> bool {
        !matches!(self.arguments.0[self.place(parameter)], Bound::Absent)
    }

    /// A parameter's value, if it is known without running anything.
    pub fn constant(&self, parameter: &str) -> Option<&Value> {
        if let Bound::Constant(value) = self.bound(parameter) { Some(value) } else { None }
    }

    /// The formulas that a parameter was given.
    pub fn terms(&self, parameter: &str) -> &[Term] {
        if let Bound::Terms(terms) = self.bound(parameter) { terms } else { &[] }
    }

    /// What is known of the type of a parameter's argument, as a token.
    pub fn type_of(&self, parameter: &str) -> Type {
        match self.bound(parameter) {
            Bound::Constant(value) => type_of(value),
            Bound::Open { ty, .. } => ty.clone(),
            _ => Type::Any,
        }
    }

    /// The rate that a parameter gives. It names the integer parameters in the argument, so that
    /// the proof covers their ranges, unless the argument's value is also read in another way.
    pub fn rate(&self, parameter: &str) -> Result<Rate> {
        if self.keeps_names.get()
            && let Some(Varying { rate: Some(rate), .. }) = self.varying(self.place(parameter))
        {
            return Ok(Rate::Fixed(rate.clone()));
        }
        match self.constant(parameter) {
            Some(&Value::Int(tokens @ 1..)) => Ok(Rate::from(tokens.unsigned_abs())),
            _ => Err(Error::coded(
                "bad-argument",
                format!("the rate `{parameter}` must be 1 or more"),
            )),
        }
    }

    /// What an output path would be for a token from the file `example`, if no value decides it.
    pub fn example_path(&self, parameter: &str, example: &str) -> Option<PathBuf> {
        let facts = Facts { index: Some(0), ..Facts::of(FilePath::new("", example)) };
        let value = match self.bound(parameter) {
            Bound::Open { expr, .. } => expr.evaluate(&|name| facts.get(name)).ok()?,
            _ => self.constant(parameter)?.clone(),
        };
        match value {
            Value::Path(path) => Some(path.written.to_path_buf()),
            Value::Text(text) => Some(PathBuf::from(&*text)),
            _ => None,
        }
    }

    pub(crate) fn bound(&self, parameter: &str) -> &Bound {
        let place = self.place(parameter);
        if self.parameters[place].structural && self.varying(place).is_some() {
            self.keeps_names.set(false);
        }
        &self.arguments.0[place]
    }

    fn place(&self, parameter: &str) -> usize {
        let place = self.parameters.iter().position(|declared| declared.name == parameter);
        place.expect("an actor asks only for its own parameters")
    }

    fn varying(&self, place: usize) -> Option<&Varying> {
        self.arguments.1.iter().find(|varying| varying.place == place)
    }

    /// Takes the token rates of `general`. Sample rates stay those of the current values, unless a
    /// node changes these during the run.
    fn take_rates(&mut self, general: Signature) {
        let is_set =
            |varying: &Varying| varying.is_set_by_node && self.parameters[varying.place].structural;
        let keeps_time = !self.arguments.1.iter().any(is_set);
        let Signature { inputs, outputs, .. } = &mut self.signature;
        for (port, general) in inputs.iter_mut().zip(general.inputs) {
            port.rate = general.rate;
        }
        for (port, general) in outputs.iter_mut().zip(general.outputs) {
            port.rate = general.rate;
            let is_plain_pass = inputs.iter().all(|input| input.rate == port.rate);
            if let Some(signal) = port.ty.signal().filter(|_| !keeps_time && !is_plain_pass) {
                port.ty = Signal { rate: None, ..signal }.into();
            }
        }
    }
}
