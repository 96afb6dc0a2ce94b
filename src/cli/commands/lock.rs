//! `lock` and `unlock`: for the deployments that do not go through this tool.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::aws::{Aws, explain};
use crate::cli::ui::{App, Page, Reply, Status};
use crate::inspect::find_stack;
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
    stacks: Vec<Lock>,
}

#[derive(Serialize, JsonSchema)]
struct Lock {
    stack: String,
    locked: bool,
    /// Whether its policy was set, or in a dry run would be.
    changed: bool,
}

pub async fn run(app: &App, args: &Args, locks: bool) -> Result<Reply> {
    let aws = app.connect().await?;
    set(&aws, &find_stack(&aws, &args.stack).await?.id, locks, args.dry_run).await
}

pub async fn set(aws: &Aws, stack_id: &str, locks: bool, is_dry_run: bool) -> Result<Reply> {
    let (mut page, mut stacks, mut failure) = (Page::for_stdout(), Vec::new(), None);
    let state = if locks { "locked" } else { "unlocked" };
    for mut lock in StackLock::read_family(aws, stack_id).await? {
        let changed = lock.policy_for(locks).is_some();
        if !is_dry_run && let Err(error) = lock.set(aws, locks).await {
            failure = Some(error);
            break;
        }
        let verb = match (changed, is_dry_run) {
            (false, _) => "was already",
            (true, true) => "would be",
            (true, false) => "is now",
        };
        page = page.paragraph(&format!("Stack \"{}\" {verb} {state}.", lock.name()));
        stacks.push(Lock { stack: lock.name().to_owned(), locked: lock.is_locked(), changed });
    }
    let has_changed_any = stacks.iter().any(|lock| lock.changed);
    let status = match failure {
        Some(error) if !has_changed_any => return Err(error),
        Some(_) => Status::Failed,
        None if !has_changed_any => Status::NothingToDo,
        None if is_dry_run => Status::Planned,
        None => Status::Done,
    };
    if status == Status::Done {
        page = page.paragraph(if locks {
            "The stack policy now denies any update that replaces or deletes an instance or a volume. It does not stop a \
             restart, or the deletion of the whole stack. cfn-inplace works on the stack as before."
        } else {
            "A stack policy can never be removed, so the rest of the policy stays. It allows everything that was \
             allowed before the lock."
        });
    }
    Ok(Reply::new(status, page, &Locks { stacks }).with_problems(failure.iter().map(explain)))
}
