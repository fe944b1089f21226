//! Writes the method that does a batch of firings, with the actor's function inlined in its loop.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use crate::declaration::{Argument, Declaration, Form, Port, Returns, Role};

/// The parts of the method.
#[derive(Default)]
struct Parts {
    before: Vec<TokenStream>,
    passed: Vec<TokenStream>,
    /// The outputs that are arguments, each something that a batch is made from.
    outputs: Vec<Ident>,
    readers: Vec<Ident>,
    writers: Vec<Ident>,
}

pub(crate) fn fire(actor: &Declaration) -> TokenStream {
    let Parts { before, passed, outputs, readers, writers } = parts(actor);
    let call = call(actor, passed);
    let given = |returned: &[Ident]| quote!(__::Outputs::from([#(__::Batch::from(#outputs),)* #(__::Batch::from(#returned)),*]));
    let body = match &actor.returns {
        Returns::Outputs | Returns::Actor => quote!(let __outputs = #call; Ok(__outputs)),
        Returns::Batch => {
            let given = given(&[format_ident!("__batch")]);
            quote!(let __batch = #call; Ok(#given))
        }
        Returns::Tokens(_) if actor.is_batched() => {
            let given = given(&[]);
            quote!(#call; Ok(#given))
        }
        Returns::Tokens(types) => {
            let tokens: Vec<_> = (0..types.len()).map(|at| format_ident!("__token{at}")).collect();
            let lists: Vec<_> = (0..types.len()).map(|at| format_ident!("__tokens{at}")).collect();
            // `give_all` knows the length beforehand, so that loop can use vectors.
            let firings = match &lists[..] {
                [list] if !actor.fallible => {
                    quote!(#list.give_all((0..__count).map(|__at| #call));)
                }
                _ => quote! {
                    for __at in 0..__count {
                        let (#(#tokens),*) = #call;
                        #(#lists.give(#tokens);)*
                    }
                },
            };
            let given = given(&lists);
            quote!(#(let mut #lists = __::Writer::new(__count);)* #firings Ok(#given))
        }
        Returns::Step => {
            let ports: Vec<_> = readers.iter().chain(&writers).collect();
            let marks: Vec<_> = ports.iter().map(|port| format_ident!("{port}_mark")).collect();
            let given = given(&[]);
            quote! {
                let (mut __at, mut __pause) = (0, None);
                while __at < __count {
                    #(let #marks = __::Mark::mark(&mut #ports);)*
                    match #call {
                        Ok(()) => __at += 1,
                        Err(__::Stop::End) => {
                            (__at, __pause) = (__at + 1, Some(__::Pause::Ended));
                            break;
                        }
                        Err(__::Stop::Blocked(__why)) => {
                            #(__::Mark::undo(&mut #ports, #marks);)*
                            __pause = Some(__why);
                            break;
                        }
                        Err(__::Stop::Failed(__error)) => return Err(__error),
                    }
                }
                let __taken = [#(__::Mark::mark(&mut #readers)),*].into_iter().collect();
                Ok(#given.after(__::Progress { fired: __at, taken: __taken, pause: __pause }))
            }
        }
    };
    quote! {
        #[allow(unused_parens)]
        fn fire(
            &mut self,
            __cx: &__::Context<'_>,
            __inputs: &mut [__::Batch],
        ) -> __::Result<__::Outputs> {
            let __count = __cx.count();
            #(#before)*
            #body
        }
    }
}

/// A call of the actor's function.
pub(crate) fn call(actor: &Declaration, passed: Vec<TokenStream>) -> TokenStream {
    let (function, unwrap) = (&actor.function.sig.ident, actor.fallible.then(|| quote!(?)));
    quote!(#function(#(#passed),*) #unwrap)
}

/// How an argument is passed, if the worker holds it.
pub(crate) fn own(Argument { name, role, .. }: &Argument) -> Option<TokenStream> {
    match role {
        Role::Param(param) if param.borrowed => Some(quote!(&*self.#name)),
        Role::Param(_) => Some(quote!(self.#name)),
        Role::State(..) => Some(quote!(&mut self.__state)),
        _ => None,
    }
}

fn parts(actor: &Declaration) -> Parts {
    let (mut parts, mut inputs) = (Parts::default(), 0..);
    for (at, argument) in actor.arguments.iter().enumerate() {
        let local = format_ident!("__argument{at}");
        let passed = match &argument.role {
            Role::Input(port) => parts.input(port, inputs.next().unwrap_or_default(), local),
            Role::Output(port) => parts.output(port, local),
            _ => own(argument).unwrap_or(quote!(__cx)),
        };
        parts.passed.push(passed);
    }
    parts
}

impl Parts {
    fn input(&mut self, port: &Port, input: usize, local: Ident) -> TokenStream {
        let batch = quote!(__inputs[#input]);
        let (before, passed) = match &port.form {
            Form::One(ty) if port.optional => {
                (quote!(#batch.tokens::<#ty>()?), quote!(#local.get(__at)))
            }
            Form::One(ty) => (quote!(&#batch.tokens::<#ty>()?[..__count]), quote!(&#local[__at])),
            Form::Slice(ty) if port.optional => {
                (quote!(#batch.tokens::<#ty>()?), quote!((!#local.is_empty()).then_some(#local)))
            }
            Form::Slice(ty) => (quote!(#batch.tokens::<#ty>()?), quote!(#local)),
            Form::Batch if port.optional => {
                (quote!(&#batch), quote!((!#local.is_empty()).then_some(#local)))
            }
            Form::Batch => (quote!(&#batch), quote!(#local)),
            Form::Variadic => (quote!(&__inputs[#input..]), quote!(#local)),
            Form::Dynamic(ty) => {
                self.readers.push(local.clone());
                (quote!(__::Reader::<#ty>::new(__cx, #input, &#batch)?), quote!(&mut #local))
            }
        };
        self.before.push(quote!(#[allow(unused_mut)] let mut #local = #before;));
        passed
    }

    fn output(&mut self, port: &Port, local: Ident) -> TokenStream {
        let output = self.outputs.len();
        self.outputs.push(local.clone());
        let (before, passed) = match &port.form {
            Form::Slice(ty) => {
                let zero = (!port.overwrites).then(|| quote!(__tokens.fill(Default::default())));
                let made = quote!(__::Batch::make::<#ty>(__cx.due(#output), |__tokens| { #zero }));
                (made, quote!(#local.tokens_mut()?))
            }
            _ => {
                self.writers.push(local.clone());
                (quote!(__::Writer::new(__count)), quote!(&mut #local))
            }
        };
        self.before.push(quote!(let mut #local = #before;));
        passed
    }
}
