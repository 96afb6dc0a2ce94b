//! Each value goes in the narrowest place that gives it.

use serde_json::json;

use super::{ENV, Project, TEMPLATE, impacts};
use crate::resize::fixtures::{SERVER, by_parameter, sized, worker};
use crate::resize::scene::{ROOT, Scene, after, before, each, words};

const LOOKUP: &str = "!FindInMap [Envs, !Ref Env, Root]";

fn looked_up() -> Vec<(&'static str, String)> {
    let shared = |mappings: &str, lookup: &str| {
        format!("{ENV}Mappings:\n{mappings}{}{}", sized(lookup), worker(&before(lookup)))
    };
    vec![
        (
            "its own row",
            format!("{ENV}Mappings:\n  Envs:\n    dev: {{Root: <<8|16>>}}\n    prod: {{Root: 50}}\n{}", sized(LOOKUP)),
        ),
        (
            "an entry that a neighbour reads",
            shared(
                "  Envs:\n    dev: {Root: 8<<|, ServerXvdaVolumeSize: 16>>}\n    prod: {Root: 50<<|, ServerXvdaVolumeSize: 50>>}\n",
                "!FindInMap [Envs, !Ref Env, <<Root|ServerXvdaVolumeSize>>]",
            ),
        ),
        (
            "the same, with the environment as the second key",
            shared(
                "  Sizes:\n    Root:\n      dev: 8\n      prod: 50\n<<|    ServerXvdaVolumeSize:\n      dev: 16\n      prod: 50\n>>",
                "!FindInMap [Sizes, <<Root|ServerXvdaVolumeSize>>, !Ref Env]",
            ),
        ),
        (
            "the same, with a map for each environment",
            shared(
                "  dev:\n    Disk: {Root: 8<<|, ServerXvdaVolumeSize: 16>>}\n  prod:\n    Disk: {Root: 50<<|, ServerXvdaVolumeSize: 50>>}\n",
                "!FindInMap [!Ref Env, Disk, <<Root|ServerXvdaVolumeSize>>]",
            ),
        ),
    ]
}

#[test]
fn a_lookup_changes_in_this_stacks_row_alone() {
    each(looked_up(), |_, fixture| {
        let mut project = Project::new(&fixture, &[("dev", ""), ("prod", "")]);
        let report = project.change("dev", "resize --resource Server --size 16").assert_exit(0).json();
        assert_eq!((project.file(TEMPLATE), project.stored()), (after(&fixture), after(&fixture)));
        assert_eq!(impacts(&report["edits"]), json!({"prod": "unchanged"}));
        project.assert_deploys_everywhere();
    });
}

#[test]
fn render_makes_the_same_edit_and_asks_which_row() {
    each(looked_up(), |_, fixture| {
        let project = Project::new(&fixture, &[("dev", "")]);
        let render = |flags: &str| {
            project.run(&words(&format!("render --template {TEMPLATE} --resource Server --size 16 --out out {flags}")))
        };
        assert!(render("").assert_exit(2).stderr.contains("`--parameter Env=VALUE`"));
        render("--parameters-file dev.txt").assert_exit(0);
        assert_eq!(project.file("out/restore.yaml"), after(&fixture));
    });
}

#[test]
fn an_abort_takes_a_new_entry_out_again_and_recover_finishes_with_it() {
    let fixture = looked_up().swap_remove(1).1;
    for (line, expected) in [("abort", before(&fixture)), ("recover --state-dir elsewhere", after(&fixture))] {
        let scene = Scene::with(crate::support::Sandbox::empty(), &fixture, &[("Env", "dev")], &[]);
        let baseline = scene.baseline();
        scene.kill_after("release", "resize --stack web --resource Server --size 16 --yes");
        scene.run(&words(&format!("{line} --stack web --yes"))).assert_exit(0);
        assert_eq!(scene.stored(), expected);
        baseline.assert_promises(&["Server"]);
    }
}

fn with_default() -> String {
    by_parameter("{Type: Number, Default: 8}").replace("Parameters:\n", ENV)
}

#[test]
fn a_parameter_goes_into_the_file_and_its_default_stays() {
    for values in ["Size=12\n", ""] {
        let mut project = Project::new(&with_default(), &[("dev", ""), ("prod", values)]);
        project.change("prod", "resize --size 16").assert_exit(0);
        assert_eq!((project.file(TEMPLATE), project.file("prod.txt")), (with_default(), "Env=prod\nSize=16\n".into()));
        project.assert_deploys_everywhere();
    }
}

#[test]
fn a_default_changes_only_if_this_stack_alone_takes_it() {
    for (dev, prod, default) in [("", "Size=12\n", "16"), ("", "", "8"), ("Size=10\n", "Size=12\n", "8")] {
        let project = Project::new(&with_default(), &[("dev", dev), ("prod", prod)]);
        project.done(&format!("resize --size 16 --template {TEMPLATE} --write"));
        assert_eq!(project.file(TEMPLATE), with_default().replace("Default: 8", &format!("Default: {default}")));
    }
}

#[test]
fn type_and_performance_go_where_the_size_does() {
    let fixture = format!(
        "{ENV}  Iops: {{Type: Number, Default: 0}}\nConditions:\n  HasIops: !Not [!Equals [!Ref Iops, 0]]\n\
         Mappings:\n  Envs:\n    dev: {{Type: <<gp2|gp3>>}}\n    prod: {{Type: gp2}}\n{}            \
         VolumeType: !FindInMap [Envs, !Ref Env, Type]\n            Iops: !If [HasIops, !Ref Iops, !Ref AWS::NoValue]\n",
        sized("8")
    );
    let mut project = Project::new(&fixture, &[("dev", ""), ("prod", "")]);
    for iops in [3500, 4000] {
        project.change("dev", &format!("resize --type gp3 --iops {iops}")).assert_exit(0);
        assert_eq!(
            (project.file(TEMPLATE), project.file("dev.txt")),
            (after(&fixture), format!("Env=dev\nIops={iops}\n"))
        );
        project.assert_deploys_everywhere();
    }
}

#[test]
fn the_name_of_an_environment_never_takes_a_size() {
    let fixture = format!("{ENV}Conditions:\n  IsDev: !Equals [!Ref Env, dev]\n{}", sized("!If [IsDev, <<8|16>>, 16]"));
    let mut project = Project::new(&fixture, &[("dev", "")]);
    project.change("dev", "resize --size 16").assert_exit(0);
    assert_eq!((project.file(TEMPLATE), project.file("dev.txt")), (after(&fixture), "Env=dev\n".into()));
}

#[test]
fn performance_that_the_type_has_by_default_is_not_written() {
    for (flags, written) in [("", ""), ("--throughput 250", "            Throughput: 250\n")] {
        let scene = Scene::new(&format!("{SERVER}            VolumeType: <<gp2\n|gp3\n{written}>>"));
        scene.grows(&format!("--type gp3 {flags}"));
        assert_eq!(scene.disk(ROOT)["iops"], 3000);
    }
}
