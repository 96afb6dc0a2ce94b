//! Anyone who can update the stack can write its marker, and someone with more rights may run `recover` on it.

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};

use super::driver::in_parallel;
use super::judge::End;
use super::mishap::{Point, assert_says, killed_after};
use super::operator::Operator;
use super::random::{Dice, number};
use super::scenario::{ALLOW_ALL, PASSWORD, STACK, guarded, plain};
use crate::support::{MARKER, members, text};

const RECOVER: &str = "recover --stack orders-db";
const PREFIX: &str = "cfn-inplace:1:";

fn field(operator: &Operator, name: &str) -> String {
    text(&operator.sandbox.stack(STACK)["resources"][MARKER]["metadata"][name])
}

pub fn record(operator: &Operator) -> Value {
    let packed = STANDARD.decode(&field(operator, "CfnInplaceRecord")[PREFIX.len()..]).unwrap();
    let mut json = String::new();
    ZlibDecoder::new(packed.as_slice()).read_to_string(&mut json).unwrap();
    serde_json::from_str(&json).unwrap()
}

fn pack(bytes: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    format!("{PREFIX}{}", STANDARD.encode(encoder.finish().unwrap()))
}

/// Deploys the stack with another value in a field of the marker.
fn plant(operator: &Operator, name: &str, value: &str) {
    let template = operator.stored_template().replace(&field(operator, name), value);
    let deployed = operator.sandbox.try_deploy(STACK, &template, &[("Password", PASSWORD)], &[]);
    assert!(deployed.as_ref().err().is_none_or(|error| error.contains("No updates")), "{deployed:?}");
    operator.lose_state();
}

fn plant_record(operator: &Operator, record: &Value) {
    plant(operator, "CfnInplaceRecord", &pack(record.to_string().as_bytes()));
}

fn with_value(record: &Value, pointer: &str, value: Value) -> Value {
    let mut record = record.clone();
    *record.pointer_mut(pointer).unwrap() = value;
    record
}

#[test]
fn an_unreadable_or_oversized_record_is_refused() {
    killed_after(&plain(), Point::Release, |operator| {
        let whole = field(operator, "CfnInplaceRecord");
        let padded = " ".repeat(9 << 20) + &record(operator).to_string();
        let cases = [
            (whole[..whole.len() / 2].to_owned(), "damaged"),
            (whole.replace(PREFIX, "cfn-inplace:2:"), "needs a newer cfn-inplace"),
            (format!("{PREFIX}AAAA"), "damaged"),
            (pack(&[b'['; 100_000]), "damaged"),
            (pack(padded.as_bytes()), "damaged"),
        ];
        for (planted, reason) in cases {
            plant(operator, "CfnInplaceRecord", &planted);
            assert_says(&operator.expect_stop(RECOVER, 3, "bad_state"), &[reason, "docs/trouble.md"]);
            assert!(operator.expect_success("status --stack orders-db")["elsewhere"]["id"].is_string());
        }
        plant(operator, "CfnInplaceRecord", &whole);
        operator.expect_stop(RECOVER, 4, "foreign_deployment");
        operator.expect_end("resume --accept-deployment", End::Finished);
    });
}

#[test]
fn a_record_that_reaches_beyond_its_run_is_refused() {
    killed_after(&plain(), Point::Release, |operator| {
        let other = "Resources: {Other: {Type: 'AWS::EC2::Instance', Properties: {ImageId: ami-0123456789abcdef0}}}";
        operator.sandbox.deploy("other", other, &[]);
        let instance = operator.sandbox.physical_id("other", "Other");
        let volume = operator.sandbox.volume(&instance, "/dev/xvda")["id"].take();
        let role = json!({"op": "set", "path": ["Resources", "Role"], "value": {"Type": "AWS::IAM::Role"}});
        let true_record = record(operator);
        let cases = [
            ("/plan/stack/id", operator.sandbox.stack("other")["id"].take(), "another stack"),
            ("/plan/servers/0/instance_id", json!(instance), "not this stack's"),
            ("/plan/changes/0/instance_id", json!(instance), "not one of its instances"),
            ("/plan/changes/0/volume_id", volume, "not attached"),
            ("/plan/changes/0/to/size_gib", json!(10), "target is invalid"),
            ("/plan/recipe/released/0", json!("Archive"), "not one of its instances"),
            ("/plan/recipe/writes/0/edits/0", role, "places that this tool never does"),
            ("/original_digest", json!("0"), "has been edited"),
        ];
        for (pointer, value, reason) in cases {
            plant_record(operator, &with_value(&true_record, pointer, value));
            assert_says(&operator.expect_stop(RECOVER, 3, "bad_state"), &[reason]);
        }
    });
}

#[test]
fn a_record_cannot_rewrite_the_stack_policy() {
    killed_after(&guarded(), Point::Protect, |operator| {
        let policy = operator.sandbox.stack(STACK)["policy"].take();
        plant_record(operator, &with_value(&record(operator), "/plan/policy/body", ALLOW_ALL.into()));
        assert_says(&operator.expect_stop(RECOVER, 3, "bad_state"), &["policy"]);
        assert_eq!(operator.sandbox.stack(STACK)["policy"], policy);
    });
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, item)| pointers(item, format!("{at}/{key}"), all)),
        Value::Array(items) => (0..).zip(items).for_each(|(n, item)| pointers(item, format!("{at}/{n}"), all)),
        _ => {}
    }
    all.push(at);
}

/// Mostly keeps the type, so that the record still reads and the damage gets further.
fn mutate(record: &mut Value, dice: &mut Dice) {
    let mut all = Vec::new();
    pointers(record, String::new(), &mut all);
    let texts = Vec::from_iter(all.iter().filter_map(|at| record.pointer(at).filter(|it| it.is_string()).cloned()));
    let odd = ["", "../..", "\u{1b}[2J", "日本", "$(id)", "*", "Resources", MARKER].map(Value::from);
    let at = dice.pick(&all);
    let Some(value) = record.pointer_mut(at).filter(|_| !at.is_empty()) else { return };
    match value {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(_) => *value = json!(dice.pick(&[0, 1, 41, 65_537, u64::from(u32::MAX), u64::MAX])),
        Value::Array(items) if !items.is_empty() && dice.below(2) == 0 => items.push(dice.pick(items).clone()),
        Value::Array(items) if !items.is_empty() => drop(items.remove(dice.below(items.len()))),
        Value::Array(items) => items.push(dice.pick(&texts).clone()),
        Value::Object(map) => map.clear(),
        _ => *value = if dice.below(2) == 0 { dice.pick(&odd) } else { dice.pick(&texts) }.clone(),
    }
}

fn fuzz(default_count: u64) {
    let first = number("CFN_INPLACE_SEED", 0);
    let seeds = Vec::from_iter(first..first + number("CFN_INPLACE_MARKERS", default_count));
    let results = in_parallel(&seeds, |sandbox, seed| {
        let (dice, scenario) = (&mut Dice(*seed), plain());
        let operator = &Operator::new(sandbox, &scenario, &[]);
        operator.kill_after(*dice.pick(&Point::OPEN));
        let mut damaged = record(operator);
        (0..=dice.below(2)).for_each(|_| mutate(&mut damaged, dice));
        plant_record(operator, &damaged);
        operator.note(&format!("seed {seed}: {}", damaged["plan"]));
        let reply = operator.try_command(&format!("{RECOVER} --timeout 5")).unwrap();
        operator.judge.baseline.assert_instances_unharmed();
        operator.judge.baseline.assert_others_unchanged(&["Database"]);
        let root = operator.volume_id("/dev/xvda");
        for (id, volume) in members(&sandbox.state()["volumes"]).filter(|(id, _)| **id != root) {
            assert_eq!(volume["modifications"], json!([]), "{id}");
        }
        if reply["exit_code"] == 0 && reply["next_command"].is_null() {
            operator.judge.baseline.assert_nothing_left_behind();
        }
    });
    let failed = Vec::from_iter(seeds.iter().zip(results).filter(|(_, it)| it.is_none()).map(|(seed, _)| seed));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

#[test]
fn a_few_damaged_records_harm_nothing() {
    fuzz(6);
}

#[test]
#[ignore = "takes a minute"]
fn many_damaged_records_harm_nothing() {
    fuzz(100);
}
