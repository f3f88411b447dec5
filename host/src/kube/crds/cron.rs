//! Regular expressions with which the API server can tell a cron schedule from a slip.

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const NICKNAMES: &str = "@(yearly|annually|monthly|weekly|daily|midnight|hourly)";
const STEP: &str = "(/0*[1-9][0-9]*)?";

/// Five fields with their values in bounds, perhaps with seconds before and a year after.
pub(super) fn schedule() -> String {
    let minutes = field(r"\*", "0*[1-5]?[0-9]", "");
    let hours = field(r"\*", "0*(1?[0-9]|2[0-3])", "");
    let days = field("[*?]", "0*([1-9]|[12][0-9]|3[01])", "w?|lw?");
    let months = field(r"\*", &format!("(0*([1-9]|1[0-2])|{})", MONTHS.join("|")), "");
    let weekdays = field("[*?]", &format!("(0*[0-7]|{})", WEEKDAYS.join("|")), "(#[1-5]|#?l)?");
    let years = r"(\*|[0-9]{4})[-*/,0-9]*";
    format!(
        r"(?i)^\s*({NICKNAMES}|({minutes}\s+)?{minutes}\s+{hours}\s+{days}\s+{months}\s+\+?{weekdays}(\s+{years})?)\s*$"
    )
}

/// A range of names that runs backwards, such as `fri-mon`. Sunday is also the last day.
pub(super) fn backward_names() -> String {
    let backward = |names: &[&str]| {
        Vec::from_iter((1..names.len()).map(|index| format!("{}-({})", names[index], names[..index].join("|"))))
    };
    format!("(?i){}", [backward(&MONTHS), backward(&WEEKDAYS[1..])].concat().join("|"))
}

/// A list of wildcards, values and ranges. `more` follows the last two, and may add alternatives.
fn field(wildcard: &str, value: &str, more: &str) -> String {
    let item = format!("({wildcard}{STEP}|{value}(-{value})?{STEP}{more})");
    format!("{item}(,{item})*")
}
