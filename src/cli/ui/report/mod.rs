//! Watching a run to its end, and telling how it ended: finished, undone, or open with the next command.

mod fields;
mod headline;
mod supervising;
mod text;

pub use fields::{Report, snapshots_taken};
pub use supervising::supervise;
pub use text::{STILL_REPLACEABLE, describe_filesystem, describe_snapshot, up_to_date};
