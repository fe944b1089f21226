//! Sums and spreads that keep their digits.

/// A sum that carries the exact rounding error of each addition, by Knuth's two-sum.
#[derive(Clone, Copy, Default)]
pub(in crate::relate) struct Sum {
    rounded: f64,
    lost: f64,
}

impl Sum {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        let sum = self.rounded + value;
        let share = sum - self.rounded;
        self.lost += (self.rounded - (sum - share)) + (value - share);
        self.rounded = sum;
    }

    pub fn value(self) -> f64 {
        if self.rounded.is_finite() { self.rounded + self.lost } else { self.rounded }
    }
}

/// Several sums that take values in turn, laid out for vectors.
#[derive(Default)]
pub(in crate::relate) struct Sums {
    rounded: [f64; LANES],
    lost: [f64; LANES],
}

impl Sums {
    #[inline(always)]
    pub fn add_all(&mut self, values: &[f64]) {
        let Sums { mut rounded, mut lost } = *self;
        let (rounds, rest) = values.as_chunks::<LANES>();
        let mut last = [0.0; LANES];
        last[..rest.len()].copy_from_slice(rest);
        for round in rounds {
            Sums::step(&mut rounded, &mut lost, round);
        }
        Sums::step(&mut rounded, &mut lost, &last);
        *self = Sums { rounded, lost };
    }

    #[inline(always)]
    fn step(rounded: &mut [f64; LANES], lost: &mut [f64; LANES], values: &[f64; LANES]) {
        for lane in 0..LANES {
            let mut sum = Sum { rounded: rounded[lane], lost: lost[lane] };
            sum.add(values[lane]);
            (rounded[lane], lost[lane]) = (sum.rounded, sum.lost);
        }
    }

    pub fn value(&self) -> f64 {
        let mut total = Sum::default();
        self.rounded.iter().for_each(|&lane| total.add(lane));
        total.lost += self.lost.iter().sum::<f64>();
        total.value()
    }
}

/// Squared deviations from a running mean, after Welford and Chan. Values are taken from the first
/// of them, so that an offset which they share costs no digits.
#[derive(Clone, Copy, Default)]
pub(in crate::relate) struct Spread {
    count: f64,
    origin: f64,
    mean: f64,
    squares: f64,
}

impl Spread {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        if self.count == 0.0 {
            self.origin = value;
        }
        self.count += 1.0;
        let shifted = value - self.origin;
        let step = shifted - self.mean;
        self.mean += step * self.count.recip();
        self.squares += step * (shifted - self.mean);
    }

    /// Adds a block of values, in two passes over it.
    #[inline(always)]
    pub fn add_all(&mut self, values: &[f64]) {
        let Some(&first) = values.first() else { return };
        if self.count == 0.0 {
            self.origin = first;
        }
        let (origin, count) = (self.origin, values.len() as f64);
        let total = |term: [f64; LANES]| term.iter().sum::<f64>();
        let mean = total(lanes([0.0; LANES], values, |sum, x| *sum += x - origin)) / count;
        let squares = lanes([0.0; LANES], values, |sum, x| *sum += (x - origin - mean).powi(2));
        let (step, share) = (mean - self.mean, count / (self.count + count));
        self.squares += total(squares) + step * step * self.count * share;
        self.mean += step * share;
        self.count += count;
    }

    /// That of a sample, which takes two values.
    pub fn variance(self) -> Option<f64> {
        (self.count > 1.0).then(|| self.squares / (self.count - 1.0))
    }
}

pub(in crate::relate) const LANES: usize = 8;

/// Deals `values` to states in turn, so that no step waits for the one before.
#[inline(always)]
pub(in crate::relate) fn lanes<S>(
    mut states: [S; LANES],
    values: &[f64],
    step: impl Fn(&mut S, f64),
) -> [S; LANES] {
    let (rounds, rest) = values.as_chunks::<LANES>();
    for round in rounds {
        states.iter_mut().zip(round).for_each(|(state, &value)| step(state, value));
    }
    states.iter_mut().zip(rest).for_each(|(state, &value)| step(state, value));
    states
}
