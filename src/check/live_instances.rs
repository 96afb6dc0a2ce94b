//! Instances that are not what their stack takes them to be.

use super::finding::{Consequence, Finding, Rule};
use super::wording::Wording;
use crate::aws::Instance;
use crate::inspect::{Live, MARKER};
use crate::judge::ResourceAction;
use crate::schema::INSTANCE;
use crate::template::path;
use crate::template::symbol::known_text;

impl Wording<'_> {
    pub fn check_live_instances(&mut self) {
        let Some(live) = self.live else { return };
        let survey = &live.deployed.survey;
        for (id, _) in survey.resources.iter().filter(|(_, resource)| resource.kind == INSTANCE) {
            match self.diff.instance(id) {
                Some(instance) => self.check_create_only(id, instance),
                None => self.note_terminated(id),
            }
        }
        // While a run is open, its own finding says that an instance may be outside.
        if !survey.resources.contains_key(MARKER) {
            self.check_strays(live);
        }
    }

    fn physical_id(&self, id: &str) -> &str {
        self.diff.survey.and_then(|survey| survey.resources.get(id)).map_or("", |resource| &resource.physical_id)
    }

    pub fn stopped(&self, id: &str) -> Finding {
        let state = self.diff.instance(id).map_or("stopped", |instance| &instance.state);
        let message = format!("{} is {state}, so it has no PublicIp for the template to read.", self.physical_id(id));
        self.finding_about(Rule::InstanceNotRunning, Consequence::Fails, id, message)
    }

    pub fn terminated(&self, id: &str, consequence: Consequence) -> Finding {
        let message = format!("{} is terminated, and the stack still lists it.", self.physical_id(id));
        self.finding_about(Rule::InstanceNotRunning, consequence, id, message)
            .detail("An update fails if it changes the instance or reads one of its attributes.")
            .remedy(&format!("Remove {id} from the template, or give it a new logical id to launch another."))
    }

    /// For a terminated instance that is no obstacle.
    fn note_terminated(&mut self, id: &str) {
        let action = self.diff.changes.iter().find(|change| change.resource == id).map(|change| change.action);
        let is_reported = |finding: &Finding| finding.resource == id && finding.code == Rule::InstanceNotRunning;
        if matches!(action, Some(ResourceAction::Replace | ResourceAction::Remove)) {
            let note = format!("{} is terminated already, so it has nothing left to lose.", self.physical_id(id));
            for finding in self.checked.findings.iter_mut().filter(|finding| finding.resource == id) {
                finding.details.push(note.clone());
            }
        } else if !self.checked.findings.iter().any(is_reported) {
            self.report(self.terminated(id, Consequence::Differs));
        }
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
