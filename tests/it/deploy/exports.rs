//! An edit to an export in use is refused before any volume grows, since CloudFormation would roll it back.

use serde_json::json;

use crate::resize::fixtures::SERVER;
use crate::resize::scene::{Scene, after, assert_mentions, before, each, words};
use crate::support::Sandbox;

const PORT: &str = "Outputs:\n  Port: {Value: '80', Export: {Name: port}}\n";
const IMPORTER: &str = "Resources:\n  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: !ImportValue port}}\n";
const DEPLOY: &str = "deploy --template-file new.yaml";

fn exporting(outputs: &str) -> Scene {
    let scene = Scene::new(&format!("{SERVER}{PORT}"));
    scene.save("new.yaml", after(&format!("{SERVER}{outputs}")));
    scene
}

#[test]
fn a_changed_renamed_or_dropped_export_in_use_is_refused_and_an_unused_one_is_not() {
    let off = "Conditions: {Never: !Equals [a, b]}\n";
    let cases = [
        ("a value", PORT.replace("80", "443")),
        ("a name", PORT.replace("Name: port", "Name: other")),
        ("dropped", String::new()),
        ("a condition", format!("{off}{}", PORT.replace("{Value", "{Condition: Never, Value"))),
    ];
    each(cases, |_, outputs| {
        let scene = exporting(&outputs);
        scene.deploy("client", IMPORTER, &[]);
        scene.refuses(DEPLOY, "findings", &["The export port", "import it: client"]);
        assert_mentions(&scene.expect(3, "check --template new.yaml")["findings"], &["export_in_use"]);

        let unused = exporting(&outputs);
        unused.run(&words(&format!("{DEPLOY} --stack web"))).assert_exit(0);
        assert_eq!(unused.disk("/dev/xvda")["size"], 16);
    });
}

#[test]
fn an_export_in_use_may_be_written_anew_with_the_same_value() {
    let scene = exporting(PORT);
    scene.deploy("client", IMPORTER, &[]);
    scene.save("new.yaml", before(&format!("{SERVER}{}", PORT.replace("'80'", "!Join ['', ['8', '0']]"))));
    scene.expect(0, DEPLOY);
    assert_mentions(&scene.stored(), &["!Join"]);
}

#[test]
fn a_nested_stack_may_drop_its_import_in_the_same_deployment() {
    let scene = exporting(PORT);
    let parent = |child: &str, name: &str| {
        let url = scene.upload(name, child);
        before(&format!(
            "{SERVER}  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n"
        ))
    };
    let without_import = IMPORTER.replace("!ImportValue port", "none");
    for template in [parent(IMPORTER, "a.yaml") + PORT, parent(&without_import, "b.yaml")] {
        scene.save("new.yaml", &template);
        scene.run(&words(&format!("{DEPLOY} --stack web"))).assert_exit(0);
        assert_eq!(scene.stored(), template);
    }
}

#[test]
fn a_nested_stack_that_its_export_keeps_from_being_deleted_is_reported() {
    let scene = Scene::new(SERVER);
    let url = scene.upload("child.yaml", &format!("Resources: {{Topic: {{Type: AWS::SNS::Topic}}}}\n{PORT}"));
    let child = format!("  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n");
    let deploy = |template: String| {
        scene.save("new.yaml", template);
        scene.run(&words(&format!("{DEPLOY} --stack web"))).assert_exit(0).stderr
    };
    deploy(before(SERVER) + &child);
    scene.deploy("client", IMPORTER, &[]);
    assert_mentions(
        &deploy(before(SERVER)),
        &["could not be deleted, and is left outside the stack", "in use by client"],
    );
}

#[test]
fn an_export_of_a_dynamic_reference_does_not_move_with_ssm() {
    let sandbox = Sandbox::empty();
    sandbox.publish("/port", "80");
    let outputs = PORT.replace("80", "{{resolve:ssm:/port}}");
    let scene = Scene::with(sandbox, &format!("{SERVER}{outputs}"), &[], &[]);
    scene.deploy("client", IMPORTER, &[]);
    scene.publish("/port", "443");
    scene.save("new.yaml", before(&format!("{SERVER}  Topic: {{Type: AWS::SNS::Topic}}\n{outputs}")));
    scene.run(&words(&format!("{DEPLOY} --stack web"))).assert_exit(0);
    assert_mentions(&scene.stored(), &["Topic"]);
}

#[test]
fn an_earlier_stack_of_an_assembly_may_drop_its_import() {
    let scene = exporting(PORT);
    scene.deploy("client", IMPORTER, &[]);
    let stack = |name: &str, dependencies: &[&str]| {
        let properties = json!({"templateFile": format!("{name}.yaml"), "stackName": name});
        json!({"type": "aws:cloudformation:stack", "dependencies": dependencies, "properties": properties})
    };
    std::fs::create_dir(scene.home().join("out")).unwrap();
    let artifacts = json!({"client": stack("client", &[]), "web": stack("web", &["client"])});
    scene.save("out/manifest.json", json!({"artifacts": artifacts}).to_string());
    scene.save("out/client.yaml", IMPORTER.replace("!ImportValue port", "none"));
    scene.save("out/web.yaml", before(SERVER));
    for (line, exit) in [("check", 0), ("apply --yes", 0), ("apply --yes --stack web --exclusively", 3)] {
        scene.run(&words(&format!("{line} --cdk out"))).assert_exit(exit);
    }
}
