//! The code that makes a CDK app synthesize what the stack now holds.
//!
//! `ec2.Instance` cannot say everything: it drops `throughput`, for one. The rest becomes an override.

mod syntax;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use syntax::{Construct, Expression, Language, Override};

use super::model::Plan;
use super::stages::member;
use crate::guest::Platform;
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
    let is_from_cdk =
        |(id, found): (&String, &Value)| found["Type"] == "AWS::CDK::Metadata" || construct_path(root, id).is_some();
    root["Parameters"].get("BootstrapVersion").is_some()
        || root["Resources"].as_object().is_some_and(|resources| resources.iter().any(is_from_cdk))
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
    let mut code = Vec::new();
    for of_one_resource in members.chunk_by(|(one, _), (other, _)| one == other) {
        let (id, _) = of_one_resource[0];
        let properties: Vec<_> = of_one_resource.iter().map(|(_, property)| *property).collect();
        code.push(resource_code(after, id, &properties, plan));
    }
    code
}

/// The code that gives the resource `id` the values that its `properties` have in `root`.
fn resource_code(root: &Value, id: &str, properties: &[&str], plan: &Plan) -> CdkCode {
    let construct = construct_of(root, id);
    let mut props = Vec::new();
    let mut overrides = Vec::new();
    for &property in properties {
        let value = &root["Resources"][id]["Properties"][property];
        let takes_props = construct == Construct::HighLevelInstance;
        if takes_props
            && property == "BlockDeviceMappings"
            && let Some((devices, unsaid)) = block_devices(value)
        {
            props.push(("blockDevices", devices));
            overrides.extend(unsaid);
        } else if takes_props
            && property == "ImageId"
            && let Some(image) = value.as_str()
        {
            props.push(("machineImage", pinned_image(&plan.stack.region, image, operating_system(plan, id))));
        } else {
            overrides.push((property.to_owned(), value.clone()));
        }
    }
    let snippet = |language: Language| Snippet {
        props: language.arguments(&props),
        statements: language.overrides(construct, &overrides),
    };
    CdkCode {
        construct: construct_path(root, id)
            .map_or(id, |path| path.strip_suffix("/Resource").unwrap_or(path))
            .to_owned(),
        typescript: snippet(Language::TypeScript),
        python: snippet(Language::Python),
    }
}

fn operating_system(plan: &Plan, id: &str) -> Platform {
    let is_windows = plan.followed_images.iter().any(|found| found.logical_id == id && found.is_windows);
    if is_windows { Platform::Windows } else { Platform::Linux }
}

fn construct_of(root: &Value, id: &str) -> Construct {
    if root["Resources"][id]["Type"] == INSTANCE {
        instance_construct(root, id)
    } else if is_high_level(root, id) {
        Construct::HighLevelOther
    } else {
        Construct::LowLevelOther
    }
}

fn instance_construct(root: &Value, id: &str) -> Construct {
    if is_high_level(root, id) { Construct::HighLevelInstance } else { Construct::LowLevelInstance }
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
    let statement = |language: Language| language.overrides(instance_construct(root, id), &overrides);
    Some([Language::TypeScript, Language::Python].map(|language| statement(language).trim_end().to_owned()))
}

/// The argument that pins an instance's AMI, in TypeScript and in Python.
pub fn machine_image(region: &str, image: &str, system: Platform) -> [String; 2] {
    let argument = [("machineImage", pinned_image(region, image, system))];
    [Language::TypeScript, Language::Python].map(|it| it.arguments(&argument).trim_end_matches([',', '\n']).to_owned())
}

fn pinned_image(region: &str, image: &str, system: Platform) -> Expression {
    let method = match system {
        Platform::Linux => "genericLinux",
        Platform::Windows => "genericWindows",
    };
    Expression::Call { class: "MachineImage", method, argument: json!({ region: image }), options: Vec::new() }
}

/// The value of `blockDevices`, and the overrides for what that cannot say.
fn block_devices(mappings: &Value) -> Option<(Expression, Vec<Override>)> {
    let mut overrides = Vec::new();
    let mut devices = Vec::new();
    for (index, mapping) in mappings.as_array()?.iter().enumerate() {
        devices.push(block_device(index, mapping, &mut overrides)?);
    }
    Some((Expression::List(devices), overrides))
}

/// `None` for a mapping that `blockDevices` has no way to begin.
fn block_device(index: usize, mapping: &Value, overrides: &mut Vec<Override>) -> Option<Expression> {
    let name = mapping["DeviceName"].as_str()?;
    // `blockDevices` gives a name and either an instance store or an EBS volume, and nothing more.
    if mapping.as_object()?.len() != 2 {
        return None;
    }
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
