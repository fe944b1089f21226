//! What a node's firings cost.

use std::time::Duration;

/// The calls of one node that have been timed. An interrupt or a page fault can make one call many
/// times too long, so the slowest counts as if it had gone at the pace of the others.
#[derive(Default)]
pub(crate) struct Stopwatch {
    all: Calls,
    slowest: Calls,
}

#[derive(Clone, Copy, Default)]
struct Calls {
    seconds: f64,
    firings: f64,
}

impl Stopwatch {
    pub(super) fn add(&mut self, took: Duration, firings: u64) {
        let call = Calls { seconds: took.as_secs_f64(), firings: firings as f64 };
        self.all.seconds += call.seconds;
        self.all.firings += call.firings;
        if call.seconds > self.slowest.seconds {
            self.slowest = call;
        }
    }

    /// The time of all the calls.
    pub(crate) fn seconds(&self) -> f64 {
        let Stopwatch { all, slowest } = self;
        let others = all.firings - slowest.firings;
        if others == 0.0 {
            return all.seconds;
        }
        all.seconds.min((all.seconds - slowest.seconds) * all.firings / others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_delayed_call_does_not_count() {
        let timed = |calls: &[(u64, u64)]| {
            let mut watch = Stopwatch::default();
            calls.iter().for_each(|&(took, firings)| watch.add(Duration::from_secs(took), firings));
            watch.seconds()
        };
        assert_eq!(timed(&[(1, 10), (50, 10), (2, 20)]), 4.0);
        assert_eq!(timed(&[(1, 1), (4, 100)]), 5.0);
        assert_eq!((timed(&[(3, 10)]), timed(&[])), (3.0, 0.0));
    }
}
