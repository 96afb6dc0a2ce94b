//! A line for each stack of a fleet: live on a terminal, and one for each step elsewhere.

use std::cell::Cell;
use std::time::Duration;

use console::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};

use super::view::describe_standing;
use crate::cli::ui::app::App;
use crate::cli::ui::page::{Page, warn};
use crate::cli::ui::progress::{Progress, style};
use crate::run::{Event, Observer};
use crate::session::fleet::{Fleet, FleetObserver, Member, StackStanding};
use crate::text::printable;

const SPINNER: &str = "{spinner:.cyan} {prefix:.bold} {elapsed:>4}  {wide_msg:.dim}";

pub struct FleetProgress {
    lines: MultiProgress,
    fleet: Fleet,
    /// How many of the `total` stacks have had their turn.
    ended: Cell<usize>,
    total: usize,
}

struct StackLine<'a> {
    lines: &'a MultiProgress,
    name: String,
    bar: ProgressBar,
}

impl FleetProgress {
    pub fn new(app: &App, fleet: &Fleet, total: usize) -> Self {
        let target = if Progress::is_live(app) { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self { lines: MultiProgress::with_draw_target(target), fleet: fleet.clone(), ended: Cell::new(0), total }
    }
}

impl FleetObserver for FleetProgress {
    fn started(&self, member: &Member) -> Box<dyn Observer + '_> {
        let name = self.fleet.name_of(member);
        let bar = self.lines.add(ProgressBar::new_spinner().with_style(style(SPINNER)));
        let bar = bar.with_prefix(printable(&name)).with_message("checking the stack again");
        if !self.lines.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Box::new(StackLine { lines: &self.lines, name, bar })
    }

    fn ended(&self, member: &Member, standing: StackStanding) {
        self.ended.set(self.ended.get() + 1);
        let is_well = matches!(standing, StackStanding::Done | StackStanding::NothingToDo);
        let (sign, colour) = if is_well { ("✔ ", Style::new().green()) } else { ("✘ ", Style::new().red()) };
        let name = self.fleet.name_of(member);
        let line = format!("{name}: {} ({} of {})", describe_standing(standing), self.ended.get(), self.total);
        let sign = if self.lines.is_hidden() { "" } else { sign };
        self.lines.suspend(|| Page::for_stderr().labelled(sign, &colour, &line).show());
    }
}

impl Observer for StackLine<'_> {
    fn report(&self, event: Event) {
        let name = &self.name;
        match event {
            Event::Started(step) if self.bar.message() != step.name() => {
                self.bar.set_message(step.name());
                if self.lines.is_hidden() {
                    Page::for_stderr().paragraph(&format!("{name}: {}", step.name())).show();
                }
            }
            Event::Warning(text) => self.lines.suspend(|| warn([format!("{name}: {text}")])),
            Event::Started(_) | Event::Detail(_) | Event::Progress { .. } | Event::Finished => {}
        }
    }
}

impl Drop for StackLine<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.lines.remove(&self.bar);
    }
}
