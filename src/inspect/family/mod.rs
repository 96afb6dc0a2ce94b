//! A stack with those nested in it, beside the templates and values that a deployment would give them.

mod input;
mod nesting;
mod read;
mod subject;

pub use input::{Input, Values, input_of, read_input};
pub use nesting::{Nesting, Passing, local_file, unreadable};
pub use read::{FamilyReader, Lookahead};
pub use subject::{Child, ComparedWith, Earlier, Lineage, Live, OutputNow, Subject, descend, full_name};
