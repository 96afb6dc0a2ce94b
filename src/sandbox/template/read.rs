//! Template text to a value. The errors are RECORDED in LocalStack's snapshots of AWS.

use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde_json::{Map, Value, json};

use super::entries;

const MAX_DEPTH: usize = 100;
const SECTIONS: [&str; 11] = [
    "AWSTemplateFormatVersion",
    "Description",
    "Metadata",
    "Parameters",
    "Rules",
    "Mappings",
    "Conditions",
    "Transform",
    "Resources",
    "Outputs",
    "Hooks",
];

/// Of duplicate keys the last wins (RECORDED-2, cfn-lint#35).
pub fn read(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    let template = match serde_json::from_str::<Value>(text) {
        Ok(template) => template,
        Err(error) if text.trim_start().starts_with('{') => {
            let (line, column) = (error.line(), error.column());
            return Err(format!("Template format error: JSON not well-formed. (line {line}, column {column})"));
        }
        Err(_) => read_yaml(text)?,
    };
    if !template.is_object() {
        return Err("Template format error: unsupported structure.".into());
    }
    let transformed = template.get("Transform").is_some();
    if let Some((name, _)) = entries(&template).find(|(name, _)| !transformed && !SECTIONS.contains(&name.as_str())) {
        return Err(format!("Invalid template property or properties [{name}]"));
    }
    for section in ["Resources", "Outputs"] {
        if let Some(path) = template.get(section).and_then(find_null) {
            return Err(format!("[/{section}{path}] 'null' values are not allowed in templates"));
        }
    }
    Ok(template)
}

fn find_null(value: &Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::Array(items) => items.iter().enumerate().find_map(|(n, item)| Some(format!("/{n}{}", find_null(item)?))),
        _ => entries(value).find_map(|(name, value)| Some(format!("/{name}{}", find_null(value)?))),
    }
}

fn read_yaml(text: &str) -> Result<Value, String> {
    // The parser needs a final newline. A block scalar that ran to the end of the text must not gain it.
    let unterminated = !text.ends_with('\n');
    let padded = format!("{text}{}", if unterminated { "\n" } else { "" });
    let mut parser = Parser::new();
    parser.set_input(padded.as_bytes());
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    let mut events = Vec::new();
    for event in parser {
        let mut event = event.map_err(|_| malformed())?;
        if let EventData::Scalar { value, style: ScalarStyle::Literal | ScalarStyle::Folded, .. } = &mut event.data
            && unterminated
            && event.end_mark.index as usize >= padded.len()
            && !last_line.trim().is_empty()
            && value.ends_with('\n')
        {
            value.pop();
        }
        events.push(event.data);
    }
    // The stream and the document open first.
    let mut events = events.into_iter().skip(2);
    Ok(node(&mut events, 0)?.unwrap_or_default())
}

fn malformed() -> String {
    "Template format error: YAML not well-formed.".into()
}

/// The next node, or `None` at the end of the collection.
fn node(events: &mut impl Iterator<Item = EventData>, depth: usize) -> Result<Option<Value>, String> {
    if depth > MAX_DEPTH {
        return Err(malformed());
    }
    let (tag, value) = match events.next() {
        // DOC, "CloudFormation template formats".
        Some(EventData::Alias { .. }) => {
            return Err("Template error: YAML aliases are not allowed in CloudFormation templates".into());
        }
        Some(EventData::Scalar { tag: None, value, style: ScalarStyle::Plain, .. }) => (None, plain(value)),
        Some(EventData::Scalar { tag, value, .. }) => (tag, Value::String(value)),
        Some(EventData::SequenceStart { tag, .. }) => {
            let items = std::iter::from_fn(|| node(events, depth + 1).transpose());
            (tag, Value::Array(items.collect::<Result<_, _>>()?))
        }
        Some(EventData::MappingStart { tag, .. }) => {
            let mut fields = Map::new();
            while let Some(key) = node(events, depth + 1)? {
                let key = super::scalar(&key).ok_or_else(malformed)?;
                fields.insert(key, node(events, depth + 1)?.ok_or_else(malformed)?);
            }
            (tag, Value::Object(fields))
        }
        _ => return Ok(None),
    };
    Ok(Some(match tag.as_deref().and_then(|tag| tag.strip_prefix('!')) {
        None | Some("") => value,
        Some(name @ ("Ref" | "Condition")) => json!({name: value}),
        Some(name) => json!({format!("Fn::{name}"): value}),
    }))
}

/// YAML 1.1: `yes` and `no` are booleans (RECORDED, ASFHyP3/hyp3 PR 2061), and a leading zero means octal.
fn plain(text: String) -> Value {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => return Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => return false.into(),
        _ => {}
    }
    let integer = match (text.strip_prefix("0x"), text.strip_prefix('0')) {
        (Some(hex), _) => i64::from_str_radix(hex, 16),
        (_, Some(octal)) if octal.starts_with(|first: char| first.is_ascii_digit()) => i64::from_str_radix(octal, 8),
        _ => text.parse(),
    };
    integer.map_or(Value::String(text), Value::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_forms_and_yaml_1_1_scalars() {
        let template = read("Metadata: {a: !Ref X, b: !GetAtt X.Y, c: yes, d: 010, e: '010', e: 1.50}").unwrap();
        let expected = json!({"a": {"Ref": "X"}, "b": {"Fn::GetAtt": "X.Y"}, "c": true, "d": 8, "e": "1.50"});
        assert_eq!(template["Metadata"], expected);
    }

    #[test]
    fn a_block_scalar_at_the_end_has_only_the_newline_that_was_written() {
        assert_eq!(read("Metadata: é\nDescription: |\n  a").unwrap()["Description"], "a");
        assert_eq!(read("Description: |\n  a\n").unwrap()["Description"], "a\n");
        assert_eq!(read("Description: |\n  a\n# end").unwrap()["Description"], "a\n");
    }

    #[test]
    fn aliases_and_nulls_are_refused() {
        assert!(read("Metadata: {a: &x 1, b: *x}").unwrap_err().contains("aliases"));
        assert!(read("Outputs:\n  X:\n    Value:\n").unwrap_err().starts_with("[/Outputs/X/Value] 'null'"));
    }
}
