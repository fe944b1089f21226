//! The `#[actor]` attribute of Tidemill. Use it through `tidemill` or `tidemill_engine`, which
//! document it.

mod declaration;
mod expand;
mod fire;
mod worker;

use proc_macro::TokenStream;

use crate::expand::User;

/// Declares an actor.
#[proc_macro_attribute]
pub fn actor(options: TokenStream, item: TokenStream) -> TokenStream {
    declare(options, item, User::Library)
}

/// Declares an actor, as a node with typed ports.
#[proc_macro_attribute]
pub fn node(options: TokenStream, item: TokenStream) -> TokenStream {
    declare(options, item, User::Program)
}

fn declare(options: TokenStream, item: TokenStream, user: User) -> TokenStream {
    let function = syn::parse_macro_input!(item as syn::ItemFn);
    declaration::Declaration::parse(options.into(), function)
        .map_or_else(|error| error.to_compile_error(), |actor| expand::expand(&actor, user))
        .into()
}
