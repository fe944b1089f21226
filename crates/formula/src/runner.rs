//! Does a circuit's firings: in machine code, and by the evaluator from the first that fails.

use std::sync::Arc;

use tidemill_expr::{EvalError, Expr, Name, Number, Overflow};

use crate::{Compiled, Source, Target};

/// One thread's use of a circuit, with its parameters and delayed tokens.
pub struct Runner {
    compiled: Arc<Compiled>,
    cells: Vec<u64>,
    /// The delayed samples that have no value, by cell. That is an error only once an output needs
    /// one, since the formula that failed would otherwise never have fired.
    spoiled: Vec<(usize, Failure)>,
    is_fresh: bool,
    done: usize,
}

/// Why a firing has no result.
#[derive(Clone, Debug)]
pub struct Failure {
    /// The member that failed.
    pub member: usize,
    /// Its firing, counted as the caller does.
    pub firing: u64,
    /// The channel.
    pub channel: usize,
    /// What its names stood for.
    pub values: Vec<(Name, Number)>,
    /// The cause, and the part of the formula.
    pub error: EvalError,
}

type Sample = Result<Number, Box<Failure>>;

impl Runner {
    /// One that starts with the circuit's first parameters and initial tokens.
    pub fn new(compiled: Arc<Compiled>) -> Self {
        let cells = compiled.circuit.cells().map(Number::bits).collect();
        Runner { compiled, cells, spoiled: Vec::new(), is_fresh: true, done: 0 }
    }

    /// What it runs.
    pub fn compiled(&self) -> &Compiled {
        &self.compiled
    }

    /// Gives the first parameters other values of their types.
    pub fn set(&mut self, values: &[Number]) {
        let parameters = self.cells.iter_mut().zip(&self.compiled.circuit.parameters);
        for ((cell, first), value) in parameters.zip(values) {
            assert_eq!(value.scalar(), first.scalar());
            *cell = value.bits();
        }
    }

    /// Does `count` firings, of which the first has the number `first`.
    pub fn run(
        &mut self,
        first: u64,
        count: usize,
        inputs: &[&[u8]],
        outputs: &mut [Target<'_>],
    ) -> Result<(), Box<Failure>> {
        // A formula of values fires just once, which is not worth compiling for.
        let is_brief = std::mem::take(&mut self.is_fresh) && count == 1;
        let stretch = self.compiled.stretch;
        let compared = self.compiled.threshold;
        if compared
            .and_then(|level| level.run(count * stretch, inputs[0], &mut outputs[0]))
            .is_some()
        {
            return Ok(());
        }
        let kernel =
            (!is_brief && self.spoiled.is_empty()).then(|| self.compiled.kernel()).flatten();
        let done =
            kernel.map_or(0, |code| code.run(count * stretch, inputs, outputs, &mut self.cells));
        (done / stretch..count).try_for_each(|at| {
            self.done = at;
            self.evaluate(first + at as u64, at, inputs, outputs)
        })
    }

    /// After a failure, how many firings of that call gave their results.
    pub fn done(&self) -> usize {
        self.done
    }

    /// Replaces each token in `block` by its result. The circuit must have one input and one
    /// output with tokens of one size, and be unable to fail.
    pub fn run_in_place(&mut self, block: &mut [u8]) {
        assert!(!self.compiled.can_fail());
        if let Some(kernel) = self.compiled.kernel() {
            kernel.run_in_place(block, &mut self.cells);
            return;
        }
        let (frame, input) = (self.compiled.circuit.inputs[0], block.to_vec());
        let count = input.len() / frame.samples() / frame.element.bytes();
        self.run(0, count, &[&input], &mut [Target::Bytes(block)]).expect("it cannot fail");
    }

    /// Does the firing for the tokens `at` this place.
    fn evaluate(
        &mut self,
        firing: u64,
        at: usize,
        inputs: &[&[u8]],
        outputs: &mut [Target<'_>],
    ) -> Result<(), Box<Failure>> {
        let circuit = &self.compiled.circuit;
        let cell = |(at, first): (usize, Number)| match self
            .spoiled
            .iter()
            .find(|(cell, _)| *cell == at)
        {
            Some((_, failure)) => Err(Box::new(failure.clone())),
            None => Ok(Number::from_bits(first.scalar(), self.cells[at])),
        };
        let mut cells: Vec<Sample> = circuit.cells().enumerate().map(cell).collect();
        let input = |input: usize, sample: usize| {
            let frame = circuit.inputs[input];
            Number::read(frame.element, inputs[input], at * frame.samples() + sample)
        };
        let mut results: Vec<Vec<Sample>> = Vec::new();
        for (place, member) in circuit.members.iter().enumerate() {
            let read = |source, channel| match (source, circuit.channel_of(source, channel)) {
                (Source::Input(from), channel) => Ok(input(from, channel)),
                (Source::Parameter(parameter), _) => cells[parameter].clone(),
                (Source::Delay(delay), channel) => {
                    cells[circuit.first_cell(delay) + channel].clone()
                }
                (Source::Member(member), channel) => results[member][channel].clone(),
            };
            let sample = |typed: &Expr, values: Vec<(Name, Number)>, channel: usize| -> Sample {
                match evaluate(typed, &values) {
                    Ok(number) => {
                        Ok(number.cast(member.frame.element, Overflow::Fail).expect("it fits"))
                    }
                    Err(error) => {
                        Err(Box::new(Failure { member: place, firing, channel, values, error }))
                    }
                }
            };
            let colours = (0..member.frame.channels).map(|channel| {
                let value =
                    |(name, from): &(Name, Source)| read(*from, channel).map(|n| (name.clone(), n));
                sample(
                    &member.typed,
                    member.names.iter().map(value).collect::<Result<_, _>>()?,
                    channel,
                )
            });
            let opacity = member.opacity.iter().map(|(from, typed)| {
                let opacity = input(*from, circuit.inputs[*from].channels);
                let values = typed.free_names().into_iter().map(|(name, _)| (name, opacity));
                sample(typed, values.collect(), member.frame.channels)
            });
            results.push(colours.chain(opacity).collect());
        }
        for (output, &member) in outputs.iter_mut().zip(&circuit.outputs) {
            for (place, sample) in (at * results[member].len()..).zip(&results[member]) {
                output.put(place, sample.clone()?);
            }
        }
        for (at, delay) in circuit.delays.iter().enumerate() {
            let (line, newest) =
                (&mut cells[circuit.first_cell(at)..][..delay.initial.len()], &results[delay.from]);
            line[..newest.len()].clone_from_slice(newest);
            line.rotate_left(newest.len());
        }
        self.spoiled.clear();
        for (at, cell) in cells.into_iter().enumerate() {
            match cell {
                Ok(number) => self.cells[at] = number.bits(),
                Err(failure) => self.spoiled.push((at, *failure)),
            }
        }
        Ok(())
    }
}

/// The result of a typed formula by the reference evaluator, as a number of any type that holds it.
pub fn evaluate(typed: &Expr, values: &[(Name, Number)]) -> Result<Number, EvalError> {
    let named = |name: &str| Some(values.iter().find(|(known, _)| **known == *name)?.1.into());
    Ok(typed.evaluate(&named)?.as_number().expect("the formula is typed"))
}

impl Target<'_> {
    fn put(&mut self, place: usize, sample: Number) {
        let size = sample.scalar().bytes();
        match self {
            Target::Bytes(bytes) => {
                bytes[place * size..][..size].copy_from_slice(&sample.bits().to_le_bytes()[..size]);
            }
            Target::Truths(truths) => truths[place] = sample.bits() != 0,
        }
    }
}
