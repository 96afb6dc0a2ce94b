//! One pass over two templates, and the wording that all its rules share.

use std::collections::BTreeSet;

use serde_json::Value;

use super::finding::{Finding, Rule, Verdict};
use super::resolve::{Fate, Resolver};
use super::side::Side;
use super::symbol::{is_known, show};
use super::{Checked, Live, kind};
use crate::aws::Instance;
use crate::problem::shell_word;
use crate::schema::{INSTANCE, LAUNCH_TEMPLATE, self, DOCUMENT, create_only, is_unpredictable};
use crate::template::{Path, Segment, dynamic_references, mangle, parameters_behind, references};

/// Their values may be long, or secret.
const UNSHOWN: [&str; 4] = ["AdditionalInfo", "Attachments", "Content", "UserData"];

pub struct Comparison<'a> {
    pub old: Resolver<'a>,
    pub new: Resolver<'a>,
    pub live: Option<&'a Live>,
    pub checked: Checked,
    doubting: bool,
}

/// A resource that both templates have, with its normal properties in each.
pub struct Pair<'a> {
    pub id: &'a str,
    pub before: Value,
    pub after: Value,
}

impl Pair<'_> {
    pub fn differs(&self, property: &str) -> bool {
        let is_absent = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let (before, after) = (&self.before[property], &self.after[property]);
        before != after && !(is_absent(before) && is_absent(after))
    }

    /// What happens at `path`, which starts with a property's name.
    pub fn describe(&self, path: &Path) -> String {
        let [before, after] = [&self.before, &self.after].map(|side| show(path.find(side).unwrap_or(&Value::Null)));
        if before == after || path.key(0).is_some_and(|property| UNSHOWN.contains(&property)) {
            return format!("{path} changes.");
        }
        format!("{path} changes from {before} to {after}.")
    }
}

impl<'a> Comparison<'a> {
    pub fn new(old: &'a Side, new: &'a Side, live: Option<&'a Live>, doubting: bool) -> Self {
        let (old, new) = (Resolver::new(old, new, doubting), Resolver::new(new, old, doubting));
        Self { old, new, live, checked: Checked::default(), doubting }
    }

    pub fn run(mut self) -> Checked {
        let (old, new) = (self.old.side, self.new.side);
        // A document is looked at for its own sake, and any other resource for what is made from it.
        let needed = new.needed_by(&[INSTANCE, DOCUMENT]);
        let is_watched =
            |side, id: &str| [INSTANCE, LAUNCH_TEMPLATE, DOCUMENT].contains(&kind(side, id)) || needed.contains(id);
        for id in old.order.iter().filter(|id| is_watched(old, id)) {
            let properties = self.old.resolve(&old.resource(id)["Properties"]);
            self.old.properties.insert(id, properties);
        }
        for id in new.order.iter().filter(|id| is_watched(new, id)) {
            let after = self.new.resolve(&new.resource(id)["Properties"]);
            let stays = kind(old, id) == kind(new, id) && self.existed(id) && self.new.exists(id) != "false";
            let before = self.old.properties.get(id.as_str()).filter(|_| stays).cloned();
            self.new.properties.insert(id, after.clone());
            if let Some(before) = before {
                self.compare(Pair { id, before, after });
            }
        }
        self.check_departures();
        self.check_launch_settings();
        self.fix_documents();
        self.check_live();
        self.checked
    }

    fn compare(&mut self, mut pair: Pair<'a>) {
        let kind = schema::kind(self.new.side.resource(pair.id));
        let fate = match kind {
            INSTANCE => self.check_instance(&mut pair).map(Fate::Replaced),
            DOCUMENT => self.check_document(&pair).map(Fate::Replaced),
            _ => {
                let properties = [&pair.after, &pair.before].into_iter().filter_map(Value::as_object).flatten();
                let mut changed = properties.map(|(name, _)| name.clone()).filter(|name| pair.differs(name));
                match create_only(kind).find(|property| pair.differs(property)) {
                    Some(property) => Some(Fate::Replaced(property.to_owned())),
                    None if kind == LAUNCH_TEMPLATE => changed.next().map(Fate::Versioned),
                    None => changed.find(|name| self.doubting && is_unpredictable(kind, name)).map(Fate::Rerun),
                }
            }
        };
        self.new.fates.extend(fate.map(|fate| (pair.id, fate)));
    }

    /// Whether the resource is there before the deployment. In doubt, it is.
    pub fn existed(&mut self, id: &str) -> bool {
        match self.live {
            Some(live) => live.deployed.survey.resources.contains_key(id),
            None => self.old.exists(id) != "false",
        }
    }

    pub fn instance(&self, id: &str) -> Option<&'a Instance> {
        self.live?.deployed.survey.instances.get(id).filter(|instance| instance.is_alive())
    }

    /// A finding at `written` in the new template, about no property.
    pub fn finding_at(&self, code: Rule, verdict: Verdict, id: &str, written: &Path, message: String) -> Finding {
        let input = &self.new.side.input;
        Finding {
            code,
            severity: verdict.severity(),
            verdict,
            certain: true,
            stack: self.live.map(|live| live.deployed.survey.stack.name.clone()),
            resource: id.to_owned(),
            property: None,
            file: input.file.clone(),
            line: input.template.line(written),
            message,
            details: Vec::new(),
            commands: Vec::new(),
            remedy: code.remedy().to_owned(),
        }
    }

    /// `property` is a path within the resource's normal properties.
    pub fn finding(&mut self, code: Rule, verdict: Verdict, id: &str, property: &Path, message: String) -> Finding {
        let written = self.written(id, property);
        Finding { property: Some(property.to_string()), ..self.finding_at(code, verdict, id, &written, message) }
    }

    pub fn written(&mut self, id: &str, property: &Path) -> Path {
        let start = ["Resources", id, "Properties"].map(Segment::from);
        self.new.locate(&[&start, property.segments()].concat().into())
    }

    /// A finding about a value that differs, with what made it differ.
    pub fn change(&mut self, code: Rule, verdict: Verdict, pair: &Pair, property: &Path) -> Finding {
        let causes = self.causes(pair.id, property);
        let is_unknown = [&pair.before, &pair.after].iter().any(|side| !property.find(side).is_none_or(is_known));
        let caveat = (is_unknown && causes.is_empty() && self.live.is_none())
            .then(|| "Its value is not known here, but what it is made from has changed.".to_owned());
        self.finding(code, verdict, pair.id, property, pair.describe(property)).details(causes).details(caveat)
    }

    /// The expression that gives `property` its value.
    pub fn expression(&mut self, id: &str, property: &Path) -> &'a Value {
        let written = self.written(id, property);
        // A property that is gone has no expression, and its parent's is not its own.
        let is_gone = self.new.properties.get(id).is_some_and(|normal| property.find(normal).is_none());
        written.find(self.new.side.root()).filter(|_| !is_gone).unwrap_or(&Value::Null)
    }

    /// The fates of the resources that `property` refers to.
    pub fn fates_behind(&mut self, id: &str, property: &Path) -> Vec<(String, Fate)> {
        let found = references(self.expression(id, property)).into_iter();
        let fate = |target: &str, attribute: Option<&str>| match self.new.fates.get(target)? {
            Fate::Versioned(_) if attribute != Some("LatestVersionNumber") => None,
            fate => Some((target.to_owned(), fate.clone())),
        };
        found.filter_map(|found| fate(&found.target, found.attribute.as_deref())).collect()
    }

    /// The SSM parameters behind `property` that have moved since the last deployment.
    pub fn moved_behind(&mut self, id: &str, property: &Path) -> Vec<String> {
        let (old, new, expression) = (self.old.side, self.new.side, self.expression(id, property));
        let typed = parameters_behind(new.root(), expression).into_iter().filter(|name| self.has_new_value(name));
        let typed = typed.filter_map(|name| new.ssm_keys.get(&name).filter(|key| old.ssm_keys.get(&name) == Some(key)));
        let dynamic = dynamic_references(expression).into_iter().filter(|found| found.version.is_none());
        let dynamic =
            dynamic.filter_map(|found| new.scope.text(new.root(), &serde_json::json!({ "Fn::Sub": found.name })));
        typed.cloned().chain(dynamic.filter(|name| old.ssm.get(name) != new.ssm.get(name))).collect()
    }

    fn has_new_value(&self, parameter: &str) -> bool {
        let [before, after] = [self.old.side, self.new.side].map(|side| side.scope.parameters.get(parameter));
        before.zip(after).is_some_and(|(before, after)| mangle(before) != mangle(after))
    }

    pub fn causes(&mut self, id: &str, property: &Path) -> Vec<String> {
        let mut causes = BTreeSet::new();
        causes.extend(self.fates_behind(id, property).into_iter().map(|(target, fate)| match fate {
            Fate::Replaced(cause) => format!("{target} is replaced, since its {cause} changes."),
            Fate::Versioned(cause) => format!("{target} gets a new version, since its {cause} changes."),
            Fate::Rerun(cause) => format!("{target} may come out different, since its {cause} changes."),
        }));
        let moved = self.moved_behind(id, property);
        causes.extend(moved.iter().map(|key| format!("The SSM parameter {key} has moved since the last deployment.")));
        let new = self.new.side;
        let (expression, doubting) = (self.expression(id, property), self.doubting);
        let used = parameters_behind(new.root(), expression)
            .into_iter()
            .chain(dynamic_references(expression).into_iter().map(|found| found.name));
        causes.extend(used.filter_map(|name| new.unsure.get(&name).filter(|_| doubting).cloned()));
        for name in parameters_behind(new.root(), expression) {
            if self.has_new_value(&name) && new.ssm_keys.get(&name).is_none_or(|key| !moved.contains(key)) {
                causes.insert(match new.input.given.contains_key(&name) {
                    true => format!("The parameter {name} is given another value."),
                    false => {
                        format!("The parameter {name} has another Default, which counts unless a value is passed.")
                    }
                });
            }
        }
        causes.into_iter().collect()
    }

    /// `cfn-inplace COMMAND --stack …`, with a placeholder if there is no stack.
    pub fn command(&self, command: &str, flags: &str) -> String {
        let stack = self.live.map_or("STACK".to_owned(), |live| shell_word(&live.deployed.survey.stack.name));
        format!("cfn-inplace {command} --stack {stack}{flags}")
    }

    /// The command that deploys the whole file in place, unless the change comes from outside the file.
    pub fn apply_command(&mut self, id: &str, property: &Path) -> Option<String> {
        let input = &self.new.side.input;
        let behind = parameters_behind(self.new.side.root(), self.expression(id, property));
        let is_given = behind.iter().any(|name| input.given.contains_key(name) && self.has_new_value(name));
        // `apply` does not follow an edit through a condition.
        let is_switched = self.old.side.root()["Conditions"] != self.new.side.root()["Conditions"]
            || parameters_behind(self.new.side.root(), &self.new.side.root()["Conditions"])
                .iter()
                .any(|name| self.has_new_value(name));
        let file = input.file.as_deref().filter(|_| !is_given && !is_switched)?;
        Some(self.command("apply", &format!(" --template {}", shell_word(file))))
    }

    pub fn report(&mut self, finding: Finding) {
        self.checked.findings.push(finding);
    }
}
