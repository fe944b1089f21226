//! The parameters of a file, each worked out after those that it names.

use rustc_hash::FxHashMap;
use tidemill_expr::{Expr, Partial, Value};
use tidemill_graph::{Diagnostic, Digraph, IntegerParam, words};

use super::scope::{Binding, ScopeId};
use super::term::{Term, bad_value};
use super::{Builder, Built, settings};
use crate::ast;

impl Builder<'_> {
    pub(super) fn settle_params(&mut self, root: ScopeId, given: &[(String, String)]) {
        let module = self.scopes.module(root);
        let params = &module.file.params;
        for (name, _) in given.iter().filter(|(name, _)| !module.params.contains_key(&**name)) {
            self.report(settings::unknown(name, params), root);
        }
        let given: FxHashMap<&str, &str> =
            given.iter().map(|(name, text)| (&**name, &**text)).collect();

        let arcs = params.iter().enumerate().flat_map(|(user, param)| {
            let range = param.range.iter().flat_map(|range| [&range.start, &range.end]);
            let names = range.chain(&param.default).flat_map(Expr::free_names);
            names.filter_map(move |(name, _)| Some((*module.params.get(&name)?, user)))
        });
        let uses = Digraph::new(params.len(), arcs);
        for component in uses.components().members {
            let (index, param) = (component[0], &params[component[0]]);
            let mut needs = uses.entering(index).iter().map(|&arc| uses.arcs()[arc].0);
            self.attempt(param.span, root, |builder| {
                if component.len() > 1 || needs.clone().any(|need| need == index) {
                    return Err(cycle(
                        component.iter().map(|&member| &params[member].name).collect(),
                    ));
                }
                // A parameter that is missing has been reported already.
                if needs.all(|need| module.values[need].get().is_some()) {
                    let binding =
                        builder.param(param, given.get(&*param.name.name).copied(), root)?;
                    module.values[index].get_or_init(|| binding);
                }
                Ok(())
            });
        }
    }

    fn param(
        &mut self,
        param: &ast::Param,
        setting: Option<&str>,
        root: ScopeId,
    ) -> Built<Binding> {
        if let Some(range) = &param.range {
            let integer = self.integer(param, range, setting, root)?;
            // Only the main file's parameters belong to the graph, and so can be symbolic.
            return Ok(match self.scopes.frame(root).module {
                0 => Binding::Integer(integer),
                _ => Binding::Term(Term::given(Value::Int(integer.value as i64))),
            });
        }
        let default = param.default.as_ref().expect("the parser has read a default");
        let binding = self.typed(param, default, root)?;
        if let Binding::Term(Term { value: Partial::Open(open), .. }) = &binding {
            let mut free = open.free_names().into_iter();
            if let Some((name, span)) = free.find(|(name, _)| !self.program.is_integer(name)) {
                return Err(self.not_constant(&name, span, open, root, "a parameter"));
            }
        }
        setting.map_or(Ok(binding.clone()), |text| settings::read(param, &binding, text))
    }

    /// What `value` passes to `param`, which may be a `: path`.
    pub(super) fn typed(
        &mut self,
        param: &ast::Param,
        value: &Expr,
        scope: ScopeId,
    ) -> Built<Binding> {
        match self.binding(value, scope)? {
            Binding::Term(term) if param.is_path => {
                self.charge(term.value.known().and_then(Value::size).unwrap_or(0), value.span)?;
                term.into_path(&param.name.name, value.span).map(Binding::Term)
            }
            _ if param.is_path => Err(bad_value(
                format!("`{}` is a path, but this is a graph", param.name.name),
                value.span,
            )),
            binding => Ok(binding),
        }
    }

    fn integer(
        &mut self,
        param: &ast::Param,
        written: &ast::Range,
        setting: Option<&str>,
        root: ScopeId,
    ) -> Built<IntegerParam> {
        let name = param.name.name.clone();
        let least = self.natural(&written.start, root, "a range")?;
        let end = self.natural(&written.end, root, "a range")?;
        let range = least..=end.saturating_sub(u64::from(!written.inclusive));
        if least == 0 || range.is_empty() {
            let fault = if least == 0 { "must start at 1 or above" } else { "is empty" };
            return Err(bad_value(format!("the range of `{name}` {fault}"), written.span));
        }
        let mut value = least;
        if let Some(default) = &param.default {
            value = self.natural(default, root, "an integer parameter")?;
            if !range.contains(&value) && setting.is_none() {
                let message =
                    format!("`{name}` runs from {least} to {}, but is {value}", range.end());
                return Err(bad_value(message, default.span));
            }
        }
        let value =
            setting.map_or(Ok(value), |text| settings::read_integer(param, &range, text))?;
        Ok(IntegerParam { name, range, value, from: None, span: param.span })
    }
}

fn cycle(mut members: Vec<&ast::Word>) -> Diagnostic {
    const SHOWN: usize = 5;
    members.sort_by_key(|member| member.span);
    let names = words::abridged(members.iter().map(|member| format!("`{}`", member.name)), ", ");
    let message = match members.len() {
        1 => format!("the parameter {names} depends on itself"),
        _ => format!("these parameters depend on each other: {names}"),
    };
    let error = Diagnostic::error("param-cycle", message);
    members.iter().take(SHOWN).fold(error, |error, member| error.at(member.span, ""))
}
