//! Tokens as bytes, for a cache on disk. Only the build that wrote them reads them back.

use std::io::{self, Read, Write};
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use num_complex::Complex32;
use tidemill_expr::{FilePath, Number, Scalar, Value};

use super::{Batch, Facts, List, Token};
use crate::{Array, Channels, Dense, Error, Registry, Resources, Result, Shape};

/// Reads so many tokens of one type.
pub(crate) type Decode = fn(usize, &mut Decoder<'_>) -> Result<Batch>;

/// The name that tokens of type `T` are stored under, and how to read them.
pub(crate) fn decoder<T: Token>() -> (String, Decode) {
    (T::token_type().to_string(), |count, input| T::decode(count, input).map(Batch::new))
}

/// Those of the engine's own types.
pub(crate) fn core_decoders() -> impl Iterator<Item = (String, Decode)> {
    macro_rules! all {
        ($($rust:ty),*) => { [$(decoder::<$rust>()),*].into_iter() };
    }
    all!(bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, Complex32, Arc<str>, Array, List)
}

const SCALARS: [Scalar; 12] = {
    use Scalar::*;
    [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, C32]
};
const CHANNELS: [Channels; 7] = {
    use Channels::*;
    [Gray, GrayAlpha, Rgb, Rgba, GrayExtra, RgbExtra, Cmyk]
};

pub(super) fn unstorable() -> Error {
    Error::coded("unstorable", "tokens of this type cannot be stored")
}

fn malformed() -> Error {
    Error::new("it is malformed")
}

/// Where [`Token::encode`] writes. It also gives the run's [`Resources`].
pub struct Encoder<'a> {
    out: &'a mut dyn Write,
    resources: &'a Resources,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(out: &'a mut dyn Write, resources: &'a Resources) -> Self {
        Encoder { out, resources }
    }

    pub(crate) fn number(&mut self, number: u64) -> Result<()> {
        Ok(self.write_all(&number.to_le_bytes())?)
    }

    pub(crate) fn count(&mut self, count: usize) -> Result<()> {
        self.number(count as u64)
    }

    fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes.len())?;
        Ok(self.write_all(bytes)?)
    }

    pub(crate) fn text(&mut self, text: &str) -> Result<()> {
        self.bytes(text.as_bytes())
    }

    pub(crate) fn list<T>(
        &mut self,
        items: &[T],
        mut each: impl FnMut(&mut Self, &T) -> Result<()>,
    ) -> Result<()> {
        self.count(items.len())?;
        items.iter().try_for_each(|item| each(self, item))
    }

    fn choice<T: PartialEq>(&mut self, all: &[T], chosen: &T) -> Result<()> {
        self.count(all.iter().position(|one| one == chosen).ok_or_else(unstorable)?)
    }

    pub(crate) fn batch(&mut self, batch: &Batch) -> Result<()> {
        self.count(batch.len())?;
        if batch.is_empty() {
            return Ok(());
        }
        self.count(batch.channels())?;
        self.list(batch.facts.as_slice(), |out, facts| out.facts(facts))?;
        batch.encode(self)
    }

    fn facts(&mut self, facts: &Facts) -> Result<()> {
        let Facts { path, root, index, page, locator, keys } = facts;
        self.path(path)?;
        self.count(*root)?;
        self.list(index.as_slice(), |out, index| out.number(*index))?;
        self.list(page.as_slice(), |out, page| out.number(*page))?;
        self.number(*locator)?;
        self.list(keys, |out, (name, value)| {
            out.text(name)?;
            out.list(value.as_slice(), Encoder::value)
        })
    }

    fn path(&mut self, path: &FilePath) -> Result<()> {
        self.bytes(path.base.as_os_str().as_encoded_bytes())?;
        self.bytes(path.written.as_os_str().as_encoded_bytes())
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        match value {
            Value::Bool(truth) => self.count(0).and_then(|()| self.number((*truth).into())),
            Value::Int(whole) => self.count(1).and_then(|()| self.number(whole.cast_unsigned())),
            Value::Real(real) => self.count(2).and_then(|()| self.number(real.to_bits())),
            Value::Number(number) => {
                self.count(3)?;
                self.choice(&SCALARS, &number.scalar())?;
                self.number(number.bits())
            }
            Value::Text(text) => self.count(4).and_then(|()| self.text(text)),
            Value::Path(path) => self.count(5).and_then(|()| self.path(path)),
            Value::List(items) => self.count(6).and_then(|()| self.list(items, Encoder::value)),
        }
    }

    pub(super) fn array(&mut self, array: &Array) -> Result<()> {
        let Shape { extents, channels, element } = array.shape();
        self.list(extents, |out, extent| out.count(*extent))?;
        self.choice(&CHANNELS, channels)?;
        self.choice(&SCALARS, element)?;
        Ok(self.write_all(array.dense(self.resources)?.bytes())?)
    }
}

impl Write for Encoder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Deref for Encoder<'_> {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        self.resources
    }
}

/// Where [`Token::decode`] reads bytes that have passed their checksum. It also gives the run's
/// [`Resources`].
pub struct Decoder<'a> {
    input: &'a mut dyn Read,
    registry: &'a Registry,
    resources: &'a Resources,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(
        input: &'a mut dyn Read,
        registry: &'a Registry,
        resources: &'a Resources,
    ) -> Self {
        Decoder { input, registry, resources }
    }

    pub(crate) fn number(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub(crate) fn count(&mut self) -> Result<usize> {
        self.number()?.try_into().map_err(|_| malformed())
    }

    fn bytes(&mut self) -> Result<Vec<u8>> {
        let count = self.count()?;
        self.numbers(count)
    }

    pub(super) fn numbers<T: bytemuck::Pod>(&mut self, count: usize) -> Result<Vec<T>> {
        let _fits = self.reserve(count.saturating_mul(size_of::<T>()))?;
        let mut numbers = vec![T::zeroed(); count];
        self.read_exact(bytemuck::cast_slice_mut(&mut numbers))?;
        Ok(numbers)
    }

    pub(crate) fn text(&mut self) -> Result<String> {
        String::from_utf8(self.bytes()?).map_err(|_| malformed())
    }

    pub(crate) fn list<T>(
        &mut self,
        mut each: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| each(self)).collect()
    }

    fn choice<T: Copy>(&mut self, all: &[T]) -> Result<T> {
        all.get(self.count()?).copied().ok_or_else(malformed)
    }

    pub(crate) fn batch(&mut self) -> Result<Batch> {
        self.keep_going()?;
        let tokens @ 1.. = self.count()? else { return Ok(Batch::default()) };
        let (channels, facts) = (self.count()?, self.list(Decoder::facts)?.pop());
        let decode = self.registry.decoder(&self.text()?).ok_or_else(unstorable)?;
        let mut batch = decode(tokens.saturating_mul(channels), self)?.in_frames(channels);
        batch.facts = facts.map(Arc::new);
        Ok(batch)
    }

    fn facts(&mut self) -> Result<Facts> {
        Ok(Facts {
            path: self.path()?,
            root: self.count()?,
            index: self.list(Decoder::number)?.pop(),
            page: self.list(Decoder::number)?.pop(),
            locator: self.number()?,
            keys: self
                .list(|input| Ok((input.text()?.into(), input.list(Decoder::value)?.pop())))?,
        })
    }

    fn path(&mut self) -> Result<FilePath> {
        Ok(FilePath::new(self.plain_path()?, self.plain_path()?))
    }

    #[cfg(unix)]
    fn plain_path(&mut self) -> Result<PathBuf> {
        use std::os::unix::ffi::OsStringExt;
        Ok(std::ffi::OsString::from_vec(self.bytes()?).into())
    }

    #[cfg(not(unix))]
    fn plain_path(&mut self) -> Result<PathBuf> {
        self.text().map(PathBuf::from)
    }

    fn value(&mut self) -> Result<Value> {
        Ok(match self.count()? {
            0 => Value::Bool(self.number()? != 0),
            1 => Value::Int(self.number()?.cast_signed()),
            2 => Value::Real(f64::from_bits(self.number()?)),
            3 => Value::Number(Number::from_bits(self.choice(&SCALARS)?, self.number()?)),
            4 => Value::Text(self.text()?.into()),
            5 => Value::Path(self.path()?),
            6 => Value::List(self.list(Decoder::value)?.into()),
            _ => return Err(malformed()),
        })
    }

    pub(super) fn array(&mut self) -> Result<Array> {
        let extents = self.list(Decoder::count)?.into();
        let (channels, element) = (self.choice(&CHANNELS)?, self.choice(&SCALARS)?);
        let mut dense = Dense::new(self.resources, Shape { extents, channels, element })?;
        self.read_exact(dense.bytes_mut())?;
        Ok(dense.into())
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.input.read(bytes)
    }
}

impl Deref for Decoder<'_> {
    type Target = Resources;

    fn deref(&self) -> &Resources {
        self.resources
    }
}
