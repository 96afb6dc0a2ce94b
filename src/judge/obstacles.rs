//! What makes a deployment fail whatever its flags, and shows in no single difference.

use serde_json::Value;

use super::changes::ResourceAction;
use super::comparison::Comparison;
use super::difference::{Departure, Kind};
use super::resolver::Resolver;
use crate::inspect::{Live, MARKER};
use crate::schema::INSTANCE;
use crate::template::intrinsic::items;
use crate::template::references;

#[derive(Clone, Debug)]
pub struct Obstacle {
    /// The logical id of a resource or a parameter, or the name of the stack.
    pub resource: String,
    pub kind: ObstacleKind,
}

#[derive(Clone, Debug)]
pub enum ObstacleKind {
    RunOpen,
    /// The key that a parameter names.
    MissingSsmParameter(String),
    /// The instance is stopped, and the template reads its public address.
    NoPublicIp,
    /// The update changes or reads an instance that is terminated.
    Terminated,
    /// CloudFormation launches a successor while the old instance lives, and still has this: a kind of thing, and its value.
    Taken(&'static str, Value),
    /// The old instance has termination protection.
    Protected,
}

impl Comparison<'_> {
    pub fn obstacles(&mut self, live: Option<&Live>) -> Vec<Obstacle> {
        let mut found = Vec::new();
        let mut add = |resource: &str, kind| found.push(Obstacle { resource: resource.to_owned(), kind });
        for (id, successor) in self.successors() {
            let before = exclusive(&self.old, &id);
            for (what, value, _) in exclusive(&self.new, &successor).into_iter().filter(|thing| before.contains(thing))
            {
                add(&id, ObstacleKind::Taken(what, value));
            }
            if id == successor && self.is_protected(&id, live) {
                add(&id, ObstacleKind::Protected);
            }
        }
        let Some(live) = live else { return found };
        let survey = &live.deployed.survey;
        let new = self.new.deployment();
        if survey.resources.contains_key(MARKER) {
            add(&survey.stack.name, ObstacleKind::RunOpen);
        }
        for (name, key) in new.ssm_keys.iter().filter(|(_, key)| live.ssm.get(*key).is_some_and(Option::is_none)) {
            add(name, ObstacleKind::MissingSsmParameter(key.clone()));
        }
        let instances = survey.resources.iter().filter(|(_, resource)| resource.kind == INSTANCE).map(|(id, _)| id);
        let has_address =
            |id: &str| self.instance(id).is_some_and(|instance| instance.attributes.contains_key("PublicIp"));
        let without_address = Vec::from_iter(instances.filter(|id| !has_address(id)));
        let is_running = |id: &str| self.instance(id).is_some_and(|instance| instance.state == "running");
        let reads = if without_address.iter().all(|id| is_running(id)) { Vec::new() } else { references(new.root()) };
        for id in without_address {
            let mut attributes =
                reads.iter().filter(|found| found.target == *id).filter_map(|found| found.attribute.as_deref());
            let action = self.changes.iter().find(|change| change.resource == *id).map(|change| change.action);
            match (self.instance(id), action) {
                (Some(_), _) if attributes.any(|name| name == "PublicIp") => add(id, ObstacleKind::NoPublicIp),
                (Some(_), _) | (None, Some(ResourceAction::Replace | ResourceAction::Remove)) => {}
                (None, _) if action.is_some() || attributes.next().is_some() => add(id, ObstacleKind::Terminated),
                (None, _) => {}
            }
        }
        found
    }

    /// Each instance that is replaced or renamed, with the logical id of the one that takes its place.
    fn successors(&self) -> Vec<(String, String)> {
        let replaced = self.changes.iter().filter(|it| it.kind == INSTANCE && it.action == ResourceAction::Replace);
        let mut pairs = Vec::from_iter(replaced.map(|change| (change.resource.clone(), change.resource.clone())));
        for found in self.differences.iter().filter(|found| self.old.deployment().kind(&found.resource) == INSTANCE) {
            if let Kind::Departure(Departure::Renamed(twin)) = &found.kind {
                pairs.push((found.resource.clone(), twin.clone()));
            }
        }
        pairs
    }

    fn is_protected(&self, id: &str, live: Option<&Live>) -> bool {
        match live.and_then(|live| live.settings.get(id)?.properties.get("DisableApiTermination")) {
            Some(flag) => flag == "true",
            None => self.old.properties(id)["DisableApiTermination"] == "true",
        }
    }
}

/// What only one instance can have: each with its name in a sentence, and for an address the subnet in which it is taken.
fn exclusive(side: &Resolver, id: &str) -> Vec<(&'static str, Value, Value)> {
    let properties = side.properties(id);
    let mut interfaces = Vec::from_iter(items(&properties["NetworkInterfaces"]));
    if interfaces.is_empty() {
        let templates = references(&side.deployment().resource(id)["Properties"]["LaunchTemplate"]);
        let data = templates.first().map(|found| &side.properties(&found.target)["LaunchTemplateData"]);
        interfaces.extend(data.into_iter().flat_map(|data| items(&data["NetworkInterfaces"])));
    }
    let mut things = Vec::new();
    for interface in interfaces.into_iter().chain([properties]) {
        for entry in items(&interface["PrivateIpAddresses"]).iter().chain([interface]) {
            things.push(("the address", entry["PrivateIpAddress"].clone(), interface["SubnetId"].clone()));
        }
        things.push(("the network interface", interface["NetworkInterfaceId"].clone(), Value::Null));
    }
    for entry in items(&properties["Volumes"]) {
        things.push(("the volume", entry["VolumeId"].clone(), Value::Null));
    }
    things.retain(|(_, value, _)| !value.is_null());
    things
}
