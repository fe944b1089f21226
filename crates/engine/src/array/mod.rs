//! The one N-dimensional array.
//!
//! An array is either dense or *deferred*: a kernel that makes any one row from nearby rows of
//! other arrays. Reading a deferred array runs its whole tree of kernels a row at a time, so a
//! chain of filters stays in cache and holds no intermediate image. The planner decides which
//! arrays stay deferred; actors cannot tell, and neither can their results.

mod reader;
mod shape;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use reader::{RowReader, Window};
pub use shape::{Channels, Element, Shape};

use crate::{Buffer, Error, Resources, Result, Scalar};

/// An image or volume. It never changes, and a clone shares its pixels.
#[derive(Clone)]
pub struct Array(Source);

#[derive(Clone)]
enum Source {
    Dense(Arc<Dense>),
    Deferred(Arc<Deferred>),
}

/// An array with all its pixels in memory.
pub struct Dense {
    shape: Shape,
    buffer: Buffer,
}

/// Makes one row from the windows around it. Each thread has its own, so it may keep scratch.
type Kernel = Box<dyn FnMut(&[Window<'_>], &mut [u8]) -> Result<()> + Send>;

struct Deferred {
    shape: Shape,
    inputs: Vec<Array>,
    halo: usize,
    kernel: Box<dyn Fn() -> Kernel + Send + Sync>,
    /// The longest chain of kernels that ends here.
    depth: usize,
    /// The greatest sum of halos along such a chain.
    reach: usize,
    /// Who is to blame if the kernel fails: an index into the wiring's nodes.
    maker: OnceLock<usize>,
}

/// A longer or wider chain would hold more rows than it saves, so it is cut.
const MAX_DEPTH: usize = 32;
const MAX_REACH: usize = 128;

/// The least work that is worth handing to another thread.
const BAND_BYTES: usize = 256 << 10;

impl Array {
    /// An array whose rows are made on demand from `inputs`, which have as many rows as it does.
    ///
    /// Each thread that takes part calls `kernel` once. What that returns is then called for
    /// rows in any order, with a [`Window`] on each input that reaches `halo` rows either way,
    /// and must fill the whole row.
    pub fn from_rows<T: Element, K>(
        resources: &Resources,
        shape: Shape,
        inputs: &[&Array],
        halo: usize,
        kernel: impl Fn() -> K + Send + Sync + 'static,
    ) -> Result<Array>
    where
        K: FnMut(&[Window<'_>], &mut [T]) + Send + 'static,
    {
        assert_eq!(shape.element, T::SCALAR, "the kernel must write the shape's element");
        Array::try_from_rows(resources, shape, inputs, halo, move || {
            let mut typed = kernel();
            Box::new(move |windows, row| {
                typed(windows, bytemuck::cast_slice_mut(row));
                Ok(())
            })
        })
    }

    /// As [`from_rows`](Self::from_rows), for a kernel that writes bytes and may fail.
    pub(crate) fn try_from_rows(
        resources: &Resources,
        shape: Shape,
        inputs: &[&Array],
        halo: usize,
        kernel: impl Fn() -> Kernel + Send + Sync + 'static,
    ) -> Result<Array> {
        let (mut depth, mut reach) = (0, 0);
        let mut admit = |input: &&Array| {
            assert_eq!(input.shape().rows(), shape.rows(), "inputs must have the result's rows");
            if let Source::Deferred(chain) = &input.0 {
                if chain.depth >= MAX_DEPTH || chain.reach + halo > MAX_REACH {
                    return input.settle(resources);
                }
                (depth, reach) = (depth.max(chain.depth), reach.max(chain.reach));
            }
            Ok((*input).clone())
        };
        let inputs = inputs.iter().map(&mut admit).collect::<Result<_>>()?;
        let kernel = Box::new(kernel);
        let (depth, reach, maker) = (depth + 1, reach + halo, OnceLock::new());
        let deferred = Deferred { shape, inputs, halo, kernel, depth, reach, maker };
        Ok(Array(Source::Deferred(Arc::new(deferred))))
    }

    /// An array whose every sample is `level`, which its element must be able to hold.
    pub(crate) fn flat(resources: &Resources, shape: Shape, level: f64) -> Result<Array> {
        fn fill<T: Element>(resources: &Resources, shape: Shape, level: T) -> Result<Array> {
            Array::from_rows(resources, shape, &[], 0, move || {
                move |_: &[Window<'_>], row: &mut [T]| row.fill(level)
            })
        }
        match shape.element {
            Scalar::U8 if f64::from(level as u8) == level => fill(resources, shape, level as u8),
            Scalar::U16 if f64::from(level as u16) == level => fill(resources, shape, level as u16),
            Scalar::F32 => fill(resources, shape, level as f32),
            element => {
                Err(Error::new(format!("an image of {element} cannot hold the level {level}")))
            }
        }
    }

    /// Its size and layout.
    pub fn shape(&self) -> &Shape {
        match &self.0 {
            Source::Dense(dense) => &dense.shape,
            Source::Deferred(deferred) => &deferred.shape,
        }
    }

    /// A reader for one thread. Consecutive rows are quickest.
    pub fn reader(&self, resources: &Resources) -> Result<RowReader<'_>> {
        RowReader::new(self, resources)
    }

    /// All its pixels at once, made now by every idle thread if they have not been made yet.
    pub fn dense(&self, resources: &Resources) -> Result<Arc<Dense>> {
        let deferred = match &self.0 {
            Source::Dense(dense) => return Ok(Arc::clone(dense)),
            Source::Deferred(deferred) => deferred,
        };
        let mut dense = Dense::new(resources, deferred.shape.clone())?;
        let row_bytes = deferred.shape.row_bytes().max(1);
        // A thread that jumps to another band makes the rows around the seam again.
        let band_rows = BAND_BYTES.div_ceil(row_bytes).max(16 * (deferred.reach - deferred.halo));
        let bands = dense.buffer.chunks_mut(band_rows * row_bytes).enumerate();
        resources.split_with(
            bands,
            || self.reader(resources),
            |reader, (band, bytes)| {
                let mut rows = (band * band_rows..).zip(bytes.chunks_mut(row_bytes)).peekable();
                while let Some((y, row)) = rows.next() {
                    if let Some((_, next)) = rows.peek() {
                        reader::prefetch(next);
                    }
                    reader.read_into(y, row)?;
                }
                Ok(())
            },
        )?;
        Ok(Arc::new(dense))
    }

    /// The same array, dense.
    pub fn settle(&self, resources: &Resources) -> Result<Array> {
        Ok(Array(Source::Dense(self.dense(resources)?)))
    }

    /// Records which node made it, unless that is known.
    pub(crate) fn made_by(&self, node: usize) {
        if let Source::Deferred(deferred) = &self.0 {
            deferred.maker.get_or_init(|| node);
        }
    }
}

impl From<Dense> for Array {
    fn from(dense: Dense) -> Self {
        Array(Source::Dense(Arc::new(dense)))
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({})", self.shape())
    }
}

impl Dense {
    /// Room for an array. Its samples have no particular value, so every one must be written.
    pub fn new(resources: &Resources, shape: Shape) -> Result<Self> {
        Ok(Dense { buffer: resources.buffer(shape.bytes())?, shape })
    }

    /// Its size and layout.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Its samples in the machine's byte order.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer
    }

    /// Its samples in the machine's byte order, to be written.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer
    }

    /// Its samples. Panics if they are not of type `T`.
    pub fn samples<T: Element>(&self) -> &[T] {
        assert_eq!(self.shape.element, T::SCALAR);
        bytemuck::cast_slice(&self.buffer)
    }

    /// Its samples, to be written. Panics if they are not of type `T`.
    pub fn samples_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(self.shape.element, T::SCALAR);
        bytemuck::cast_slice_mut(&mut self.buffer)
    }
}
