//! CloudFormation has been seen to override four settings when only a launch template makes them.
//!
//! Help: docs/traps/launch-template-settings.md

use std::collections::HashMap;

use serde_json::Value;

use crate::check::definition::{Definition, Hooks};
use crate::check::finding::Consequence;
use crate::check::rule::Rule;
use crate::check::stack_check::StackCheck;
use crate::check::values::show;
use crate::inspect::Live;
use crate::schema::{INSTANCE, LAUNCH_TEMPLATE};
use crate::template::{Edit, path, references};

pub static RULE: Definition = Definition {
    rule: Rule::LaunchTemplateSetting,
    code: "launch_template_setting",
    summary: "A setting is made only in the launch template, where it may have no effect",
    remedy: "Add the same setting to the properties of the instance.",
    hooks: Hooks::NONE,
};

struct LaunchSetting {
    /// The property of an instance.
    property: &'static str,
    /// Where `LaunchTemplateData` has the setting.
    pointer: &'static str,
    /// What the instance gets if the setting is overridden.
    default: &'static str,
}

const SETTINGS: [LaunchSetting; 4] = [
    LaunchSetting { property: "DisableApiTermination", pointer: "/DisableApiTermination", default: "false" },
    LaunchSetting { property: "EbsOptimized", pointer: "/EbsOptimized", default: "false" },
    LaunchSetting {
        property: "InstanceInitiatedShutdownBehavior",
        pointer: "/InstanceInitiatedShutdownBehavior",
        default: "stop",
    },
    LaunchSetting { property: "Monitoring", pointer: "/Monitoring/Enabled", default: "false" },
];

impl LaunchSetting {
    /// `properties` are those of a launch template.
    fn value_in(&self, properties: &Value) -> Option<Value> {
        properties["LaunchTemplateData"].pointer(self.pointer).cloned()
    }
}

/// One setting of a live instance.
struct LaunchedSetting {
    /// What the version of the launch template that launched the instance says.
    wanted: Option<Value>,
    actual: String,
}

impl LaunchedSetting {
    fn read(live: &Live, id: &str, property: &str) -> Option<Self> {
        let wanted = live.launch_templates.get(id)?.settings.get(property).map(|text| Value::from(text.as_str()));
        let actual = live.settings.get(id)?.properties.get(property)?.clone();
        Some(Self { wanted, actual })
    }
}

pub fn search(check: &mut StackCheck) {
    let new = check.new;
    let mut by_name = HashMap::new();
    for id in new.ids_of(LAUNCH_TEMPLATE) {
        if let Some(name) = check.comparison.new.properties(id).get("LaunchTemplateName") {
            by_name.insert(name.to_string(), id.clone());
        }
    }
    for id in new.ids_of(INSTANCE) {
        let Some(resolved) = check.comparison.new.properties(id).get("LaunchTemplate") else { continue };
        let referred_to = references(&new.resource(id)["Properties"]["LaunchTemplate"]);
        let by_reference = referred_to.into_iter().map(|found| found.target).find(|id| new.kind(id) == LAUNCH_TEMPLATE);
        let template = by_reference.or_else(|| by_name.get(&resolved["LaunchTemplateName"].to_string()).cloned());
        if check.comparison.new.may_exist(id) {
            for setting in &SETTINGS {
                check_setting(check, id, template.as_deref(), setting);
            }
        }
    }
}

/// `template` is the logical id of the instance's launch template, if the stack has it.
fn check_setting(check: &mut StackCheck, id: &str, template: Option<&str>, setting: &LaunchSetting) {
    let LaunchSetting { property, default, .. } = *setting;
    if check.comparison.new.properties(id).get(property).is_some() {
        return;
    }
    let declared = template.and_then(|template| setting.value_in(check.comparison.new.properties(template)));
    let launched = check.live.and_then(|live| LaunchedSetting::read(live, id, property));
    let (wanted, outcome) = match (&launched, &declared) {
        (Some(LaunchedSetting { wanted: Some(wanted), actual }), _) if wanted != actual => {
            (wanted, format!("the instance has {actual}"))
        }
        (None, Some(declared)) if declared != default => {
            (declared, format!("CloudFormation has been seen to override it with {default}"))
        }
        _ => return,
    };
    let message = format!("{property} is {} only in its launch template, and {outcome}.", show(wanted));
    let place = check.comparison.written(id, &path!["LaunchTemplate"]);
    let mut finding = RULE.at(check, Consequence::Differs, id, &place, message);
    finding.property = Some(property.to_owned());
    finding.certain = launched.is_some();
    if property == "EbsOptimized" {
        finding = finding.detail("Adding EbsOptimized to the instance stops and starts the instance.");
    }
    check.report(finding.remedy(&format!("Add `{property}: {}` to the properties of {id}.", show(wanted))));

    let expression = template.and_then(|template| setting.value_in(&check.new.resource(template)["Properties"]));
    let value = match (expression, wanted.as_str()) {
        // The launch template's own expression keeps the two in step.
        (Some(expression), _) if declared.as_ref() == Some(wanted) => expression,
        (_, Some(text)) if launched.is_some() => text.parse::<bool>().map_or(text.into(), Value::from),
        _ => return,
    };
    let path = path!["Resources", id, "Properties", property];
    check.offer_fix(RULE.rule, id, Edit::Set { path, value });
}
