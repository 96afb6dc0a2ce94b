//! Pure: the one judge. It gives a verdict on each resource of a stack and of its nested stacks, and decides what may
//! be deployed. What it cannot know is a verdict of its own.

mod behind;
mod changes;
mod comparison;
mod decision;
mod departures;
mod deployment;
mod difference;
mod disks;
mod exports;
mod fitting;
mod instance;
mod keeping;
mod likeness;
mod names;
mod nested;
mod obstacles;
mod resolver;
mod rulings;
mod swapped;
#[cfg(test)]
pub mod tests;
mod unknowns;
mod unreported;
mod verdict;
mod volumes;
mod walk;
mod writes;
mod written;

pub use changes::{Doubt, ResourceAction, UNKNOWN_VALUE};
pub use comparison::Comparison;
pub use decision::{Allowed, Decided, Decision, Sender, WayOut, decide_all};
pub use deployment::Deployment;
pub use difference::{Departure, Difference, DiskEdit, Kind, Replacement};
pub use disks::{all_mappings, is_modifiable, position_of};
pub use fitting::{NETWORK_PROPERTIES, is_network_respelled};
pub use keeping::{arguments_to_keep, is_kept, keepable_properties, split_kept};
pub use names::{unmatched_keeps, with_full_names};
pub use nested::pass_values_down;
pub use obstacles::{Obstacle, ObstacleKind};
pub use resolver::{Assumption, ResourceFate};
pub use rulings::{judge, judge_showing, judge_templates};
pub use swapped::{misstated_keys, swapped_attachments};
pub use verdict::{Ground, Ruling, Verdict, WorstCase};
pub use walk::{Compared, walk};
pub use writes::{LOOKAHEAD, Writes};
pub use written::{
    IMPORTED_PROPERTIES, RESTATED_PROPERTIES, WrittenEdits, is_in_place, is_within, lookups, needed_resources,
};
