//! The guard stops no restart, so each way to one must be refused beforehand.

use serde_json::json;

use super::fixtures::{SERVER, holder, worker};
use super::scene::{Scene, assert_mentions, each};
use super::stopping::RESIZE;
use crate::support::{Sandbox, text};

const GROW: &str = "resize --resource Server --size 16";
const KEY: &str = "/app/value";

fn script(text: &str) -> String {
    format!("      UserData: {{'Fn::Base64': !Sub '{text}'}}\n")
}

fn following(value: &str, fixture: &str) -> Scene {
    let sandbox = Sandbox::empty();
    sandbox.publish(KEY, value);
    Scene::with(sandbox, fixture, &[], &[])
}

fn address(instance: &str) -> String {
    format!("  Address: {{Type: AWS::EC2::EIP, Properties: {{InstanceId: {instance}}}}}\n")
}

#[test]
fn an_elastic_ip_from_elsewhere_counts_as_a_move() {
    let users = [
        ("a sibling", worker("8") + &script("${Server.PublicIp}")),
        ("a resource", holder("Note", "!GetAtt Server.PublicIp")),
    ];
    each(users, |_, user| {
        let scene = Scene::new(&format!("{SERVER}{user}"));
        scene.deploy("address", &format!("Resources:\n{}", address(&scene.id("Server"))), &[]);
        scene.refuses(GROW, "moved_value", &["Server.PublicIp", "Output"]);
    });
}

#[test]
fn the_stacks_own_elastic_ip_has_reached_only_what_came_after_it() {
    let (note, address) = (holder("Note", "!GetAtt Server.PublicIp"), address("!Ref Server"));
    Scene::new(&format!("{SERVER}{address}{note}    DependsOn: Address\n")).grows("");
    let early = address.replace("{Type", "{DependsOn: Note, Type");
    Scene::new(&format!("{SERVER}{note}{early}")).refuses(GROW, "moved_value", &["Note"]);
}

#[test]
fn a_siblings_user_data_is_the_evidence() {
    let scene = following("old", &format!("{SERVER}{}{}", worker("8"), script("{{resolve:ssm:/app/value}}")));
    scene.control("drift", json!({"id": scene.id("Worker"), "user_data": "b2xkZXI="}));
    scene.refuses(GROW, "moved_value", &["restart Worker"]);
}

#[test]
fn an_import_does_not_count_as_a_deployment() {
    let scene = following("old", &format!("{SERVER}{}", holder("Note", "'{{resolve:ssm:/app/value}}'")));
    let outside = "Resources:\n  Spare: {Type: AWS::EC2::Instance, DeletionPolicy: Retain, Properties: {ImageId: ami-0123456789abcdef0}}\n";
    scene.deploy("spare", outside, &[]);
    let spare = scene.physical_id("spare", "Spare");
    scene.cfn("DeleteStack", &[("StackName", "spare")]).ok();
    scene.settle();
    scene.publish(KEY, "new");
    let arguments = [
        ("ChangeSetName", "import"),
        ("ChangeSetType", "IMPORT"),
        ("ResourcesToImport.member.1.ResourceType", "AWS::EC2::Instance"),
        ("ResourcesToImport.member.1.LogicalResourceId", "Spare"),
        ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.key", "InstanceId"),
        ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.value", &spare),
    ];
    let template = scene.stored() + outside.trim_start_matches("Resources:\n");
    let id = scene.submit("CreateChangeSet", "web", &template, &[], &arguments).ok().get("Id");
    scene.settle();
    scene.cfn("ExecuteChangeSet", &[("ChangeSetName", &id)]).ok();
    scene.settle();
    assert_eq!(text(&scene.sandbox.stack("web")["status"]), "IMPORT_COMPLETE");
    scene.refuses(GROW, "dynamic_reference", &["has moved"]);
}

fn with_secret_from_ssm() -> Scene {
    let kind = "'AWS::SSM::Parameter::Value<String>'";
    let parameters = format!("Parameters:\n  Token: {{Type: {kind}, Default: {KEY}, NoEcho: true}}\n");
    following("old", &format!("{parameters}{SERVER}{}", script("${Token}")))
}

#[test]
fn a_secret_from_ssm_that_has_moved_is_refused() {
    let scene = with_secret_from_ssm();
    scene.publish(KEY, "new");
    scene.refuses(GROW, "moved_value", &["Token", KEY]);
}

#[test]
fn a_secret_from_ssm_beside_a_frozen_value_is_refused() {
    let fixture = with_secret_from_ssm().fixture + &worker("8") + &script("${Token} ${Server}");
    following("old", &fixture).refuses(GROW, "moved_value", &["Token", "Worker"]);
}

#[test]
fn a_secret_from_ssm_that_moves_during_the_run_holds_it_until_it_is_put_back() {
    let scene = with_secret_from_ssm();
    let baseline = scene.baseline();
    scene.kill_after("release", RESIZE);
    scene.publish(KEY, "new");
    assert_mentions(&scene.run(&["resume"]).assert_exit(4).stderr, &[KEY, "version 1"]);
    scene.publish(KEY, "old");
    scene.run(&["resume"]).assert_exit(0);
    baseline.assert_promises(&["Server"]);
}

#[test]
fn an_unversioned_secret_is_found_wherever_it_comes_from() {
    let secret = "'{{resolve:secretsmanager:db}}'";
    let cases = [
        ("a parameter", format!("Parameters:\n  Pw: {{Type: String, Default: {secret}}}\n{SERVER}{}", script("${Pw}"))),
        (
            "a mapping",
            format!(
                "Mappings:\n  M: {{a: {{b: {secret}}}}}\n{SERVER}      UserData: {{'Fn::Base64': !FindInMap [M, a, b]}}\n"
            ),
        ),
    ];
    each(cases, |_, fixture| Scene::new(&fixture).refuses(GROW, "dynamic_reference", &["rotated"]));
}

#[test]
fn a_type_from_ssm_is_compared_too() {
    each([("", ()), (":1", ())], |version, ()| {
        let scene =
            following("t3.micro", &SERVER.replace("t3.micro", &format!("'{{{{resolve:ssm:{KEY}{version}}}}}'")));
        scene.grows("");
        scene.control("drift", json!({"id": scene.id("Server"), "instance_type": "m7i.large"}));
        scene.refuses("resize --size 20", "drift", &["m7i.large", "t3.micro"]);
    });
}
