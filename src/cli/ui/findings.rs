//! What `check` found, as text and as JSON, and the exit code that follows.

use console::Style;

use super::app::App;
use super::page::Page;
use super::reply::{Reply, Status};
use super::sarif;
use crate::check::{CheckReport, Finding, Fix, Severity, Unreadable};
use crate::problem::{Code, Problem};

impl CheckReport {
    pub fn reply(mut self, app: &App, strict: bool, as_sarif: bool) -> Reply {
        for command in self.findings.iter_mut().flat_map(|finding| &mut finding.commands) {
            *command = app.complete(command);
        }
        let errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let fails = errors > 0 || strict && !self.findings.is_empty();
        let status = match () {
            () if fails => Status::Refused,
            () if self.unreadable.is_empty() => Status::Done,
            () => Status::Failed,
        };
        let summary = self.summary(errors);
        let page = match () {
            () if as_sarif => {
                self.write_asides(Page::for_stderr()).show();
                Page::for_stdout().verbatim(&sarif::log(&self))
            }
            () if app.global.json => Page::for_stdout(),
            () => self.write(Page::for_stdout()),
        };
        let unreadable = self.unreadable.iter().map(|Unreadable { stack, error }| Problem {
            message: format!("stack \"{stack}\" was not checked: {error}"),
            ..error.clone()
        });
        let verdict = fails.then(|| Problem::new(Code::Findings, format!("the check found {summary}")));
        let reply = Reply::new(status, page, &self).with_problems(verdict.into_iter().chain(unreadable));
        if fails { reply } else { reply.closing(format!("The check found {summary}.")) }
    }

    fn summary(&self, errors: usize) -> String {
        let count = |n: usize, noun: &str| format!("{n} {noun}{}", if n == 1 { "" } else { "s" });
        let mut summary = match self.findings.len() {
            0 => "nothing".to_owned(),
            all => format!("{} and {}", count(errors, "error"), count(all - errors, "warning")),
        };
        summary.extend((self.stacks_checked > 0).then(|| format!(" in {}", count(self.stacks_checked, "stack"))));
        summary.extend((self.ignored > 0).then(|| format!(", and ignored {}", count(self.ignored, "finding"))));
        summary
    }

    fn write(&self, page: Page) -> Page {
        self.write_asides(self.findings.iter().fold(page, write_finding))
    }

    /// The diff of `--fix`, and the notes.
    fn write_asides(&self, page: Page) -> Page {
        let page = match &self.fix {
            Some(Fix { file, diff, .. }) if diff.is_empty() => page.paragraph(&format!("Nothing to fix in {file}.")),
            Some(Fix { file, diff, written: true }) => page.paragraph(&format!("Edited {file}:")).diff(diff),
            Some(Fix { file, diff, .. }) => page.paragraph(&format!("This would edit {file}:")).diff(diff),
            None => page,
        };
        self.notes.iter().fold(page, |page, note| page.labelled("Note: ", &Style::new().bold(), note))
    }
}

fn write_finding(page: Page, finding: &Finding) -> Page {
    let (severity, style) = match finding.severity {
        Severity::Error => ("error", Style::new().red().bold()),
        Severity::Warning => ("warning", Style::new().yellow().bold()),
    };
    let source = finding.file.clone().or(finding.stack.as_ref().map(|stack| format!("stack {stack}")));
    let line = finding.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = format!("{}{line}", source.unwrap_or_default());
    let page = page.line(&style, &format!("{place}: {severity}[{}]: {}", finding.code.name(), finding.headline()));
    let mut page = finding.details.iter().fold(page.indented(&finding.message), |page, detail| page.indented(detail));
    for (index, command) in finding.commands.iter().enumerate() {
        page = page.command(&format!("{} {command}", if index == 0 { "Instead:" } else { "     or:" }));
    }
    page.labelled("  Remedy: ", &Style::new().bold(), &finding.remedy).blank()
}
