//! The actor API. [`actor`](macro@crate::actor) writes all of this from one function.

mod argument;
mod context;
mod registry;

use std::any::Any;
use std::sync::Arc;

pub(crate) use argument::Closure;
pub use argument::{Argument, Given, Literal, Setup, parameter};
pub use context::{Alarm, Context};
pub(crate) use registry::Nested;
pub use registry::{Checked, Refinement, Registry};
use smallvec::SmallVec;
use tidemill_graph::Declaration;

use crate::{Batch, Facts, Result};

/// All that the engine knows of an actor.
pub struct Definition {
    /// Its name, docs, parameters and ports.
    pub declaration: Declaration,
    /// Adjusts the declared ports to one node's arguments and input types. It touches no file.
    pub refine: fn(&mut Refinement<'_>) -> Result<()>,
    /// Makes one node's actor, once all its arguments are known. It writes nothing.
    pub create: fn(&Setup<'_>) -> Result<Box<dyn Actor>>,
}

/// One node's behaviour. It sees batches of tokens, never threads or queues.
///
/// Without state, its firings may run in any order and at the same time, and may be run again.
pub trait Actor: Send + Sync {
    /// How long a source's stream is.
    fn extent(&self) -> Result<Option<Extent>> {
        Ok(None)
    }

    /// What is known before the run of the facts on an output. Writers downstream claim their
    /// files beforehand by it.
    fn foreseen(&self, _output: usize) -> Foreseen {
        Foreseen::Inherited
    }

    /// Fresh state, if it keeps any. It then fires in order.
    fn state(&self) -> Option<State> {
        None
    }

    /// Performs the firings that `cx` names. Each input holds exactly their tokens, and no hole.
    fn fire(
        &self,
        cx: &Context<'_>,
        state: Option<&mut State>,
        inputs: &[Batch],
    ) -> Result<Outputs>;

    /// Called after the last firing of an actor with state. An aggregate gives its result here.
    fn finish(&self, _cx: &Context<'_>, _state: &mut State) -> Result<Outputs> {
        Ok(Outputs::default())
    }
}

/// What an actor remembers from one firing to the next.
pub type State = Box<dyn Any + Send>;

/// The state that `fire` was handed, as the type that [`Actor::state`] made.
pub fn state<T: Any>(state: Option<&mut State>) -> &mut T {
    state.and_then(|state| state.downcast_mut()).expect("an actor is handed its own state")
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
            Extent::Endless => None,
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

/// The tokens that some firings gave, each batch with the index of its output.
#[derive(Default)]
pub struct Outputs(pub SmallVec<[(usize, Batch); 2]>);

/// One batch for each output, in order.
impl<const N: usize> From<[Batch; N]> for Outputs {
    fn from(batches: [Batch; N]) -> Self {
        Outputs(batches.into_iter().enumerate().collect())
    }
}
