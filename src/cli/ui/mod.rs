//! All that knows the terminal: flags, prompts, progress, text and JSON.

mod account;
mod app;
mod deployer;
mod deployment_view;
mod dialogue;
mod edits_view;
mod findings;
mod flags;
mod markdown;
mod page;
mod plan_view;
mod progress;
pub mod prompt;
pub mod questions;
pub mod reply;
pub mod report;
mod run_view;
mod sarif;
mod signals;

pub use app::{App, Global};
pub use deployer::{Deployer, Mode};
pub use deployment_view::{DeploymentView, Deployments};
pub use dialogue::{Dialogue, Planned, planned};
pub use findings::Format;
pub use flags::{AllowArgs, Extras, SourceArgs, StackArgs, TargetArgs, VolumeExtras, parse_device, parse_type};
pub use page::Page;
pub use plan_view::{PlanView, write_changes};
pub use progress::Progress;
pub use reply::{Output, Reply, Status};
#[cfg(test)]
pub use report::announce_open_run;
pub use report::{Report, describe_filesystem, describe_snapshot};
pub use run_view::RunView;
