//! `render`: a plan made from a template alone, and the shell with which a person carries it out.

mod documents;
mod markdown;
mod offline;
mod script;

pub use documents::{Documents, RenderInput};
pub use markdown::Runbook;
pub use offline::{OfflinePlan, RenderRequest, VolumeTarget};
