//! A run's events on stderr: a live line on a terminal, and plain lines elsewhere.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressStyle};

use super::app::App;
use super::page::{Page, warn};
use crate::plan::{Step, Workflow};
use crate::run::{Event, Observer};
use crate::text::printable;
use crate::workflow::{Description, Section};

const SPINNER: &str = "{spinner:.cyan} {prefix:<9.bold} {elapsed:>4}  {wide_msg:.dim}";
const BAR: &str = "{spinner:.cyan} {prefix:<9.bold} {elapsed:>4}  {bar:20} {pos:>3}%  {wide_msg:.dim}";

pub struct Progress {
    words: RefCell<Description>,
    is_live: bool,
    current: RefCell<Option<StepLine>>,
}

#[derive(Clone, Copy, PartialEq)]
enum StepEnd {
    Done,
    Stopped,
}

/// The line of the step that is going on.
struct StepLine {
    step: Step,
    started: Instant,
    bar: ProgressBar,
    /// Where there is no live line, a detail is not printed twice in a row.
    last_detail: String,
}

impl Progress {
    pub fn new(app: &App) -> Self {
        Self { words: RefCell::default(), is_live: Self::is_live(app), current: RefCell::new(None) }
    }

    pub fn is_live(app: &App) -> bool {
        console::Term::stderr().is_term() && app.global.verbose == 0
    }

    /// Chooses the words for the steps that follow.
    pub fn speak_of(&self, workflow: Workflow) {
        self.words.replace(workflow.describe());
    }

    /// Shows that `work` is going on, on a terminal.
    pub async fn while_busy<T>(app: &App, what: &str, work: impl Future<Output = T>) -> T {
        let bar = Self::new(app).bar("{spinner:.cyan} {wide_msg}").with_message(printable(what));
        let result = work.await;
        bar.finish_and_clear();
        result
    }

    /// A bar that counts `total` things, on a terminal.
    pub fn counter(app: &App, what: &str, total: usize) -> ProgressBar {
        let bar = Self::new(app).bar("{spinner:.cyan} {msg} {bar:20} {pos}/{len}").with_message(printable(what));
        bar.set_length(total as u64);
        bar
    }

    fn bar(&self, template: &str) -> ProgressBar {
        if !self.is_live {
            return ProgressBar::hidden();
        }
        let bar = ProgressBar::new(100).with_style(style(template));
        bar.enable_steady_tick(Duration::from_millis(100));
        bar
    }

    fn start(&self, step: Step) {
        if self.current.borrow().as_ref().is_some_and(|current| current.step == step) {
            return;
        }
        self.stop();
        let words = self.words.borrow().step(Section::Step(step));
        if !self.is_live {
            Page::for_stderr().paragraph(&format!("{}: {}", step.name(), words.told)).show();
        }
        let bar = self.bar(SPINNER).with_prefix(words.title).with_message(words.told);
        self.current.replace(Some(StepLine { step, started: Instant::now(), bar, last_detail: String::new() }));
    }

    fn detail(&self, text: &str) {
        match self.current.borrow_mut().as_mut() {
            Some(current) if self.is_live => current.bar.set_message(printable(text)),
            Some(current) if current.last_detail == text => {}
            Some(current) => {
                text.clone_into(&mut current.last_detail);
                Page::for_stderr().indented(text).show();
            }
            None => Page::for_stderr().indented(text).show(),
        }
    }

    /// Ends the line of a step that has not finished, if there is one.
    pub fn stop(&self) {
        self.end_step(StepEnd::Stopped);
    }

    fn end_step(&self, end: StepEnd) {
        let Some(StepLine { step, started, bar, .. }) = self.current.take() else { return };
        bar.finish_and_clear();
        let seconds = started.elapsed().as_secs_f32();
        if self.is_live {
            let words = self.words.borrow().step(Section::Step(step));
            let (sign, colour) = match end {
                StepEnd::Done => ("✔", Style::new().green()),
                StepEnd::Stopped => ("✘", Style::new().red()),
            };
            Page::for_stderr()
                .labelled(&format!("{sign} {:<8} {seconds:>4.0}s  ", words.title), &colour, &words.told)
                .show();
        } else {
            let ending = if end == StepEnd::Done { "done in" } else { "stopped after" };
            Page::for_stderr().paragraph(&format!("{}: {ending} {seconds:.1} s", step.name())).show();
        }
    }
}

impl Observer for Progress {
    fn report(&self, event: Event) {
        match event {
            Event::Started(step) => self.start(step),
            Event::Detail(text) => self.detail(&text),
            Event::Progress { what, percent } => {
                if let Some(current) = self.current.borrow().as_ref() {
                    current.bar.set_style(style(BAR));
                    current.bar.set_position(percent.into());
                }
                self.detail(&if self.is_live { what } else { format!("{what}: {percent}%") });
            }
            Event::Warning(text) => match self.current.borrow().as_ref() {
                Some(current) => current.bar.suspend(|| warn([text])),
                None => warn([text]),
            },
            Event::Finished => self.end_step(StepEnd::Done),
        }
    }
}

pub fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
