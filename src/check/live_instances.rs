//! Instances that are not what their stack takes them to be.

use std::collections::BTreeSet;

use super::finding::{Consequence, Rule};
use super::subject::Live;
use super::wording::Wording;
use crate::aws::Instance;
use crate::diff::ResourceAction;
use crate::plan::MARKER;
use crate::schema::INSTANCE;
use crate::template::symbol::known_text;
use crate::template::{path, references};

impl Wording<'_> {
    pub fn check_live_instances(&mut self) {
        let Some(live) = self.live else { return };
        let survey = &live.deployed.survey;
        let is_running = |id: &String| self.diff.instance(id).is_some_and(|instance| instance.state == "running");
        let mut read = BTreeSet::new();
        if !self.old.ids_of(INSTANCE).all(is_running) {
            read.extend(references(self.new.root()).into_iter().filter_map(|it| Some((it.target, it.attribute?))));
        }
        for (id, resource) in survey.resources.iter().filter(|(_, resource)| resource.kind == INSTANCE) {
            match self.diff.instance(id) {
                Some(instance) => {
                    self.check_create_only(id, instance);
                    if !instance.attributes.contains_key("PublicIp") && read.contains(&(id.clone(), "PublicIp".into()))
                    {
                        self.report_stopped(id, instance);
                    }
                }
                None => self.report_terminated(id, &resource.physical_id, read.iter().any(|(target, _)| target == id)),
            }
        }
        // While a run is open, its own finding says that an instance may be outside.
        if !survey.resources.contains_key(MARKER) {
            self.check_strays(live);
        }
    }

    fn report_stopped(&mut self, id: &str, instance: &Instance) {
        let message = format!("{} is {}, so it has no PublicIp for the template to read.", instance.id, instance.state);
        self.report(self.finding_about(Rule::InstanceNotRunning, Consequence::Fails, id, message));
    }

    fn report_terminated(&mut self, id: &str, physical_id: &str, is_read: bool) {
        let action = self.diff.changes.iter().find(|change| change.resource == id).map(|change| change.action);
        if matches!(action, Some(ResourceAction::Replace | ResourceAction::Remove)) {
            let note = format!("{physical_id} is terminated already, so it has nothing left to lose.");
            let own = self.checked.findings.iter_mut().filter(|finding| finding.resource == id);
            return own.for_each(|finding| finding.details.push(note.clone()));
        }
        let verdict = if action.is_some() || is_read { Consequence::Fails } else { Consequence::Differs };
        let message = format!("{physical_id} is terminated, and the stack still lists it.");
        let finding = self.finding_about(Rule::InstanceNotRunning, verdict, id, message);
        self.report(
            finding
                .detail("An update fails if it changes the instance or reads one of its attributes.")
                .remedy(&format!("Remove {id} from the template, or give it a new logical id to launch another.")),
        );
    }

    /// An import takes the template's word for these, and so does every update after it.
    fn check_create_only(&mut self, id: &str, instance: &Instance) {
        for (property, live) in instance.launch_values() {
            let [before, after] = self.diff.values(id, &path![property]).map(known_text);
            // EC2 looks up an ImageId of the form `resolve:ssm:NAME` by itself.
            let Some(stated) = before.filter(|it| !it.is_empty() && *it != live && !it.contains("resolve:")) else {
                continue;
            };
            let actual = if live.is_empty() { "none" } else { live };
            let mut message =
                format!("{} has {property} {actual}, and the deployed template says {stated}.", instance.id);
            if after == Some(live) {
                message +=
                    " CloudFormation compares only the templates, so correcting the template replaces the instance.";
            }
            let finding = self.finding(Rule::InstanceDrift, Consequence::Differs, id, &path![property], message);
            self.report(finding);
        }
    }

    fn check_strays(&mut self, live: &Live) {
        for stray in &live.strays {
            let Some(id) = stray.tags.get("aws:cloudformation:logical-id") else { continue };
            let Some(listed) = live.deployed.survey.resources.get(id) else { continue };
            let message =
                format!("The stack has {}, and {} is {} outside it.", listed.physical_id, stray.id, stray.state);
            let finding = self.finding_about(Rule::SecondInstance, Consequence::Differs, id, message);
            self.report(finding.detail(
                "That happens when a stack is deployed while a cfn-inplace run is open, or when a replaced instance is \
                 retained or protected.",
            ));
        }
    }
}
