//! Pure: the one comparison of two templates, with each difference classified. `check` words it, and `apply` acts on it.

mod comparison;
mod deployment;
mod difference;
mod disks;
mod instance;
mod resolver;
#[cfg(test)]
pub mod tests;
mod written;

pub use comparison::Comparison;
pub use deployment::{Deployment, Input, SsmParameters, Values};
pub use difference::{Departure, Difference, DiskEdit, Kind, Replacement};
pub use disks::{all_mappings, is_modifiable};
pub use resolver::{Assumption, Fate};
pub use written::{IMPORTED_PROPERTIES, WrittenEdits, is_in_place, lookups};
