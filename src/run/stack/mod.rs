//! One operation on the stack: checking, previewing, sending and following it.

mod concurrent_deployment;
mod gate;
mod history;
mod import_drift;
mod lifted_locks;
mod operation;
mod policy;
mod recheck;
mod revert_script;
mod submit;

mod thaw;
mod update_gate;

pub use concurrent_deployment::handle_concurrent_deployment;
pub use gate::{Clearance, Gate};
pub use history::{failed_update, follow, has_new_operations, new_operations};
pub use import_drift::check_drift;
pub use lifted_locks::{lift_locks, put_locks_back};
pub use operation::{deploy, gate_import, new_name, operate, prepare, preview_early, send};
pub use policy::{hold_lock, policy_has_changed, read_policy, settle_policy, swap_policy};
pub use recheck::with_ssm_advice;
pub use submit::{check_can_be_sent, key_of, submit, submit_template};
pub use thaw::{keep_moved_attributes, keep_moved_parameters, live_instances};
pub use update_gate::{check_accepted, harm_from_parameters, judge_update};
