//! A fleet's plan and its report, as people and scripts see them.

use std::collections::BTreeSet;
use std::path::PathBuf;

use console::Style;
use schemars::JsonSchema;
use serde::Serialize;

use super::view::FleetView;
use crate::cli::ui::app::App;
use crate::cli::ui::costs::Costs;
use crate::cli::ui::edits_view::{describe_written, write_catch_up_command, write_lock};
use crate::cli::ui::page::Headline::{Caution, Done};
use crate::cli::ui::page::{Page, aligned};
use crate::cli::ui::plan_view::EDITS_AFTER_THE_RUN;
use crate::cli::ui::reply::Status;
use crate::cli::ui::report::{STILL_REPLACEABLE, describe_snapshot};
use crate::command::Command;
use crate::ebs::Spec;
use crate::plan::{Action, Change, Impact, Options, Order, OtherStack, Sharing, Workflow};
use crate::run::with_kind;
use crate::session::fleet::{FleetPlan, MergedEdit, MergedEdits, Pacing, StackStanding};
use crate::text::{counted, grouped, listed};

#[derive(Serialize, JsonSchema)]
pub struct FleetReport {
    pub fleet: FleetView,
    /// Of the plan, or after a run of the stacks that are done.
    totals: Totals,
    /// One for each template.
    pub edits: MergedEdits,
    pub files_written: Vec<PathBuf>,
    /// What makes the edits that were not written. What is not known is a word in capitals.
    pub write_commands: Vec<Command>,
}

#[derive(Serialize, JsonSchema)]
struct Totals {
    stacks: usize,
    instances: usize,
    volumes: usize,
    added_gib: u64,
    #[serde(flatten)]
    costs: Costs,
}

impl FleetReport {
    /// The totals are of the stacks that have this standing.
    pub fn new(fleet: FleetView, edits: MergedEdits, counting: StackStanding) -> Self {
        let changes: Vec<_> = fleet.with(counting).flat_map(|stack| stack.changes.clone()).collect();
        let volumes = || changes.iter().filter_map(Change::volume);
        let totals = Totals {
            stacks: fleet.with(counting).count(),
            instances: BTreeSet::from_iter(changes.iter().map(|change| &change.instance_id)).len(),
            volumes: volumes().count(),
            added_gib: volumes().map(|volume| u64::from(volume.to.size_gib.saturating_sub(volume.from.size_gib))).sum(),
            costs: Costs::of(&changes),
        };
        Self { fleet, totals, edits, files_written: Vec::new(), write_commands: Vec::new() }
    }

    pub fn set_write_commands(&mut self, commands: Vec<Command>, app: &App) {
        self.write_commands = commands.into_iter().map(|command| app.complete(command)).collect();
    }

    /// The totals come last, to be on the screen with the question.
    pub fn write_plan(&self, page: Page, app: &App) -> Page {
        let Self { fleet, totals, .. } = self;
        let mut page =
            app.brief(page).heading(&format!("Plan for {} ({})", counted(totals.stacks, "stack"), fleet.place()));
        let mut rows = Vec::new();
        for stack in fleet.with(StackStanding::NotStarted) {
            rows.extend(stack.changes.iter().map(|change| row(&stack.name, change)));
        }
        for line in aligned(&rows) {
            page = page.line(&Style::new(), &format!("  {line}"));
        }
        for (label, standing) in
            [("Nothing to do in", StackStanding::NothingToDo), ("Refused, and left out:", StackStanding::Refused)]
        {
            let names = listed(fleet.with(standing).map(|stack| &stack.name));
            if !names.is_empty() {
                page = page.indented(&format!("{label} {names}."));
            }
        }
        page = self.write_edits(page, EDITS_AFTER_THE_RUN);
        page = page.section("Notes", &said_of_stacks(fleet.stacks.iter().map(|it| (&it.name, &it.notes))));
        page = page.section("Warnings", &said_of_stacks(fleet.stacks.iter().map(|it| (&it.name, &it.warnings))));
        self.write_totals(page)
    }

    fn write_totals(&self, mut page: Page) -> Page {
        let Self { fleet, totals, .. } = self;
        let volumes = counted(totals.volumes, "volume");
        let instances = counted(totals.instances, "instance");
        let added = if totals.added_gib == 0 { String::new() } else { format!(", and {} GiB more", totals.added_gib) };
        page =
            page.heading("Totals").indented(&format!("{volumes} of {instances}{added}. No instance is interrupted."));
        page = totals.costs.write(page);
        if fleet.with(StackStanding::NotStarted).any(|stack| !stack.locks.is_empty()) {
            page = page.indented("Each instance that changes will be locked against replacement, by a stack policy.");
        }
        if totals.stacks > 1
            && let Some(first) = fleet.with(StackStanding::NotStarted).next()
        {
            let Pacing { concurrency, keep_going } = fleet.pacing;
            let failure =
                if keep_going { "A failure does not stop the others." } else { "After a failure, no other starts." };
            page =
                page.indented(&format!("{} goes first and alone, then {concurrency} at a time. {failure}", first.name));
        }
        page
    }

    pub fn has_grown_any(&self) -> bool {
        self.totals.added_gib > 0
    }

    pub fn question(&self) -> String {
        let stacks = format!("{} ({})", counted(self.totals.stacks, "stack"), self.fleet.place());
        match self.fleet.workflow {
            Workflow::Sync => format!("Write what was changed by hand into the templates of {stacks}?"),
            _ => format!(
                "Change {} in {stacks}, as the plan shows? This cannot be undone.",
                counted(self.totals.volumes, "volume")
            ),
        }
    }

    pub fn write_ending(&self, plan: &FleetPlan, status: Status, app: &App) -> Page {
        let Self { fleet, totals, .. } = self;
        let is_well =
            status == Status::Done && fleet.stacks.iter().all(|stack| stack.standing <= StackStanding::NothingToDo);
        let headline = if fleet.open {
            Caution("Stopped")
        } else if is_well {
            Done
        } else {
            Caution("Ended")
        };
        let kept = if is_well { ", and no instance was replaced" } else { "" };
        let summary = format!("The change is made in {}{kept}.", counted(totals.stacks, "stack"));
        let mut page = fleet.write_standings(app.brief(Page::for_stdout()).outcome(headline, &summary));
        let finished = listed(fleet.stacks.iter().filter(|stack| stack.finished_by_abort).map(|stack| &stack.name));
        if !finished.is_empty() {
            page = page.indented(&format!(
                "Not undone: {finished}. EC2 had already made the change, so the run was finished instead."
            ));
        }
        let snapshots = Vec::from_iter(fleet.stacks.iter().flat_map(|stack| &stack.snapshots));
        page = match &snapshots[..] {
            [] => page,
            [(volume_id, id)] => page.indented(&describe_snapshot(id, volume_id)),
            all => {
                page.indented(&format!("{} snapshots were taken. They are billed until you delete them.", all.len()))
            }
        };
        page = self.write_merging(page);
        if !fleet.open && !self.edits.0.is_empty() {
            let status = app.complete(Command::ours("status").word(&fleet.id));
            page = page.blank().paragraph(&format!("`{status}` shows the edits again."));
        }

        let locked = Vec::from_iter(fleet.stacks.iter().filter(|stack| !stack.locked.is_empty()));
        if !locked.is_empty() {
            let whose = format!("the changed instances of {}", listed(locked.iter().map(|stack| &stack.name)));
            page = write_lock(page, &whose, "STACK", app);
        }
        if totals.stacks > 0
            && let Some(first) = plan.members.first()
        {
            page = self.write_what_is_left(page, &first.saved.plan.options);
        }
        write_catch_up_command(page, &self.write_commands)
    }

    fn write_what_is_left(&self, mut page: Page, options: &Options) -> Page {
        if self.has_grown_any() && !options.grow_filesystem {
            page = page
                .heading("The file systems have not grown")
                .indented("`cfn-inplace grow-filesystem --device VOLUME_ID` grows one through SSM.");
        }
        if options.order == Order::VolumeOnly {
            page = page
                .heading("The templates still have the old values")
                .indented("Editing them would replace the instances. Run `cfn-inplace sync` on the same stacks.");
        }
        page
    }

    /// What the user must do before the next deployment.
    pub fn write_merging(&self, page: Page) -> Page {
        let page = if self.files_written.is_empty() {
            self.write_edits(page, "Merge these edits before you deploy again")
        } else {
            self.write_edits(page, &describe_written(&self.files_written))
        };
        let stacks = self.edits.0.iter().flat_map(|merged| &merged.stacks);
        let pins = said_of_stacks(stacks.map(|own| (&own.name, &own.edits.pins)));
        page.section(STILL_REPLACEABLE, &pins)
    }

    fn write_edits(&self, page: Page, heading: &str) -> Page {
        self.edits.0.iter().fold(page, |page, merged| write_merged(page.heading(heading), merged))
    }
}

/// Each sentence once, after the stacks that it is said of.
fn said_of_stacks<'a>(stacks: impl Iterator<Item = (&'a String, &'a Vec<String>)>) -> Vec<String> {
    let said = stacks.flat_map(|(name, sentences)| sentences.iter().map(move |text| (text.clone(), name)));
    grouped(said).into_iter().map(|(text, names)| format!("{}: {text}", listed(names))).collect()
}

fn row(stack: &str, change: &Change) -> Vec<String> {
    let (subject, effect) = match &change.action {
        Action::Volume(volume) if volume.is_real() => (
            volume.device.to_string(),
            format!("{} -> {}", describe_briefly(&volume.from), describe_briefly(&volume.to)),
        ),
        Action::Volume(volume) => (volume.device.to_string(), format!("already {}", volume.to)),
        _ => with_kind!(change, |kind| kind.describe()),
    };
    vec![stack.to_owned(), change.logical_id.clone(), subject, effect]
}

/// Describes `spec`, and leaves out a speed that any volume of its type has.
fn describe_briefly(spec: &Spec) -> String {
    let plain = Spec::new(spec.size_gib, &spec.volume_type, None, None);
    if *spec == plain.clone().with_baseline() { plain.to_string() } else { spec.to_string() }
}

fn write_merged(page: Page, merged: &MergedEdit) -> Page {
    let mut page = page.indented(&format!("In the template of {}:", merged.names()));
    match &merged.template_diff {
        Some(diff) if diff.is_empty() => page = page.indented("Its text stays as it is."),
        Some(diff) => page = page.diff(diff),
        None => {
            page = page.warning("No one template can hold these edits. Each stack needs a copy with its own.");
            for own in &merged.stacks {
                page = page.indented(&format!("For {}:", own.name)).diff(&own.edits.template_diff);
            }
        }
    }
    page = write_values_to_pass(page, merged);
    for own in &merged.stacks {
        page = own.edits.write_cdk_code(page.each(&own.edits.owner, Page::indented));
    }

    write_other_stacks(page, &merged.other_stacks)
}

/// Every stack is named here, however many there are, since each needs its value.
fn write_values_to_pass(mut page: Page, merged: &MergedEdit) -> Page {
    let mut values = Vec::new();
    for own in &merged.stacks {
        values.extend(own.edits.parameters.iter().map(|(name, value)| (format!("{name}={value}"), &own.name)));
    }
    for (value, stacks) in grouped(values.into_iter()) {
        let stacks = Vec::from_iter(stacks.into_iter().map(String::as_str)).join(", ");
        page = page.indented(&format!("Pass {value} in every deployment of {stacks}, and to no other stack."));
    }
    page
}

fn write_other_stacks(mut page: Page, others: &Sharing) -> Page {
    let name = |stack: &OtherStack| match &stack.region {
        Some(region) => format!("{} ({region})", stack.name),
        None => stack.name.clone(),
    };
    let endangered = Vec::from_iter(others.endangered().map(name)).join(", ");
    if !endangered.is_empty() {
        page = page.warning(&format!(
            "Do not deploy the edited template to {endangered}: that would replace an instance. Make the same change \
             there first, or keep a copy without the edit."
        ));
    }
    for stack in others.stacks.iter().filter(|stack| stack.impact != Impact::Replaced) {
        page = stack.write_effects(page);
    }
    if others.account_search.is_some() {
        return page.indented(&others.unsearched());
    }
    let here = if others.region_was_searched { "" } else { "Not every stack was examined. " };
    page.indented(&format!(
        "{here}Before you deploy the template to another region or account, run `cfn-inplace check` there."
    ))
}
