//! The edits that bring a source up to a stack which runs have changed.
//!
//! The source may also have edits that are waiting to be deployed, and those edits stay. A value is *behind* if the
//! stack had it when a run came. Where the stack's events cannot tell, a value is behind if deploying it would replace
//! the instance.

mod held_values;
mod passed_values;
mod settings;
mod sides;

use std::collections::BTreeSet;

use self::sides::Sides;
pub use self::sides::{Confirmation, SourceFiles, SourceValues};
use super::placement::Placement;
use super::scoped::Scoped;
use super::stages::StageEdits;
use crate::inspect::Facts;
use crate::problem::Problem;

pub struct CatchUp {
    pub stage_edits: StageEdits,
    pub confirmation: Confirmation,
    /// The parameters that give a value which is behind.
    pub old_parameters: BTreeSet<String>,
}

/// Whether a value in shared text gets a parameter of its own, as `--parameterize` asks.
#[derive(Clone, Copy, PartialEq)]
pub enum NewParameters {
    Never,
    Add,
}

/// `goal` is the stack's template with its values: as they are, or as a planned run will leave them.
pub fn catch_up(
    facts: &Facts,
    source: &SourceFiles,
    goal: &Scoped,
    new_parameters: NewParameters,
) -> Result<CatchUp, Problem> {
    let scope = source.scope(goal);
    let sides = Sides::new(facts, source, &scope, goal);
    let writes = sides.settings_behind()?;
    let edited = writes.iter().flat_map(|write| &write.edits).filter_map(|edit| source.template.get(edit.path()));
    let mut old_parameters = BTreeSet::from_iter(edited.filter_map(|node| Some(node["Ref"].as_str()?.to_owned())));
    let placement = Placement {
        root: source.template.value(),
        scope: &scope,
        parameterize: new_parameters == NewParameters::Add,
        has_parameters_file: source.values.is_some(),
        siblings: &facts.siblings.stacks,
    };
    let mut stage_edits = placement.stage_edits(Vec::new(), sides.held_values(), writes);
    stage_edits.writes.extend(sides.passed_values(&stage_edits.new_values()));
    stage_edits.is_catch_up = true;
    old_parameters.extend(stage_edits.new_values().into_keys());
    Ok(CatchUp { stage_edits, confirmation: sides.confirmation(), old_parameters })
}
