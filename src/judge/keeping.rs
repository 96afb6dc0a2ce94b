//! What `--keep` names: an instance, or one property of it.

use std::collections::BTreeSet;

use crate::schema::{INSTANCE, create_only, restarting};
use crate::template::mappings::BLOCK_DEVICE_MAPPINGS;

/// What an instance's name alone keeps. These properties matter only at its launch.
pub const LAUNCH_PROPERTIES: [&str; 4] = ["ImageId", "KeyName", "LaunchTemplate", "UserData"];

/// The properties that replace or restart an instance.
pub fn keepable_properties() -> BTreeSet<&'static str> {
    create_only(INSTANCE).chain(restarting()).chain([BLOCK_DEVICE_MAPPINGS]).collect()
}

/// The instance in an argument of `--keep`, and its property if one is named.
pub fn split_kept(argument: &str) -> (&str, Option<&str>) {
    match argument.split_once('.') {
        Some((instance, property)) => (instance, Some(property)),
        None => (argument, None),
    }
}

/// The arguments of `--keep` that hold these `properties` of `instance`.
pub fn arguments_to_keep(instance: &str, properties: &BTreeSet<String>) -> BTreeSet<String> {
    let argument = |property: &String| {
        if LAUNCH_PROPERTIES.contains(&property.as_str()) {
            instance.to_owned()
        } else {
            format!("{instance}.{property}")
        }
    };
    properties.iter().map(argument).collect()
}

/// Whether one of the `arguments` of `--keep` holds this property.
pub fn is_kept(arguments: &BTreeSet<String>, instance: &str, property: &str) -> bool {
    arguments.contains(&format!("{instance}.{property}"))
        || arguments.contains(instance) && LAUNCH_PROPERTIES.contains(&property)
}
