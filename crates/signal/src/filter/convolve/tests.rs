use super::*;

/// Each kind of vector that this processor has.
fn levels() -> Vec<Level> {
    let mut levels = vec![Level::new(), Level::baseline()];
    #[cfg(target_arch = "x86_64")]
    levels.extend(Level::new().as_avx2().map(Level::Avx2));
    levels.dedup_by_key(|level| lanes(*level));
    levels
}

fn noise(random: &mut fastrand::Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| random.f32() - 0.5).collect()
}

fn by_definition(taps: &[f32], Shape { up, down, width }: Shape, x: &[f32], at: usize) -> f64 {
    let (time, channel) = (at / width * down, at % width);
    let reached = (0..=time / up).rev().map_while(|n| Some((n, *taps.get(time - n * up)?)));
    reached.map(|(n, tap)| f64::from(x[n * width + channel]) * f64::from(tap)).sum()
}

/// Filters `x` in batches that go to two workers at random.
fn in_batches(
    filter: &Convolution,
    Shape { up, down, width }: Shape,
    x: &[f32],
    random: &mut fastrand::Rng,
    sizes: &[usize],
) -> Vec<f32> {
    let (window, firings) = (filter.window() * width, x.len() / width / down);
    let x = [&vec![0.0; window], x].concat();
    let mut y = vec![f32::NAN; firings * up * width];
    let (mut workers, mut first) = ([filter.scratch(), filter.scratch()], 0);
    while first < firings {
        let end = firings.min(first + sizes[random.usize(..sizes.len())]);
        let x = &x[first * down * width..window + end * down * width];
        let y = &mut y[first * up * width..end * up * width];
        filter.apply(first as u64, x, y, &mut workers[usize::from(random.u8(..4) == 0)]);
        first = end;
    }
    y
}

fn check(len: usize, shape: Shape, firings: usize) {
    let random = &mut fastrand::Rng::with_seed((len * shape.up + shape.down) as u64);
    let (taps, x) = (noise(random, len), noise(random, firings * shape.down * shape.width));
    for level in levels() {
        let case = format!("{len} taps, {shape:?}, {level:?}");
        let filter = Convolution::new(level, &taps, shape);
        let whole = in_batches(&filter, shape, &x, random, &[firings]);
        let tolerance = 2e-6 * (len.div_ceil(shape.up) as f64).sqrt();
        for at in (0..200).map(|_| random.usize(..whole.len())).chain([0, whole.len() - 1]) {
            let error = f64::from(whole[at]) - by_definition(&taps, shape, &x, at);
            assert!(error.abs() < tolerance, "{case}: output {at} is off by {error}");
        }
        let cut = in_batches(&filter, shape, &x, random, &[1, 2, 3, 17, 33, 100, firings / 3]);
        assert!(cut.iter().zip(&whole).all(|(a, b)| a.to_bits() == b.to_bits()), "{case}");
    }
}

#[test]
fn direct_filters_follow_the_definition_in_any_batches() {
    let factors =
        [(1, 1), (2, 1), (1, 2), (4, 3), (5, 7), (8, 5), (1, 6), (1, 10), (9, 2), (11, 9), (3, 16)];
    for (up, down) in factors {
        for width in [1, 2, 3, 12] {
            for len in [1, 3, 33, 128, 200] {
                check(len, Shape { up, down, width }, if width < 3 { 900 } else { 150 });
            }
        }
    }
    check(2000, Shape { up: 160, down: 147, width: 2 }, 30);
    check(1000, Shape { up: 1, down: 100, width: 1 }, 200);
    check(70, Shape { up: 3, down: 2, width: 1 }, 5000);
}

#[test]
fn long_filters_follow_the_definition_in_any_batches() {
    for len in [LONGEST_DIRECT, LONGEST_DIRECT + 1, 1024, 1025, 20_000] {
        check(len, Shape { up: 1, down: 1, width: 1 }, 2 * len + 99);
    }
    for (up, down, width) in [(1, 1, 3), (1, 2, 2), (3, 1, 1), (2, 3, 2), (1, 10, 1)] {
        check(1024 * up * down, Shape { up, down, width }, 2500);
    }
}
