//! The late taps of a long filter, by FFT, without delay (after Gardner, 1995).
//!
//! Taps that look back at least a block need only blocks that are complete, so their share of the
//! next block can be worked out before any of it arrives. Those taps are cut into partitions of a
//! block each, and applied by overlap-save. Blocks count from the start of the stream.
//!
//! With a change of rate, each of a firing's `down` inputs is a stream of its own, as is each of
//! its `up` outputs, and one filter joins each pair.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use super::{Lines, Shape};

/// The real parts of 16 bins, and then their imaginary parts.
type Bins = [[f32; 16]; 2];

/// Partitions of one size.
pub(super) struct Partitions {
    level: Level,
    shape: Shape,
    /// In firings.
    block: usize,
    count: usize,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// By output of a firing, then input, then partition.
    spectra: Lines,
}

/// What a worker remembers of the firings that it did last.
#[derive(Default)]
pub(super) struct Cache {
    /// The firing that follows them. Any other may follow different input.
    next: Option<u64>,
    /// Of recent input, by sample of a firing and then by block number modulo the count.
    spectra: Lines,
    /// The current block's output.
    output: Lines,
    sum: Lines,
    time: Vec<f32>,
    bins: Vec<Complex32>,
    scratch: Vec<Complex32>,
}

impl Partitions {
    /// For the taps that look back by `lags` firings. The first lag is the size of a block.
    pub(super) fn new(level: Level, taps: &[f32], shape: Shape, lags: Range<usize>) -> Self {
        let Shape { up, down, .. } = shape;
        let (block, count) = (lags.start, lags.len().div_ceil(lags.start));
        let mut planner = RealFftPlanner::new();
        let (forward, inverse) =
            (planner.plan_fft_forward(2 * block), planner.plan_fft_inverse(2 * block));
        let spectra = Lines::default();
        let mut this = Partitions { level, shape, block, count, forward, inverse, spectra };
        let (mut spectra, mut cache) = (Lines::default(), this.cache());
        let all = spectra.first(up * down * count * this.len());
        for (index, spectrum) in all.chunks_exact_mut(this.len()).enumerate() {
            let (phase, input, part) = (index / count / down, index / count % down, index % count);
            cache.time.fill(0.0);
            for (tap, lag) in cache.time[..block].iter_mut().zip((part + 1) * block..lags.end) {
                let found = taps.get((lag * up + phase) * down - input * up);
                *tap = found.map_or(0.0, |tap| tap / (2 * block) as f32);
            }
            this.transform(&mut cache.time, &mut cache.bins, &mut cache.scratch, spectrum);
        }
        this.spectra = spectra;
        this
    }

    /// The frames that it needs before the first firing's.
    pub(super) fn window(&self) -> usize {
        (self.count + 2) * self.block * self.shape.down
    }

    pub(super) fn cache(&self) -> Cache {
        let scratch = self.forward.get_scratch_len().max(self.inverse.get_scratch_len());
        Cache {
            time: vec![0.0; 2 * self.block],
            bins: vec![Complex32::ZERO; self.block + 1],
            scratch: vec![Complex32::ZERO; scratch],
            ..Cache::default()
        }
    }

    /// Adds its share to the firings in `y`, from number `first`. `x` ends with their input.
    pub(super) fn add(&self, first: u64, x: &[f32], mut y: &mut [f32], cache: &mut Cache) {
        let (taken, given) = (self.shape.down * self.shape.width, self.shape.up * self.shape.width);
        let mut firing = first;
        while !y.is_empty() {
            let (number, within) = (firing / self.block as u64, firing as usize % self.block);
            let follows = cache.next == Some(firing);
            if within == 0 || !follows {
                let past = &x[..x.len() - (y.len() / given + within) * taken];
                self.analyse(number, if follows { 1 } else { self.count }, past, cache);
                self.synthesise(number, cache);
            }
            let share = &cache.output.first(self.block * given)[within * given..];
            let now;
            (now, y) = y.split_at_mut(share.len().min(y.len()));
            now.iter_mut().zip(share).for_each(|(sum, share)| *sum += share);
            firing += (now.len() / given) as u64;
            cache.next = Some(firing);
        }
    }

    /// Numbers in a spectrum. The two real bins, at either end, share the first place.
    fn len(&self) -> usize {
        2 * self.block
    }

    /// Where the spectrum that ends `age` blocks before block `number` is kept.
    fn slot(&self, number: u64, age: usize, input: usize) -> Range<usize> {
        let slot = ((number % self.count as u64) as usize + self.count - age) % self.count;
        let start = (input * self.count + slot) * self.len();
        start..start + self.len()
    }

    /// Transforms the `newest` blocks of `past`, each with the one before it.
    fn analyse(&self, number: u64, newest: usize, past: &[f32], cache: &mut Cache) {
        let taken = self.shape.down * self.shape.width;
        let Cache { spectra, time, bins, scratch, .. } = cache;
        let spectra = spectra.first(taken * self.count * self.len());
        for age in 0..newest {
            let blocks = &past[past.len() - (age + 2) * self.block * taken..];
            for input in 0..taken {
                if taken == 1 {
                    time.copy_from_slice(&blocks[..self.len()]);
                } else {
                    let firings = time.iter_mut().zip(blocks.chunks_exact(taken));
                    firings.for_each(|(sample, firing)| *sample = firing[input]);
                }
                self.transform(time, bins, scratch, &mut spectra[self.slot(number, age, input)]);
            }
        }
    }

    fn transform(
        &self,
        time: &mut [f32],
        bins: &mut [Complex32],
        scratch: &mut [Complex32],
        spectrum: &mut [f32],
    ) {
        self.forward.process_with_scratch(time, bins, scratch).expect("the lengths fit");
        bins[0].im = bins[self.block].re;
        dispatch!(self.level, simd => rearrange(simd, bytemuck::cast_slice(bins), spectrum, true));
    }

    /// Works out the output of block `number`.
    fn synthesise(&self, number: u64, cache: &mut Cache) {
        let Shape { up, down, width } = self.shape;
        let Cache { spectra, output, sum, time, bins, scratch, .. } = cache;
        let (output, sum) = (output.first(self.block * up * width), sum.first(self.len()));
        for place in 0..up * width {
            let (phase, channel) = (place / width, place % width);
            let filters = self.spectra.all().chunks_exact(self.len());
            let mut ends = [0.0; 2];
            sum.fill(0.0);
            let terms = down * self.count;
            for (term, filter) in filters.skip(phase * terms).take(terms).enumerate() {
                let (input, age) = (term / self.count * width + channel, term % self.count);
                let signal = &spectra.all()[self.slot(number, age, input)];
                ends = [ends[0] + filter[0] * signal[0], ends[1] + filter[16] * signal[16]];
                dispatch!(self.level, simd => add_product(simd, sum, filter, signal));
            }
            let pairs = bytemuck::cast_slice_mut(bins);
            dispatch!(self.level, simd => rearrange(simd, sum, pairs, false));
            [bins[0], bins[self.block]] = ends.map(Complex32::from);
            self.inverse.process_with_scratch(bins, time, scratch).expect("both ends are real");
            if up * width == 1 {
                output.copy_from_slice(&time[self.block..]);
            } else {
                let firings = output.chunks_exact_mut(up * width).zip(&time[self.block..]);
                firings.for_each(|(firing, sample)| firing[place] = *sample);
            }
        }
    }
}

fn groups(spectrum: &[f32]) -> &[Bins] {
    spectrum.as_chunks().0.as_chunks().0
}

fn groups_mut(spectrum: &mut [f32]) -> &mut [Bins] {
    spectrum.as_chunks_mut().0.as_chunks_mut().0
}

#[inline(always)]
fn load<S: Simd>(simd: S, bins: &Bins) -> (f32x16<S>, f32x16<S>) {
    (f32x16::from_slice(simd, &bins[0]), f32x16::from_slice(simd, &bins[1]))
}

/// From complex numbers to [`Bins`] if `apart`, or else back.
#[inline(always)]
fn rearrange<S: Simd>(simd: S, from: &[f32], to: &mut [f32], apart: bool) {
    for (from, to) in groups(from).iter().zip(groups_mut(to)) {
        let (a, b) = load(simd, from);
        let (a, b) = if apart { a.deinterleave(b) } else { a.interleave(b) };
        *to = [*a, *b];
    }
}

#[inline(always)]
fn add_product<S: Simd>(simd: S, sum: &mut [f32], filter: &[f32], signal: &[f32]) {
    for ((sum, h), x) in groups_mut(sum).iter_mut().zip(groups(filter)).zip(groups(signal)) {
        let ((re, im), h, x) = (load(simd, sum), load(simd, h), load(simd, x));
        *sum =
            [*h.0.mul_add(x.0, (-h.1).mul_add(x.1, re)), *h.0.mul_add(x.1, h.1.mul_add(x.0, im))];
    }
}
