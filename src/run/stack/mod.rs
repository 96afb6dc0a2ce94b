//! One operation on the stack: checking, previewing, sending and following it.

mod concurrent_deployment;
mod gate;
mod history;
mod import_drift;
mod judging;
mod operation;
mod policy;
mod policy_changes;
mod recheck;
mod revert_script;
mod submit;
mod thaw;
mod update_gate;

pub use concurrent_deployment::handle_concurrent_deployment;
pub use gate::{Clearance, Gate};
pub use history::{failed_update, follow, has_new_operations, new_operations};
pub use import_drift::check_drift;
pub use judging::{clear_update, judge_stage, read_for_update};
pub use operation::{
    AttemptEnd, deploy_stage, discard, ensure_preview, gate_import, new_name, operate, prepare_submission,
    start_operation,
};
pub use policy::{hold_lock, policy_has_changed, read_policy, settle_policy, swap_policy};
pub use policy_changes::{change_policies, put_policies_back};
pub use recheck::with_ssm_advice;
pub use submit::{submit, submit_template};
pub use thaw::{keep_moved_attributes, keep_moved_parameters, live_instances};
pub use update_gate::{check_accepted, harm_from_parameters, judge_update};
