//! What a template says an instance's UserData is, as far as that can be worked out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Deployed;
use crate::template::{Scope, parameters_behind, references};

/// Stands for a value that is not known.
pub const WILDCARD: &str = "\u{1}";

impl Deployed {
    /// Whether it holds a public address or a reference to SSM, which any update evaluates anew.
    pub fn has_moving_user_data(&self, logical_id: &str) -> bool {
        let used = references(&self.root()["Resources"][logical_id]["Properties"]["UserData"]);
        used.iter().any(|found| found.attribute.as_ref().is_some_and(|name| name.starts_with("Public")))
            || stated_user_data(self.root(), &self.scope, logical_id)
                .is_some_and(|text| text.contains("{{resolve:ssm:"))
    }
}

/// The decoded text, with its dynamic references as written. Empty if there is none.
pub fn stated_user_data(root: &Value, scope: &Scope, logical_id: &str) -> Option<String> {
    let Some(written) = root["Resources"][logical_id]["Properties"].get("UserData") else { return Some(String::new()) };
    // A wildcard does not survive being encoded twice.
    let encodings = written.to_string().matches("\"Fn::Base64\"").count();
    let branches = written.to_string().matches("\"Fn::If\"").count();
    let exact = encodings > branches + 1;
    match if exact { scope.eval(root, written)? } else { with_wildcards(root, scope).eval(root, written)? } {
        Value::Null => Some(String::new()),
        stated => {
            let bytes = STANDARD.decode(stated.as_str()?.split_whitespace().collect::<String>()).ok()?;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        }
    }
}

/// `scope`, with a wildcard for each secret and for whatever comes from another resource.
fn with_wildcards(root: &Value, scope: &Scope) -> Scope {
    let mut loose = scope.clone();
    let conditions = root["Conditions"].as_object().into_iter().flatten();
    let deciding: Vec<_> = conditions.flat_map(|(_, condition)| parameters_behind(root, condition)).collect();
    for found in references(root) {
        if root["Parameters"].get(&found.target).is_some() {
            if !deciding.contains(&found.target) {
                loose.parameters.entry(found.target).or_insert_with(|| WILDCARD.to_owned());
            }
        } else if let Some(attribute) = found.attribute {
            loose.attributes.entry((found.target, attribute)).or_insert_with(|| WILDCARD.to_owned());
        } else {
            loose.physical_ids.insert(found.target, WILDCARD.to_owned());
        }
    }
    loose
}
