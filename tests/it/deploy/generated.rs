//! The generated edits of `check`'s differential test, through `deploy`.

use std::collections::BTreeSet;

use regex::Regex;

use super::*;
use crate::check::differential::generate::Case;
use crate::check::differential::{Harm, resources};
use crate::faults::driver::in_parallel;
use crate::faults::random::number;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Ordinary,
    InPlace,
    /// Deployed once the flags of the refusal's hint were added.
    Named,
    Refused,
    RolledBack,
}

/// The last part of each name that follows `flag`.
fn named(flags: &str, flag: &str) -> BTreeSet<String> {
    let names = Regex::new(&format!(r"{flag} (?:\w+/)?([\w-]+)")).unwrap();
    names.captures_iter(flags).map(|found| found[1].to_owned()).collect()
}

fn play(sandbox: &Sandbox, seed: &u64) -> End {
    let case = Case::new(sandbox, *seed);
    let line = format!("deploy --stack-name web --json {}", case.packaged(sandbox).join(" "));
    let before = sandbox.state();
    let mut outcome = sandbox.run(&arguments(&line));
    let mut flags = String::new();
    if outcome.json()["error"]["code"] == "not_allowed" && outcome.code == 3 {
        assert_eq!(sandbox.state()["stacks"], before["stacks"], "seed {seed}");
        let hints = outcome.json()["error"]["hints"].take();
        flags = text(hints.as_array().unwrap().last().unwrap()).split('`').nth(1).unwrap().to_owned();
        outcome = sandbox.run(&arguments(&format!("{line} {flags}")));
    }
    let (after, reply) = (sandbox.state(), outcome.json());
    let harm = Harm::between(&before, &after, None);
    let story = format!("seed {seed}: {:?} {flags}\n{harm:?}\n{}", case.story, outcome.stderr);

    let (replaceable, restartable) = (named(&flags, "--allow-replacement"), named(&flags, "--allow-restart"));
    let may_go = |id: &String| replaceable.contains(id) || case.is_in_child(id) && replaceable.contains("Child");
    assert!(harm.lost.iter().all(may_go), "{story}");
    assert!(harm.restarted.iter().all(|id| restartable.contains(id) || may_go(id)), "{story}");
    let may_be_detached = |id: &String| {
        let holders: &[&str] = if id == "Listed" { &["Web"] } else { &["Client", "Link"] };
        holders.iter().any(|holder| replaceable.contains(*holder))
            || replaceable.contains(&text(&resources(&before)[id]["physical_id"]))
    };
    assert!(harm.detached.iter().all(may_be_detached), "{story}");
    assert_eq!(after["change_sets"], json!([]), "{story}");
    match outcome.code {
        3 => {
            assert_eq!(after["stacks"], before["stacks"], "{story}");
            println!("refused, seed {seed}: {}", reply["error"]);
            return End::Refused;
        }
        // Where AWS may refuse a replacement, the sandbox does.
        1 if !replaceable.is_empty() && reply["error"]["code"] == "rolled_back" => return End::RolledBack,
        code => assert_eq!(code, 0, "{story}"),
    }
    assert_is_as_the_templates_say(&case, &after, &story);
    let plans = reply["deployments"][0]["plans"].as_array().unwrap();
    match () {
        () if !flags.is_empty() => End::Named,
        () if plans.iter().any(|plan| plan["changes"] != json!([])) => End::InPlace,
        () => {
            let count = |state: &Value| state["stacks"]["web"]["history"].as_array().unwrap().len();
            assert_eq!(count(&after), count(&before) + 1, "{story}");
            End::Ordinary
        }
    }
}

/// The stacks have the templates' resources, but for a held AMI, and each mapped volume is as its mapping says.
fn assert_is_as_the_templates_say(case: &Case, state: &Value, story: &str) {
    let comparable = |template: &Value, stack: &Value| {
        // A nested stack stores no template that only writes its size differently.
        let size = stack["parameters"]["DiskSize"]["value"].as_str().unwrap_or_default();
        let written = template["Resources"]
            .to_string()
            .replace(r#""VolumeSize":{"Ref":"DiskSize"}"#, &format!(r#""VolumeSize":{size}"#));
        let mut resources: Value = serde_json::from_str(&written).unwrap();
        for (id, property) in [("Web", "ImageId"), ("Child", "TemplateURL")] {
            resources.pointer_mut(&format!("/{id}/Properties")).map(|it| it.as_object_mut().unwrap().remove(property));
        }
        resources
    };
    for (_, stack) in members(&state["stacks"]).filter(|(_, stack)| stack["status"] != "DELETE_COMPLETE") {
        let (stored, [parent, child]) = (serde_json::from_str(&text(&stack["template"])).unwrap(), case.templates());
        let given = if stack["parent"].is_null() { parent } else { child };
        assert_eq!(comparable(&stored, stack), comparable(given, stack), "{story}");
    }
    for (_, instance) in resources(state).into_iter().filter(|(_, it)| it["type"] == "AWS::EC2::Instance") {
        for mapping in instance["properties"]["BlockDeviceMappings"].as_array().unwrap() {
            let is_there =
                |it: &Value| it["instance"] == instance["physical_id"] && it["device"] == mapping["DeviceName"];
            let (_, volume) =
                members(&state["volumes"]).find(|(_, volume)| is_there(&volume["attachment"])).expect(story);
            let ebs = &mapping["Ebs"];
            assert_eq!(ebs["VolumeSize"], volume["size"].to_string(), "{story}");
            assert!(ebs["VolumeType"].is_null() || ebs["VolumeType"] == volume["volume_type"], "{story}");
            assert_eq!(volume["attachment"]["delete_on_termination"], ebs["DeleteOnTermination"] != "false", "{story}");
        }
    }
}

fn play_edits(default_count: u64) {
    let first = number("CFN_INPLACE_SEED", 0);
    let seeds = Vec::from_iter(first..first + number("CFN_INPLACE_EDITS", default_count));
    let ends = Vec::from_iter(in_parallel(&seeds, play).into_iter().map(|end| end.expect("a case failed")));
    let [ordinary, in_place, named, refused, rolled_back] =
        [End::Ordinary, End::InPlace, End::Named, End::Refused, End::RolledBack]
            .map(|end| ends.iter().filter(|it| **it == end).count());
    println!(
        "{ordinary} ordinary, {in_place} in place, {named} with flags, {refused} refused, {rolled_back} rolled back"
    );
    assert!([ordinary, in_place, named].iter().all(|count| count * 24 >= ends.len()), "the edits are one-sided");
}

#[test]
fn a_few_edits_harm_only_what_is_named() {
    play_edits(24);
}

#[test]
#[ignore = "takes a minute"]
fn many_edits_harm_only_what_is_named() {
    play_edits(200);
}
