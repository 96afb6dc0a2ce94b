//! The evaluator against the sandbox's, which was written apart from it.

use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Map, Value, json};

use super::Survey;
use crate::aws::Aws;
use crate::clock::Clock;
use crate::sandbox::{self, Options, Timing};

fn any_of(values: Value) -> impl Strategy<Value = Value> {
    prop::sample::select(values.as_array().unwrap().clone())
}

/// Expressions that give a string, and that a condition may hold.
fn early_text() -> impl Strategy<Value = Value> {
    any_of(json!([
        "prod", "", "a,b", "7", 7, true,
        { "Ref": "Stage" }, { "Ref": "Count" }, { "Ref": "Empty" }, { "Ref": "AWS::Region" },
        { "Fn::FindInMap": ["Sizes", { "Ref": "Stage" }, "Root"] },
    ]))
}

fn condition() -> impl Strategy<Value = Value> {
    let equals = (early_text(), early_text()).prop_map(|(a, b)| json!({ "Fn::Equals": [a, b] }));
    equals.prop_recursive(2, 6, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|a| json!({ "Fn::Not": [a] })),
            (any_of(json!(["Fn::And", "Fn::Or"])), inner.clone(), inner)
                .prop_map(|(name, a, b)| json!({ name.as_str().unwrap(): [a, b] })),
        ]
    })
}

fn text() -> impl Strategy<Value = Value> {
    let late = any_of(json!([
        { "Ref": "Handle" }, { "Ref": "AWS::StackName" }, { "Ref": "AWS::URLSuffix" },
        { "Fn::Sub": "${Stage}-${!Stage}-${AWS::AccountId}" },
        { "Fn::Select": [2, { "Fn::Cidr": ["10.0.0.0/16", 4, 8] }] },
    ]));
    prop_oneof![early_text(), late].prop_recursive(3, 24, 3, |text| {
        let name = || any_of(json!(["C0", "C1", "C2"]));
        let optional = (name(), text.clone()).prop_map(|(c, a)| json!({ "Fn::If": [c, a, { "Ref": "AWS::NoValue" }] }));
        let list = prop_oneof![
            (optional, text.clone(), text.clone()).prop_map(|(a, b, c)| json!([b, a, c])),
            text.clone().prop_map(|a| json!({ "Fn::Split": [",", { "Fn::Join": [",", [a, "z"]] }] })),
            any_of(json!([{ "Ref": "Names" }, { "Fn::FindInMap": ["Sizes", "prod", "Disks"] }])),
        ]
        .boxed();
        prop_oneof![
            (name(), text.clone(), text.clone()).prop_map(|(c, a, b)| json!({ "Fn::If": [c, a, b] })),
            (any_of(json!(["", "-"])), list.clone()).prop_map(|(by, list)| json!({ "Fn::Join": [by, list] })),
            (0..2, list).prop_map(|(index, list)| json!({ "Fn::Select": [index, list] })),
            text.clone().prop_map(|a| json!({ "Fn::Sub": ["<${Stage}|${Count}>", { "Stage": a }] })),
            text.prop_map(|a| json!({ "Fn::Base64": a })),
        ]
    })
}

fn template() -> impl Strategy<Value = Value> {
    ([condition(), condition(), condition()], prop::collection::vec(text(), 50)).prop_map(|([c0, c1, c2], values)| {
        let output = |(n, value)| (format!("O{n}"), json!({ "Value": { "Fn::Join": ["", ["=", value]] } }));
        json!({
            "Parameters": {
                "Stage": { "Type": "String", "Default": "prod" },
                "Empty": { "Type": "String", "Default": "" },
                "Count": { "Type": "Number", "Default": 7 },
                "Names": { "Type": "CommaDelimitedList", "Default": "a, b ,c" },
            },
            "Mappings": { "Sizes": { "prod": { "Root": 7, "Disks": ["x", "y"] }, "dev": { "Root": 8 } } },
            "Conditions": { "C0": c0, "C1": c1, "C2": c2 },
            "Resources": { "Handle": { "Type": "AWS::CloudFormation::WaitConditionHandle" } },
            "Outputs": Map::from_iter(values.into_iter().enumerate().map(output)),
        })
    })
}

#[tokio::test]
async fn generated_expressions_have_the_values_that_the_sandbox_deploys() {
    let running = sandbox::start(Options { port: 0, demo: false, timing: Timing::instant() }).await.unwrap();
    let aws = Aws::isolated(&running.endpoint(), sandbox::REGION, Clock::new(Duration::from_secs(60)));
    let mut runner = TestRunner::deterministic();
    for number in 0..20 {
        let root = template().new_tree(&mut runner).unwrap().current();
        let id = aws.create_scratch_stack(&format!("stack{number}"), &root.to_string()).await.unwrap();
        let mut survey = Survey::read(&aws, &id).await.unwrap();
        while survey.stack.status.ends_with("IN_PROGRESS") {
            survey = Survey::read(&aws, &id).await.unwrap();
        }
        assert_eq!(survey.stack.status, "CREATE_COMPLETE");
        let scope = survey.scope(&root);
        for (name, output) in root["Outputs"].as_object().unwrap() {
            let deployed = Some(&survey.stack.outputs[name]);
            assert_eq!(scope.text(&root, &output["Value"]).as_ref(), deployed, "{output} under {}", root["Conditions"]);
        }
    }
}
