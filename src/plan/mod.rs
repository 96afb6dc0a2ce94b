//! Pure: facts and a request become a plan, or a refusal.

mod cdk;
mod checks;
mod merged_edits;
mod model;
mod placement;
mod stages;
mod workflows;

pub use cdk::{CdkCode, cdk_code, is_synthesized, machine_image, property_override};
pub use checks::{
    Drift, FollowedImage, INLINE_LIMIT, Impact, OtherStack, Revision, S3_LIMIT, SKIPPING_NESTED, Sharing,
    check_children_again, check_counts, check_recovered_plan, check_secrets, check_status, check_template,
    followed_images, has_owner, has_room_for_trial, image_field, image_from_ssm, open_run, regenerating_owner,
    resources_to_skip, ssm_key_at, user_data_matches, warn_of_mbr,
};
pub use merged_edits::merged_edits;
pub use model::{
    Action, Allowed, Baseline, Bucket, Change, DeletionChange, GroupChange, Id, InstanceBaseline, NewVolume, Options,
    Order, Plan, RecordedProperty, Remarks, Server, Snapshots, StackRef, Step, Update, VolumeChange, Workflow,
    Workload, fingerprints, without_secrets,
};
pub use placement::{Placement, entry_of};
pub use stages::{
    AffectedResources, Allowance, ClearedUpdate, DELETE, ExpectedRows, Frozen, INTERLOCK, MARKER, MODIFY, Marker,
    Outcome, Purpose, Source, Stage, StageEdits, Starts, TRIAL_ID, Write, attributes_used, defused, edited, guard,
    is_in_mappings, is_locked, locked, new_values, unlocked, within_limit,
};
pub use workflows::{
    Consent, DeviceChoice, DiskRequest, Draft, GroupRequest, InPlacePart, Proposal, Scoped, Selection, add_volume,
    apply, check_modifications, check_written_out, choose_instances, choose_volumes, declared_size, describe_instance,
    describe_volume, group_id, interface_at, pinning_edit, resize, retarget, security_groups, sync, volume_changes,
    volume_edits, volume_only, with_version, without_repeats,
};
