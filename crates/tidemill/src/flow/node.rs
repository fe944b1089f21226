//! Nodes with the types of their ports.

use std::marker::PhantomData;
use std::panic::Location;

use tidemill_engine::{Definition, Registry, Token};

use super::argument::Given;
use super::{Flow, IntoArgument, Stream};

/// An actor with its arguments, for [`Flow::add`] or [`Stream::through`].
///
/// `I` and `O` are tuples: the types of the tokens on its inputs and on its outputs.
/// [`#[actor]`](macro@crate::actor) declares a constant of this type.
#[must_use = "a node does nothing until it is added to a flow"]
pub struct Node<I, O> {
    pub(super) call: Call,
    ports: PhantomData<fn(I) -> O>,
}

/// Stands for inputs whose types the compiler cannot know. [`Flow::check`] checks them.
pub enum Unchecked {}

pub(super) struct Call {
    pub kind: Kind,
    pub name: Option<String>,
    pub arguments: Vec<Given>,
}

pub(super) enum Kind {
    Library(String),
    Declared(fn() -> Definition),
    Closure(Box<Definition>),
}

impl Node<Unchecked, ()> {
    /// A node of an actor that the flow's registry has, such as `signal.fir`. It is a sink until
    /// [`gives`](Self::gives) says otherwise.
    pub fn library(actor: &str) -> Self {
        Node::new(Kind::Library(actor.to_owned()))
    }

    /// Says what its first output carries. That is checked wherever the stream meets Rust code.
    pub fn gives<T: Token>(self) -> Node<Unchecked, (T,)> {
        self.gives_each()
    }

    /// The same for several outputs, as a tuple.
    pub fn gives_each<O: Outputs>(self) -> Node<Unchecked, O> {
        Node { call: self.call, ports: PhantomData }
    }
}

impl<I, O> Node<I, O> {
    pub(super) const fn new(kind: Kind) -> Self {
        Node { call: Call { kind, name: None, arguments: Vec::new() }, ports: PhantomData }
    }

    #[doc(hidden)]
    pub const fn declared(define: fn() -> Definition) -> Self {
        Node::new(Kind::Declared(define))
    }

    /// Passes the next positional argument.
    #[track_caller]
    pub fn arg(self, value: impl IntoArgument) -> Self {
        self.given(None, value)
    }

    /// Passes an argument by its key.
    #[track_caller]
    pub fn with(self, key: &str, value: impl IntoArgument) -> Self {
        self.given(Some(key.to_owned()), value)
    }

    /// Gives it a name for messages and reports, in the place of its actor's.
    pub fn named(mut self, name: &str) -> Self {
        self.call.name = Some(name.to_owned());
        self
    }

    /// `registry` with this node's actor, so that `.flow` files can name it. Panics if an
    /// [`#[actor]`](macro@crate::actor) has a name that is taken.
    pub fn register(self, registry: Registry) -> Registry {
        if let Kind::Declared(define) = self.call.kind {
            registry.with(&[define])
        } else {
            registry
        }
    }

    #[track_caller]
    fn given(mut self, key: Option<String>, value: impl IntoArgument) -> Self {
        self.call.arguments.push(Given { key, expr: value.into_expr(), call: Location::caller() });
        self
    }
}

/// Streams that can feed a node: none, one, a tuple or a `Vec`.
pub trait Inputs<'f> {
    /// The types of their tokens.
    type Tokens;

    #[doc(hidden)]
    #[track_caller]
    fn places(self, flow: &Flow) -> Vec<usize>;
}

/// The types on a node's inputs, if streams of `Tokens` may feed them.
#[diagnostic::on_unimplemented(message = "this node takes `{Self}`, but is given `{Tokens}`")]
pub trait Accepts<Tokens> {}

/// The types on a node's outputs.
pub trait Outputs {
    /// Nothing, one stream, or a tuple of them.
    type Streams<'f>;

    #[doc(hidden)]
    fn streams<'f>(flow: &'f Flow, next: &mut dyn FnMut() -> usize) -> Self::Streams<'f>;
}

impl<Tokens> Accepts<Tokens> for Unchecked {}

impl<'f, T: Token> Inputs<'f> for Vec<Stream<'f, T>> {
    type Tokens = Vec<T>;

    fn places(self, flow: &Flow) -> Vec<usize> {
        self.into_iter().map(|stream| stream.place_in(flow)).collect()
    }
}

// With one name, the parentheses around streams make no tuple, which is what is wanted.
macro_rules! tuples {
    ($(($($token:ident $stream:ident),*))*) => {$(
        impl<$($token),*> Accepts<($($token,)*)> for ($($token,)*) {}

        #[allow(unused_parens, unused_variables)]
        impl<'f, $($token: Token),*> Inputs<'f> for ($(Stream<'f, $token>),*) {
            type Tokens = ($($token,)*);

            fn places(self, flow: &Flow) -> Vec<usize> {
                let ($($stream),*) = self;
                vec![$($stream.place_in(flow)),*]
            }
        }

        #[allow(unused_parens, unused_variables, clippy::unused_unit)]
        impl<$($token: Token),*> Outputs for ($($token,)*) {
            type Streams<'f> = ($(Stream<'f, $token>),*);

            fn streams<'f>(flow: &'f Flow, next: &mut dyn FnMut() -> usize) -> Self::Streams<'f> {
                ($(Stream::<$token>::new(flow, next())),*)
            }
        }
    )*};
}

tuples! {
    ()
    (A a)
    (A a, B b)
    (A a, B b, C c)
    (A a, B b, C c, D d)
    (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
    (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h)
}
