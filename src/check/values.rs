//! A resolved value in a sentence.

use serde_json::Value;

use crate::template::Path;
use crate::template::symbol::{Piece, Text};

/// The values of these properties may be long, or secret.
const UNSHOWN: [&str; 4] = ["AdditionalInfo", "Attachments", "Content", "UserData"];
const LONGEST_SHOWN: usize = 80;

/// What happens at `path`, which starts with a property's name.
pub fn describe_change(path: &Path, values: [&Value; 2]) -> String {
    let [before, after] = values.map(show);
    if before == after || path.key(0).is_some_and(|property| UNSHOWN.contains(&property)) {
        return format!("{path} changes.");
    }
    format!("{path} changes from {before} to {after}.")
}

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
        Value::String(text) => spell_text(&Text::parse(text)),
        Value::Array(items) => format!("[{}]", list(items.iter().map(spell).collect())),
        Value::Object(map) => {
            format!("{{{}}}", list(map.iter().map(|(key, item)| format!("{key}: {}", spell(item))).collect()))
        }
        other => other.to_string(),
    }
}

fn spell_text(text: &Text) -> String {
    let spell_piece = |piece: &Piece| match piece {
        Piece::Literal(literal) => literal.clone(),
        Piece::Symbol(label) => match symbol_in_words(label) {
            Some(words) if text.only_symbol().is_some() => words,
            Some(words) => format!("({words})"),
            None => format!("${{{label}}}"),
        },
    };
    text.0.iter().map(spell_piece).collect()
}

/// `None` if CloudFormation has a way to write the unknown value.
fn symbol_in_words(label: &str) -> Option<String> {
    if let Some(key) = label.strip_prefix("ssm:") {
        Some(match key.strip_suffix(" as it was") {
            Some(key) => format!("the earlier value of {key} in SSM"),
            None => format!("the value of {key} in SSM"),
        })
    } else if label.starts_with("Fn::") {
        Some(format!("the result of {label}"))
    } else if label.contains(' ') {
        Some(label.to_owned())
    } else {
        None
    }
}
