//! The properties of an instance that replace or restart it.

use serde_json::Value;

use super::comparison::{Comparison, Pair};
use super::finding::{Finding, Rule, Verdict};
use super::resolve::Fate;
use super::side::Side;
use super::symbol::{is_known, known_text, label};
use crate::problem::shell_word;
use crate::schema::{INSTANCE, restarting, create_only};
use crate::template::intrinsic::items;
use crate::template::{Path, Segment, differences, dynamic_references, parameters_behind, path};

/// What an instance has when its template does not say.
const DEFAULTS: [(&str, &str); 2] = [("EbsOptimized", "false"), ("Tenancy", "default")];

pub fn image_follows_ssm(side: &Side, id: &str) -> bool {
    let image = &side.resource(id)["Properties"]["ImageId"];
    dynamic_references(image).iter().any(|found| found.service == "ssm" && found.version.is_none())
        || parameters_behind(side.root(), image).iter().any(|name| side.ssm_keys.contains_key(name))
}

impl Comparison<'_> {
    /// Returns a property that replaces the instance, if one does.
    pub fn check_instance(&mut self, pair: &mut Pair) -> Option<String> {
        self.learn_from_instance(pair);
        let first = self.checked.findings.len();
        self.check_disks(pair);
        for property in create_only(INSTANCE).filter(|property| pair.differs(property)) {
            for path in changed_paths(pair, property) {
                let finding = self.replacement(pair, &path);
                self.report(finding);
            }
        }
        for property in restarting().filter(|property| pair.differs(property)) {
            let finding = self.interruption(pair, property);
            self.checked.findings.extend(finding);
        }
        let mut found = self.checked.findings.iter().skip(first);
        found.find(|finding| finding.verdict == Verdict::Replaces && finding.certain)?.property.clone()
    }

    /// The instance itself knows what an unknown AMI or version was, so pinning it to that is no change.
    fn learn_from_instance(&self, pair: &mut Pair) {
        let Some(instance) = self.instance(pair.id) else { return };
        let facts = [
            ("/ImageId", instance.properties.get("ImageId")),
            ("/LaunchTemplate/Version", instance.tags.get("aws:ec2launchtemplate:version")),
        ];
        for (pointer, fact) in facts {
            if let (Some(before), Some(fact)) = (pair.before.pointer_mut(pointer), fact)
                && !is_known(before)
                && pair.after.pointer(pointer) != Some(before)
            {
                *before = fact.as_str().into();
            }
        }
    }

    fn replacement(&mut self, pair: &Pair, path: &Path) -> Finding {
        let fates = self.fates_behind(pair.id, path);
        let code = match (path.key(0), path.key(1)) {
            _ if fates.iter().any(|(_, fate)| matches!(fate, Fate::Replaced(_))) => Rule::DependencyReplaced,
            _ if is_group_set(path) => Rule::GroupSetChanged,
            (Some("LaunchTemplate"), Some("Version")) => Rule::LaunchTemplateVersion,
            (Some("ImageId"), _) if !self.moved_behind(pair.id, path).is_empty() => Rule::MovedAmi,
            _ => Rule::CreateOnlyProperty,
        };
        let finding = self.change(code, Verdict::Replaces, pair, path);
        let [before, after] = [&pair.before, &pair.after].map(|side| path.find(side).unwrap_or(&Value::Null));
        let floated = label(before).is_some_and(|it| it.starts_with("ssm:") || it.ends_with(".LatestVersionNumber"));
        if floated && known_text(after).is_some() {
            return Finding { details: Vec::new(), ..finding }
                .uncertain("This pin is safe if it is the value that the instance has. `--stack` can tell.");
        }
        if code != Rule::GroupSetChanged {
            return finding;
        }
        let by_flags = self.groups_command(pair, path, [before, after]);
        let commands = self.apply_command(pair.id, path).into_iter().chain(by_flags);
        finding
            .detail("The property's page says \"No interruption\", but all of NetworkInterfaces is create-only.")
            .commands(commands)
    }

    /// Only for groups whose ids are known.
    fn groups_command(&self, pair: &Pair, path: &Path, [before, after]: [&Value; 2]) -> Option<String> {
        let interface = path.parent()?.find(&pair.after)?;
        let mut flags = String::new();
        for (flag, groups, others) in [("--add", after, before), ("--remove", before, after)] {
            for group in items(groups).iter().filter(|group| !items(others).contains(group)) {
                flags += &format!(" {flag} {}", shell_word(known_text(group)?));
            }
        }
        let fits = !flags.is_empty() && before.is_array() && after.is_array();
        let index = known_text(&interface["DeviceIndex"])?;
        flags.extend((index != "0").then(|| format!(" --interface {}", shell_word(index))));
        fits.then(|| self.command("security-groups", &format!(" --resource {}{flags}", shell_word(pair.id))))
    }

    fn interruption(&mut self, pair: &Pair, property: &str) -> Option<Finding> {
        let default = DEFAULTS.iter().find(|(name, _)| *name == property).map(|(_, value)| Value::from(*value));
        let [before, after] = [&pair.before, &pair.after].map(|side| side.get(property).or(default.as_ref()));
        if before == after {
            return None;
        }
        let why_replaced = if property == "Tenancy" && [before, after].contains(&default.as_ref()) {
            Some("Only a change between dedicated and host is taken to keep the instance.")
        } else if self.instance(pair.id).is_some_and(|instance| instance.disks.is_empty()) {
            Some("Its root is an instance store, so it cannot be stopped and started.")
        } else {
            None
        };
        Some(match why_replaced {
            Some(why) => self.change(Rule::CreateOnlyProperty, Verdict::Replaces, pair, &path![property]).detail(why),
            None => self.change(Rule::Restart, Verdict::Restarts, pair, &path![property]),
        })
    }
}

/// The smallest parts of `property` that differ, with a list of groups as one part.
fn changed_paths(pair: &Pair, property: &str) -> Vec<Path> {
    let whole = |inner: Path| {
        let segments = [&[Segment::from(property)], inner.segments()].concat();
        let is_last = |segment: &Segment| ["GroupSet", "SecurityGroups", "Fn::If"].map(Segment::from).contains(segment);
        let groups = segments.iter().position(|segment| *segment == "GroupSet".into());
        let end = groups.or(segments.iter().position(is_last));
        let kept = end.map_or(segments.len(), |end| end + usize::from(segments[end] != "Fn::If".into()));
        Path::from(segments[..kept].to_vec())
    };
    let mut paths: Vec<_> = differences(&pair.before[property], &pair.after[property]).into_iter().map(whole).collect();
    paths.dedup();
    paths
}

fn is_group_set(path: &Path) -> bool {
    path.key(0) == Some("NetworkInterfaces") && path.segments().last() == Some(&"GroupSet".into())
}
