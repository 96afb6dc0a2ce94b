//! `--parameterize`: each value becomes a new parameter, whose `Default` leaves every other stack as it is.
//!
//! A literal becomes that `Default`. Anything else stays, in the branch that is taken while the parameter is empty.

use serde_json::{Value, json};

use super::{Additions, Placement, property_name};
use crate::template::intrinsic::no_value;
use crate::template::{Edit, path, plain_text, scalar_text};

/// The value of a parameter that only switches an edit on.
pub const ON: &str = "yes";

/// The name of the condition that holds while `parameter` is not empty.
pub fn condition_for(parameter: &str) -> String {
    format!("Has{parameter}")
}

fn if_set(parameter: &str, yes: Value, no: Value) -> Value {
    json!({ "Fn::If": [condition_for(parameter), yes, no] })
}

impl Placement<'_> {
    pub(super) fn through_new_parameters(&self, edits: Vec<Edit>, added: &mut Additions) -> Vec<Edit> {
        // One switch serves all the edits of a change that are not a single value.
        let mut switch_name = None;
        let mut parameterized = Vec::new();
        for edit in edits {
            let path = edit.path().clone();
            let what = property_name(&path);
            let old = path.find(self.root).cloned().unwrap_or_else(no_value);
            let mut switch = |added: &mut Additions| {
                let declare = || self.declare_optional(&edit, &format!("{what}Changed"), ON, added);
                String::clone(switch_name.get_or_insert_with(declare))
            };
            parameterized.push(match &edit {
                Edit::Set { value, .. } if scalar_text(value).is_some() && is_literal(&old) => {
                    let name = self.declare(&edit, &what, &old, &plain_text(value), added);
                    Edit::Set { path, value: json!({ "Ref": name }) }
                }
                Edit::Set { value, .. } if scalar_text(value).is_some() => {
                    let name = self.declare_optional(&edit, &what, &plain_text(value), added);
                    Edit::Set { path, value: if_set(&name, json!({ "Ref": name }), old) }
                }
                Edit::Set { value, .. } => Edit::Set { path, value: if_set(&switch(added), value.clone(), old) },
                Edit::Remove { .. } => Edit::Set { path, value: if_set(&switch(added), no_value(), old) },
                Edit::Append { value, .. } => {
                    let mut entry = value.clone();
                    let name = match entry.pointer_mut("/Ebs/VolumeSize") {
                        Some(size) => {
                            let name = self.declare_optional(&edit, "VolumeSize", &plain_text(size), added);
                            *size = json!({ "Ref": name });
                            name
                        }
                        None => switch(added),
                    };
                    Edit::Append { path, value: if_set(&name, entry, no_value()) }
                }
                Edit::Replace { .. } => edit.clone(),
            });
        }
        parameterized
    }

    /// Replaces `literals`, which all write `value`, by a parameter that has no effect while it is empty.
    pub(super) fn through_optional_parameter(
        &self,
        literals: &[Edit],
        value: &str,
        added: &mut Additions,
    ) -> Vec<Edit> {
        let Some(first) = literals.first() else { return Vec::new() };
        let name = self.declare_optional(first, &property_name(first.path()), value, added);
        let optional = |literal: &Edit| {
            let old = literal.path().find(self.root).cloned().unwrap_or_else(no_value);
            Edit::Set { path: literal.path().clone(), value: if_set(&name, json!({ "Ref": name }), old) }
        };
        literals.iter().map(optional).collect()
    }

    /// Declares a parameter that is empty by default, and the condition that it is not.
    fn declare_optional(&self, edit: &Edit, what: &str, value: &str, added: &mut Additions) -> String {
        let name = self.declare(edit, what, &json!(""), value, added);
        let is_set = json!({ "Fn::Not": [{ "Fn::Equals": [{ "Ref": name }, ""] }] });
        added.overrides.declarations.push(Edit::Set { path: path!["Conditions", condition_for(&name)], value: is_set });
        name
    }

    fn declare(&self, edit: &Edit, what: &str, default: &Value, value: &str, added: &mut Additions) -> String {
        let is_taken = |name: &str| {
            ["Parameters", "Resources"].iter().any(|section| self.root[section].get(name).is_some())
                || self.root["Conditions"].get(condition_for(name)).is_some()
        };
        let name = self.new_name(edit, what, added, is_taken);
        let kind = if plain_text(default).parse::<u32>().is_ok() { "Number" } else { "String" };
        let declaration = json!({ "Type": kind, "Default": default });
        added.overrides.declarations.push(Edit::Set { path: path!["Parameters", &name], value: declaration });
        added.overrides.defaults.insert(name.clone(), plain_text(default));
        added.overrides.values.insert(name.clone(), value.to_owned());
        name
    }
}

fn is_literal(node: &Value) -> bool {
    scalar_text(node).is_some_and(|text| !text.contains("{{resolve:"))
}
