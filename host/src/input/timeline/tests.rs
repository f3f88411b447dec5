use super::*;
use crate::input::Input;

const HEAD: &str = "apiVersion: bayplan.dev/v1alpha1\nkind: Timeline\nmetadata: {name: day}\nspec:\n";

fn read(files: &[&str]) -> Result<Timelines, String> {
    let mut input = Input::default();
    let read = files.iter().enumerate().try_for_each(|(index, text)| {
        input.read(format!("file{index}"), &mut text.as_bytes(), false, &mut |_| Ok(false))
    });
    read.and_then(|()| input.take_timelines()).map_err(|error| format!("{error:#}"))
}

/// The step starts on line 6.
fn step(text: &str) -> Result<TimelineStep, String> {
    Ok(read(&[&format!("{HEAD}  steps:\n  - {text}\n")])?.steps().next().unwrap().clone())
}

#[test]
fn each_action_is_read_with_its_fields() {
    let spot = r#"Offerings { instance_type: None, zone: Some("a"), capacity_type: Some("spot") }"#;
    let c2 = r#"Offerings { instance_type: Some("c2"), zone: None, capacity_type: None }"#;
    for (written, action) in [
        ("scale: {workload: shop/web, replicas: '4'}", r#"Scale("shop/web", 4)"#),
        ("restart: {workload: shop/web}", r#"Restart("shop/web")"#),
        ("apply: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}", "Apply(Deployment("),
        ("delete: {object: deployment/web}", r#"Delete(Deployment, "default/web")"#),
        ("delete: {object: Pool/arm}", r#"Delete(Pool, "arm")"#),
        ("stockOut: {zone: a, capacityType: spot, for: 1m}", &format!("StockOut({spot}, 60000)")),
        ("neverJoin: {instanceType: c2, for: 1s}", &format!("NeverJoin({c2}, 1000)")),
        ("zoneOutage: {zone: a, for: 1d}", r#"ZoneOutage("a", 86400000)"#),
        ("interrupt: {zone: a, capacityType: spot}", &format!("Interrupt({spot}, None)")),
        ("failNodes: {instanceType: c2, count: 2}", &format!("FailNodes({c2}, Some(2))")),
        ("crashController: {}", "CrashController(10000)"),
        ("loseLease: {}", "LoseLease"),
        ("apiOutage: {for: 2s}", "ApiOutage(2000)"),
        ("flakyApi: {for: 3s}", "FlakyApi(3000)"),
        ("flakyCloud: {for: 4s}", "FlakyCloud(4000)"),
        ("rewriteLabel: {key: version, value: 1.10}", r#"RewriteLabel("version", "1.10")"#),
    ] {
        let found = format!("{:?}", step(&format!("{{at: 0, {written}}}")).unwrap().action);
        assert!(found.starts_with(action), "{written} gave {found}");
    }
}

#[test]
fn a_step_repeats_until_its_last_time_or_the_end_of_the_run() {
    let times = |when: &str| step(&format!("{{{when}, loseLease: {{}}}}")).unwrap().times(9000).collect::<Vec<_>>();
    assert_eq!(times("at: 1s"), [1000]);
    assert_eq!(times("at: 1s, every: 4s"), [1000, 5000]);
    assert_eq!(times("at: 1s, every: 1s, until: 3s"), [1000, 2000, 3000]);
    assert!(times("at: 9s").is_empty());
}

#[test]
fn a_bad_step_is_named_by_line_and_field() {
    for (written, line, message) in [
        ("{at: 1m, scael: {}}", 6, ".scael: unknown field `scael`; did you mean `scale`?"),
        (
            "at: 1m\n    scale:\n      replica: 1",
            8,
            ".scale.replica: unknown field `replica`; did you mean `replicas`?",
        ),
        ("{at: 1m, apiOutage: {duration: 1m}}", 6, ".apiOutage.duration: unknown field `duration`, expected `for`"),
        ("{at: 10, loseLease: {}}", 6, ".at: `10` is not a duration"),
        ("{loseLease: {}}", 6, ": missing field `at`"),
        ("{at: 1m, loseLease: }", 6, ": it has no action"),
        ("{at: 1m, restart: shop/web}", 6, ".restart: invalid type: string \"shop/web\", expected a map"),
        ("at: 1m\n    restart: {workload: a/b}\n    loseLease: {}", 8, ".loseLease: this step also has `restart`"),
        ("{at: 1m, scale: {workload: a/b, replicas: -1}}", 6, ".scale.replicas: `-1` is not a whole number"),
        ("{at: 1m, scale: {workload: a/b, replicas: }}", 6, ".scale.replicas: `null` is not a whole number"),
        ("{at: 1m, failNodes: {zone: }}", 6, ".failNodes.zone: invalid type: null, expected a string"),
        ("{at: 1m, every: 0s, loseLease: {}}", 6, ".every: it must be longer than zero"),
        ("{at: 1m, until: 2m, loseLease: {}}", 6, ".until: it ends repeats"),
        ("{at: 1m, every: 1s, until: 2s, loseLease: {}}", 6, ".until: it is before `at`"),
        ("{at: 1m, delete: {object: Deploymnet/a}}", 6, ".delete.object: unknown kind `Deploymnet`; did you mean"),
        ("{at: 1m, apply: {apiVersion: v1, kind: Service}}", 6, ".apply.kind: v1 Service is not a kind"),
        (
            "at: 1m\n    apply:\n      apiVersion: bayplan.dev/v1alpha1\n      kind: Pool\n      spec: {wieght: 1}",
            10,
            ".apply.spec.wieght: unknown field `wieght`; did you mean `weight`?",
        ),
    ] {
        let error = step(written).unwrap_err();
        assert!(error.starts_with(&format!("file0:{line}: Timeline day: spec.steps[0]{message}")), "{error}");
    }
}

#[test]
fn a_misspelt_kind_or_version_is_an_error_but_another_groups_timeline_is_skipped() {
    let typed = |api_version: &str, kind: &str| read(&[&format!("apiVersion: {api_version}\nkind: {kind}\n")]);
    for (api_version, kind, line) in [
        (API_VERSION, "TimeLine", 2),
        (API_VERSION, "Timelime", 2),
        ("bayplan.dev/v1", KIND, 1),
        ("bayplan.io/v1alpha1", KIND, 1),
        ("bayplna.dev/v1alpha1", KIND, 1),
        ("v1", KIND, 1),
    ] {
        let error = typed(api_version, kind).unwrap_err();
        assert!(error.starts_with(&format!("file0:{line}: ")), "{error}");
        assert!(error.ends_with("did you mean bayplan.dev/v1alpha1 Timeline?"), "{error}");
    }
    assert!(typed("history.example/v1", KIND).unwrap().0.is_empty());
}

#[test]
fn timelines_play_together_unless_they_disagree() {
    let day = format!("{HEAD}  timing: {{boot: 2s}}\n  steps: [{{at: 1s, loseLease: {{}}}}]");
    let night = day.replace("day", "night").replace("1s", "5s");
    let both = read(&[&night, &day, &day]).unwrap();
    assert_eq!(both.steps().map(|step| step.at).collect::<Vec<_>>(), [1000, 5000]);
    assert_eq!(both.timing().unwrap(), Timing { boot: 2000, ..Timing::default() });

    let error = read(&[&day, &day.replace("1s", "3s")]).unwrap_err();
    assert!(error.starts_with("file1:1: Timeline day differs from its copy at file0:1"), "{error}");
    let error = read(&[&day, &night.replace("2s", "9s")]).unwrap().timing().unwrap_err().to_string();
    assert!(error.starts_with("file1:5: Timeline night: spec.timing differs from file0:5"), "{error}");
}
