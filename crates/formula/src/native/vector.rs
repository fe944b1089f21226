//! Each step for 8 or 16 tokens at once.
//!
//! A step's values fill as many vectors of 128 bits as they need, so types of any width mix and
//! the loop comes unrolled. A truth value is a lane of all ones or all zeros, as wide as whatever
//! was compared.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, Endianness, InstBuilder, MemFlagsData, Type, Value, types};
use smallvec::SmallVec;
use tidemill_expr::Scalar;

use super::loops::{ACCESS, Emitter, offset};
use super::scalar::machine_type;
use crate::program::{Binary, Id, Place, Program, Step, is_real, is_signed};

const VECTOR_BYTES: usize = 16;

/// Past this the code would take longer to compile than most runs would gain.
const MOST_VECTORS: usize = 2048;

type Vectors = SmallVec<[Value; 8]>;

/// How many firings of `program` to do at once: 1 unless every step has a form for vectors.
pub(super) fn lanes(program: &Program) -> usize {
    let (live, varying) = (program.live(), program.varying());
    let body = || (0..live.len()).filter(|&id| live[id] && varying[id]).map(|id| program.steps[id]);
    let has_form = |(step, scalar): (Step, Scalar)| match step {
        Step::Call(..) | Step::Lookup(..) | Step::Binary(Binary::MultiplyHigh, ..) => false,
        Step::Binary(Binary::Divide, ..) => is_real(scalar),
        Step::Binary(Binary::ShiftLeft | Binary::ShiftRight, _, count) => !varying[count],
        Step::Convert(a) => match (program.scalar(a), scalar) {
            (Scalar::I32, _) | (Scalar::F32, Scalar::I32) => true,
            (from, to) => is_real(from) == is_real(to),
        },
        _ => true,
    };
    let streams = || program.inputs.iter().chain(&program.outputs);
    // Truth values in the loop can have any width.
    let numbers = || body().map(|(_, scalar)| scalar).filter(|&scalar| scalar != Scalar::Bool);
    let widths = || numbers().chain(streams().map(|stream| stream.part)).map(Scalar::bytes);
    let lanes = if widths().max() == Some(8) && widths().min() > Some(1) { 8 } else { 16 };
    let suits = program.updates.is_empty()
        && streams().all(|stream| stream.parts <= 2)
        && body().all(has_form)
        && widths().sum::<usize>() * lanes / VECTOR_BYTES <= MOST_VECTORS;
    if suits { lanes } else { 1 }
}

impl Emitter<'_> {
    pub fn fire_lanes(&mut self, lanes: usize, exit: Block) {
        let program = self.program;
        let steps = vec![Vectors::new(); program.steps.len()];
        let mut wide = Wide { emitter: self, lanes, steps };
        for id in wide.emitter.body.clone() {
            wide.steps[id] = wide.step(id);
        }
        wide.leave_on_fault(exit);
        for stores in program.stores.chunk_by(|(one, _), (other, _)| one.index == other.index) {
            wide.store(stores);
        }
    }
}

struct Wide<'e, 'a> {
    emitter: &'e mut Emitter<'a>,
    lanes: usize,
    /// Empty for those that were done before the loop.
    steps: Vec<Vectors>,
}

impl Wide<'_, '_> {
    fn step(&mut self, id: Id) -> Vectors {
        let program = self.emitter.program;
        let (step, scalar) = program.steps[id];
        match step {
            Step::Input(place) => self.load(place, scalar),
            Step::Unary(op, a) => {
                self.get(a).into_iter().map(|a| self.emitter.unary(op, a)).collect()
            }
            Step::Binary(op @ (Binary::ShiftLeft | Binary::ShiftRight), a, count) => {
                let count = self.emitter.value(count);
                self.get(a).into_iter().map(|a| self.emitter.binary(op, scalar, a, count)).collect()
            }
            // x86 multiplies no vectors of bytes.
            Step::Binary(op @ Binary::Multiply, a, b) if scalar.bytes() == 1 => {
                let [a, b] = [a, b].map(|id| {
                    let bytes = self.get(id);
                    self.resize(bytes, 2, scalar)
                });
                let products = [0, 1].map(|at| self.emitter.binary(op, scalar, a[at], b[at]));
                self.resize(products[..].into(), 1, scalar)
            }
            Step::Binary(op, a, b) => {
                let pairs = self.alike(a, b);
                pairs.map(|(x, y)| self.emitter.binary(op, program.scalar(a), x, y)).collect()
            }
            Step::Select(condition, yes, no) => {
                let pairs = self.alike(yes, no);
                let masks = self.masks(condition, pairs.len());
                let select = |(mask, (yes, no))| {
                    let mask = self.bitcast(mask, self.type_of(yes));
                    self.emitter.code.ins().bitselect(mask, yes, no)
                };
                masks.into_iter().zip(pairs).map(select).collect()
            }
            Step::Convert(a) => self.convert(a, scalar),
            _ => unreachable!("{step:?} has no form for vectors"),
        }
    }

    /// The vectors of a step, which may be one that was done before the loop.
    fn get(&mut self, id: Id) -> Vectors {
        match self.emitter.program.scalar(id) {
            _ if !self.steps[id].is_empty() => self.steps[id].clone(),
            Scalar::Bool => self.masks(id, 1),
            scalar => self.splat(self.emitter.value(id), self.count(scalar)),
        }
    }

    /// A step's truth values, spread over `count` vectors.
    fn masks(&mut self, id: Id, count: usize) -> Vectors {
        if !self.steps[id].is_empty() {
            return self.resize(self.steps[id].clone(), count, Scalar::Bool);
        }
        let lane = Type::int_with_byte_size((count * VECTOR_BYTES / self.lanes) as u16);
        let truth = self.emitter.value(id);
        let mask = self.emitter.code.ins().bmask(lane.expect("a lane's size"), truth);
        self.splat(mask, count)
    }

    /// The vectors of two steps of one type, side by side.
    fn alike(&mut self, a: Id, b: Id) -> impl ExactSizeIterator<Item = (Value, Value)> + use<> {
        let [a, b] = if self.emitter.program.scalar(a) == Scalar::Bool {
            let counts = [a, b].map(|id| self.steps[id].len());
            let count = counts.into_iter().filter(|&count| count > 0).min().unwrap_or(1);
            [a, b].map(|id| self.masks(id, count))
        } else {
            [a, b].map(|id| self.get(id))
        };
        a.into_iter().zip(b)
    }

    fn convert(&mut self, a: Id, to: Scalar) -> Vectors {
        let (from, vectors) = (self.emitter.program.scalar(a), self.get(a));
        match (from, to) {
            (Scalar::F32, Scalar::F64) => {
                let halves = |single| {
                    let high = self.shuffle(single, single, 8, |_| 1);
                    [single, high].map(|half| self.emitter.code.ins().fvpromote_low(half))
                };
                vectors.into_iter().flat_map(halves).collect()
            }
            (Scalar::F64, Scalar::F32) => {
                let join = |pair: &[Value]| {
                    let [low, high] = [0, 1].map(|at| self.emitter.code.ins().fvdemote(pair[at]));
                    self.shuffle(low, high, 8, |lane| 2 * lane)
                };
                vectors.chunks(2).map(join).collect()
            }
            (Scalar::F32, _) => {
                let whole = |real| self.emitter.code.ins().fcvt_to_sint_sat(types::I32X4, real);
                vectors.into_iter().map(whole).collect()
            }
            _ => {
                let resized = self.resize(vectors, self.count(to), from);
                let real = |whole| self.emitter.code.ins().fcvt_from_sint(vector_type(to), whole);
                if is_real(to) { resized.into_iter().map(real).collect() } else { resized }
            }
        }
    }

    /// Makes the lanes wider or narrower, until they fill `count` vectors.
    fn resize(&mut self, mut vectors: Vectors, count: usize, scalar: Scalar) -> Vectors {
        let is_mask = scalar == Scalar::Bool;
        while vectors.len() < count {
            let code = &mut self.emitter.code;
            let halves = |narrow| match is_mask || is_signed(scalar) {
                true => [code.ins().swiden_low(narrow), code.ins().swiden_high(narrow)],
                false => [code.ins().uwiden_low(narrow), code.ins().uwiden_high(narrow)],
            };
            vectors = vectors.into_iter().flat_map(halves).collect();
        }
        while vectors.len() > count {
            let half = self.type_of(vectors[0]).split_lanes().expect("its lanes can be halved");
            let join = |pair: &[Value]| {
                if is_mask && half.lane_bits() < 32 {
                    return self.emitter.code.ins().snarrow(pair[0], pair[1]);
                }
                let low =
                    self.shuffle(pair[0], pair[1], half.lane_bits() as usize / 8, |at| 2 * at);
                self.bitcast(low, half)
            };
            vectors = vectors.chunks(2).map(join).collect();
        }
        vectors
    }

    fn load(&mut self, Place { index, part }: Place, scalar: Scalar) -> Vectors {
        let (parts, ty) = (self.emitter.program.inputs[index].parts, vector_type(scalar));
        let address = self.emitter.input_address(index);
        let mut vectors: Vectors = (0..parts * self.count(scalar))
            .map(|at| self.emitter.code.ins().load(ty, ACCESS, address, offset(at * VECTOR_BYTES)))
            .collect();
        if parts == 2 {
            let pick =
                |pair: &[Value]| self.shuffle(pair[0], pair[1], scalar.bytes(), |at| 2 * at + part);
            vectors = vectors.chunks(2).map(pick).collect();
        }
        if scalar == Scalar::Bool {
            let zeros = self.bytes(0);
            vectors[0] = self.emitter.code.ins().icmp(IntCC::NotEqual, vectors[0], zeros);
        }
        vectors
    }

    /// Writes the one or two parts of an output.
    fn store(&mut self, stores: &[(Place, Id)]) {
        let (Place { index, .. }, first) = stores[0];
        let scalar = self.emitter.program.scalar(first);
        let mut part = |id| match scalar {
            Scalar::Bool => {
                let (mask, ones) = (self.masks(id, 1)[0], self.bytes(1));
                Vectors::from_elem(self.emitter.code.ins().band(mask, ones), 1)
            }
            _ => self.get(id),
        };
        let mut vectors = part(first);
        if let [_, (_, second)] = *stores {
            let (seconds, lanes) = (part(second), VECTOR_BYTES / scalar.bytes());
            let weave = |(a, b)| {
                let from = |start| move |at| start + at / 2 + at % 2 * lanes;
                [0, lanes / 2].map(|start| self.shuffle(a, b, scalar.bytes(), from(start)))
            };
            vectors = vectors.into_iter().zip(seconds).flat_map(weave).collect();
        }
        let address = self.emitter.output_address(index);
        for (at, vector) in vectors.into_iter().enumerate() {
            self.emitter.code.ins().store(ACCESS, vector, address, offset(at * VECTOR_BYTES));
        }
    }

    fn leave_on_fault(&mut self, exit: Block) {
        let mut any = None;
        for &fault in &self.emitter.program.faults {
            for mask in self.get(fault) {
                let mask = self.bitcast(mask, types::I8X16);
                any = Some(any.map_or(mask, |any| self.emitter.code.ins().bor(any, mask)));
            }
        }
        if let Some(any) = any {
            let fails = self.emitter.code.ins().vany_true(any);
            self.emitter.leave_if(fails, exit);
        }
    }

    /// A vector of the type of `a`. In lanes of `bytes`, each is the one that `from` names among
    /// those of `a` and then `b`.
    fn shuffle(
        &mut self,
        a: Value,
        b: Value,
        bytes: usize,
        from: impl Fn(usize) -> usize,
    ) -> Value {
        let order: [u8; VECTOR_BYTES] =
            std::array::from_fn(|at| (from(at / bytes) * bytes + at % bytes) as u8);
        let order = self.emitter.code.func.dfg.immediates.push(order[..].into());
        let [low, high] = [a, b].map(|half| self.bitcast(half, types::I8X16));
        let shuffled = self.emitter.code.ins().shuffle(low, high, order);
        self.bitcast(shuffled, self.type_of(a))
    }

    fn splat(&mut self, lane: Value, count: usize) -> Vectors {
        let ty = filling(self.type_of(lane));
        Vectors::from_elem(self.emitter.code.ins().splat(ty, lane), count)
    }

    fn bytes(&mut self, byte: i64) -> Value {
        let byte = self.emitter.code.ins().iconst(types::I8, byte);
        self.splat(byte, 1)[0]
    }

    fn bitcast(&mut self, vector: Value, to: Type) -> Value {
        let order = MemFlagsData::new().with_endianness(Endianness::Little);
        if self.type_of(vector) == to {
            vector
        } else {
            self.emitter.code.ins().bitcast(to, order, vector)
        }
    }

    fn type_of(&self, value: Value) -> Type {
        self.emitter.code.func.dfg.value_type(value)
    }

    /// The vectors that a step of this type fills.
    fn count(&self, scalar: Scalar) -> usize {
        self.lanes * scalar.bytes() / VECTOR_BYTES
    }
}

fn vector_type(scalar: Scalar) -> Type {
    filling(machine_type(scalar))
}

/// The type of a vector of such lanes.
fn filling(lane: Type) -> Type {
    lane.by(VECTOR_BYTES as u32 / lane.bytes()).expect("a vector has 128 bits")
}
