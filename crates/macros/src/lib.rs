//! The `#[actor]` attribute of Tidemill. Use it through `tidemill_engine`, which documents it.

mod declaration;
mod expand;
mod fire;
mod worker;

use proc_macro::TokenStream;

/// Declares an actor.
#[proc_macro_attribute]
pub fn actor(options: TokenStream, item: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(item as syn::ItemFn);
    declaration::Declaration::parse(options.into(), function)
        .map_or_else(|error| error.to_compile_error(), |actor| expand::expand(&actor))
        .into()
}
