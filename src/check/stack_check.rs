//! The check of one stack: what a rule can read, the commands that it can advise, and where it reports.

use super::finding::Finding;
use super::report::Checked;
use super::rule::Rule;
use crate::command::{Arguments, Command};
use crate::inspect::{ComparedWith, Live, Subject};
use crate::judge::{Assumption, Compared, Comparison, Deployment, Difference, WrittenEdits};
use crate::plan::{has_owner, has_unlisted_disks, is_synthesized, new_values};
use crate::schema::INSTANCE;
use crate::template::{Edit, path};

pub struct StackCheck<'a> {
    pub comparison: Comparison<'a>,
    pub old: &'a Deployment,
    pub new: &'a Deployment,
    pub subject: &'a Subject,
    pub live: Option<&'a Live>,
    pub is_nested: bool,
    /// Whether the CDK wrote the new template.
    pub is_cdk: bool,
    /// The command that deploys the whole file in place, if `apply` would accept it.
    pub apply_command: Option<Command>,
    /// What the rules have reported so far.
    pub checked: Checked,
}

impl<'a> StackCheck<'a> {
    pub fn new(Compared { comparison, subject, lineage }: Compared<'a>) -> Self {
        let new = comparison.new.deployment();
        let mut check = Self {
            old: comparison.old.deployment(),
            new,
            comparison,
            subject,
            live: subject.live(),
            is_nested: !lineage.is_empty(),
            is_cdk: is_synthesized(new.root()),
            apply_command: None,
            checked: Checked::default(),
        };
        if let Some(flags) = &subject.flags
            && check.is_apply_of_use()
            && check.would_apply_accept()
        {
            check.apply_command = Some(check.run_command("apply", flags.clone()));
        }
        check
    }

    fn is_apply_of_use(&self) -> bool {
        // `apply` keeps the values that are in doubt, and so may have nothing to do.
        self.comparison.assumption != Assumption::Doubting
            && self.comparison.differences.iter().any(Difference::is_within_apply)
    }

    fn would_apply_accept(&self) -> bool {
        if !self.would_apply_take_values() || !WrittenEdits::new(self.old, self.new).others().is_empty() {
            return false;
        }
        let in_place = Comparison::new(self.old, self.new, self.comparison.survey, Assumption::InPlace);
        in_place.beyond_apply().next().is_none()
    }

    /// `apply` gives no value to a NoEcho parameter, or to one that comes from SSM.
    fn would_apply_take_values(&self) -> bool {
        if self.new.secrets.iter().any(|name| self.comparison.has_new_value(name)) {
            return false;
        }
        let Some(live) = self.live else { return true };
        let mut given = self.new.input.given.clone();
        given.retain(|name, _| !self.new.secrets.contains(name));
        new_values(&live.deployed, self.new.written(), &given).is_ok()
    }

    /// The logical ids of the instances that the live stack lists.
    pub fn deployed_instances(&self) -> Vec<&'a String> {
        let Some(live) = self.live else { return Vec::new() };
        let resources = live.deployed.survey.resources.iter();
        resources.filter(|(_, resource)| resource.kind == INSTANCE).map(|(id, _)| id).collect()
    }

    /// `cfn-inplace COMMAND --stack …`, with a placeholder if no stack is known.
    pub fn command(&self, name: &'static str) -> Command {
        let stack = match &self.subject.baseline {
            ComparedWith::Stack(live) => &live.deployed.survey.stack.name,
            ComparedWith::File(file) => file.stack.as_deref().unwrap_or("STACK"),
        };
        Command::ours(name).option("--stack", stack)
    }

    /// A command that changes the stack.
    pub fn run_command(&self, name: &'static str, flags: Arguments) -> Command {
        let is_managed = match self.live {
            Some(live) => has_owner(&live.deployed),
            None => self.is_nested || self.is_cdk,
        };
        let command = self.command(name).with(flags);
        if is_managed { command.word("--allow-managed-stack") } else { command }
    }

    pub fn report(&mut self, mut finding: Finding) {
        const IMPORTING: [&str; 5] = ["add-volume", "apply", "resize", "security-groups", "sync"];
        let advises_an_import = finding.commands.iter().any(|command| IMPORTING.contains(&command.name()));
        if advises_an_import && self.has_unlisted_disks(&finding.resource) {
            finding = finding.without_commands().remedy(
                "Keep the values that the stack has. The instance has data disks that its Volumes does not list, so it \
                 cannot be imported again. `resize --volume-only` changes a volume. If Volumes is empty, take that \
                 property out and deploy first.",
            );
        }
        self.checked.findings.push(finding);
    }

    fn has_unlisted_disks(&self, id: &str) -> bool {
        let Some(Live { deployed, .. }) = self.live else { return false };
        let Some(instance) = deployed.survey.instances.get(id) else { return false };
        has_unlisted_disks(deployed.root(), &deployed.scope, id, instance, 0)
    }

    /// A resource that a loop makes has no text of its own to edit, and nor have computed properties.
    pub fn offer_fix(&mut self, rule: Rule, id: &str, edit: Edit) {
        let written = self.new.input.template.get(&path!["Resources", id, "Properties"]);
        if written.is_some_and(|properties| properties.is_object() && properties.get("Fn::If").is_none()) {
            self.checked.fixes.push((rule, edit));
        }
    }
}
