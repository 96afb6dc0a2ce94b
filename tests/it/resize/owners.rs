//! Stacks that something else owns, and stacks that own others.

use serde_json::json;

use super::fixtures::{AMI, AMI_PARAMETER, SERVER, by_parameter, by_ssm, holder};
use super::scene::{ROOT, Scene, assert_mentions, before, each};
use super::stopping::RESIZE;
use crate::support::{Sandbox, members};

fn nested(url: &str, parameters: &str) -> String {
    format!(
        "  Child:\n    Type: AWS::CloudFormation::Stack\n    Properties:\n      TemplateURL: {url}\n      Parameters: {parameters}\n"
    )
}

#[test]
fn a_managed_stack_needs_consent_and_gets_advice() {
    let cdk = SERVER.replace("    Properties", "    Metadata: {'aws:cdk:path': App/Host/Resource}\n    Properties");
    let cases = [
        ("web", (cdk.as_str(), "App/Host/Resource")),
        ("StackSet-fleet-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f", (SERVER, "fleet")),
        ("SC-123456789012-pp-abcdefghijklm", (SERVER, "Service Catalog")),
    ];
    each(cases, |stack, (fixture, advice)| {
        let sandbox = Sandbox::empty();
        sandbox.deploy(stack, &before(fixture), &[]);
        let scene = Scene { sandbox, stack: stack.into(), fixture: fixture.into(), targets: &["Server"] };
        scene.refuses("resize --size 16", "managed_stack", &[advice, "--allow-managed-stack"]);
        assert_mentions(&scene.grows("--allow-managed-stack")["edits"]["owner"], &[advice]);
    });
}

fn child() -> Scene {
    let sandbox = Sandbox::empty();
    let fixture = by_parameter("{Type: Number}");
    let child = nested(&sandbox.upload("child", &fixture), "{Size: !Ref DiskSize}");
    sandbox.deploy(
        "parent",
        &format!("Parameters:\n  DiskSize: {{Type: Number, Default: 8}}\nResources:\n{child}"),
        &[],
    );
    let stack = members(&sandbox.state()["stacks"]).find(|(name, _)| *name != "parent").unwrap().0.clone();
    Scene { sandbox, stack, fixture, targets: &["Server"] }
}

#[test]
fn a_nested_child_names_its_parents_parameter() {
    let scene = child();
    scene.refuses("resize --size 16", "managed_stack", &["parent", "DiskSize"]);
    scene.grows("--allow-managed-stack");

    // Following the advice keeps the instance.
    let baseline = scene.baseline();
    scene.deploy("parent", scene.sandbox.stack("parent")["template"].as_str().unwrap(), &[("DiskSize", "16")]);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_child_that_cannot_import_is_never_released() {
    let scene = child();
    scene.switch("import_into_child", "refused");
    assert_eq!(scene.expect(1, "resize --size 16 --allow-managed-stack")["error"]["code"], "import_unproven");
    assert_eq!(scene.disk(ROOT)["size"], 8);
}

fn parent() -> Scene {
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    let child = nested(&sandbox.upload("child", &child_template()), "{Peer: !GetAtt Server.PrivateIp}");
    Scene::with(sandbox, &format!("{SERVER}{child}"), &[], &[])
}

fn child_template() -> String {
    before(&by_ssm("!Ref Ami"))
        .replace("Parameters:\n", "Parameters:\n  Peer: {Type: String}\n")
        .replace("Server:", "Inner:")
        + &holder("Note", "!Ref Peer")
}

#[test]
fn a_parent_is_resized_and_its_child_is_untouched() {
    each([("none", ()), ("conditional", ())], |position, ()| {
        let scene = parent();
        scene.switch("swap_preview", position);
        scene.grows("");
    });
}

#[test]
fn a_child_that_any_update_would_change_is_refused() {
    let scene = parent();
    scene.control("parameter", json!({"name": AMI_PARAMETER}));
    scene.refuses("resize --size 16", "nested_stack", &["Child"]);

    let scene = parent();
    scene.upload("child", &child_template().replace("VolumeSize: 8", "VolumeSize: 9"));
    scene.refuses("resize --size 16", "nested_stack", &["Child"]);
}

#[test]
fn a_child_whose_ami_moves_during_the_run_stops_it() {
    each([("protect", ()), ("import", ())], |step, ()| {
        let scene = parent();
        let baseline = scene.baseline();
        scene.kill_after(step, RESIZE);
        scene.control("parameter", json!({"name": AMI_PARAMETER}));
        let outcome = scene.run(&["resume", "--json"]);
        baseline.assert_instances_unharmed();
        assert_eq!(outcome.assert_exit(4).json()["error"]["code"], "nested_stack");

        // As the hint says. The Metadata makes it a change, which CloudFormation then stores.
        let pinned = child_template().replace("!Ref Ami", AMI) + "    Metadata: {Pinned: true}\n";
        scene.upload("child", &pinned);
        let previous = [("Parameters.member.1.ParameterKey", "Peer"), ("Parameters.member.1.UsePreviousValue", "true")];
        scene.submit("UpdateStack", &scene.id("Child"), &pinned, &[], &previous).ok();
        scene.settle();
        scene.run(&["resume"]).assert_exit(0);
        baseline.assert_instances_unharmed();
        baseline.assert_nothing_left_behind();
    });
}
