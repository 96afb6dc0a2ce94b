//! When a new value can stay in the parameter that held the old one.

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
    let all_uses = if sites_by_name.is_empty() { Vec::new() } else { references(root) };
    let change = |(name, sites): (&str, Vec<(&Path, String)>)| {
        let declaration = path!["Parameters", name];
        let declared = declaration.find(root)?;
        let to = sites.first()?.1.clone();
        let plain = matches!(declared.get("Type")?.as_str()?, "Number" | "String") && !is_secret(declared);
        let mut uses = all_uses.iter().filter(|found| found.target == name);
        let exclusive = uses.all(|found| sites.iter().any(|(path, _)| **path == found.path));
        (plain && exclusive && sites.iter().all(|(_, value)| *value == to)).then(|| ParameterChange {
            name: name.to_owned(),
            from: scope.parameters.get(name).cloned(),
            uses: sites.iter().map(|(path, _)| (*path).clone()).collect(),
            widening: widening(&declaration, declared, &to),
            default: (declared.get("Default").filter(|old| plain_text(old) != to))
                .map(|old| Edit::Set { path: declaration.join("Default"), value: typed_like(old, &to) }),
            to,
        })
    };
    sites_by_name.into_iter().filter_map(change).collect()
}

pub fn widening(declaration: &Path, declared: &Value, to: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let length = to.len().to_string();
    for (key, value, is_ceiling) in
        [("MaxValue", to, true), ("MinValue", to, false), ("MaxLength", &length, true), ("MinLength", &length, false)]
    {
        let Some(limit) = declared.get(key) else { continue };
        if let (Ok(bound), Ok(number)) = (plain_text(limit).parse::<f64>(), value.parse::<f64>())
            && (if is_ceiling { number > bound } else { number < bound })
        {
            edits.push(Edit::Set { path: declaration.join(key), value: typed_like(limit, value) });
        }
    }
    if let Some(allowed) = declared.get("AllowedValues").and_then(Value::as_array)
        && let Some(last) = allowed.last().filter(|_| allowed.iter().all(|value| plain_text(value) != to))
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

pub fn typed_like(neighbour: &Value, text: &str) -> Value {
    text.parse::<u64>().ok().filter(|_| neighbour.is_number()).map_or_else(|| text.into(), Value::from)
}
