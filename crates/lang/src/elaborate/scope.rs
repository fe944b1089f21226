//! What names mean in each place.
//!
//! A *frame* is a file's top level or one use of a graph. A *scope* is the whole of a frame, or
//! one pass of a `for` in it. Values, nodes and flags have names of their own, so that
//! `input = image.read(input)` works.

use std::collections::{BTreeMap, btree_map, hash_map};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tidemill_expr::{Name, Span};
use tidemill_graph::{Instance, IntegerParam};

use super::term::Term;
use crate::ast;
use crate::program::{GraphId, Module, Program};

/// Looking through more names than this for a suggestion would make errors slow.
const CANDIDATES: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ScopeId(u32);

/// What a parameter or an argument of a graph stands for.
#[derive(Clone)]
pub(crate) enum Binding {
    Term(Term),
    Graph(GraphId),
    Integer(IntegerParam),
}

/// What a name in an expression stands for.
pub(super) enum Meaning<'s> {
    Counter(i64),
    Bound(&'s Binding),
}

/// What an edge can end at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Unit(usize),
    /// A port of the graph in hand, seen from inside.
    Junction(usize),
}

pub(super) struct Frame<'a> {
    pub module: usize,
    pub root: ScopeId,
    pub instance: Option<Arc<Instance>>,
    pub depth: u64,
    /// The graph, and the junction of its first port. Inputs come first.
    pub ports: Option<(&'a ast::Graph, usize)>,
    /// What the names of its nodes start with.
    pub prefix: String,
}

struct Scope<'a> {
    frame: usize,
    /// The scope around this pass, its loop variable, and that variable's value.
    pass: Option<(ScopeId, &'a str, i64)>,
}

enum Declared {
    One(Place),
    /// A tree, because members mostly come in order, and then it is quicker than hashing.
    Family(Members),
}

type Members = BTreeMap<Box<[i64]>, (Place, Span)>;

/// Declarations, each with its span.
type Table<K, V> = FxHashMap<K, (V, Span)>;

pub(super) struct Scopes<'a> {
    program: &'a Program,
    frames: Vec<Frame<'a>>,
    scopes: Vec<Scope<'a>>,
    arguments: FxHashMap<(ScopeId, &'a str), Binding>,
    places: Table<(ScopeId, &'a str), Declared>,
    flags: Table<(ScopeId, &'a str), usize>,
}

impl<'a> Scopes<'a> {
    pub fn new(program: &'a Program) -> Self {
        let (frames, scopes, arguments, places, flags) = Default::default();
        Scopes { program, frames, scopes, arguments, places, flags }
    }

    /// Starts a frame that sees the parameters and graphs of `module`.
    pub fn open(&mut self, module: usize) -> ScopeId {
        let root = self.add(Scope { frame: self.frames.len(), pass: None });
        let prefix = String::new();
        self.frames.push(Frame { module, root, instance: None, depth: 0, ports: None, prefix });
        root
    }

    pub fn open_pass(&mut self, outer: ScopeId, variable: &'a str, value: i64) -> ScopeId {
        self.add(Scope { frame: self.scope(outer).frame, pass: Some((outer, variable, value)) })
    }

    pub fn frame(&self, scope: ScopeId) -> &Frame<'a> {
        &self.frames[self.scope(scope).frame]
    }

    pub fn frame_mut(&mut self, scope: ScopeId) -> &mut Frame<'a> {
        let frame = self.scope(scope).frame;
        &mut self.frames[frame]
    }

    pub fn module(&self, scope: ScopeId) -> &'a Module {
        &self.program.modules[self.frame(scope).module]
    }

    /// The loop variables and their values, the outermost first.
    pub fn counters(&self, scope: ScopeId) -> Vec<(&'a str, i64)> {
        let mut counters: Vec<_> = self.passes(scope).collect();
        counters.reverse();
        counters
    }

    pub fn bind(&mut self, root: ScopeId, name: &'a str, binding: Binding) {
        self.arguments.insert((root, name), binding);
    }

    pub fn value<'s>(&'s self, name: &'s str, scope: ScopeId) -> Option<Meaning<'s>> {
        if let Some((_, value)) = self.passes(scope).find(|(variable, _)| *variable == name) {
            return Some(Meaning::Counter(value));
        }
        let argument = self.arguments.get(&(self.frame(scope).root, name));
        argument.or_else(|| self.module(scope).param(name)).map(Meaning::Bound)
    }

    /// The graph that `name` means when it is called.
    pub fn graph(&self, name: &str, scope: ScopeId) -> Option<GraphId> {
        match self.value(name, scope) {
            Some(Meaning::Bound(Binding::Graph(graph))) => Some(*graph),
            _ => self.module(scope).graphs.get(name).copied(),
        }
    }

    /// Gives the span of the declaration that is in the way, if there is one.
    pub fn declare(
        &mut self,
        name: &'a str,
        indices: &[i64],
        place: Place,
        span: Span,
        scope: ScopeId,
    ) -> Result<(), Span> {
        if indices.is_empty() {
            return declare(&mut self.places, (scope, name), Declared::One(place), span);
        }
        let root = self.frame(scope).root;
        let new = (Declared::Family(BTreeMap::new()), span);
        match self.places.entry((root, name)).or_insert(new) {
            (Declared::One(_), first) => Err(*first),
            (Declared::Family(members), _) => match members.entry(indices.into()) {
                btree_map::Entry::Occupied(first) => Err(first.get().1),
                btree_map::Entry::Vacant(slot) => {
                    slot.insert((place, span));
                    Ok(())
                }
            },
        }
    }

    pub fn declare_flag(
        &mut self,
        name: &'a ast::Word,
        flag: usize,
        scope: ScopeId,
    ) -> Result<(), Span> {
        declare(&mut self.flags, (scope, &name.name), flag, name.span)
    }

    pub fn place(&self, name: &str, scope: ScopeId) -> Option<Place> {
        match self.outwards(scope).find_map(|scope| self.places.get(&(scope, name)))? {
            (Declared::One(place), _) => Some(*place),
            (Declared::Family(_), _) => None,
        }
    }

    pub fn family<'s>(&'s self, name: &'s str, scope: ScopeId) -> Option<&'s Members> {
        match self.places.get(&(self.frame(scope).root, name))? {
            (Declared::Family(members), _) => Some(members),
            (Declared::One(_), _) => None,
        }
    }

    pub fn member(&self, name: &str, indices: &[i64], scope: ScopeId) -> Option<Place> {
        self.family(name, scope)?.get(indices).map(|(place, _)| *place)
    }

    pub fn flag(&self, name: &str, scope: ScopeId) -> Option<usize> {
        self.outwards(scope).find_map(|scope| self.flags.get(&(scope, name))).map(|(flag, _)| *flag)
    }

    /// The first declaration of a node with this name, whether or not it can be seen.
    pub fn hidden(&self, name: &str) -> Option<(ScopeId, Span)> {
        let found = self.places.iter().filter(|((_, known), _)| *known == name);
        found.map(|((scope, _), (_, span))| (*scope, *span)).min()
    }

    pub fn value_names(&self, scope: ScopeId) -> Vec<&'a str> {
        let mut names = self.visible(self.arguments.keys(), scope);
        names.extend(self.passes(scope).map(|(variable, _)| variable));
        names.extend(self.module(scope).params.keys().map(Name::as_ref).take(CANDIDATES));
        names
    }

    pub fn place_names(&self, scope: ScopeId) -> Vec<&'a str> {
        self.visible(self.places.keys(), scope)
    }

    pub fn flag_names(&self, scope: ScopeId) -> Vec<&'a str> {
        self.visible(self.flags.keys(), scope)
    }

    pub fn graph_names(&self, scope: ScopeId) -> impl Iterator<Item = &'a str> + use<'a> {
        self.module(scope).graphs.keys().map(Name::as_ref).take(CANDIDATES)
    }

    fn visible<'s>(
        &'s self,
        keys: impl Iterator<Item = &'s (ScopeId, &'a str)>,
        scope: ScopeId,
    ) -> Vec<&'a str> {
        let around: Vec<_> = self.outwards(scope).collect();
        keys.filter(|key| around.contains(&key.0)).map(|key| key.1).take(CANDIDATES).collect()
    }

    fn add(&mut self, scope: Scope<'a>) -> ScopeId {
        self.scopes.push(scope);
        ScopeId(u32::try_from(self.scopes.len() - 1).expect("passes and uses are limited"))
    }

    fn scope(&self, id: ScopeId) -> &Scope<'a> {
        &self.scopes[id.0 as usize]
    }

    fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| Some(self.scope(scope).pass?.0))
    }

    fn passes(&self, scope: ScopeId) -> impl Iterator<Item = (&'a str, i64)> {
        self.outwards(scope).filter_map(|scope| self.scope(scope).pass).map(|pass| (pass.1, pass.2))
    }
}

fn declare<K: Eq + std::hash::Hash, V>(
    table: &mut Table<K, V>,
    key: K,
    value: V,
    span: Span,
) -> Result<(), Span> {
    match table.entry(key) {
        hash_map::Entry::Occupied(first) => Err(first.get().1),
        hash_map::Entry::Vacant(slot) => {
            slot.insert((value, span));
            Ok(())
        }
    }
}

/// `band[3]`, or the bare name without indices.
pub(super) fn indexed(name: &str, indices: &[i64]) -> String {
    use std::fmt::Write;
    indices.iter().fold(name.into(), |mut written, index| {
        write!(written, "[{index}]").expect("a string takes any text");
        written
    })
}
