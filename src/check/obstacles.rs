//! Findings about what makes a deployment fail whatever its flags.

use super::finding::{Consequence, Finding, Rule};
use super::wording::{Wording, show};
use crate::command::Command;
use crate::judge::{Obstacle, ObstacleKind, ResourceAction};
use crate::schema::{INSTANCE, VOLUME_ATTACHMENT};
use crate::template::{path, references};
use std::collections::BTreeSet;

impl Wording<'_> {
    pub fn check_obstacles(&mut self) {
        for Obstacle { resource, kind } in self.diff.obstacles(self.live) {
            let finding = self.obstacle(&resource, kind);
            self.report(finding);
        }
        self.check_attachments();
    }

    fn obstacle(&self, id: &str, kind: ObstacleKind) -> Finding {
        let blocked = |message| self.finding_about(Rule::ReplacementBlocked, Consequence::Fails, id, message);
        match kind {
            ObstacleKind::RunOpen => {
                let message = "A cfn-inplace run is open, and an instance may be out of the stack.".to_owned();
                let finding = self.finding_at(Rule::RunOpen, Consequence::Replaces, id, &path!["Resources"], message);
                finding.commands([self.command("status")])
            }
            ObstacleKind::MissingSsmParameter(key) => {
                let message = format!("The SSM parameter {key} does not exist.");
                self.finding_at(Rule::MissingSsmParameter, Consequence::Fails, id, &path!["Parameters", id], message)
            }
            ObstacleKind::NoPublicIp => self.stopped(id),
            ObstacleKind::Terminated => self.terminated(id, Consequence::Fails),
            ObstacleKind::Taken(what, value) => blocked(format!(
                "Its replacement cannot have {what} {}, since the old instance still has it.",
                show(&value)
            )),
            ObstacleKind::Protected => {
                let message = "It has termination protection. Its replacement is launched, the cleanup fails, and the \
                               old instance keeps running outside the stack.";
                let way_out = match self.diff.instance(id) {
                    Some(instance) if self.diff.old.properties(id)["DisableApiTermination"] != "true" => {
                        let unprotect = Command::aws("ec2 modify-instance-attribute --no-disable-api-termination");
                        format!("run `{}`", unprotect.option("--instance-id", &instance.id))
                    }
                    _ => "deploy `DisableApiTermination: false` in an update of its own".to_owned(),
                };
                blocked(message.to_owned())
                    .remedy(&format!("Undo the edit that replaces the instance. If you mean it, first {way_out}."))
            }
        }
    }

    /// Whether an attachment can move to a replacement is unknown.
    fn check_attachments(&mut self) {
        let replaced =
            self.diff.changes.iter().filter(|it| it.kind == INSTANCE && it.action == ResourceAction::Replace);
        let replaced = BTreeSet::from_iter(replaced.map(|change| change.resource.clone()));
        for attachment in self.new.ids_of(VOLUME_ATTACHMENT) {
            let instances = references(&self.new.resource(attachment)["Properties"]["InstanceId"]).into_iter();
            for id in instances.map(|found| found.target).filter(|id| replaced.contains(id)) {
                if !self.diff.existed(attachment) {
                    continue;
                }
                let message =
                    format!("{attachment} must attach its volume to the replacement while the old instance lives.");
                let finding = self.finding_about(Rule::ReplacementBlocked, Consequence::Fails, &id, message);
                self.report(finding.uncertain(
                    "The attachment fails, unless CloudFormation first detaches the volume from the old instance.",
                ));
            }
        }
    }
}
