//! `tidemill actors`: the manual that the actors' own declarations give.

use serde_json::{Value as Json, json};
use tidemill::graph::{Declaration, Diagnostic, Fallback, Firing, Parameter, PortSpec};

use crate::outcome::Outcome;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// An actor, such as image.gaussian, or a library, such as image
    name: Option<String>,
}

pub(crate) fn actors(arguments: &Arguments) -> Outcome {
    let registry = tidemill::registry();
    let name = arguments.name.as_deref();
    let is_asked = |actor: &&Declaration| {
        name.is_none_or(|name| actor.name == name || actor.name.split('.').next() == Some(name))
    };
    let mut found: Vec<&Declaration> = registry.declarations().filter(is_asked).collect();
    found.sort_by_key(|actor| actor.name.contains('.'));
    let text = match found[..] {
        [] => {
            let name = name.unwrap_or_default();
            let error = Diagnostic::error("unknown-actor", format!("there is no actor `{name}`"));
            let known = registry.declarations().map(|actor| actor.name);
            return Outcome::of(error.help("`tidemill actors` lists them").suggest(name, known));
        }
        [only] => page(only),
        _ => table(found.iter().map(|actor| [actor.name.to_owned(), summary(actor)]), ""),
    };
    let json =
        [("actors".to_owned(), found.into_iter().map(to_json).collect())].into_iter().collect();
    Outcome { text, json, ..Outcome::default() }
}

fn summary(actor: &Declaration) -> String {
    actor.docs.split("\n\n").next().unwrap_or_default().replace('\n', " ")
}

fn page(actor: &Declaration) -> String {
    let usage = actor.parameters.iter().map(|parameter| match &parameter.fallback {
        Fallback::Required => parameter.name.to_owned(),
        Fallback::Absent => format!("[{}]", parameter.name),
        Fallback::Default(value) => format!("{}: {value}", parameter.name),
    });
    let mut page =
        format!("{}({})\n\n{}\n", actor.name, usage.collect::<Vec<_>>().join(", "), actor.docs);
    let parameter = |p: &Parameter| {
        [p.name.to_owned(), format!("{} Takes {}.", p.docs.replace('\n', " "), p.kind)]
    };
    let port = |port: &PortSpec| [port.name.to_string(), format!("{} {}", port.ty, port.docs)];
    let gives_values = matches!(actor.signature.firing, Firing::Once | Firing::Aggregate);
    let sections = [
        ("Arguments", table(actor.parameters.iter().map(parameter), "  ")),
        ("Inputs", table(actor.signature.inputs.iter().map(port), "  ")),
        (
            if gives_values { "Values" } else { "Outputs" },
            table(actor.signature.outputs.iter().map(port), "  "),
        ),
    ];
    for (title, rows) in sections.iter().filter(|(_, rows)| !rows.is_empty()) {
        page += &format!("\n{title}:\n{rows}");
    }
    page
}

fn table(rows: impl Iterator<Item = [String; 2]> + Clone, indent: &str) -> String {
    let width = rows.clone().map(|[name, _]| name.len()).max().unwrap_or(0);
    rows.map(|[name, text]| format!("{indent}{name:width$}  {}\n", text.trim_end())).collect()
}

fn to_json(actor: &Declaration) -> Json {
    let parameter = |parameter: &Parameter| {
        let default =
            if let Fallback::Default(value) = &parameter.fallback { Some(value) } else { None };
        json!({
            "name": parameter.name,
            "docs": parameter.docs,
            "takes": parameter.kind.to_string(),
            "required": parameter.fallback == Fallback::Required,
            "default": default.map(ToString::to_string),
        })
    };
    let port = |port: &PortSpec| json!({"name": &*port.name, "docs": port.docs, "type": port.ty.to_string()});
    json!({
        "name": actor.name,
        "docs": actor.docs,
        "parameters": actor.parameters.iter().map(parameter).collect::<Json>(),
        "inputs": actor.signature.inputs.iter().map(port).collect::<Json>(),
        "outputs": actor.signature.outputs.iter().map(port).collect::<Json>(),
    })
}
