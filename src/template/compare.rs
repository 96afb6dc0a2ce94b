//! Compares templates as CloudFormation would.

use serde_json::Value;

use super::intrinsic::{as_call, dotted};
use super::{Path, scalar_text};

/// `text` as GetTemplate returns it: each non-ASCII character becomes `?`.
pub fn ascii_only(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii() { c } else { '?' }).collect()
}

/// The smallest nodes that differ, or that only one side has. The order of keys, GetAtt's two spellings and the
/// quotes around a number or boolean make no difference.
pub fn differences(left: &Value, right: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    compare(&mut Path::default(), Some(left), Some(right), &mut found);
    found
}

fn compare(path: &mut Path, left: Option<&Value>, right: Option<&Value>, found: &mut Vec<Path>) {
    let (Some(left), Some(right)) = (left, right) else { return found.push(path.clone()) };
    match (as_call(left), as_call(right)) {
        (Some(("Fn::GetAtt", a)), Some(("Fn::GetAtt", b))) if dotted(a).is_some() && dotted(a) == dotted(b) => return,
        (Some((a, _)), Some((b, _))) if a != b => return found.push(path.clone()),
        _ => {}
    }
    match (left, right) {
        (Value::Object(a), Value::Object(b)) => {
            for key in a.keys().chain(b.keys().filter(|key| !a.contains_key(*key))) {
                path.descend(key, |path| compare(path, a.get(key), b.get(key), found));
            }
        }
        (Value::Array(a), Value::Array(b)) => {
            for index in 0..a.len().max(b.len()) {
                path.descend(index, |path| compare(path, a.get(index), b.get(index), found));
            }
        }
        _ if left == right || scalar_text(left).is_some_and(|text| Some(text) == scalar_text(right)) => {}
        _ => found.push(path.clone()),
    }
}
