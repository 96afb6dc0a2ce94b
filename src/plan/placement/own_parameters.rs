//! A parameter that the template already has for a value, although a condition uses it too or it is not set now.

use serde_json::Value;

use super::new_parameters::{ON, condition_for};
use super::{Placement, outside_branches};
use crate::plan::stages::{Overrides, typed_like, widening};
use crate::template::{
    Edit, Path, apply_to_value, differences, is_from_ssm, is_list, is_secret, parameters_behind, path, references,
    scalar_text,
};

impl Placement<'_> {
    /// If one parameter's value does to this stack just what `edits` do, sets that. Returns the edits that are left.
    pub fn through_own_parameter(&self, edits: &[Edit], overrides: &mut Overrides) -> Option<Vec<Edit>> {
        let first = edits.first()?;
        let node = outside_branches(first.path()).find(self.root)?;
        let mut candidates = Vec::new();
        for name in parameters_behind(self.root, node) {
            if self.is_free_to_change(&name, edits) {
                candidates
                    .extend(self.values_to_try(&name, first, node).into_iter().map(|value| (name.clone(), value)));
            }
        }
        if candidates.is_empty() {
            return None;
        }
        let stated: Vec<_> = edits.iter().map(|edit| self.as_plain_edit(edit)).collect();
        let intended = self.scope.in_effect(&apply_to_value(self.root, &stated).ok()?);
        let (name, value) = candidates.into_iter().find(|(name, value)| {
            let scope = self.scope.with_parameters([(name.clone(), value.clone())].into());
            differences(&scope.in_effect(self.root), &intended).is_empty()
        })?;

        let declaration = path!["Parameters", &name];
        let declared = declaration.find(self.root)?;
        overrides.declarations.extend(widening(&declaration, declared, &value));
        let is_in_use = first.path().find(self.root).is_some_and(|node| node["Ref"] == name);
        let mut left = Vec::new();
        if is_in_use && self.may_change_default(&name) {
            left.push(Edit::Set { path: declaration.join("Default"), value: typed_like(&declared["Default"], &value) });
        }
        overrides.values.insert(name, value);
        Some(left)
    }

    /// Whether the parameter's value is plain, and only conditions and the edited resources use the parameter.
    fn is_free_to_change(&self, name: &str, edits: &[Edit]) -> bool {
        let declared = &self.root["Parameters"][name];
        let is_edited =
            |path: &Path| edits.iter().any(|edit| edit.path().segments().get(..2) == path.segments().get(..2));
        let is_limited_list =
            is_list(declared) && (declared.get("AllowedValues").is_some() || declared.get("AllowedPattern").is_some());
        let mut uses = references(self.root).into_iter().filter(|found| found.target == name);
        !is_secret(declared)
            && !is_from_ssm(declared)
            && !is_limited_list
            && uses.all(|found| found.path.key(0) == Some("Conditions") || is_edited(&found.path))
    }

    /// A parameter that only chooses a branch, such as the environment's name, must never take a size.
    fn values_to_try(&self, name: &str, edit: &Edit, node: &Value) -> Vec<String> {
        let gives_a_value = references(node).iter().any(|found| found.target == name);
        let is_our_switch = is_added_by_us(self.root, name);
        let stated = match edit {
            Edit::Set { value, .. } => self.parameter_text(value),
            Edit::Append { value, .. } => scalar_text(&value["Ebs"]["VolumeSize"]),
            Edit::Remove { .. } | Edit::Replace { .. } => None,
        };
        let is_key = |found: &Path| (0..found.segments().len()).any(|depth| found.key(depth) == Some("Fn::FindInMap"));
        let chooses_a_row = references(node).iter().any(|found| found.target == name && is_key(&found.path));
        match stated {
            Some(value) if gives_a_value && !chooses_a_row => vec![value],
            _ if is_our_switch && gives_a_value => vec![String::new()],
            _ if is_our_switch => vec![String::new(), ON.to_owned()],
            _ => Vec::new(),
        }
    }

    /// `value` as a deployment would pass it.
    fn parameter_text(&self, value: &Value) -> Option<String> {
        match self.scope.eval(self.root, value)? {
            Value::Array(items) => Some(items.iter().map(scalar_text).collect::<Option<Vec<_>>>()?.join(",")),
            scalar => scalar_text(&scalar),
        }
    }

    /// An item that is added to `AWS::NoValue` starts a list.
    fn as_plain_edit(&self, edit: &Edit) -> Edit {
        match edit {
            Edit::Append { path, value } if path.find(self.root).is_some_and(|list| !list.is_array()) => {
                Edit::Set { path: path.clone(), value: vec![value.clone()].into() }
            }
            other => other.clone(),
        }
    }
}

/// Whether `--parameterize` has added this parameter, as a value or a switch that is empty in other stacks.
pub fn is_added_by_us(root: &Value, name: &str) -> bool {
    root["Conditions"].get(condition_for(name)).is_some() && root["Parameters"][name]["Default"] == ""
}
