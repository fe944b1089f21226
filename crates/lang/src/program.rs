//! A file and all that it imports.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use tidemill_expr::{Name, Span};
use tidemill_graph::{Diagnostic, IntegerParam, Sources, words};

use crate::elaborate::Binding;
use crate::{Files, ast, limits, lower};

/// The files of a graph, the main one first. Templates keep it alive during a run.
pub(crate) struct Program {
    pub modules: Vec<Module>,
}

pub(crate) struct Module {
    pub file: ast::File,
    /// The folder that its paths are relative to.
    pub base: Arc<Path>,
    /// Its own graphs and those of the files it imports.
    pub graphs: FxHashMap<Name, GraphId>,
    /// Each parameter's place in `file.params` and in `values`.
    pub params: FxHashMap<Name, usize>,
    /// Filled in once, before anything is built.
    pub values: Vec<OnceLock<Binding>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GraphId {
    pub module: usize,
    index: usize,
}

impl Program {
    /// Reads `text` and, depth first, each file that it leads to.
    pub fn load(
        path: &Path,
        text: &str,
        files: &dyn Files,
        sources: &mut Sources,
    ) -> Result<Program, Vec<Diagnostic>> {
        let (modules, known) = (Vec::new(), FxHashMap::default());
        let mut loader = Loader {
            files,
            sources,
            modules,
            known,
            chain: Vec::new(),
            bytes: 0,
            errors: Vec::new(),
        };
        loader.open(path, text, Span::NONE).map_err(|refusal| vec![refusal])?;
        while let Some(&(module, _, next)) = loader.chain.last()
            && loader.errors.len() < limits::ERRORS
        {
            match loader.modules[module].file.imports.get(next).cloned() {
                Some(import) => {
                    loader.chain.last_mut().expect("a file is open").2 += 1;
                    let result = loader.import(module, &import);
                    loader.errors.extend(result.err());
                }
                None => drop(loader.chain.pop()),
            }
        }
        let Loader { modules, errors, .. } = loader;
        if errors.is_empty() { Ok(Program { modules }) } else { Err(errors) }
    }

    pub fn graph(&self, id: GraphId) -> &ast::Graph {
        &self.modules[id.module].file.graphs[id.index]
    }

    /// The main file's integer parameters.
    pub fn integers(&self) -> impl Iterator<Item = (&ast::Param, &IntegerParam)> {
        let main = &self.modules[0];
        main.file.params.iter().zip(&main.values).filter_map(|(param, value)| {
            match value.get()? {
                Binding::Integer(integer) => Some((param, integer)),
                _ => None,
            }
        })
    }

    pub fn is_integer(&self, name: &str) -> bool {
        matches!(self.modules[0].param(name), Some(Binding::Integer(_)))
    }
}

impl Module {
    pub fn param(&self, name: &str) -> Option<&Binding> {
        self.values[*self.params.get(name)?].get()
    }
}

struct Loader<'a> {
    files: &'a dyn Files,
    sources: &'a mut Sources,
    modules: Vec<Module>,
    known: FxHashMap<PathBuf, usize>,
    /// The files being read: each one's module, path and next import.
    chain: Vec<(usize, PathBuf, usize)>,
    bytes: u64,
    errors: Vec<Diagnostic>,
}

impl Loader<'_> {
    fn open(&mut self, path: &Path, text: &str, import: Span) -> Result<usize, Diagnostic> {
        let module = self.modules.len();
        limits::FILES.check(module as u64, import)?;
        limits::SOURCE_BYTES.add(&mut self.bytes, text.len() as u64, import)?;
        let file = lower::file(text, self.sources.add(path, text)).unwrap_or_else(|errors| {
            self.errors.extend(errors);
            ast::File::default()
        });
        let graph_names = file.graphs.iter().map(|graph| graph.name.name.clone());
        self.modules.push(Module {
            base: path.parent().unwrap_or(Path::new("")).into(),
            graphs: graph_names.zip((0..).map(|index| GraphId { module, index })).collect(),
            params: file.params.iter().map(|param| param.name.name.clone()).zip(0..).collect(),
            values: file.params.iter().map(|_| OnceLock::new()).collect(),
            file,
        });
        self.known.insert(self.files.identify(path), module);
        self.chain.push((module, path.into(), 0));
        Ok(module)
    }

    fn import(&mut self, into: usize, import: &ast::Word) -> Result<(), Diagnostic> {
        let path = self.modules[into].base.join(&*import.name);
        let module = match self.known.get(&self.files.identify(&path)) {
            Some(&module) => self.refuse_cycle(module, import.span).map(|()| module)?,
            None => {
                let text = self.files.read(&path).map_err(|cause| {
                    unreadable(&path, &cause)
                        .at(import.span, "")
                        .note("an import is relative to the file that holds it")
                })?;
                self.open(&path, &text, import.span)?
            }
        };
        for index in 0..self.modules[module].file.graphs.len() {
            let (id, name) =
                (GraphId { module, index }, self.modules[module].file.graphs[index].name.clone());
            // Many files that import one large library cost as much as one long file.
            limits::SOURCE_BYTES.add(&mut self.bytes, 8, import.span)?;
            if let Some(other) = self.modules[into].graphs.insert(name.name.clone(), id)
                && other != id
            {
                let first = self.modules[other.module].file.graphs[other.index].name.span;
                return Err(lower::duplicate("graph", &name.name, import.span, first)
                    .at(name.span, "the imported one")
                    .help("rename one of them"));
            }
        }
        Ok(())
    }

    fn refuse_cycle(&self, module: usize, import: Span) -> Result<(), Diagnostic> {
        let Some(start) = self.chain.iter().position(|(open, ..)| *open == module) else {
            return Ok(());
        };
        let cycle = self.chain[start..].iter().chain([&self.chain[start]]);
        let cycle = words::abridged(cycle.map(|(_, path, _)| path.display()), " -> ");
        Err(Diagnostic::error("import-cycle", format!("a file imports itself: {cycle}"))
            .at(import, "")
            .help("move the graphs that they share to a file of their own"))
    }
}

pub(crate) fn unreadable(path: &Path, cause: &std::io::Error) -> Diagnostic {
    Diagnostic::error("unreadable-file", format!("cannot read `{}`: {cause}", path.display()))
}
