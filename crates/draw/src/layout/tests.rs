use super::*;
use crate::Segment;

const NODE: Size = Size { width: 44.0, height: 28.0 };

fn plain(nodes: usize, pairs: &[(usize, usize)]) -> Layout {
    let edges = pairs.iter().map(|&(from, to)| Edge { from, to, ..Edge::default() });
    Layout::new(&vec![NODE; nodes], &edges.collect::<Vec<_>>()).unwrap()
}

/// Points along a route, about two pixels apart.
fn trace(route: &Route) -> Vec<Point> {
    let (mut points, mut at) = (Vec::new(), Point::default());
    for segment in &route.path.0 {
        let corners = match *segment {
            Segment::Move(to) => [to; 4],
            Segment::Line(to) => [at, at, to, to],
            Segment::Curve(a, b, to) => [at, a, b, to],
            Segment::Close => unreachable!("a route is open"),
        };
        at = corners[3];
        let steps = 1 + ((at.x - corners[0].x).abs() + (at.y - corners[0].y).abs()) as usize / 2;
        for t in (0..=steps).map(|step| step as f64 / steps as f64) {
            let weights = [
                (1.0 - t).powi(3),
                3.0 * t * (1.0 - t).powi(2),
                3.0 * t * t * (1.0 - t),
                t.powi(3),
            ];
            let add = |sum: Point, (p, w): (&Point, f64)| sum.moved(p.x * w, p.y * w);
            points.push(corners.iter().zip(weights).fold(Point::default(), add));
        }
    }
    points
}

/// The room of a label, from its baseline to the top of its capitals.
fn label((at, anchor): (Point, Anchor), width: f64) -> Option<Rect> {
    let left = match anchor {
        Anchor::Start => at.x,
        Anchor::Middle => at.x - width / 2.0,
        Anchor::End => at.x - width,
    };
    (width > 0.0).then_some(Rect { left, top: at.y - 7.5, right: left + width, bottom: at.y })
}

fn overlap(a: Rect, b: Rect) -> bool {
    let (width, height) = (a.right.min(b.right), a.bottom.min(b.bottom));
    width > a.left.max(b.left) + 0.01 && height > a.top.max(b.top) + 0.01
}

#[test]
fn nothing_collides_in_random_graphs() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = |_| Size { width: random.u8(20..120).into(), height: random.u8(20..60).into() };
        let sizes: Vec<Size> = (0..1 + seed % 12).map(size).collect();
        let edges: Vec<Edge> = (0..random.usize(..20))
            .map(|_| {
                let [tail, head, middle] = [(); 3].map(|()| f64::from(random.i8(-40..60).max(0)));
                let [from, to] = [(); 2].map(|()| random.usize(..sizes.len()));
                Edge { from, to, feedback: random.bool(), ends: [tail, head], middle }
            })
            .collect();
        let Layout { size, nodes, routes } = Layout::new(&sizes, &edges).unwrap();

        let mut boxes = nodes.clone();
        for (edge, route) in edges.iter().zip(&routes) {
            boxes.extend(
                [0, 1].into_iter().filter_map(|end| label(route.ends[end], edge.ends[end])),
            );
            boxes.extend(label((route.middle.moved(0.0, -4.5), Anchor::Middle), edge.middle));
            for (point, node) in [(trace(route)[0], edge.from), (route.head[0], edge.to)] {
                let Rect { left, top, right, bottom } = nodes[node];
                let sides = [point.x - left, right - point.x, point.y - top, bottom - point.y];
                assert!(sides.into_iter().fold(f64::MAX, f64::min).abs() < 1e-6, "seed {seed}");
            }
        }
        let points: Vec<Point> = routes.iter().flat_map(trace).collect();
        for (index, &rect) in boxes.iter().enumerate() {
            assert!(rect.left >= 0.0 && rect.right <= size.width, "seed {seed}");
            assert!(rect.top >= 0.0 && rect.bottom <= size.height, "seed {seed}");
            assert!(!boxes[..index].iter().any(|&other| overlap(rect, other)), "seed {seed}");
            let is_inside = |point: &Point| {
                (rect.left + 0.1..rect.right - 0.1).contains(&point.x)
                    && (rect.top + 0.1..rect.bottom - 0.1).contains(&point.y)
            };
            assert!(!points.iter().any(is_inside), "seed {seed}");
        }
    }
}

#[test]
fn a_chain_is_one_straight_line() {
    let layout = plain(500, &(1..500).map(|to| (to - 1, to)).collect::<Vec<_>>());
    assert!(layout.nodes.array_windows().all(|[a, b]| a.top == b.top && a.right < b.left));
}

#[test]
fn a_ladder_in_any_order_has_no_crossing() {
    let mut pairs = Vec::new();
    for rung in (0..10).step_by(2) {
        pairs.extend([(rung, rung + 2), (rung + 1, rung + 3), (rung, rung + 3)]);
    }
    for seed in 0..20 {
        fastrand::Rng::with_seed(seed).shuffle(&mut pairs);
        let nodes = plain(12, &pairs).nodes;
        for (&(a, b), &(c, d)) in pairs.iter().flat_map(|p| pairs.iter().map(move |q| (p, q))) {
            let crosses = nodes[a].top < nodes[c].top && nodes[b].top > nodes[d].top;
            assert!(nodes[a].left != nodes[c].left || !crosses, "seed {seed}");
        }
    }
}

#[test]
fn only_feedback_on_a_cycle_points_backwards() {
    let edge = |from, to, feedback| Edge { from, to, feedback, ..Edge::default() };
    let edges = [edge(2, 0, true), edge(0, 1, false), edge(1, 2, false), edge(2, 3, true)];
    let nodes = Layout::new(&[NODE; 4], &edges).unwrap().nodes;
    assert!(nodes.is_sorted_by(|a, b| a.right < b.left));
}

#[test]
fn sizes_run_from_nothing_to_a_refusal() {
    assert!(plain(0, &[]).size.width > 0.0);
    let refusal = Layout::new(&[NODE; 3001], &[]).unwrap_err();
    assert_eq!(refusal.to_string(), "it has 3001 nodes, and the limit is 3000");
}
