//! What makes a deployment fail whatever its flags, and shows in no single difference.

use serde_json::Value;

use super::changes::ResourceAction;
use super::comparison::Comparison;
use super::difference::{Departure, Kind};
use super::exports::ChangedExport;
use super::resolver::Resolver;
use crate::inspect::{Live, MARKER, Survey};
use crate::schema::INSTANCE;
use crate::template::intrinsic::items;
use crate::template::references;

#[derive(Clone, Debug)]
pub struct Obstacle {
    /// The logical id of a resource or a parameter, the path of an output, or the name of the stack.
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
    /// The successor needs something that the old instance still has. `what` names the kind of thing in a sentence.
    Taken {
        what: &'static str,
        value: Value,
    },
    /// The old instance has termination protection.
    Protected,
    /// The output's export changes or is deleted, and other stacks import it.
    ExportInUse {
        export: ChangedExport,
        importers: Vec<String>,
    },
}

impl Obstacle {
    fn new(resource: &str, kind: ObstacleKind) -> Self {
        Self { resource: resource.to_owned(), kind }
    }
}

/// Something that only one instance can have.
#[derive(PartialEq)]
struct Exclusive {
    /// The kind of thing, in a sentence.
    what: &'static str,
    value: Value,
    /// The subnet in which an address is taken. Null for anything else.
    subnet: Value,
}

impl Comparison<'_> {
    pub fn obstacles(&mut self, live: Option<&Live>) -> Vec<Obstacle> {
        let mut found = self.blocked_replacements(live);
        let Some(live) = live else { return found };
        let survey = &live.deployed.survey;
        if survey.resources.contains_key(MARKER) {
            found.push(Obstacle::new(&survey.stack.name, ObstacleKind::RunOpen));
        }
        for (name, key) in &self.new.deployment().ssm_keys {
            let is_missing = live.ssm.get(key).is_some_and(Option::is_none);
            if is_missing {
                found.push(Obstacle::new(name, ObstacleKind::MissingSsmParameter(key.clone())));
            }
        }
        found.extend(self.instances_not_running(survey));
        for export in self.changed_exports() {
            if let Some(importers) = live.importers.get(&export.name) {
                // An output may have the name of a resource.
                let place = format!("Outputs.{}", export.output);
                found.push(Obstacle::new(&place, ObstacleKind::ExportInUse { export, importers: importers.clone() }));
            }
        }
        found
    }

    /// CloudFormation launches a successor while the old instance lives.
    fn blocked_replacements(&self, live: Option<&Live>) -> Vec<Obstacle> {
        let mut found = Vec::new();
        for (id, successor) in self.successors() {
            let taken = exclusives(&self.old, &id);
            for needed in exclusives(&self.new, &successor) {
                if taken.contains(&needed) {
                    found.push(Obstacle::new(&id, ObstacleKind::Taken { what: needed.what, value: needed.value }));
                }
            }
            if id == successor && self.is_protected(&id, live) {
                found.push(Obstacle::new(&id, ObstacleKind::Protected));
            }
        }
        found
    }

    fn instances_not_running(&self, survey: &Survey) -> Vec<Obstacle> {
        let instances = survey.resources.iter().filter(|(_, resource)| resource.kind == INSTANCE).map(|(id, _)| id);
        let has_address =
            |id: &str| self.instance(id).is_some_and(|instance| instance.attributes.contains_key("PublicIp"));
        let without_address = Vec::from_iter(instances.filter(|id| !has_address(id)));
        let is_running = |id: &str| self.instance(id).is_some_and(|instance| instance.state == "running");
        if without_address.iter().all(|id| is_running(id)) {
            return Vec::new();
        }
        let reads = references(self.new.deployment().root());
        let mut found = Vec::new();
        for id in without_address {
            let own_reads = reads.iter().filter(|read| read.target == *id);
            let attributes = Vec::from_iter(own_reads.filter_map(|read| read.attribute.as_deref()));
            if self.instance(id).is_some() {
                if attributes.contains(&"PublicIp") {
                    found.push(Obstacle::new(id, ObstacleKind::NoPublicIp));
                }
                continue;
            }
            let is_needed = match self.action_on(id) {
                Some(ResourceAction::Replace | ResourceAction::Remove) => false,
                Some(ResourceAction::Add | ResourceAction::Modify) => true,
                None => !attributes.is_empty(),
            };
            if is_needed {
                found.push(Obstacle::new(id, ObstacleKind::Terminated));
            }
        }
        found
    }

    /// Each instance that is replaced or renamed, with the logical id of the one that takes its place.
    fn successors(&self) -> Vec<(String, String)> {
        let mut pairs = Vec::from_iter(self.replaced_instances().map(|id| (id.clone(), id.clone())));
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

fn exclusives(side: &Resolver, id: &str) -> Vec<Exclusive> {
    let properties = side.properties(id);
    let mut things = Vec::new();
    let mut add = |what, value: &Value, subnet: &Value| {
        if !value.is_null() {
            things.push(Exclusive { what, value: value.clone(), subnet: subnet.clone() });
        }
    };
    // An instance can state its address and subnet itself, as an interface can state its one address itself.
    for interface in network_interfaces(side, id).iter().chain([properties]) {
        for entry in items(&interface["PrivateIpAddresses"]).iter().chain([interface]) {
            add("the address", &entry["PrivateIpAddress"], &interface["SubnetId"]);
        }
        add("the network interface", &interface["NetworkInterfaceId"], &Value::Null);
    }
    for entry in items(&properties["Volumes"]) {
        add("the volume", &entry["VolumeId"], &Value::Null);
    }
    things
}

/// The instance's own `NetworkInterfaces`, or else those of its launch template.
fn network_interfaces<'a>(side: &'a Resolver, id: &str) -> &'a [Value] {
    let own = items(&side.properties(id)["NetworkInterfaces"]);
    if !own.is_empty() {
        return own;
    }
    match references(&side.deployment().resource(id)["Properties"]["LaunchTemplate"]).first() {
        Some(template) => items(&side.properties(&template.target)["LaunchTemplateData"]["NetworkInterfaces"]),
        None => &[],
    }
}
