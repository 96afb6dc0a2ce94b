//! Instances that a deployment takes out of the stack.

use std::collections::HashMap;

use serde_json::Value;

use super::comparison::Comparison;
use super::finding::{Finding, Rule, Verdict};
use super::kind;
use super::symbol::is_known;
use crate::schema::{INSTANCE};
use crate::template::path;

impl Comparison<'_> {
    pub fn check_departures(&mut self) {
        let (old, new) = (self.old.side, self.new.side);
        let arrivals = new.order.iter().filter(|id| kind(new, id) == INSTANCE && old.resource(id).is_null());
        let arrivals: HashMap<_, _> =
            arrivals.filter_map(|id| Some((likeness(self.new.properties.get(id.as_str())?), id.as_str()))).collect();
        for id in old.order.iter().filter(|id| kind(old, id) == INSTANCE) {
            if self.existed(id) {
                let twin = self.old.properties.get(id.as_str()).and_then(|it| arrivals.get(&likeness(it)).copied());
                let finding = self.departure(id, twin);
                self.checked.findings.extend(finding);
            }
        }
    }

    /// `twin` is a new instance with the same properties.
    fn departure(&mut self, id: &str, twin: Option<&str>) -> Option<Finding> {
        let (old, new, resource) = (self.old.side, self.new.side, path!["Resources", id]);
        // The policy that counts is the one deployed before.
        let policy = self.old.resolve(&old.resource(id)["DeletionPolicy"]);
        let is_retained = policy == "Retain" || policy == "RetainExceptOnCreate";
        let verdict = if is_retained { Verdict::Abandons } else { Verdict::Terminates };
        let at = |this: &Self, code, place, message| this.finding_at(code, verdict, id, &place, message);

        if new.resource(id).is_null() {
            if let Some(twin) = twin {
                let message = format!("It is now called {twin}, which to CloudFormation is another instance.");
                return Some(at(self, Rule::InstanceRenamed, path!["Resources", twin], message));
            }
            let finding = at(self, Rule::InstanceRemoved, resource.clone(), "It is not in the template.".to_owned());
            return Some(match &old.input.file {
                Some(file) => Finding { file: Some(file.clone()), line: old.input.template.line(&resource), ..finding },
                None => finding,
            });
        }
        if kind(new, id) != INSTANCE {
            let message = format!("Its type becomes {}, and CloudFormation cannot change a type.", kind(new, id));
            return Some(self.finding_at(Rule::TypeChanged, Verdict::Fails, id, &resource.join("Type"), message));
        }
        let (before, after) = (self.old.exists(id), self.new.exists(id));
        if after == "true" || after == before && after != "false" {
            return None;
        }
        let name = new.resource(id)["Condition"].as_str().unwrap_or_default();
        let message = match is_known(&after) {
            true => format!("Its condition {name} is false."),
            false => format!("It depends on {name}, a condition that is not what it was and cannot be decided here."),
        };
        let finding = at(self, Rule::ConditionChanged, resource.join("Condition"), message);
        Some(if is_known(&after) {
            finding
        } else {
            finding.uncertain("`--stack`, `--parameter` or `--region` can decide it.")
        })
    }
}

/// The properties without the tags, which tend to be renamed along with the instance.
fn likeness(properties: &Value) -> String {
    let mut properties = properties.clone();
    properties.as_object_mut().map(|map| map.remove("Tags"));
    properties.sort_all_objects();
    properties.to_string()
}
