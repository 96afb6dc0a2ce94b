//! A file for each command: its arguments, and its calls to a session.

pub mod add_volume;
pub mod apply;
pub mod check;
#[cfg(feature = "sandbox")]
pub mod demo;
pub mod deploy;
pub mod generate;
pub mod grow_filesystem;
pub mod iam_policy;
pub mod list;
pub mod lock;
pub mod render;
pub mod resize;
pub mod resume;
#[cfg(feature = "sandbox")]
pub mod sandbox;
pub mod security_groups;
pub mod selftest;
pub mod status;
pub mod sync;
pub mod wizard;
