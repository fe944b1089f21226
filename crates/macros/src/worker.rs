//! Writes the code that makes one node's actor, and its worker.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{Expr, Ident, Type};

use crate::declaration::{Declaration, Form, Returns, Role};
use crate::fire;

/// The body of a function from `__setup` to the actor.
pub(crate) fn create(actor: &Declaration) -> TokenStream {
    let light = actor.options.light.then(|| quote!(.light()));
    if !matches!(actor.returns, Returns::Actor) {
        let (worker, made) = (worker(actor), made(actor));
        return quote!(#worker Ok({ #made } #light));
    }
    let mut places = 0usize..;
    let passed = actor.arguments.iter().map(|argument| match &argument.role {
        Role::Param(param) => {
            let (place, borrow) = (places.next(), param.borrowed.then(|| quote!(&)));
            quote!(#borrow __setup.argument(#place)?)
        }
        _ => quote!(__setup),
    });
    let call = fire::call(actor, passed.collect());
    quote!(let __actor = #call; Ok(__actor #light))
}

/// A worker holds a copy of each parameter that is passed by value, and shares the others.
fn worker(actor: &Declaration) -> TokenStream {
    let fields = actor.params().map(|(argument, param)| {
        let (name, ty) = (&argument.name, &param.ty);
        if param.borrowed { quote!(#name: ::std::sync::Arc<#ty>) } else { quote!(#name: #ty) }
    });
    let state = state(actor).map(|(ty, _)| quote!(__state: #ty));
    let copies = actor
        .params()
        .enumerate()
        .filter(|(_, (argument, param))| !param.borrowed && !is_settled(actor, &argument.name));
    let (places, names): (Vec<_>, Vec<_>) = copies.map(|(at, (a, _))| (at, &a.name)).unzip();
    let finish = actor.options.finish.iter().map(|finish| {
        let ty = self::state(actor).map(|(ty, _)| ty);
        let result = quote!(__finish(__cx, &mut self.__state)?);
        let body = match actor.options.aggregate {
            Some(_) => quote!(Ok(__::Outputs::from([__::Batch::new(vec![#result])]))),
            None => quote!(#result; Ok(__::Outputs::default())),
        };
        quote! {
            fn finish(&mut self, __cx: &__::Context<'_>) -> __::Result<__::Outputs> {
                let __finish: fn(&__::Context<'_>, &mut #ty) -> __::Result<_> = #finish;
                #body
            }
        }
    });
    let fire = fire::fire(actor);
    let (one_for_one, passes) = in_place_token(actor).map(|ty| in_place(actor, ty)).unzip();
    quote! {
        struct __Worker { #(#fields,)* #state }

        #one_for_one

        impl __::Worker for __Worker {
            #fire
            #(#finish)*
            #passes

            fn tune(&mut self, __tuning: &__::Tuning<'_>) -> __::Result<()> {
                #(if let Some(__value) = __tuning.argument(#places)? {
                    self.#names = __value;
                })*
                __tuning.only(&[#(#places),*])
            }
        }
    }
}

/// Whether a window or the extent names `param`. Those are sized once, so that parameter cannot change.
fn is_settled(actor: &Declaration, param: &Ident) -> bool {
    fn names(tokens: TokenStream, param: &Ident) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(name) => name == *param,
            TokenTree::Group(group) => names(group.stream(), param),
            _ => false,
        })
    }
    names(actor.options.extent.to_token_stream(), param)
        || actor.ports().any(|port| names(port.window.to_token_stream(), param))
}

/// An expression for the actor.
fn made(actor: &Declaration) -> TokenStream {
    let read = actor.params().enumerate().map(|(place, (argument, param))| {
        let (name, ty) = (&argument.name, &param.ty);
        let value = quote!(__setup.argument::<#ty>(#place)?);
        let value = if param.borrowed { quote!(::std::sync::Arc::new(#value)) } else { value };
        quote!(let #name = #value;)
    });
    // As the function sees them.
    let seen: TokenStream = (actor.params().filter(|(_, param)| param.borrowed))
        .map(|(argument, _)| &argument.name)
        .map(|name| quote!(#[allow(unused_variables)] let #name = &*#name;))
        .collect();
    let fields = actor.params().map(|(argument, param)| {
        let name = &argument.name;
        if param.borrowed { quote!(#name: #name.clone()) } else { quote!(#name) }
    });
    let (new, state) = match state(actor) {
        Some((_, Some(init))) => (quote!(with_state), quote!(__state: { #seen #init })),
        Some(_) => (quote!(with_state), quote!(__state: Default::default())),
        None => (quote!(new), quote!()),
    };
    let extent = actor.options.extent.iter();
    let (inputs, windows): (Vec<_>, Vec<_>) = (actor.inputs().enumerate())
        .filter_map(|(input, (_, port))| Some((input, port.window.as_ref()?)))
        .unzip();
    let position = (!actor.has(is_context)).then(|| quote!(.ignores_position()));
    let end = actor.may_stop().then(|| quote!(.may_end()));
    let in_place = in_place_token(actor).into_iter();
    quote! {
        #(#read)*
        let __extent: Option<__::Extent> = None #(.or(Some({ #seen #extent })))*;
        let __windows: &[(usize, usize)] = &[#((#inputs, { #seen #windows })),*];
        let mut __actor = __::Actor::#new(move || __Worker { #(#fields,)* #state }) #position #end;
        if let Some(__extent) = __extent {
            __actor = __actor.extent(__extent);
        }
        #(if <#in_place as __::Token>::IS_NUMBER {
            __actor = __actor.in_place();
        })*
        __windows.iter().fold(__actor, |actor, &(input, tokens)| actor.window(input, tokens))
    }
}

fn state(actor: &Declaration) -> Option<(&Type, Option<&Expr>)> {
    actor.arguments.iter().find_map(|argument| match &argument.role {
        Role::State(ty, init) => Some((ty, init.as_ref())),
        _ => None,
    })
}

fn is_context(role: &Role) -> bool {
    matches!(role, Role::Context)
}

/// The type of its token, if it cannot fail, takes one, and gives one of that type or none.
fn in_place_token(actor: &Declaration) -> Option<&Type> {
    let ([port], Returns::Tokens(returned)) =
        (&actor.ports().collect::<Vec<_>>()[..], &actor.returns)
    else {
        return None;
    };
    let Form::One(ty) = &port.form else { return None };
    let written = |ty: &Type| ty.to_token_stream().to_string();
    let is_same = returned.len() <= 1 && returned.iter().all(|other| written(other) == written(ty));
    (is_same && !port.optional && !actor.fallible && !actor.has(is_context)).then_some(ty)
}

/// An impl of `OneForOne`, and the worker's methods that rest on it.
fn in_place(actor: &Declaration, ty: &Type) -> (TokenStream, TokenStream) {
    let passed = actor.arguments.iter().map(|a| fire::own(a).unwrap_or(quote!(__token)));
    let call = fire::call(actor, passed.collect());
    let is_sink = matches!(&actor.returns, Returns::Tokens(types) if types.is_empty());
    let body = if is_sink { quote!(#call; Clone::clone(__token)) } else { call };
    let pass = if state(actor).is_some() { quote!(pass) } else { quote!(pass_wide) };
    let one_for_one = quote! {
        impl __::OneForOne for __Worker {
            type Token = #ty;

            #[inline(always)]
            fn one(&mut self, __token: &#ty) -> #ty { #body }
        }
    };
    let passes = quote! {
        fn pass(&mut self, __twins: &mut [Box<dyn __::Worker>], __block: &mut [u8]) {
            if const { <#ty as __::Token>::IS_NUMBER } {
                __::#pass(self, __twins, __block);
            }
        }

        fn strip(&mut self, __strip: &mut __::Strip) {
            __::strip(self, __strip);
        }
    };
    (one_for_one, passes)
}
