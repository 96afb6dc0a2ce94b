//! A stack with those nested in it, and the names by which users mean their resources.

use std::collections::BTreeSet;

use crate::check::{Live, Nesting, Subject};
use crate::plan::Allowed;
use crate::schema::INSTANCE;

/// The logical ids of the nested stacks that lead to a stack, from the top.
pub type Lineage = Vec<String>;

/// As in `Network/Gateway`.
pub fn full_name(lineage: &[String], logical_id: &str) -> String {
    descend(lineage, logical_id).join("/")
}

pub fn descend(lineage: &[String], logical_id: &str) -> Lineage {
    lineage.iter().cloned().chain([logical_id.to_owned()]).collect()
}

/// Each stack that was read, the parents first.
pub fn family(subject: &Subject) -> Vec<(Lineage, &Subject, &Live)> {
    let mut all = Vec::from_iter(subject.live().map(|live| (Lineage::new(), subject, live)));
    for (id, child) in &subject.children {
        for (mut lineage, nested, live) in child.subject.iter().flat_map(family) {
            lineage.insert(0, id.clone());
            all.push((lineage, nested, live));
        }
    }
    all
}

/// Gives each child the values that its parent now passes.
pub fn pass_values_down(parent: &mut Subject) {
    for nesting in Nesting::all_in(parent) {
        let child = parent.children.get_mut(&nesting.logical_id).and_then(|child| child.subject.as_mut());
        if let Some(child) = child
            && let Some(live) = child.live()
        {
            child.new = nesting.given_over(child.new.clone(), &live.deployed);
        }
    }
}

/// `allowed`, with the full name for each instance id, and for each logical id that only one nested stack has.
pub fn with_full_names(allowed: &Allowed, subject: &Subject) -> Allowed {
    let family = family(subject);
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
    Allowed { restarts: resolve_all(&allowed.restarts), replacements: resolve_all(&allowed.replacements) }
}
