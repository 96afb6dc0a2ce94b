//! The words that sum up a check and its changes. The text, the Markdown and the SARIF share them.

use crate::check::{CheckReport, Finding, JudgedChange, Judgement, Origin};
use crate::judge::ResourceAction;
use crate::text::counted;

impl CheckReport {
    pub fn judged(&self, judgement: Judgement) -> impl Iterator<Item = &JudgedChange> {
        self.changes.iter().filter(move |change| change.judgement == judgement)
    }

    /// What follows "The check found".
    pub fn summary(&self) -> String {
        let errors = self.findings.iter().filter(|finding| finding.is_error()).count();
        let unjudged = self.judged(Judgement::NotJudged).count();
        let is_complete = unjudged == 0 && self.unreadable.is_empty();
        let has_remarks = self.ignored > 0 || self.judged(Judgement::Listed).next().is_some();
        let mut summary = match self.findings.len() {
            0 if is_complete && !has_remarks => "nothing".to_owned(),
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
        let wordings = [
            (Judgement::Safe, "added or updated in place"),
            (Judgement::Finding, "with a finding"),
            (Judgement::Listed, "replaced or removed and not known to hold data"),
            (Judgement::NotJudged, "not judged"),
        ];
        let mut parts = Vec::new();
        for (judgement, words) in wordings {
            let count = self.judged(judgement).count();
            if count > 0 {
                parts.push(format!("{count} {words}"));
            }
        }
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
            (label, self.describe_listed(change))
        })
    }

    fn describe_listed(&self, change: &JudgedChange) -> String {
        let mut sentence = format!("{} ({})", change.name(), change.kind);
        if self.stacks_checked > 1
            && let Some(stack) = &change.stack
        {
            sentence += &format!(" in {stack}");
        }
        sentence += &format!("{}.", change.origin.environment_clause());
        if let Some(reason) = &change.reason {
            sentence += &format!(" {reason}");
        }
        sentence
    }
}

impl Origin {
    fn environment_clause(&self) -> String {
        self.environment.as_ref().map(|name| format!(", with {name}")).unwrap_or_default()
    }
}

impl Finding {
    /// The file and line, or else the stack.
    pub fn place(&self) -> String {
        let source = match (&self.file, &self.stack) {
            (Some(file), _) => file.clone(),
            (None, Some(stack)) => format!("stack {stack}"),
            (None, None) => String::new(),
        };
        match self.line {
            Some(line) => format!("{source}:{line}"),
            None => source,
        }
    }

    /// The headline, with its stack and environment.
    pub fn title(&self) -> String {
        self.headline_with_stack() + &self.origin.environment_clause()
    }
}
