//! A column against constants, as most filters are.
//!
//! Each such comparison, and each `&&` of them, asks whether a number lies in a closed interval. The
//! machine's widest vectors answer that with bit masks, and nothing has to be compiled.

use arrow_array::Array;
use arrow_buffer::BooleanBuffer;
use fearless_simd::{Level, dispatch, f32x16, f64x8, i32x16, i64x8, prelude::*};
use tidemill_engine::Scalar;
use tidemill_expr::{BinaryOp, Number};

use super::arrays::{bits_of, bytes};

macro_rules! intervals {
    ($($scalar:ident: $ty:ty, $vector:ident, $ends:expr, $read:expr, $below:expr, $above:expr;)*) => {
        /// The numbers from the first to the second, both included.
        #[derive(Clone, Copy)]
        pub(super) enum Interval {
            $($scalar($ty, $ty)),*
        }

        impl Interval {
            /// Those for which `number op bound` holds, if they are an interval.
            pub fn of(op: BinaryOp, bound: Number) -> Option<Self> {
                match bound.scalar() {
                    $(Scalar::$scalar => {
                        let ([least, most], bound): ([$ty; 2], $ty) = ($ends, $read(bound.bits()));
                        let (low, high) = match op {
                            BinaryOp::Less if bound > least => (least, $below(bound)),
                            BinaryOp::LessOrEqual => (least, bound),
                            BinaryOp::Equal => (bound, bound),
                            BinaryOp::GreaterOrEqual => (bound, most),
                            BinaryOp::Greater if bound < most => ($above(bound), most),
                            _ => return None,
                        };
                        (low <= high).then_some(Interval::$scalar(low, high))
                    })*
                    _ => None,
                }
            }

            /// What it shares with another of its type.
            pub fn meet(self, other: Self) -> Self {
                match (self, other) {
                    $((Self::$scalar(a, b), Self::$scalar(c, d)) => Self::$scalar(a.max(c), b.min(d)),)*
                    _ => unreachable!("both are of one column"),
                }
            }

            /// Which of `values` it holds.
            pub fn holds(self, values: &dyn Array) -> BooleanBuffer {
                let values = bytes(values);
                match self {
                    $(Self::$scalar(low, high) => dispatch!(Level::new(), simd => bits_of(
                        values.typed_data::<$ty>(),
                        #[inline(always)]
                        |block| {
                            const LANES: usize = 64 / size_of::<$ty>();
                            let mut word = 0;
                            for at in 0..64 / LANES {
                                let lanes = $vector::from_slice(simd, &block[at * LANES..][..LANES]);
                                let inside = lanes.simd_ge(low) & lanes.simd_le(high);
                                word |= inside.to_bitmask() << (at * LANES);
                            }
                            word
                        },
                    )),)*
                }
            }
        }
    };
}

intervals! {
    F64: f64, f64x8, [f64::NEG_INFINITY, f64::INFINITY], f64::from_bits, f64::next_down, f64::next_up;
    F32: f32, f32x16, [f32::NEG_INFINITY, f32::INFINITY], |bits| f32::from_bits(bits as u32), f32::next_down, f32::next_up;
    I64: i64, i64x8, [i64::MIN, i64::MAX], |bits| bits as i64, |n| n - 1, |n| n + 1;
    I32: i32, i32x16, [i32::MIN, i32::MAX], |bits| bits as i32, |n| n - 1, |n| n + 1;
}
