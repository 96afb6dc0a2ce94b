//! `--parameterize`: new parameters, whose Defaults leave every other stack as it is.

use serde_json::json;

use super::{ENV, Project, TEMPLATE, impacts};
use crate::render::runbook::follow;
use crate::resize::fixtures::{AMI, AMI_PARAMETER, SERVER, by_ssm, sized};
use crate::resize::scene::{after, assert_mentions, before, each, words};
use crate::support::{Sandbox, text};

const BOTH: [(&str, &str); 2] = [("dev", ""), ("prod", "")];

fn literal() -> String {
    format!(
        "{ENV}<<|  ServerXvdaVolumeSize:\n    Type: Number\n    Default: 8\n>>{}",
        sized("<<8|!Ref ServerXvdaVolumeSize>>")
    )
}

fn without_mappings() -> String {
    format!("{ENV}{}", SERVER.split_once("      BlockDeviceMappings").unwrap().0)
}

#[test]
fn a_literal_becomes_the_default() {
    let mut project = Project::new(&literal(), &BOTH);
    let report = project.change("dev", "resize --size 16 --parameterize").assert_exit(0).json();
    assert_eq!((project.file(TEMPLATE), project.stored()), (after(&literal()), after(&literal())));
    assert_eq!(project.file("dev.txt"), "Env=dev\nServerXvdaVolumeSize=16\n");
    assert_eq!(impacts(&report["edits"]), json!({"prod": "unchanged"}));
    project.assert_deploys_everywhere();
}

/// Whether or not prod has been deployed since, the same change to it needs no flag and no further edit.
#[test]
fn every_kind_of_edit_leaves_the_others_alone_and_then_serves_them_too() {
    let plain = format!("{ENV}{}", sized("8"));
    let groups = "      NetworkInterfaces: [{DeviceIndex: 0, GroupSet: [sg-0aaaaaaaaaaaaaaa1]}]\n";
    let cases = [
        ("absent properties", (plain.clone(), "resize --type gp3 --iops 4000")),
        ("an absent mapping", (without_mappings(), "resize --size 16")),
        (
            "a property that goes",
            (format!("{plain}            VolumeType: gp3\n            Iops: 3000\n"), "resize --type gp2"),
        ),
        ("an added disk", (plain.clone(), "add-volume --size 5")),
        ("a group", (format!("{plain}{groups}"), "security-groups --add sg-0aaaaaaaaaaaaaaa2")),
    ];
    each(cases, |name, (fixture, line)| {
        let mut project = Project::new(&fixture, &BOTH);
        project.deploy(
            "groups",
            &before(&plain)
                .replace("Server:", "Other:")
                .replace("    Properties:\n", "    Properties:\n      SecurityGroupIds: [sg-0aaaaaaaaaaaaaaa2]\n"),
            &[("Env", "x")],
        );
        assert_eq!(project.change("dev", line).assert_exit(3).json()["error"]["code"], "shared_template");
        project.change("dev", &format!("{line} --parameterize")).assert_exit(0);
        project.assert_deploys_everywhere();

        let written = project.file(TEMPLATE);
        project.change("prod", line).assert_exit(0);
        assert_eq!(project.file(TEMPLATE), written, "{name}");
        project.assert_deploys_everywhere();
    });
}

#[test]
fn a_moved_ami_is_pinned_for_this_stack_and_the_others_are_told_of_theirs() {
    let (newer, newest) = ("ami-0bbbbbbbbbbbbbbb2", "ami-0ccccccccccccccc3");
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    let mut project = Project::in_sandbox(sandbox, &by_ssm("!Ref Ami").replace("Parameters:\n", ENV), &BOTH);
    project.publish(AMI_PARAMETER, newer);
    project.add("fresh", "");
    let report = project.change("dev", "resize --size 16 --parameterize").assert_exit(0).json();
    assert_mentions(&project.file("dev.txt"), &[&format!("ServerImageId={AMI}")]);
    let [fresh, prod] = &report["edits"]["other_stacks"]["stacks"].as_array().unwrap()[..] else { panic!() };
    assert_eq!(fresh["effects"], json!([]));
    assert_mentions(&text(&prod["effects"][0]), &[&format!("pass ServerImageId={AMI} to that stack")]);
    project.save("prod.txt", format!("Env=prod\nServerImageId={AMI}\n"));
    project.assert_deploys_everywhere();

    // Later runs neither lose the pin nor freeze the branch that the others follow.
    project.publish(AMI_PARAMETER, newest);
    let written = project.file(TEMPLATE);
    for name in ["dev", "fresh"] {
        project.change(name, "resize --size 20").assert_exit(0);
        assert_eq!(project.file(TEMPLATE), written);
    }
    assert_mentions(&project.file("fresh.txt"), &[&format!("ServerImageId={newer}")]);
    project.assert_deploys_everywhere();
}

#[test]
fn another_stacks_ami_that_cannot_be_read_is_named_and_stops_nothing() {
    for effect in ["deny", "server_error"] {
        let sandbox = Sandbox::empty();
        sandbox.publish(AMI_PARAMETER, AMI);
        sandbox.publish("/prod/ami", AMI);
        let environments = [("dev", ""), ("prod", "Ami=/prod/ami\n")];
        let project = Project::in_sandbox(sandbox, &by_ssm("!Ref Ami").replace("Parameters:\n", ENV), &environments);
        // The stack's own value is read first.
        project.control("fault", json!({"effect": effect, "action": "GetParameter", "nth": 2, "times": 0}));
        let plan = project.run(&words("resize --stack dev --size 16 --parameterize --dry-run")).assert_exit(0);
        let said = Vec::from_iter(plan.stdout.split_whitespace()).join(" ");
        assert_mentions(&said, &["In \"prod\", Ami could not be read from SSM", "any deployment would replace Server"]);
    }
}

#[test]
fn an_abort_takes_the_parameters_out_again_and_recover_keeps_them() {
    for (line, size) in [("abort", 8), ("recover --state-dir elsewhere", 16)] {
        let project = Project::new(&without_mappings(), &BOTH);
        let baseline = project.baseline();
        project.kill_after("release", "resize --stack dev --size 16 --parameterize --yes");
        project.run(&words(&format!("{line} --stack dev --yes"))).assert_exit(0);
        baseline.assert_promises(&["Server"]);
        assert_eq!(project.root_size("dev"), size);
        assert_eq!(project.stored() == without_mappings(), line == "abort");
    }
}

#[test]
fn a_saved_plan_keeps_its_parameters() {
    let project = Project::new(&literal(), &BOTH);
    project.changes_nothing(0, "planned", "resize --size 16 --parameterize --plan-out plan.json");
    project.edits(&format!("resize --plan plan.json --template {TEMPLATE} --parameters-file dev.txt --write"));
    project.assert_deploys_everywhere();
}

#[cfg(unix)]
#[test]
fn the_wizard_offers_it() {
    let project = Project::new(&literal(), &BOTH);
    let mut terminal = crate::resize::terminal::Terminal::open(&project, "resize --stack dev --size 16");
    assert_mentions(&terminal.answer("new parameters", "y"), &["prod", "replace Server"]);
    terminal.confirm("y");
    assert_mentions(&terminal.exits(0), &["ServerXvdaVolumeSize becomes 16"]);
    project.assert_edited();
}

#[test]
#[ignore = "needs the AWS CLI"]
fn a_runbook_declares_and_passes_them() {
    let project = Project::new(&literal(), &BOTH);
    let baseline = project.baseline();
    project.run(&words(&format!("render --template {TEMPLATE} --size 16 --parameterize --out out"))).assert_exit(0);
    follow(&project, "dev", "sh", usize::MAX).assert_exit(0);
    baseline.assert_promises(&["Server"]);
    project.assert_edited();
    project.assert_mappings_true();
}
