//! One template against what it would replace.

use std::collections::BTreeSet;

use super::finding::{Consequence, Finding};
use super::subject::{Baseline, Checked, Live};
use super::wording::Wording;
use crate::diff::{Assumption, Deployment, Input};
use crate::plan::regenerating_owner;
use crate::schema::{INSTANCE, NESTED_STACK, is_opaque};
use crate::template::intrinsic::one_or_many;
use crate::template::{Value, dynamic_references, parameters_behind};

pub fn check(new: &Input, baseline: &Baseline) -> Checked {
    let ([old, new], live) = match baseline {
        Baseline::File { old, region } => (Deployment::offline(old.clone(), new.clone(), region.as_deref()), None),
        Baseline::Stack(live) => (Deployment::online(&live.deployed, new.clone(), &live.ssm), Some(&**live)),
    };
    let mut checked = Wording::check(&old, &new, live, Assumption::Likely);

    let is_edited = |id: &String| old.resource(id) != new.resource(id) || is_opaque(new.kind(id));
    let has_doubts =
        !new.assumed.is_empty() || !new.unsure.is_empty() || new.needed_by(&[INSTANCE]).iter().any(is_edited);
    if has_doubts {
        let subject = |finding: &Finding| {
            let property = finding.property.as_deref().and_then(|path| path.split(['.', '[']).next());
            (finding.resource.clone(), property.map(str::to_owned))
        };
        let known: BTreeSet<_> = checked.findings.iter().map(subject).collect();
        let more = Wording::check(&old, &new, live, Assumption::Doubting).findings.into_iter();
        let more = more.filter(|finding| finding.verdict != Consequence::Differs && !known.contains(&subject(finding)));
        let why = "That depends on a value that is not known here, such as a parameter or another resource's new id.";
        checked.findings.extend(more.map(|finding| finding.uncertain(why)));
    }
    if let Some(owner) = live.and_then(|live| regenerating_owner(&live.deployed.survey.stack)) {
        for finding in checked.findings.iter_mut().filter(|finding| !finding.commands.is_empty()) {
            finding.commands.clear();
            finding.remedy =
                format!("{owner} generates this template. Keep the old values in the cluster's configuration.");
        }
    }
    checked.findings.sort_by_key(|finding| (finding.severity, finding.line));
    checked.notes = notes(&old, &new, live);
    checked
}

fn notes(old: &Deployment, new: &Deployment, live: Option<&Live>) -> Vec<String> {
    let mut notes = Vec::new();
    let is_macro = |name: &Value| !name.is_null() && name != "AWS::LanguageExtensions";
    let names_a_macro = one_or_many(&new.root()["Transform"]).iter().any(is_macro);
    if names_a_macro || new.input.template.text().contains("Fn::Transform") {
        notes.push("Macros were not run: the template was compared as it is written.".to_owned());
    }
    if old.order.iter().chain(&new.order).any(|id| id.starts_with("Fn::ForEach::")) {
        notes.push("An Fn::ForEach could not be written out, so its resources were not compared.".to_owned());
    }
    if new.input.file.is_some() && new.ids_of(NESTED_STACK).next().is_some() {
        notes.push("The new templates of nested stacks were not read. Check each of them by itself.".to_owned());
    }
    match live {
        Some(live) => {
            let kept = Vec::from_iter(new.input.left_to_default(&live.deployed)).join(", ");
            notes.extend((!kept.is_empty()).then(|| format!(
                "These are taken to keep their values: {kept}. A plain update-stack that leaves one out gives it its \
                 Default, which can replace an instance."
            )));
            let is_unread = |name: &&String| new.secrets.contains(*name) && !new.scope.parameters.contains_key(*name);
            let unread = new.input.given.keys().filter(is_unread);
            notes.extend(unread.map(|name| format!("{name} is NoEcho, so it is taken to be unchanged.")));
        }
        None if new.ids_of(INSTANCE).any(|id| image_follows_ssm(new, id)) => {
            notes.push("An AMI comes from SSM. Only `--stack` can tell whether it has moved.".to_owned());
        }
        None => {}
    }
    notes
}

fn image_follows_ssm(deployment: &Deployment, id: &str) -> bool {
    let image = &deployment.resource(id)["Properties"]["ImageId"];
    dynamic_references(image).iter().any(|found| found.service == "ssm" && found.version.is_none())
        || parameters_behind(deployment.root(), image).iter().any(|name| deployment.ssm_keys.contains_key(name))
}
