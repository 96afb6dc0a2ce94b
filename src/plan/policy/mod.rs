//! Stack policies: reading them, and the lock and the guard that this tool writes.

mod guard;
mod lock;
mod statements;

pub use guard::{Guard, Guarded};
pub use lock::{Lock, ParentLock, Policy, WholeStack};
pub use statements::{ACTIONS, DELETE, MODIFY, POLICY_LIMIT, REPLACE, stand_in};
