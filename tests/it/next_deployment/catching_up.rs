//! `sync --write`: files that are behind their stack get the edits that the runs would have made.

use serde_json::json;

use super::{ENV, Project, TEMPLATE};
use crate::resize::fixtures::{AMI, AMI_PARAMETER, SERVER, by_parameter, by_ssm, holder, sized};
use crate::resize::scene::{Scene, after, assert_mentions, before, each, words};
use crate::support::{Sandbox, text};

const SYNC: &str = "sync --template web.yaml --write";

/// Runs `lines` on a machine that is then lost, and leaves the old source in the working directory.
fn behind_after(scene: Scene, lines: &[&str]) -> Scene {
    for line in lines {
        scene.done(line);
        scene.settle();
    }
    std::fs::remove_dir_all(scene.home().join("state")).unwrap();
    scene.save(TEMPLATE, before(&scene.fixture));
    scene
}

#[test]
fn it_makes_the_edits_that_the_runs_would_have_made_and_touches_no_stack() {
    let rows = "Mappings:\n  Disk: {web: {GiB: <<8|16>>}, other: {GiB: 8}}\n".to_owned();
    let cases = [
        ("a literal", SERVER.to_owned(), vec!["resize --size 16"]),
        ("two runs", SERVER.to_owned(), vec!["resize --size 12", "resize --size 16"]),
        ("a Default", by_parameter("{Type: Number, Default: <<8|16>>, MaxValue: <<10|16>>}"), vec!["resize --size 16"]),
        ("a row", rows + &sized("!FindInMap [Disk, !Ref AWS::StackName, GiB]"), vec!["resize --size 16"]),
        ("a new key", sized("8") + "<<|            VolumeType: gp2\n>>", vec!["resize --type gp2"]),
    ];
    each(cases.map(|(name, fixture, lines)| (name, (fixture, lines))), |_, (fixture, lines)| {
        let scene = behind_after(Scene::new(&fixture), &lines);
        scene.changes_nothing(0, "planned", &format!("{SYNC} --dry-run"));
        scene.changes_nothing(0, "done", SYNC);
        assert_eq!(scene.file(TEMPLATE), after(&fixture));
        scene.changes_nothing(0, "nothing_to_do", SYNC);
    });
}

#[test]
fn edits_that_wait_to_be_deployed_stay() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 16"]);
    let with_edits = |source: String| source.replace("t3.micro", "t3.large") + &holder("Note", "new");
    scene.save(TEMPLATE, with_edits(before(SERVER)));
    scene.changes_nothing(0, "done", SYNC);
    assert_eq!(scene.file(TEMPLATE), with_edits(after(SERVER)));
}

#[test]
fn a_file_that_would_replace_the_instance_is_never_nothing_to_do() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 16"]);
    scene.changes_nothing(0, "done", "resize --size 16 --template web.yaml --write");
    assert_eq!(scene.file(TEMPLATE), after(SERVER));

    scene.save(TEMPLATE, after(SERVER).replace("VolumeSize: 16", "VolumeSize: 30"));
    scene.refuses(SYNC, "other_differences", &["Server", "cfn-inplace check"]);
}

#[test]
fn a_later_run_takes_a_file_that_is_behind() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 12"]);
    scene.done("resize --size 16 --template web.yaml --write");
    assert_eq!(scene.file(TEMPLATE), after(SERVER));
}

#[test]
fn the_report_and_the_status_end_with_a_command_that_writes() {
    let scene = Scene::new(SERVER);
    scene.save(TEMPLATE, before(SERVER));
    let report = scene.done("resize --size 16 --template web.yaml");
    let command = text(&report["write_command"]);
    let status = scene.run(&["status", &text(&report["run"]["id"])]).assert_exit(0).stdout;
    assert_mentions(&status, &["+            VolumeSize: 16", &command]);

    scene.run(&words(&command)[1..]).assert_exit(0);
    assert_eq!(scene.file(TEMPLATE), after(SERVER));
}

#[test]
fn the_command_for_a_saved_plan_keeps_the_file_flags() {
    let scene = Scene::new(SERVER);
    scene.save(TEMPLATE, before(SERVER));
    let line = "resize --stack web --size 16 --template web.yaml --write --plan-out plan.json";
    let said = scene.run(&words(line)).assert_exit(0).stderr;
    let (_, command) = said.split_once("To run this plan: cfn-inplace").unwrap();
    scene.run(&words(&format!("{command} --yes"))).assert_exit(0);
    assert_eq!(scene.file(TEMPLATE), after(SERVER));
}

#[test]
fn a_value_goes_into_this_stacks_file_and_into_no_other() {
    let fixture = format!("{ENV}  Size: {{Type: Number}}\n{}", sized("!Ref Size"));
    let mut project = Project::new(&fixture, &[("prod", "Size=8\n"), ("dev", "Size=8\n")]);
    project.done("resize --size 16");

    project.refuses(&format!("{SYNC} --parameters-file dev.txt"), "bad_file", &["dev"]);
    project.change("prod", "sync").assert_exit(0);
    assert_eq!(project.file("prod.txt"), "Env=prod\nSize=16\n");
    project.assert_deploys_everywhere();
}

#[test]
fn shared_text_needs_parameterize_here_too() {
    let mut project = Project::new(&format!("{ENV}{SERVER}"), &[("prod", ""), ("dev", "")]);
    project.done("resize --size 16");

    project.refuses(SYNC, "shared_template", &["dev", "--parameterize"]);
    project.change("prod", "sync --parameterize").assert_exit(0);
    project.assert_deploys_everywhere();
    assert_eq!([project.root_size("prod"), project.root_size("dev")], [16, 8]);
}

#[test]
fn a_stack_that_is_behind_its_volume_is_caught_up_together_with_the_file() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 12"]);
    scene.modify_by_hand(&[("Size", "16")]);
    scene.edits(SYNC);
    assert_eq!(scene.file(TEMPLATE), after(SERVER));
}

#[test]
fn a_source_whose_ami_deploy_has_held_is_still_the_source() {
    let sandbox = Sandbox::empty();
    sandbox.publish(AMI_PARAMETER, AMI);
    let scene = Scene::with(sandbox, &by_ssm("!Ref Ami"), &[], &[]);
    let baseline = scene.baseline();
    scene.publish(AMI_PARAMETER, "ami-0ccccccccccccccc3");
    scene.save(TEMPLATE, before(&scene.fixture) + &holder("Note", "new"));
    scene.run(&words("deploy --stack web --template web.yaml")).assert_exit(0);

    scene.done("resize --size 16 --template web.yaml --write");
    scene.deploy("web", &scene.file(TEMPLATE).replace("Value: new", "Value: newer"), &[]);
    baseline.assert_instances_unharmed();
}

#[test]
fn a_template_of_another_stack_is_left_alone() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 16"]);
    scene.save(TEMPLATE, before(SERVER).replace("Server", "Mail"));
    assert_eq!(scene.changes_nothing(3, "refused", SYNC)["error"]["code"], json!("template_mismatch"));
}

#[test]
fn a_value_that_the_stack_never_had_is_another_stacks() {
    let scene = Scene::with(Sandbox::empty(), &by_parameter("{Type: Number}"), &[("Size", "8")], &[]);
    scene.save("dev.txt", "Size=5\n");
    scene.refuses("resize --size 16 --parameters-file dev.txt --write", "bad_file", &["dev.txt"]);
    scene.done("resize --size 16");
    scene.refuses("sync --parameters-file dev.txt --write", "bad_file", &["dev.txt"]);
}

#[test]
fn a_pending_return_to_a_value_that_no_run_changed_stays() {
    let scene = behind_after(Scene::new(SERVER), &["resize --size 16"]);
    scene.deploy("web", &after(SERVER).replace("t3.micro", "t3.large"), &[]);
    scene.save(TEMPLATE, after(SERVER));
    scene.changes_nothing(0, "nothing_to_do", SYNC);
}

#[test]
fn a_parameter_that_two_instances_shared_is_caught_up_with_and_without_its_file() {
    let fixture = by_parameter("{Type: Number}") + &crate::resize::fixtures::worker("!Ref Size");
    for flags in ["--parameters-file prod.txt", ""] {
        let scene = Scene::with(Sandbox::empty(), &fixture, &[("Size", "8")], &[]).targeting(&["Server", "Worker"]);
        let scene = behind_after(scene, &["resize --resource Server --size 16", "resize --resource Worker --size 20"]);
        scene.save("prod.txt", "Size=8\n");
        scene.changes_nothing(0, "done", &format!("{SYNC} {flags}"));

        let baseline = scene.baseline();
        let size = if flags.is_empty() { "20".to_owned() } else { scene.file("prod.txt").trim().replace("Size=", "") };
        scene.deploy("web", &(scene.file(TEMPLATE) + &holder("Note", "new")), &[("Size", &size)]);
        baseline.assert_instances_unharmed();
    }
}

#[test]
fn an_edit_that_would_restart_another_stacks_instance_is_not_written() {
    let mut project = Project::new(&format!("{ENV}{SERVER}"), &[("prod", ""), ("dev", "")]);
    project.control("drift", json!({"id": project.id("Server"), "instance_type": "t3.large"}));

    project.refuses(SYNC, "shared_template", &["would restart an instance", "dev", "--parameterize"]);
    project.change("prod", "sync --parameterize").assert_exit(0);
    project.assert_deploys_everywhere();
}

#[test]
fn the_advised_command_gives_an_edit_that_would_harm_another_stack_its_own_parameter() {
    let project = Project::new(&format!("{ENV}{SERVER}"), &[("prod", ""), ("dev", "")]);
    let command = text(&project.done("resize --size 16 --template web.yaml")["write_command"]);
    project.run(&words(&command.replace("PARAMETERS_FILE", "prod.txt"))[1..]).assert_exit(0);
    project.assert_deploys_everywhere();
}
