//! Four settings that CloudFormation has been seen to override when only a launch template makes them.

use std::collections::HashMap;

use serde_json::Value;

use super::finding::{Consequence, Rule};
use super::wording::{Wording, show};
use crate::schema::{INSTANCE, LAUNCH_TEMPLATE};
use crate::template::{Edit, path, references};

/// Each property, where `LaunchTemplateData` has it, and what the instance gets if it is overridden.
const SETTINGS: [(&str, &str, &str); 4] = [
    ("DisableApiTermination", "/DisableApiTermination", "false"),
    ("EbsOptimized", "/EbsOptimized", "false"),
    ("InstanceInitiatedShutdownBehavior", "/InstanceInitiatedShutdownBehavior", "stop"),
    ("Monitoring", "/Monitoring/Enabled", "false"),
];

impl Wording<'_> {
    pub fn check_launch_settings(&mut self) {
        let new = self.new;
        let templates = new.ids_of(LAUNCH_TEMPLATE);
        let name_of = |id: &str| Some(self.diff.new.properties(id).get("LaunchTemplateName")?.to_string());
        let by_name: HashMap<_, _> = templates.filter_map(|id| Some((name_of(id)?, id.clone()))).collect();
        for id in new.ids_of(INSTANCE) {
            let Some(named) = self.diff.new.properties(id).get("LaunchTemplate") else { continue };
            let mut targets =
                references(&new.resource(id)["Properties"]["LaunchTemplate"]).into_iter().map(|it| it.target);
            let template = targets.find(|target| new.kind(target) == LAUNCH_TEMPLATE);
            let template = template.or_else(|| by_name.get(&named["LaunchTemplateName"].to_string()).cloned());
            if self.diff.new.exists(id) != false {
                SETTINGS.into_iter().for_each(|setting| self.check_setting(id, template.as_deref(), setting));
            }
        }
    }

    fn check_setting(&mut self, id: &str, template: Option<&str>, (property, pointer, default): (&str, &str, &str)) {
        if self.diff.new.properties(id).get(property).is_some() {
            return;
        }
        let in_data = |properties: &Value| properties["LaunchTemplateData"].pointer(pointer).cloned();
        let declared = template.and_then(|template| in_data(self.diff.new.properties(template)));
        let launched = self.live.and_then(|live| {
            let (source, settings) = (live.launch_templates.get(id)?, live.settings.get(id)?);
            Some((source.settings.get(property).map(|it| Value::from(it.as_str())), settings.properties.get(property)?))
        });
        let (wanted, outcome) = match (&launched, &declared) {
            (Some((Some(wanted), live)), _) if wanted != *live => (wanted, format!("the instance has {live}")),
            (None, Some(declared)) if declared != default => {
                (declared, format!("CloudFormation has been seen to override it with {default}"))
            }
            _ => return,
        };
        let message = format!("{property} is {} only in its launch template, and {outcome}.", show(wanted));
        let place = self.diff.written(id, &path!["LaunchTemplate"]);
        let mut finding = self.finding_at(Rule::LaunchTemplateSetting, Consequence::Differs, id, &place, message);
        (finding.property, finding.certain) = (Some(property.to_owned()), launched.is_some());
        let restarts = (property == "EbsOptimized")
            .then(|| "Adding EbsOptimized to the instance stops and starts the instance.".to_owned());
        let remedy = format!("Add `{property}: {}` to the properties of {id}.", show(wanted));
        self.report(finding.details(restarts).remedy(&remedy));

        // The launch template's own expression keeps the two in step.
        let written = template.and_then(|template| in_data(&self.new.resource(template)["Properties"]));
        let literal = wanted.as_str().filter(|_| launched.is_some());
        let literal = literal.map(|text| text.parse::<bool>().map_or(text.into(), Value::from));
        if let Some(value) = written.filter(|_| declared.as_ref() == Some(wanted)).or(literal) {
            let path = path!["Resources", id, "Properties", property];
            self.offer_fix(Rule::LaunchTemplateSetting, id, Edit::Set { path, value });
        }
    }
}
