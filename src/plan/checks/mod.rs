//! What planning refuses or warns of.

mod affected;
mod attributes;
mod drift;
mod limits;
mod lost_characters;
mod owner;
mod readiness;
mod recovered;
mod restarts;
mod secrets;
mod sharing;
#[cfg(test)]
mod tests;

pub use affected::checked_affected;
pub use attributes::UsedAttribute;
pub use drift::{Drift, has_unlisted_disks, user_data_matches};
pub use limits::{check_counts, check_guard, check_imports, has_room_for_trial, warn_of_mbr};
pub use lost_characters::{LostCharactersProbe, may_have_lost_text};
pub use owner::{
    check_can_parameterize, check_editable, check_parent_passes_only_here, has_owner, owners, regenerating_owner,
};
pub use readiness::{
    SKIPPING_NESTED, check_alarms, check_declared, check_deployable, check_is_at_rest, check_resource_is_written_out,
    check_status, check_template, is_half_deployed, open_run, remark_on_stack, resources_to_skip,
};
pub use recovered::{check_edits_are_plain, check_recovered_plan};
pub use restarts::{check_drift, check_staying};
pub use secrets::{check_secrets, unmoved_version, unpinned_reference};
pub use sharing::Revision;
