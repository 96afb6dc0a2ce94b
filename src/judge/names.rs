//! The names by which users mean the resources of a stack and of those nested in it.

use std::collections::BTreeSet;

use super::decision::Allowed;
use super::keeping::split_kept;
use crate::inspect::{Subject, full_name};
use crate::schema::INSTANCE;

/// `allowed`, with the full name for each instance id, and for each logical id that only one nested stack has.
pub fn with_full_names(allowed: &Allowed, subject: &Subject) -> Allowed {
    let family = subject.family();
    let resolve = |name: &String| {
        let mut meant = Vec::new();
        for (lineage, _, live) in &family {
            let resources = live.deployed.survey.resources.iter();
            let named = resources.filter(|(id, it)| *id == name || it.kind == INSTANCE && it.physical_id == *name);
            meant.extend(named.map(|(id, _)| full_name(lineage, id)));
        }
        if let [only] = &meant[..] { only.clone() } else { name.clone() }
    };
    let resolve_all = |names: &BTreeSet<String>| names.iter().map(resolve).collect();
    let resolve_kept = |argument: &String| match split_kept(argument) {
        (name, Some(property)) => format!("{}.{property}", resolve(&name.to_owned())),
        (_, None) => resolve(argument),
    };
    Allowed {
        restarts: resolve_all(&allowed.restarts),
        replacements: resolve_all(&allowed.replacements),
        kept: allowed.kept.iter().map(resolve_kept).collect(),
    }
}

/// A sentence for each argument of `--keep` that holds nothing. Such an argument is no error:
/// the instance may be new.
pub fn unmatched_keeps(allowed: &Allowed, subject: &Subject) -> Vec<String> {
    let mut instances = BTreeSet::new();
    for (lineage, _, live) in subject.family() {
        let resources = live.deployed.survey.resources.iter();
        instances.extend(resources.filter(|(_, it)| it.kind == INSTANCE).map(|(id, _)| full_name(&lineage, id)));
    }
    let names = allowed.kept.iter().map(|argument| split_kept(argument).0);
    let unmatched = names.filter(|name| !instances.contains(*name));
    unmatched
        .map(|name| format!("`--keep {name}` holds nothing, since the stack has no instance of that name."))
        .collect()
}
