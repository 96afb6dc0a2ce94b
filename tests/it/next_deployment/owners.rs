//! Advice for the owners whose templates are generated.

use serde_json::json;

use crate::resize::fixtures::SERVER;
use crate::resize::scene::{ROOT, Scene, after, assert_mentions, before, words};
use crate::support::{Sandbox, members};

fn synthesized() -> String {
    SERVER.replace("    Properties", "    Metadata: {'aws:cdk:path': App/Inner/Host/Resource}\n    Properties")
}

#[test]
fn a_cluster_takes_a_volume_only_and_is_never_advised_to_sync() {
    let tag = [("Tags.member.1.Key", "parallelcluster:version"), ("Tags.member.1.Value", "3.14.0")];
    let scene = Scene::with(Sandbox::empty(), SERVER, &[], &tag);
    for line in ["resize --size 16", "resize --size 16 --allow-managed-stack", "add-volume --size 5"] {
        scene.refuses(line, "managed_stack", &["ParallelCluster", "--volume-only"]);
    }
    let report = scene.expect(0, "resize --size 16 --volume-only");
    assert!(report["next_command"].is_null() && !report.to_string().contains("cfn-inplace sync"), "{report:#}");
    assert_eq!((scene.disk(ROOT)["size"].take(), scene.stored()), (json!(16), before(SERVER)));
    scene.refuses("sync --allow-managed-stack", "managed_stack", &["ParallelCluster"]);

    scene.save("new.yaml", after(SERVER));
    let checked = scene.run(&words("check --stack web --template new.yaml")).assert_exit(3).stdout;
    assert!(checked.contains("ParallelCluster generates") && !checked.contains("cfn-inplace apply"), "{checked}");
}

#[test]
fn the_parent_of_a_parameterized_child_is_told_to_pass_the_new_parameter() {
    let scene = child_of("App", SERVER.to_owned());
    let edits = scene.expect(0, "resize --size 16 --allow-managed-stack --parameterize")["edits"].take();
    assert_mentions(&edits["owner"], &["ServerXvdaVolumeSize", "16"]);
}

fn child_of(parent_name: &str, fixture: String) -> Scene {
    let sandbox = Sandbox::empty();
    let url = sandbox.upload("child", &before(&fixture));
    let parent = format!(
        "Resources:\n  Inner:\n    Type: AWS::CloudFormation::Stack\n    Properties: {{TemplateURL: '{url}'}}\n"
    );
    sandbox.deploy(parent_name, &parent, &[]);
    let stack = members(&sandbox.state()["stacks"]).find(|(name, _)| *name != parent_name).unwrap().0.clone();
    Scene { sandbox, stack, fixture, targets: &["Server"] }
}

#[test]
fn a_nested_stack_of_the_cdk_is_told_to_deploy_its_app() {
    let scene = child_of("App", synthesized());
    let edits = scene.grows("--allow-managed-stack")["edits"].take();
    assert_mentions(&edits["owner"], &["NestedStack of \\\"App", "cdk deploy"]);
    assert!(!edits.to_string().contains("TemplateURL"), "{edits:#}");
    assert_eq!(edits["cdk"][0]["construct"], "App/Inner/Host");
}

#[test]
fn what_the_construct_cannot_say_is_an_override_and_text_stays_text() {
    let key = "            KmsKeyId: \"k'\\\"); x(\"\n            Encrypted: true\n";
    let scene = Scene::new(&(synthesized() + key));
    assert_eq!(scene.expect(2, "resize --size 16 --allow-managed-stack --parameterize")["error"]["code"], "usage");
    let line = "resize --stack web --size 16 --type gp3 --throughput 250 --allow-managed-stack --yes";
    let report = scene.run(&words(line)).assert_exit(0).stdout;
    assert_mentions(
        &report,
        &[
            "The code for App/Inner/Host, in TypeScript",
            "volume: ec2.BlockDeviceVolume.ebs(16, {",
            r#"instance.instance.addPropertyOverride("BlockDeviceMappings.0.Ebs.Throughput", 250);"#,
            r#"instance.instance.add_property_override("BlockDeviceMappings.0.Ebs.KmsKeyId", "k'\"); x(")"#,
            "encrypted=True",
        ],
    );
}
