//! The procedure: which steps there are, their order, and when each is due.

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Run, State};
use crate::plan::{Change, Plan, Stage};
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
    Verify,
}

use Step::{Grow, Import, Modify, Protect, Release, Restore, Settle, Snapshot, Undo, Verify};

impl Step {
    pub const ALL: [Self; 10] = [Snapshot, Protect, Release, Modify, Grow, Undo, Import, Restore, Settle, Verify];
    const VOLUME_FIRST: [Self; 10] = [Snapshot, Modify, Grow, Protect, Release, Undo, Import, Restore, Settle, Verify];

    /// The steps of `plan`, in order.
    pub fn sequence(plan: &Plan) -> Vec<Self> {
        let options = &plan.options;
        let direct = plan.changes.iter().any(Change::is_direct);
        let volumes = plan.tended().next().is_some();
        let needed = |step: &Self| match step {
            Snapshot => volumes && options.snapshot,
            Protect | Release | Import => !plan.recipe.released.is_empty(),
            Modify => direct,
            Grow => direct && options.grow_filesystem,
            Restore => !plan.recipe.writes.is_empty(),
            Settle => volumes && (options.snapshot || options.grow_filesystem || options.wait_until_optimized),
            Undo => plan.changes.iter().any(|change| change.groups().is_some()),
            Verify => true,
        };
        (if options.volume_first { Self::VOLUME_FIRST } else { Self::ALL }).into_iter().filter(needed).collect()
    }

    /// Whether the step still has work to do. An abort is the same procedure with fewer steps due.
    pub(super) fn is_due(self, state: &State) -> bool {
        match self {
            Snapshot | Protect | Release | Grow => !state.aborting,
            Settle => !state.aborting || !state.made.is_empty(),
            // In an abort it sends nothing, and learns what became of what it sent.
            Modify => !state.aborting || !state.requests.is_empty(),
            Undo => state.aborting && !state.requests.is_empty() && !state.is_done(Import),
            Import => state.is_done(Release),
            Restore => state.is_done(Protect) || !state.decided().applied.is_empty(),
            Verify => state.has_changed_anything(),
        }
    }

    /// Whether `error` is a definite no, after which the run undoes itself. Any other error leaves it open.
    pub(super) fn is_undone_by(self, error: &anyhow::Error) -> bool {
        use Code::{Drift, GateStopped, ImportUnproven, InstanceState, RequestRejected, RolledBack, SnapshotFailed};
        let definite = [Drift, GateStopped, ImportUnproven, InstanceState, RequestRejected, RolledBack, SnapshotFailed];
        matches!(self, Snapshot | Protect | Release)
            && Problem::code_of(error).is_some_and(|code| definite.contains(&code))
    }

    pub(super) fn stage(self) -> Option<Stage> {
        match self {
            Protect => Some(Stage::Protect),
            Release => Some(Stage::Release),
            Import => Some(Stage::Import),
            Restore => Some(Stage::Restore),
            Snapshot | Modify | Grow | Undo | Settle | Verify => None,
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
            Verify => "verify",
        }
    }
}

impl Run<'_> {
    /// A step that returns without being done is looked at again.
    pub(super) async fn perform(&mut self, step: Step) -> Result<()> {
        match step {
            Snapshot => self.snapshot().await,
            Protect => self.protect().await,
            Release => self.release().await,
            Modify => self.modify().await,
            Grow => self.start_growing().await,
            Undo => self.undo().await,
            Import => self.import().await,
            Restore => self.restore().await,
            Settle => self.settle().await,
            Verify => self.verify().await,
        }
    }
}
