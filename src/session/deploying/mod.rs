//! Any edit of a template: the parts that are made in place, and the rest.
//!
//! `preparing` plans a deployment, and changes nothing. There `parts` finds the edits in place, the judge rules on the
//! rest, and `objection` words the refusal if the rest may not be sent. `executing` then gives the runs in their order,
//! or `review` only previews the last update. `plain` creates a stack, or updates one that the judge may not read.

mod executing;
mod notes;
mod objection;
mod parts;
mod plain;
mod preparing;
mod review;

pub use executing::Execution;
pub use plain::{PlainDeployment, delete_empty_stack, find_deployed, lacking_permissions, was_never_created};
pub use preparing::{DeploymentRequest, Prepared};
pub use review::{Review, leave_change_set, preview_update};
