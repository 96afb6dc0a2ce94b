//! When a new value can stay in the parameter that held the old one.

use std::cmp::Ordering::{Greater, Less};
use std::collections::BTreeMap;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::{Edit, Path, Scope, is_secret, path, plain_text, references};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ParameterChange {
    pub name: String,
    pub from: Option<String>,
    pub to: String,
    /// Every use of the parameter. Each would otherwise be given a literal.
    pub uses: Vec<Path>,
    /// Lets the parameter take the new value.
    pub widening: Vec<Edit>,
    pub default: Option<Edit>,
}

/// The plain parameters that nothing uses but the nodes which `edits` set, all to the same value.
pub fn parameter_changes<'a>(
    root: &Value,
    scope: &Scope,
    edits: impl Iterator<Item = &'a Edit>,
) -> Vec<ParameterChange> {
    let mut sites_by_name: BTreeMap<&str, Vec<(&Path, String)>> = BTreeMap::new();
    for edit in edits {
        if let Edit::Set { path, value } = edit
            && let Some(name) = path.find(root).and_then(|node| node.get("Ref")?.as_str())
        {
            sites_by_name.entry(name).or_default().push((path, plain_text(value)));
        }
    }
    if sites_by_name.is_empty() {
        return Vec::new();
    }
    let all_uses = references(root);
    let mut changes = Vec::new();
    for (name, sites) in sites_by_name {
        let declaration = path!["Parameters", name];
        let (Some(declared), Some((_, to))) = (declaration.find(root), sites.first()) else { continue };
        let uses: Vec<Path> = sites.iter().map(|(path, _)| (*path).clone()).collect();
        let is_plain = matches!(declared["Type"].as_str(), Some("Number" | "String")) && !is_secret(declared);
        let is_used_elsewhere = all_uses.iter().any(|found| found.target == name && !uses.contains(&found.path));
        let gets_one_value = sites.iter().all(|(_, value)| value == to);
        if !is_plain || is_used_elsewhere || !gets_one_value {
            continue;
        }
        let stale_default = declared.get("Default").filter(|old| plain_text(old) != *to);
        changes.push(ParameterChange {
            name: name.to_owned(),
            from: scope.parameters.get(name).cloned(),
            to: to.clone(),
            uses,
            widening: widening(&declaration, declared, to),
            default: stale_default
                .map(|old| Edit::Set { path: declaration.join("Default"), value: typed_like(old, to) }),
        });
    }
    changes
}

/// The edits that let the parameter at `declaration` take the value `to`.
pub fn widening(declaration: &Path, declared: &Value, to: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let length = to.len().to_string();
    for (key, value, beyond) in [
        ("MaxValue", to, Greater),
        ("MinValue", to, Less),
        ("MaxLength", &length, Greater),
        ("MinLength", &length, Less),
    ] {
        let Some(limit) = declared.get(key) else { continue };
        if let (Ok(bound), Ok(number)) = (plain_text(limit).parse::<f64>(), value.parse::<f64>())
            && number.partial_cmp(&bound) == Some(beyond)
        {
            edits.push(Edit::Set { path: declaration.join(key), value: typed_like(limit, value) });
        }
    }
    if let Some(allowed) = declared.get("AllowedValues").and_then(Value::as_array)
        && let Some(last) = allowed.last()
        && allowed.iter().all(|value| plain_text(value) != to)
    {
        edits.push(Edit::Append { path: declaration.join("AllowedValues"), value: typed_like(last, to) });
    }
    if let Some(pattern) = declared.get("AllowedPattern").map(plain_text)
        && !Regex::new(&format!("^(?:{pattern})$")).is_ok_and(|pattern| pattern.is_match(to))
    {
        let wider = format!("{pattern}|^{}$", regex::escape(to));
        edits.push(Edit::Set { path: declaration.join("AllowedPattern"), value: wider.into() });
    }
    edits
}

/// `text` as a number if `neighbour` is one, and otherwise as a string.
pub fn typed_like(neighbour: &Value, text: &str) -> Value {
    match text.parse::<u64>() {
        Ok(number) if neighbour.is_number() => number.into(),
        _ => text.into(),
    }
}
