//! The guard stops no restart, so each way to one must be refused beforehand.

use serde_json::json;

use super::fixtures::{SERVER, holder, worker};
use super::scene::{Scene, before, each};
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
    let later = format!("{SERVER}{address}{note}    DependsOn: Address\n");
    Scene::new(&later).grows("");
    let tagged = later.replace("{InstanceId", "{Tags: [{Key: a, Value: b}], InstanceId");
    let scene = Scene::new(&later);
    scene.deploy("web", &before(&tagged), &[]);
    scene.done(GROW);
    let early = address.replace("{Type", "{DependsOn: Note, Type");
    Scene::new(&format!("{SERVER}{note}{early}")).refuses(GROW, "moved_value", &["Note"]);
}

#[test]
fn an_elastic_ip_that_the_stack_only_allocates_counts_as_a_move() {
    let scene = Scene::new(&format!(
        "{SERVER}{}  Address: {{Type: AWS::EC2::EIP}}\n",
        holder("Note", "!GetAtt Server.PublicIp")
    ));
    let properties = format!("{{EIP: {}, InstanceId: {}}}", scene.id("Address"), scene.id("Server"));
    scene.deploy(
        "link",
        &format!("Resources: {{Link: {{Type: 'AWS::EC2::EIPAssociation', Properties: {properties}}}}}"),
        &[],
    );
    scene.refuses(GROW, "moved_value", &["Note"]);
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

fn with_secret_from_ssm(users: &str) -> Scene {
    let kind = "'AWS::SSM::Parameter::Value<String>'";
    following("old", &format!("Parameters:\n  Token: {{Type: {kind}, Default: {KEY}, NoEcho: true}}\n{SERVER}{users}"))
}

#[test]
fn a_secret_from_ssm_is_refused_where_the_gate_could_not_see_it_move() {
    let users = [("Server", script("${Token}")), ("Worker", worker("8") + &script("${Token} ${Server}"))];
    each(users, |name, user| with_secret_from_ssm(&user).refuses(GROW, "moved_value", &["Token", name]));
}

#[test]
fn elsewhere_the_gate_stops_a_secret_that_has_moved() {
    let scene = with_secret_from_ssm(&(worker("8") + &script("${Token}")));
    scene.grows("--resource Server");
    scene.publish(KEY, "new");
    scene.refuses("resize --resource Server --size 20", "gate_stopped", &["UserData of Worker"]);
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
        scene.done("sync");
    });
}
