use crate::*;

fn labels(values: &[f64]) -> Vec<String> {
    Axis::across(values.iter().copied(), 0.0, 300.0)
        .ticks
        .into_iter()
        .map(|tick| tick.label)
        .collect()
}

#[test]
fn ticks_are_round() {
    assert_eq!(labels(&[0.0, 2.0]), ["0", "1", "2"]);
    assert_eq!(labels(&[-0.1, 0.3]), ["−0.1", "0", "0.1", "0.2", "0.3"]);
    assert_eq!(labels(&[3.0, 61_234.0]), ["20,000", "40,000", "60,000"]);
    assert_eq!(labels(&[0.0, 3e-300]), ["0", "1×10⁻³⁰⁰", "2×10⁻³⁰⁰", "3×10⁻³⁰⁰"]);
    assert_eq!(labels(&[7.0, f64::NAN, f64::INFINITY]), ["6", "7", "8"]);
}

#[test]
fn every_range_gets_a_few_distinct_ticks() {
    let ends = [
        f64::MIN,
        -1e300,
        -1.0,
        0.0,
        5e-324,
        1e-300,
        0.1,
        1.0,
        1.0 + 1e-13,
        1e15,
        1e15 + 1.0,
        1e19,
        f64::MAX,
    ];
    for (a, b) in ends.into_iter().flat_map(|a| ends.map(|b| (a, b))) {
        let axis = Axis::upright([a, b], 0.05, 300.0);
        assert!((2..=12).contains(&axis.ticks.len()), "{axis:?}");
        assert!(
            axis.ticks.array_windows().all(|[a, b]| a.value < b.value && a.label != b.label),
            "{axis:?}"
        );
        assert!([a, b].iter().all(|&value| (0.0..=1.0).contains(&axis.share(value))), "{axis:?}");
    }
}

fn gantt(bars: impl Iterator<Item = (f64, f64)>) -> Gantt {
    let bar = |(group, (start, end))| Bar { start, end, label: "<b>".into(), group, hollow: false };
    Gantt {
        rows: vec![Row { label: "a & b\0".into(), bars: bars.enumerate().map(bar).collect() }],
        ..Gantt::default()
    }
}

#[test]
fn text_stays_text() {
    let svg = gantt([(0.0, 1.0)].into_iter()).to_svg();
    assert!(
        svg.contains(">&lt;b&gt;</text>") && svg.contains(">a &amp; b\u{fffd}</text>"),
        "{svg}"
    );
}

#[test]
fn bars_that_overlap_are_stacked() {
    let height = |end| gantt([(0.0, end), (2.0, 4.0)].into_iter()).picture().size.height;
    assert!(height(3.0) > height(2.0));
}

#[test]
fn many_bars_make_a_small_file() {
    let chart = gantt((0..200_000).map(|start| (f64::from(start), f64::from(start + 1))));
    assert!(chart.to_svg().len() < 100_000);
}

#[test]
fn charts_of_nothing_hold_only_numbers() {
    let odd = [(f64::NAN, 1.0), (2.0, f64::INFINITY), (3.0, 3.0)];
    for points in [&odd[..0], &odd[..2], &odd] {
        let stairs = Staircase { points: points.to_vec(), ..Staircase::default() };
        for svg in
            [stairs.to_svg(), gantt(points.iter().copied()).to_svg(), Gantt::default().to_svg()]
        {
            assert!(!svg.contains("NaN") && !svg.contains("inf"), "{svg}");
        }
    }
}

#[test]
fn long_text_loses_its_middle() {
    let font = Font::new(10.0);
    assert_eq!(font.fit("0123456789", 60.0), "0123456789");
    assert_eq!(font.fit("0123456789", 40.0), "01…89");
}

#[test]
fn bars_too_narrow_for_labels_get_a_legend() {
    let has_legend = |end| {
        let chart = gantt([(0.0, 1.0), (1.0, end)].into_iter());
        let svg = Gantt { groups: vec!["first".into(), "second".into()], ..chart }.to_svg();
        svg.contains(">first</text>") && svg.contains(">second</text>")
    };
    assert!(has_legend(1000.0) && !has_legend(2.0));
}
