//! The words for a check's account of every change, which the text and the Markdown share.

use crate::check::{Change, CheckReport, Finding, Judgement, Origin};
use crate::judge::ResourceAction;
use crate::text::counted;

impl CheckReport {
    pub fn judged(&self, judgement: Judgement) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |change| change.judgement == judgement)
    }

    /// What follows "The check found".
    pub fn summary(&self) -> String {
        let errors = self.findings.iter().filter(|finding| finding.is_error()).count();
        let unjudged = self.judged(Judgement::NotJudged).count();
        let is_complete = unjudged == 0 && self.unreadable.is_empty();
        let mut summary = match self.findings.len() {
            0 if is_complete && self.ignored == 0 && self.judged(Judgement::Listed).next().is_none() => {
                "nothing".to_owned()
            }
            0 => "no errors or warnings".to_owned(),
            all => format!("{} and {}", counted(errors, "error"), counted(all - errors, "warning")),
        };
        if self.stacks_checked > 0 {
            summary += &format!(" in {}", counted(self.stacks_checked, "stack"));
        }
        if self.ignored > 0 {
            summary += &format!(", and ignored {}", counted(self.ignored, "finding"));
        }
        if unjudged > 0 {
            summary += &format!(", and could not judge {}", counted(unjudged, "change"));
        }
        summary
    }

    /// How many resources change, and how many have each judgement.
    pub fn tally(&self) -> String {
        let parts = [
            (Judgement::Safe, "added or updated in place"),
            (Judgement::Finding, "with a finding"),
            (Judgement::Listed, "replaced or removed and not known to hold data"),
            (Judgement::NotJudged, "not judged"),
        ];
        let counted = parts.map(|(judgement, words)| (self.judged(judgement).count(), words));
        let parts: Vec<_> = counted.iter().filter(|(n, _)| *n > 0).map(|(n, words)| format!("{n} {words}")).collect();
        match self.changes.len() {
            0 => "No resource changes.".to_owned(),
            1 => format!("1 resource changes: {}.", parts.join(", ")),
            all => format!("{all} resources change: {}.", parts.join(", ")),
        }
    }

    /// Each change that the user should hear of though it has no finding, as a label and a sentence.
    pub fn listed(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.judged(Judgement::Listed).chain(self.judged(Judgement::NotJudged)).map(|change| {
            let label = match change.action {
                _ if change.judgement == Judgement::NotJudged => "Not judged",
                ResourceAction::Remove => "Removed",
                _ => "Replaced",
            };
            let stack = change.stack.as_ref().filter(|_| self.stacks_checked > 1).map(|name| format!(" in {name}"));
            let reason = change.reason.as_ref().map(|reason| format!(" {reason}"));
            let (stack, with, reason) = (stack.unwrap_or_default(), change.origin.with(), reason.unwrap_or_default());
            (label, format!("{} ({}){stack}{with}.{reason}", change.name(), change.kind))
        })
    }
}

impl Origin {
    fn with(&self) -> String {
        self.environment.as_ref().map(|name| format!(", with {name}")).unwrap_or_default()
    }
}

impl Finding {
    /// The file and line, or else the stack.
    pub fn place(&self) -> String {
        let source = self.file.clone().or(self.stack.as_ref().map(|stack| format!("stack {stack}")));
        source.unwrap_or_default() + &self.line.map(|line| format!(":{line}")).unwrap_or_default()
    }

    /// The headline, with where it happens.
    pub fn title(&self) -> String {
        self.headline_with_stack() + &self.origin.with()
    }
}
