//! Gathers what `check` compares: files, commits, cloud assemblies and stacks.

mod assembly;
mod environments;
mod files;
mod fix;
mod pairing;
mod passed;
mod region;
mod since;
mod stacks;

pub use assembly::{check_assemblies, check_assembly_stack, deployed_stack};
pub use environments::{Filter, has_usual_extension, looks_like_a_template};
pub use files::{Past, against_file, read_inputs};
pub use fix::{Fixing, fix};
pub use pairing::best_positions;
pub use passed::Passed;
pub use region::check_all;
pub use since::check_since;
pub use stacks::against_stack;
