//! Promise 8: after a run with default settings, the old source can no longer replace the instance.

use serde_json::json;

use super::{TEMPLATE, tool, try_deploy_with};
use crate::resize::fixtures::{SERVER, holder, worker};
use crate::resize::scene::{Scene, after, assert_mentions, before, each, words};
use crate::support::{Sandbox, text};

const WITH_GROUPS: &str =
    "      NetworkInterfaces: [{DeviceIndex: 0, SubnetId: subnet-0123456789abcdef0, GroupSet: [!Ref Web]}]
  Web: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: web}}
  Admin: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: admin}}
";

/// Each command that changes an instance. `new.yaml` has a larger disk.
const COMMANDS: [&str; 6] = [
    "resize --size 16",
    "resize --size 16 --stack web*",
    "add-volume --size 5",
    "security-groups --add Admin",
    "apply --template new.yaml",
    "deploy --template new.yaml",
];

/// Runs `line`, and then `deploy`, which tells whether it succeeded: with the old source, and after `sync --write`.
fn survives_the_old_source(line: &str, deploy: impl Fn(&Scene) -> bool) {
    let scene = Scene::new(&format!("{SERVER}{WITH_GROUPS}"));
    let baseline = scene.baseline();
    scene.save("new.yaml", after(&scene.fixture));
    scene.run(&words(&format!("{line} --stack web --yes"))).assert_exit(0);
    assert_eq!(scene.locked("web"), ["Server"]);

    scene.save(TEMPLATE, before(&scene.fixture) + &holder("Note", "new"));
    assert!(!deploy(&scene), "the old source was deployed");
    baseline.assert_instances_unharmed();

    scene.run(&words(&format!("sync --stack web --template {TEMPLATE} --write"))).assert_exit(0);
    assert!(deploy(&scene), "the source is still refused:\n{}", scene.file(TEMPLATE));
    assert_mentions(&scene.stored(), &["Note"]);
    baseline.assert_instances_unharmed();
}

#[test]
fn every_command_leaves_a_lock_and_sync_makes_the_source_deployable() {
    each(COMMANDS.map(|line| (line, ())), |line, ()| {
        survives_the_old_source(line, |scene| scene.try_deploy("web", &scene.file(TEMPLATE), &[], &[]).is_ok());
    });
}

#[test]
#[ignore = "needs the AWS CLI"]
fn the_aws_cli_meets_the_lock_of_every_command() {
    // `deploy` would sleep for 30 seconds after each operation.
    let arguments = format!("cloudformation update-stack --stack-name web --template-body file://{TEMPLATE}");
    each(COMMANDS.map(|line| (line, ())), |line, ()| {
        survives_the_old_source(line, |scene| {
            try_deploy_with(scene, &mut tool(scene, "aws", &arguments)).assert_exit(0);
            scene.settle();
            scene.stack("web")["status"] == "UPDATE_COMPLETE"
        });
    });
}

#[test]
#[ignore = "needs the SAM CLI"]
fn sam_meets_the_lock() {
    let arguments = format!("deploy --stack-name web --template {TEMPLATE}");
    survives_the_old_source(COMMANDS[0], |scene| {
        try_deploy_with(scene, tool(scene, "sam", &arguments).env("SAM_CLI_POLL_DELAY", "0.1")).code == 0
    });
}

#[test]
fn only_the_changed_instance_is_locked_and_later_runs_add_theirs() {
    let scene = Scene::new(&format!("{SERVER}{}", worker("8"))).targeting(&["Server", "Worker"]);
    scene.done("resize --resource Server --size 16");
    let worker = scene.id("Worker");
    scene.deploy("web", &scene.stored().replace("VolumeSize: 8", "VolumeSize: 9"), &[]);
    assert_ne!(scene.id("Worker"), worker);

    scene.run(&words("resize --stack web --resource Worker --size 16 --yes")).assert_exit(0);
    assert_eq!(scene.locked("web"), ["Server", "Worker"]);
    assert_mentions(&scene.run(&words("status --stack web")).stdout, &["Server", "Worker"]);
}

#[test]
fn the_advised_unlock_lets_its_user_remove_the_instance() {
    let scene = Scene::new(&format!("{SERVER}{}", holder("Note", "stays")));
    let report = scene.run(&words("resize --stack web --size 16 --yes")).assert_exit(0).stdout;
    let unlock = report.lines().find(|line| line.contains("cfn-inplace unlock")).unwrap();
    scene.run(&words(unlock)[1..]).assert_exit(0);
    scene.deploy("web", &format!("Resources:\n{}", holder("Note", "stays")), &[]);
}

#[test]
fn a_denied_lock_is_a_refusal_that_names_the_flag() {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": "deny", "action": "SetStackPolicy", "times": 0}));
    scene.refuses("resize --size 16", "lock_refused", &["--no-lock"]);
    scene.grows("--no-lock");
    assert!(scene.stack("web")["policy"].is_null());
}

#[test]
fn an_abort_that_changed_nothing_takes_the_lock_off() {
    let scene = Scene::new(SERVER);
    scene.kill_after("release", "resize --stack web --size 16 --yes");
    assert_eq!(scene.locked("web"), ["*"]);
    scene.run(&["abort", "--yes"]).assert_exit(0);
    assert_eq!(scene.locked("web"), [""; 0]);
}

#[test]
fn an_empty_policy_is_none_and_no_policy_names_a_custom_type() {
    let custom =
        "  Hook: {Type: 'Custom::Hook', Properties: {ServiceToken: 'arn:aws:sns:us-east-1:123456789012:hook'}}\n";
    let scene = Scene::with(Sandbox::empty(), &format!("{SERVER}{custom}"), &[], &[("StackPolicyBody", "{}")]);
    scene.grows("");
    scene.run(&words("lock --stack web")).assert_exit(0);
    assert!(!text(&scene.stack("web")["policy"]).contains("Custom::"));
    scene.deploy("web", &(scene.stored() + &holder("Note", "new")), &[]);
}
