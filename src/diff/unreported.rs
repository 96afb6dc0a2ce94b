//! Values that a stack does not report, as far as its instances and volumes give them away.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::ebs::RESOURCE_KEYS;
use crate::ebs::device::match_device;
use crate::inspect::{Deployed, stated_user_data};
use crate::schema::{
    LAUNCH_TEMPLATE, PUBLIC_ADDRESS, VOLUME, conditionally_create_only, create_only, kind, template_property,
};
use crate::template::mappings::MappingList;
use crate::template::{Template, parameters_behind, path, references};

/// What each instance has as its UserData, by logical id. It may hold secrets: never store or print it.
pub type LiveUserData = BTreeMap<String, String>;

/// The instances whose public address is not the one that the last deployment read.
pub fn moved_addresses(deployed: &Deployed, user_data: &LiveUserData) -> BTreeSet<String> {
    let (root, mut seen) = (deployed.root(), BTreeMap::new());
    // Where a neighbour's UserData has the address, that shows which one was read.
    for (user, live) in user_data {
        let stated = stated_user_data(root, &deployed.scope, user).unwrap_or_default();
        for found in references(&root["Resources"][user]["Properties"]["UserData"]) {
            let Some(attribute) = found.attribute.filter(|name| PUBLIC_ADDRESS.contains(&name.as_str())) else {
                continue;
            };
            let address = deployed.scope.attributes.get(&(found.target.clone(), attribute));
            if let Some(address) = address.filter(|address| stated.contains(*address)) {
                *seen.entry(found.target).or_default() |= !live.contains(address);
            }
        }
    }
    let deployed_by = deployed.last_deployment.as_ref().and_then(|operation| operation.events.last()?.time);
    let moved = deployed.survey.instances.iter().filter(|(id, instance)| {
        let was_started_since = instance.launch_time.zip(deployed_by).is_some_and(|(start, end)| start > end);
        let has_lent_address = !instance.has_elastic_ip && instance.attributes.contains_key("PublicIp");
        seen.get(*id).copied().unwrap_or(was_started_since && has_lent_address)
    });
    moved.map(|(id, _)| id.clone()).collect()
}

/// The size of a live volume whose mapping takes its size from this parameter.
pub fn size_behind(deployed: &Deployed, parameter: &str) -> Option<u32> {
    let (root, scope) = (deployed.root(), &deployed.scope);
    deployed.survey.instances.keys().find_map(|id| {
        let holds = |condition: &Value| scope.condition(root, condition.as_str()?);
        let mut mappings = MappingList::read(root, &path!["Resources", id, "Properties"], &holds).mappings.into_iter();
        let mapping = mappings.find(|mapping| mapping.entry["Ebs"]["VolumeSize"] == json!({ "Ref": parameter }))?;
        let disks: Vec<_> = deployed.survey.attached_to(id).collect();
        let device = scope.text(root, &mapping.entry["DeviceName"])?;
        Some(match_device(&disks, |found| Some(&found.disk.device), &device)?.volume.spec.size_gib)
    })
}

/// Those of the `given` secrets that would do harm if they were not the deployed ones. One that is already in the
/// UserData that it feeds does none there.
pub fn delicate_secrets(
    template: &Template,
    given: &BTreeMap<String, String>,
    live: &LiveUserData,
) -> BTreeSet<String> {
    let mut delicate = BTreeSet::new();
    for (id, resource) in template.resources().filter(|_| !given.is_empty()) {
        let kind = kind(resource);
        let more: &[&str] = match kind {
            VOLUME => &RESOURCE_KEYS,
            LAUNCH_TEMPLATE => &["LaunchTemplateData"],
            _ if template_property(kind).is_some() => &["Parameters"],
            _ => &[],
        };
        for property in create_only(kind).chain(conditionally_create_only(kind)).chain(more.iter().copied()) {
            let is_there = |value: &String| property == "UserData" && live.get(id).is_some_and(|it| it.contains(value));
            let behind = parameters_behind(template.value(), &resource["Properties"][property]).into_iter();
            delicate.extend(behind.filter(|name| given.get(name).is_some_and(|value| !is_there(value))));
        }
        let deciding = parameters_behind(template.value(), &json!({ "Fn::If": [resource["Condition"], 0, 0] }));
        delicate.extend(deciding.into_iter().filter(|name| given.contains_key(name)));
    }
    delicate
}
