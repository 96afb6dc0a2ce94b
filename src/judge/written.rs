//! The differences as they are written, and which of them an import can carry.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::deployment::Deployment;
use crate::ebs::RESOURCE_KEYS;
use crate::schema::{INSTANCE, SECURITY_GROUP, VOLUME, kind};
use crate::template::{Path, Reference, differences, is_from_ssm, parameters_behind, references};

/// The properties of an instance whose edits a run makes with calls to EC2.
pub const IMPORTED_PROPERTIES: [&str; 3] = ["BlockDeviceMappings", "NetworkInterfaces", "SecurityGroupIds"];
/// The create-only properties that an import can state anew, where the instance has the new value.
pub const RESTATED_PROPERTIES: [&str; 6] =
    ["AvailabilityZone", "ImageId", "KeyName", "PrivateIpAddress", "SecurityGroups", "SubnetId"];

pub struct WrittenEdits<'a> {
    old: &'a Deployment,
    new: &'a Deployment,
    /// The references of both templates, by their target.
    uses: BTreeMap<String, Vec<Path>>,
    /// The new resources that the edits in place need.
    pub needed: BTreeSet<String>,
}

impl<'a> WrittenEdits<'a> {
    pub fn new(old: &'a Deployment, new: &'a Deployment) -> Self {
        let in_new = references(new.written());
        let needed = needed_resources(old.written(), new.written(), &in_new, |path| is_in_place(new.written(), path));
        let mut uses: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for found in in_new.into_iter().chain(references(old.written())) {
            uses.entry(found.target).or_default().push(found.path);
        }
        Self { old, new, uses, needed }
    }

    /// Whether the node at `path` is written differently, or has another value through a parameter or a lookup.
    pub fn touches(&self, path: &Path) -> bool {
        let [old, new] = [self.old, self.new].map(|deployment| path.find(deployment.written()).unwrap_or(&Value::Null));
        let finds_other_value = |lookup: &Path| self.old.value_at(lookup) != self.new.value_at(lookup);
        parameters_behind(self.new.written(), new).iter().any(|name| self.has_other_value(name))
            || lookups(self.new.written(), path).iter().any(finds_other_value)
            || !differences(old, new).is_empty()
    }

    /// The volume resources that use a parameter.
    pub fn volumes_using(&self, parameter: &str) -> BTreeSet<String> {
        let users = self.uses_of(parameter).iter().filter_map(|path| path.key(1));
        users.filter(|id| self.new.kind(id) == VOLUME).map(str::to_owned).collect()
    }

    /// Each place that differs and is no part of an edit in place, in words.
    pub fn others(&self) -> Vec<String> {
        let mappings_serve_imports = self.mappings_serve_only_imports();
        let parameters = || self.new.input.parameters().map(|(name, _)| name);
        let is_explained = |path: &Path| match (path.key(0), path.key(1)) {
            (Some("Parameters"), Some(name)) => {
                let keeps_kind = !matches!(path.key(2), Some("Type" | "NoEcho")) && self.new.declares(name);
                keeps_kind && self.serves_only_edits(name)
            }
            (Some("Parameters"), None) => {
                self.old.written().get("Parameters").is_none() && parameters().all(|name| self.serves_only_edits(name))
            }
            (Some("Mappings"), _) => mappings_serve_imports,
            _ => is_part_of_edits(self.new.written(), &self.needed, path),
        };
        let unexplained =
            differences(self.old.written(), self.new.written()).into_iter().filter(|path| !is_explained(path));
        let with_line = |path: Path| format!("{path} (line {})", self.new.input.template.line(&path).unwrap_or(1));
        let changed = parameters().filter(|name| self.old.declares(name) && self.has_other_value(name));
        unexplained.map(with_line).chain(changed.filter_map(|name| self.stray_use(name))).collect()
    }

    /// A value that has only moved in SSM does not count, since a run freezes it.
    fn has_other_value(&self, name: &str) -> bool {
        if is_from_ssm(&self.new.written()["Parameters"][name]) {
            return self.old.ssm_keys.get(name) != self.new.ssm_keys.get(name);
        }
        self.old.scope.parameters.get(name) != self.new.scope.parameters.get(name)
    }

    fn uses_of(&self, name: &str) -> &[Path] {
        self.uses.get(name).map_or(&[], Vec::as_slice)
    }

    fn serves_only_edits(&self, parameter: &str) -> bool {
        let uses = self.uses_of(parameter);
        !uses.is_empty() && uses.iter().all(|path| is_part_of_edits(self.new.written(), &self.needed, path))
    }

    /// A use of a changed parameter that no run can give the new value. The import sets it, and may change no volume.
    fn stray_use(&self, parameter: &str) -> Option<String> {
        let uses = self.uses_of(parameter);
        let is_in = |path: &Path, kind| path.key(1).is_some_and(|id| self.new.kind(id) == kind);
        let is_imported = uses.iter().any(|path| is_in(path, INSTANCE));
        let stray =
            uses.iter().find(|path| !is_in_place(self.new.written(), path) || is_imported && is_in(path, VOLUME))?;
        Some(format!("{stray}, through the parameter {parameter}"))
    }

    /// Whether each lookup that finds another value is in a property that is imported.
    /// The import takes the new `Mappings` along, and may change no other resource.
    fn mappings_serve_only_imports(&self) -> bool {
        let root = self.new.written();
        let is_same = |path: &Path| self.new.value_at(path).is_some_and(|value| Some(value) == self.old.value_at(path));
        let is_imported = |path: &Path| {
            is_in_place(root, path) && path.key(3).is_some_and(|name| IMPORTED_PROPERTIES.contains(&name))
        };
        if root["Mappings"] == self.old.written()["Mappings"] {
            return true;
        }
        let changed: Vec<_> = lookups(root, &Path::default()).into_iter().filter(|path| !is_same(path)).collect();
        !changed.is_empty() && changed.iter().all(is_imported)
    }
}

/// The new resources that the edits in place refer to, directly or through other new ones.
pub fn needed_resources(
    old: &Value,
    new: &Value,
    references: &[Reference],
    is_edit: impl Fn(&Path) -> bool,
) -> BTreeSet<String> {
    let is_new = |id: &str| new["Resources"].get(id).is_some() && old["Resources"].get(id).is_none();
    let mut needed = BTreeSet::new();
    loop {
        let used = references
            .iter()
            .filter(|found| is_edit(&found.path) || is_within(&needed, &found.path))
            .map(|found| found.target.as_str());
        // A new group's rules may be resources of their own, which point at the group.
        let users =
            references.iter().filter(|found| needed.contains(&found.target)).filter_map(|found| found.path.key(1));
        let rules = users.filter(|id| kind(&new["Resources"][*id]).starts_with(SECURITY_GROUP));
        let more: Vec<_> =
            used.chain(rules).filter(|id| is_new(id) && !needed.contains(*id)).map(str::to_owned).collect();
        if more.is_empty() {
            return needed;
        }
        needed.extend(more);
    }
}

fn is_part_of_edits(root: &Value, needed: &BTreeSet<String>, path: &Path) -> bool {
    is_in_place(root, path) || is_within(needed, path)
}

pub fn is_within(resources: &BTreeSet<String>, path: &Path) -> bool {
    path.key(0) == Some("Resources") && path.key(1).is_some_and(|id| resources.contains(id))
}

/// Whether an edit at `path` is one that a run makes in place.
pub fn is_in_place(root: &Value, path: &Path) -> bool {
    let (Some("Resources"), Some(resource), Some("Properties")) = (path.key(0), path.key(1), path.key(2)) else {
        return false;
    };
    match (kind(&root["Resources"][resource]), path.key(3)) {
        (INSTANCE, Some("BlockDeviceMappings" | "SecurityGroupIds")) => true,
        (INSTANCE, Some("NetworkInterfaces")) => {
            (4..path.segments().len()).any(|depth| path.key(depth) == Some("GroupSet"))
        }
        (VOLUME, Some(property)) => RESOURCE_KEYS.contains(&property),
        _ => false,
    }
}

/// Where `Fn::FindInMap` is called, at or below `start`.
pub fn lookups(root: &Value, start: &Path) -> Vec<Path> {
    match start.find(root) {
        Some(Value::Object(map)) if map.contains_key("Fn::FindInMap") => vec![start.clone()],
        Some(Value::Object(map)) => map.keys().flat_map(|key| lookups(root, &start.join(key))).collect(),
        Some(Value::Array(items)) => (0..items.len()).flat_map(|index| lookups(root, &start.join(index))).collect(),
        _ => Vec::new(),
    }
}
