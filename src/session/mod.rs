//! A change to one stack or to many, from the facts to the end of its run. Nothing here knows a terminal.

mod catching_up;
pub mod checking;
pub mod deploying;
mod edits;
mod ending;
mod expanded_source;
mod finding_files;
mod flag_values;
pub mod fleet;
mod listing;
mod locating;
mod locking;
mod out_directory;
mod planning;
mod regions;
mod repeats;
mod rewrites;
mod saved_plan;
mod stack_options;
mod user_files;
mod whose_parameters;

pub use edits::{Basis, Edits};
pub use ending::{SourceChanges, catch_up_command, edits_of_run, from_here, with_next_command};
pub use finding_files::{find_samconfig, find_sources};
pub use flag_values::{assignments, given_tags, list_items, overrides};
pub use listing::{Listing, VolumeRow};
pub use locating::{
    Host, LONGEST_LOOK, Resolved, for_display, hosts_named, live_hosts, short_host_name, with_mount_points_resolved,
};
pub use locking::{NestedLeftovers, StackLock};
pub use out_directory::write_into;
pub use planning::{Session, with_emergency_exit};
pub use regions::{Regions, is_pattern};
pub use repeats::{RepeatedDisk, RepeatedGrowth, ago};
pub use rewrites::parameters_diff;
pub use saved_plan::{SavedPlan, save_plan};
pub use stack_options::StackOptions;
pub use user_files::{Parameters, UserFiles, file_flags, read_template, without_aliases};
