//! A file per step.

pub mod filesystem;
pub mod import;
pub mod modify;
pub mod protect;
pub mod release;
pub mod restore;
pub mod settle;
pub mod snapshot;
pub mod update;
pub mod verify;
