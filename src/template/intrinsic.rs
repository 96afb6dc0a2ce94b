//! The shapes of CloudFormation's intrinsic functions.

use serde_json::{Map, Value, json};

/// The `Fn::` functions that CloudFormation also accepts as a YAML tag.
const SHORT_FORMS: [&str; 16] = [
    "And",
    "Base64",
    "Cidr",
    "Equals",
    "FindInMap",
    "GetAZs",
    "GetAtt",
    "GetStackOutput",
    "If",
    "ImportValue",
    "Join",
    "Not",
    "Or",
    "Select",
    "Split",
    "Sub",
];

pub const LOOP_PREFIX: &str = "Fn::ForEach::";

pub fn long_name(tag: &str) -> String {
    if matches!(tag, "Ref" | "Condition") { tag.to_owned() } else { format!("Fn::{tag}") }
}

pub fn short_name(function: &str) -> Option<&str> {
    if function == "Ref" {
        return Some(function);
    }
    function.strip_prefix("Fn::").filter(|short| SHORT_FORMS.contains(short))
}

pub fn call(function: impl Into<String>, argument: Value) -> Value {
    Value::from_iter([(function.into(), argument)])
}

/// The function's name and argument, if `node` is a call.
pub fn as_call(node: &Value) -> Option<(&str, &Value)> {
    let (name, argument) = node.as_object().filter(|map| map.len() == 1)?.iter().next()?;
    let is_function = name == "Ref" || name.starts_with("Fn::") && !name.starts_with(LOOP_PREFIX);
    if is_function { Some((name, argument)) } else { None }
}

/// The items of a list; none for anything else.
pub fn items(node: &Value) -> &[Value] {
    node.as_array().map_or(&[], Vec::as_slice)
}

/// The values of a map, or the items of a list.
pub fn children(node: &Value) -> impl Iterator<Item = &Value> {
    items(node).iter().chain(node.as_object().into_iter().flat_map(|map| map.values()))
}

/// The items of a list, or else the node as the only item.
pub fn one_or_many(node: &Value) -> &[Value] {
    node.as_array().map_or(std::slice::from_ref(node), Vec::as_slice)
}

/// Splits `Resource.Attribute`. The attribute may hold more dots.
pub fn split_attribute(name: &str) -> (&str, Option<&str>) {
    name.split_once('.').map_or((name, None), |(resource, attribute)| (resource, Some(attribute)))
}

/// GetAtt's argument in its dotted spelling, unless a part of it is computed.
pub fn dotted(argument: &Value) -> Option<String> {
    match argument {
        Value::String(name) => Some(name.clone()),
        Value::Array(parts) => Some(parts.iter().map(super::scalar_text).collect::<Option<Vec<_>>>()?.join(".")),
        _ => None,
    }
}

/// Sub's string and its own variables.
pub fn sub_arguments(argument: &Value) -> (&Value, Option<&Map<String, Value>>) {
    (argument.get(0).unwrap_or(argument), argument.get(1).and_then(Value::as_object))
}

/// A stretch of a Sub's string.
#[derive(Debug, PartialEq)]
pub enum SubPart<'a> {
    /// With `${!` already read as `${`.
    Text(&'a str),
    Variable {
        name: &'a str,
        written: &'a str,
    },
}

pub fn sub_parts(mut text: &str) -> Vec<SubPart<'_>> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.find("${").and_then(|at| text.split_at_checked(at)) {
        parts.push(SubPart::Text(before));
        let inside = rest.strip_prefix("${").unwrap_or(rest);
        let name = inside.split(['}', '{']).next().unwrap_or_default();
        text = match rest.split_at_checked(name.len() + "${}".len()) {
            Some((written, after)) if written.ends_with('}') && !name.starts_with('!') => {
                parts.push(SubPart::Variable { name: name.trim(), written });
                after
            }
            _ => {
                parts.push(SubPart::Text("${"));
                inside.strip_prefix('!').unwrap_or(inside)
            }
        };
    }
    parts.push(SubPart::Text(text));
    parts
}

pub fn no_value() -> Value {
    json!({ "Ref": "AWS::NoValue" })
}

/// A new list of `entries`. A stack that takes none of them must get no list, since an empty one may be a change.
pub fn list_of_optional(entries: &[Value]) -> Value {
    let Some((first, rest)) = entries.split_first() else { return no_value() };
    let [condition, entry, _] = items(&first["Fn::If"]) else { return entries.to_vec().into() };
    let with_first: Value = [entry].into_iter().chain(rest).cloned().collect();
    json!({ "Fn::If": [condition, with_first, list_of_optional(rest)] })
}
