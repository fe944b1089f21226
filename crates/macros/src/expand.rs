//! Writes an actor's definition: its declaration and its signature.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Ident, Type};

use crate::declaration::{Argument, Declaration, Form, Param, Port, Returns};
use crate::worker;

/// Who declares an actor.
#[derive(Clone, Copy)]
pub(crate) enum User {
    /// A crate that depends on `tidemill_engine`.
    Library,
    /// One that may depend on `tidemill` alone.
    Program,
}

pub(crate) fn expand(actor: &Declaration, user: User) -> TokenStream {
    let Declaration { function, name, docs, options, .. } = actor;
    let constant = format_ident!("{}", label(&function.sig.ident).to_uppercase());
    let parameters = actor.params().map(|(argument, param)| parameter(actor, argument, param));
    let (signature, rates, create) = (signature(actor), rates(actor), worker::create(actor));
    let refine = options.refine.iter();
    let engine = match user {
        User::Library => quote!(::tidemill_engine),
        User::Program => quote!(::tidemill::engine),
    };
    let define = quote! {
        || {
            use #engine::expansion as __;

            __::Definition {
                declaration: __::Declaration {
                    name: #name,
                    docs: #docs,
                    parameters: vec![#(#parameters),*],
                    signature: #signature,
                },
                refine: Box::new(|__node| {
                    #rates
                    #(
                        let __refine: fn(&mut __::Refinement<'_>) -> __::Result<()> = #refine;
                        __refine(__node)?;
                    )*
                    Ok(())
                }),
                create: Box::new(|__setup| { #create }),
            }
        }
    };
    let (purpose, item) = match user {
        User::Library => {
            ("a registry", quote!(pub const #constant: fn() -> #engine::Definition = #define;))
        }
        User::Program => {
            let (vis, ports) = (&function.vis, port_types(actor));
            let value = quote!(::tidemill::Node::declared(#define));
            ("a flow", quote!(#vis const #constant: ::tidemill::Node<#ports> = #value;))
        }
    };
    let about = format!("The `{}` actor, to add to {purpose}.", name.value());
    quote!(#function #[doc = #about] #item)
}

/// The types on the inputs and on the outputs, as two tuples, if the function names them all.
fn port_types(actor: &Declaration) -> TokenStream {
    fn named<'a>((_, port): (&Argument, &'a Port)) -> Option<&'a Type> {
        match &port.form {
            Form::One(ty) | Form::Slice(ty) | Form::Dynamic(ty) => Some(ty),
            Form::Batch | Form::Variadic => None,
        }
    }
    let inputs: Option<Vec<_>> = actor.inputs().map(named).collect();
    let outputs: Option<Vec<_>> = actor.outputs().map(named).collect();
    let returned = match &actor.returns {
        Returns::Tokens(types) => Some(types.iter().chain(&actor.options.aggregate).collect()),
        Returns::Step => Some(Vec::new()),
        Returns::Batch | Returns::Outputs | Returns::Actor => None,
    };
    match (inputs, outputs, returned) {
        (Some(inputs), Some(outputs), Some(returned)) => {
            quote!((#(#inputs,)*), (#(#outputs,)* #(#returned,)*))
        }
        _ => quote!(::tidemill::Unchecked, ()),
    }
}

/// The name that graphs use: `r#type` is `type`, and an unread `_tokens` is `tokens`.
fn label(name: &Ident) -> String {
    name.unraw().to_string().trim_start_matches('_').to_owned()
}

/// The parameter that gives a port's rate, if one does.
fn rate_param(port: &Port) -> Option<&Ident> {
    if let Some(Expr::Path(path)) = &port.rate { path.path.get_ident() } else { None }
}

fn parameter(actor: &Declaration, argument: &Argument, param: &Param) -> TokenStream {
    let (name, docs, ty) = (label(&argument.name), &argument.docs, &param.ty);
    let structural =
        param.structural || actor.ports().any(|port| rate_param(port) == Some(&argument.name));
    let [min, max, default] = [&param.min, &param.max, &param.default].map(|value| match value {
        Some(value) => quote!(Some(__::Literal::value(#value))),
        None => quote!(None),
    });
    quote!(__::parameter::<#ty>(#name, #docs, [#min, #max], #default, #structural))
}

fn signature(actor: &Declaration) -> TokenStream {
    let options = &actor.options;
    let any = || quote!(__::Type::Any);
    let returned: Vec<TokenStream> = match &actor.returns {
        Returns::Tokens(types) => types.iter().chain(&options.aggregate).map(typed).collect(),
        Returns::Batch => vec![any()],
        Returns::Actor | Returns::Outputs => options.outputs.iter().map(|_| any()).collect(),
        Returns::Step => Vec::new(),
    };
    let named = |port: Option<&(Ident, String)>, ty: &TokenStream| {
        let (name, docs) = port.map_or(("out".into(), ""), |(name, docs)| (label(name), docs));
        quote!(__::PortSpec { docs: #docs, ..__::PortSpec::new(#name, #ty) })
    };
    let inputs = options.inputs.iter().map(|port| named(Some(port), &any()));
    let inputs = actor.inputs().map(declared).chain(inputs);
    let outputs = returned.iter().enumerate().map(|(at, ty)| named(options.outputs.get(at), ty));
    let outputs = actor.outputs().map(declared).chain(outputs);
    let firing = match options {
        _ if options.value => quote!(Once),
        _ if options.is_source => quote!(Source),
        _ if options.aggregate.is_some() => quote!(Aggregate),
        _ => quote!(PerToken),
    };
    quote!(__::Signature {
        inputs: vec![#(#inputs),*],
        outputs: vec![#(#outputs),*],
        firing: __::Firing::#firing,
    })
}

fn typed(ty: &Type) -> TokenStream {
    quote!(<#ty as __::Token>::token_type())
}

fn declared((argument, port): (&Argument, &Port)) -> TokenStream {
    let (name, docs) = (label(&argument.name), &argument.docs);
    let Port { by_rows, optional, .. } = port;
    let variadic = matches!(port.form, Form::Variadic);
    let ty = match &port.form {
        Form::One(ty) | Form::Slice(ty) | Form::Dynamic(ty) => typed(ty),
        Form::Batch | Form::Variadic => quote!(__::Type::Any),
    };
    let rate = match (&port.form, port.rate.as_ref().filter(|_| rate_param(port).is_none())) {
        (Form::Dynamic(_), None) => quote!(__::Rate::Dynamic),
        (_, Some(Expr::Array(phases))) => quote!(__::phases(&#phases)),
        (_, Some(rate)) => quote!(__::Rate::from(#rate)),
        (_, None) => quote!(__::Rate::from(1)),
    };
    quote!(__::PortSpec {
        docs: #docs,
        rate: #rate,
        by_rows: #by_rows,
        optional: #optional,
        variadic: #variadic,
        ..__::PortSpec::new(#name, #ty)
    })
}

/// Sets the rates that parameters give.
fn rates(actor: &Declaration) -> TokenStream {
    let set = |side: TokenStream, (at, (_, port)): (usize, (&Argument, &Port))| {
        let name = label(rate_param(port)?);
        Some(quote!(__node.signature.#side[#at].rate = __node.rate(#name)?;))
    };
    let inputs = actor.inputs().enumerate().filter_map(|port| set(quote!(inputs), port));
    let outputs = actor.outputs().enumerate().filter_map(|port| set(quote!(outputs), port));
    inputs.chain(outputs).collect()
}
