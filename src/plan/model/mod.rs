//! The plan as it is stored, and the steps that follow from it.

mod baseline;
mod change;
mod followed_images;
mod options;
mod plan;
mod record;
mod run_policies;
mod sharing;
mod step;
#[cfg(test)]
mod tests;
mod update;

pub use baseline::{Baseline, InstanceBaseline, fingerprints, without_secrets};
pub use change::{Action, Change, DeletionChange, GroupChange, Id, NewVolume, RecordedProperty, VolumeChange};
pub use followed_images::{FollowedImage, followed_images, image_field, image_from_ssm, ssm_key_at};
pub use options::{Bucket, Options, Order, Snapshots};
pub use plan::{Plan, Remarks, Server, StackRef, Workflow};
pub use sharing::{Impact, OtherStack, Sharing};
pub use step::{Step, Workload};
pub use update::{Update, check_can_be_sent, upload_key};
