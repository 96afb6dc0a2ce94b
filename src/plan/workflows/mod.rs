//! A file for each workflow, and what they share on the way from a request to a plan.

mod add_volume;
mod apply;
mod choose;
mod draft;
mod edited_volume;
mod field_edits;
mod freeze_instances;
mod freeze_ssm;
mod groups;
mod in_place_part;
mod mapping_keys;
mod proposal;
mod propose;
mod resize;
mod sync;
mod target_changes;
mod volume_changes;
mod volume_writes;

pub use add_volume::{DiskRequest, add_volume};
pub use apply::{EditReach, apply, reach_of_edits};
pub use choose::{
    DeviceChoice, IfUnnamed, Selection, choose_instances, choose_volumes, describe_instance, describe_volume,
    without_repeats,
};
pub use draft::Draft;
pub use field_edits::{set_field, volume_edits};
pub use freeze_ssm::{pinning_edit, with_version};
pub use groups::{GroupRequest, group_edits, group_id, group_list, interface_at, security_groups};
pub use in_place_part::InPlacePart;
pub use proposal::Proposal;
pub use propose::Consent;
pub use resize::{resize, volume_only};
pub use sync::sync;
pub use volume_changes::{check_modifications, retarget, volume_change, volume_changes};
pub use volume_writes::declared_size;
