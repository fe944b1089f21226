//! Filters that feed their output back.
//!
//! They work in `f64`, since rounding errors grow as the cutoff falls, and in direct form I, whose
//! loop from one output to the next is just one multiplication and one subtraction.

/// Frames between two looks at whether a filter has fallen silent.
const BLOCK: usize = 128;
/// Far below any `f32` times any gain, and far above the subnormals, which are slow.
const SILENCE: f64 = 1e-200;

/// The ratio of two polynomials in `1/z`. They are equally long, at least 3, and `a[0]` is 1.
#[derive(Clone, Debug)]
pub(super) struct Section {
    b: Vec<f64>,
    a: Vec<f64>,
    /// The places after the first at which either is not zero, last first. A comb has few.
    lags: Vec<usize>,
}

impl Section {
    /// `a[0]` must not be zero.
    pub(super) fn new(b: &[f64], a: &[f64]) -> Self {
        let len = b.len().max(a.len()).max(3);
        let scaled =
            |given: &[f64]| (0..len).map(|n| given.get(n).unwrap_or(&0.0) / a[0]).collect();
        let (b, a): (Vec<f64>, Vec<f64>) = (scaled(b), scaled(a));
        let lags = (1..len).rev().filter(|&lag| b[lag] != 0.0 || a[lag] != 0.0).collect();
        Section { b, a, lags }
    }

    pub(super) fn is_finite(&self) -> bool {
        self.b.iter().chain(&self.a).all(|coefficient| coefficient.is_finite())
    }

    /// Whether no pole lies outside the unit circle, by the test of Schur and Cohn. Poles on the
    /// circle pass, as integrators and oscillators have them.
    pub(super) fn is_stable(&self) -> bool {
        const ROUNDING: f64 = 1e-12;
        let mut a = self.a.clone();
        while let [first, .., last] = a[..] {
            let (reflection, order) = (last / first, a.len() - 1);
            let lower = (0..order).map(|n| (a[n] - reflection * a[order - n]) / first);
            a = if reflection.abs() < 1.0 - ROUNDING {
                lower.collect()
            } else if lower
                .zip(&a)
                .all(|(rest, term)| rest.abs() < 1e-9 * (term / first).abs().max(1.0))
            {
                // Its roots mirror each other in the circle. They are on it if and only if its
                // derivative has none outside.
                (0..order).map(|n| a[n] * (order - n) as f64).collect()
            } else {
                return false;
            };
        }
        true
    }

    fn order(&self) -> usize {
        self.a.len() - 1
    }
}

/// Sections one after another, with their state for each number of a frame.
pub(super) struct Cascade {
    sections: Vec<Section>,
    width: usize,
    /// By number of a frame and then by section: its last inputs and then its last outputs, newest
    /// first.
    history: Vec<f64>,
    /// Frames since the start of the block.
    place: usize,
}

impl Cascade {
    pub(super) fn new(sections: Vec<Section>, width: usize) -> Self {
        let history = vec![0.0; width * sections.iter().map(|s| 2 * s.order()).sum::<usize>()];
        Cascade { sections, width, history, place: 0 }
    }

    /// Filters whole frames in place.
    pub(super) fn apply(&mut self, mut frames: &mut [f32]) {
        let mut line = [0.0; BLOCK];
        let each = self.history.len() / self.width;
        while !frames.is_empty() {
            let count = (frames.len() / self.width).min(BLOCK - self.place);
            let (block, rest) = frames.split_at_mut(count * self.width);
            (frames, self.place) = (rest, (self.place + count) % BLOCK);
            for (channel, history) in self.history.chunks_exact_mut(each).enumerate() {
                let line = &mut line[..count];
                for (sample, frame) in line.iter_mut().zip(block.chunks_exact(self.width)) {
                    *sample = frame[channel].into();
                }
                through(&self.sections, history, line);
                for (sample, frame) in line.iter().zip(block.chunks_exact_mut(self.width)) {
                    frame[channel] = *sample as f32;
                }
                if self.place == 0 {
                    hush(&self.sections, history);
                }
            }
        }
    }
}

/// Neighbouring biquads share a loop, where each works while the other waits for its last output.
fn through(mut sections: &[Section], mut history: &mut [f64], line: &mut [f64]) {
    while let [first, rest @ ..] = sections {
        let taken = match rest.first() {
            _ if first.order() > 2 => any_order(first, &mut history[..2 * first.order()], line),
            Some(second) if second.order() == 2 => biquads([first, second], history, line),
            _ => biquads([first], history, line),
        };
        (sections, history) = (&sections[taken..], &mut history[taken * 2 * first.order()..]);
    }
}

/// Returns how many sections that was.
fn biquads<const N: usize>(
    sections: [&Section; N],
    history: &mut [f64],
    line: &mut [f64],
) -> usize {
    let coefficients = sections.map(|Section { b, a, .. }| [b[0], b[1], b[2], a[1], a[2]]);
    let history = &mut history.as_chunks_mut::<4>().0[..N];
    let mut states: [[f64; 4]; N] = std::array::from_fn(|section| history[section]);
    for sample in line {
        for (state, [b0, b1, b2, a1, a2]) in states.iter_mut().zip(coefficients) {
            let [x1, x2, y1, y2] = *state;
            let y = b2 * x2 + b1 * x1 + b0 * *sample - a2 * y2 - a1 * y1;
            (*state, *sample) = ([*sample, x1, y, y1], y);
        }
    }
    history.copy_from_slice(&states);
    N
}

fn any_order(section: &Section, history: &mut [f64], line: &mut [f64]) -> usize {
    let (inputs, outputs) = history.split_at_mut(section.order());
    let mut block = [0.0; BLOCK];
    let block = &mut block[..line.len()];
    block.copy_from_slice(line);
    for n in 0..line.len() {
        let term = |&lag: &usize| {
            let (x, y) = match n.checked_sub(lag) {
                Some(at) => (block[at], line[at]),
                None => (inputs[lag - n - 1], outputs[lag - n - 1]),
            };
            section.b[lag] * x - section.a[lag] * y
        };
        line[n] = section.lags.iter().map(term).fold(section.b[0] * block[n], |y, term| y + term);
    }
    for (past, new) in [(inputs, block), (outputs, line)] {
        past.rotate_right(new.len().min(past.len()));
        past.iter_mut().zip(new.iter().rev()).for_each(|(past, new)| *past = *new);
    }
    1
}

/// Clears each section that has all but died away. It happens at fixed places in the stream.
fn hush(sections: &[Section], mut history: &mut [f64]) {
    for section in sections {
        let own;
        (own, history) = history.split_at_mut(2 * section.order());
        if own.iter().all(|past| past.abs() < SILENCE) {
            own.fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The polynomial with these pairs of roots, each as its radius and angle.
    fn with_poles(pairs: &[(f64, f64)]) -> Section {
        let a = pairs.iter().fold(vec![1.0], |a, (radius, angle)| {
            let factor = [1.0, -2.0 * radius * angle.cos(), radius * radius];
            let term =
                |n: usize| (0..3).filter_map(|k| Some(a.get(n.checked_sub(k)?)? * factor[k])).sum();
            (0..a.len() + 2).map(term).collect()
        });
        Section::new(&[1.0], &a)
    }

    #[test]
    fn stability_follows_the_poles() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let pole = |_| (0.3 + 0.85 * random.f64(), 3.0 * random.f64());
            let pairs: Vec<_> = (0..4).map(pole).collect();
            let is_stable = pairs.iter().all(|(radius, _)| *radius < 1.0);
            assert_eq!(with_poles(&pairs).is_stable(), is_stable, "{pairs:?}");
        }
        assert!(with_poles(&[(1.0, 0.3), (0.5, 1.0)]).is_stable());
        assert!(Section::new(&[1.0], &[1.0, -3.0, 3.0, -1.0]).is_stable());
        assert!(!Section::new(&[1.0], &[1.0, -2.5, 1.0]).is_stable());
        assert!(!Section::new(&[1.0], &[1.0, -1.000_001]).is_stable());
    }

    #[test]
    fn state_reaches_zero_without_being_subnormal() {
        let sections = vec![with_poles(&[(0.99, 0.1)]), with_poles(&[(0.9, 0.1), (0.95, 1.0)])];
        let mut cascade = Cascade::new(sections, 1);
        cascade.apply(&mut [1.0]);
        for _ in 0..1000 {
            cascade.apply(&mut [0.0; 100]);
            assert!(!cascade.history.iter().any(|past| past.is_subnormal()));
        }
        assert!(cascade.history.iter().all(|past| *past == 0.0));
    }
}
