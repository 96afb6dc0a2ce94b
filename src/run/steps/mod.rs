//! A file per step.

pub(super) mod filesystem;
mod import;
mod modify;
mod protect;
mod release;
mod restore;
mod settle;
pub(super) mod snapshot;
mod verify;
