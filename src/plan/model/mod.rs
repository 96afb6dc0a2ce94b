//! The plan as it is stored, and the steps that follow from it.

mod baseline;
mod change;
mod options;
mod plan;
mod step;

pub use baseline::{Baseline, InstanceBaseline, fingerprints, without_secrets};
pub use change::{Action, Change, GroupChange, Id, NewVolume, RecordedProperty, VolumeChange};
pub use options::{Bucket, Options, Order, Snapshots};
pub use plan::{Plan, Remarks, Server, StackRef, Workflow};
pub use step::{Step, Workload};
