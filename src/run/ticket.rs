//! The report of a run for a change ticket: who did what, where and when, and what was checked.

use chrono::{DateTime, SecondsFormat, Utc};

use super::changes::with_kind;
use super::open_run::Run;
use super::state::{State, StepRecord};
use super::steps::filesystem::guest_disk;
use crate::guest::manual_commands;
use crate::plan::Plan;
use crate::text::printable;

const TICKET_FILE: &str = "report.txt";

pub fn ticket(state: &State) -> Vec<String> {
    let stack = &state.plan.stack;
    let mut lines = vec![
        format!("Run {}, by cfn-inplace {}: {}", state.id, env!("CARGO_PKG_VERSION"), state.standing()),
        format!("Started by {} at {}", state.marker.started_by, time(state.started)),
        format!("On {} in account {}, region {}", state.plan.subject(), stack.account, stack.region),
    ];
    let changes = state.plan.changes.iter().map(|change| {
        let (subject, effect) = with_kind!(change, |kind| kind.describe());
        let outcome = if state.has_made(change) { "made" } else { "not made" };
        format!("{} ({}), {subject}: {effect} ({outcome})", change.logical_id, change.instance_id)
    });
    let snapshots = state.snapshots.iter().filter_map(|(volume, id)| Some(format!("{} of {volume}", id.as_ref()?)));
    let filesystems = state.filesystems.iter().map(|(volume, report)| format!("{volume}: {}", report.message));
    let failures = state.failures.iter().map(|failure| format!("{failure}. {}", failure.details.join(" ")));
    let sections: [(&str, Vec<String>); 7] = [
        ("Changes", changes.collect()),
        ("Steps", state.steps.iter().map(describe_step).collect()),
        ("Snapshots", snapshots.collect()),
        ("File systems", filesystems.collect()),
        ("Compared at the end", state.compared.clone()),
        ("Failures", failures.collect()),
        ("To grow the file system by hand", commands_to_paste(&state.plan)),
    ];
    for (heading, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        lines.extend([String::new(), heading.to_owned()]);
        lines.extend(items.iter().map(|item| format!("  {}", item.trim_end())));
    }
    lines
}

/// The run has ended in any case, and `status` makes the same report from its state.
pub fn save_ticket(run: &Run) {
    let report = String::from_iter(ticket(&run.state).iter().map(|line| printable(line) + "\n"));
    run.checkpoints.write(TICKET_FILE, &report).ok();
}

fn commands_to_paste(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    for (change, volume) in plan.volumes().filter(|(_, volume)| plan.options.unreachable.contains(&volume.volume_id)) {
        let (platform, disk) = guest_disk(plan, change, volume);
        lines.push(format!("# On {}", change.instance_id));
        lines.extend(manual_commands(platform, &disk, volume.role()));
    }
    lines
}

fn describe_step(record: &StepRecord) -> String {
    let change_set = record.change_set.as_deref().unwrap_or_default();
    format!("{:<8}  {} to {}  {change_set}", record.step.name(), time(record.started), time(record.ended))
}

fn time(moment: DateTime<Utc>) -> String {
    moment.to_rfc3339_opts(SecondsFormat::Secs, true)
}
