//! Any edit of a template: the part that is made in place, and the rest.

mod executing;
mod objection;
mod parts;
mod plain;
mod preparing;
mod review;

pub use executing::{Execution, Turn};
pub use plain::{PlainDeployment, delete_empty_stack, find_deployed, lacking_permissions, was_never_created};
pub use preparing::{Prepared, Request};
pub use review::{Review, leave_change_set, preview_update};
