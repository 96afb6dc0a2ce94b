//! `lock` and `unlock`: for the deployments that do not go through this tool.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::explain;
use crate::cli::ui::{App, Page, Reply, Status};
use crate::plan;
use crate::session::StackLock;

#[derive(clap::Args)]
pub struct Args {
    /// The stack's name or id. Its nested stacks go with it
    #[arg(long)]
    stack: String,
    /// Show which policies would change, and change none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Locks {
    /// The stack, and then those nested in it.
    stacks: Vec<LockOutcome>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Lock")]
struct LockOutcome {
    stack: String,
    locked: bool,
    /// Whether its policy was set, or in a dry run would be.
    changed: bool,
}

#[derive(Clone, Copy)]
pub enum LockGoal {
    Locked,
    Unlocked,
}

impl LockGoal {
    fn word(self) -> &'static str {
        match self {
            Self::Locked => "locked",
            Self::Unlocked => "unlocked",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Locked => {
                "The stack policy now denies any update that replaces or deletes an instance, a volume, or another \
                 type of data store that the stack has today. It does not stop a restart, or the deletion of the \
                 whole stack. cfn-inplace works on the stack as before."
            }
            Self::Unlocked => {
                "A stack policy can never be removed, so the rest of the policy stays. It allows everything that was \
                 allowed before the lock."
            }
        }
    }
}

pub async fn run(app: &App, args: &Args, goal: LockGoal) -> Result<Reply> {
    let aws = app.connect().await?;
    let mut page = Page::for_stdout();
    let mut stacks = Vec::new();
    let mut failure = None;
    for mut stack in StackLock::read_family(&aws, &app.store()?, &args.stack).await? {
        let wanted = match goal {
            LockGoal::Locked => stack.whole(),
            LockGoal::Unlocked => plan::Lock::default(),
        };
        let changed = wanted != *stack.lock();
        if !args.dry_run
            && let Err(error) = stack.set(&aws, wanted).await
        {
            failure = Some(error);
            break;
        }
        let verb = match (changed, args.dry_run) {
            (false, _) => "was already",
            (true, true) => "would be",
            (true, false) => "is now",
        };
        page = page.paragraph(&format!("Stack \"{}\" {verb} {}.", stack.name(), goal.word()));
        stacks.push(LockOutcome { stack: stack.name().to_owned(), locked: stack.lock().is_set(), changed });
    }
    let has_changed_any = stacks.iter().any(|outcome| outcome.changed);
    let status = match failure {
        Some(error) if !has_changed_any => return Err(error),
        Some(_) => Status::Failed,
        None if !has_changed_any => Status::NothingToDo,
        None if args.dry_run => Status::Planned,
        None => Status::Done,
    };
    if status == Status::Done {
        page = page.paragraph(goal.meaning());
    }
    Ok(Reply::new(status, page, &Locks { stacks }).with_problems(failure.iter().map(explain)))
}
