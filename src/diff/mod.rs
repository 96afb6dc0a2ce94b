//! Pure: the one comparison of two templates, with each difference classified. `check` words it, and `apply` acts on it.

mod changes;
mod comparison;
mod departures;
mod deployment;
mod difference;
mod disks;
mod instance;
mod resolver;
#[cfg(test)]
pub mod tests;
mod unreported;
mod volumes;
mod written;

pub use changes::{Doubt, ResourceAction, ResourceChange};
pub use comparison::{Comparison, Pair};
pub use deployment::{Deployment, Input, Values};
pub use difference::{Class, Departure, Difference, DiskEdit, Kind, Replacement};
pub use disks::{all_mappings, is_modifiable, position_of};
pub use resolver::{Assumption, Fate};
pub use unreported::LiveUserData;
pub use written::{
    IMPORTED_PROPERTIES, RESTATED_PROPERTIES, WrittenEdits, is_in_place, is_within, lookups, needed_resources,
};
