//! The actor API. [`actor`](macro@crate::actor) writes all of this from one function.

mod argument;
mod context;
mod dynamic;
mod in_place;
mod outputs;
mod registry;
mod sample_rates;
mod terms;

use std::any::Any;
use std::sync::Arc;

pub(crate) use argument::Closure;
pub use argument::{Argument, Given, Literal, Setup, Tuning, parameter, phases};
pub use context::{Alarm, Context, Waker};
pub use dynamic::{Mark, Reader, Step, Stop};
pub use in_place::{MOST_TWINS, OneForOne, Strip, pass, pass_wide, strip, twin};
pub use outputs::{Outputs, Pause, Progress};
pub(crate) use registry::Nested;
pub use registry::{Checked, Refinement, Registry};
pub use terms::Terms;
pub(crate) use terms::supply;
use tidemill_expr::Expr;
use tidemill_graph::Declaration;

use crate::{Batch, Error, Facts, Result};

/// All that the engine knows of a kind of actor.
pub struct Definition {
    /// Its name, docs, parameters and ports.
    pub declaration: Declaration,
    /// Adjusts the declared ports to one node's arguments and input types. It may read the header
    /// of a file, and touches nothing else.
    pub refine: Refine,
    /// Makes one node's actor, once all its arguments are known. It writes nothing.
    pub create: Create,
}

type Refine = Box<dyn Fn(&mut Refinement<'_>) -> Result<()> + Send + Sync>;
type Create = Box<dyn Fn(&Setup<'_>) -> Result<Actor> + Send + Sync>;

/// One node's behaviour: how to make its [`Worker`], and what the planner may assume of that.
pub struct Actor {
    pub(crate) start: Box<dyn Fn() -> Box<dyn Worker> + Send + Sync>,
    pub(crate) extent: Option<Extent>,
    pub(crate) foreseen: Vec<Foreseen>,
    pub(crate) has_state: bool,
    /// By input; none for those left out.
    pub(crate) windows: Vec<usize>,
    pub(crate) takes_short: bool,
    pub(crate) may_end: bool,
    /// Whether it may give the tokens [before a failure](Outputs::until).
    pub(crate) may_fail: bool,
    pub(crate) counts_firings: bool,
    pub(crate) is_in_place: bool,
    pub(crate) is_light: bool,
    pub(crate) is_router: bool,
    pub(crate) formula: Option<Expr>,
}

impl Actor {
    /// An actor without state. The engine may start several workers, and have each do any firings,
    /// in any order and more than once. A worker may keep whatever changes no result.
    pub fn new<W: Worker>(start: impl Fn() -> W + Send + Sync + 'static) -> Self {
        Actor {
            start: Box::new(move || Box::new(start())),
            extent: None,
            foreseen: Vec::new(),
            has_state: false,
            windows: Vec::new(),
            takes_short: false,
            may_end: false,
            may_fail: false,
            counts_firings: true,
            is_in_place: false,
            is_light: false,
            is_router: false,
            formula: None,
        }
    }

    /// An actor with state. One worker does all the firings of a run, in order.
    pub fn with_state<W: Worker>(start: impl Fn() -> W + Send + Sync + 'static) -> Self {
        Actor { has_state: true, ..Actor::new(start) }
    }

    /// Says how often it fires, as a source must.
    #[must_use]
    pub fn extent(self, extent: Extent) -> Self {
        Actor { extent: Some(extent), ..self }
    }

    /// Says what the facts on each output will be. Writers downstream claim their files by that.
    #[must_use]
    pub fn foreseen(self, foreseen: Vec<Foreseen>) -> Self {
        Actor { foreseen, ..self }
    }

    /// Has each batch on `input` start with the `tokens` that came before it, which at first are
    /// zeros. A filter then needs no state.
    #[must_use]
    pub fn window(mut self, input: usize, tokens: usize) -> Self {
        self.windows.resize(self.windows.len().max(input + 1), 0);
        self.windows[input] = tokens;
        self
    }

    /// When an input ends with some tokens but too few, has it fire once more, alone, on those.
    /// That firing may give fewer tokens than its rate.
    #[must_use]
    pub fn takes_short_firing(self) -> Self {
        Actor { takes_short: true, ..self }
    }

    /// Lets it say [`Pause::Ended`] though it is no source. Its firings then run in order.
    #[must_use]
    pub fn may_end(self) -> Self {
        Actor { may_end: true, has_state: true, ..self }
    }

    /// Promises that no result depends on [`Context::firings`], which may then count wrongly.
    #[must_use]
    pub fn ignores_position(self) -> Self {
        Actor { counts_firings: false, ..self }
    }

    /// Promises [`Worker::pass`]: it has one input, and gives one token of the same type for each,
    /// or has no output. Such neighbours share one buffer.
    #[must_use]
    pub fn in_place(self) -> Self {
        Actor { is_in_place: true, ..self }
    }

    /// Says that a firing costs less than moving its tokens to another core would.
    #[must_use]
    pub fn light(self) -> Self {
        Actor { is_light: true, ..self }
    }

    /// Says what its one output is, to the bit, in terms of the names of its inputs. A loop of
    /// such nodes is compiled as one.
    #[must_use]
    pub fn formula(self, formula: Expr) -> Self {
        Actor { formula: Some(formula), ..self }
    }

    /// Says that it only moves tokens, so that it is handed holes and its outputs keep their facts.
    #[must_use]
    pub(crate) fn router(self) -> Self {
        Actor { is_router: true, ..self }
    }

    pub(crate) fn window_of(&self, input: usize) -> u64 {
        self.windows.get(input).map_or(0, |&tokens| tokens as u64)
    }
}

/// Does a node's firings. It sees batches of tokens, never threads or queues.
pub trait Worker: Any + Send {
    /// Does the firings that `cx` names. Each input holds their tokens after its window, and no
    /// hole; an optional one that is off holds none. A batch may be taken, and changed in place.
    ///
    /// An input with a dynamic rate holds some of the tokens that are waiting. The result must
    /// not depend on how many, and says by its [`Progress`] how many were taken.
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs>;

    /// Called after the last firing of an actor with state. An aggregate gives its result here,
    /// and an output with a dynamic rate may be given more.
    fn finish(&mut self, _cx: &Context<'_>) -> Result<Outputs> {
        Ok(Outputs::default())
    }

    /// Called between firings when an integer parameter that its arguments name has a new value.
    fn tune(&mut self, tuning: &Tuning<'_>) -> Result<()> {
        Err(tuning.refusal())
    }

    /// For an actor that works [in place](Actor::in_place): does the firings for the whole tokens
    /// in `block`, and then has each of `twins` do its own. Those are the workers of the nodes that
    /// follow, at most [`MOST_TWINS`], and of this same type, so that one loop can serve them all.
    fn pass(&mut self, _twins: &mut [Box<dyn Worker>], _block: &mut [u8]) {
        unreachable!("the actor does not work in place")
    }

    /// The same for a few tokens. Unlike neighbours with state take turns on so few that the
    /// processor runs them side by side.
    fn strip(&mut self, strip: &mut Strip) {
        self.pass(&mut [], bytemuck::cast_slice_mut(strip));
    }
}

/// A function is a worker.
impl<F> Worker for F
where
    F: FnMut(&Context<'_>, &mut [Batch]) -> Result<Outputs, Error> + Send + 'static,
{
    fn fire(&mut self, cx: &Context<'_>, inputs: &mut [Batch]) -> Result<Outputs> {
        self(cx, inputs)
    }
}

/// How often a source fires.
#[derive(Clone, Debug)]
pub enum Extent {
    /// For as long as anything reads it.
    Endless,
    /// This many times.
    Count(u64),
    /// Once for each item of its input files.
    Items(Arc<[Arc<Facts>]>),
    /// Until it says [`Pause::Ended`].
    Open,
    /// The same, at the pace of the world outside. An interrupt ends it as the end of its input
    /// would.
    Live,
}

impl Extent {
    /// One firing for each of `items`, which get their `index` here.
    pub fn items(items: impl IntoIterator<Item = Facts>) -> Self {
        let numbered =
            items.into_iter().zip(0..).map(|(facts, index)| Facts { index: Some(index), ..facts });
        Extent::Items(numbered.map(Arc::new).collect())
    }

    pub(crate) fn count(&self) -> Option<u64> {
        match self {
            Extent::Endless | Extent::Open | Extent::Live => None,
            Extent::Count(count) => Some(*count),
            Extent::Items(items) => Some(items.len() as u64),
        }
    }
}

/// The facts that the tokens on an output will have.
#[derive(Clone, Debug)]
pub enum Foreseen {
    /// Those of the firing that gives them.
    Inherited,
    /// These, one for each token.
    These(Arc<[Arc<Facts>]>),
    /// Others.
    Unknown,
}
