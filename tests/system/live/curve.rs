//! The bill against evictions, as a plot.

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 420.0;
const MARGIN: f64 = 60.0;
const OURS: &str = "#0b6fb8";
const THEIRS: &str = "#6b747c";

pub(super) struct Point {
    pub(super) label: String,
    pub(super) evictions: f64,
    pub(super) cost: f64,
}

/// `curve` is simulated. `live` starts with Bayplan's point, and the rest are Karpenter's.
pub(super) fn svg(curve: &[Point], live: &[Point], ideal: f64) -> String {
    let most = |of: fn(&Point) -> f64| curve.iter().chain(live).map(of).fold(0.0, f64::max);
    let (rightmost, floor, ceiling) = (most(|it| it.evictions) * 1.1, ideal * 0.98, most(|it| it.cost) * 1.02);
    let x = |evictions: f64| MARGIN + (WIDTH - 2.0 * MARGIN) * evictions / rightmost;
    let y = |cost: f64| HEIGHT - MARGIN - (HEIGHT - 1.5 * MARGIN) * (cost - floor) / (ceiling - floor);
    let text = |x: f64, y: f64, anchor: &str, colour: &str, words: &str| {
        format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" fill=\"{colour}\">{words}</text>\n")
    };
    let line = |points: &[(f64, f64)], style: &str| {
        let points =
            Vec::from_iter(points.iter().map(|(evictions, cost)| format!("{:.1},{:.1}", x(*evictions), y(*cost))));
        format!("<polyline points=\"{}\" fill=\"none\" {style}/>\n", points.join(" "))
    };
    let dot = |point: &Point, colour: &str, fill: &str| {
        let (x, y) = (x(point.evictions), y(point.cost));
        format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"5\" stroke=\"{colour}\" fill=\"{fill}\"/>\n")
    };

    let mut body = line(&[(0.0, ceiling), (0.0, floor), (rightmost, floor)], "stroke=\"#000\"");
    for share in [0.0, 0.25, 0.5, 0.75, 1.0] {
        let (evictions, cost) = (rightmost * share, floor + (ceiling - floor) * share);
        body += &text(x(evictions), y(floor) + 18.0, "middle", "#000", &format!("{evictions:.0}"));
        body += &text(MARGIN - 6.0, y(cost) + 4.0, "end", "#000", &format!("${cost:.1}"));
    }
    body += &text(WIDTH / 2.0, HEIGHT - 16.0, "middle", "#000", "Evictions");
    body += &text(MARGIN - 6.0, 16.0, "end", "#000", "Bill");
    body += &text(WIDTH - MARGIN, 16.0, "end", OURS, "Hollow: Bayplan in the simulator, by caution. Solid: live.");
    body += &line(&[(0.0, ideal), (rightmost, ideal)], "stroke=\"#aaa\" stroke-dasharray=\"4\"");
    body += &text(MARGIN + 8.0, y(ideal) - 6.0, "start", THEIRS, "a first plan at every moment");
    body += &line(&Vec::from_iter(curve.iter().map(|it| (it.evictions, it.cost))), &format!("stroke=\"{OURS}\""));
    for point in curve {
        body +=
            &(dot(point, OURS, "#fff") + &text(x(point.evictions), y(point.cost) - 10.0, "middle", OURS, &point.label));
    }
    for (point, colour) in live.iter().zip([OURS].into_iter().chain(std::iter::repeat(THEIRS))) {
        body += &(dot(point, colour, colour)
            + &text(x(point.evictions), y(point.cost) + 20.0, "middle", colour, &point.label));
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">
<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>
{body}</svg>
"##
    )
}
