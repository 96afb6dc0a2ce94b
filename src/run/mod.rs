//! The state machine that carries a plan out. Each step looks at AWS before it acts, so any step can be repeated.

mod changes;
mod driver;
mod ledger;
mod open_run;
mod preflight;
pub mod preview;
mod recover;
mod stack;
mod state;
mod steps;
mod store;
mod ticket;
mod versioned;

pub(crate) use changes::with_kind;
pub use changes::{ChangeKind, Cost};
pub use driver::{Resumption, drive, resume};
pub use ledger::ChangeStatus;
pub use open_run::{Context, Event, Observer, Run};
pub use preflight::{FirstPreview, bucket_candidates, preflight};
pub use recover::{recover_run, steps_done};
pub use stack::{
    Clearance, check_accepted, failed_update, harm_from_parameters, judge_update, read_for_update, read_policy, submit,
    submit_template,
};
pub use state::{Ending, LockStatus, Sources, State, StepRecord, is_run_id, new_run_id};
pub use steps::filesystem::{grow_command, grow_filesystem, growth_failure, guest_disk, probe_filesystem};
pub use steps::snapshot::{SnapshotAttempt, take_snapshot};
pub use store::{Checkpoints, Store};
pub use ticket::ticket;
pub use versioned::{Envelope, open_envelope, seal};
