//! Reads an actor's declaration off its function.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{
    Attribute, Error, Expr, FnArg, GenericArgument, Ident, ItemFn, Lit, LitStr, Meta, Pat, PatType,
    PathArguments, Result, ReturnType, Token, Type,
};

pub(crate) struct Declaration {
    /// The function, without our attributes.
    pub function: ItemFn,
    pub name: LitStr,
    pub docs: String,
    pub options: Options,
    pub arguments: Vec<Argument>,
    pub returns: Returns,
    pub fallible: bool,
}

#[derive(Default)]
pub(crate) struct Options {
    pub is_source: bool,
    pub extent: Option<Expr>,
    pub light: bool,
    pub value: bool,
    pub aggregate: Option<Type>,
    pub finish: Option<Expr>,
    pub refine: Option<Expr>,
    /// Names, with docs.
    pub inputs: Vec<(Ident, String)>,
    pub outputs: Vec<(Ident, String)>,
}

pub(crate) struct Argument {
    pub name: Ident,
    pub docs: String,
    pub role: Role,
}

pub(crate) enum Role {
    Context,
    Setup,
    /// Its type, and its first value.
    State(Type, Option<Expr>),
    Input(Port),
    Output(Port),
    Param(Box<Param>),
}

pub(crate) struct Port {
    pub form: Form,
    pub rate: Option<Expr>,
    pub window: Option<Expr>,
    pub by_rows: bool,
    pub optional: bool,
    pub overwrites: bool,
}

pub(crate) enum Form {
    /// `&T`: one token, in a call for each firing.
    One(Type),
    /// `&[T]`: the tokens of a whole batch of firings.
    Slice(Type),
    /// `&Batch`: the same, of any type.
    Batch,
    /// `&[Batch]`: one for each of any number of edges.
    Variadic,
    /// `&mut Reader<T>` or `&mut Writer<T>`, in a call for each firing.
    Dynamic(Type),
}

pub(crate) struct Param {
    /// Without the `&`, if it is `borrowed`.
    pub ty: Type,
    pub borrowed: bool,
    pub min: Option<Expr>,
    pub max: Option<Expr>,
    pub default: Option<Expr>,
    pub structural: bool,
}

pub(crate) enum Returns {
    /// A token for each of these outputs, if any.
    Tokens(Vec<Type>),
    Batch,
    /// Whatever ports `refine` declares.
    Outputs,
    /// Whether a firing with dynamic rates has completed.
    Step,
    /// The actor itself.
    Actor,
}

impl Declaration {
    pub fn parse(options: TokenStream, mut function: ItemFn) -> Result<Self> {
        let (name, options) = parse_options.parse2(options)?;
        let arguments =
            function.sig.inputs.iter_mut().map(parse_argument).collect::<Result<_>>()?;
        let (returns, fallible) = parse_return(&function.sig.output);
        let docs = docs(&function.attrs);
        let actor = Declaration { function, name, docs, options, arguments, returns, fallible };
        actor.validate()?;
        Ok(actor)
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Input(port) | Role::Output(port) => Some(port),
            _ => None,
        })
    }

    pub fn params(&self) -> impl Iterator<Item = (&Argument, &Param)> {
        self.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Param(param) => Some((argument, &**param)),
            _ => None,
        })
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&Argument, &Port)> {
        self.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Input(port) => Some((argument, port)),
            _ => None,
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = (&Argument, &Port)> {
        self.arguments.iter().filter_map(|argument| match &argument.role {
            Role::Output(port) => Some((argument, port)),
            _ => None,
        })
    }

    /// Whether the function is called once for a batch, and not once for each firing.
    pub fn is_batched(&self) -> bool {
        matches!(self.returns, Returns::Batch | Returns::Outputs)
            || self.ports().any(|port| !port.is_single())
    }

    /// Whether a firing may be left undone, or be the last.
    pub fn may_stop(&self) -> bool {
        matches!(self.returns, Returns::Step)
    }

    pub fn has(&self, role: fn(&Role) -> bool) -> bool {
        self.arguments.iter().any(|argument| role(&argument.role))
    }

    fn validate(&self) -> Result<()> {
        let fail = |message| Err(Error::new(self.function.sig.ident.span(), message));
        let returned = if let Returns::Tokens(types) = &self.returns { types.len() } else { 0 };
        let single = returned > 0 || self.may_stop() || self.ports().any(Port::is_single);
        let stateful = self.has(|role| matches!(role, Role::State(..)));
        let reads =
            self.has(|role| matches!(role, Role::Input(Port { form: Form::Dynamic(_), .. })));
        let is_maker = matches!(self.returns, Returns::Actor);
        if self.docs.is_empty() {
            fail("an actor needs a doc comment, which becomes its manual page")
        } else if is_maker && self.has(|role| !matches!(role, Role::Param(_) | Role::Setup)) {
            fail("a function that returns its actor takes only parameters and a `&Setup`")
        } else if !is_maker && self.options.is_source && self.options.extent.is_none() {
            fail("say how long the stream is: `source = Extent::...`")
        } else if reads && !self.may_stop() {
            fail("an actor with a `Reader` returns a `Step`")
        } else if single && self.is_batched() {
            fail("ports must be all single tokens, or all slices and batches")
        } else if self.ports().any(|port| {
            matches!(port.form, Form::One(_)) && port.rate.is_some()
                || port.is_single() && port.window.is_some()
        }) {
            fail("a port with a rate or a window must be a slice")
        } else if returned > 1 && self.options.outputs.len() != returned {
            fail("name each returned token with `outputs(a, b)`")
        } else if self.options.finish.is_some() && !stateful {
            fail("`finish` needs a `#[state]` argument")
        } else if self.options.aggregate.is_some() && self.options.finish.is_none() {
            fail("an aggregate gives its result from `finish`")
        } else {
            Ok(())
        }
    }
}

impl Port {
    /// Whether it belongs to a function that is called for each firing.
    pub fn is_single(&self) -> bool {
        matches!(self.form, Form::One(_) | Form::Dynamic(_))
    }
}

fn parse_options(input: ParseStream<'_>) -> Result<(LitStr, Options)> {
    let name = input.parse()?;
    input.parse::<Option<Token![,]>>()?;
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        match key(&meta).as_str() {
            "source" => {
                options.is_source = true;
                options.extent = meta.value().ok().map(|value| value.parse()).transpose()?;
            }
            "value" => options.value = true,
            "light" => options.light = true,
            "aggregate" => options.aggregate = Some(meta.value()?.parse()?),
            "finish" => options.finish = Some(meta.value()?.parse()?),
            "refine" => options.refine = Some(meta.value()?.parse()?),
            "inputs" => parse_names(&meta, &mut options.inputs)?,
            "outputs" => parse_names(&meta, &mut options.outputs)?,
            _ => {
                let known = "source, value, light, aggregate, finish, refine, inputs or outputs";
                return Err(meta.error(format!("expected {known}")));
            }
        }
        Ok(())
    });
    parser.parse2(input.parse()?)?;
    Ok((name, options))
}

fn parse_names(meta: &ParseNestedMeta<'_>, names: &mut Vec<(Ident, String)>) -> Result<()> {
    meta.parse_nested_meta(|port| {
        let docs = port.value().ok().map(|value| value.parse::<LitStr>()).transpose()?;
        names.push((
            port.path.require_ident()?.clone(),
            docs.map(|d| d.value()).unwrap_or_default(),
        ));
        Ok(())
    })
}

fn parse_argument(argument: &mut FnArg) -> Result<Argument> {
    let FnArg::Typed(PatType { attrs, pat, ty, .. }) = argument else {
        return Err(Error::new(argument.span(), "an actor is a free function"));
    };
    let Pat::Ident(name) = &**pat else {
        return Err(Error::new(pat.span(), "an actor's arguments need plain names"));
    };
    let attrs = std::mem::take(attrs);
    let find = |name| attrs.iter().find(|attr| attr.path().is_ident(name));
    let (borrowed, ty) = (matches!(**ty, Type::Reference(_)), referent(ty).clone());
    let role = if let Some(attr) = find("input") {
        Role::Input(parse_port(attr, ty)?)
    } else if let Some(attr) = find("output") {
        if !matches!(ty, Type::Slice(_)) && !is_named(&ty, "Writer") {
            let message = "an output is `&mut [T]` or `&mut Writer<T>`; return single tokens";
            return Err(Error::new(ty.span(), message));
        }
        Role::Output(parse_port(attr, ty)?)
    } else if find("state").is_some() {
        let mut init = None;
        for_each_option(find("state"), |meta| match key(&meta).as_str() {
            "init" => meta.value()?.parse().map(|value| init = Some(value)),
            _ => Err(meta.error("expected init")),
        })?;
        Role::State(ty, init)
    } else if is_named(&ty, "Setup") {
        Role::Setup
    } else if is_named(&ty, "Context") {
        Role::Context
    } else {
        let mut param =
            Param { ty, borrowed, min: None, max: None, default: None, structural: false };
        for_each_option(find("param"), |meta| {
            match key(&meta).as_str() {
                "min" => param.min = Some(meta.value()?.parse()?),
                "max" => param.max = Some(meta.value()?.parse()?),
                "default" => param.default = Some(meta.value()?.parse()?),
                "structural" => param.structural = true,
                _ => return Err(meta.error("expected min, max, default or structural")),
            }
            Ok(())
        })?;
        Role::Param(Box::new(param))
    };
    Ok(Argument { name: name.ident.clone(), docs: docs(&attrs), role })
}

fn parse_port(attr: &Attribute, ty: Type) -> Result<Port> {
    let (optional, ty) = inside(&ty, "Option").map_or((false, &ty), |ty| (true, referent(ty)));
    let form = match (ty, inside(ty, "Reader").or(inside(ty, "Writer"))) {
        (_, Some(token)) => Form::Dynamic(token.clone()),
        (Type::Slice(slice), _) if is_named(&slice.elem, "Batch") => Form::Variadic,
        (Type::Slice(slice), _) => Form::Slice((*slice.elem).clone()),
        _ if is_named(ty, "Batch") => Form::Batch,
        _ => Form::One(ty.clone()),
    };
    let mut port =
        Port { form, rate: None, window: None, by_rows: false, optional, overwrites: false };
    for_each_option(Some(attr), |meta| {
        match key(&meta).as_str() {
            "rate" => port.rate = Some(meta.value()?.parse()?),
            "window" => port.window = Some(meta.value()?.parse()?),
            "by_rows" => port.by_rows = true,
            "overwrites" => port.overwrites = true,
            _ => return Err(meta.error("expected rate, window, by_rows or overwrites")),
        }
        Ok(())
    })?;
    Ok(port)
}

/// What the function returns, and whether that is inside a `Result`.
fn parse_return(output: &ReturnType) -> (Returns, bool) {
    let ReturnType::Type(_, ty) = output else { return (Returns::Tokens(Vec::new()), false) };
    let inner = inside(ty, "Result");
    let returns = match inner.unwrap_or(ty) {
        Type::Tuple(tuple) => Returns::Tokens(tuple.elems.iter().cloned().collect()),
        ty if is_named(ty, "Batch") => Returns::Batch,
        ty if is_named(ty, "Outputs") => Returns::Outputs,
        ty if is_named(ty, "Step") => Returns::Step,
        ty if is_named(ty, "Actor") => Returns::Actor,
        ty => Returns::Tokens(vec![ty.clone()]),
    };
    (returns, inner.is_some())
}

/// The `T` of `name<T>`.
fn inside<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    generics.args.iter().find_map(|argument| match argument {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    })
}

fn referent(ty: &Type) -> &Type {
    if let Type::Reference(reference) = ty { &reference.elem } else { ty }
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn for_each_option(
    attr: Option<&Attribute>,
    read: impl FnMut(ParseNestedMeta<'_>) -> Result<()>,
) -> Result<()> {
    match attr {
        Some(attr) if matches!(attr.meta, Meta::List(_)) => attr.parse_nested_meta(read),
        _ => Ok(()),
    }
}

fn key(meta: &ParseNestedMeta<'_>) -> String {
    meta.path.get_ident().map(Ident::to_string).unwrap_or_default()
}

fn docs(attrs: &[Attribute]) -> String {
    let line = |attr: &Attribute| {
        let pair = attr.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("doc"))?;
        let Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) = &pair.value else { return None };
        let text = text.value();
        Some(text.strip_prefix(' ').unwrap_or(&text).to_owned())
    };
    attrs.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}
