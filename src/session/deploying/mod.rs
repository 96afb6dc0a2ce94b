//! Any edit of a template: the part that is made in place, and the rest.

mod creation;
mod executing;
mod preparing;
mod review;

pub use creation::{Creation, find_deployed};
pub use executing::{Execution, Turn};
pub use preparing::{Prepared, Request};
pub use review::{Review, leave_change_set, preview_update};
