//! The procedure: which steps there are, and their order.

use Step::{Grow, Import, Modify, Protect, Release, Restore, Settle, Snapshot, Undo, Update, Verify};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::change::Change;
use super::options::{Options, Order};
use super::plan::Plan;
use crate::plan::stages::{Stage, StageEdits};
use crate::problem::{Code, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Snapshot,
    Protect,
    Release,
    Modify,
    Grow,
    /// Only in an abort.
    Undo,
    Import,
    Restore,
    Settle,
    /// The rest of a deployment.
    Update,
    Verify,
}

/// What decides which steps are needed, in a run and in a runbook alike.
pub struct Workload<'a> {
    pub stage_edits: &'a StageEdits,
    pub options: &'a Options,
    pub calls_ec2: bool,
    pub has_volumes: bool,
    pub can_be_undone: bool,
    pub has_update: bool,
}

impl Step {
    pub const ALL: [Self; 11] =
        [Snapshot, Protect, Release, Modify, Grow, Undo, Import, Restore, Settle, Update, Verify];
    const VOLUME_FIRST: [Self; 11] =
        [Snapshot, Modify, Grow, Protect, Release, Undo, Import, Restore, Settle, Update, Verify];

    pub fn sequence(plan: &Plan) -> Vec<Self> {
        Self::needed_for(&Workload {
            stage_edits: &plan.stage_edits,
            options: &plan.options,
            calls_ec2: plan.changes.iter().any(Change::is_direct),
            has_volumes: plan.volumes_in_scope().next().is_some(),
            can_be_undone: plan.changes.iter().any(Change::is_reversible),
            has_update: plan.update.is_some(),
        })
    }

    pub fn needed_for(work: &Workload) -> Vec<Self> {
        let options = work.options;
        let has_background_work =
            options.snapshots.are_taken() || options.grow_filesystem || options.wait_until_optimized;
        let needed = |step: &Self| match step {
            Snapshot => work.has_volumes && options.snapshots.are_taken(),
            Protect | Release | Import => !work.stage_edits.released.is_empty(),
            Modify => work.calls_ec2,
            Grow => work.calls_ec2 && options.grow_filesystem,
            Restore => !work.stage_edits.writes.is_empty(),
            Settle => work.has_volumes && has_background_work,
            Undo => work.can_be_undone,
            Update => work.has_update,
            Verify => true,
        };
        let all = if options.order == Order::VolumeFirst { Self::VOLUME_FIRST } else { Self::ALL };
        all.into_iter().filter(needed).collect()
    }

    /// Whether `error` is a definite no, after which the run undoes itself. Any other error leaves it open.
    pub fn is_undone_by(self, error: &anyhow::Error) -> bool {
        use Code::*;
        let definite = [Drift, GateStopped, ImportUnproven, InstanceState, RequestRejected, RolledBack, SnapshotFailed];
        Problem::code_of(error).is_some_and(|code| match self {
            // Only a run that has changed nothing yet meets these, when it sets the lock.
            _ if matches!(code, LockRefused | StalePlan) => true,
            Snapshot | Protect | Release => definite.contains(&code),
            Update => definite.contains(&code) || code == BadTemplate,
            Modify | Grow | Undo | Import | Restore | Settle | Verify => false,
        })
    }

    pub fn stage(self) -> Option<Stage> {
        match self {
            Protect => Some(Stage::Protect),
            Release => Some(Stage::Release),
            Import => Some(Stage::Import),
            Restore => Some(Stage::Restore),
            Snapshot | Modify | Grow | Undo | Settle | Update | Verify => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Snapshot => "snapshot",
            Protect => "protect",
            Release => "release",
            Modify => "modify",
            Grow => "grow",
            Undo => "undo",
            Import => "import",
            Restore => "restore",
            Settle => "settle",
            Update => "update",
            Verify => "verify",
        }
    }
}
