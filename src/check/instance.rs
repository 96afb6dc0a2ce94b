//! Findings about an instance that is replaced, or that cannot be updated.

use super::finding::{Consequence, Finding, Rule};
use super::wording::{Wording, show};
use crate::command::{Arguments, Command};
use crate::judge::Replacement;
use crate::schema::architecture;
use crate::template::intrinsic::items;
use crate::template::symbol::known_text;
use crate::template::{Path, path, references};

impl Wording<'_> {
    pub fn replacement(&mut self, id: &str, property: &Path, why: Replacement) -> Finding {
        let code = match why {
            Replacement::Dependency => Rule::DependencyReplaced,
            Replacement::GroupSet => Rule::GroupSetChanged,
            Replacement::GroupsById | Replacement::Corrected => Rule::CreateOnlyProperty,
            Replacement::LaunchTemplateVersion => Rule::LaunchTemplateVersion,
            Replacement::MovedAmi => Rule::MovedAmi,
            Replacement::CreateOnly | Replacement::Tenancy | Replacement::InstanceStore => Rule::CreateOnlyProperty,
        };
        let finding = self.change(code, Consequence::Replaces, id, property);
        match why {
            _ if self.diff.may_be_a_true_pin(id, property) => Finding { details: Vec::new(), ..finding }
                .uncertain("This pin is safe if it is the value that the instance has. `--stack` can tell."),
            Replacement::Tenancy => {
                finding.detail("Only a change between dedicated and host is assumed to keep the instance.")
            }
            Replacement::InstanceStore => {
                finding.detail("Its root device is an instance store, so it cannot be stopped and started.")
            }
            Replacement::GroupSet => finding
                .detail("The property's page says \"No interruption\", but all of NetworkInterfaces is create-only.")
                .commands(self.apply_command.clone())
                .or_own_edit(self.groups_command(id, property)),
            Replacement::GroupsById | Replacement::Corrected => {
                let flags = self.subject.flags.as_ref();
                finding
                    .commands(flags.map(|flags| self.run_command("apply", flags.clone().word("--only-in-place"))))
                    .remedy("Make this edit with cfn-inplace, which keeps the instance.")
            }
            _ if property.key(0) == Some("LaunchTemplate") => self.with_metadata_remedy(id, finding),
            _ => finding,
        }
    }

    /// A launch template is often added only to require IMDSv2, which the instance can do by itself.
    fn with_metadata_remedy(&self, id: &str, finding: Finding) -> Finding {
        let named = references(&self.new.resource(id)["Properties"]["LaunchTemplate"]);
        let options = named.iter().find_map(|found| {
            let place = path!["LaunchTemplateData", "MetadataOptions"];
            let [before, after] = self.diff.values(&found.target, &place);
            (before != after && after.is_object()).then_some(after)
        });
        let Some(options) = options else { return finding };
        finding.remedy(&if self.is_cdk {
            "For IMDSv2, replace `requireImdsv2: true` with `httpTokens: ec2.HttpTokens.REQUIRED`. That sets \
             MetadataOptions on the instance, which changes in place."
                .to_owned()
        } else {
            format!(
                "Leave the launch template as it was, or leave it out. Add `MetadataOptions: {}` to the properties of \
                 {id}, where it changes in place.",
                show(options)
            )
        })
    }

    pub fn other_architecture(&mut self, id: &str, property: &Path) -> Finding {
        let wanted = architecture(self.diff.values(id, property)[1].as_str().unwrap_or_default());
        self.change(Rule::ArchitectureChanged, Consequence::Fails, id, property).detail(format!(
            "The new instance type is {wanted}, and the instance's AMI is not. The instance is stopped before the \
             update fails."
        ))
    }

    /// Only for groups whose ids are known.
    fn groups_command(&self, id: &str, path: &Path) -> Option<Command> {
        let ([before, after], [_, interface]) = (self.diff.values(id, path), self.diff.values(id, &path.parent()?));
        let mut flags = Arguments::default();
        for (flag, groups, others) in [("--add", after, before), ("--remove", before, after)] {
            for group in items(groups).iter().filter(|group| !items(others).contains(group)) {
                flags = flags.option(flag, known_text(group)?);
            }
        }
        let fits = !flags.is_empty() && before.is_array() && after.is_array();
        let index = known_text(&interface["DeviceIndex"])?;
        let flags = Arguments::default()
            .option("--resource", id)
            .with(flags)
            .optional("--interface", (index != "0").then_some(index));
        fits.then(|| self.run_command("security-groups", flags))
    }
}
