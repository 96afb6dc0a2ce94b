//! The course of a command that changes something: have it planned, show the plan, ask, have it carried out, report.

mod catching_up;
mod deployer;
mod dialogue;
pub mod fleet;
mod supervising;

pub use catching_up::CaughtUp;
pub use deployer::{DeployMode, Deployer};
pub use dialogue::{Dialogue, Planned, planned, tell};
pub use supervising::supervise;
