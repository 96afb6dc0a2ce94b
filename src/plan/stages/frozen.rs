//! Freezing: an expression is replaced by the value that it has now, so that no update can move it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::{Edit, Form, Path, Reference, freeze, is_list, references};

/// The value of a reference that CloudFormation never evaluates, but that may not dangle.
pub const UNUSED: &str = "unused";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Frozen {
    #[serde(flatten)]
    pub source: Source,
    pub value: String,
    /// The expression no longer resolves to `value`, so it stays frozen in the final template.
    pub moved: bool,
    /// The value is frozen inside mappings too, since those of an instance that stays in the stack use it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_mappings: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Source {
    /// Every `Ref` to the instance, or every `Fn::GetAtt` of one attribute.
    Instance { logical_id: String, attribute: Option<String> },
    /// Every use of an SSM-typed parameter.
    SsmParameter { name: String, key: String },
    /// One place that holds `{{resolve:ssm:…}}` without a version.
    Dynamic { versions: BTreeMap<String, i64>, edit: Edit },
}

impl Frozen {
    pub fn new(source: Source, value: String) -> Self {
        Self { source, value, moved: false, in_mappings: false }
    }

    pub fn describe(&self) -> String {
        match &self.source {
            Source::Instance { logical_id, attribute: None } => logical_id.clone(),
            Source::Instance { logical_id, attribute: Some(attribute) } => format!("{logical_id}.{attribute}"),
            Source::SsmParameter { name, .. } => name.clone(),
            Source::Dynamic { edit, .. } => edit.path().to_string(),
        }
    }

    /// Whether the two stand for one value, wherever their templates write it.
    pub fn is_same_value(&self, other: &Self) -> bool {
        match (&self.source, &other.source) {
            (Source::Dynamic { .. }, Source::Dynamic { .. }) => self.value == other.value,
            (ours, theirs) => ours == theirs,
        }
    }

    pub fn is_unused(&self) -> bool {
        self.value == UNUSED
    }

    /// Whether this stands in for `reference`.
    pub fn covers(&self, reference: &Reference) -> bool {
        match &self.source {
            _ if reference.form == Form::DependsOn => false,
            Source::Instance { logical_id, attribute } => {
                reference.target == *logical_id && reference.attribute == *attribute
            }
            Source::SsmParameter { name, .. } => {
                reference.target == *name
                    && !matches!(reference.path.key(0), Some("Rules" | "Metadata"))
                    && (self.moved || self.in_mappings || !is_in_mappings(&reference.path))
            }
            Source::Dynamic { .. } => false,
        }
    }

    fn literal(&self, root: &Value) -> Value {
        match &self.source {
            Source::SsmParameter { name, .. } if is_list(&root["Parameters"][name]) => {
                self.value.split(',').map(str::trim).collect()
            }
            _ => self.value.as_str().into(),
        }
    }
}

/// Whether `path` is within `BlockDeviceMappings`. No update may touch those, so a value there is frozen only if it
/// has moved or is marked `in_mappings`. The gate sees a later move.
pub fn is_in_mappings(path: &Path) -> bool {
    path.key(0) == Some("Resources") && path.key(3) == Some("BlockDeviceMappings")
}

/// Puts the `frozen` values in place, and drops every `DependsOn` on the `released` instances.
pub fn freezing_edits<'a>(root: &Value, frozen: impl Iterator<Item = &'a Frozen>, released: &[String]) -> Vec<Edit> {
    let frozen: Vec<_> = frozen.collect();
    if frozen.is_empty() && released.is_empty() {
        return Vec::new();
    }
    let mut literals = Vec::new();
    for reference in references(root) {
        if let Some(covering) = frozen.iter().find(|frozen| frozen.covers(&reference)) {
            literals.push((reference, covering.literal(root)));
        } else if reference.form == Form::DependsOn && released.contains(&reference.target) {
            literals.push((reference, Value::Null));
        }
    }
    // A version's pin goes first, since it looks for the reference as written, before its variables are frozen.
    let mut edits = Vec::new();
    let mut set_whole = BTreeSet::new();
    for frozen in frozen {
        let Source::Dynamic { edit, .. } = &frozen.source else { continue };
        edits.push(edit.clone());
        if let Edit::Set { path, .. } = edit {
            set_whole.insert(path);
        }
    }
    edits.extend(freeze(root, &literals).into_iter().filter(|edit| !set_whole.contains(edit.path())));
    edits
}

/// Each distinct `Ref` (as `None`) and attribute of `logical_id` that `references` use.
pub fn attributes_used(references: &[Reference], logical_id: &str) -> BTreeSet<Option<String>> {
    let to_instance = references.iter().filter(|found| found.target == logical_id && found.form != Form::DependsOn);
    to_instance.map(|found| found.attribute.clone()).collect()
}
