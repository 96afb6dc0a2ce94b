//! The edits that several stacks need in one template, as one batch.

use serde_json::Value;

use crate::template::{Edit, Path, Segment, plain_text};
use crate::text::push_new;

/// Each edit once, and of a parameter's limits the widest. `None` if two stacks set one place to different values.
pub fn merged_edits(all: impl Iterator<Item = Edit>) -> Option<Vec<Edit>> {
    let mut merged: Vec<Edit> = Vec::new();
    for edit in all {
        let is_rival = |other: &&mut Edit| matches!(other, Edit::Set { path, .. } if path == edit.path());
        match (merged.iter_mut().find(is_rival), &edit) {
            (Some(Edit::Set { value: kept, .. }), Edit::Set { path, value }) if kept != value => {
                *kept = wider_limit(path, kept, value)?.clone();
            }
            _ => {
                push_new(&mut merged, edit);
            }
        }
    }
    Some(merged)
}

/// Of two values for the limit at `path`, the one that allows more. `None` if `path` is not a parameter's limit.
fn wider_limit<'a>(path: &Path, kept: &'a Value, new: &'a Value) -> Option<&'a Value> {
    let number = |value| plain_text(value).parse::<u64>().ok();
    let (lesser, greater) = if number(new)? > number(kept)? { (kept, new) } else { (new, kept) };
    match path.segments().last()? {
        Segment::Key(key) if key == "MaxValue" || key == "MaxLength" => Some(greater),
        Segment::Key(key) if key == "MinValue" || key == "MinLength" => Some(lesser),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::path;

    fn merged(key: &str, values: &[u32]) -> Option<Vec<Edit>> {
        merged_edits(
            values.iter().map(|value| Edit::Set { path: path!["Parameters", "Size", key], value: (*value).into() }),
        )
    }

    #[test]
    fn limits_widen_and_other_values_must_agree() {
        assert_eq!(merged("MaxValue", &[50, 80, 60]), merged("MaxValue", &[80]));
        assert_eq!(merged("MinValue", &[5, 3, 4]), merged("MinValue", &[3]));
        assert_eq!(merged("Default", &[8, 8]).map(|edits| edits.len()), Some(1));
        assert_eq!(merged("Default", &[8, 9]), None);
    }
}
