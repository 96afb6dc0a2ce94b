//! What must hold of the four stages and their guards.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::looked_up::Lookup;
use super::plan::{OfflinePlan, modifiable};
use super::request::RenderRequest;
use crate::ebs::{Size, VolumeRequest};
use crate::inspect::MARKER;
use crate::plan::{DeviceChoice, MODIFY, Marker, Policy, StackPolicy, Stage};
use crate::template::tests::generate::{Aliases, Dice, RESOURCES};
use crate::template::{Edit, Scope, Template, apply_to_value, differences, path, references};

const OLD_SIZE: &str = "8";

/// A template whose instance `Web` has a size written in one of the usual ways, which `Probe` may share.
fn generated(seed: u64) -> Template {
    let mut dice = Dice::new(seed);
    let mut root = dice.template();
    let size = dice.pick(&[
        json!(8),
        json!("8"),
        json!({"Ref": "Size"}),
        json!({"Fn::Sub": "${Size}"}),
        json!({"Fn::If": ["Always", {"Ref": "Size"}, 4]}),
    ]);
    let mapping = json!({"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": size, "Encrypted": true}});
    let mappings = dice.pick(&[json!([mapping]), json!({"Fn::If": ["Always", [mapping], []]}), json!([])]);
    root["Parameters"] = json!({
        "Size": {"Type": "Number", "Default": 8, "MaxValue": 16},
        "Ami": {"Type": "AWS::SSM::Parameter::Value<String>"},
    });
    root["Resources"]["Web"] = json!({
        "Type": "AWS::EC2::Instance",
        "Properties": {"BlockDeviceMappings": mappings, "ImageId": {"Ref": "Ami"}, "UserData": dice.text()},
    });
    let shared = dice.pick(&[json!({"Ref": "Size"}), json!({"Fn::Sub": "${Ami} ${Web}"})]);
    root["Resources"]["Probe"] = json!({"Type": "Custom::Probe", "Properties": {"P": shared, "Q": dice.text()}});
    Template::parse(dice.write(&root, Aliases::Never).trim_start_matches('\u{feff}')).unwrap()
}

/// The stack, in which each value that only AWS knows is its own placeholder.
fn scope(size: &str) -> Scope {
    let mut scope = Scope::default();
    scope.parameters.insert("Size".into(), size.into());
    scope.parameters.insert("Ami".into(), Lookup::Resolved("Ami".into()).token());
    for id in RESOURCES.map(String::from) {
        scope.physical_ids.insert(id.clone(), Lookup::InstanceId(id.clone()).token());
        scope.attributes.insert((id.clone(), "Ip".into()), Lookup::Attribute(id, "Ip".into()).token());
    }
    scope
}

fn resolved(template: &Template, size: &str, id: &str) -> Option<Value> {
    scope(size).eval(template.value(), &template.value()["Resources"][id]["Properties"])
}

/// The plan that grows `Web`, an instance that is added to `root`.
fn grown_in(mut root: Value) -> (Template, OfflinePlan) {
    let mappings = json!([{"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 8}}]);
    root["Resources"]["Web"] =
        json!({"Type": "AWS::EC2::Instance", "Properties": {"ImageId": "ami-1", "BlockDeviceMappings": mappings}});
    let template = Template::parse(&root.to_string()).unwrap();
    let asked = VolumeRequest { size: Some(Size::Gib(20)), ..VolumeRequest::default() };
    let plan = OfflinePlan::new(&template, &RenderRequest { asked, ..RenderRequest::default() }).unwrap();
    (template, plan)
}

fn withholding(logical_id: &str, kind: &str) -> StackPolicy {
    StackPolicy { body: String::new(), lifted: Vec::new(), withheld: [(logical_id.into(), kind.into())].into() }
}

#[test]
fn a_guard_for_hundreds_of_resources_fits_and_denies_what_the_stacks_policy_withholds() {
    const TOPIC: &str = "AWS::SNS::Topic";
    let mut root = json!({"Resources": {"Spared": {"Type": TOPIC}}});
    for number in 0..300 {
        root["Resources"][format!("Topic{number:060}")] =
            json!({"Type": TOPIC, "Properties": {"DisplayName": {"Ref": "Web"}}});
    }
    let (template, mut plan) = grown_in(root);
    plan.policy = Some(withholding("Spared", TOPIC));
    let guard = plan.guard(template.value(), Stage::Protect);
    let may_modify = |id: &str| Policy::parse(Some(&guard)).allows(MODIFY, id, TOPIC);
    assert!(guard.len() < 1000 && may_modify(&format!("Topic{:060}", 7)) && !may_modify("Spared"));
}

#[test]
fn the_wildcard_for_what_sam_generates_matches_nothing_that_the_stacks_policy_withholds() {
    let job = json!({"Type": "AWS::Serverless::Function", "Properties": {"Description": {"Ref": "Web"}}});
    let (template, plan) = grown_in(json!({"Transform": "AWS::Serverless-2016-10-31", "Resources": {"Job": job}}));
    for (withheld, expected) in [("Other", &["Job*", "Web"][..]), ("JobRole", &["Job", "Web"]), ("Job", &["Web"])] {
        let policy = withholding(withheld, "AWS::IAM::Role");
        let found = modifiable(&template, &plan.stage_edits, &plan.affected, Some(&policy));
        assert_eq!(Vec::from_iter(found), expected, "{withheld}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_stages_change_nothing_but_the_size(seed: u64) {
        let original = generated(seed);
        let asked = VolumeRequest { size: Some(Size::Gib(20)), ..VolumeRequest::default() };
        let devices = vec![DeviceChoice { name: "xvda".into(), size: None }];
        let request = RenderRequest { resources: vec!["Web".into()], devices, asked, ..RenderRequest::default() };
        let stage_edits = OfflinePlan::new(&original, &request).unwrap().stage_edits;
        let outcome = stage_edits.intended();
        let marker = Marker::without_record("run", "test");
        let stages = Stage::DEPLOYED.map(|stage| stage_edits.render(&original, stage, &outcome, &marker).unwrap());

        for (stage, template) in Stage::DEPLOYED.into_iter().zip(&stages) {
            let values = stage_edits.parameter_values(stage, &outcome);
            let size = values.get("Size").map_or(OLD_SIZE, String::as_str);
            for (id, _) in original.resources().filter(|(id, _)| *id != "Web") {
                let before = resolved(&original, OLD_SIZE, id);
                prop_assert_eq!(resolved(template, size, id), before, "{} in {:?}", id, stage);
            }
            if matches!(stage, Stage::Import | Stage::Restore) {
                let mappings = resolved(template, size, "Web").unwrap()["BlockDeviceMappings"].take();
                prop_assert!(differences(&mappings[0]["Ebs"]["VolumeSize"], &json!(20)).is_empty());
            }
        }
        let [protect, release, import, restore] = &stages;
        prop_assert_eq!(resolved(protect, OLD_SIZE, "Web"), resolved(&original, OLD_SIZE, "Web"));
        prop_assert!(references(release.value()).iter().all(|found| found.target != "Web"));
        let removal = [Edit::Remove { path: path!["Resources", "Web"] }];
        prop_assert_eq!(&apply_to_value(import.value(), &removal).unwrap(), release.value());
        prop_assert!(!restore.text().contains(MARKER) && !restore.text().contains("PLACEHOLDER"));
        let undone = stage_edits.render(&original, Stage::Restore, &stage_edits.untouched(), &marker).unwrap();
        prop_assert_eq!(undone.text(), original.text());
    }
}
