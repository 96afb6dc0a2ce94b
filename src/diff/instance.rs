//! What replaces an instance, restarts it or takes it out of the stack.

use std::collections::HashMap;

use serde_json::Value;

use super::comparison::{Comparison, Pair};
use super::difference::{Departure, Kind, Replacement};
use super::resolver::{Assumption, Fate};
use crate::schema::{INSTANCE, create_only, restarting};
use crate::template::symbol::{Text, is_known};
use crate::template::{Path, Segment, differences, path};

/// What an instance has when its template does not say.
const DEFAULTS: [(&str, &str); 2] = [("EbsOptimized", "false"), ("Tenancy", "default")];

impl Comparison<'_> {
    /// Returns a property that replaces the instance, if one does.
    pub fn compare_instance(&mut self, mut pair: Pair) -> Option<String> {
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
        let replacing = self.differences.iter().skip(first).filter(|found| found.replaces_instance());
        replacing
            .filter(|found| self.assumption != Assumption::InPlace || !found.is_within_apply())
            .find(|found| !self.may_be_a_true_pin(pair.id, &found.property))
            .map(|found| found.property.to_string())
    }

    /// Whether a value that followed SSM or the latest version is now a literal, which may be the one that it had.
    pub fn may_be_a_true_pin(&self, id: &str, property: &Path) -> bool {
        let [before, after] = self.values(id, property).map(|value| value.as_str().map(Text::parse));
        let label = before.as_ref().and_then(Text::only_symbol);
        let floated = label.is_some_and(|label| label.starts_with("ssm:") || label.ends_with(".LatestVersionNumber"));
        floated && after.is_some_and(|after| after.symbols().next().is_none())
    }

    /// The resolved values of `property`, before and after. One that is absent is null.
    pub fn values(&self, id: &str, property: &Path) -> [&Value; 2] {
        [&self.old, &self.new].map(|resolver| property.find(resolver.properties(id)).unwrap_or(&Value::Null))
    }

    /// The instance itself knows what an unknown AMI or version was, so pinning it to that is no change.
    fn learn_from_instance(&mut self, pair: &mut Pair) {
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
        self.old.correct(pair.id, pair.before.clone());
    }

    fn why_replaced(&mut self, id: &str, path: &Path) -> Replacement {
        let follows_a_replacement =
            self.fates_behind(id, path).iter().any(|(_, fate)| matches!(fate, Fate::Replaced(_)));
        match (path.key(0), path.key(1)) {
            _ if follows_a_replacement => Replacement::Dependency,
            (Some("NetworkInterfaces"), _) if path.segments().last() == Some(&"GroupSet".into()) => {
                Replacement::GroupSet
            }
            (Some("LaunchTemplate"), Some("Version")) => Replacement::LaunchTemplateVersion,
            (Some("ImageId"), _) if !self.moved_behind(id, path).is_empty() => Replacement::MovedAmi,
            _ => Replacement::CreateOnly,
        }
    }

    fn interruption(&self, pair: &Pair, property: &str) -> Option<Kind> {
        let default = DEFAULTS.iter().find(|(name, _)| *name == property).map(|(_, value)| Value::from(*value));
        let [before, after] =
            [&pair.before, &pair.after].map(|properties| properties.get(property).or(default.as_ref()));
        if before == after {
            None
        } else if property == "Tenancy" && [before, after].contains(&default.as_ref()) {
            Some(Kind::Replaced(Replacement::Tenancy))
        } else if self.instance(pair.id).is_some_and(|instance| instance.disks.is_empty()) {
            Some(Kind::Replaced(Replacement::InstanceStore))
        } else {
            Some(Kind::Restart)
        }
    }

    pub fn compare_departures(&mut self) {
        let (old, new) = (self.old.deployment(), self.new.deployment());
        let arrivals = new.ids_of(INSTANCE).filter(|id| old.resource(id).is_null());
        let arrivals: HashMap<_, _> = arrivals.map(|id| (likeness(self.new.properties(id)), id)).collect();
        for id in old.ids_of(INSTANCE) {
            let twin = arrivals.get(&likeness(self.old.properties(id))).copied();
            if self.existed(id)
                && let Some(kind) = self.departure(id, twin)
            {
                self.add(id, Path::default(), kind);
            }
        }
    }

    /// `twin` is a new instance with the same properties.
    fn departure(&mut self, id: &str, twin: Option<&String>) -> Option<Kind> {
        let new = self.new.deployment();
        if new.resource(id).is_null() {
            return Some(Kind::Departure(twin.cloned().map_or(Departure::Removed, Departure::Renamed)));
        }
        if new.kind(id) != INSTANCE {
            return Some(Kind::TypeChanged);
        }
        match self.new.exists(id) {
            Value::Bool(true) => None,
            Value::Bool(false) => Some(Kind::Departure(Departure::ConditionIsFalse)),
            undecided if undecided == self.old.exists(id) => None,
            _ => Some(Kind::Departure(Departure::ConditionIsUnknown)),
        }
    }
}

/// The properties without the tags, which tend to be renamed along with the instance.
fn likeness(properties: &Value) -> String {
    let mut properties = properties.clone();
    properties.as_object_mut().map(|map| map.remove("Tags"));
    properties.sort_all_objects();
    properties.to_string()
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
