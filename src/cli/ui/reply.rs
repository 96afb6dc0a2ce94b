//! How a command ends: its exit code, and its answer as text or as one JSON object.

use std::process::ExitCode;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::app::App;
use super::page::Page;
use super::signals::INTERRUPTED;
use super::stdout;
use crate::aws::explain;
use crate::command::{Command, is_hidden};
use crate::problem::{Code, Hint, Problem};
use crate::session::Edits;
use crate::template::Template;

pub const DRY_RUN: &str = "That was a dry run. Nothing was changed.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Exit 0.
    Done,
    /// Exit 0.
    NothingToDo,
    /// Exit 0: a dry run, or a saved plan.
    Planned,
    /// Exit 1: the stack manages the instance, and no run is open.
    Failed,
    /// Exit 2.
    Usage,
    /// Exit 3: nothing was changed.
    Refused,
    /// Exit 4: `resume` or `abort` the run.
    Open,
    /// Exit 130: a signal came before the command began or took up a run.
    Interrupted,
}

impl Status {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Done | Self::NothingToDo | Self::Planned => 0,
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Refused => 3,
            Self::Open => 4,
            Self::Interrupted => INTERRUPTED,
        }
    }
}

/// What `--json` prints. Each command adds fields of its own.
#[derive(Serialize, JsonSchema)]
pub struct Output<T> {
    status: Status,
    exit_code: u8,
    error: Option<Problem>,
    #[serde(flatten)]
    fields: T,
}

/// What a reply prints on stdout.
#[derive(Clone, Copy)]
enum Rendering {
    Text,
    Json,
}

impl Rendering {
    fn of(app: &App) -> Self {
        if app.global.json { Self::Json } else { Self::Text }
    }
}

pub struct Reply {
    pub status: Status,
    text: Page,
    fields: Map<String, Value>,
    /// The first problem is the one that decided the status.
    problems: Vec<Problem>,
    /// The last line on stderr.
    closing: Option<String>,
    /// The edits that a run has left for the user to merge, with the template that it found in the stack.
    pub unwritten_edits: Option<(Edits, Template)>,
}

impl Reply {
    /// `text` goes to stdout, unless `--json` prints `fields` instead.
    pub fn new(status: Status, text: Page, fields: &(impl Serialize + JsonSchema)) -> Self {
        Self::text(status, text).with_fields(fields)
    }

    /// A reply that adds no fields to the JSON.
    pub fn text(status: Status, text: Page) -> Self {
        Self { status, text, fields: Map::new(), problems: Vec::new(), closing: None, unwritten_edits: None }
    }

    pub fn empty(status: Status) -> Self {
        Self::text(status, Page::for_stdout())
    }

    pub fn nothing_to_do(why: &str) -> Self {
        Self::text(Status::NothingToDo, Page::for_stdout().paragraph(why))
    }

    /// An error that came before anything was changed.
    pub fn from_error(error: &anyhow::Error) -> Self {
        let problem = explain(error);
        let status = match problem.code {
            code if code.is_usage() => Status::Usage,
            code if code.is_failure() => Status::Failed,
            _ => Status::Refused,
        };
        let closing =
            if problem.code == Code::Declined { "Cancelled. Nothing was changed." } else { "Nothing was changed." };
        let reply = Self::empty(status).with_problems([problem]);
        if status == Status::Usage { reply } else { reply.closing(closing) }
    }

    pub fn with_problems(mut self, problems: impl IntoIterator<Item = Problem>) -> Self {
        self.problems.extend(problems);
        self
    }

    pub fn with_fields(mut self, fields: &(impl Serialize + JsonSchema)) -> Self {
        if let Ok(Value::Object(fields)) = serde_json::to_value(fields) {
            self.fields.extend(fields);
        }
        self
    }

    /// This reply, for a command that has already done what `earlier` tells. After a change, the closing line is
    /// dropped, since that line may say that nothing was changed.
    pub fn after(mut self, earlier: Self) -> Self {
        self.text = earlier.text.followed_by(self.text);
        self.problems.extend(earlier.problems);
        if earlier.status != Status::Done && earlier.status != Status::Failed {
            return self;
        }
        if !self.fields.contains_key("run") {
            self.fields = earlier.fields.into_iter().chain(self.fields).collect();
        }
        self.status = match self.status {
            Status::Open => return self,
            Status::Done | Status::NothingToDo | Status::Planned => earlier.status,
            Status::Failed | Status::Usage | Status::Refused | Status::Interrupted => Status::Failed,
        };
        Self { closing: None, ..self }
    }

    /// The problem with this code, if that is why nothing was changed.
    pub fn refusal(&self, code: Code) -> Option<&Problem> {
        let problem = self.problems.first()?;
        if self.status == Status::Refused && problem.code == code { Some(problem) } else { None }
    }

    /// The reason why nothing was changed, if it would not stand in the way of modifying a volume.
    pub fn refusal_by_the_stack(&mut self) -> Option<&mut Problem> {
        let problem = self.problems.first_mut()?;
        if self.status == Status::Refused && problem.code.concerns_only_the_stack() { Some(problem) } else { None }
    }

    /// Prints the text now, ahead of a question about it.
    pub fn show_text(&mut self, app: &App) {
        if !app.global.json {
            std::mem::replace(&mut self.text, Page::for_stdout()).show();
        }
    }

    /// Adds a last line to stdout.
    pub fn ending_with(self, line: &str) -> Self {
        Self { text: self.text.blank().verbatim(line), ..self }
    }

    pub fn closing(self, line: impl Into<String>) -> Self {
        Self { closing: Some(line.into()), ..self }
    }

    /// Returns the exit code.
    pub fn print(mut self, app: &App) -> u8 {
        for hint in self.problems.iter_mut().flat_map(|problem| &mut problem.hints) {
            if let Hint::Command(command) = hint {
                *command = app.complete(command.clone());
            }
        }
        self.emit(Rendering::of(app))
    }

    /// Returns the exit code.
    fn emit(self, rendering: Rendering) -> u8 {
        let exit_code = self.status.exit_code();
        match rendering {
            Rendering::Text => self.text.show(),
            Rendering::Json => {
                let error = self.problems.first().cloned();
                print_json(&Output { status: self.status, exit_code, error, fields: self.fields });
            }
        }
        // To decline is no error. The exit code is still 3, so that `resize && deploy` does not go on to deploy.
        let errors = self.problems.iter().filter(|problem| problem.code != Code::Declined);
        let page = errors.fold(Page::for_stderr(), |page, problem| page.problem(problem));
        page.each(self.closing, Page::paragraph).show();
        unless_output_was_lost(exit_code)
    }
}

/// Lost output turns a success into a failure. Any other exit code stays, since it says more.
fn unless_output_was_lost(exit_code: u8) -> u8 {
    let Some(problem) = stdout::failure() else { return exit_code };
    Page::for_stderr().problem(&problem).show();
    exit_code.max(Status::Failed.exit_code())
}

/// A script gets its JSON object even if a signal ends planning. A person needs no message.
pub fn answer_early_signals(app: &App) {
    if app.global.json {
        app.signals
            .set_early_farewell(|cause| Reply::empty(Status::Interrupted).with_problems([cause]).emit(Rendering::Json));
    }
}

/// From here on, a second Ctrl-C or a panic ends the process with `status`, and with what `advise` makes of the cause.
pub fn set_farewell(app: &App, status: Status, advise: impl Fn(Problem) -> Problem + Send + 'static) {
    let rendering = Rendering::of(app);
    let farewell = move |cause| Reply::empty(status).with_problems([advise(cause)]).emit(rendering);
    app.signals.set_farewell(Box::new(farewell));
}

/// From here on, a second Ctrl-C or a panic ends the process with exit code 4 and the way on for the run or fleet `id`.
pub fn announce_open(app: &App, id: &str, advice: &'static str) {
    let resume = app.complete(Command::ours("resume").word(id));
    set_farewell(app, Status::Open, move |cause| cause.hint(advice).command(resume.clone()));
}

/// JSON escapes only some control characters by itself.
fn print_json(output: &impl Serialize) {
    let text = serde_json::to_string_pretty(output).unwrap_or_default();
    let escaped = |c: char| if is_hidden(c) && c != '\n' { format!("\\u{:04x}", u32::from(c)) } else { c.to_string() };
    stdout::write(&(text.chars().map(escaped).collect::<String>() + "\n"));
}

const STRAY_VALUE: &str = "error: there is an unexpected argument, which is not shown since it may be a secret\n\n\
    Give each parameter a flag of its own, as `--parameter KEY=VALUE`, with quotes around a value that has spaces.\n";

/// A word that clap does not expect after `--parameter` is likely a parameter's value, and may be a secret.
fn without_stray_value(error: &clap::Error) -> String {
    use clap::error::{ContextKind, ErrorKind};
    let passes_values = std::env::args_os().any(|argument| argument.to_string_lossy().contains("-parameter"));
    if passes_values
        && error.kind() == ErrorKind::UnknownArgument
        && let Some(stray) = error.get(ContextKind::InvalidArg)
        && !stray.to_string().starts_with("--")
    {
        return STRAY_VALUE.to_owned();
    }
    error.render().to_string()
}

/// Prints what clap has to say, which for `--help` is no error.
pub fn usage_error(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        stdout::remember_failure(error.print());
        return unless_output_was_lost(0).into();
    }
    let text = without_stray_value(error);
    Page::for_stderr().verbatim(&text).show();
    if std::env::args_os().any(|argument| argument == "--json") {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let message = lines.next().unwrap_or_default().trim_start_matches("error: ");
        let problem = Problem::new(Code::Usage, message).details(lines.map(str::to_owned));
        print_json(&Output { status: Status::Usage, exit_code: 2, error: Some(problem), fields: Map::new() });
    }
    Status::Usage.exit_code().into()
}
