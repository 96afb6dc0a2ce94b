//! What all findings share: their place in the file, their causes and the commands that they advise.

use std::collections::BTreeSet;

use serde_json::Value;

use super::finding::{Consequence, Finding, Origin, Rule};
use super::report::Checked;
use crate::command::{Arguments, Command};
use crate::inspect::{Baseline, Live, Subject};
use crate::judge::{Assumption, Comparison, Deployment, Difference, Fate, Kind, WrittenEdits};
use crate::plan::{has_owner, is_synthesized, new_values};
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;
use crate::template::symbol::{Piece, Text, is_known, is_known_text};
use crate::template::{Path, dynamic_references, parameters_behind, path};
use crate::text::listed;

/// Their values may be long, or secret.
const UNSHOWN: [&str; 4] = ["AdditionalInfo", "Attachments", "Content", "UserData"];
const LONGEST_SHOWN: usize = 80;

pub struct Wording<'a> {
    pub diff: Comparison<'a>,
    pub old: &'a Deployment,
    pub new: &'a Deployment,
    pub subject: &'a Subject,
    pub live: Option<&'a Live>,
    pub is_nested: bool,
    /// Whether the CDK wrote the new template.
    pub is_cdk: bool,
    /// The command that deploys the whole file in place, if `apply` would accept it.
    pub apply_command: Option<Command>,
    pub checked: Checked,
}

impl<'a> Wording<'a> {
    pub fn check(diff: Comparison<'a>, subject: &'a Subject, is_nested: bool) -> Checked {
        let (old, new, live) = (diff.old.deployment(), diff.new.deployment(), subject.live());
        let (is_cdk, checked) = (is_synthesized(new.root()), Checked::default());
        let mut this = Self { diff, old, new, subject, live, is_nested, is_cdk, apply_command: None, checked };
        this.apply_command = this.accepted_apply();
        for difference in this.diff.differences.clone() {
            let finding = this.word(&difference);
            this.checked.findings.extend(finding);
        }
        if this.diff.assumption != Assumption::Doubting {
            this.check_obstacles();
        }
        this.check_images();
        this.check_launch_settings();
        this.fix_documents();
        this.check_live();
        this.check_live_instances();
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
            Kind::Architecture => self.other_architecture(id, property),
            Kind::Departure(how) => self.departure(id, how),
            Kind::DataReplaced => self.replaced_data(id, property),
            Kind::DataMayBeReplaced => self
                .replaced_data(id, property)
                .uncertain("AWS's schema says only that this property replaces the resource for some values."),
            Kind::SecretRegenerated => self
                .change(Rule::DataReplaced, Consequence::Replaces, id, property)
                .detail("The secret gets a new random value, and whatever has the old one is locked out."),
            Kind::StacksDeleted => self.deleted_stacks(id, property),
            Kind::FixedInVolume => self
                .change(Rule::VolumeUpdateFails, Consequence::Fails, id, property)
                .detail("No update can change this property of a volume."),
            Kind::VolumeShrinks(now) => self.shrinking_volume(id, property, *now),
            Kind::Detached(volume) => self.detachment(id, property, volume),
            Kind::GroupRenewed => self.renewed_group(id, property),
            Kind::TypeChanged => self.changed_type(id),
            Kind::NamedDocument => self.named_document(id, property),
        };
        let is_of_a_disk = property.key(0) == Some(BLOCK_DEVICE_MAPPINGS);
        let caveat = is_of_a_disk.then(|| "The change set says only `Replacement: Conditional`.".to_owned());
        Some(finding.details(caveat))
    }

    fn accepted_apply(&self) -> Option<Command> {
        // `apply` keeps the values that are in doubt, and so may have nothing to do.
        let is_in_doubt = self.diff.assumption == Assumption::Doubting;
        let is_of_use = !is_in_doubt && self.diff.differences.iter().any(|found| found.is_within_apply());
        let flags = self.subject.flags.as_ref().filter(|_| is_of_use)?;
        // `apply` gives no value to a NoEcho parameter, or to one that comes from SSM.
        let mut given = self.new.input.given.clone();
        given.retain(|name, _| !self.new.secrets.contains(name));
        let takes_values = !self.new.secrets.iter().any(|name| self.diff.has_new_value(name))
            && self.live.is_none_or(|live| new_values(&live.deployed, self.new.written(), &given).is_ok());
        let in_place = || Comparison::new(self.old, self.new, self.diff.survey, Assumption::InPlace);
        let is_accepted = takes_values
            && WrittenEdits::new(self.old, self.new).others().is_empty()
            && in_place().beyond_apply().next().is_none();
        is_accepted.then(|| self.run_command("apply", flags.clone()))
    }

    /// A finding at `written` in the new template, about no property.
    pub fn finding_at(&self, code: Rule, verdict: Consequence, id: &str, written: &Path, message: String) -> Finding {
        Finding {
            code,
            severity: verdict.severity(),
            verdict,
            certain: true,
            stack: self.live.map(|live| live.deployed.survey.stack.name.clone()),
            origin: Origin::default(),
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

    /// A finding about a whole resource.
    pub fn finding_about(&self, code: Rule, verdict: Consequence, id: &str, message: String) -> Finding {
        self.finding_at(code, verdict, id, &path!["Resources", id], message)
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
            details.push("The new value is not known here, but one of its inputs has changed.".to_owned());
        }
        let message = describe(property, values);
        self.finding(code, verdict, id, property, message).details(details)
    }

    pub fn causes(&mut self, id: &str, property: &Path) -> Vec<String> {
        let mut causes = BTreeSet::new();
        causes.extend(self.diff.fates_behind(id, property).into_iter().map(|(target, fate)| match fate {
            Fate::Replaced(cause) => format!("{target} is replaced, since its {cause} changes."),
            Fate::Versioned(cause) => format!("{target} gets a new version, since its {cause} changes."),
            Fate::Updated { changed, .. } => format!("{target} is updated, since its {} changes.", listed(&changed)),
            Fate::Rerun(cause) => format!("{target} may come out different, since its {cause} changes."),
            Fate::Restarted(cause) => {
                format!("{target} is restarted, since its {cause} changes, and gets another public address.")
            }
            Fate::Outputs(_) => format!("An output of the nested stack {target} changes."),
        }));
        let neighbours = self.diff.moved_addresses_behind(id, property).into_iter();
        causes.extend(neighbours.map(|id| format!("The public address of {id} has moved since the last deployment.")));
        let moved = self.diff.moved_behind(id, property);
        causes.extend(moved.iter().map(|key| format!("The SSM parameter {key} has moved since the last deployment.")));
        for name in self.diff.outputs_behind(id, property).into_iter().flatten().map(|output| output.name()) {
            if self.diff.has_new_value(&name) {
                causes.insert(format!("It reads {name}, which has moved."));
            } else if self.diff.assumption == Assumption::Doubting {
                causes.extend(self.new.unsure.get(&name).cloned());
            }
        }
        let (new, expression) = (self.new, self.diff.expression(id, property));
        let parameters = parameters_behind(new.root(), expression);
        if self.diff.assumption == Assumption::Doubting {
            let from_ssm = dynamic_references(expression).into_iter().map(|found| found.name);
            if !expression.to_string().is_ascii()
                && new.has_lost_characters
                && !new.user_data_characters.contains_key(id)
            {
                causes.insert(
                    "AWS returns text outside ASCII as `?`, so the deployed text cannot be compared.".to_owned(),
                );
            }
            causes.extend(parameters.iter().cloned().chain(from_ssm).filter_map(|name| new.unsure.get(&name).cloned()));
        }
        let has_only_moved = |name: &String| new.ssm_keys.get(name).is_some_and(|key| moved.contains(key));
        for name in parameters.iter().filter(|name| self.diff.has_new_value(name) && !has_only_moved(name)) {
            causes.insert(self.why_another_value(name));
        }
        causes.into_iter().collect()
    }

    fn why_another_value(&self, name: &str) -> String {
        let shown = |side: &Deployment| {
            let value = side.scope.parameters.get(name)?;
            (is_known_text(value) && !side.secrets.contains(name)).then(|| show(&value.as_str().into()))
        };
        match shown(self.old).zip(shown(self.new)) {
            Some((old, new)) if self.is_nested => format!("This nested stack has {name}={old}, and would get {new}."),
            _ if self.is_nested => format!("The parent stack passes another value for {name}."),
            _ if self.new.input.given.contains_key(name) => format!("The parameter {name} is given another value."),
            _ => format!("The parameter {name} has another Default, which counts unless a value is passed."),
        }
    }

    /// `cfn-inplace COMMAND --stack …`, with a placeholder if no stack is known.
    pub fn command(&self, name: &'static str) -> Command {
        let stack = match &self.subject.baseline {
            Baseline::Stack(live) => &live.deployed.survey.stack.name,
            Baseline::File(file) => file.stack.as_deref().unwrap_or("STACK"),
        };
        Command::ours(name).option("--stack", stack)
    }

    /// A command that changes the stack.
    pub fn run_command(&self, name: &'static str, flags: Arguments) -> Command {
        let is_managed = self.live.map_or(self.is_nested || self.is_cdk, |live| has_owner(&live.deployed));
        self.command(name).with(flags).switch("--allow-managed-stack", is_managed)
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

/// A value that is not known is put in words, unless CloudFormation has a way to write it.
fn spell_text(text: &Text) -> String {
    let spell_piece = |piece: &Piece| {
        let label = match piece {
            Piece::Literal(literal) => return literal.clone(),
            Piece::Symbol(label) => label,
        };
        let words = match label.strip_prefix("ssm:") {
            Some(key) if let Some(key) = key.strip_suffix(" as it was") => format!("the earlier value of {key} in SSM"),
            Some(key) => format!("the value of {key} in SSM"),
            None if label.starts_with("Fn::") => format!("the result of {label}"),
            None if label.contains(' ') => label.clone(),
            None => return format!("${{{label}}}"),
        };
        if text.only_symbol().is_some() { words } else { format!("({words})") }
    };
    text.0.iter().map(spell_piece).collect()
}

fn spell(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "nothing".to_owned(),
        Value::String(text) if text.is_empty() => "\"\"".to_owned(),
        Value::String(text) => spell_text(&Text::parse(text)),
        Value::Array(items) => format!("[{}]", list(items.iter().map(spell).collect())),
        Value::Object(map) => {
            format!("{{{}}}", list(map.iter().map(|(key, item)| format!("{key}: {}", spell(item))).collect()))
        }
        other => other.to_string(),
    }
}
