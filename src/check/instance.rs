//! Findings about an instance that is replaced, or that leaves its stack.

use super::finding::{Consequence, Finding, Rule};
use super::wording::Wording;
use crate::diff::{Departure, Replacement};
use crate::problem::shell_word;
use crate::template::intrinsic::items;
use crate::template::symbol::known_text;
use crate::template::{Path, path};

impl Wording<'_> {
    pub fn replacement(&mut self, id: &str, property: &Path, why: Replacement) -> Finding {
        let code = match why {
            Replacement::Dependency => Rule::DependencyReplaced,
            Replacement::GroupSet => Rule::GroupSetChanged,
            Replacement::LaunchTemplateVersion => Rule::LaunchTemplateVersion,
            Replacement::MovedAmi => Rule::MovedAmi,
            Replacement::CreateOnly | Replacement::Tenancy | Replacement::InstanceStore => Rule::CreateOnlyProperty,
        };
        let finding = self.change(code, Consequence::Replaces, id, property);
        match why {
            _ if self.diff.may_be_a_true_pin(id, property) => Finding { details: Vec::new(), ..finding }
                .uncertain("This pin is safe if it is the value that the instance has. `--stack` can tell."),
            Replacement::Tenancy => {
                finding.detail("Only a change between dedicated and host is taken to keep the instance.")
            }
            Replacement::InstanceStore => {
                finding.detail("Its root is an instance store, so it cannot be stopped and started.")
            }
            Replacement::GroupSet => finding
                .detail("The property's page says \"No interruption\", but all of NetworkInterfaces is create-only.")
                .commands(self.apply_command.clone())
                .commands(self.groups_command(id, property)),
            _ => finding,
        }
    }

    /// Only for groups whose ids are known.
    fn groups_command(&self, id: &str, path: &Path) -> Option<String> {
        let ([before, after], [_, interface]) = (self.diff.values(id, path), self.diff.values(id, &path.parent()?));
        let mut flags = String::new();
        for (flag, groups, others) in [("--add", after, before), ("--remove", before, after)] {
            for group in items(groups).iter().filter(|group| !items(others).contains(group)) {
                flags += &format!(" {flag} {}", shell_word(known_text(group)?));
            }
        }
        let fits = !flags.is_empty() && before.is_array() && after.is_array();
        let index = known_text(&interface["DeviceIndex"])?;
        flags.extend((index != "0").then(|| format!(" --interface {}", shell_word(index))));
        fits.then(|| self.command("security-groups", &format!(" --resource {}{flags}", shell_word(id))))
    }

    pub fn departure(&mut self, id: &str, how: &Departure) -> Finding {
        // The policy that counts is the one deployed before.
        let policy = self.diff.old.resolve(&self.old.resource(id)["DeletionPolicy"]);
        let is_retained = policy == "Retain" || policy == "RetainExceptOnCreate";
        let verdict = if is_retained { Consequence::Abandons } else { Consequence::Terminates };
        let at = |code, place: &Path, message| self.finding_at(code, verdict, id, place, message);
        let resource = path!["Resources", id];
        let condition = self.new.resource(id)["Condition"].as_str().unwrap_or_default();
        match how {
            Departure::Renamed(twin) => {
                let message = format!("It is now called {twin}, which to CloudFormation is another instance.");
                at(Rule::InstanceRenamed, &path!["Resources", twin], message)
            }
            Departure::Removed => {
                let (finding, old) =
                    (at(Rule::InstanceRemoved, &resource, "It is not in the template.".to_owned()), &self.old.input);
                match &old.file {
                    Some(file) => Finding { file: Some(file.clone()), line: old.template.line(&resource), ..finding },
                    None => finding,
                }
            }
            Departure::ConditionIsFalse => {
                at(Rule::ConditionChanged, &resource.join("Condition"), format!("Its condition {condition} is false."))
            }
            Departure::ConditionIsUnknown => {
                let message = format!(
                    "It depends on {condition}, a condition that is not what it was and cannot be decided here."
                );
                at(Rule::ConditionChanged, &resource.join("Condition"), message)
                    .uncertain("`--stack`, `--parameter` or `--region` can decide it.")
            }
        }
    }

    pub fn changed_type(&self, id: &str) -> Finding {
        let message = format!("Its type becomes {}, and CloudFormation cannot change a type.", self.new.kind(id));
        self.finding_at(Rule::TypeChanged, Consequence::Fails, id, &path!["Resources", id, "Type"], message)
    }
}
