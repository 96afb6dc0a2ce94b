//! `status`: the runs on this machine, and a stack's open run wherever it was started.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::ui::{App, Page, Reply, RunView, Status, write_changes};
use crate::inspect::find_stack;
use crate::plan::{Change, Marker};
use crate::problem::{Problem, shell_word};

const LISTED_ENDED_RUNS: usize = 5;

/// Show the open runs, and the latest that have ended.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cfn-inplace status --stack web")]
pub struct Args {
    /// A run's id
    #[arg(conflicts_with = "stack")]
    run: Option<String>,
    /// Only this stack's runs, including one that was started on another machine
    #[arg(long)]
    stack: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    /// Newest first.
    runs: Vec<RunView>,
    /// A run that is open in the stack, and has no usable state file here.
    elsewhere: Option<Elsewhere>,
    /// The state files that cannot be read.
    damaged: Vec<Problem>,
}

#[derive(Serialize, JsonSchema)]
struct Elsewhere {
    id: String,
    started_by: String,
    changes: Vec<Change>,
    next_command: String,
}

pub async fn run(app: &App, args: Args) -> Result<Reply> {
    let store = app.store()?;
    let listed = match &args.run {
        Some(id) => vec![Ok(store.read(id)?)],
        None => store.list().into_iter().rev().map(|(_, state)| state).collect(),
    };
    let damaged: Vec<_> = listed.iter().filter_map(|state| state.as_ref().err().cloned()).collect();
    let states =
        listed.into_iter().flatten().filter(|state| args.stack.as_ref().is_none_or(|stack| state.is_of_stack(stack)));
    let (open, ended): (Vec<_>, Vec<_>) = states.partition(|state| state.ending.is_none());
    let mut elsewhere = None;
    if let Some(stack) = args.stack.as_ref().filter(|_| open.is_empty()) {
        elsewhere = open_elsewhere(app, stack).await?;
    }

    let mut page = Page::for_stdout();
    if let Some(found) = &elsewhere {
        page = page.heading(&format!("Run {} is open in the stack, and not on this machine", found.id));
        page = write_changes(page.indented(&format!("Started by {}", found.started_by)), found.changes.iter());
        page = page.indented("If nobody is working on it any more:").command(&found.next_command);
    } else if open.is_empty() && damaged.is_empty() && args.run.is_none() {
        page = page.paragraph("No run is open.");
    }
    let shown = open.iter().chain(ended.iter().take(LISTED_ENDED_RUNS));
    let runs: Vec<_> =
        shown.map(|state| RunView::new(state, &store.root().join(&state.id), store.is_locked(&state.id))).collect();
    for view in &runs {
        page = view.write(page);
        if view.open && !view.running {
            page = page.command(&app.complete(&format!("cfn-inplace resume {}", view.id)));
        }
    }
    let status = if damaged.is_empty() || args.stack.is_some() { Status::Done } else { Status::Refused };
    let problems = damaged.clone().into_iter().filter(|_| status == Status::Refused);
    Ok(Reply::new(status, page, &Runs { runs, elsewhere, damaged }).with_problems(problems))
}

async fn open_elsewhere(app: &App, stack: &str) -> Result<Option<Elsewhere>> {
    let aws = app.connect().await?;
    let found = find_stack(&aws, stack).await?;
    Ok(Marker::find(&aws.template(&found.id).await?).map(|marker| Elsewhere {
        changes: marker.read().map(|record| record.plan.changes).unwrap_or_default(),
        next_command: app.complete(&format!("cfn-inplace recover --stack {}", shell_word(&found.name))),
        id: marker.run,
        started_by: marker.started_by,
    }))
}
