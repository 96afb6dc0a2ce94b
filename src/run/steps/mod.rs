//! A file per step.

mod add_volume;
pub(super) mod filesystem;
mod groups;
mod import;
mod modify;
mod protect;
mod release;
mod restore;
mod settle;
pub(super) mod snapshot;
mod verify;
