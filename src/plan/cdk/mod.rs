//! The code that makes a CDK app synthesize what the stack now holds.
//!
//! `ec2.Instance` cannot say everything: it drops `throughput`, for one. Whatever it cannot say is an override.

mod syntax;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use syntax::{Expression, Language, Override};

use super::model::Plan;
use super::stages::member;
use crate::schema::INSTANCE;
use crate::template::{Path, construct_path, differences, scalar_text};

/// The names in `ec2.EbsDeviceVolumeType`.
const VOLUME_TYPES: [&str; 7] = ["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CdkCode {
    /// The construct's path, or the resource's logical id if the template has no paths.
    pub construct: String,
    pub typescript: Snippet,
    pub python: Snippet,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Snippet {
    /// Arguments of `ec2.Instance`, in the place of those with the same names.
    pub props: String,
    /// What follows the construct, which is called `instance` here, or `construct` if it is no instance.
    pub statements: String,
}

pub fn is_synthesized(root: &Value) -> bool {
    let mut resources = root["Resources"].as_object().into_iter().flatten();
    root["Parameters"].get("BootstrapVersion").is_some()
        || resources.any(|(id, found)| found["Type"] == "AWS::CDK::Metadata" || construct_path(root, id).is_some())
}

/// The code for each resource that differs between the two templates. None if the CDK did not make them.
pub fn cdk_code(before: &Value, after: &Value, plan: &Plan) -> Vec<CdkCode> {
    if !is_synthesized(before) {
        return Vec::new();
    }
    let differing = differences(before, after);
    let mut members: Vec<_> =
        differing.iter().filter(|path| path.key(2) == Some("Properties")).filter_map(member).collect();
    members.dedup();
    let code = |members: &[(&str, &str)]| {
        let id = members[0].0;
        let path = construct_path(after, id);
        let is_high_level = is_high_level(after, id);
        let resource = &after["Resources"][id];
        let is_instance = resource["Type"] == INSTANCE;
        let (mut props, mut overrides) = (Vec::new(), Vec::new());
        for (_, property) in members {
            let value = &resource["Properties"][property];
            match (*property, value.as_str()) {
                ("BlockDeviceMappings", _) if is_instance && is_high_level => match block_devices(value) {
                    Some((devices, unsaid)) => {
                        props.push(("blockDevices", devices));
                        overrides.extend(unsaid);
                    }
                    None => overrides.push(((*property).to_owned(), value.clone())),
                },
                ("ImageId", Some(image)) if is_instance && is_high_level => {
                    let is_windows =
                        plan.followed_images.iter().any(|found| found.logical_id == id && found.is_windows);
                    props.push(("machineImage", pinned_image(&plan.stack.region, image, is_windows)));
                }
                _ => overrides.push(((*property).to_owned(), value.clone())),
            }
        }
        let snippet = |language: Language| Snippet {
            props: language.arguments(&props),
            statements: language.overrides(is_instance, is_high_level, &overrides),
        };
        CdkCode {
            construct: path.map_or(id, |path| path.strip_suffix("/Resource").unwrap_or(path)).to_owned(),
            typescript: snippet(Language::TypeScript),
            python: snippet(Language::Python),
        }
    };
    members.chunk_by(|a, b| a.0 == b.0).map(code).collect()
}

/// A construct above the level of CloudFormation calls its resource `Resource`, and ends its id with a hash.
fn is_high_level(root: &Value, id: &str) -> bool {
    let has_hash = id.len() > 8 && id.bytes().rev().take(8).all(|c| matches!(c, b'0'..=b'9' | b'A'..=b'F'));
    construct_path(root, id).map_or(has_hash, |path| path.ends_with("/Resource"))
}

/// The statement that gives a property of an instance the value that it has in `root`, in TypeScript and in Python.
pub fn property_override(root: &Value, id: &str, property: &Path) -> Option<[String; 2]> {
    let value = property.find(&root["Resources"][id]["Properties"])?;
    let overrides = [(property.to_string().replace('[', ".").replace(']', ""), value.clone())];
    let statement = |language: Language| language.overrides(true, is_high_level(root, id), &overrides);
    Some([Language::TypeScript, Language::Python].map(|language| statement(language).trim_end().to_owned()))
}

/// The argument that pins an instance's AMI, in TypeScript and in Python.
pub fn machine_image(region: &str, image: &str, is_windows: bool) -> [String; 2] {
    let argument = [("machineImage", pinned_image(region, image, is_windows))];
    [Language::TypeScript, Language::Python].map(|it| it.arguments(&argument).trim_end_matches([',', '\n']).to_owned())
}

fn pinned_image(region: &str, image: &str, is_windows: bool) -> Expression {
    let method = if is_windows { "genericWindows" } else { "genericLinux" };
    Expression::Call { class: "MachineImage", method, argument: json!({ region: image }), options: Vec::new() }
}

/// The value of `blockDevices`, and the overrides for what that cannot say.
fn block_devices(mappings: &Value) -> Option<(Expression, Vec<Override>)> {
    let mut overrides = Vec::new();
    let device = |(index, mapping)| block_device(index, mapping, &mut overrides);
    let devices = mappings.as_array()?.iter().enumerate().map(device).collect::<Option<_>>()?;
    Some((Expression::List(devices), overrides))
}

/// `None` for a mapping that `blockDevices` has no way to begin.
fn block_device(index: usize, mapping: &Value, overrides: &mut Vec<Override>) -> Option<Expression> {
    let name = mapping["DeviceName"].as_str().filter(|_| mapping.as_object().is_some_and(|keys| keys.len() == 2))?;
    let volume = match mapping["VirtualName"].as_str() {
        Some(store) => {
            let argument = store.strip_prefix("ephemeral")?.parse::<u32>().ok()?.into();
            Expression::Call { class: "BlockDeviceVolume", method: "ephemeral", argument, options: Vec::new() }
        }
        None => ebs_volume(index, &mapping["Ebs"], overrides)?,
    };
    let fields = vec![("deviceName", Expression::Literal(name.into())), ("volume", volume)];
    Some(Expression::Struct { class: "BlockDevice", fields })
}

fn ebs_volume(index: usize, ebs: &Value, overrides: &mut Vec<Override>) -> Option<Expression> {
    let size: u32 = scalar_text(&ebs["VolumeSize"])?.parse().ok()?;
    let volume_type = ebs["VolumeType"].as_str().filter(|name| VOLUME_TYPES.contains(name));
    // The CDK insists on the IOPS of these types, as a number.
    let volume_type = volume_type.filter(|name| !name.starts_with("io") || ebs["Iops"].is_u64());
    let mut options = Vec::new();
    for (key, value) in ebs.as_object()? {
        let literal = || Expression::Literal(value.clone());
        match (key.as_str(), volume_type) {
            ("VolumeSize", _) => {}
            ("VolumeType", Some(name)) => {
                options.push(("volumeType", Expression::Constant("EbsDeviceVolumeType", name.to_uppercase())));
            }
            ("Iops", Some(_)) if value.is_u64() => options.push(("iops", literal())),
            ("Encrypted", _) if value.is_boolean() => options.push(("encrypted", literal())),
            ("DeleteOnTermination", _) if value.is_boolean() => options.push(("deleteOnTermination", literal())),
            _ => overrides.push((format!("BlockDeviceMappings.{index}.Ebs.{key}"), value.clone())),
        }
    }
    Some(Expression::Call { class: "BlockDeviceVolume", method: "ebs", argument: size.into(), options })
}
