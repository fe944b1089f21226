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
    pub source: Option<Expr>,
    pub value: bool,
    pub aggregate: Option<Type>,
    pub finish: Option<Expr>,
    pub refine: Option<Expr>,
    pub outputs: Vec<Ident>,
}

pub(crate) struct Argument {
    pub name: Ident,
    pub docs: String,
    pub role: Role,
}

pub(crate) enum Role {
    Context,
    State(Type),
    Input(Port),
    Output(Port),
    Param(Box<Param>),
}

pub(crate) struct Port {
    pub form: Form,
    pub rate: Option<Expr>,
    pub by_rows: bool,
}

pub(crate) enum Form {
    /// `&T`: one token, in a call for each firing.
    One(Type),
    /// `&[T]`: the tokens of a whole batch of firings.
    Slice(Type),
    /// `&Batch`: the same, of any type.
    Batch,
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

    /// Whether the function is called once for a batch, and not once for each firing.
    pub fn is_batched(&self) -> bool {
        !matches!(self.returns, Returns::Tokens(_))
            || self.ports().any(|port| !matches!(port.form, Form::One(_)))
    }

    fn validate(&self) -> Result<()> {
        let fail = |message| Err(Error::new(self.function.sig.ident.span(), message));
        let returned = if let Returns::Tokens(types) = &self.returns { types.len() } else { 0 };
        let single = returned > 0 || self.ports().any(|port| matches!(port.form, Form::One(_)));
        let stateful =
            self.arguments.iter().any(|argument| matches!(argument.role, Role::State(_)));
        if self.docs.is_empty() {
            fail("an actor needs a doc comment, which becomes its manual page")
        } else if single && self.is_batched() {
            fail("ports must be all single tokens, or all slices and batches")
        } else if single && self.ports().any(|port| port.rate.is_some()) {
            fail("a port with a rate must be a slice")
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

fn parse_options(input: ParseStream<'_>) -> Result<(LitStr, Options)> {
    let name = input.parse()?;
    input.parse::<Option<Token![,]>>()?;
    let mut options = Options::default();
    let parser = syn::meta::parser(|meta| {
        match key(&meta).as_str() {
            "source" => options.source = Some(meta.value()?.parse()?),
            "value" => options.value = true,
            "aggregate" => options.aggregate = Some(meta.value()?.parse()?),
            "finish" => options.finish = Some(meta.value()?.parse()?),
            "refine" => options.refine = Some(meta.value()?.parse()?),
            "outputs" => meta.parse_nested_meta(|port| {
                options.outputs.push(port.path.require_ident()?.clone());
                Ok(())
            })?,
            _ => {
                return Err(
                    meta.error("expected source, value, aggregate, finish, refine or outputs")
                );
            }
        }
        Ok(())
    });
    parser.parse2(input.parse()?)?;
    Ok((name, options))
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
    let (borrowed, ty) = match &**ty {
        Type::Reference(reference) => (true, (*reference.elem).clone()),
        other => (false, other.clone()),
    };
    let role = if let Some(attr) = find("input") {
        Role::Input(parse_port(attr, ty)?)
    } else if let Some(attr) = find("output") {
        if !matches!(ty, Type::Slice(_)) {
            return Err(Error::new(ty.span(), "an output is `&mut [T]`; return single tokens"));
        }
        Role::Output(parse_port(attr, ty)?)
    } else if find("state").is_some() {
        Role::State(ty)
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
    let form = match ty {
        Type::Slice(slice) => Form::Slice(*slice.elem),
        ty if is_named(&ty, "Batch") => Form::Batch,
        ty => Form::One(ty),
    };
    let mut port = Port { form, rate: None, by_rows: false };
    for_each_option(Some(attr), |meta| {
        match key(&meta).as_str() {
            "rate" => port.rate = Some(meta.value()?.parse()?),
            "by_rows" => port.by_rows = true,
            _ => return Err(meta.error("expected rate or by_rows")),
        }
        Ok(())
    })?;
    Ok(port)
}

/// What the function returns, and whether that is inside a `Result`.
fn parse_return(output: &ReturnType) -> (Returns, bool) {
    let ReturnType::Type(_, ty) = output else { return (Returns::Tokens(Vec::new()), false) };
    let inner = inside_result(ty);
    let returns = match inner.unwrap_or(ty) {
        Type::Tuple(tuple) => Returns::Tokens(tuple.elems.iter().cloned().collect()),
        ty if is_named(ty, "Batch") => Returns::Batch,
        ty if is_named(ty, "Outputs") => Returns::Outputs,
        ty => Returns::Tokens(vec![ty.clone()]),
    };
    (returns, inner.is_some())
}

fn inside_result(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Result")?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    let GenericArgument::Type(inner) = generics.args.first()? else { return None };
    Some(inner)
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
