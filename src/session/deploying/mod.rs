//! Any edit of a template: the part that is made in place, and the rest.

mod clearing;
mod creation;
mod family;
mod images;
mod locks;
mod preparing;
mod rest;
mod review;
mod unseen;

pub use clearing::finish_deployment;
pub use creation::{Creation, find_deployed};
pub use preparing::{Prepared, Request};
pub use rest::Rest;
pub use review::{Review, leave_change_set, preview_update};
