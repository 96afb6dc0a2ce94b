//! The two transforms that AWS hosts: LanguageExtensions, and a small part of SAM.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::evaluate::{Evaluator, Nothing, Template};
use super::{entries, function, items, scalar, strings};
use crate::sandbox::resources::STACK;

pub fn transforms(root: &Value) -> Vec<String> {
    items(&root["Transform"]).iter().filter_map(|entry| scalar(entry.get("Name").unwrap_or(entry))).collect()
}

/// The processed template. Any other macro is taken to change nothing.
pub fn transform(root: Value, values: &BTreeMap<String, Value>) -> Result<Value, String> {
    let mut template = Template { root, values: values.clone(), ..Template::default() };
    for name in transforms(&template.root) {
        match name.as_str() {
            "AWS::LanguageExtensions" => {
                let evaluator = Evaluator { template: &template, outside: &Nothing };
                let extended = extend(&template.root, &evaluator);
                template.root = extended.map_err(|reason| format!("Transform {name} failed with: {reason}"))?;
            }
            "AWS::Serverless-2016-10-31" => expand_serverless(&mut template.root),
            _ => {}
        }
    }
    if let Some(sections) = template.root.as_object_mut() {
        sections.retain(|name, _| name != "Transform" && name != "Globals");
    }
    Ok(template.root)
}

/// DOC, "AWS::LanguageExtensions transform": loops are unrolled, and what is known without resources is written in.
fn extend(value: &Value, evaluator: &Evaluator) -> Result<Value, String> {
    let extended = match value {
        Value::Array(items) => items.iter().map(|item| extend(item, evaluator)).collect::<Result<_, _>>()?,
        Value::Object(fields) => {
            let mut extended = Map::new();
            for (key, field) in fields {
                if key.starts_with("Fn::ForEach::") {
                    unroll(key, field, evaluator, &mut extended)?;
                } else {
                    extended.insert(key.clone(), extend(field, evaluator)?);
                }
            }
            Value::Object(extended)
        }
        scalar => return Ok(scalar.clone()),
    };
    let known = |expression: &Value| evaluator.value(expression).unwrap_or_else(|_| expression.clone());
    Ok(match function(&extended) {
        Some(("Fn::FindInMap" | "Fn::Length", _)) => known(&extended),
        Some(("Ref", name)) => json!({"Ref": known(name)}),
        Some(("Fn::GetAtt", Value::Array(path))) => json!({"Fn::GetAtt": path.iter().map(known).collect::<Value>()}),
        _ => extended,
    })
}

fn unroll(key: &str, arguments: &Value, evaluator: &Evaluator, into: &mut Map<String, Value>) -> Result<(), String> {
    let [Value::String(identifier), collection, body] = items(arguments) else {
        return Err(format!("{key} layout is incorrect"));
    };
    for item in strings(&evaluator.value(collection)?) {
        for (name, member) in entries(&extend(&fill(body, identifier, &item), evaluator)?) {
            if into.insert(name.clone(), member.clone()).is_some() {
                return Err(format!("Duplicate key '{name}' in {key}"));
            }
        }
    }
    Ok(())
}

/// One turn of a loop's body.
fn fill(body: &Value, identifier: &str, item: &str) -> Value {
    let replace = |text: &str| {
        let alphanumeric: String = item.chars().filter(char::is_ascii_alphanumeric).collect();
        text.replace(&format!("${{{identifier}}}"), item).replace(&format!("&{{{identifier}}}"), &alphanumeric)
    };
    match body {
        _ if function(body).is_some_and(|(name, argument)| name == "Ref" && argument == identifier) => item.into(),
        Value::String(text) => replace(text).into(),
        Value::Array(items) => items.iter().map(|inner| fill(inner, identifier, item)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, inner)| (replace(key), fill(inner, identifier, item))).collect()
        }
        other => other.clone(),
    }
}

/// DOC, "Generated CloudFormation resources for AWS SAM". A function gains a role, and the values of `Globals`.
fn expand_serverless(root: &mut Value) {
    let mut resources = Map::new();
    for (name, definition) in entries(&root["Resources"]) {
        let mut definition = definition.clone();
        let kind = match definition["Type"].as_str().and_then(|kind| kind.strip_prefix("AWS::Serverless::")) {
            Some("Function") => "AWS::Lambda::Function",
            Some("Api") => "AWS::ApiGateway::RestApi",
            Some("HttpApi") => "AWS::ApiGatewayV2::Api",
            Some("SimpleTable") => "AWS::DynamoDB::Table",
            Some("LayerVersion") => "AWS::Lambda::LayerVersion",
            Some("Application") => STACK,
            Some("StateMachine") => "AWS::StepFunctions::StateMachine",
            _ => {
                resources.insert(name.clone(), definition);
                continue;
            }
        };
        definition["Type"] = kind.into();
        if kind == STACK {
            definition["Properties"] = nested_stack(&definition["Properties"]);
        }
        if kind == "AWS::Lambda::Function" {
            let mut properties = json!({});
            merge(&mut properties, &root["Globals"]["Function"]);
            merge(&mut properties, &definition["Properties"]);
            if properties.get("Role").is_none() {
                let mut role = json!({"Type": "AWS::IAM::Role"});
                if let Some(condition) = definition.get("Condition") {
                    role["Condition"] = condition.clone();
                }
                resources.insert(format!("{name}Role"), role);
                properties["Role"] = json!({"Fn::GetAtt": [format!("{name}Role"), "Arn"]});
            }
            definition["Properties"] = properties;
        }
        resources.insert(name.clone(), definition);
    }
    root["Resources"] = resources.into();
}

/// An application's properties as a nested stack's. The sandbox has no Serverless Application Repository, so an
/// application from there gets a bucket that does not exist, which gives a placeholder for a child.
fn nested_stack(application: &Value) -> Value {
    let location = &application["Location"];
    let mut properties = json!({"TemplateURL": location});
    if let Some(id) = location.get("ApplicationId") {
        let path = json!(["https://serverless-repository.s3.amazonaws.com", id, location["SemanticVersion"]]);
        properties["TemplateURL"] = json!({"Fn::Join": ["/", path]});
    }
    for name in ["Parameters", "NotificationARNs", "TimeoutInMinutes"] {
        if let Some(value) = application.get(name) {
            properties[name] = value.clone();
        }
    }
    if let Some(tags) = application.get("Tags") {
        properties["Tags"] = entries(tags).map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    }
    properties
}

fn merge(base: &mut Value, over: &Value) {
    let is_plain_mapping = |value: &Value| value.is_object() && function(value).is_none();
    for (key, value) in entries(over) {
        match base.get_mut(key) {
            Some(inner) if is_plain_mapping(inner) && is_plain_mapping(value) => merge(inner, value),
            _ => base[key] = value.clone(),
        }
    }
}
