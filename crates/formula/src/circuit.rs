//! Formulas that are wired to each other, to streams and to delays, and run as one loop.

use std::io;
use std::sync::{Arc, OnceLock};

use tidemill_expr::{Expr, Name, Number, Scalar};

use crate::builder::{Builder, Term};
use crate::native::Kernel;
use crate::program::Program;
use crate::threshold::Threshold;

/// Formulas that fire together. A [`Runner`](crate::Runner) does their firings.
#[derive(Default)]
pub struct Circuit {
    /// The streams that it reads.
    pub inputs: Vec<Frame>,
    /// Numbers that change only between batches, as they are at first.
    pub parameters: Vec<Number>,
    /// Its edges with initial tokens.
    pub delays: Vec<Delay>,
    /// Each after the members that it reads without a delay.
    pub members: Vec<Member>,
    /// The members whose tokens it gives.
    pub outputs: Vec<usize>,
}

/// The layout of a token: a frame of a signal, or a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The type of a sample.
    pub element: Scalar,
    /// The samples that formulas work on. One spreads over any number.
    pub channels: usize,
    /// Whether one more sample follows those.
    pub has_opacity: bool,
}

/// One formula of a circuit.
pub struct Member {
    /// What [`Expr::typed`] gave.
    pub typed: Expr,
    /// What each of its names stands for.
    pub names: Vec<(Name, Source)>,
    /// What it gives.
    pub frame: Frame,
    /// If that has opacity: an input that has it too, and a typed formula of that alone.
    pub opacity: Option<(usize, Expr)>,
}

/// One of a circuit's inputs, parameters, delays or members.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "the fields of the same names")]
pub enum Source {
    Input(usize),
    Parameter(usize),
    Delay(usize),
    Member(usize),
}

/// An edge with initial tokens.
pub struct Delay {
    /// The member that feeds it.
    pub from: usize,
    /// The samples of its initial tokens, oldest first.
    pub initial: Vec<Number>,
}

impl Frame {
    /// All the samples in a token.
    pub fn samples(self) -> usize {
        self.channels + usize::from(self.has_opacity)
    }
}

impl Member {
    pub(crate) fn source(&self, name: &str) -> Option<Source> {
        self.names.iter().find(|(known, _)| **known == *name).map(|(_, source)| *source)
    }
}

/// A circuit with its machine code, which is made when it is first needed.
pub struct Compiled {
    pub(crate) circuit: Circuit,
    /// How many firings of the kernel make one of the circuit.
    pub(crate) stretch: usize,
    pub(crate) threshold: Option<Threshold>,
    program: Arc<Program>,
    kernel: OnceLock<io::Result<Kernel>>,
}

impl Compiled {
    /// Lowers `circuit`. That is quick, and compiles nothing yet.
    pub fn new(circuit: Circuit) -> Self {
        // Where all channels are alike and have no past, they are just a longer stream.
        let mut frames = circuit.inputs.iter().chain(circuit.members.iter().map(|m| &m.frame));
        let channels = circuit.members[0].frame.channels;
        let is_flat = circuit.delays.is_empty()
            && frames.all(|frame| frame.channels == channels && !frame.has_opacity);
        let stretch = if is_flat { channels } else { 1 };
        let program = Arc::new(circuit.lower(stretch));
        Compiled {
            circuit,
            stretch,
            threshold: Threshold::of(&program),
            program,
            kernel: OnceLock::new(),
        }
    }

    /// The circuit.
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// Whether a firing can fail.
    pub fn can_fail(&self) -> bool {
        self.program.can_fail()
    }

    /// Why it has no machine code, if that was tried. The evaluator then does all its firings.
    pub fn refusal(&self) -> Option<&io::Error> {
        self.kernel.get()?.as_ref().err()
    }

    pub(crate) fn kernel(&self) -> Option<&Kernel> {
        self.kernel.get_or_init(|| Kernel::compile(Arc::clone(&self.program))).as_ref().ok()
    }
}

impl Circuit {
    /// The parameters and then the delayed samples, as they are at first.
    pub(crate) fn cells(&self) -> impl Iterator<Item = Number> {
        self.parameters.iter().chain(self.delays.iter().flat_map(|delay| &delay.initial)).copied()
    }

    /// The cell of a delay's oldest sample.
    pub(crate) fn first_cell(&self, delay: usize) -> usize {
        self.parameters.len() + self.delays[..delay].iter().map(|d| d.initial.len()).sum::<usize>()
    }

    /// The sample of `source` that `channel` reads: its own, or the only one.
    pub(crate) fn channel_of(&self, source: Source, channel: usize) -> usize {
        let channels = match source {
            Source::Input(input) => self.inputs[input].channels,
            Source::Parameter(_) => 1,
            Source::Delay(delay) => self.members[self.delays[delay].from].frame.channels,
            Source::Member(member) => self.members[member].frame.channels,
        };
        if channels == 1 { 0 } else { channel }
    }

    fn lower(&self, stretch: usize) -> Program {
        let mut builder = Builder::default();
        let input = |frame: &Frame| builder.input(frame.element, frame.samples() / stretch);
        let inputs: Vec<Vec<Term>> = self.inputs.iter().map(input).collect();
        let cells: Vec<Term> = self.cells().map(|number| builder.cell(number.scalar())).collect();
        let mut results: Vec<Vec<Term>> = Vec::new();
        for member in &self.members {
            let term = |name: &str, channel| {
                let source = member.source(name).expect("every name stands for something");
                let samples = match source {
                    Source::Input(input) => &inputs[input][..],
                    Source::Parameter(parameter) => &cells[parameter..],
                    Source::Delay(delay) => &cells[self.first_cell(delay)..],
                    Source::Member(member) => &results[member],
                };
                samples[self.channel_of(source, channel)]
            };
            let mut samples: Vec<Term> = (0..member.frame.channels / stretch)
                .map(|channel| builder.formula(&member.typed, &|name| term(name, channel)))
                .collect();
            if let Some((input, typed)) = &member.opacity {
                samples.push(
                    builder.formula(typed, &|_| inputs[*input][self.inputs[*input].channels]),
                );
            }
            results.push(samples);
        }
        for (at, delay) in self.delays.iter().enumerate() {
            let (line, newest) =
                (&cells[self.first_cell(at)..][..delay.initial.len()], &results[delay.from]);
            for (&cell, &next) in line.iter().zip(line[newest.len()..].iter().chain(newest)) {
                builder.update(cell, next);
            }
        }
        self.outputs.iter().for_each(|&member| builder.output(&results[member]));
        builder.finish()
    }
}
