//! What a rule's file declares, and how it makes a finding.

use super::finding::{Consequence, Finding, Origin};
use super::rule::Rule;
use super::stack_check::StackCheck;
use super::values::describe_change;
use crate::judge::{Difference, Obstacle, Sender};
use crate::template::symbol::is_known;
use crate::template::{Path, path};

pub struct Definition {
    pub rule: Rule,
    /// Scripts and `--ignore` use the code, so it never changes.
    pub code: &'static str,
    pub summary: &'static str,
    /// The remedy of each finding that has no more exact one.
    pub remedy: &'static str,
    pub hooks: Hooks,
}

/// What only some rules do.
pub struct Hooks {
    /// Is shown each of the judge's differences, and words those that are the rule's own.
    pub of_difference: Option<fn(&mut StackCheck, &Difference) -> Option<Finding>>,
    /// Is shown each of the judge's obstacles, and words those that are the rule's own.
    pub of_obstacle: Option<fn(&StackCheck, &Obstacle) -> Option<Finding>>,
    /// Replaces the headline that the finding's consequence gives.
    pub headline: Option<fn(&Finding) -> String>,
    /// Replaces the remedy when a deployment is refused, since other flags help there than in `check`.
    pub remedy_in_deployment: Option<fn(&Finding, Sender) -> String>,
    /// Whether no ground of the judge's is behind the finding, so that it explains no decision.
    pub is_only_a_warning: Option<fn(&Finding) -> bool>,
    /// Whether the rule's findings follow from others, and so come after them.
    pub is_listed_last: bool,
}

impl Hooks {
    pub const NONE: Self = Self {
        of_difference: None,
        of_obstacle: None,
        headline: None,
        remedy_in_deployment: None,
        is_only_a_warning: None,
        is_listed_last: false,
    };
}

impl Definition {
    /// A finding at `place` in the new template, about no property.
    pub fn at(&self, check: &StackCheck, consequence: Consequence, id: &str, place: &Path, message: String) -> Finding {
        Finding {
            code: self.rule,
            severity: consequence.severity(),
            verdict: consequence,
            certain: true,
            stack: check.live.map(|live| live.deployed.survey.stack.name.clone()),
            origin: Origin::default(),
            resource: id.to_owned(),
            property: None,
            file: check.new.input.file.clone(),
            line: check.new.input.template.line(place),
            message,
            details: Vec::new(),
            commands: Vec::new(),
            remedy: self.remedy.to_owned(),
        }
    }

    /// A finding about a whole resource.
    pub fn on_resource(&self, check: &StackCheck, consequence: Consequence, id: &str, message: String) -> Finding {
        self.at(check, consequence, id, &path!["Resources", id], message)
    }

    /// A finding about `property`, a path within the resource's resolved properties.
    pub fn on_property(
        &self,
        check: &mut StackCheck,
        consequence: Consequence,
        id: &str,
        property: &Path,
        message: String,
    ) -> Finding {
        let place = check.comparison.written(id, property);
        Finding { property: Some(property.to_string()), ..self.at(check, consequence, id, &place, message) }
    }

    /// A finding that tells how the value of `property` changes, and why.
    pub fn on_change(&self, check: &mut StackCheck, consequence: Consequence, id: &str, property: &Path) -> Finding {
        let mut details = check.causes(id, property);
        let values = check.comparison.values(id, property);
        if details.is_empty() && check.live.is_none() && !values.into_iter().all(is_known) {
            details.push("The new value is not known here, but one of its inputs has changed.".to_owned());
        }
        let message = describe_change(property, values);
        self.on_property(check, consequence, id, property, message).details(details)
    }
}
