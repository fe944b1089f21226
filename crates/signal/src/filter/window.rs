//! Window functions, for filter design and for spectra.

use std::f64::consts::TAU;

tidemill_engine::choice! {
    /// A window function.
    pub(crate) enum Window {
        Rectangular = "rectangular",
        Bartlett = "bartlett",
        Hann = "hann",
        Hamming = "hamming",
        Blackman = "blackman",
        BlackmanHarris = "blackman_harris",
        FlatTop = "flat_top",
    }
}

impl Window {
    /// `len` weights whose two ends are alike, as a filter with linear phase needs.
    pub(crate) fn symmetric(self, len: usize) -> Vec<f64> {
        across(len, |place| self.at(place))
    }

    /// `len` weights that repeat seamlessly, as a Fourier transform assumes.
    pub(crate) fn periodic(self, len: usize) -> Vec<f64> {
        let mut weights = self.symmetric(len + usize::from(len > 1));
        weights.truncate(len);
        weights
    }

    /// Its height at `place`, which runs from -1 to 1.
    fn at(self, place: f64) -> f64 {
        let cosines: &[f64] = match self {
            Window::Bartlett => return 1.0 - place.abs(),
            Window::Rectangular => &[1.0],
            Window::Hann => &[0.5, 0.5],
            Window::Hamming => &[0.54, 0.46],
            Window::Blackman => &[0.42, 0.5, 0.08],
            Window::BlackmanHarris => &[0.35875, 0.48829, 0.14128, 0.01168],
            Window::FlatTop => &[0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368],
        };
        let term = |(weight, k): (&f64, u8)| weight * (TAU / 2.0 * f64::from(k) * place).cos();
        cosines.iter().zip(0..).map(term).sum()
    }
}

/// `shape` at `len` even steps from -1 to 1.
pub(super) fn across(len: usize, shape: impl Fn(f64) -> f64) -> Vec<f64> {
    let half = (len as f64 - 1.0) / 2.0;
    (0..len).map(|n| if len == 1 { 1.0 } else { shape((n as f64 - half) / half) }).collect()
}
