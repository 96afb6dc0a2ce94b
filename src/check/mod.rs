//! Pure: what deploying one template over another would do to its instances.

mod comparison;
mod disks;
mod documents;
mod drift;
mod finding;
mod instance;
mod launch;
mod lifecycle;
mod resolve;
mod side;
mod symbol;

use std::collections::{BTreeMap, BTreeSet};

pub use finding::{Finding, Rule, Severity};
pub use side::{Input, SsmParameters, Values};

use crate::aws::LaunchSource;
use crate::inspect::Deployed;
use crate::inspect::Settings;
use crate::plan::regenerating_owner;
use crate::schema::INSTANCE;
use crate::schema::NESTED_STACK;
use crate::schema;
use crate::template::Edit;
use comparison::Comparison;
use finding::Verdict;
use side::Side;

/// What a template is compared with.
pub enum Baseline {
    File { old: Input, region: Option<String> },
    Stack(Box<Live>),
}

pub struct Live {
    pub deployed: Deployed,
    /// Those that `Input::ssm_names` asks for.
    pub ssm: SsmParameters,
    /// For each instance that came from a launch template, by logical id: that version, and the instance's settings.
    pub launched: BTreeMap<String, (LaunchSource, Settings)>,
}

#[derive(Default)]
pub struct Checked {
    pub findings: Vec<Finding>,
    /// What could not be looked at.
    pub notes: Vec<String>,
    /// The lasting remedies that are plain edits.
    pub fixes: Vec<(Rule, Edit)>,
}

pub fn check(new: &Input, baseline: &Baseline) -> Checked {
    let ([old, new], live) = match baseline {
        Baseline::File { old, region } => (Side::offline(old.clone(), new.clone(), region.as_deref()), None),
        Baseline::Stack(live) => (Side::online(&live.deployed, new.clone(), &live.ssm), Some(&**live)),
    };
    let mut checked = Comparison::new(&old, &new, live, false).run();

    // The first look takes every Default at its word, and whatever is not known to change to stay.
    let is_edited = |id: &String| old.resource(id) != new.resource(id) || schema::is_opaque(kind(&new, id));
    let has_doubts = !new.assumed.is_empty() || !new.unsure.is_empty() || new.needed_by(&[INSTANCE]).iter().any(is_edited);
    if has_doubts {
        let subject = |finding: &Finding| {
            let property = finding.property.as_deref().and_then(|path| path.split(['.', '[']).next());
            (finding.resource.clone(), property.map(str::to_owned))
        };
        let known: BTreeSet<_> = checked.findings.iter().map(subject).collect();
        let more = Comparison::new(&old, &new, live, true).run().findings.into_iter();
        let more = more.filter(|finding| finding.verdict != Verdict::Differs && !known.contains(&subject(finding)));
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

fn kind<'a>(side: &'a Side, logical_id: &str) -> &'a str {
    schema::kind(side.resource(logical_id))
}

fn notes(old: &Side, new: &Side, live: Option<&Live>) -> Vec<String> {
    let mut notes = Vec::new();
    let of_kind = |wanted| new.order.iter().filter(move |id| kind(new, id) == wanted);
    let transforms = &new.root()["Transform"];
    let is_macro = |name: &serde_json::Value| !name.is_null() && name != "AWS::LanguageExtensions";
    if transforms.as_array().map_or(is_macro(transforms), |names| names.iter().any(is_macro))
        || new.input.template.text().contains("Fn::Transform")
    {
        notes.push("Macros were not run: the template was compared as it is written.".to_owned());
    }
    if old.order.iter().chain(&new.order).any(|id| id.starts_with("Fn::ForEach::")) {
        notes.push("An Fn::ForEach could not be written out, so its resources were not compared.".to_owned());
    }
    if new.input.file.is_some() && of_kind(NESTED_STACK).next().is_some() {
        notes.push("The new templates of nested stacks were not read. Check each of them by itself.".to_owned());
    }
    match live {
        Some(live) => {
            let kept = Vec::from_iter(new.input.left_to_default(&live.deployed)).join(", ");
            notes.extend((!kept.is_empty()).then(|| format!(
                "These are taken to keep their values: {kept}. A plain update-stack that leaves one out gives it its \
                 Default, which can replace an instance."
            )));
            let unread = new
                .input
                .given
                .keys()
                .filter(|name| new.secrets.contains(*name) && !new.scope.parameters.contains_key(*name));
            notes.extend(unread.map(|name| format!("{name} is NoEcho, so it is taken to be unchanged.")));
        }
        None if of_kind(INSTANCE).any(|id| instance::image_follows_ssm(new, id)) => {
            notes.push("An AMI comes from SSM. Only `--stack` can tell whether it has moved.".to_owned());
        }
        None => {}
    }
    notes
}
