//! Generated edits, each checked and then deployed. The sandbox shares no rule with `check`, and is the judge.

pub mod generate;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::generate::Case;
use super::findings;
use crate::faults::driver::in_parallel;
use crate::faults::random::number;
use crate::support::{Sandbox, members, text};

/// The types in the generated templates that hold data.
const STORES: [&str; 8] = [
    "EC2::Instance",
    "EC2::Volume",
    "RDS::DBInstance",
    "DynamoDB::Table",
    "S3::Bucket",
    "Logs::LogGroup",
    "SQS::Queue",
    "EFS::FileSystem",
];

/// What a deployment did, by logical id. Those are unique across the generated stacks.
#[derive(Debug, Default)]
pub struct Harm {
    pub failure: Option<String>,
    pub lost: BTreeSet<String>,
    pub restarted: BTreeSet<String>,
    pub detached: BTreeSet<String>,
    /// Every resource that came, went, or has other properties.
    pub changed: BTreeSet<String>,
}

pub fn resources(state: &Value) -> BTreeMap<&String, &Value> {
    let living = members(&state["stacks"]).filter(|(_, stack)| stack["status"] != "DELETE_COMPLETE");
    living.flat_map(|(_, stack)| members(&stack["resources"])).collect()
}

impl Harm {
    pub fn between(before: &Value, after: &Value, failure: Option<String>) -> Self {
        let (old, new) = (resources(before), resources(after));
        let mut harm = Self { failure, ..Self::default() };
        harm.changed.extend(new.keys().filter(|id| !old.contains_key(*id)).map(|id| id.to_string()));
        for (id, resource) in old {
            let (physical, now) = (text(&resource["physical_id"]), new.get(id).copied().unwrap_or(&Value::Null));
            let both = |section: &str, field: &str| [before, after].map(|state| &state[section][&physical][field]);
            let differs = |[before, after]: [&Value; 2]| before != after;
            let is_store = STORES.iter().any(|kind| resource["type"] == format!("AWS::{kind}"));
            let is_gone = now["physical_id"] != physical.as_str();
            for (set, happened) in [
                (&mut harm.lost, is_store && is_gone),
                (&mut harm.restarted, !is_gone && differs(both("instances", "stops"))),
                (&mut harm.detached, !is_gone && differs(both("volumes", "detachments"))),
                (&mut harm.changed, is_gone || now["properties"] != resource["properties"]),
            ] {
                set.extend(happened.then(|| id.clone()));
            }
        }
        harm
    }

    pub fn is_severe(&self) -> bool {
        self.failure.is_some() || !self.lost.is_empty() || !self.detached.is_empty()
    }
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Harmful,
    Harmless,
    FalseAlarm(String),
    Miss(String),
}

fn play(sandbox: &Sandbox, seed: &u64) -> Verdict {
    let case = Case::new(sandbox, *seed);
    let flags = case.flags();
    let flags = flags.iter().map(String::as_str);
    let outcome = sandbox.run(&Vec::from_iter(["check", "--stack", "web", "--json"].into_iter().chain(flags)));
    let before = sandbox.state();
    let failure = case.deploy(sandbox).err().filter(|reason| !reason.contains("No updates are to be performed"));
    let harm = Harm::between(&before, &sandbox.state(), failure);

    let (mut alarms, changes) = (findings(&outcome), outcome.json()["changes"].take());
    alarms.retain(|finding| finding["verdict"] != "differs" && finding["code"] != "ami_unpinned");
    let names = |id: &String| alarms.iter().any(|finding| finding["resource"] == json!(id));
    let is_error = |id: &String| alarms.iter().any(|it| it["resource"] == json!(id) && it["severity"] == "error");
    let is_counted = |id: &String| changes.as_array().unwrap().iter().any(|change| change["resource"] == json!(id));
    // A nested stack that goes is named in place of what is in it.
    let is_covered = |id: &String| case.is_in_child(id) && is_error(&"Child".to_owned());
    let is_complete = harm.lost.iter().all(|id| is_error(id) || is_covered(id))
        && harm.restarted.iter().all(names)
        && harm.changed.iter().all(|id| is_counted(id) || is_covered(id));
    let is_harmful = harm.is_severe() || !harm.restarted.is_empty();
    let story = || format!("seed {seed}: {:?}\n  {harm:?}\n  {}", case.story, Value::from(alarms.clone()));
    match () {
        () if harm.is_severe() && outcome.code != 3 || harm.failure.is_none() && !is_complete => Verdict::Miss(story()),
        () if !harm.is_severe() && outcome.code != 0 || !is_harmful && !alarms.is_empty() => {
            Verdict::FalseAlarm(story())
        }
        () if is_harmful => Verdict::Harmful,
        () => Verdict::Harmless,
    }
}

fn play_edits(default_count: u64) {
    let first = number("CFN_INPLACE_SEED", 0);
    let seeds = Vec::from_iter(first..first + number("CFN_INPLACE_EDITS", default_count));
    let verdicts =
        Vec::from_iter(in_parallel(&seeds, play).into_iter().map(|verdict| verdict.expect("a case panicked")));
    let (mut misses, mut false_alarms) = (0, 0);
    for verdict in &verdicts {
        match verdict {
            Verdict::Miss(story) => {
                eprintln!("MISS {story}");
                misses += 1;
            }
            Verdict::FalseAlarm(story) => {
                eprintln!("FALSE ALARM {story}");
                false_alarms += 1;
            }
            Verdict::Harmful | Verdict::Harmless => {}
        }
    }
    let count = |wanted: Verdict| verdicts.iter().filter(|verdict| **verdict == wanted).count();
    let (all, harmful, harmless) = (verdicts.len(), count(Verdict::Harmful), count(Verdict::Harmless));
    println!("{all} edits: {harmful} harmful, {harmless} harmless, {misses} missed, {false_alarms} false alarms");
    assert!(misses == 0 && false_alarms * 50 <= all);
    assert!(harmful * 5 >= all && harmless * 5 >= all, "the edits are one-sided");
}

#[test]
fn check_agrees_with_a_few_deployments() {
    play_edits(50);
}

#[test]
#[ignore = "takes a minute"]
fn check_agrees_with_many_deployments() {
    play_edits(400);
}
