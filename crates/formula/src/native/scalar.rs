//! Each step for a single token. A truth value is a byte, 0 or 1.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{AbiParam, InstBuilder, Signature, Type, Value, types};
use tidemill_expr::Scalar;

use super::loops::{ACCESS, Emitter, offset};
use crate::program::{Binary, Id, Place, Step, Unary, is_real, is_signed};

pub(super) fn machine_type(scalar: Scalar) -> Type {
    match scalar {
        Scalar::F32 => types::F32,
        Scalar::F64 => types::F64,
        _ => Type::int(scalar.bits() as u16).expect("a whole number"),
    }
}

impl Emitter<'_> {
    pub fn scalar(&mut self, id: Id) -> Value {
        let (step, scalar) = self.program.steps[id];
        let (ty, word) = (machine_type(scalar), self.host.pointer_type());
        let operands = step.operands();
        let from = operands.first().map_or(scalar, |&first| self.program.scalar(first));
        let operands: Vec<Value> = operands.iter().map(|&operand| self.value(operand)).collect();
        match (step, &operands[..]) {
            (Step::Constant(number), _) => match scalar {
                Scalar::F32 => self.code.ins().f32const(f32::from_bits(number.bits() as u32)),
                Scalar::F64 => self.code.ins().f64const(f64::from_bits(number.bits())),
                _ => self.code.ins().iconst(ty, number.bits() as i64),
            },
            (Step::Input(Place { index, part }), _) => {
                let address = self.input_address(index);
                let read = self.code.ins().load(ty, ACCESS, address, offset(part * scalar.bytes()));
                match scalar {
                    Scalar::Bool => self.code.ins().icmp_imm_s(IntCC::NotEqual, read, 0),
                    _ => read,
                }
            }
            (Step::Unary(Unary::Not, _), &[a]) if scalar == Scalar::Bool => {
                self.code.ins().icmp_imm_s(IntCC::Equal, a, 0)
            }
            (Step::Unary(op, _), &[a]) => self.unary(op, a),
            (Step::Binary(op, ..), &[a, b]) => self.binary(op, from, a, b),
            (Step::Select(..), &[condition, yes, no]) => self.code.ins().select(condition, yes, no),
            (Step::Convert(_), &[a]) => self.convert(a, from, scalar),
            (Step::Call(routine, ..), arguments) => {
                let mut signature = Signature::new(self.host.default_call_conv);
                signature.params = vec![AbiParam::new(ty); 2];
                signature.returns = vec![AbiParam::new(ty)];
                let signature = self.code.import_signature(signature);
                let address = if ty == types::F32 {
                    routine.single as usize
                } else {
                    routine.double as usize
                };
                let address = self.code.ins().iconst(word, address as i64);
                let call = self.code.ins().call_indirect(signature, address, arguments);
                self.code.inst_results(call)[0]
            }
            (Step::Lookup(table, _), &[index]) => {
                let table = &self.program.tables[table];
                let last = self.code.ins().iconst(word, table.len() as i64 - 1);
                let index = self.code.ins().umin(index, last);
                let passed = self.code.ins().imul_imm_s(index, 8);
                let address = self.code.ins().iadd_imm_s(passed, table.as_ptr() as i64);
                self.code.ins().load(ty, ACCESS, address, 0)
            }
            _ => unreachable!("cells are read before the loop"),
        }
    }

    /// This serves vectors too.
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        let ins = self.code.ins();
        match op {
            Unary::Not => ins.bnot(a),
            Unary::Negate => ins.fneg(a),
            Unary::Abs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceil => ins.ceil(a),
            Unary::Trunc => ins.trunc(a),
        }
    }

    /// For operands of type `scalar`. This serves vectors too.
    pub fn binary(&mut self, op: Binary, scalar: Scalar, a: Value, b: Value) -> Value {
        use Binary::*;
        let (ins, real, signed) = (self.code.ins(), is_real(scalar), is_signed(scalar));
        match op {
            Add if real => ins.fadd(a, b),
            Add => ins.iadd(a, b),
            Subtract if real => ins.fsub(a, b),
            Subtract => ins.isub(a, b),
            Multiply if real => ins.fmul(a, b),
            Multiply => ins.imul(a, b),
            MultiplyHigh if signed => ins.smulhi(a, b),
            MultiplyHigh => ins.umulhi(a, b),
            Divide if real => ins.fdiv(a, b),
            Divide if signed => ins.sdiv(a, b),
            Divide => ins.udiv(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            ShiftLeft => ins.ishl(a, b),
            ShiftRight if signed => ins.sshr(a, b),
            ShiftRight => ins.ushr(a, b),
            Equal if real => ins.fcmp(FloatCC::Equal, a, b),
            Equal => ins.icmp(IntCC::Equal, a, b),
            NotEqual if real => ins.fcmp(FloatCC::NotEqual, a, b),
            NotEqual => ins.icmp(IntCC::NotEqual, a, b),
            Less if real => ins.fcmp(FloatCC::LessThan, a, b),
            Less if signed => ins.icmp(IntCC::SignedLessThan, a, b),
            Less => ins.icmp(IntCC::UnsignedLessThan, a, b),
            LessOrEqual if real => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            LessOrEqual if signed => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            LessOrEqual => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
        }
    }

    fn convert(&mut self, a: Value, from: Scalar, to: Scalar) -> Value {
        let (ins, ty) = (self.code.ins(), machine_type(to));
        match (is_real(from), is_real(to)) {
            (true, true) if to == Scalar::F64 => ins.fpromote(ty, a),
            (true, true) => ins.fdemote(ty, a),
            (true, false) if is_signed(to) => ins.fcvt_to_sint_sat(ty, a),
            (true, false) => ins.fcvt_to_uint_sat(ty, a),
            (false, true) if is_signed(from) => ins.fcvt_from_sint(ty, a),
            (false, true) => ins.fcvt_from_uint(ty, a),
            _ if to.bits() == from.bits() => a,
            _ if to.bits() < from.bits() => ins.ireduce(ty, a),
            _ if is_signed(from) => ins.sextend(ty, a),
            _ => ins.uextend(ty, a),
        }
    }
}
