//! The frame of a kernel: what is worked out once, a loop on vectors, and a loop on single tokens.
//!
//! The second loop takes over where too few tokens are left for the first, or where one of the
//! next few fails. Delayed tokens are variables, which Cranelift keeps in registers.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{AbiParam, Block, Function, InstBuilder, MemFlagsData, Value};
use cranelift_codegen::isa::TargetFrontendConfig;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};

use super::scalar::machine_type;
use crate::program::{Id, Place, Program, Step};

/// No access faults, and none need be aligned.
pub(super) const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// A function under way.
pub(super) struct Emitter<'a> {
    pub code: FunctionBuilder<'a>,
    pub program: &'a Program,
    pub host: TargetFrontendConfig,
    /// The steps that a loop has to do.
    pub body: Vec<Id>,
    /// Each step's value for a single token, once it has one.
    pub values: Vec<Option<Value>>,
    /// The addresses of the inputs, then of the outputs.
    streams: Vec<Value>,
    /// The firings done.
    done: Variable,
    /// One for each of the program's updates.
    delays: Vec<Variable>,
}

pub(super) fn emit(
    program: &Program,
    lanes: usize,
    function: &mut Function,
    host: TargetFrontendConfig,
) {
    let word = host.pointer_type();
    function.signature.params = vec![AbiParam::new(word); 3];
    function.signature.returns = vec![AbiParam::new(word)];
    let mut context = FunctionBuilderContext::new();
    let mut code = FunctionBuilder::new(function, &mut context);
    let entry = code.create_block();
    code.append_block_params_for_function_params(entry);
    code.switch_to_block(entry);
    let &[count, addresses, cells] = code.block_params(entry) else { unreachable!() };

    let streams = (0..program.inputs.len() + program.outputs.len())
        .map(|stream| {
            code.ins().load(word, ACCESS, addresses, offset(stream * word.bytes() as usize))
        })
        .collect();
    let (done, zero) = (code.declare_var(word), code.ins().iconst(word, 0));
    code.def_var(done, zero);
    let (body, values, delays) = (Vec::new(), vec![None; program.steps.len()], Vec::new());
    let mut emitter = Emitter { code, program, host, body, values, streams, done, delays };
    emitter.prepare(cells);
    if lanes > 1 {
        emitter.repeat(count, lanes, |emitter, exit| emitter.fire_lanes(lanes, exit));
    }
    emitter.repeat(count, 1, Emitter::fire);
    emitter.leave(cells);
}

impl Emitter<'_> {
    /// Reads the cells, and does the steps that are the same in every firing.
    fn prepare(&mut self, cells: Value) {
        let program = self.program;
        let read = |code: &mut FunctionBuilder<'_>, place, id| {
            let ty = machine_type(program.scalar(id));
            (ty, code.ins().load(ty, ACCESS, cells, cell_offset(place)))
        };
        for &(place, id) in &program.updates {
            let (ty, first) = read(&mut self.code, place, id);
            let delay = self.code.declare_var(ty);
            self.code.def_var(delay, first);
            self.delays.push(delay);
        }
        let steps = program.live().into_iter().zip(program.varying()).enumerate();
        for (id, (_, varies)) in steps.filter(|(_, (is_live, _))| *is_live) {
            match program.steps[id].0 {
                _ if varies => self.body.push(id),
                Step::Cell(place) => self.values[id] = Some(read(&mut self.code, place, id).1),
                _ => self.values[id] = Some(self.scalar(id)),
            }
        }
    }

    /// Has `fire` do `lanes` firings at a time, while so many of `count` are left. It may go to
    /// the block that it is given instead, which follows the loop.
    fn repeat(&mut self, count: Value, lanes: usize, fire: impl Fn(&mut Self, Block)) {
        let (body, exit) = (self.code.create_block(), self.code.create_block());
        let end = self.code.ins().iadd_imm_s(count, 1 - lanes as i64);
        let go_on = |emitter: &mut Self| {
            let done = emitter.code.use_var(emitter.done);
            let has_more = emitter.code.ins().icmp(IntCC::SignedLessThan, done, end);
            emitter.code.ins().brif(has_more, body, &[], exit, &[]);
        };
        go_on(self);
        self.code.switch_to_block(body);
        fire(self, exit);
        let done = self.code.use_var(self.done);
        let done = self.code.ins().iadd_imm_s(done, lanes as i64);
        self.code.def_var(self.done, done);
        go_on(self);
        self.code.switch_to_block(exit);
    }

    fn fire(&mut self, exit: Block) {
        let program = self.program;
        for id in self.body.clone() {
            self.values[id] = Some(match program.steps[id].0 {
                Step::Cell(place) => {
                    let delay = program.updates.iter().position(|(updated, _)| *updated == place);
                    self.code.use_var(self.delays[delay.expect("it varies")])
                }
                _ => self.scalar(id),
            });
        }
        for &fault in &program.faults {
            self.leave_if(self.value(fault), exit);
        }
        for &(Place { index, part }, id) in &program.stores {
            let (value, address) = (self.value(id), self.output_address(index));
            self.code.ins().store(
                ACCESS,
                value,
                address,
                offset(part * program.scalar(id).bytes()),
            );
        }
        for (delay, &(_, id)) in program.updates.iter().enumerate() {
            self.code.def_var(self.delays[delay], self.value(id));
        }
    }

    fn leave(mut self, cells: Value) {
        for (&delay, &(place, _)) in self.delays.iter().zip(&self.program.updates) {
            let last = self.code.use_var(delay);
            self.code.ins().store(ACCESS, last, cells, cell_offset(place));
        }
        let done = self.code.use_var(self.done);
        self.code.ins().return_(&[done]);
        self.code.seal_all_blocks();
        self.code.finalize(self.host);
    }

    pub fn leave_if(&mut self, condition: Value, exit: Block) {
        let next = self.code.create_block();
        self.code.ins().brif(condition, exit, &[], next, &[]);
        self.code.seal_block(next);
        self.code.switch_to_block(next);
    }

    pub fn value(&self, id: Id) -> Value {
        self.values[id].expect("a step follows its operands")
    }

    /// Where an input's next token is.
    pub fn input_address(&mut self, input: usize) -> Value {
        self.address(input, self.program.inputs[input].token_bytes())
    }

    pub fn output_address(&mut self, output: usize) -> Value {
        self.address(self.program.inputs.len() + output, self.program.outputs[output].token_bytes())
    }

    fn address(&mut self, stream: usize, token_bytes: usize) -> Value {
        let done = self.code.use_var(self.done);
        let passed = self.code.ins().imul_imm_s(done, token_bytes as i64);
        self.code.ins().iadd(self.streams[stream], passed)
    }
}

pub(super) fn offset(bytes: usize) -> i32 {
    bytes.try_into().expect("a token is small")
}

/// Only a `c32` has a second part. Like its machine code, this is for little-endian processors.
fn cell_offset(Place { index, part }: Place) -> i32 {
    offset(8 * index + 4 * part)
}
