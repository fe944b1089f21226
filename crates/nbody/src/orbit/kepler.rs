//! The two-body problem. No difference of nearly equal terms is taken, so an orbit close to a
//! parabola is as exact as any other.

use std::f64::consts::{PI, TAU};

/// Position and velocity.
pub type State = [f64; 6];

type Vector = [f64; 3];

/// An eccentricity or a sine of the inclination below this is rounding, and defines no direction.
const NOISE: f64 = 1e-14;
/// Above this eccentricity a mean anomaly keeps its sign, as adding 2π would round it away.
const NEARLY_PARABOLIC: f64 = 0.999;

/// A conic and its place in space.
pub struct Orbit {
    /// The distance at pericentre.
    pub q: f64,
    pub e: f64,
    pub inc: f64,
    pub node: f64,
    pub peri: f64,
}

/// The distance at pericentre. A hyperbola's `a` may have either sign, and a parabola's is that
/// distance itself.
pub fn pericentre(a: f64, e: f64) -> f64 {
    if e < 1.0 {
        a * (1.0 - e)
    } else if e > 1.0 {
        a.abs() * (e - 1.0)
    } else {
        a
    }
}

impl Orbit {
    /// How fast the mean anomaly grows.
    pub fn mean_motion(&self, mu: f64) -> f64 {
        if self.e == 1.0 {
            (mu / (2.0 * self.q.powi(3))).sqrt()
        } else {
            (mu * ((1.0 - self.e).abs() / self.q).powi(3)).sqrt()
        }
    }

    /// Where a body is at a mean anomaly. That is NaN if this is no orbit.
    pub fn state(&self, mu: f64, mean: f64) -> State {
        let Orbit { q, e, .. } = *self;
        if !(q > 0.0 && e >= 0.0 && mu > 0.0 && mean.is_finite()) {
            return [f64::NAN; 6];
        }
        // On an ellipse: a (1 - cos E), √a sin E, and cos E.
        let (drop, across, cos) = if e == 1.0 {
            let tangent = 2.0 * ((1.5 * mean).asinh() / 3.0).sinh();
            (q * tangent * tangent, (2.0 * q).sqrt() * tangent, 1.0)
        } else {
            let (a, Anomaly { sin, versine }) = (q / (1.0 - e).abs(), Anomaly::solve(e, mean));
            (a * versine, a.sqrt() * sin, 1.0 + versine.copysign(e - 1.0))
        };
        let (root_p, rate) = ((q * (1.0 + e)).sqrt(), mu.sqrt() / (q + e * drop));
        let (x, y, vx, vy) = (q - drop, root_p * across, -rate * across, rate * root_p * cos);

        let [(si, ci), (sn, cn), (sp, cp)] = [self.inc, self.node, self.peri].map(f64::sin_cos);
        let towards = [cp * cn - sp * sn * ci, cp * sn + sp * cn * ci, sp * si];
        let ahead = [-sp * cn - cp * sn * ci, cp * cn * ci - sp * sn, cp * si];
        std::array::from_fn(|at| match at {
            0..3 => x * towards[at] + y * ahead[at],
            _ => vx * towards[at - 3] + vy * ahead[at - 3],
        })
    }
}

/// Functions of an eccentric anomaly E, or on a hyperbola their hyperbolic counterparts.
struct Anomaly {
    sin: f64,
    /// |1 - cos E|
    versine: f64,
}

impl Anomaly {
    fn at(e: f64, anomaly: f64) -> Self {
        let half = anomaly / 2.0;
        let (sin, cos) = if e < 1.0 { half.sin_cos() } else { (half.sinh(), half.cosh()) };
        Anomaly { sin: 2.0 * sin * cos, versine: 2.0 * sin * sin }
    }

    /// Solves Kepler's equation. That is convex, so Newton's method descends from an upper bound.
    fn solve(e: f64, mean: f64) -> Self {
        const MOST_STEPS: usize = 50;
        let mean = if e < 1.0 { mean - TAU * (mean / TAU).round() } else { mean };
        let (target, gap) = (mean.abs(), (1.0 - e).abs());
        let mut anomaly = target / gap;
        if e > 1.0 {
            anomaly = anomaly.min((6.0 * target / e).cbrt());
            anomaly = anomaly.min(((target + anomaly) / e).asinh());
        } else {
            anomaly = anomaly.min(target + e).min(PI);
            if e > 0.8 {
                anomaly = anomaly.min((12.0 * target / e).cbrt());
            }
        }
        let mut now = Anomaly::at(e, anomaly);
        for _ in 0..MOST_STEPS {
            let step = (mean_anomaly(e, anomaly, now.sin) - target) / (gap + e * now.versine);
            anomaly -= step;
            // The error after a step is about its square, so the last needs no new sine.
            if step.abs() <= 1e-8 * anomaly.min(1.0) {
                let cos = 1.0 + now.versine.copysign(e - 1.0);
                now = Anomaly { sin: now.sin - step * cos, versine: now.versine - step * now.sin };
                break;
            }
            now = Anomaly::at(e, anomaly);
        }
        Anomaly { sin: now.sin * mean.signum(), ..now }
    }
}

/// Kepler's equation, as |1 - e| E + e |E - sin E|.
fn mean_anomaly(e: f64, anomaly: f64, sin: f64) -> f64 {
    let sign = (e - 1.0).signum();
    let excess = if anomaly.abs() < 0.5 {
        let square = anomaly * anomaly;
        let terms = [210.0, 156.0, 110.0, 72.0, 42.0, 20.0].map(f64::recip);
        let series = terms.iter().fold(1.0, |sum, term| 1.0 + sign * square * term * sum);
        anomaly * square / 6.0 * series
    } else {
        sign * (sin - anomaly)
    };
    (1.0 - e).abs() * anomaly + e * excess
}

/// `a`, `e`, the inclination, the node, the argument of pericentre and the mean anomaly.
pub fn elements(mu: f64, [x, y, z, vx, vy, vz]: State) -> [f64; 6] {
    let (position, velocity) = ([x, y, z], [vx, vy, vz]);
    let (r, outward) = (dot(position, position).sqrt(), dot(position, velocity));
    if !(r > 0.0 && mu > 0.0 && outward.is_finite()) {
        return [f64::NAN; 6];
    }
    let momentum = cross(position, velocity);
    let h = dot(momentum, momentum).sqrt();
    let inverse_a = 2.0 / r - dot(velocity, velocity) / mu;
    if h == 0.0 {
        // A fall along a line has no plane.
        return [inverse_a.recip(), 1.0, f64::NAN, f64::NAN, f64::NAN, f64::NAN];
    }
    let p = h * h / mu;
    let (e_cos, e_sin) = (p / r - 1.0, h * outward / (mu * r));
    let mut e = (e_cos * e_cos + e_sin * e_sin).sqrt();

    // Far out the energy fixes the orbit best. Near the pericentre it is a small difference, and
    // `a` must rather give the right pericentre with `e` as that is rounded.
    let a = if (r * inverse_a).abs() > 0.01 {
        let (below, above) = (1f64.next_down(), 1f64.next_up());
        e = if inverse_a > 0.0 { e.min(below) } else { e.max(above) };
        inverse_a.recip()
    } else {
        p / (1.0 + e) / if e == 1.0 { 1.0 } else { 1.0 - e }
    };

    let tilt = (momentum[0] * momentum[0] + momentum[1] * momentum[1]).sqrt();
    let line = match tilt > NOISE * h {
        true => [-momentum[1] / tilt, momentum[0] / tilt, 0.0],
        false => [1.0, 0.0, 0.0],
    };
    let latitude = (dot(position, cross(momentum, line)) / h).atan2(dot(position, line));
    let (peri, mean) = if e < NOISE {
        (0.0, latitude)
    } else {
        let sin = outward / (e * (mu * a.abs()).sqrt());
        let mean = if e < 0.5 {
            // From the same two numbers as the pericentre, so that their sum stays exact.
            let anomaly = ((1.0 - e * e).sqrt() * e_sin).atan2(e * e + e_cos);
            anomaly - e * sin
        } else if e < 1.0 {
            mean_anomaly(e, (e * sin).atan2(1.0 - r / a), sin)
        } else if e > 1.0 {
            mean_anomaly(e, sin.asinh(), sin)
        } else {
            let tangent = outward / h;
            tangent + tangent.powi(3) / 3.0
        };
        (latitude - e_sin.atan2(e_cos), mean)
    };
    let mean = if e > NEARLY_PARABOLIC { mean } else { wrapped(mean) };
    [a, e, tilt.atan2(momentum[2]), wrapped(line[1].atan2(line[0])), wrapped(peri), mean]
}

/// An angle of at most a turn either way, from 0 up to 2π.
fn wrapped(angle: f64) -> f64 {
    let turned = if angle < 0.0 { angle + TAU } else { angle };
    if turned >= TAU { 0.0 } else { turned }
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
