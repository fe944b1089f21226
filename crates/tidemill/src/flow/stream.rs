//! Streams, and what can be written on their edges.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use tidemill_engine::Token;
use tidemill_graph::{Diagnostic, Endpoint, Initial};

use super::draft::{Branch, Origin, Wire};
use super::{Accepts, Flag, Flow, Formula, Node, Outputs};

/// The tokens that a node will give.
///
/// It is `Copy`. Reading it twice forks it, and each reader gets every token. A stream of the
/// wrong type does not compile:
///
/// ```compile_fail,E0277
/// /// Halves a sample.
/// #[tidemill::actor("halve")]
/// fn halve(#[input] x: &f32) -> f32 {
///     x / 2.0
/// }
///
/// tidemill::Flow::new().items([1u8, 2]).through(HALVE);
/// ```
#[must_use = "a stream that nothing reads is never computed"]
pub struct Stream<'f, T> {
    pub(super) flow: &'f Flow,
    place: usize,
    token: PhantomData<fn() -> T>,
}

impl<T> Clone for Stream<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Stream<'_, T> {}

/// The open end of a loop: see [`Flow::feedback`].
#[must_use = "a loop must be closed"]
pub struct Feedback<'f, T>(pub(super) Stream<'f, T>);

impl<'f, T: Token> Feedback<'f, T> {
    /// Leads `stream` back to the start of the loop.
    #[track_caller]
    pub fn close(self, stream: Stream<'f, T>) {
        self.0.flow.must_be(stream.flow);
        let (_, branch) = stream.port(|_| true);
        self.0.flow.draft().close_loop(self.0.place, branch);
    }
}

impl<'f, T: Token> Stream<'f, T> {
    /// Leads it into a node with one input, and gives that node's outputs.
    #[track_caller]
    pub fn through<I: Accepts<(T,)>, O: Outputs>(self, node: Node<I, O>) -> O::Streams<'f> {
        self.flow.add(node, self)
    }

    /// Names the node that gives it, for messages and reports.
    pub fn named(self, name: &str) -> Self {
        if let [Branch { from: Origin::Port(end), .. }] = &self.wire().branches[..] {
            self.flow.draft().rename(end.node, name);
        }
        self
    }

    /// The same stream after these initial tokens.
    #[track_caller]
    pub fn init(self, tokens: impl IntoIterator<Item = T>) -> Self {
        let Some(values) = tokens.into_iter().map(|token| token.to_value()).collect() else {
            let mut draft = self.flow.draft();
            let error = Diagnostic::error("bad-init", "these tokens cannot be written on an edge")
                .at(draft.here(), "")
                .help("give real numbers, `bool` or text, or start from zeros with `tokens`");
            draft.mistakes.push(error);
            return self;
        };
        self.after(Initial::Values(values))
    }

    /// The same stream after `count` zeros.
    #[track_caller]
    pub fn tokens(self, count: u64) -> Self {
        self.after(Initial::Zeros(count))
    }

    /// The same stream, of which each reader's queue holds at most so many tokens, the initial
    /// ones included.
    pub fn capacity(self, tokens: u64) -> Self {
        self.changed(|wire| wire.branches.iter_mut().for_each(|edge| edge.capacity = Some(tokens)))
    }

    /// The tokens for which `flag` holds. The nodes that follow fire only for those, until the
    /// branch [rejoins](Self::rejoin) the others.
    ///
    /// ```
    /// let flow = tidemill::Flow::new();
    /// let n = flow.iter(5..9u32);
    /// let even = n.map(|n| n % 2 == 0).flag("even", 1);
    /// let halved = n.when(even).map(|n| n / 2);
    /// let next = halved.rejoin(n.when(!even).map(|n| 3 * n + 1)).collect();
    /// flow.run()?;
    /// assert_eq!(next.take(), [16, 3, 22, 4]);
    /// # Ok::<(), tidemill::Failure>(())
    /// ```
    #[track_caller]
    pub fn when(self, flag: Flag<'f>) -> Self {
        self.flow.must_be(flag.flow);
        self.changed(|Wire { branches, guard }| {
            for guard in branches.iter_mut().map(|branch| &mut branch.guard).chain([guard]) {
                guard.insert(flag.condition);
            }
        })
    }

    /// The tokens of both streams, in order. Their guards must exclude each other.
    #[track_caller]
    pub fn rejoin(self, other: Self) -> Self {
        let streams = [self.place, other.place_in(self.flow)];
        let place = self.flow.draft().add_rejoin(streams);
        Stream::new(self.flow, place)
    }

    /// Declares an integer parameter that takes its value for each iteration from this stream of
    /// whole numbers, and gives it as an argument. A value outside `range` ends the run.
    ///
    /// ```
    /// let flow = tidemill::Flow::new();
    /// let length = flow.items([2u32, 3, 1]).param("length", 1..=16);
    /// let sums = flow.iter(1..=6).chunks(length, 1, |all, sum| sum[0] = all.iter().sum::<i32>());
    /// let sums = sums.collect();
    /// flow.run()?;
    /// assert_eq!(sums.take(), [3, 12, 6]);
    /// # Ok::<(), tidemill::Failure>(())
    /// ```
    #[track_caller]
    pub fn param(self, name: &str, range: RangeInclusive<u64>) -> Formula<'_> {
        let (from, _) = self.port(|branch| branch.guard.is_empty());
        self.flow.draft().add_param(name, range.clone(), *range.start(), Some(from));
        Formula(name)
    }

    pub(super) fn new(flow: &'f Flow, place: usize) -> Self {
        Stream { flow, place, token: PhantomData }
    }

    #[track_caller]
    pub(super) fn place_in(self, flow: &Flow) -> usize {
        flow.must_be(self.flow);
        self.place
    }

    fn wire(self) -> Wire {
        self.flow.draft().streams[self.place].clone()
    }

    fn changed(self, change: impl FnOnce(&mut Wire)) -> Self {
        let mut wire = self.wire();
        change(&mut wire);
        Stream::new(self.flow, self.flow.draft().add_stream(wire))
    }

    #[track_caller]
    fn after(self, initial: Initial) -> Self {
        let has_room = matches!(&self.wire().branches[..], [edge] if edge.initial.count() == 0);
        let stream = if has_room { self } else { self.relayed() };
        stream.changed(|wire| wire.branches[0].initial = initial)
    }

    /// A port that gives just these tokens: the stream's own, if that `will_do`.
    #[track_caller]
    fn port(self, will_do: fn(&Branch) -> bool) -> (Endpoint, Branch) {
        match &self.wire().branches[..] {
            [branch @ Branch { from: Origin::Port(end), initial, capacity: None, .. }]
                if initial.count() == 0 && will_do(branch) =>
            {
                (end.clone(), branch.clone())
            }
            _ => self.relayed().port(|_| true),
        }
    }

    /// The same tokens from a node of their own, for what one edge cannot say.
    #[track_caller]
    fn relayed(self) -> Self {
        self.map(|token| token).named("relay")
    }
}

impl<'f> Stream<'f, bool> {
    /// Declares a flag that takes the first of every `period` tokens as its next value.
    #[track_caller]
    pub fn flag(self, name: &str, period: u64) -> Flag<'f> {
        let (modifier, _) = self.port(|branch| branch.guard.is_empty());
        Flag { flow: self.flow, condition: self.flow.draft().add_flag(name, modifier, period) }
    }
}
