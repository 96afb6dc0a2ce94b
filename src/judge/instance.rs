//! What replaces an instance, or restarts it.

use serde_json::Value;

use super::comparison::{Comparison, ResourcePair};
use super::difference::{Kind, Replacement};
use super::fitting::still_fits;
use super::resolver::{Assumption, ResourceFate};
use crate::schema::{INSTANCE, LATEST_VERSION, architecture, create_only, restarting};
use crate::template::symbol::{Text, is_known, known_text};
use crate::template::{Path, Segment, differences, path, references};

/// What an instance has when its template does not say.
const DEFAULTS: [(&str, &str); 2] = [("EbsOptimized", "false"), ("Tenancy", "default")];

impl Comparison<'_> {
    pub fn compare_instance(&mut self, mut pair: ResourcePair) -> Option<ResourceFate> {
        self.learn_from_instance(&mut pair);
        let first = self.differences.len();
        self.compare_disks(&pair);
        for property in create_only(INSTANCE).filter(|property| pair.differs(property)) {
            for path in changed_paths(&pair, property) {
                let why = self.why_replaced(pair.id, &path);
                self.add(pair.id, path, Kind::Replaced(why));
            }
        }
        for property in restarting().filter(|property| pair.differs(property)) {
            if let Some(kind) = self.interruption(&pair, property) {
                self.add(pair.id, path![property], kind);
            }
        }
        let fate = self.fate_from(pair.id, first);
        if !matches!(fate, Some(ResourceFate::Replaced(_))) {
            self.compare_volume_list(&pair);
        }
        fate
    }

    /// What the differences from position `first` on mean for those who refer to the instance.
    fn fate_from(&self, id: &str, first: usize) -> Option<ResourceFate> {
        let happening = || {
            let own = self.differences.iter().skip(first);
            own.filter(|found| self.assumption != Assumption::InPlace || !found.is_within_apply())
        };
        let replacing =
            happening().find(|found| found.replaces_instance() && !self.may_be_a_true_pin(id, &found.property));
        if let Some(found) = replacing {
            return Some(ResourceFate::Replaced(found.property.to_string()));
        }
        let restart = happening().find(|found| matches!(found.kind, Kind::Restart))?;
        if self.has_elastic_ip(id) { None } else { Some(ResourceFate::Restarted(restart.property.to_string())) }
    }

    fn has_elastic_ip(&self, id: &str) -> bool {
        if let Some(instance) = self.instance(id) {
            return instance.has_elastic_ip;
        }
        let old = self.old.deployment();
        let addresses = old.ids_of("AWS::EC2::EIP").chain(old.ids_of("AWS::EC2::EIPAssociation"));
        let mut users = addresses.flat_map(|address| references(&old.resource(address)["Properties"]["InstanceId"]));
        users.any(|found| found.target == id)
    }

    /// Whether the instance keeps its AMI, and gets a type that cannot run it.
    fn changes_architecture(&self, pair: &ResourcePair) -> bool {
        let live = self.instance(pair.id).map(|instance| instance.property("InstanceType"));
        let types = live.or(known_text(&pair.before["InstanceType"])).zip(known_text(&pair.after["InstanceType"]));
        let keeps_image = !pair.differs("ImageId") && !pair.differs("LaunchTemplate");
        keeps_image && types.is_some_and(|(before, after)| architecture(before) != architecture(after))
    }

    /// Whether a value that followed SSM or the latest version is now a literal, which may be the one that it had.
    pub fn may_be_a_true_pin(&self, id: &str, property: &Path) -> bool {
        let [before, after] = self.values(id, property).map(|value| value.as_str().map(Text::parse));
        let label = before.as_ref().and_then(Text::only_symbol);
        let floated = label.is_some_and(|label| label.starts_with("ssm:") || label.ends_with(".LatestVersionNumber"));
        floated && after.is_some_and(|after| after.symbols().next().is_none())
    }

    /// The instance itself knows what an unknown AMI or version was, so pinning it to that is no change.
    fn learn_from_instance(&mut self, pair: &mut ResourcePair) {
        let Some(instance) = self.instance(pair.id) else { return };
        self.learn(pair, "/ImageId", instance.properties.get("ImageId"));
        self.learn(pair, "/LaunchTemplate/Version", instance.launch_template_version());
    }

    /// Learns the unknown AMI of a launch template from an instance that took its AMI from the latest version.
    pub fn learn_launch_image(&mut self, pair: &mut ResourcePair) {
        let old = self.old.deployment();
        let follows_it = |id: &&String| {
            let properties = &old.resource(id)["Properties"];
            properties["ImageId"].is_null()
                && references(&properties["LaunchTemplate"])
                    .iter()
                    .any(|found| found.target == pair.id && found.attribute.as_deref() == Some(LATEST_VERSION))
        };
        let instance = old.ids_of(INSTANCE).filter(follows_it).find_map(|id| self.instance(id));
        self.learn(pair, "/LaunchTemplateData/ImageId", instance.map(|instance| instance.property("ImageId")));
    }

    /// Takes `fact` for an old value that is not known, unless the new value is the same unknown.
    fn learn(&mut self, pair: &mut ResourcePair, pointer: &str, fact: Option<impl AsRef<str>>) {
        if let Some((before, fact)) = pair.before.pointer_mut(pointer).zip(fact)
            && !is_known(before)
            && pair.after.pointer(pointer) != Some(before)
        {
            *before = fact.as_ref().into();
            self.old.correct(pair.id, pair.before.clone());
        }
    }

    fn why_replaced(&mut self, id: &str, path: &Path) -> Replacement {
        let follows_a_replacement =
            self.fates_behind(id, path).iter().any(|(_, fate)| matches!(fate, ResourceFate::Replaced(_)));
        match (path.key(0), path.key(1)) {
            _ if follows_a_replacement => Replacement::Dependency,
            _ if self.is_corrected(id, path) => Replacement::Corrected,
            (Some("SecurityGroups"), _) if self.names_groups_by_id(id) => Replacement::GroupsById,
            (Some("NetworkInterfaces"), _) if path.segments().last() == Some(&"GroupSet".into()) => {
                Replacement::GroupSet
            }
            (Some("LaunchTemplate"), Some("Version")) => Replacement::LaunchTemplateVersion,
            (Some("ImageId"), _) if !self.moved_behind(id, path).is_empty() => Replacement::MovedAmi,
            _ => Replacement::CreateOnly,
        }
    }

    fn is_corrected(&self, id: &str, property: &Path) -> bool {
        let Some((instance, name)) = self.instance(id).zip(property.key(0)) else { return false };
        still_fits(instance, name, [self.old.properties(id), self.new.properties(id)])
    }

    fn names_groups_by_id(&self, id: &str) -> bool {
        let properties = self.new.properties(id);
        properties["SecurityGroups"].is_null() && properties["SecurityGroupIds"].is_array()
    }

    fn interruption(&self, pair: &ResourcePair, property: &str) -> Option<Kind> {
        let default = DEFAULTS.iter().find(|(name, _)| *name == property).map(|(_, value)| Value::from(*value));
        let [before, after] =
            [&pair.before, &pair.after].map(|properties| properties.get(property).or(default.as_ref()));
        if before == after {
            None
        } else if property == "InstanceType" && self.changes_architecture(pair) {
            Some(Kind::Architecture)
        } else if property == "Tenancy" && [before, after].contains(&default.as_ref()) {
            Some(Kind::Replaced(Replacement::Tenancy))
        } else if self.instance(pair.id).is_some_and(|instance| instance.disks.is_empty()) {
            Some(Kind::Replaced(Replacement::InstanceStore))
        } else {
            Some(Kind::Restart)
        }
    }
}

/// The smallest parts of `property` that differ, with a list of groups as one part.
fn changed_paths(pair: &ResourcePair, property: &str) -> Vec<Path> {
    let inner_paths = differences(&pair.before[property], &pair.after[property]);
    let mut paths = Vec::from_iter(inner_paths.iter().map(|inner| enclosing_part(path![property].extended(inner))));
    paths.dedup();
    paths
}

/// `path`, cut off after a list of groups, or else before an undecided `Fn::If`.
fn enclosing_part(path: Path) -> Path {
    let segments = path.segments();
    let position_of = |key: &str| segments.iter().position(|segment| *segment == Segment::from(key));
    let length = match (position_of("GroupSet"), position_of("SecurityGroups"), position_of("Fn::If")) {
        (Some(groups), _, _) => groups + 1,
        (None, Some(groups), Some(undecided)) if undecided < groups => undecided,
        (None, Some(groups), _) => groups + 1,
        (None, None, Some(undecided)) => undecided,
        (None, None, None) => return path,
    };
    Path::from(segments[..length].to_vec())
}
