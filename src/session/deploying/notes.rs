//! What a deployment does, or leaves undone, that its user may not expect.

use crate::inspect::{Deployed, Input, Survey};
use crate::plan::Update;
use crate::secret::Secrets;
use crate::template::{ascii_only, default_of};

/// As with `aws cloudformation deploy`, the tags that are given are all that the stack keeps.
pub fn removed_tags(survey: &Survey, update: &Update) -> Vec<String> {
    let Some(given) = &update.settings.tags else { return Vec::new() };
    let removed = survey.stack.tags.keys().filter(|key| !given.contains_key(*key));
    removed.map(|key| format!("The stack loses its tag {key}, since `--tags` does not give it.")).collect()
}

/// As with `aws cloudformation deploy`, a parameter that is left out keeps its value.
pub fn ignored_defaults(deployed: &Deployed, new: &Input) -> Vec<String> {
    let mut notes = Vec::new();
    if !new.keeps_values {
        return notes;
    }
    for (name, declared) in new.parameters().filter(|(name, _)| !new.given.contains_key(*name)) {
        let Some(previous) = deployed.survey.stack.parameters.get(name) else { continue };
        let Some(default) = default_of(declared) else { continue };
        let default = ascii_only(&default);
        let old_default = default_of(&deployed.root()["Parameters"][name]).map(|text| ascii_only(&text));
        if old_default.as_ref() != Some(&default) && ascii_only(previous) != default {
            notes.push(format!(
                "{name} has a new Default, and keeps the value that the stack has. To change it, \
                 give it in `--parameter-overrides`."
            ));
        }
    }
    notes
}

pub fn hidden_changes(secrets: &Secrets) -> Vec<String> {
    let note = |name| format!("{name} is NoEcho, so resources that use it may change without being listed here.");
    secrets.keys().map(note).collect()
}
