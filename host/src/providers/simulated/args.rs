//! The simulated provider's flags.

use std::str::FromStr;

use bayplan_contract::{Choice, Duration};
use bayplan_objects::parse_duration;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "simulated")]
#[command(next_help_heading = "Simulated provider")]
pub(in crate::providers) struct Args {
    /// How long a machine takes to register its Node
    #[arg(long = "simulated-boot-delay", value_name = "DURATION", default_value = "2s", value_parser = parse_duration)]
    pub(super) boot_delay: Duration,
    /// How long a new Node takes to report its devices and shed its pool's startup taints
    #[arg(long = "simulated-device-delay", value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    pub(super) device_delay: Duration,
    /// How long a Job's pod runs, unless its annotation bayplan.dev/simulated-run-time says
    #[arg(long = "simulated-run-time", value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    pub(super) run_time: Duration,
    /// Offerings that are sold out; `*` matches any. Repeats
    #[arg(long = "simulated-stock-out", value_name = "TYPE[/ZONE[/CAPACITY]]")]
    stock_out: Vec<Pattern>,
    /// Offerings whose Node, or whose slice's last Node, never registers. Repeats
    #[arg(long = "simulated-never-join", value_name = "TYPE[/ZONE[/CAPACITY]]")]
    never_join: Vec<Pattern>,
}

impl Args {
    pub(super) fn sold_out(&self, choice: &Choice) -> bool {
        self.stock_out.iter().any(|pattern| pattern.matches(choice))
    }

    pub(super) fn never_joins(&self, choice: &Choice) -> bool {
        self.never_join.iter().any(|pattern| pattern.matches(choice))
    }
}

/// An instance type, zone and capacity type, of which the last two may be left off.
#[derive(Clone, Debug)]
struct Pattern(Vec<String>);

impl FromStr for Pattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts: Vec<_> = text.split('/').map(str::to_owned).collect();
        if parts.len() > 3 || parts.iter().any(String::is_empty) {
            return Err("expected TYPE, TYPE/ZONE or TYPE/ZONE/CAPACITY, such as m5.large/*/spot");
        }
        Ok(Self(parts))
    }
}

impl Pattern {
    fn matches(&self, choice: &Choice) -> bool {
        let actual = [&choice.instance_type, &choice.zone, &choice.capacity_type];
        self.0.iter().zip(actual).all(|(wanted, actual)| wanted == "*" || wanted == actual)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_on_the_parts_that_it_names() {
        let choice = Choice { instance_type: "c2".into(), zone: "a".into(), capacity_type: "spot".into() };
        for (pattern, matches) in [
            ("c2", Ok(true)),
            ("*/a", Ok(true)),
            ("c2/*/spot", Ok(true)),
            ("c2/b", Ok(false)),
            ("c2/a/on-demand", Ok(false)),
            ("c2//spot", Err(())),
            ("c2/a/spot/more", Err(())),
        ] {
            assert_eq!(pattern.parse::<Pattern>().map(|it| it.matches(&choice)).map_err(drop), matches, "{pattern}");
        }
    }
}
