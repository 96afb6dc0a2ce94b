//! All that knows the terminal: flags, prompts, progress, text and JSON. Nothing here changes anything in AWS.

pub mod app;
mod check_summary;
mod costs;
pub mod deployment_view;
pub mod edits_view;
mod findings;
pub mod flags;
pub mod fleet;
pub mod locating;
mod markdown;
mod open_runs;
pub mod page;
pub mod plan_view;
pub mod progress;
pub mod prompt;
pub mod questions;
pub mod reply;
pub mod report;
mod run_view;
mod sarif;
mod search;
mod signals;
mod stdout;
pub mod volume_questions;

pub use app::{App, Global};
pub use deployment_view::{DeploymentView, Deployments};
pub use edits_view::write_catch_up_command;
pub use findings::{CheckFormat, FailOn};
pub use flags::{
    AllowArgs, Extras, FleetArgs, KeepArgs, SourceArgs, StackArgs, TargetArgs, VolumeExtras, parse_device, parse_type,
    unknown_value,
};
pub use fleet::{FleetReport, FleetView};
pub use open_runs::{Open, open_on_this_machine};
pub use page::{Page, aligned, warn};
pub use plan_view::{PlanView, write_changes};
pub use progress::Progress;
pub use reply::{Output, Reply, Status};
pub use report::{Report, describe_filesystem, describe_snapshot};
pub use run_view::{INSIDE, OUTSIDE, RunView, names_of};
