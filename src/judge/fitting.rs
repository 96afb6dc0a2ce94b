//! A create-only property that is edited, and is true of the instance all the same. An import can state its value.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::aws::Instance;
use crate::template::intrinsic::items;
use crate::template::plain_text;

/// EC2 chooses these properties if a template does not, so any instance fits a template without them.
const CHOSEN_BY_EC2: [&str; 2] = ["AvailabilityZone", "PrivateIpAddress"];
/// What an instance states either itself or in its one network interface.
pub const NETWORK_PROPERTIES: [&str; 4] = ["NetworkInterfaces", "PrivateIpAddress", "SecurityGroupIds", "SubnetId"];

/// `before` and `after` are the instance's resolved properties.
pub fn still_fits(instance: &Instance, property: &str, [before, after]: [&Value; 2]) -> bool {
    if is_network_respelled(before, after) && NETWORK_PROPERTIES.contains(&property) {
        return states_network(instance, after);
    }
    let stated = &after[property];
    if stated.is_null() && CHOSEN_BY_EC2.contains(&property) {
        return true;
    }
    let is_stated = |live: &str| if live.is_empty() { stated.is_null() || stated == "" } else { stated == live };
    instance.launch_values().iter().any(|(name, live)| *name == property && is_stated(live))
}

/// Whether only one of the two has `NetworkInterfaces`.
pub fn is_network_respelled(before: &Value, after: &Value) -> bool {
    before["NetworkInterfaces"].is_null() != after["NetworkInterfaces"].is_null()
}

fn states_network(instance: &Instance, properties: &Value) -> bool {
    let [live] = &instance.interfaces[..] else { return false };
    let (holder, groups) = match items(&properties["NetworkInterfaces"]) {
        [] => (properties, &properties["SecurityGroupIds"]),
        [only] if has_nothing_else(instance, only) => (only, &only["GroupSet"]),
        _ => return false,
    };
    let stated_groups = BTreeSet::from_iter(items(groups).iter().map(plain_text));
    let has_default_group = groups.is_null() && instance.group_ids.keys().eq(["default"]);
    let address = &holder["PrivateIpAddress"];
    holder["SubnetId"] == instance.subnet_id.as_str()
        && (has_default_group || stated_groups.iter().eq(&live.groups))
        && (address.is_null() || instance.attributes.get("PrivateIp").is_some_and(|live| address == live))
}

/// Whether all that `interface` says besides its subnet, groups and address is true of the instance.
fn has_nothing_else(instance: &Instance, interface: &Value) -> bool {
    let has_lent_address = instance.attributes.contains_key("PublicIp") && !instance.has_elastic_ip;
    let Some(settings) = interface.as_object() else { return true };
    settings.iter().all(|(key, value)| match key.as_str() {
        "SubnetId" | "GroupSet" | "PrivateIpAddress" => true,
        "DeviceIndex" => value == "0",
        "DeleteOnTermination" => value == "true",
        "AssociatePublicIpAddress" => {
            instance.has_elastic_ip || value.as_str().and_then(|text| text.parse().ok()) == Some(has_lent_address)
        }
        _ => false,
    })
}
