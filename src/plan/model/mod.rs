//! The plan as it is stored, and the steps that follow from it.

mod baseline;
mod change;
mod options;
mod plan;
mod step;
mod update;

pub use baseline::{Baseline, InstanceBaseline, fingerprints, without_secrets};
pub use change::{Action, Change, DeletionChange, GroupChange, Id, NewVolume, RecordedProperty, VolumeChange};
pub use options::{Bucket, Options, Order, Snapshots};
pub use plan::{Plan, Remarks, Server, StackRef, Workflow};
pub use step::{Step, Workload};
pub use update::{Allowed, Update};
