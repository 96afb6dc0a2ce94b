//! Values that a stack does not report, as far as its instances and volumes give them away.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::likeness::{self, Likeness, LiveUserData};
use crate::aws::Instance;
use crate::ebs::device::match_device;
use crate::inspect::{Deployed, Input, Live, Values, stated_user_data};
use crate::schema::{LATEST_VERSION, LAUNCH_TEMPLATE, PUBLIC_ADDRESS};
use crate::template::mappings::MappingList;
use crate::template::symbol::{is_known_text, symbol};
use crate::template::{Scope, StackOutput, path, references};

/// Whether an instance's public address has moved, for each whose address a neighbour's live UserData gives away.
fn moves_shown_in_user_data(deployed: &Deployed, user_data: &LiveUserData) -> BTreeMap<String, bool> {
    let root = deployed.root();
    let mut has_moved = BTreeMap::new();
    for (user, live) in user_data {
        let stated = stated_user_data(root, &deployed.scope, user).unwrap_or_default();
        for found in references(&root["Resources"][user]["Properties"]["UserData"]) {
            let Some(attribute) = found.attribute.filter(|name| PUBLIC_ADDRESS.contains(&name.as_str())) else {
                continue;
            };
            let address = deployed.scope.attributes.get(&(found.target.clone(), attribute));
            if let Some(address) = address.filter(|address| stated.contains(*address)) {
                *has_moved.entry(found.target).or_default() |= !live.contains(address);
            }
        }
    }
    has_moved
}

/// The instances whose public address is not the one that the last deployment read.
pub fn moved_addresses(deployed: &Deployed, user_data: &LiveUserData) -> BTreeSet<String> {
    let shown = moves_shown_in_user_data(deployed, user_data);
    let deployed_by = deployed.last_deployment.as_ref().and_then(|operation| operation.events.last()?.time);
    let moved = deployed.survey.instances.iter().filter(|(id, instance)| {
        let was_started_since = instance.launch_time.zip(deployed_by).is_some_and(|(start, end)| start > end);
        let has_lent_address = !instance.has_elastic_ip && instance.attributes.contains_key("PublicIp");
        shown.get(*id).copied().unwrap_or(was_started_since && has_lent_address)
    });
    moved.map(|(id, _)| id.clone()).collect()
}

/// The size of a live volume whose mapping takes its size from this parameter.
pub fn size_behind(deployed: &Deployed, parameter: &str) -> Option<u32> {
    let root = deployed.root();
    let scope = &deployed.scope;
    deployed.survey.instances.keys().find_map(|id| {
        let holds = |condition: &Value| scope.condition(root, condition.as_str()?);
        let mut mappings = MappingList::read(root, &path!["Resources", id, "Properties"], &holds).mappings.into_iter();
        let mapping = mappings.find(|mapping| mapping.entry["Ebs"]["VolumeSize"] == json!({ "Ref": parameter }))?;
        let disks: Vec<_> = deployed.survey.attached_to(id).collect();
        let device = scope.text(root, &mapping.entry["DeviceName"])?;
        Some(match_device(&disks, |found| Some(&found.disk.device), &device)?.volume.spec.size_gib)
    })
}

pub fn live_user_data(live: &Live) -> LiveUserData {
    let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut user_data = LiveUserData::new();
    for (id, settings) in &live.settings {
        if let Some(bytes) = &settings.user_data {
            user_data.insert(id.clone(), as_text(bytes));
        }
    }
    for (id, latest) in &live.latest_versions {
        // The latest version of a launch template may be one that a rollback has left.
        if let Some(encoded) = &latest.user_data
            && let Ok(bytes) = STANDARD.decode(encoded)
            && launched_version(live, id).is_none()
        {
            user_data.insert(id.clone(), as_text(&bytes));
        }
    }
    user_data
}

/// The instances that follow the latest version of a launch template in the deployed template.
fn followers<'a>(live: &'a Live, template_id: &str) -> impl Iterator<Item = &'a Instance> {
    let deployed = &live.deployed;
    let alive = deployed.survey.instances.iter().filter(|(_, instance)| instance.is_alive());
    alive.filter(move |(id, _)| follows_latest(deployed, id, template_id)).map(|(_, instance)| instance)
}

fn follows_latest(deployed: &Deployed, instance_id: &str, template_id: &str) -> bool {
    let property = path!["Resources", instance_id, "Properties", "LaunchTemplate"];
    references(&deployed.root()["Resources"][instance_id]["Properties"]["LaunchTemplate"]).iter().any(|found| {
        deployed.is_active(&property.extended(&found.path))
            && found.target == template_id
            && found.attribute.as_deref() == Some(LATEST_VERSION)
    })
}

/// The version that an instance has, if the instance follows the latest one and that is now another.
fn launched_version<'a>(live: &'a Live, template_id: &str) -> Option<&'a String> {
    let latest = live.latest_versions.get(template_id)?.version?.to_string();
    let mut versions = followers(live, template_id).filter_map(|instance| instance.launch_template_version());
    versions.find(|version| **version != latest)
}

/// Gives the old and the new scope the `LatestVersionNumber` of each launch template.
pub fn add_latest_versions(live: &Live, [old, new]: [&mut Scope; 2], unsure: &mut Values) {
    for (id, _) in live.deployed.survey.resources.iter().filter(|(_, resource)| resource.kind == LAUNCH_TEMPLATE) {
        let Some(latest) = live.latest_versions.get(id).and_then(|latest| latest.version) else {
            if followers(live, id).next().is_some() {
                unsure.insert(format!("{id}.{LATEST_VERSION}"), format!("The latest version of {id} cannot be read."));
            }
            continue;
        };
        let attribute = (id.clone(), LATEST_VERSION.to_owned());
        old.attributes.insert(attribute.clone(), launched_version(live, id).cloned().unwrap_or(latest.to_string()));
        new.attributes.insert(attribute, latest.to_string());
    }
}

/// Gives the old and the new scope the outputs of other stacks. Nothing reports their deployed values.
pub fn add_stack_outputs(
    live: &Live,
    input: &Input,
    user_data: &LiveUserData,
    [old, new]: [&mut Scope; 2],
    unsure: &mut Values,
) {
    let deployed = &live.deployed;
    let root = input.template.value();
    let mut outputs = new.stack_outputs(root, root);
    outputs.extend(old.stack_outputs(deployed.root(), deployed.root()));
    for output in outputs {
        let Some((output, now)) = output.as_ref().and_then(|output| live.stack_outputs.get_key_value(output)) else {
            let name = output.map_or("Fn::GetStackOutput".to_owned(), |output| output.name());
            unsure.insert(name.clone(), format!("It is not known whether {name} has moved, since it cannot be read."));
            continue;
        };
        let name = output.name();
        let is_older = now.deployed_at.is_some() && now.deployed_at < deployed.deployed_at();
        let likeness =
            if is_older { Likeness::Same } else { likeness::of_unreported(deployed, user_data, &name, &now.value) };
        let has_moved = likeness == Likeness::Different || !is_known_text(&now.value);
        if likeness == Likeness::Unknown && !has_moved {
            let StackOutput { stack, output, .. } = output;
            let reason = format!("Stack \"{stack}\" has been deployed since, so its output {output} may have moved.");
            unsure.insert(name.clone(), reason);
        }
        let then = if has_moved { symbol(&format!("{name} as it was"), "") } else { now.value.clone() };
        old.parameters.insert(name.clone(), then);
        new.parameters.insert(name, now.value.clone());
    }
}
