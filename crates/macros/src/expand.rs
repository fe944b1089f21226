//! Writes an actor's definition: its declaration, its signature and the loop that fires it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, Ident, Type};

use crate::declaration::{Argument, Declaration, Form, Param, Port, Returns, Role};

pub(crate) fn expand(actor: &Declaration) -> TokenStream {
    let Declaration { function, name, docs, options, .. } = actor;
    let constant = format_ident!("{}", label(&function.sig.ident).to_uppercase());
    let about = format!("The `{}` actor, to add to a registry.", name.value());
    let (names, params): (Vec<_>, Vec<_>) =
        params(actor).map(|(a, param)| (&a.name, param)).unzip();
    let types = params.iter().map(|param| &param.ty);
    let places = 0..names.len();
    let parameters = self::params(actor).map(|(argument, param)| parameter(actor, argument, param));
    let (signature, rates, fire) = (signature(actor), rates(actor), fire(actor));
    let refine = options.refine.iter();
    let state = state(actor);
    let extent = options.source.iter().map(|source| {
        let passed = names.iter().zip(&params).map(|(name, param)| pass(name, param));
        quote! {
            #[allow(unused_variables)]
            fn extent(&self) -> __::Result<Option<__::Extent>> {
                #(let #names = #passed;)*
                Ok(Some(#source))
            }
        }
    });
    quote! {
        #function

        #[doc = #about]
        pub const #constant: fn() -> ::tidemill_engine::Definition = || {
            use ::tidemill_engine::expansion as __;

            struct __Node { #(#names: #types,)* }

            impl __::Actor for __Node {
                #(#extent)*
                #state
                #fire
            }

            __::Definition {
                declaration: __::Declaration {
                    name: #name,
                    docs: #docs,
                    parameters: vec![#(#parameters),*],
                    signature: #signature,
                },
                refine: |__node| {
                    #rates
                    #(
                        let __refine: fn(&mut __::Refinement<'_>) -> __::Result<()> = #refine;
                        __refine(__node)?;
                    )*
                    Ok(())
                },
                create: |__setup| Ok(Box::new(__Node { #(#names: __setup.argument(#places)?,)* })),
            }
        };
    }
}

/// The name that graphs use: `r#type` is `type`, and an unread `_tokens` is `tokens`.
fn label(name: &Ident) -> String {
    name.unraw().to_string().trim_start_matches('_').to_owned()
}

fn params(actor: &Declaration) -> impl Iterator<Item = (&Argument, &Param)> {
    actor.arguments.iter().filter_map(|argument| match &argument.role {
        Role::Param(param) => Some((argument, &**param)),
        _ => None,
    })
}

fn inputs(actor: &Declaration) -> impl Iterator<Item = (&Argument, &Port)> {
    actor.arguments.iter().filter_map(|argument| match &argument.role {
        Role::Input(port) => Some((argument, port)),
        _ => None,
    })
}

fn outputs(actor: &Declaration) -> impl Iterator<Item = (&Argument, &Port)> {
    actor.arguments.iter().filter_map(|argument| match &argument.role {
        Role::Output(port) => Some((argument, port)),
        _ => None,
    })
}

fn pass(name: &Ident, param: &Param) -> TokenStream {
    if param.borrowed { quote!(&self.#name) } else { quote!(self.#name) }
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
    let typed = |ty: &Type| quote!(<#ty as __::Token>::token_type());
    let declared = |(argument, port): (&Argument, &Port)| {
        let (name, docs, by_rows) = (label(&argument.name), &argument.docs, port.by_rows);
        let ty = match &port.form {
            Form::One(ty) | Form::Slice(ty) => typed(ty),
            Form::Batch => quote!(__::Type::Any),
        };
        let rate = port.rate.iter().filter(|_| rate_param(port).is_none());
        quote!(__::PortSpec {
            docs: #docs,
            by_rows: #by_rows,
            #(rate: __::Rate::from(#rate),)*
            ..__::PortSpec::new(#name, #ty)
        })
    };
    let options = &actor.options;
    let returned: Vec<TokenStream> = match &actor.returns {
        Returns::Tokens(types) => types.iter().chain(&options.aggregate).map(typed).collect(),
        Returns::Batch => vec![quote!(__::Type::Any)],
        Returns::Outputs => Vec::new(),
    };
    let names = (0..returned.len()).map(|at| options.outputs.get(at).map_or("out".into(), label));
    let (inputs, outputs) = (inputs(actor).map(declared), outputs(actor).map(declared));
    let firing = match options {
        _ if options.value => quote!(Once),
        _ if options.source.is_some() => quote!(Source),
        _ if options.aggregate.is_some() => quote!(Aggregate),
        _ => quote!(PerToken),
    };
    quote!(__::Signature {
        inputs: vec![#(#inputs),*],
        outputs: vec![#(#outputs,)* #(__::PortSpec::new(#names, #returned),)*],
        firing: __::Firing::#firing,
    })
}

/// Sets the rates that parameters give.
fn rates(actor: &Declaration) -> TokenStream {
    let set = |side: TokenStream, (at, (_, port)): (usize, (&Argument, &Port))| {
        let name = label(rate_param(port)?);
        Some(quote!(__node.signature.#side[#at].rate = __node.rate(#name)?;))
    };
    let inputs = inputs(actor).enumerate().filter_map(|port| set(quote!(inputs), port));
    let outputs = outputs(actor).enumerate().filter_map(|port| set(quote!(outputs), port));
    inputs.chain(outputs).collect()
}

fn state(actor: &Declaration) -> Option<TokenStream> {
    let ty = actor.arguments.iter().find_map(|argument| match &argument.role {
        Role::State(ty) => Some(ty),
        _ => None,
    })?;
    let finish = actor.options.finish.iter().map(|finish| {
        let result = quote!(__finish(__cx, __::state(Some(__state)))?);
        let body = match actor.options.aggregate {
            Some(_) => quote!(Ok(__::Outputs::from([__::Batch::new(vec![#result])]))),
            None => quote!(#result; Ok(__::Outputs::default())),
        };
        quote! {
            fn finish(&self, __cx: &__::Context<'_>, __state: &mut __::State) -> __::Result<__::Outputs> {
                let __finish: fn(&__::Context<'_>, &mut #ty) -> __::Result<_> = #finish;
                #body
            }
        }
    });
    Some(quote! {
        fn state(&self) -> Option<__::State> {
            Some(Box::new(<#ty>::default()))
        }
        #(#finish)*
    })
}

fn fire(actor: &Declaration) -> TokenStream {
    let mut before = Vec::new();
    let mut made = Vec::new();
    let mut input = 0usize;
    let mut passed = Vec::new();
    for (at, argument) in actor.arguments.iter().enumerate() {
        let local = format_ident!("__argument{at}");
        passed.push(match &argument.role {
            Role::Context => quote!(__cx),
            Role::Param(param) => pass(&argument.name, param),
            Role::State(ty) => {
                before.push(quote!(let #local = __::state::<#ty>(__state);));
                quote!(#local)
            }
            Role::Input(port) => {
                before.push(match &port.form {
                    Form::One(ty) => {
                        quote!(let #local = &__inputs[#input].tokens::<#ty>()?[..__count];)
                    }
                    Form::Slice(ty) => quote!(let #local = __inputs[#input].tokens::<#ty>()?;),
                    Form::Batch => quote!(let #local = &__inputs[#input];),
                });
                input += 1;
                if matches!(port.form, Form::One(_)) {
                    quote!(&#local[__at])
                } else {
                    quote!(#local)
                }
            }
            Role::Output(_) => {
                let output = made.len();
                before.push(quote!(let mut #local = vec![Default::default(); __cx.due(#output)?];));
                made.push(quote!(__::Batch::new(#local)));
                quote!(&mut #local)
            }
        });
    }
    let function = &actor.function.sig.ident;
    let call = if actor.fallible {
        quote!(#function(#(#passed),*)?)
    } else {
        quote!(#function(#(#passed),*))
    };
    let body = match &actor.returns {
        Returns::Outputs => quote!(let __outputs = #call; Ok(__outputs)),
        Returns::Batch => quote!(let __batch = #call; Ok(__::Outputs::from([#(#made,)* __batch]))),
        Returns::Tokens(_) if actor.is_batched() => {
            quote!(#call; Ok(__::Outputs::from([#(#made),*])))
        }
        Returns::Tokens(types) => {
            let tokens: Vec<_> = (0..types.len()).map(|at| format_ident!("__token{at}")).collect();
            let lists: Vec<_> = (0..types.len()).map(|at| format_ident!("__tokens{at}")).collect();
            quote! {
                #(let mut #lists = Vec::with_capacity(__count);)*
                for __at in 0..__count {
                    let (#(#tokens),*) = #call;
                    #(#lists.push(#tokens);)*
                }
                Ok(__::Outputs::from([#(__::Batch::new(#lists)),*]))
            }
        }
    };
    quote! {
        #[allow(unused_parens)]
        fn fire(
            &self,
            __cx: &__::Context<'_>,
            __state: Option<&mut __::State>,
            __inputs: &[__::Batch],
        ) -> __::Result<__::Outputs> {
            let __count = __cx.count();
            #(#before)*
            #body
        }
    }
}
