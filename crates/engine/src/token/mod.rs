//! What flows along edges.

mod batch;
mod chunk;
mod codec;
mod column;
mod facts;
mod mask;
mod writer;

use std::io::Write;
use std::sync::Arc;

pub use batch::Batch;
pub(crate) use codec::{Decode, core_decoders, decoder};
pub use codec::{Decoder, Encoder};
pub use facts::Facts;
pub use mask::Mask;
use num_complex::Complex32;
use serde_json::{Value as Json, json};
use tidemill_expr::{Number, Scalar, Type, Value};
pub use writer::Writer;

use crate::{Array, Error, Reservation, Result};

/// A type that can flow along an edge. A large one should share its data between clones.
pub trait Token: Clone + Send + Sync + 'static {
    /// Whether it is a number, so that [`as_bytes`](Self::as_bytes) and its reverse work.
    const IS_NUMBER: bool = false;

    /// What the checker knows it as.
    fn token_type() -> Type;

    /// How `print()` shows it.
    fn to_json(&self) -> Json;

    /// How it is shown to a reader instead, where its JSON is hard to read. One of more than
    /// `most_lines` is shortened, and says so.
    fn to_text(&self, _most_lines: Option<usize>) -> Option<String> {
        None
    }

    /// Writes tokens to a cache on disk. Without this, they are remembered only in memory. A type
    /// that has it must be named to [`Registry::storing`](crate::Registry::storing).
    fn encode(_tokens: &[Self], _out: &mut Encoder<'_>) -> Result<()> {
        Err(codec::unstorable())
    }

    /// Reads exactly what [`encode`](Self::encode) wrote of `count` tokens.
    fn decode(_count: usize, _input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        Err(codec::unstorable())
    }

    /// What it is in an argument that names its node, if it can stand there.
    fn to_value(&self) -> Option<Value> {
        None
    }

    /// Numbers as their bytes.
    fn bytes(_tokens: &[Self]) -> Option<&[u8]> {
        None
    }

    /// The same, to change.
    fn as_bytes(_tokens: &mut [Self]) -> Option<&mut [u8]> {
        None
    }

    /// Bytes as the numbers that they were.
    fn from_bytes(_bytes: &mut [u8]) -> &mut [Self] {
        unreachable!("only numbers are seen as bytes")
    }
}

impl Token for bool {
    fn token_type() -> Type {
        Type::Scalar(Scalar::Bool)
    }

    fn to_json(&self) -> Json {
        Json::from(*self)
    }

    fn to_value(&self) -> Option<Value> {
        Some(Value::Bool(*self))
    }

    fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
        Ok(out.write_all(bytemuck::cast_slice(tokens))?)
    }

    fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        Ok(input.numbers::<u8>(count)?.into_iter().map(|byte| byte != 0).collect())
    }
}

macro_rules! numbers {
    ($($scalar:ident: $rust:ty, $to_json:expr, $to_value:expr, $from_value:expr;)*) => {
        $(impl Token for $rust {
            const IS_NUMBER: bool = true;

            fn token_type() -> Type {
                Type::Scalar(Scalar::$scalar)
            }

            fn to_json(&self) -> Json {
                ($to_json)(*self)
            }

            fn to_value(&self) -> Option<Value> {
                ($to_value)(*self)
            }

            fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
                Ok(out.write_all(bytemuck::cast_slice(tokens))?)
            }

            fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
                input.numbers(count)
            }

            fn bytes(tokens: &[Self]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(tokens))
            }

            fn as_bytes(tokens: &mut [Self]) -> Option<&mut [u8]> {
                Some(bytemuck::cast_slice_mut(tokens))
            }

            #[inline(always)]
            fn from_bytes(bytes: &mut [u8]) -> &mut [Self] {
                bytemuck::cast_slice_mut(bytes)
            }
        })*

        /// One token of type `scalar`, if `value` fits it.
        fn scalar_token(scalar: Scalar, value: &Value) -> Option<Batch> {
            match scalar {
                Scalar::Bool => truth(value).map(|token| Batch::new(vec![token])),
                $(Scalar::$scalar => ($from_value)(value).map(|token: $rust| Batch::new(vec![token])),)*
            }
        }
    };
}

numbers! {
    U8: u8, Json::from, to_whole, whole;
    U16: u16, Json::from, to_whole, whole;
    U32: u32, Json::from, to_whole, whole;
    U64: u64, Json::from, to_whole, whole;
    I8: i8, Json::from, to_whole, whole;
    I16: i16, Json::from, to_whole, whole;
    I32: i32, Json::from, to_whole, whole;
    I64: i64, Json::from, to_whole, whole;
    F32: f32, Json::from, |real| Some(Value::Real(f64::from(real))), |value| Value::as_real(value).map(|real| real as f32);
    F64: f64, Json::from, |real| Some(Value::Real(real)), Value::as_real;
    C32: Complex32, |z: Complex32| json!([z.re, z.im]), to_complex, complex;
}

fn to_whole(number: impl TryInto<i64>) -> Option<Value> {
    number.try_into().ok().map(Value::Int)
}

fn whole<T: TryFrom<i64> + TryFrom<i128>>(value: &Value) -> Option<T> {
    match *value {
        Value::Int(whole) => whole.try_into().ok(),
        Value::Number(number) => number.as_whole()?.try_into().ok(),
        Value::Real(real) if real as i64 as f64 == real => (real as i64).try_into().ok(),
        _ => None,
    }
}

fn to_complex(z: Complex32) -> Option<Value> {
    Some(Number::complex(z.re.into(), z.im.into()).into())
}

fn complex(value: &Value) -> Option<Complex32> {
    let [re, im] = value.as_number().filter(|number| number.scalar() != Scalar::Bool)?.parts();
    Some(Complex32::new(re as f32, im as f32))
}

fn truth(value: &Value) -> Option<bool> {
    if let Value::Bool(truth) = value { Some(*truth) } else { None }
}

impl Token for Arc<str> {
    fn token_type() -> Type {
        Type::Text
    }

    fn to_json(&self) -> Json {
        Json::from(&**self)
    }

    fn to_value(&self) -> Option<Value> {
        Some(Value::Text(Arc::clone(self)))
    }

    fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
        tokens.iter().try_for_each(|text| out.text(text))
    }

    fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        (0..count).map(|_| input.text().map(Arc::from)).collect()
    }
}

impl Token for Array {
    fn token_type() -> Type {
        Type::IMAGE
    }

    fn to_json(&self) -> Json {
        let shape = self.shape();
        json!({
            "width": shape.width(),
            "height": shape.rows(),
            "channels": shape.channels.count(),
            "type": shape.element.to_string(),
        })
    }

    fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
        tokens.iter().try_for_each(|array| out.array(array))
    }

    fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        (0..count).map(|_| input.array()).collect()
    }
}

/// A list of tokens as one token, such as `collect()` gives. Each keeps its facts.
#[derive(Clone)]
pub struct List(Arc<(Vec<Batch>, Vec<Reservation>)>);

impl List {
    pub(crate) fn new(batches: Vec<Batch>, memory: Vec<Reservation>) -> Self {
        List(Arc::new((batches, memory)))
    }

    /// Its tokens, in order.
    pub fn batches(&self) -> &[Batch] {
        &self.0.0
    }
}

/// The list of these tokens.
impl From<Batch> for List {
    fn from(tokens: Batch) -> Self {
        List::new(vec![tokens], Vec::new())
    }
}

impl Token for List {
    fn token_type() -> Type {
        Type::List(Type::Any.into())
    }

    fn to_json(&self) -> Json {
        self.batches().iter().flat_map(Batch::json).collect()
    }

    fn to_value(&self) -> Option<Value> {
        let values =
            self.batches().iter().flat_map(|batch| (0..batch.len()).map(|at| batch.value(at)));
        values.collect::<Option<_>>().map(Value::List)
    }

    fn encode(tokens: &[Self], out: &mut Encoder<'_>) -> Result<()> {
        tokens.iter().try_for_each(|list| out.list(list.batches(), Encoder::batch))
    }

    fn decode(count: usize, input: &mut Decoder<'_>) -> Result<Vec<Self>> {
        let part = |input: &mut Decoder<'_>| {
            let batch = input.batch()?;
            let memory = input.reserve(batch.bytes() + size_of::<Batch>())?;
            Ok((batch, memory))
        };
        (0..count).map(|_| Ok(List(Arc::new(input.list(part)?.into_iter().unzip())))).collect()
    }
}

/// The type of the token that a constant becomes. A list of whole and real numbers is real.
pub(crate) fn type_of(value: &Value) -> Type {
    match value {
        Value::Bool(_) => bool::token_type(),
        Value::Int(_) => i64::token_type(),
        Value::Real(_) => f64::token_type(),
        Value::Number(number) => Type::Scalar(number.scalar()),
        Value::Text(_) | Value::Path(_) => Type::Text,
        Value::List(items) => {
            let shared = items.iter().try_fold(Type::Any, |ty, item| ty.meet(&type_of(item)));
            let numbers = items.iter().all(|item| item.as_real().is_some());
            Type::List(shared.unwrap_or(if numbers { f64::token_type() } else { Type::Any }).into())
        }
    }
}

/// A constant as one token of type `ty`. On an image edge a number stays a number, and becomes a
/// flat image when it meets another whose size it can take.
pub(crate) fn token_of(value: &Value, ty: &Type) -> Result<Batch> {
    let token = match (ty, value) {
        (Type::Any, _) => return token_of(value, &type_of(value)),
        (Type::Scalar(scalar), _) => scalar_token(*scalar, value),
        (Type::Signal(signal), _) => scalar_token(signal.element, value)
            .map(|sample| sample.repeat(signal.channels.into()).in_frames(signal.channels.into())),
        (Type::Image { .. }, _) => scalar_token(Scalar::F64, value),
        (Type::Text, Value::Text(text)) => Some(Batch::new(vec![Arc::clone(text)])),
        (Type::Text, Value::Path(path)) => {
            Some(Batch::new(vec![Arc::<str>::from(path.written.to_string_lossy())]))
        }
        (Type::List(ty), Value::List(items)) => {
            let items = items.iter().map(|item| token_of(item, ty)).collect::<Result<_>>()?;
            Some(Batch::new(vec![List::new(items, Vec::new())]))
        }
        _ => None,
    };
    token.ok_or_else(|| Error::coded("type-mismatch", format!("{value} is not of type {ty}")))
}

/// The token that `tokens N` puts on an edge of type `ty`.
pub(crate) fn zero_of(ty: &Type) -> Result<Batch> {
    let zero = match ty {
        _ if ty.signal().is_some_and(|frame| frame.element == Scalar::Bool) => Value::Bool(false),
        Type::Text => Value::Text("".into()),
        Type::List(_) => Value::List([].into()),
        _ => Value::Int(0),
    };
    token_of(&zero, ty)
}
