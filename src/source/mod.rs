//! The user's side: files of parameter values, and sources that a tool rewrites before it deploys them.

mod assembly;
mod generated;
mod packaged;
mod parameters;
mod reading;

pub use assembly::{AssemblyStack, Dependencies, assembly_stacks, chosen_stacks, published_file, stacks_to_deploy};
pub use generated::check_is_not_generated;
pub use packaged::as_packaged;
pub use parameters::{ParametersFile, no_such_parameter};
pub use reading::{bad_file, parse_template, read_file};
