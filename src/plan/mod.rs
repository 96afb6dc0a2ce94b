//! Pure: facts and a request become a plan, or a refusal.

mod catch_up;
mod cdk;
mod checks;
mod deploying;
mod mappings;
mod merged_edits;
mod model;
mod placement;
mod policy;
mod scoped;
mod stages;
mod workflows;

pub use catch_up::{CatchUp, Confirmation, NewParameters, SourceFiles, SourceValues, catch_up};
pub use cdk::{CdkCode, cdk_code, is_synthesized, machine_image, property_override};
pub use checks::{
    Drift, Revision, SKIPPING_NESTED, check_counts, check_deployable, check_is_at_rest, check_parent_passes_only_here,
    check_recovered_plan, check_status, check_template, checked_affected, has_owner, has_room_for_trial,
    has_unlisted_disks, open_run, regenerating_owner, resources_to_skip, user_data_matches, warn_of_mbr,
};
pub use deploying::{ClearedStage, Destination, Holds, Judged, LaunchDisks, Policies, clear_stage, is_locked};
pub use mappings::check_mappings_are_written_out;
pub use merged_edits::merged_edits;
pub use model::{
    Action, Baseline, Bucket, Change, DeletionChange, FollowedImage, GroupChange, Id, Impact, InstanceBaseline,
    NewVolume, Options, Order, OtherStack, Plan, RecordedProperty, Remarks, Server, Sharing, Snapshots, StackRef, Step,
    Update, VolumeChange, Workflow, Workload, check_can_be_sent, fingerprints, followed_images, image_field,
    image_from_ssm, ssm_key_at, upload_key, without_secrets,
};
pub use placement::{Placement, entry_of};
pub use policy::{DELETE, Guard, Guarded, Lock, MODIFY, ParentLock, Policy, REPLACE, WholeStack};
pub use scoped::Scoped;
pub use stages::{
    AffectedResources, ClearedUpdate, ExpectedRows, Frozen, INLINE_LIMIT, INTERLOCK, Marker, Outcome, PolicyChange,
    Purpose, S3_LIMIT, Source, StackPolicy, Stage, StageEdits, StageGuards, Starts, TRIAL_ID, Write, attributes_used,
    defused, edited, is_in_mappings, new_values, other_differences,
};
pub use workflows::{
    Consent, DeviceChoice, DiskRequest, Draft, EditReach, GroupRequest, IfUnnamed, InPlacePart, Proposal, Selection,
    add_volume, apply, check_modifications, choose_instances, choose_volumes, declared_size, describe_instance,
    describe_volume, group_id, interface_at, pinning_edit, reach_of_edits, resize, retarget, security_groups, sync,
    volume_changes, volume_edits, volume_only, with_version, without_repeats,
};
