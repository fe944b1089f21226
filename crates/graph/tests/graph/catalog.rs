//! A small catalogue with one actor of each shape.

use tidemill_expr::{Scalar, Type, Value};
use tidemill_graph::{
    Arguments, Bound, Catalog, Declaration, Diagnostic, Fallback, Firing, Parameter, ParameterKind,
    PortSpec, Signature, Sources, Wiring,
};

/// The wiring of `text`, which must have no mistake of syntax.
pub fn wire(text: &str) -> (Option<Wiring>, Vec<Diagnostic>, Sources) {
    let loaded = tidemill_lang::load_text("test.flow".as_ref(), text, &[]);
    let graph = loaded.graph.unwrap_or_else(|| panic!("{:#?}", loaded.diagnostics));
    let (wiring, diagnostics) = Wiring::new(&graph, &Toys::new());
    (wiring, diagnostics, loaded.sources)
}

/// The wiring of `text`, which must draw no diagnostic at all.
pub fn wired(text: &str) -> (Wiring, Sources) {
    let (wiring, diagnostics, sources) = wire(text);
    assert_eq!(diagnostics, []);
    (wiring.unwrap(), sources)
}

pub struct Toys(Vec<Declaration>);

impl Toys {
    pub fn new() -> Self {
        use {Firing::*, ParameterKind as Kind};
        let port = PortSpec::new;
        let (any, image) = (|name| port(name, Type::Any), |name| port(name, Type::IMAGE));
        let sample = |name| port(name, Type::Scalar(Scalar::F32));
        let required = |name, kind| {
            let docs = "What it sets,\nin short.\n\nAnd at length.";
            Parameter { name, docs, kind, fallback: Fallback::Required, structural: false }
        };
        let sigma = required("sigma", Kind::Real(0.0, 100.0));
        let edge = Parameter {
            fallback: Fallback::Default(Value::Text("clamp".into())),
            ..required("edge", Kind::Choice(&["clamp", "mirror"]))
        };
        let factor =
            Parameter { structural: true, ..required("factor", Kind::Integer(1, i64::MAX)) };
        let path = required("path", Kind::Output(&["stem", "index"]));
        let parts = PortSpec { variadic: true, ..any("parts") };
        let actors = [
            ("read", Source, vec![required("path", Kind::Input)], vec![], vec![image("out")]),
            ("noise", Source, vec![], vec![], vec![sample("out")]),
            ("design", Once, vec![], vec![], vec![sample("taps"), sample("gain")]),
            ("sum", Once, vec![], vec![any("list")], vec![sample("out")]),
            ("image.blur", PerToken, vec![sigma, edge], vec![image("input")], vec![image("out")]),
            ("subtract", PerToken, vec![], vec![image("a"), image("b")], vec![image("out")]),
            ("decimate", PerToken, vec![factor], vec![sample("input")], vec![sample("out")]),
            ("map", PerToken, vec![required("formula", Kind::Formula)], vec![], vec![any("out")]),
            ("concat", PerToken, vec![], vec![any("head"), parts], vec![any("out")]),
            ("wrap", PerToken, vec![], vec![any("input")], vec![any("out")]),
            ("each", Source, vec![required("graph", Kind::Graph)], vec![], vec![]),
            ("collect", Aggregate, vec![], vec![any("input")], vec![any("out")]),
            ("write", PerToken, vec![path], vec![image("input")], vec![]),
            ("print", PerToken, vec![], vec![any("input")], vec![]),
        ];
        let declare = |(name, firing, parameters, inputs, outputs)| Declaration {
            name,
            docs: "",
            parameters,
            signature: Signature { inputs, outputs, firing },
        };
        Toys(actors.map(declare).into())
    }
}

impl Catalog for Toys {
    fn declaration(&self, actor: &str) -> Option<&Declaration> {
        self.0.iter().find(|declaration| declaration.name == actor)
    }

    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|declaration| declaration.name).collect()
    }

    fn signature(
        &self,
        actor: &str,
        arguments: &Arguments,
        inputs: &[Type],
    ) -> Result<Signature, Vec<Diagnostic>> {
        let mut signature = self.declaration(actor).unwrap().signature.clone();
        let known = inputs.iter().find(|ty| **ty != Type::Any).cloned().unwrap_or(Type::Any);
        match (actor, arguments.0.first()) {
            ("decimate", Some(&Bound::Constant(Value::Int(factor)))) => {
                signature.inputs[0].rate = (factor as u64).into();
            }
            ("map", Some(Bound::Open { expr, .. })) => {
                if known == Type::IMAGE {
                    return Err(vec![Diagnostic::error("toy", "this `map` takes no images")]);
                }
                let names = expr.free_names().into_iter();
                signature.inputs = names.map(|(name, _)| PortSpec::new(&name, Type::Any)).collect();
                signature.outputs[0].ty = known;
            }
            ("collect" | "wrap", _) => signature.outputs[0].ty = Type::List(known.into()),
            ("each", Some(Bound::Graph(template))) => {
                if let (None, errors) = Wiring::of_subgraph(&template.instantiate(&[])?, self) {
                    return Err(errors);
                }
            }
            _ => {}
        }
        Ok(signature)
    }
}
