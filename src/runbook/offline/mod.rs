//! Planning from a template alone, for a run that a person carries out with the AWS CLI.

mod block;
mod choose;
mod declared;
mod looked_up;
mod plan;
mod request;
mod settings;
mod sharing;
#[cfg(test)]
mod tests;
mod values;

pub use declared::Device;
pub use looked_up::{Lookup, Watch};
pub use plan::OfflinePlan;
pub use request::{RenderRequest, VolumeTarget};
