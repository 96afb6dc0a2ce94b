//! A file for each workflow, and what they share on the way from a request to a plan.

mod add_volume;
mod apply;
mod choose;
mod freeze_instances;
mod freeze_ssm;
mod groups;
mod in_place_part;
mod propose;
mod resize;
mod writes;

pub use add_volume::{DiskRequest, add_volume};
pub use apply::{EditReach, apply, reach_of_edits};
pub use choose::{
    DeviceChoice, Selection, choose_instances, choose_volumes, describe_instance, describe_volume, without_repeats,
};
pub use freeze_ssm::{pinning_edit, with_version};
pub use groups::{GroupRequest, group_edits, group_id, group_list, interface_at, security_groups};
pub use in_place_part::InPlacePart;

pub use propose::{Consent, Draft, Proposal};
pub use resize::{
    check_modifications, declared_size, resize, retarget, sync, volume_change, volume_changes, volume_only,
};

pub use writes::{set_field, volume_edits};
