//! What all findings share: their place in the file, their causes and the commands that they advise.

use std::collections::BTreeSet;

use serde_json::Value;

use super::finding::{Consequence, Finding, Rule};
use super::subject::{Checked, Live};
use crate::diff::{Assumption, Comparison, Deployment, Difference, Fate, Kind, WrittenEdits};
use crate::problem::shell_word;
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::symbol::{Text, is_known};
use crate::template::{Path, dynamic_references, parameters_behind};

/// Their values may be long, or secret.
const UNSHOWN: [&str; 4] = ["AdditionalInfo", "Attachments", "Content", "UserData"];
const LONGEST_SHOWN: usize = 80;

pub struct Wording<'a> {
    pub diff: Comparison<'a>,
    pub old: &'a Deployment,
    pub new: &'a Deployment,
    pub live: Option<&'a Live>,
    /// The command that deploys the whole file in place, if `apply` would accept it.
    pub apply_command: Option<String>,
    pub checked: Checked,
}

impl<'a> Wording<'a> {
    pub fn check(old: &'a Deployment, new: &'a Deployment, live: Option<&'a Live>, assumption: Assumption) -> Checked {
        let diff = Comparison::new(old, new, live.map(|live| &live.deployed.survey), assumption);
        let mut this = Self { diff, old, new, live, apply_command: None, checked: Checked::default() };
        this.apply_command = this.accepted_apply();
        for difference in this.diff.differences.clone() {
            let finding = this.word(&difference);
            this.checked.findings.extend(finding);
        }
        this.check_launch_settings();
        this.fix_documents();
        this.check_live();
        this.checked
    }

    fn word(&mut self, difference: &Difference) -> Option<Finding> {
        let Difference { resource: id, property, kind } = difference;
        let finding = match kind {
            Kind::DeleteOnTermination(_) => return None,
            Kind::Volume(edit) => self.edited_disk(difference, edit),
            Kind::DiskAdded(mapping) => self.added_disk(id, property, mapping),
            Kind::DiskRemoved(device) => {
                let message = format!("The mapping {} is removed.", show(device));
                self.finding(Rule::DiskRemoved, Consequence::Replaces, id, property, message)
            }
            Kind::DisksReordered => {
                let message = "The mappings change their order, or what decides between them.".to_owned();
                self.finding(Rule::MappingChanged, Consequence::Replaces, id, property, message)
            }
            Kind::Replaced(why) => self.replacement(id, property, *why),
            Kind::Restart => self.change(Rule::Restart, Consequence::Restarts, id, property),
            Kind::Departure(how) => self.departure(id, how),
            Kind::TypeChanged => self.changed_type(id),
            Kind::NamedDocument => self.named_document(id, property),
        };
        let is_of_a_disk = property.key(0) == Some(BLOCK_DEVICE_MAPPINGS);
        let caveat = is_of_a_disk.then(|| "The change set says only `Replacement: Conditional`.".to_owned());
        Some(finding.details(caveat))
    }

    fn accepted_apply(&self) -> Option<String> {
        let file = self.new.input.file.as_deref().filter(|_| !self.diff.differences.is_empty())?;
        // The advised command has no `--parameter`, so it would not deploy a newly given value.
        let is_given_anew =
            |name: &String| !self.old.declares(name) && self.new.declares(name) || self.diff.has_new_value(name);
        let in_place = Comparison::new(self.old, self.new, self.diff.survey, Assumption::InPlace);
        let is_accepted = !self.new.input.given.keys().any(is_given_anew)
            && in_place.beyond_apply().next().is_none()
            && WrittenEdits::new(self.old, self.new).others().is_empty();
        is_accepted.then(|| self.command("apply", &format!(" --template {}", shell_word(file))))
    }

    /// A finding at `written` in the new template, about no property.
    pub fn finding_at(&self, code: Rule, verdict: Consequence, id: &str, written: &Path, message: String) -> Finding {
        Finding {
            code,
            severity: verdict.severity(),
            verdict,
            certain: true,
            stack: self.live.map(|live| live.deployed.survey.stack.name.clone()),
            resource: id.to_owned(),
            property: None,
            file: self.new.input.file.clone(),
            line: self.new.input.template.line(written),
            message,
            details: Vec::new(),
            commands: Vec::new(),
            remedy: code.remedy().to_owned(),
        }
    }

    /// `property` is a path within the resource's resolved properties.
    pub fn finding(&mut self, code: Rule, verdict: Consequence, id: &str, property: &Path, message: String) -> Finding {
        let written = self.diff.written(id, property);
        Finding { property: Some(property.to_string()), ..self.finding_at(code, verdict, id, &written, message) }
    }

    /// A finding about a value that differs, with what made it differ.
    pub fn change(&mut self, code: Rule, verdict: Consequence, id: &str, property: &Path) -> Finding {
        let mut details = self.causes(id, property);
        let values = self.diff.values(id, property);
        if details.is_empty() && self.live.is_none() && !values.into_iter().all(is_known) {
            details.push("Its value is not known here, but what it is made from has changed.".to_owned());
        }
        let message = describe(property, values);
        self.finding(code, verdict, id, property, message).details(details)
    }

    pub fn causes(&mut self, id: &str, property: &Path) -> Vec<String> {
        let mut causes = BTreeSet::new();
        causes.extend(self.diff.fates_behind(id, property).into_iter().map(|(target, fate)| match fate {
            Fate::Replaced(cause) => format!("{target} is replaced, since its {cause} changes."),
            Fate::Versioned(cause) => format!("{target} gets a new version, since its {cause} changes."),
            Fate::Rerun(cause) => format!("{target} may come out different, since its {cause} changes."),
        }));
        let moved = self.diff.moved_behind(id, property);
        causes.extend(moved.iter().map(|key| format!("The SSM parameter {key} has moved since the last deployment.")));
        let (new, expression) = (self.new, self.diff.expression(id, property));
        let parameters = parameters_behind(new.root(), expression);
        if self.diff.assumption == Assumption::Doubting {
            let from_ssm = dynamic_references(expression).into_iter().map(|found| found.name);
            causes.extend(parameters.iter().cloned().chain(from_ssm).filter_map(|name| new.unsure.get(&name).cloned()));
        }
        let has_only_moved = |name: &String| new.ssm_keys.get(name).is_some_and(|key| moved.contains(key));
        for name in parameters.iter().filter(|name| self.diff.has_new_value(name) && !has_only_moved(name)) {
            causes.insert(if new.input.given.contains_key(name) {
                format!("The parameter {name} is given another value.")
            } else {
                format!("The parameter {name} has another Default, which counts unless a value is passed.")
            });
        }
        causes.into_iter().collect()
    }

    /// `cfn-inplace COMMAND --stack …`, with a placeholder if there is no stack.
    pub fn command(&self, command: &str, flags: &str) -> String {
        let stack = self.live.map_or("STACK".to_owned(), |live| shell_word(&live.deployed.survey.stack.name));
        format!("cfn-inplace {command} --stack {stack}{flags}")
    }

    pub fn report(&mut self, finding: Finding) {
        self.checked.findings.push(finding);
    }
}

/// What happens at `path`, which starts with a property's name.
pub fn describe(path: &Path, values: [&Value; 2]) -> String {
    let [before, after] = values.map(show);
    if before == after || path.key(0).is_some_and(|property| UNSHOWN.contains(&property)) {
        return format!("{path} changes.");
    }
    format!("{path} changes from {before} to {after}.")
}

/// A value in a sentence.
pub fn show(value: &Value) -> String {
    let text = spell(value);
    match text.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

fn spell(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "nothing".to_owned(),
        Value::String(text) if text.is_empty() => "\"\"".to_owned(),
        Value::String(text) => Text::parse(text).to_string(),
        Value::Array(items) => format!("[{}]", list(items.iter().map(spell).collect())),
        Value::Object(map) => {
            format!("{{{}}}", list(map.iter().map(|(key, item)| format!("{key}: {}", spell(item))).collect()))
        }
        other => other.to_string(),
    }
}
