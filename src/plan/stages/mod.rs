//! The template of each stage, and the policies and previews that go with it.

mod affected;
mod cleared_update;
mod defused;
mod editing;
mod expected;
mod frozen;
mod guard;
mod held;
mod marker;
mod parameters;
mod policy;
mod stage;
mod stage_edits;
mod target_template;
#[cfg(test)]
mod tests;
mod writes;

pub use affected::{AffectedResources, member};
pub use cleared_update::{ClearedUpdate, PolicyChange, Starts};
pub use defused::defused;
pub use editing::edited;
pub use expected::{ExpectedRows, Purpose};
pub use frozen::{Frozen, Source, UNUSED, attributes_used, freezing_edits, is_in_mappings};
pub use guard::StageGuards;
pub use held::{check_held, holding_edits, is_holding_edit};
pub use marker::{BLANK, Marker};
pub use parameters::{ParameterChange, parameter_changes, typed_like, widening};
pub use policy::{OwnPolicy, StackPolicy};
pub use stage::{INLINE_LIMIT, S3_LIMIT, Stage};
pub use stage_edits::{INTERLOCK, Outcome, StageEdits, TRIAL_ID};
pub use target_template::{TargetTemplate, new_values, other_differences};
pub use writes::{Overrides, Pin, Write};
