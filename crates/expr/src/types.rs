//! The types of tokens.

use std::fmt;
use std::sync::Arc;

use crate::Signal;

/// A number or truth value of a fixed size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "Rust's types of the same names")]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// A complex number of two `f32`.
    C32,
}

impl Scalar {
    /// Its size in memory.
    pub fn bytes(self) -> usize {
        match self {
            Scalar::Bool | Scalar::U8 | Scalar::I8 => 1,
            Scalar::U16 | Scalar::I16 => 2,
            Scalar::U32 | Scalar::I32 | Scalar::F32 => 4,
            Scalar::U64 | Scalar::I64 | Scalar::F64 | Scalar::C32 => 8,
        }
    }

    /// The same in bits.
    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// Its least and greatest value, if its values are whole. True is 1.
    pub fn range(self) -> Option<(i128, i128)> {
        let count = 1i128 << self.bits();
        match self {
            Scalar::Bool => Some((0, 1)),
            Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => Some((0, count - 1)),
            Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::I64 => {
                Some((-count / 2, count / 2 - 1))
            }
            Scalar::F32 | Scalar::F64 | Scalar::C32 => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What is known of a token's type before the run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// Not known; as the type of an input, anything goes.
    Any,
    /// A number or truth value.
    Scalar(Scalar),
    /// One frame of a sampled signal. With one channel it is a number that knows its rate.
    Signal(Signal),
    /// Text.
    Text,
    /// A list, such as `collect()` gives.
    List(Arc<Type>),
    /// An image. What is `None` may differ from one token to the next.
    Image {
        /// The type of its samples.
        element: Option<Scalar>,
        /// Samples in each pixel.
        channels: Option<u8>,
    },
    /// A type that a library defines, known by its name.
    Named(&'static str),
}

impl Type {
    /// Any image.
    pub const IMAGE: Type = Type::Image { element: None, channels: None };

    /// The type of a token that has both types, or `None` if no token can.
    pub fn meet(&self, other: &Type) -> Option<Type> {
        fn both<T: PartialEq + Copy>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
            (a.is_none() || b.is_none() || a == b).then_some(a.or(b))
        }
        match (self, other) {
            (Type::Any, known) | (known, Type::Any) => Some(known.clone()),
            (Type::List(a), Type::List(b)) => Some(Type::List(a.meet(b)?.into())),
            (Type::Image { element: a, channels: m }, Type::Image { element: b, channels: n }) => {
                Some(Type::Image { element: both(*a, *b)?, channels: both(*m, *n)? })
            }
            (Type::Signal(_), _) | (_, Type::Signal(_)) => {
                Some(self.signal()?.meet(other.signal()?)?.into())
            }
            (a, b) => (a == b).then(|| a.clone()),
        }
    }

    /// It as a frame of a signal. A plain number is one channel at no particular rate.
    pub fn signal(&self) -> Option<Signal> {
        match self {
            Type::Scalar(element) => Some(Signal::of(*element)),
            Type::Signal(signal) => Some(*signal),
            _ => None,
        }
    }

    /// Its type of number, if a token is just one.
    pub fn scalar(&self) -> Option<Scalar> {
        self.signal().filter(|signal| signal.channels == 1).map(|signal| signal.element)
    }

    /// The size of one token, where every token has the same.
    pub fn bytes(&self) -> Option<usize> {
        self.signal().map(|signal| signal.element.bytes() * usize::from(signal.channels))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Any => f.write_str("any"),
            Type::Scalar(scalar) => write!(f, "{scalar}"),
            Type::Signal(signal) => write!(f, "{signal}"),
            Type::Text => f.write_str("text"),
            Type::List(item) => write!(f, "list of {item}"),
            Type::Image { element, channels } => {
                if let Some(channels) = channels {
                    write!(f, "{channels}-channel ")?;
                }
                if let Some(element) = element {
                    write!(f, "{element} ")?;
                }
                f.write_str("image")
            }
            Type::Named(name) => f.write_str(name),
        }
    }
}
