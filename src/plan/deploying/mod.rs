//! From the judge's decisions to an update that may be sent, and to the policies that enforce them.

mod clearing;
mod images;
mod locks;
mod stage;

pub use clearing::Judged;
pub use images::HeldImages;
pub use locks::{Policies, is_locked};
pub use stage::{ClearedStage, clear_stage};
