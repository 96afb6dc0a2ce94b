//! Who else deploys the template, and what an edit to shared text would do to them.

use serde_json::json;

use super::{ENV, Project, TEMPLATE, impacts};
use crate::resize::fixtures::{AMI, AMI_PARAMETER, SERVER, by_ssm, holder};
use crate::resize::scene::{Scene, after, assert_mentions, before, words};
use crate::support::Sandbox;

const UNSEEN: &str = "Stacks in other accounts and regions were not searched";

fn literal() -> Project {
    Project::new(&format!("{ENV}{SERVER}"), &[("dev", ""), ("prod", "")])
}

#[test]
fn writing_an_edit_that_replaces_another_instance_is_refused_before_anything_changes() {
    let project = literal();
    let line = format!("resize --size 16 --template {TEMPLATE} --write");
    project.refuses(&line, "shared_template", &["prod", "replace Server", "--parameterize"]);
    project.refuses(&format!("{line} --dry-run"), "shared_template", &[]);
    assert_eq!(project.file(TEMPLATE), before(&project.fixture));
}

#[test]
fn without_write_the_plan_and_the_report_name_the_stack_and_a_way_that_keeps_it() {
    let project = literal();
    let outcome = project.run(&words("resize --stack dev --size 16 --yes")).assert_exit(0);
    for text in [&outcome.stderr, &outcome.stdout] {
        assert_mentions(text, &["In \"prod\", the edit changes BlockDeviceMappings of Server", UNSEEN]);
    }
    project.save("FILE", after(&project.fixture));
    let advice = outcome.stdout.lines().find(|line| line.contains("cfn-inplace apply")).unwrap();
    project.run(&[&words(advice)[1..], &["--yes"]].concat()).assert_exit(0);
    project.save(TEMPLATE, after(&project.fixture));
    project.assert_deploys_everywhere();
    assert_eq!(project.root_size("prod"), 16);
}

#[test]
fn a_stack_that_is_a_revision_behind_counts_and_an_unrelated_one_does_not() {
    let scene = Scene::new(&format!("{SERVER}{}{}", holder("Note", "new"), holder("Memo", "new")));
    scene.deploy("behind", &before(SERVER), &[]);
    scene.deploy("drifted", &before(SERVER).replace("VolumeSize: 8", "VolumeSize: 9"), &[]);
    scene.deploy("unrelated", &before(SERVER).replace("Server:", "Other:"), &[]);
    scene.deploy("described", &format!("Description: version 1\n{}", before(SERVER)), &[]);
    let plan = scene.changes_nothing(0, "planned", "resize --size 16 --dry-run");
    assert_eq!(
        impacts(&plan["plan"]["edits"]),
        json!({"behind": "replaced", "described": "replaced", "drifted": "replaced"})
    );
}

#[test]
fn a_stack_that_the_file_replaces_with_or_without_the_edit_is_warned_of() {
    let fixture = format!("{ENV}  Size: {{Type: Number}}\n{}", SERVER.replace("<<8|16>>", "!Ref Size"));
    let mut project = Project::new(&fixture, &[("dev", "Size=8\n")]);
    project.deploy(
        "prod",
        &fixture.replace("t3.micro", "t3.micro\n      KeyName: ops"),
        &[("Env", "prod"), ("Size", "9")],
    );
    let report = project.change("dev", "resize --size 16").assert_exit(0).json();
    assert_eq!(impacts(&report["edits"]), json!({"prod": "diverged"}));
    assert_mentions(&report["edits"], &["would replace Server, with or without the edit"]);
}

#[test]
fn a_stack_that_never_stored_the_new_parameter_is_still_protected_and_can_be_resized_again() {
    let mut project = literal();
    project.change("dev", "resize --size 16 --parameterize").assert_exit(0);
    for size in [20, 24] {
        project.change("prod", &format!("resize --size {size}")).assert_exit(0);
        project.assert_deploys_everywhere();
    }
    assert_eq!(
        project.change("dev", "resize --type io2 --iops 400").assert_exit(3).json()["error"]["code"],
        "shared_template"
    );
}

#[test]
fn a_parameters_file_that_fits_another_stack_too_is_warned_of() {
    let scene = Scene::new(&format!(
        "Parameters:\n  Size: {{Type: Number, Default: 8}}\n{}",
        SERVER.replace("<<8|16>>", "!Ref Size")
    ));
    scene.deploy("green", &scene.fixture, &[]);
    scene.save("both.txt", "Size=8\n");
    let plan = scene.changes_nothing(0, "planned", "resize --size 16 --parameters-file both.txt --write --dry-run");
    assert_mentions(&plan["plan"]["warnings"], &["both.txt also fits stack \\\"green\\\""]);
    scene.save("web.yaml", &scene.fixture);
    let report = scene.run(&words("resize --stack web --size 16 --template web.yaml --write --yes")).assert_exit(0);
    assert_mentions(&report.stdout, &["Not written: Size=16"]);
}

#[test]
fn a_denial_is_tolerated_and_told() {
    let project = literal();
    let others = json!({"Effect": "Deny", "Action": "cloudformation:GetTemplate", "Resource": "arn:*:stack/prod/*"});
    let policy = json!({"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}, others]});
    project.control("iam", json!({"caller": policy}));
    let outcome = project.run(&words("resize --stack dev --size 16 --yes")).assert_exit(0);
    assert_mentions(&outcome.stdout, &["This region was not searched in full", UNSEEN]);
}

#[test]
fn a_pin_that_only_becomes_necessary_during_the_run_is_not_written_over_another_stack() {
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    sandbox.publish("/prod/ami", "ami-0bbbbbbbbbbbbbbb2");
    let fixture = by_ssm("!Ref Ami")
        .replace("<<8|16>>", "!Ref Size")
        .replace("Parameters:\n", &format!("{ENV}  Size: {{Type: Number}}\n"));
    let project = Project::in_sandbox(sandbox, &fixture, &[("dev", "Size=8\n"), ("prod", "Size=8\nAmi=/prod/ami\n")]);
    project.kill_after("import", &format!("resize --stack dev --size 16 --template {TEMPLATE} --write --yes"));
    project.publish(AMI_PARAMETER, "ami-0ccccccccccccccc3");
    let report = project.run(&words("resume --json")).assert_exit(1).json();
    assert_eq!(report["error"]["code"], "shared_template");
    assert_eq!(impacts(&report["edits"]), json!({"prod": "replaced"}));
    assert_eq!(project.file(TEMPLATE), fixture);
}

#[test]
fn an_ami_that_has_not_moved_yet_is_told_of_with_a_pin_that_works() {
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    let scene = Scene::with(sandbox, &by_ssm("!Ref Ami"), &[], &[]);
    let report = scene.run(&words("resize --stack web --size 16 --yes")).assert_exit(0).stdout;
    assert_mentions(&report, &["any deployment will replace Server", &format!("`ImageId: {AMI}`")]);

    scene.publish(AMI_PARAMETER, "ami-0ccccccccccccccc3");
    let baseline = scene.baseline();
    scene.deploy("web", &(scene.stored().replace("!Ref Ami", AMI) + &holder("Note", "a change")), &[]);
    baseline.assert_instances_unharmed();
    assert_eq!(scene.done("resize --size 20")["edits"]["pins"], json!([]));
}

const WRITE: &str = "resize --size 16 --template web.yaml --write";

#[test]
fn write_finds_a_stack_behind_many_unlike_ones() {
    let scene = Scene::new(&format!("Description: web v2\n{SERVER}"));
    scene.save(TEMPLATE, before(&scene.fixture));
    scene.deploy("production-web", &format!("Description: web v1\n{}", before(SERVER)), &[]);
    for n in 0..12 {
        scene.deploy(
            &format!("web{n}"),
            &format!("Description: service {n}\nResources:\n{}", holder("Note", "x")),
            &[],
        );
    }
    scene.refuses(WRITE, "shared_template", &["production-web", "--parameterize"]);
}

#[test]
fn write_finds_a_stack_in_another_region() {
    let mut scene = Scene::new(SERVER);
    scene.save(TEMPLATE, before(SERVER));
    scene.sandbox.region = "eu-west-1".into();
    scene.deploy("web", &before(SERVER), &[]);
    scene.sandbox.region = "us-east-1".into();
    scene.refuses(WRITE, "shared_template", &["of eu-west-1", "--parameterize"]);
}

#[test]
fn write_changes_no_shared_text_after_a_search_with_gaps() {
    for action in ["cloudformation:GetTemplate", "ec2:DescribeRegions"] {
        let scene = Scene::new(SERVER);
        scene.save(TEMPLATE, before(SERVER));
        scene.deploy("hidden", &format!("Resources:\n{}", holder("Note", "x")), &[]);
        let resource = if action.starts_with("ec2") { "*" } else { "arn:*:stack/hidden/*" };
        let denial = json!({"Effect": "Deny", "Action": action, "Resource": resource});
        scene.control(
            "iam",
            json!({"caller": {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}, denial]}}),
        );

        scene.refuses(WRITE, "shared_template", &["not every stack could be searched", "--parameterize"]);
        scene.done(&format!("{WRITE} --parameterize"));
    }
}
