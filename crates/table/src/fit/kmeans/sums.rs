//! The sum of each cluster's rows, in whole numbers. Nothing is rounded, so rows can come and go
//! in any order and on any thread.

use tidemill_engine::{Reservation, Resources, Result};

use crate::fit::points::{Block, Exponents, Points, power_of_two};

/// The exponents that share a bin. With 53 digits a number, an `i128` then holds 2^42 rows.
const BIN: u32 = 32;

/// A row of a block that has changed its cluster.
pub struct Move {
    pub row: u16,
    pub from: u16,
    pub to: u16,
}

pub struct Sums {
    pub sizes: Vec<i64>,
    columns: Vec<Bins>,
    _reservation: Reservation,
}

/// For one column, the `k` sums of each bin of exponents, from the top bin down.
struct Bins {
    /// The least exponent field of the top bin.
    top: u32,
    sums: Vec<i128>,
}

#[inline(always)]
fn digits(number: f64) -> i64 {
    number.to_bits() as i64 & ((1 << 52) - 1) | 1 << 52
}

/// A number's bin, and its value in that bin's unit. A subnormal counts as 0.
#[inline(always)]
fn split(number: f64, top: u32) -> (usize, i128) {
    let field = Exponents::field(number);
    if field == 0 {
        return (0, 0);
    }
    let below = top + BIN - 1 - field;
    let factor = (number.to_bits() as i64 >> 63 | 1) << (BIN - 1 - below % BIN);
    ((below / BIN) as usize, i128::from(digits(number)) * i128::from(factor))
}

impl Sums {
    pub fn new(resources: &Resources, points: &Points, k: usize) -> Result<Self> {
        let most = |range: &Exponents| range.most.max(BIN);
        let len =
            |range: &Exponents| k * (most(range).saturating_sub(range.least) / BIN + 1) as usize;
        let _reservation =
            resources.reserve(16 * points.exponents.iter().map(len).sum::<usize>())?;
        let bins =
            |range: &Exponents| Bins { top: most(range) + 1 - BIN, sums: vec![0; len(range)] };
        let columns = points.exponents.iter().map(bins).collect();
        Ok(Sums { sizes: vec![0; k], columns, _reservation })
    }

    /// Adds every row of a block to its first cluster. Rows are sorted by cluster, so that the sums
    /// of the top bin, which nearly all numbers are in, stay in registers.
    #[inline(always)]
    pub fn enter(
        &mut self,
        block: &Block,
        labels: impl Iterator<Item = usize> + Clone,
        order: &mut [u16],
    ) {
        let k = self.sizes.len();
        let mut ends = vec![0; k + 1];
        labels.clone().for_each(|label| ends[label + 1] += 1);
        for cluster in 0..k {
            self.sizes[cluster] += ends[cluster + 1] as i64;
            ends[cluster + 1] += ends[cluster];
        }
        for (row, label) in labels.enumerate() {
            order[ends[label]] = row as u16;
            ends[label] += 1;
        }
        for (bins, numbers) in self.columns.iter_mut().zip(block) {
            let (numbers, top, mut start) = (&numbers[..], bins.top, 0);
            // The powers of two by which a number's sign and exponent scale it in the top bin.
            let factors: [i64; 2 * BIN as usize] =
                std::array::from_fn(|at| (1 - 2 * (at as i64 & 1)) << (at / 2));
            for (cluster, &end) in ends[..k].iter().enumerate() {
                let mut sum = 0;
                for row in &order[start..end] {
                    let number = numbers[usize::from(*row)];
                    // The exponent and then the sign, as one index.
                    let key = number.to_bits().rotate_left(1);
                    let key = (key >> 53 << 1 | key & 1).wrapping_sub(2 * u64::from(top));
                    match factors.get(key as usize) {
                        Some(factor) => sum += i128::from(digits(number)) * i128::from(*factor),
                        None => {
                            let (bin, value) = split(number, top);
                            bins.sums[bin * k + cluster] += value;
                        }
                    }
                }
                bins.sums[cluster] += sum;
                start = end;
            }
        }
    }

    /// Takes rows from one cluster to another.
    #[inline(always)]
    pub fn shift(&mut self, block: &Block, moves: &[Move]) {
        let k = self.sizes.len();
        for moved in moves {
            self.sizes[usize::from(moved.from)] -= 1;
            self.sizes[usize::from(moved.to)] += 1;
        }
        for (bins, numbers) in self.columns.iter_mut().zip(block) {
            let (numbers, top, sums) = (&numbers[..], bins.top, &mut bins.sums[..]);
            for moves in moves.chunks(64) {
                // In a loop of their own, many loads wait for memory at once.
                let mut read = [0.0; 64];
                read.iter_mut()
                    .zip(moves)
                    .for_each(|(to, moved)| *to = numbers[usize::from(moved.row)]);
                for (moved, &number) in moves.iter().zip(&read) {
                    let (bin, value) = split(number, top);
                    sums[bin * k + usize::from(moved.from)] -= value;
                    sums[bin * k + usize::from(moved.to)] += value;
                }
            }
        }
    }

    pub fn merge(&mut self, other: &Sums) {
        self.sizes.iter_mut().zip(&other.sizes).for_each(|(own, more)| *own += more);
        for (own, more) in self.columns.iter_mut().zip(&other.columns) {
            own.sums.iter_mut().zip(&more.sums).for_each(|(own, more)| *own += more);
        }
    }

    /// The mean of a cluster that has rows.
    pub fn mean(&self, cluster: usize) -> impl Iterator<Item = f64> {
        let (k, size) = (self.sizes.len(), i128::from(self.sizes[cluster]));
        self.columns.iter().map(move |Bins { top, sums }| {
            let share = |(bin, sum): (usize, &i128)| {
                let mean = (sum / size) as f64 + (sum % size) as f64 / size as f64;
                // The unit itself may be too small for an `f64`.
                let unit = *top as i32 - (bin as u32 * BIN) as i32 - 1075;
                mean * power_of_two(unit / 2) * power_of_two(unit - unit / 2)
            };
            sums[cluster..].iter().step_by(k).enumerate().map(share).sum()
        })
    }
}
