//! From the judge's decisions to an update that may be sent, and to the policies that enforce them.

mod as_deployed;
mod clearing;
mod holds;
mod images;
mod launch_disks;
mod locks;
mod stage;

pub use clearing::Judged;
pub use holds::{Destination, Holds};
pub use launch_disks::LaunchDisks;
pub use locks::{Policies, is_locked};
pub use stage::{ClearedStage, clear_stage};
