//! How a run ended: finished, undone, or open with the next command.

mod fields;
mod headline;

mod replies;
mod text;

pub use fields::{Report, snapshots_taken};

pub use text::{STILL_REPLACEABLE, describe_filesystem, describe_snapshot, up_to_date};
