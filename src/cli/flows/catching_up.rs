//! What a command does with the user's files when the stack needs nothing.

use std::path::PathBuf;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::ui::app::App;
use crate::cli::ui::edits_view::{describe_written, names_of_files, write_catch_up_command, write_unwritten_values};
use crate::cli::ui::flags::Intent;
use crate::cli::ui::page::Page;
use crate::cli::ui::prompt::{self, OnEnter};
use crate::cli::ui::reply::{DRY_RUN, Reply, Status};
use crate::command::Command;
use crate::plan::Proposal;
use crate::session::{Edits, Session, catch_up_command};

#[derive(Serialize, JsonSchema)]
pub struct CaughtUp {
    /// What the files lacked of the stack.
    edits: Edits,
    files_written: Vec<PathBuf>,
    /// What makes the edits that were not written. A file that is not known is a word in capitals.
    write_command: Option<Command>,
    warnings: Vec<String>,
}

/// Shows the edits of `proposal`, which changes no stack, and with `--write` makes them.
pub fn catch_up(app: &App, session: &Session, proposal: &Proposal, intent: Intent) -> Result<Reply> {
    let stack = &proposal.plan.stack.name;
    let (edits, rewrites) = session.rewrites(proposal)?;
    let sources = session.files.to_store(proposal);
    let warnings = proposal.plan.warnings.clone();
    let with_edits = |page: Page| {
        let page = edits.write(page.heading(&format!("Stack \"{stack}\" needs no change. Your source lacks this")));
        let page = edits.write_cdk_code(page);
        let page = if edits.template_diff.is_empty() { page } else { edits.write_other_stacks(page, app) };
        page.each(&warnings, Page::warning)
    };
    let writes = session.files.write && intent == Intent::Change && !rewrites.is_empty();
    let mut page = Page::for_stdout();
    if writes && app.can_ask() {
        with_edits(app.brief(Page::for_stderr())).blank().show();
        prompt::confirm(&format!("Write that to {}?", names_of_files(&rewrites.paths())), OnEnter::Yes)?;
    } else {
        page = with_edits(page);
    }
    let mut files_written = Vec::new();
    if writes {
        files_written = rewrites.write()?;
        page = page.heading(&describe_written(&files_written));
    }
    page = write_unwritten_values(page, &edits, &sources);
    let mut write_command = None;
    if !writes || edits.lacks_a_file(&sources) {
        write_command = catch_up_command(&proposal.plan, &sources, &edits).map(|command| app.complete(command));
    }
    page = write_catch_up_command(page, write_command.as_ref());
    let status = if writes { Status::Done } else { Status::Planned };
    let reply = Reply::new(status, page, &CaughtUp { edits, files_written, write_command, warnings });
    Ok(if intent == Intent::DryRun { reply.closing(DRY_RUN) } else { reply })
}
