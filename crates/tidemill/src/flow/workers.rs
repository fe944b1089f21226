//! The workers of closures that are more than a function of a batch.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use parking_lot::Mutex;
use tidemill_engine::{
    Batch, Context, OneForOne, Outputs, Reservation, Result, Strip, Token, Tuning, Worker, Writer,
    pass, pass_wide, strip,
};

/// Where a sink leaves its result.
pub(super) type Slot<T> = Arc<Mutex<Option<T>>>;

/// One output of these tokens.
#[inline(always)]
pub(super) fn given<T: Token>(cx: &Context<'_>, tokens: impl Iterator<Item = T>) -> Outputs {
    let mut out = Writer::new(cx.count());
    out.give_all(tokens);
    [out.into()].into()
}

/// A closure with its state. `Form` says how it is called.
pub(super) struct Closure<Form, S, F> {
    state: S,
    f: Arc<F>,
    form: PhantomData<fn() -> Form>,
}

/// For each `T`, to give a `U`.
pub(super) type Scan<T, U, S, F> = Closure<fn(T) -> U, S, F>;

/// For each firing, with its slices.
pub(super) type Chunks<T, U, S, F> = Closure<(Vec<T>, Vec<U>), S, F>;

/// For each `T`, to give the next state. The state is absent only during a call.
pub(super) type Fold<T, S, F> = Closure<[T; 1], (Option<S>, Slot<S>), F>;

impl<Form, S, F> Closure<Form, S, F> {
    pub fn new(state: S, f: F) -> Self {
        Closure { state, f: Arc::new(f), form: PhantomData }
    }
}

impl<Form, S: Clone, F> Clone for Closure<Form, S, F> {
    fn clone(&self) -> Self {
        Closure { state: self.state.clone(), f: Arc::clone(&self.f), form: PhantomData }
    }
}

impl<T: Token, U: Token, S, F> Worker for Scan<T, U, S, F>
where
    S: Send + 'static,
    F: Fn(&mut S, T) -> U + Send + Sync + 'static,
{
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let (state, f) = (&mut self.state, &*self.f);
        Ok(given(cx, inputs[0].tokens::<T>()?.iter().map(|token| f(state, token.clone()))))
    }

    fn pass(&mut self, twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
        if const { T::IS_NUMBER && U::IS_NUMBER && size_of::<S>() == 0 } {
            pass_wide(self, twins, block);
        } else if const { T::IS_NUMBER && U::IS_NUMBER } {
            pass(self, twins, block);
        }
    }

    fn strip(&mut self, tokens: &mut Strip) {
        strip(self, tokens);
    }
}

impl<T: Token, U: Token, S, F> OneForOne for Scan<T, U, S, F>
where
    S: Send + 'static,
    F: Fn(&mut S, T) -> U + Send + Sync + 'static,
{
    type Token = T;

    /// The compiler knows both types, so the cast leaves no trace.
    #[inline(always)]
    fn one(&mut self, token: &T) -> T {
        let result: &dyn Any = &(self.f)(&mut self.state, token.clone());
        result
            .downcast_ref::<T>()
            .expect("only a closure that keeps its type works in place")
            .clone()
    }
}

impl<T: Token, U: Token + Default, S, F> Worker for Chunks<T, U, S, F>
where
    S: Send + 'static,
    F: Fn(&mut S, &[T], &mut [U]) + Send + Sync + 'static,
{
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let (taken, firings) = (inputs[0].tokens::<T>()?, cx.count());
        let out = Batch::make(cx.due(0), |out: &mut [U]| {
            out.fill(U::default());
            let (take, give) = (taken.len() / firings, out.len() / firings);
            for (taken, out) in taken.chunks_exact(take).zip(out.chunks_exact_mut(give)) {
                (self.f)(&mut self.state, taken, out);
            }
        });
        Ok([out].into())
    }

    /// Its rates are read off each batch.
    fn tune(&mut self, _: &Tuning<'_>) -> Result<()> {
        Ok(())
    }
}

impl<T: Token, S, F> Worker for Fold<T, S, F>
where
    S: Send + 'static,
    F: Fn(S, T) -> S + Send + Sync + 'static,
{
    fn fire(&mut self, _: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        self.fold(inputs[0].tokens()?);
        Ok(Outputs::default())
    }

    fn finish(&mut self, _: &Context<'_>) -> Result<Outputs> {
        *self.state.1.lock() = self.state.0.take();
        Ok(Outputs::default())
    }

    /// Nothing follows a sink, so it has no twins.
    #[inline(always)]
    fn pass(&mut self, _twins: &mut [Box<dyn Worker>], block: &mut [u8]) {
        self.fold(T::from_bytes(block));
    }
}

impl<T: Token, S, F: Fn(S, T) -> S> Fold<T, S, F> {
    #[inline(always)]
    fn fold(&mut self, tokens: &[T]) {
        let (state, _) = &mut self.state;
        *state = state.take().map(|state| tokens.iter().cloned().fold(state, &*self.f));
    }
}

pub(super) struct Collect<T> {
    tokens: Vec<T>,
    memory: Option<Reservation>,
    result: Slot<Vec<T>>,
}

impl<T> Collect<T> {
    pub fn new(result: Slot<Vec<T>>) -> Self {
        Collect { tokens: Vec::new(), memory: None, result }
    }
}

impl<T: Token> Worker for Collect<T> {
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        let more = inputs[0].tokens::<T>()?;
        let len = self.tokens.len() + more.len();
        if len > self.tokens.capacity() {
            // A small step wastes little of the limit, and the allocator grows large blocks in place.
            let capacity = len + len / 4;
            self.memory = None;
            self.memory = Some(cx.reserve(capacity * size_of::<T>())?);
            self.tokens.reserve_exact(capacity - self.tokens.len());
        }
        self.tokens.extend_from_slice(more);
        Ok(Outputs::default())
    }

    fn finish(&mut self, _: &Context<'_>) -> Result<Outputs> {
        *self.result.lock() = Some(std::mem::take(&mut self.tokens));
        Ok(Outputs::default())
    }
}
