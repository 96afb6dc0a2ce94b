//! Stand-ins for values that are not known. They live inside strings, so they pass through `Fn::Sub` and `Fn::Join`.

use serde_json::Value;

use crate::digest::digest;

const OPEN: char = '\u{1}';
const HIDE: char = '\u{2}';
const CLOSE: char = '\u{3}';
const LONGEST_SHOWN: usize = 80;

/// Two symbols are the same value if both parts are equal. Only `label` is ever shown.
pub fn symbol(label: &str, identity: &str) -> String {
    let label = label.replace([OPEN, HIDE, CLOSE], "");
    let identity = if identity.is_empty() { String::new() } else { digest(identity) };
    format!("{OPEN}{label}{HIDE}{identity}{CLOSE}")
}

pub fn is_known_text(text: &str) -> bool {
    !text.contains(OPEN)
}

pub fn is_known(value: &Value) -> bool {
    match value {
        Value::String(text) => is_known_text(text),
        Value::Array(items) => items.iter().all(is_known),
        Value::Object(map) => map.values().all(is_known),
        _ => true,
    }
}

pub fn known_text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| is_known_text(text))
}

/// The label of a value that is one symbol and nothing else.
pub fn label(value: &Value) -> Option<&str> {
    let (label, rest) = value.as_str()?.strip_prefix(OPEN)?.split_once(HIDE)?;
    rest.split_once(CLOSE).is_some_and(|(_, after)| after.is_empty()).then_some(label)
}

/// A value in a sentence.
pub fn show(value: &Value) -> String {
    let text = spell(value);
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn spell(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "nothing".to_owned(),
        Value::String(text) if text.is_empty() => "\"\"".to_owned(),
        Value::String(text) => {
            let mut pieces = text.split(OPEN);
            let first = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(first, |shown, piece| {
                let (label, rest) = piece.split_once(HIDE).unwrap_or((piece, ""));
                format!("{shown}${{{label}}}{}", rest.split_once(CLOSE).map_or("", |(_, after)| after))
            })
        }
        Value::Array(items) => format!("[{}]", list(items.iter().map(spell).collect())),
        Value::Object(map) => {
            format!("{{{}}}", list(map.iter().map(|(key, item)| format!("{key}: {}", spell(item))).collect()))
        }
        other => other.to_string(),
    }
}
