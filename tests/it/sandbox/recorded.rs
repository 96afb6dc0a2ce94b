//! The sandbox beside updates that others recorded on AWS: the same previews, and the same fate for each resource.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::resize::scene::each;
use crate::support::{Answer, Sandbox, members, text};

/// What is compared of a row and of a detail. Ids and property values differ from one account to the next.
const ROW: [&str; 4] = ["LogicalResourceId", "ResourceType", "Action", "PolicyAction"];
const TARGET: [&str; 4] = ["Attribute", "Name", "RequiresRecreation", "AttributeChangeType"];
const DETAIL: [&str; 3] = ["Evaluation", "ChangeSource", "CausingEntity"];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    fields: Vec<String>,
    /// Not of an addition, which AWS called a replacement in the recordings of April 2025, and not in later ones.
    replacement: Option<String>,
    scope: Vec<String>,
    /// Sorted, since AWS gives them in no fixed order.
    details: Vec<Vec<String>>,
}

impl Row {
    fn recorded(row: &Value) -> Self {
        let detail = |detail: &Value| [json_fields(&detail["Target"], &TARGET), json_fields(detail, &DETAIL)].concat();
        Self {
            fields: json_fields(row, &ROW),
            replacement: if row["Action"] == "Add" { None } else { row.get("Replacement").map(text) },
            scope: row["Scope"].as_array().unwrap().iter().map(text).collect(),
            details: sorted(row["Details"].as_array().unwrap().iter().map(detail)),
        }
    }

    fn simulated(row: &Answer) -> Self {
        let details = elements(row, "Details").into_iter().flat_map(|list| elements(&list, "member"));
        Self {
            fields: xml_fields(row, &ROW),
            replacement: if row.get("Action") == "Add" { None } else { row.all("Replacement").pop() },
            scope: elements(row, "Scope").iter().flat_map(|list| list.all("member")).collect(),
            details: sorted(
                details.map(|detail| [xml_fields(&detail, &TARGET), xml_fields(&detail, &DETAIL)].concat()),
            ),
        }
    }
}

fn json_fields(object: &Value, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| object[name].as_str().unwrap_or_default().into()).collect()
}

fn xml_fields(element: &Answer, names: &[&str]) -> Vec<String> {
    names.iter().map(|name| element.all(name).concat()).collect()
}

fn elements(parent: &Answer, name: &str) -> Vec<Answer> {
    parent.all(name).into_iter().map(|body| Answer { status: parent.status, body }).collect()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn simulated_rows(sandbox: &Sandbox, change_set: &str, with_values: &str) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut token: Option<String> = None;
    loop {
        let mut arguments = vec![("ChangeSetName", change_set), ("IncludePropertyValues", with_values)];
        arguments.extend(token.as_deref().map(|token| ("NextToken", token)));
        let page = sandbox.cfn("DescribeChangeSet", &arguments).ok();
        rows.extend(elements(&page, "ResourceChange").iter().map(Row::simulated));
        token = page.all("NextToken").pop();
        if token.is_none() {
            return sorted(rows);
        }
    }
}

/// What an update did to a resource, in the recordings' words.
fn fate(name: &str, before: &Value, after: &Value) -> &'static str {
    let events =
        |stack: &Value| stack["events"].as_array().unwrap().iter().filter(|it| it["logical_id"] == name).count();
    match (before["resources"].get(name), after["resources"].get(name)) {
        (None, Some(_)) => "added",
        (Some(_), None) => "removed",
        (Some(old), Some(new)) if old["physical_id"] != new["physical_id"] => "replaced",
        _ if events(after) > events(before) => "updated",
        _ => "untouched",
    }
}

fn parameters(values: &Value) -> Vec<(&str, &str)> {
    members(values).map(|(name, value)| (name.as_str(), value.as_str().unwrap())).collect()
}

fn put_in_ssm(sandbox: &Sandbox, values: &Value) {
    for (name, value) in members(values) {
        sandbox.control("parameter", json!({"name": name, "value": value}));
    }
}

fn replay(sandbox: &Sandbox, case: &Value) {
    sandbox.control("reset", json!({}));
    put_in_ssm(sandbox, &case["ssm_before"]);
    sandbox.deploy("web", &text(&case["old_template"]), &parameters(&case["old_parameters"]));
    let before = sandbox.stack("web");

    put_in_ssm(sandbox, &case["ssm_after"]);
    let template = text(&case["new_template"]);
    let named = [("ChangeSetName", "update")];
    let id =
        sandbox.submit("CreateChangeSet", "web", &template, &parameters(&case["new_parameters"]), &named).get("Id");
    sandbox.settle();
    for (form, with_values) in [("rows", "false"), ("rows_with_values", "true")] {
        if let Some(recorded) = case[form].as_array() {
            assert_eq!(simulated_rows(sandbox, &id, with_values), sorted(recorded.iter().map(Row::recorded)), "{form}");
        }
    }

    let after = sandbox.execute(&sandbox.cfn("DescribeChangeSet", &[("ChangeSetName", &id)]));
    assert_eq!(after["status"], "UPDATE_COMPLETE");
    for (name, recorded) in members(&case["outcome"]) {
        assert_eq!(fate(name, &before, &after), recorded, "{name}");
    }
}

fn why_not_modelled(case: &Value) -> Option<&'static str> {
    let templates = text(&case["old_template"]) + &text(&case["new_template"]);
    if templates.contains("AWS::Serverless::Function") {
        Some("not modelled: the API that SAM makes for an event")
    } else if templates.contains("Transform") {
        Some("not modelled: a macro or an included file")
    } else {
        None
    }
}

#[test]
#[ignore = "needs the recordings"]
fn the_sandbox_agrees_with_what_was_recorded_on_aws() {
    let folder = std::env::var_os("CFN_INPLACE_RECORDED").expect("set CFN_INPLACE_RECORDED to the recordings' folder");
    let lines = std::fs::read_to_string(PathBuf::from(folder).join("cases.jsonl")).unwrap();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let modelled: Vec<&Value> = cases.iter().filter(|case| why_not_modelled(case).is_none()).collect();
    assert!(modelled.len() > cases.len() / 2, "only {} of {} cases can be compared", modelled.len(), cases.len());
    let sandbox = Sandbox::empty();
    each(modelled.into_iter().map(|case| (text(&case["name"]), case)), |_, case| replay(&sandbox, case));

    let mut counts = BTreeMap::<&str, usize>::new();
    for case in &cases {
        *counts.entry(why_not_modelled(case).unwrap_or("agree")).or_default() += 1;
    }
    println!("{counts:#?}");
}
