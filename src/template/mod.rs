//! CloudFormation templates as text and as values: reading, evaluating, finding references and editing in place.
//!
//! Nothing here touches AWS or the disk.

mod compare;
mod declaration;
mod diff;
mod document;
mod dynamic;
mod edit;
mod eval;
mod freeze;
mod graph;
pub mod intrinsic;
mod loops;
mod macros;
pub mod mappings;
mod patch;
mod paths;
mod read;
mod references;
mod scalar;
mod scope;
mod source;
mod splice;
mod stack_outputs;
pub mod symbol;
mod syntax;
#[cfg(test)]
pub mod tests;

pub use compare::{ascii_only, differences};
pub use declaration::{construct_path, default_of, is_from_ssm, is_list, is_secret};
pub use diff::{diff_of_parsed, template_diff};
pub use document::Template;
pub use dynamic::{dynamic_references, floating_names};
pub use edit::{Edit, apply_to_value};
pub use eval::{Evaluator, Knowledge, MAX_PRODUCED, Scope, Usage};
pub use freeze::freeze;
pub use graph::{Edge, Graph};
pub use loops::{expand_loops, with_loops_written_out, writing_out};
pub use macros::{Macro, macros};
pub use patch::Patch;
pub(crate) use paths::path;
pub use paths::{Path, Segment};
pub use read::MAX_BYTES;
pub use references::{Form, Reference, declarations_behind, parameters_behind, references};
pub use scalar::{plain_text, resolve, scalar_text};
pub use scope::is_within_the_limit;
pub use serde_json::Value;
pub use stack_outputs::StackOutput;
pub use syntax::Format;
