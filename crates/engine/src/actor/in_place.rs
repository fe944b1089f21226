//! The loops of actors that turn each number into another of its type.
//!
//! A loop with state is as slow as its chain of dependent operations, and leaves most of the
//! processor idle. Neighbours of one type therefore share a loop, in which a token stays in a
//! register, and unlike neighbours take turns on short strips.

use std::any::Any;
use std::mem::replace;

use fearless_simd::{Level, dispatch};

use crate::{Token, Worker};

/// The tokens that fill a cache line.
pub type Strip = [u64; 8];

/// The most neighbours that share a loop with the first. More would run out of registers.
pub const MOST_TWINS: usize = 4;

/// A worker that is one function of one token.
pub trait OneForOne: Worker {
    /// Its token, a number.
    type Token: Token;

    /// Does one firing.
    fn one(&mut self, token: &Self::Token) -> Self::Token;
}

/// One of the twins that [`Worker::pass`] is handed, as its own type.
pub fn twin<W: Worker>(worker: &mut Box<dyn Worker>) -> &mut W {
    let worker: &mut dyn Any = &mut **worker;
    worker.downcast_mut().expect("twins are of one type")
}

// Each worker is an argument of its own. That tells the compiler that none is part of another, so
// their states stay in registers, but only as long as the call is not inlined.
macro_rules! loops {
    ($(#[$meta:meta])* $name:ident, $body:ident, $wrap:ident, $inline:ident) => {
        $(#[$meta])*
        pub fn $name<W: OneForOne>(first: &mut W, twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
            let tokens = W::Token::from_bytes(block);
            loops!(@match $body, $wrap, $inline, first, twins, tokens, [], [b], [b, c], [b, c, d], [b, c, d, e]);
        }
    };
    (@match $body:ident, $wrap:ident, $inline:ident, $first:ident, $twins:ident, $tokens:ident, $([$($twin:ident),*]),*) => {
        match $twins {
            $([$($twin),*] => {
                #[inline($inline)]
                fn run<W: OneForOne>(tokens: &mut [W::Token], first: &mut W, $($twin: &mut W),*) {
                    $body!(tokens, first, $($twin),*)
                }
                $(let $twin = twin($twin);)*
                $wrap!(run($tokens, $first, $($twin),*))
            })*
            _ => unreachable!("there are at most {MOST_TWINS} twins"),
        }
    };
}

/// Takes each token through all the workers.
macro_rules! in_turn {
    ($tokens:expr, $first:expr, $($twin:ident),*) => {
        for token in $tokens {
            let passed = $first.one(token);
            $(let passed = $twin.one(&passed);)*
            *token = passed;
        }
    };
}

/// Keeps each worker one token behind the one before it, so that no step of a round waits for
/// another. Each twin holds the token that it will take next.
macro_rules! staggered {
    ($tokens:ident, $first:ident,) => {
        in_turn!($tokens, $first,)
    };
    ($tokens:ident, $first:ident, $($twin:ident),+) => {{
        let (depth, len) = ([$(stringify!($twin)),+].len(), $tokens.len());
        if len < depth {
            return in_turn!($tokens, $first, $($twin),+);
        }
        in_turn!(&mut $tokens[..depth], $first,);
        let mut lead = depth;
        $(
            lead -= 1;
            in_turn!(&mut $tokens[..lead], $twin,);
            let mut $twin = ($twin, $tokens[lead].clone());
        )+
        for at in depth..len {
            let passed = $first.one(&$tokens[at]);
            $(let passed = $twin.0.one(&replace(&mut $twin.1, passed));)+
            $tokens[at - depth] = passed;
        }
        let mut rest = len;
        $(
            rest -= 1;
            $tokens[rest] = $twin.1;
            in_turn!(&mut $tokens[rest..], $twin.0,);
        )+
    }};
}

macro_rules! plain {
    ($call:expr) => {
        $call
    };
}

macro_rules! wide {
    ($call:expr) => {
        dispatch!(Level::new(), _simd => $call)
    };
}

loops! {
    /// [`Worker::pass`] for a worker with state.
    pass, staggered, plain, never
}

loops! {
    /// [`Worker::pass`] for a worker without state, on the widest vectors that the machine has.
    pass_wide, in_turn, wide, always
}

/// [`Worker::strip`], unrolled.
#[inline(always)]
pub fn strip<W: OneForOne>(worker: &mut W, strip: &mut Strip) {
    for token in W::Token::from_bytes(bytemuck::cast_slice_mut(strip)) {
        *token = worker.one(token);
    }
}
