use bayplan_policy::contract::{Classification, PodState};
use bayplan_policy::testing::pod;
use bayplan_policy::{Call, DefaultPolicy, Policy, native};
use serde::{Deserialize, Serialize};

use crate::context;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Quota {
    team_label: String,
    gpus: u32,
}

impl Default for Quota {
    fn default() -> Self {
        Self { team_label: "team".into(), gpus: 8 }
    }
}

impl Policy for Quota {
    fn validate(&self) -> Result<(), String> {
        if self.gpus == 0 { Err("gpus must be above 0".into()) } else { Ok(()) }
    }

    fn group_by(&self) -> Vec<String> {
        vec![self.team_label.clone()]
    }

    fn classify(&self, call: &Call, _: &PodState) -> Classification {
        Classification { set_aside: None, facts: vec![format!("{} {}", self.gpus, call.settings.planner.effort)] }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Bare;

impl Policy for Bare {}

bayplan_policy::export!(Bare);

#[test]
fn one_object_feeds_the_policy_and_the_built_in_logic() {
    let context = context(r#"{"gpus": 2, "planner": {"effort": 3}}"#);
    assert_eq!(native::classify::<Quota>(&context, &[pod("web").state()]).unwrap()[0].facts, ["2 3"]);
}

#[test]
fn missing_settings_take_their_defaults() {
    for nothing in ["", "{}", "null"] {
        assert_eq!(native::validate::<Quota>(nothing).unwrap().group_by, ["team"]);
        assert!(native::validate::<Bare>(nothing).is_ok());
    }
    assert_eq!(native::validate::<Quota>(r#"{"teamLabel": "owner"}"#).unwrap().group_by, ["owner"]);
}

#[test]
fn only_validate_refuses_unknown_keys() {
    for (settings, complaint) in [
        (r#"{"gpus": 2}"#, "unknown setting `gpus`; expected one of planner, predicates"),
        (
            r#"{"planner": {"efort": 2}}"#,
            "unknown setting `planner.efort`; expected one of alternatives, caution, effort",
        ),
    ] {
        for error in [native::validate::<DefaultPolicy>(settings), native::validate::<Bare>(settings)] {
            let error = error.unwrap_err();
            assert!(error.starts_with(complaint), "{error}");
        }
        assert!(native::classify::<DefaultPolicy>(&context(settings), &[]).is_ok());
    }
}

#[test]
fn a_bad_value_is_named_by_every_call() {
    for (settings, complaint) in [
        (r#"{"gpus": "many"}"#, "gpus: invalid type"),
        (r#"{"gpus": 0}"#, "gpus must be above 0"),
        (r#"{"planner": {"effort": 101}}"#, "planner.effort must be from 0 to 100"),
        (r#"{"tolerations": {"notReadySeconds": -1}}"#, "tolerations.notReadySeconds: invalid value"),
        ("[]", "the settings must be an object"),
        ("{", "the settings are not JSON"),
    ] {
        let error = native::validate::<Quota>(settings).unwrap_err();
        assert!(error.starts_with(complaint), "{error}");
        assert_eq!(native::judge::<Quota>(&context(settings), &[]), Err(error));
    }
}

#[test]
fn a_policy_cannot_take_a_built_in_name() {
    #[derive(Default, Serialize, Deserialize)]
    struct Clash {
        planner: u32,
    }
    impl Policy for Clash {}
    assert!(native::validate::<Clash>("{}").unwrap_err().contains("`planner`"));
}

#[test]
fn the_description_lists_defaults_that_validate() {
    let description = native::describe::<Quota>("quota", "1.2.3");
    assert_eq!((description.name.as_str(), description.version.as_str()), ("quota", "1.2.3"));
    assert!(description.default_settings.contains(r#""gpus":8"#));
    assert!(description.default_settings.contains(r#""clusterFailoverSeconds":300"#));
    assert!(native::validate::<Quota>(&description.default_settings).is_ok());
    assert_eq!(native::describe::<DefaultPolicy>("any", "0").name, "default");
}
