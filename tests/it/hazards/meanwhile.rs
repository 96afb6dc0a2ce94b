//! What planning checked can change while a run is open.

use serde_json::{Value, json};

use crate::resize::fixtures::{SERVER, holder, sized, worker};
use crate::resize::scene::{Scene, after, assert_mentions, before, each, words};
use crate::support::Sandbox;

const RESIZE: &str = "resize --stack web --resource Server --size 16 --yes";
const ENDINGS: [(&str, ()); 2] = [("resume", ()), ("abort", ())];
const FROM_SSM: &str = "Type: 'AWS::SSM::Parameter::Value<String>', Default: /app/value";

impl Scene {
    /// Kills `line` just after its `nth` write of this action.
    pub fn kill_at(&self, line: &str, action: &str, nth: u32) {
        self.control("fault", json!({"effect": "hold_after", "action": action, "writes_only": true, "nth": nth}));
        drop(self.run_until_held(&words(line)).unwrap_or_else(|outcome| panic!("{outcome:?}")));
        self.control("clear-faults", json!({}));
        self.settle();
    }

    #[track_caller]
    pub fn take_up(&self, exit: i32, line: &str) -> Value {
        self.run(&words(&format!("{line} --stack web --yes --json"))).assert_exit(exit).json()
    }
}

#[test]
fn a_neighbours_new_address_restarts_no_third_instance() {
    let user =
        worker("8").replace("Worker", "Client") + "      UserData: {'Fn::Base64': !Sub 'at ${Worker.PublicIp}'}\n";
    each(ENDINGS, |ending, ()| {
        let scene = Scene::new(&format!("{SERVER}{}{user}", worker("8")));
        let baseline = scene.baseline();
        scene.kill_at(RESIZE, "ExecuteChangeSet", 2);
        baseline.restart_by_hand(&scene.id("Worker"));
        let reply = scene.take_up(0, ending);
        baseline.assert_promises(&["Server"]);
        assert_mentions(&reply["warnings"], &["Worker has been restarted", "Worker.PublicIp has moved"]);
    });
}

#[test]
fn a_neighbour_that_is_restarted_during_the_run_is_reported() {
    let scene = Scene::new(&format!("{SERVER}{}", worker("8")));
    scene.hold("ExecuteChangeSet", 3);
    let run = scene.run_until_held(&words(&format!("{RESIZE} --json"))).unwrap();
    scene.stop_and_start(&scene.id("Worker"));
    scene.control("release", json!({}));
    let outcome = run.finish().assert_exit(1);
    assert_mentions(&outcome.json()["error"], &["verify_failed", "Worker has been restarted"]);
}

fn following_ssm(fixture: &str) -> Scene {
    let sandbox = Sandbox::empty();
    sandbox.publish("/app/value", "8");
    Scene::with(sandbox, fixture, &[], &[])
}

#[test]
fn a_size_from_ssm_that_a_neighbour_shares_is_frozen() {
    each(ENDINGS, |ending, ()| {
        let scene = following_ssm(&format!(
            "Parameters:\n  Size: {{{FROM_SSM}}}\n{}{}",
            sized("!Ref Size"),
            worker("!Ref Size")
        ));
        let baseline = scene.baseline();
        scene.kill_at(RESIZE, "ExecuteChangeSet", 2);
        scene.publish("/app/value", "9");
        scene.take_up(0, ending);
        baseline.assert_promises(&["Server"]);
        scene.assert_mappings_true();
    });
}

#[test]
fn a_hidden_value_that_moves_has_a_way_out_that_works() {
    each(ENDINGS, |ending, ()| {
        let scene = following_ssm(&format!(
            "Parameters:\n  Token: {{{FROM_SSM}, NoEcho: true}}\n{SERVER}{}",
            holder("Note", "!Ref Token")
        ));
        let baseline = scene.baseline();
        scene.kill_at(RESIZE, "ExecuteChangeSet", 2);
        scene.publish("/app/value", "9");
        assert_mentions(&scene.take_up(4, ending)["error"]["hints"], &["Token", "earlier value"]);
        scene.publish("/app/value", "8");
        assert_eq!(scene.take_up(0, ending)["run"]["ending"], if ending == "resume" { "finished" } else { "undone" });
        baseline.assert_promises(&["Server"]);
        scene.assert_mappings_true();
    });
}

const GROUPS: &str = "  Old: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: old}}
  New: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: new}}
";

#[test]
fn an_abort_leaves_groups_that_someone_has_changed() {
    let scene =
        Scene::new(&format!("{SERVER}      NetworkInterfaces: [{{DeviceIndex: 0, GroupSet: [!Ref Old]}}]\n{GROUPS}"));
    let (instance, theirs) = (scene.id("Server"), [scene.spare_group()]);
    scene.kill_at("security-groups --stack web --add New --yes", "ModifyNetworkInterfaceAttribute", 1);
    scene.set_groups(&instance, &theirs);
    scene.run(&["abort", "--yes"]);
    assert_eq!(scene.groups(&instance), theirs);
    assert_eq!((scene.stored(), &scene.latest_run()["open"]), (before(&scene.fixture), &json!(false)));
}

#[test]
fn an_import_that_would_undo_their_groups_waits_for_consent() {
    let scene = Scene::new(&format!("{SERVER}      SecurityGroupIds: [!Ref Old]\n{GROUPS}"));
    let (instance, theirs) = (scene.id("Server"), [scene.spare_group()]);
    scene.kill_at(RESIZE, "ModifyVolume", 1);
    scene.set_groups(&instance, &theirs);
    assert_mentions(&scene.take_up(4, "abort")["error"], &["SecurityGroupIds", "--accept-deployment"]);
    assert_eq!(scene.groups(&instance), theirs);
    scene.run(&["abort", "--yes", "--accept-deployment"]);
    assert_eq!((scene.id("Server"), &scene.latest_run()["open"]), (instance, &json!(false)));
}

#[test]
fn a_change_made_while_the_import_is_previewed_is_seen() {
    let scene = Scene::new(&format!("{SERVER}      SecurityGroupIds: [!Ref Old]\n{GROUPS}"));
    let (instance, theirs) = (scene.id("Server"), [scene.spare_group()]);
    scene.kill_at(RESIZE, "ExecuteChangeSet", 2);
    scene.control("fault", json!({"effect": "hold_after", "action": "CreateChangeSet", "nth": 1}));
    let abort = scene.run_until_held(&words("abort --yes --json")).unwrap_or_else(|outcome| panic!("{outcome:?}"));
    scene.set_groups(&instance, &theirs);
    scene.control("release", json!({}));
    assert_eq!(abort.finish().assert_exit(4).json()["error"]["code"], "drift");
    assert_eq!(scene.groups(&instance), theirs);
}

#[test]
fn a_deployment_just_before_the_imports_preview_is_seen_before_the_volume_grows() {
    let scene = Scene::new(SERVER);
    scene.control("fault", json!({"effect": "hold_before", "action": "CreateChangeSet", "nth": 4}));
    let run = scene.run_until_held(&words(&format!("{RESIZE} --json"))).unwrap_or_else(|outcome| panic!("{outcome:?}"));
    let tag = [("Tags.member.1.Key", "team"), ("Tags.member.1.Value", "other")];
    scene.cfn("UpdateStack", &[&[("StackName", "web"), ("UsePreviousTemplate", "true")], &tag[..]].concat()).ok();
    scene.settle();
    scene.control("release", json!({}));
    assert_eq!(run.finish().assert_exit(4).json()["error"]["code"], "foreign_deployment");
    assert!(!scene.writes().iter().any(|action| action == "ModifyVolume"));
}

#[test]
fn a_recovery_does_not_adopt_someone_elses_disk() {
    each([("recover", ()), ("recover --abort", ())], |line, ()| {
        let scene = Scene::new(SERVER);
        let instance = scene.id("Server");
        scene.kill_at(
            "add-volume --stack web --device /dev/sdg --size 5 --delete-on-termination --yes",
            "ExecuteChangeSet",
            2,
        );
        let theirs = scene.attach_new_volume(&instance, "/dev/sdg");
        scene.run(&words(&format!("{line} --stack web --yes --state-dir elsewhere")));
        let disk = scene.disk("/dev/sdg");
        assert_eq!(json!([disk["id"], disk["attachment"]["delete_on_termination"]]), json!([theirs, false]));
        assert_eq!(scene.stored(), before(SERVER));
        assert_eq!(scene.state()["volumes"].as_object().unwrap().len(), 2);
    });
}

#[test]
fn a_hidden_setting_that_is_changed_by_hand_stops_the_import() {
    let script = "      UserData: {'Fn::Base64': !Sub 'token ${Key}'}\n";
    let cases = [
        ("InstanceType", (SERVER.replace("t3.micro", "!Ref Key"), json!({"instance_type": "t3.large"}))),
        ("UserData", (format!("{SERVER}{script}"), json!({"user_data": "dG9rZW4gdDMubGFyZ2U="}))),
    ];
    each(cases, |name, (server, mut drift)| {
        let fixture = format!("Parameters:\n  Key: {{Type: String, NoEcho: true}}\n{server}");
        let secret = "t3.small";
        let scene = Scene::with(Sandbox::empty(), &fixture, &[("Key", secret)], &[]);
        scene.kill_at(RESIZE, "ModifyVolume", 1);
        drift["id"] = scene.latest_run()["changes"][0]["instance_id"].take();
        scene.control("drift", drift);
        let reply = scene.take_up(4, "resume");
        assert_mentions(&reply["error"]["details"], &[name]);
        let state = std::path::Path::new(reply["run"]["directory"].as_str().unwrap()).join("state.json");
        assert!(!format!("{reply}{}", std::fs::read_to_string(state).unwrap()).contains(secret));
    });
}

#[test]
fn user_data_that_can_no_longer_be_read_stops_the_import() {
    let scene = Scene::new(SERVER);
    scene.kill_at(RESIZE, "ModifyVolume", 1);
    scene.control("fault", json!({"effect": "deny", "action": "DescribeInstanceAttribute", "times": 0}));
    assert_eq!(scene.take_up(4, "resume")["error"]["code"], "access_denied");
    scene.control("clear-faults", json!({}));
    scene.take_up(0, "resume");
    scene.assert_edited();
}

#[test]
fn a_restart_while_the_run_is_open_is_told_and_its_old_address_stays_out_of_the_source() {
    let scene = Scene::new(&format!("{SERVER}{}", holder("Note", "!GetAtt Server.PublicIp")));
    let instance = scene.id("Server");
    scene.save("web.yaml", before(&scene.fixture));
    scene.kill_at(&format!("{RESIZE} --template web.yaml --write"), "ModifyVolume", 1);
    scene.stop_and_start(&instance);
    let outcome = scene.run(&["resume", "--yes"]).assert_exit(0);
    assert_mentions(&outcome.stdout, &["Someone stopped or started it"]);
    assert_mentions(&outcome.stderr, &["Your source keeps the reference"]);
    assert_eq!(scene.file("web.yaml"), after(&scene.fixture));
}

#[test]
fn a_disk_that_stays_creating_does_not_keep_the_instance_outside() {
    let scene = Scene::new(SERVER);
    scene.control("timing", json!({"modifying": 3600}));
    scene.control("fault", json!({"effect": "hold_after", "action": "CreateVolume", "writes_only": true}));
    drop(scene.run_until_held(&words("add-volume --stack web --device /dev/sdg --size 5 --yes")).unwrap());
    scene.control("clear-faults", json!({}));
    assert_eq!(scene.take_up(0, "abort")["run"]["ending"], "undone");
    assert_eq!(scene.stored(), before(SERVER));
}
