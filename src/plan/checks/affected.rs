//! Whether a run can keep every resource that it affects as it is.

use serde_json::Value;

use super::secrets::check_secrets;
use crate::inspect::Deployed;
use crate::plan::stages::{AffectedResources, StageEdits, freezing_edits};
use crate::problem::{Code, Problem};
use crate::template::{apply_to_value, expand_loops, references};

pub fn checked_affected(deployed: &Deployed, stage_edits: &StageEdits) -> Result<AffectedResources, Problem> {
    check_references_have_a_place(deployed, stage_edits)?;
    let affected = AffectedResources::new(deployed, stage_edits);
    check_secrets(deployed, |id| affected.rewritten.contains_key(id) || stage_edits.released.contains(id))?;
    Ok(affected)
}

/// Refuses a reference to a released instance that a transform makes, since there is no text to freeze.
fn check_references_have_a_place(deployed: &Deployed, stage_edits: &StageEdits) -> Result<(), Problem> {
    let Some(processed) = &deployed.processed else { return Ok(()) };
    let root = deployed.root();
    let to_released = |view: &Value| {
        let mut found = references(view);
        found.retain(|found| stage_edits.released.contains(&found.target));
        found
    };
    let unrolled = |view: Value| expand_loops(&view, &deployed.scope).unwrap_or(view);
    let frozen = apply_to_value(root, &freezing_edits(root, stage_edits.frozen.iter(), &stage_edits.released)).ok();
    let left_unfrozen = frozen.map(|frozen| to_released(&unrolled(frozen))).unwrap_or_default();

    // SAM names what it generates after the resource that asked for it.
    let written = to_released(&unrolled(root.clone()));
    let is_explained = |owner: &str| {
        written.iter().any(|found| {
            found.path.key(0) == Some("Globals") || found.path.key(1).is_some_and(|id| owner.starts_with(id))
        })
    };
    let generated = to_released(processed).into_iter().filter(|found| !found.path.key(1).is_some_and(is_explained));
    let Some(found) = left_unfrozen.into_iter().chain(generated).next() else { return Ok(()) };
    Err(Problem::new(Code::Unsupported, format!("a transform generates a reference to {}", found.target))
        .detail(format!("{} has no place in the template as written, so it cannot be frozen.", found.path))
        .hint("Write that reference out in the template and deploy it, then run this command again."))
}
