//! Finds dynamic references: `{{resolve:service:name:version}}`.

use std::ops::Range;

use regex::regex;
use serde_json::Value;

use super::intrinsic::{as_call, dotted, items, sub_arguments};
use super::{Path, scalar_text};

const OPENING: &str = "{{resolve:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DynamicReference {
    /// The string that holds the reference, or the `Fn::Join` that puts it together from several strings.
    pub path: Path,
    /// The whole `{{resolve:…}}`. For a Join, with its computed parts as `${…}`.
    pub text: String,
    /// `ssm`, `ssm-secure` or `secretsmanager`.
    pub service: String,
    /// The name or ARN of the parameter or secret, which may hold `${…}`.
    pub name: String,
    /// A parameter's version or a secret's version id.
    pub version: Option<String>,
}

/// The SSM parameters that `text` names without a version.
pub fn floating_names(text: &str) -> Vec<String> {
    let unversioned = regex!(r"\{\{resolve:ssm(?:-secure)?:([^{}]+?)(:\d+)?\}\}")
        .captures_iter(text)
        .filter(|found| found.get(2).is_none());
    unversioned.map(|found| found[1].to_owned()).collect()
}

pub fn dynamic_references(root: &Value) -> Vec<DynamicReference> {
    let mut found = Vec::new();
    visit(&mut Path::default(), root, &mut found);
    found
}

fn visit(path: &mut Path, node: &Value, found: &mut Vec<DynamicReference>) {
    if let Value::String(text) = node {
        found.extend(scan(path, text).into_iter().map(|(_, reference)| reference));
    } else if let Some(("Fn::Join", argument)) = as_call(node)
        && let [Value::String(separator), Value::Array(parts)] = items(argument)
    {
        found.extend(across_parts(path, separator, parts));
    }
    path.each_child(
        node,
        |child| child.as_str().is_none_or(|text| text.contains(OPENING)),
        |path, child| visit(path, child, found),
    );
}

/// The references that no single part of a Join holds whole.
fn across_parts(path: &Path, separator: &str, parts: &[Value]) -> Vec<DynamicReference> {
    let parts: Vec<_> = parts.iter().map(as_sub_text).collect();
    let too_long = separator.len().saturating_mul(parts.len()) > super::MAX_BYTES;
    if too_long || !parts.iter().any(|part| part.contains("{{")) {
        return Vec::new();
    }
    let mut ends = Vec::new();
    for part in &parts {
        ends.push(ends.last().unwrap_or(&0) + part.len() + separator.len());
    }
    let part_at = |offset| ends.partition_point(|&end| end <= offset);
    let found = scan(path, &parts.join(separator)).into_iter();
    found.filter(|(span, _)| part_at(span.start) != part_at(span.end - 1)).map(|(_, reference)| reference).collect()
}

/// A part of a Join as a Sub would have it. A function that Sub cannot express stands as its own name.
fn as_sub_text(part: &Value) -> String {
    let text = match as_call(part) {
        Some(("Ref" | "Fn::GetAtt", argument)) => dotted(argument).map(|name| format!("${{{name}}}")),
        Some(("Fn::Sub", argument)) => scalar_text(sub_arguments(argument).0),
        _ => scalar_text(part),
    };
    text.unwrap_or_else(|| format!("${{{}}}", as_call(part).map_or("", |(function, _)| function)))
}

fn scan(path: &Path, text: &str) -> Vec<(Range<usize>, DynamicReference)> {
    let starts: Vec<_> = text.match_indices(OPENING).map(|(start, _)| start).chain([text.len()]).collect();
    let candidates = starts.iter().zip(starts.iter().skip(1));
    let parsed = candidates.filter_map(|(&start, &next)| Some((start, parse(path, text.get(start..next)?)?)));
    parsed.map(|(start, reference)| (start..start + reference.text.len(), reference)).collect()
}

/// Reads the reference that `text` starts with.
fn parse(path: &Path, text: &str) -> Option<DynamicReference> {
    let (fields, rest) = fields(text.strip_prefix(OPENING)?)?;
    let (service, fields) = fields.split_first()?;
    let is_secret = service == "secretsmanager";
    let name_fields = match fields.first()?.as_str() {
        "arn" if is_secret => 7,
        "arn" => 6,
        _ => 1,
    };
    let (name, options) = fields.split_at_checked(name_fields).unwrap_or((fields, &[]));
    Some(DynamicReference {
        path: path.clone(),
        text: text.strip_suffix(rest)?.to_owned(),
        service: service.clone(),
        name: name.join(":"),
        // A secret's version id follows its field, JSON key and stage.
        version: options.get(if is_secret { 3 } else { 0 }).filter(|version| !version.is_empty()).cloned(),
    })
}

/// The colon-separated fields up to `}}`, and the text after it. Colons and braces within `${…}` are plain text.
fn fields(text: &str) -> Option<(Vec<String>, &str)> {
    let mut fields = Vec::new();
    let mut field = String::new();
    let mut in_variable = false;
    let mut chars = text.chars();
    loop {
        match chars.next()? {
            '}' if !in_variable => {
                fields.push(field);
                return Some((fields, chars.as_str().strip_prefix('}')?));
            }
            ':' if !in_variable => fields.push(std::mem::take(&mut field)),
            c => {
                in_variable = if in_variable { c != '}' } else { c == '{' && field.ends_with('$') };
                field.push(c);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_references_without_a_version_float() {
        let text = "{{resolve:ssm:/a}} {{resolve:ssm:/b:3}} {{resolve:ssm-secure:arn:aws:ssm:r:1:parameter/c}}";
        assert_eq!(floating_names(text), ["/a", "arn:aws:ssm:r:1:parameter/c"]);
    }
}
