//! Planning from a template alone, for a run that a person carries out with the AWS CLI.

mod blanks;
mod choose;
mod declared;
mod request;
mod settings;
mod sharing;
mod sketch;
#[cfg(test)]
mod tests;
mod values;

pub use blanks::{Lookup, Watch};
pub use declared::Device;
pub use request::{Disk, Request};
pub use sketch::Sketch;
