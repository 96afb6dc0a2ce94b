//! The exports that a deployment changes or deletes. CloudFormation rolls it back if another stack imports one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::comparison::Comparison;
use super::resolver::{Assumption, Resolver};
use super::walk::walk;
use crate::inspect::Subject;
use crate::template::symbol::is_known;
use crate::template::{macros, plain_text};

/// One export of the deployed stack.
#[derive(Clone, Debug)]
pub struct ChangedExport {
    pub output: String,
    pub name: String,
    pub is_deleted: bool,
}

/// The names of the exports that change in `subject` and its nested stacks.
pub fn changed_export_names(subject: &Subject) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let has_exports = subject.family().iter().any(|(_, _, live)| !live.deployed.survey.stack.exports.is_empty());
    if has_exports {
        let [old, new] = subject.sides();
        walk(subject, [&old, &new], Assumption::Likely, &mut |mut compared| {
            names.extend(compared.comparison.changed_exports().into_iter().map(|export| export.name));
        });
    }
    names
}

impl Comparison<'_> {
    /// Only what is certain counts, since a rollback loses nothing, and no flag lifts a refusal for a failure.
    pub fn changed_exports(&mut self) -> Vec<ChangedExport> {
        let Some(survey) = self.survey else { return Vec::new() };
        let before = self.old.outputs();
        let after = exported(&mut self.new);
        let has_macros = !macros(self.new.deployment().root()).is_empty();
        let are_all_names_known = !has_macros && after.iter().all(|(name, _)| is_known(name));
        let mut changed = Vec::new();
        for (output, name) in &survey.stack.exports {
            let Some(deployed) = survey.stack.outputs.get(output) else { continue };
            // A `?` may be a character that AWS has lost.
            if before.get(output).is_none() || name.contains('?') || deployed.contains('?') {
                continue;
            }
            let successors = Vec::from_iter(after.iter().filter(|(new_name, _)| new_name == name));
            // An output can show a dynamic reference as it is written, while the judge resolves it.
            let is_comparable = !deployed.contains("{{resolve:");
            let is_other = |value: &Value| {
                is_comparable && *value != before[output]["Value"] && is_known(value) && plain_text(value) != *deployed
            };
            let is_deleted = successors.is_empty();
            let is_changed =
                if is_deleted { are_all_names_known } else { successors.iter().all(|(_, value)| is_other(value)) };
            if is_changed {
                changed.push(ChangedExport { output: output.clone(), name: name.clone(), is_deleted });
            }
        }
        changed
    }
}

/// The name and the value of each export whose condition is not known to be false.
fn exported(side: &mut Resolver) -> Vec<(Value, Value)> {
    let deployment = side.deployment();
    let outputs = side.outputs();
    let mut exports = Vec::new();
    for output in outputs.as_object().into_iter().flat_map(|outputs| outputs.values()) {
        let holds = output["Condition"].as_str().and_then(|name| deployment.scope.condition(deployment.root(), name));
        match output.get("Export") {
            Some(export) if holds != Some(false) => {
                // An `Export` that is itself an unknown call stands for its name.
                let name = export.get("Name").unwrap_or(export);
                exports.push((name.clone(), output["Value"].clone()));
            }
            _ => {}
        }
    }
    exports
}
