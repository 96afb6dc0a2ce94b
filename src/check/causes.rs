//! Why a property gets another value, where its own text does not show that.

use std::collections::BTreeSet;

use serde_json::Value;

use super::stack_check::StackCheck;
use super::values::show;
use crate::judge::{Assumption, Deployment, ResourceFate};
use crate::template::symbol::is_known_text;
use crate::template::{Path, dynamic_references, parameters_behind};
use crate::text::listed;

impl StackCheck<'_> {
    /// A sentence for each cause, in alphabetical order.
    pub fn causes(&mut self, id: &str, property: &Path) -> Vec<String> {
        let is_doubting = self.comparison.assumption == Assumption::Doubting;
        let mut causes = BTreeSet::new();
        for (target, fate) in self.comparison.fates_behind(id, property) {
            causes.insert(describe_fate(&target, fate));
        }
        for neighbour in self.comparison.moved_addresses_behind(id, property) {
            causes.insert(format!("The public address of {neighbour} has moved since the last deployment."));
        }
        let moved_keys = self.comparison.moved_behind(id, property);
        for key in &moved_keys {
            causes.insert(format!("The SSM parameter {key} has moved since the last deployment."));
        }
        // An output that cannot be named is `None`.
        for output in self.comparison.outputs_behind(id, property).into_iter().flatten() {
            let name = output.name();
            if self.comparison.has_new_value(&name) {
                causes.insert(format!("It reads {name}, which has moved."));
            } else if is_doubting && let Some(reason) = self.new.unsure.get(&name) {
                causes.insert(reason.clone());
            }
        }
        let expression = self.comparison.expression(id, property);
        let parameters = parameters_behind(self.new.root(), expression);
        if is_doubting {
            causes.extend(self.doubts_about(id, expression, &parameters));
        }
        for name in &parameters {
            let has_only_moved = self.new.ssm_keys.get(name).is_some_and(|key| moved_keys.contains(key));
            if self.comparison.has_new_value(name) && !has_only_moved {
                causes.insert(self.why_another_value(name));
            }
        }
        causes.into_iter().collect()
    }

    /// Why `expression`, which uses these `parameters`, may not have the value that is deployed.
    fn doubts_about(&self, id: &str, expression: &Value, parameters: &BTreeSet<String>) -> Vec<String> {
        let mut doubts = Vec::new();
        let has_incomparable_text = !expression.to_string().is_ascii()
            && self.new.has_lost_characters
            && !self.new.user_data_characters.contains_key(id);
        if has_incomparable_text {
            doubts.push("AWS returns text outside ASCII as `?`, so the deployed text cannot be compared.".to_owned());
        }
        let ssm_names = dynamic_references(expression).into_iter().map(|found| found.name);
        let names = parameters.iter().cloned().chain(ssm_names);
        doubts.extend(names.filter_map(|name| self.new.unsure.get(&name).cloned()));
        doubts
    }

    fn why_another_value(&self, name: &str) -> String {
        if self.is_nested {
            match shown_parameter(self.old, name).zip(shown_parameter(self.new, name)) {
                Some((old, new)) => format!("This nested stack has {name}={old}, and would get {new}."),
                None => format!("The parent stack passes another value for {name}."),
            }
        } else if self.new.input.given.contains_key(name) {
            format!("The parameter {name} is given another value.")
        } else {
            format!("The parameter {name} has another Default, which counts unless a value is passed.")
        }
    }
}

/// `None` for a value that is secret, or not known.
fn shown_parameter(side: &Deployment, name: &str) -> Option<String> {
    let value = side.scope.parameters.get(name)?;
    if !is_known_text(value) || side.secrets.contains(name) {
        return None;
    }
    Some(show(&value.as_str().into()))
}

fn describe_fate(target: &str, fate: ResourceFate) -> String {
    match fate {
        ResourceFate::Replaced(cause) => format!("{target} is replaced, since its {cause} changes."),
        ResourceFate::Versioned(cause) => format!("{target} gets a new version, since its {cause} changes."),
        ResourceFate::Updated { changed, .. } => {
            format!("{target} is updated, since its {} changes.", listed(&changed))
        }
        ResourceFate::Rerun(cause) => format!("{target} may come out different, since its {cause} changes."),
        ResourceFate::Restarted(cause) => {
            format!("{target} is restarted, since its {cause} changes, and gets another public address.")
        }
        ResourceFate::Outputs(_) => format!("An output of the nested stack {target} changes."),
    }
}
