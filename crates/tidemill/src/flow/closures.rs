//! Closures and collections as nodes.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use tidemill_engine::expansion::parameter;
use tidemill_engine::{
    Actor, Batch, Context, Definition, Error, Extent, Outputs, Pause, Progress, Rate, Token, Value,
    Worker, Writer,
};
use tidemill_graph::{Declaration, Firing, PortSpec, Signature};

use super::node::Kind;
use super::workers::{Chunks, Collect, Fold, Scan, Slot, given};
use super::{Flow, IntoArgument, Node, Stream};

/// What a sink will hold once its flow has run.
#[must_use = "the result of the run is here"]
pub struct Pending<T>(Slot<T>);

impl<T> Pending<T> {
    /// Takes the result of the latest run. Panics if the flow has not run, or it has been taken.
    #[track_caller]
    pub fn take(&self) -> T {
        self.0.lock().take().expect("a result is there only after `Flow::run`, and only once")
    }
}

impl Flow {
    /// Streams a vector or an array without copying it, or a copy of a slice.
    #[track_caller]
    pub fn items<T: Token>(&self, items: impl Into<Vec<T>>) -> Stream<'_, T> {
        let all = Batch::new(items.into());
        let extent = Extent::Count(all.len() as u64);
        let give = move |cx: &Context<'_>, _: &mut [Batch]| {
            let firings = cx.firings();
            Ok([all.part(firings.start as usize..firings.end as usize)].into())
        };
        let actor = move || stateless(give.clone()).extent(extent.clone()).light();
        self.add(node::<(), (T,)>("items", [], [port::<T>("out")], actor), ())
    }

    /// Streams an iterator, which may be endless. It is asked for many items at a time, so it
    /// should not wait for them. A flow with such a source runs only once.
    #[track_caller]
    pub fn iter<T: Token>(
        &self,
        items: impl IntoIterator<Item = T, IntoIter: Send + 'static>,
    ) -> Stream<'_, T> {
        let unused = Arc::new(Mutex::new(Some(items.into_iter())));
        let start = move || {
            let (unused, mut own) = (Arc::clone(&unused), None);
            move |cx: &Context<'_>, _: &mut [Batch]| {
                own = own.take().or_else(|| unused.lock().take());
                let items = own.as_mut().ok_or_else(|| {
                    Error::new("its iterator was used up by an earlier run")
                        .help("build the flow again, or use `Flow::items`")
                })?;
                let mut out = Writer::new(cx.count());
                out.give_all(items.take(cx.count()));
                let out = Batch::from(out);
                let pause = (out.len() < cx.count()).then_some(Pause::Ended);
                let progress = Progress { fired: out.len(), pause, ..Progress::default() };
                Ok(Outputs::from([out]).after(progress))
            }
        };
        let actor = move || Actor::with_state(start.clone()).extent(Extent::Open);
        self.add(node::<(), (T,)>("iter", [], [port::<T>("out")], actor), ())
    }
}

/// A closure without state may be called on any thread, for any token, and more than once. One
/// with state sees every token once and in order, starting from a clone of `state` in each run.
impl<'f, T: Token> Stream<'f, T> {
    /// Gives `f` of each token.
    #[track_caller]
    pub fn map<U: Token>(self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Stream<'f, U> {
        self.each("map", false, (), move |(), token| f(token))
    }

    /// As [`map`](Self::map), with state.
    ///
    /// ```
    /// let flow = tidemill::Flow::new();
    /// let steps = flow.items([1, 4, 9]).scan(0, |last, x| x - std::mem::replace(last, x));
    /// let steps = steps.collect();
    /// flow.run()?;
    /// assert_eq!(steps.take(), [1, 3, 5]);
    /// # Ok::<(), tidemill::Failure>(())
    /// ```
    #[track_caller]
    pub fn scan<S: Clone + Send + Sync + 'static, U: Token>(
        self,
        state: S,
        f: impl Fn(&mut S, T) -> U + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        self.each("scan", true, state, f)
    }

    /// Gives `f` of each token and the one beside it in `other`.
    #[track_caller]
    pub fn zip<U: Token, V: Token>(
        self,
        other: Stream<'f, U>,
        f: impl Fn(T, U) -> V + Send + Sync + 'static,
    ) -> Stream<'f, V> {
        let f = Arc::new(f);
        let fire = move |cx: &Context<'_>, inputs: &mut [Batch]| {
            let pairs = inputs[0].tokens::<T>()?.iter().zip(inputs[1].tokens::<U>()?);
            Ok(given(cx, pairs.map(|(a, b)| f(a.clone(), b.clone()))))
        };
        let (inputs, outputs) = ([port::<T>("a"), port::<U>("b")], [port::<V>("out")]);
        let actor = move || stateless(fire.clone()).ignores_position();
        self.flow.add(node::<(T, U), (V,)>("zip", inputs, outputs, actor), (self, other))
    }

    /// Gives `f` of the latest `len` tokens, for each token. Those before the first are zeros.
    /// A filter written so has no state, and runs on all cores.
    #[track_caller]
    pub fn windows<U: Token>(
        self,
        len: usize,
        f: impl Fn(&[T]) -> U + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        assert!(len > 0, "a window holds at least one token");
        let f = Arc::new(f);
        let fire = move |cx: &Context<'_>, inputs: &mut [Batch]| {
            Ok(given(cx, inputs[0].tokens::<T>()?.windows(len).map(&*f)))
        };
        let actor = move || stateless(fire.clone()).ignores_position().window(0, len - 1);
        self.through(node::<(T,), (U,)>("windows", [port::<T>("in")], [port::<U>("out")], actor))
    }

    /// In each firing, `f` reads `take` tokens and writes `give`, which start as their default.
    /// A rate is a number or an integer parameter.
    #[track_caller]
    pub fn chunks<U: Token + Default>(
        self,
        take: impl IntoArgument,
        give: impl IntoArgument,
        f: impl Fn(&[T], &mut [U]) + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        let f = move |(): &mut (), taken: &[T], given: &mut [U]| f(taken, given);
        self.through(chunked((), false, f).arg(take).arg(give))
    }

    /// As [`chunks`](Self::chunks), with state.
    #[track_caller]
    pub fn scan_chunks<S: Clone + Send + Sync + 'static, U: Token + Default>(
        self,
        state: S,
        take: impl IntoArgument,
        give: impl IntoArgument,
        f: impl Fn(&mut S, &[T], &mut [U]) + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        self.through(chunked(state, true, f).arg(take).arg(give))
    }

    /// Gives all that `f` returns for each token. The rate is then dynamic, so the graph runs
    /// without a proof; [`when`](Self::when) keeps one.
    #[track_caller]
    pub fn flat_map<U: Token, I: IntoIterator<Item = U>>(
        self,
        f: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        let f = Arc::new(f);
        let fire = move |cx: &Context<'_>, inputs: &mut [Batch]| {
            Ok(given(cx, inputs[0].tokens::<T>()?.iter().cloned().flat_map(&*f)))
        };
        let out = PortSpec { rate: Rate::Dynamic, ..port::<U>("out") };
        let actor = move || stateless(fire.clone()).ignores_position();
        self.through(node::<(T,), (U,)>("flat_map", [port::<T>("in")], [out], actor))
    }

    /// Keeps the tokens that `keep` approves, at a dynamic rate.
    #[track_caller]
    pub fn filter(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.flat_map(move |token| keep(&token).then_some(token)).named("filter")
    }

    /// Folds all tokens into one result.
    #[track_caller]
    pub fn fold<S: Clone + Send + Sync + 'static>(
        self,
        state: S,
        f: impl Fn(S, T) -> S + Send + Sync + 'static,
    ) -> Pending<S> {
        let result = Slot::default();
        let worker = Fold::new((Some(state), Arc::clone(&result)), f);
        self.sink("fold", move || in_place::<T, T>(with_state(worker.clone())));
        Pending(result)
    }

    /// Gathers all tokens. They count against the memory limit until the run ends.
    #[track_caller]
    pub fn collect(self) -> Pending<Vec<T>> {
        let result = Slot::default();
        let slot = Arc::clone(&result);
        self.sink("collect", move || {
            let slot = Arc::clone(&slot);
            Actor::with_state(move || Collect::new(Arc::clone(&slot)))
        });
        Pending(result)
    }

    /// Hands each token to `f`, in order, while the graph runs.
    #[track_caller]
    pub fn for_each(self, f: impl FnMut(T) + Send + 'static) {
        let f = Arc::new(Mutex::new(f));
        let fire = move |_: &Context<'_>, inputs: &mut [Batch]| {
            inputs[0].tokens::<T>()?.iter().cloned().for_each(&mut *f.lock());
            Ok(Outputs::default())
        };
        self.sink("for_each", move || with_state(fire.clone()));
    }

    #[track_caller]
    fn each<S: Clone + Send + Sync + 'static, U: Token>(
        self,
        name: &'static str,
        has_state: bool,
        state: S,
        f: impl Fn(&mut S, T) -> U + Send + Sync + 'static,
    ) -> Stream<'f, U> {
        let (worker, start) = (Scan::new(state, f), if has_state { with_state } else { stateless });
        let actor = move || in_place::<T, U>(start(worker.clone()).ignores_position());
        self.through(node::<(T,), (U,)>(name, [port::<T>("in")], [port::<U>("out")], actor))
    }

    #[track_caller]
    fn sink(self, name: &'static str, actor: impl Fn() -> Actor + Send + Sync + 'static) {
        let actor = move || actor().ignores_position();
        self.through(node::<(T,), ()>(name, [port::<T>("in")], [], actor));
    }
}

fn chunked<T: Token, U: Token + Default, S: Clone + Send + Sync + 'static>(
    state: S,
    has_state: bool,
    f: impl Fn(&mut S, &[T], &mut [U]) + Send + Sync + 'static,
) -> Node<(T,), (U,)> {
    let (worker, start) = (Chunks::new(state, f), if has_state { with_state } else { stateless });
    let actor = move || start(worker.clone()).ignores_position();
    let mut definition = define("chunks", [port::<T>("in")], [port::<U>("out")], actor);
    let rate = |name, docs| parameter::<u64>(name, docs, [Some(Value::Int(1)), None], None, true);
    definition.declaration.parameters = vec![
        rate("take", "The tokens that a firing reads."),
        rate("give", "The tokens that it writes."),
    ];
    definition.refine = Box::new(|node| {
        node.signature.inputs[0].rate = node.rate("take")?;
        node.signature.outputs[0].rate = node.rate("give")?;
        Ok(())
    });
    Node::new(Kind::Closure(Box::new(definition)))
}

fn node<I, O>(
    name: &'static str,
    inputs: impl Into<Vec<PortSpec>>,
    outputs: impl Into<Vec<PortSpec>>,
    actor: impl Fn() -> Actor + Send + Sync + 'static,
) -> Node<I, O> {
    Node::new(Kind::Closure(Box::new(define(name, inputs, outputs, actor))))
}

fn define(
    name: &'static str,
    inputs: impl Into<Vec<PortSpec>>,
    outputs: impl Into<Vec<PortSpec>>,
    actor: impl Fn() -> Actor + Send + Sync + 'static,
) -> Definition {
    let inputs = inputs.into();
    let firing = if inputs.is_empty() { Firing::Source } else { Firing::PerToken };
    let signature = Signature { inputs, outputs: outputs.into(), firing };
    Definition {
        declaration: Declaration { name, docs: "", parameters: Vec::new(), signature },
        refine: Box::new(|_| Ok(())),
        create: Box::new(move |_| Ok(actor())),
    }
}

fn port<T: Token>(name: &str) -> PortSpec {
    PortSpec::new(name, T::token_type())
}

fn stateless<W: Worker + Clone + Sync>(worker: W) -> Actor {
    Actor::new(move || worker.clone())
}

fn with_state<W: Worker + Clone + Sync>(worker: W) -> Actor {
    Actor::with_state(move || worker.clone())
}

/// Has `actor`, which turns a `T` into a `U`, work in place if those are one type of number.
fn in_place<T: Token, U: Token>(actor: Actor) -> Actor {
    if T::IS_NUMBER && TypeId::of::<T>() == TypeId::of::<U>() { actor.in_place() } else { actor }
}
