//! What `check` found, as text and as JSON, and the exit code that follows.

use console::Style;

use super::app::App;
use super::page::Page;
use super::reply::{Reply, Status};
use super::{markdown, sarif};
use crate::check::{CheckReport, Finding, Fix, Judgement, Severity, Unreadable};
use crate::problem::{Code, Problem};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum CheckFormat {
    Text,
    Sarif,
    Markdown,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FailOn {
    Errors,
    /// Warnings and changes that were not judged, too.
    Doubts,
}

impl CheckReport {
    pub fn reply(mut self, app: &App, fail_on: FailOn, format: CheckFormat) -> Reply {
        for command in self.findings.iter_mut().flat_map(|finding| &mut finding.commands) {
            *command = app.complete(command.clone());
        }
        let has_doubts = !self.findings.is_empty() || self.judged(Judgement::NotJudged).next().is_some();
        let fails = self.findings.iter().any(Finding::is_error) || (fail_on == FailOn::Doubts && has_doubts);
        let status = if fails {
            Status::Refused
        } else if self.unreadable.is_empty() {
            Status::Done
        } else {
            Status::Failed
        };
        let summary = self.summary();
        let page = match format {
            CheckFormat::Sarif => {
                self.write_asides(Page::for_stderr()).show();
                Page::for_stdout().verbatim(&sarif::log(&self))
            }
            CheckFormat::Markdown => {
                self.write_fix(Page::for_stderr()).show();
                Page::for_stdout().verbatim(&markdown::comment(&self))
            }
            CheckFormat::Text if app.global.json => Page::for_stdout(),
            CheckFormat::Text => self.write_asides(self.findings.iter().fold(Page::for_stdout(), write_finding)),
        };
        let unreadable = self.unreadable.iter().map(|Unreadable { stack, error }| Problem {
            message: format!("stack \"{stack}\" was not checked: {error}"),
            ..error.clone()
        });
        let reply = Reply::new(status, page, &self);
        if fails {
            let verdict = Problem::new(Code::Findings, format!("the check found {summary}"));
            reply.with_problems([verdict]).with_problems(unreadable)
        } else {
            reply.with_problems(unreadable).closing(format!("The check found {summary}."))
        }
    }

    /// All but the findings.
    fn write_asides(&self, page: Page) -> Page {
        let mut page = self.write_fix(page).paragraph(&self.tally());
        for (label, text) in self.listed() {
            page = page.labelled(&format!("{label}: "), &Style::new().bold(), &text);
        }
        page.each(&self.notes, Page::note)
    }

    fn write_fix(&self, page: Page) -> Page {
        let Some(Fix { file, diff, parameters_diff, written }) = &self.fix else { return page };
        let edited = if *written { "Edited" } else { "This would edit" };
        let page = if diff.is_empty() {
            page.paragraph(&format!("Nothing to fix in {file}."))
        } else {
            page.paragraph(&format!("{edited} {file}:")).diff(diff)
        };
        match parameters_diff {
            Some(diff) => page.paragraph(&format!("{edited} the parameters file:")).diff(diff),
            None => page,
        }
    }
}

fn write_finding(page: Page, finding: &Finding) -> Page {
    let (severity, style) = match finding.severity {
        Severity::Error => ("error", Style::new().red().bold()),
        Severity::Warning => ("warning", Style::new().yellow().bold()),
    };
    let page =
        page.line(&style, &format!("{}: {severity}[{}]: {}", finding.place(), finding.code.name(), finding.title()));
    let mut page = page.indented(&finding.message).each(&finding.details, Page::indented);
    for (index, command) in finding.commands.iter().enumerate() {
        page = page.command(format!("{} {command}", if index == 0 { "Instead:" } else { "     or:" }));
    }
    page.labelled("  Remedy: ", &Style::new().bold(), &finding.remedy).blank()
}
