//! What a template says an instance's UserData is, as far as that can be worked out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::{Deployed, floating_names};
use crate::template::intrinsic::{Part, as_call, call, items, sub_arguments, sub_parts};
use crate::template::{Scope, path, references};

/// Stands for a value that is not known.
pub const WILDCARD: &str = "\u{1}";

impl Deployed {
    pub fn has_moving_user_data(&self, logical_id: &str) -> bool {
        has_moving_user_data(self.root(), &self.scope, logical_id)
    }
}

/// Whether it holds a public address or an unversioned reference to SSM, which any update evaluates anew.
pub fn has_moving_user_data(root: &Value, scope: &Scope, logical_id: &str) -> bool {
    let used = references(&root["Resources"][logical_id]["Properties"]["UserData"]);
    used.iter().any(|found| found.attribute.as_ref().is_some_and(|name| name.starts_with("Public")))
        || stated_user_data(root, scope, logical_id).is_some_and(|text| !floating_names(&text).is_empty())
}

/// The decoded text, with its dynamic references as written. Empty if there is none.
pub fn stated_user_data(root: &Value, scope: &Scope, logical_id: &str) -> Option<String> {
    let place = path!["Resources", logical_id, "Properties", "UserData"];
    let Some(written) = scope.follow(root, &place).ok()?.find(root) else { return Some(String::new()) };
    match (scope.eval(root, written), as_call(written)) {
        (Some(Value::Null), _) => Some(String::new()),
        (Some(stated), _) => {
            let bytes = STANDARD.decode(stated.as_str()?.split_whitespace().collect::<String>()).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        }
        (None, Some(("Fn::Base64", text))) => Some(pattern(root, scope, text)).filter(|text| text != WILDCARD),
        (None, _) => None,
    }
}

/// The text of `node`, with a wildcard for each secret and for whatever only CloudFormation knows.
fn pattern(root: &Value, scope: &Scope, node: &Value) -> String {
    if let Some(text) = scope.text(root, node) {
        return text;
    }
    let inner = |node: &Value| pattern(root, scope, node);
    let Some((function, argument)) = as_call(node) else { return WILDCARD.to_owned() };
    match (function, items(argument)) {
        ("Fn::If", [Value::String(name), yes, no]) => {
            scope.condition(root, name).map_or(WILDCARD.to_owned(), |holds| inner(if holds { yes } else { no }))
        }
        ("Fn::Join", [Value::String(separator), Value::Array(parts)]) => {
            let present = parts.iter().filter(|part| scope.eval(root, part) != Some(Value::Null));
            let parts: Vec<_> = present.map(inner).collect();
            // An unknown part may be `AWS::NoValue`, which takes its separator along.
            let gap = |pair: &[String]| if pair.iter().any(|part| part == WILDCARD) { "" } else { separator };
            let rest = parts.windows(2).flat_map(|pair| [gap(pair), &pair[1]]);
            parts.first().map(String::as_str).into_iter().chain(rest).collect()
        }
        ("Fn::Sub", _) => {
            let (Value::String(text), variables) = sub_arguments(argument) else { return WILDCARD.to_owned() };
            let piece = |part| match part {
                Part::Text(text) => text.to_owned(),
                Part::Variable { name, .. } => match variables.and_then(|own| own.get(name)) {
                    Some(own) => inner(own),
                    None => {
                        scope.text(root, &call("Fn::Sub", format!("${{{name}}}").into())).unwrap_or(WILDCARD.to_owned())
                    }
                },
            };
            sub_parts(text).into_iter().map(piece).collect()
        }
        _ => WILDCARD.to_owned(),
    }
}
