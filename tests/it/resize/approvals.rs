//! Saved plans, and what a plan says of cost.

use serde_json::json;

use super::fixtures::{AMI, AMI_PARAMETER, HOW_TO, SERVER, by_ssm, holder, sized};
use super::scene::{ROOT, Scene, before, each, words};
use crate::support::Sandbox;

const PLAN: &str = "resize --size +8 --plan-out plan.json";
const APPLY: &str = "resize --plan plan.json";

#[test]
fn a_plan_runs_on_another_machine_and_never_grows_twice() {
    let scene = Scene::new(&format!("{SERVER}{}", holder("Note", "注文")));
    scene.save("web.yaml", before(&scene.fixture));
    scene.changes_nothing(0, "planned", &format!("{PLAN} --template web.yaml"));
    std::fs::remove_file(scene.home().join("web.yaml")).unwrap();
    scene.edits(&format!("{APPLY} --state-dir second"));
    scene.changes_nothing(0, "nothing_to_do", &format!("{APPLY} --state-dir third"));
    assert_eq!(scene.disk(ROOT)["size"], 16);
}

#[test]
fn a_stale_plan_is_refused() {
    let cases: [(_, fn(&Scene)); 3] = [
        ("deployed since", |scene| scene.deploy("web", &(scene.stored() + &holder("Note", "new")), &[])),
        ("modified since", |scene| scene.modify_by_hand(&[("Size", "12")])),
        ("the AMI moved since", |scene| scene.publish(AMI_PARAMETER, "ami-0fedcba9876543210")),
    ];
    each(cases, |_, meddle| {
        let sandbox = Sandbox::empty();
        sandbox.publish(AMI_PARAMETER, AMI);
        let scene = Scene::with(sandbox, &by_ssm("!Ref Ami"), &[], &[]);
        scene.changes_nothing(0, "planned", PLAN);
        meddle(&scene);
        scene.refuses(APPLY, "stale_plan", &["--plan-out"]);
    });
}

#[test]
fn a_plan_is_bound_to_its_account_and_must_be_whole() {
    let mut scene = Scene::new(HOW_TO);
    scene.changes_nothing(0, "planned", PLAN);
    scene.save("cut.json", &scene.file("plan.json")[..200]);
    scene.refuses("resize --plan cut.json", "bad_file", &["cut.json"]);
    scene.sandbox.access_key = "other999999999999".into();
    scene.refuses(APPLY, "wrong_account", &["123456789012", "999999999999"]);
}

#[test]
fn the_cost_is_that_of_us_east_1_anywhere_and_absent_where_the_price_is_unknown() {
    each([("gp3", json!(8.0)), ("standard", json!(null))], |volume_type, cost| {
        let mut sandbox = Sandbox::empty();
        sandbox.region = "cn-north-1".into();
        let scene = Scene::with(sandbox, &sized(&format!("8\n            VolumeType: {volume_type}")), &[], &[]);
        let line = "resize --size +100 --dry-run";
        assert_eq!(scene.changes_nothing(0, "planned", line)["plan"]["monthly_cost_change"], cost);
        let shown = scene.run(&words(&format!("{line} --stack web"))).stdout;
        assert_eq!(shown.contains("+$8.00 a month, at us-east-1 list prices"), !cost.is_null(), "{shown}");
        assert_eq!(shown.contains('$'), !cost.is_null(), "{shown}");
    });
}
