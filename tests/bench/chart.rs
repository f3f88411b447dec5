//! Cost and plan time against Karpenter's, as two panels of bars.

use crate::Workload;
use crate::report::seconds;

const WIDTH: f64 = 900.0;
const TOP: f64 = 76.0;
const ROW: f64 = 46.0;
const BAR: f64 = 16.0;
const LONGEST_BAR: f64 = 290.0;
const COST_PANEL: f64 = 130.0;
const TIME_PANEL: f64 = 530.0;
const COLOURS: [&str; 2] = ["#0b6fb8", "#a5adb5"];

pub(crate) fn svg(workloads: &[Workload]) -> String {
    let rows: Vec<_> = workloads.iter().filter_map(|each| Some((&each.name, each.against_peer.as_ref()?))).collect();
    let slowest = rows.iter().map(|(_, (ours, theirs))| ours.plan_time.wall.max(theirs.time.wall)).fold(0.0, f64::max);

    let mut body = text(COST_PANEL, 60.0, r#"font-weight="bold""#, "Fleet cost an hour, each pair to its own scale");
    body += &text(TIME_PANEL, 60.0, r#"font-weight="bold""#, "Time to plan");
    for (name, (x, colour)) in ["Bayplan", "Karpenter"].iter().zip([COST_PANEL, COST_PANEL + 100.0].iter().zip(COLOURS))
    {
        body += &bar(*x, 14.0, BAR, colour, name);
    }
    for (row, (name, (ours, theirs))) in rows.iter().enumerate() {
        let top = TOP + row as f64 * ROW;
        body += &text(COST_PANEL - 12.0, top + BAR + 5.0, r#"text-anchor="end""#, name);
        let results = [(ours.cost, ours.plan_time.wall), (theirs.cost, theirs.time.wall)];
        for ((cost, time), (y, colour)) in results.into_iter().zip([top, top + BAR + 2.0].into_iter().zip(COLOURS)) {
            body +=
                &bar(COST_PANEL, y, LONGEST_BAR * cost / ours.cost.max(theirs.cost), colour, &format!("${cost:.0}"));
            body += &bar(TIME_PANEL, y, (LONGEST_BAR * time / slowest).max(1.0), colour, &seconds(time));
        }
    }
    let height = TOP + rows.len() as f64 * ROW + 4.0;
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">
<rect width="{WIDTH}" height="{height}" fill="#fff"/>
{body}</svg>
"##
    )
}

fn bar(x: f64, y: f64, length: f64, colour: &str, label: &str) -> String {
    let rectangle = format!(r#"<rect x="{x}" y="{y}" width="{length:.1}" height="{BAR}" fill="{colour}"/>"#);
    rectangle + &text(x + length + 6.0, y + BAR - 3.0, "", label)
}

fn text(x: f64, y: f64, style: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y}\" {style}>{words}</text>\n")
}
