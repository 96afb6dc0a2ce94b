//! What an update of a property does to its resource. `types.tsv` is generated from AWS's resource schemas.

mod corrections;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::regex;
use serde_json::Value;

pub use corrections::{FIXED_IN_A_VOLUME, replacing_without_policy};

pub const INSTANCE: &str = "AWS::EC2::Instance";
pub const VOLUME: &str = "AWS::EC2::Volume";
pub const VOLUME_ATTACHMENT: &str = "AWS::EC2::VolumeAttachment";
pub const SCALING_GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";
pub const LAUNCH_TEMPLATE: &str = "AWS::EC2::LaunchTemplate";
pub const SECURITY_GROUP: &str = "AWS::EC2::SecurityGroup";
pub const NESTED_STACK: &str = "AWS::CloudFormation::Stack";
pub const DOCUMENT: &str = "AWS::SSM::Document";

/// The attributes of an instance that a stop and start changes.
pub const PUBLIC_ADDRESS: [&str; 2] = ["PublicIp", "PublicDnsName"];

/// Each list is of property names between spaces, or `-`.
struct Row {
    create_only: &'static str,
    conditional: &'static str,
    name: &'static str,
    /// `data`, `snapshot` if a policy can also save that data in a snapshot, or `-`.
    holds: &'static str,
}

static TYPES: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let [kind, create_only, conditional, name, holds] = Vec::from_iter(line.split('\t')).try_into().ok()?;
        Some((kind, Row { create_only, conditional, name, holds }))
    };
    include_str!("types.tsv").lines().filter_map(row).collect()
});

fn names(list: Option<&'static str>) -> impl Iterator<Item = &'static str> {
    list.unwrap_or_default().split_whitespace().filter(|name| *name != "-")
}

pub fn kind(resource: &Value) -> &str {
    resource["Type"].as_str().unwrap_or_default()
}

/// The properties whose update replaces a resource of this type.
pub fn create_only(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    create_only_paths(kind).filter(|name| !name.contains('.'))
}

/// Those, and the parts of other properties that do, as in `EncryptionInfo.EncryptionAtRest`.
pub fn create_only_paths(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    names(TYPES.get(kind).map(|row| row.create_only)).chain(names(corrections::always_replacing(kind)))
}

/// The properties whose update replaces it for some values.
pub fn conditionally_create_only(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    let settled = [corrections::always_replacing(kind), corrections::never_replacing(kind)];
    let is_open = move |name: &&str| !settled.into_iter().flat_map(names).any(|other| other == *name);
    names(TYPES.get(kind).map(|row| row.conditional)).filter(is_open)
}

pub fn has_schema(kind: &str) -> bool {
    TYPES.contains_key(kind)
}

/// Whether a stack policy can name this type, in a region where a stack has a resource of it. CloudFormation checks the
/// types in a policy, and whether `Custom::…` and the CDK's own type pass is unknown.
pub fn is_known_to_policies(kind: &str) -> bool {
    has_schema(kind) && kind != "AWS::CDK::Metadata"
}

/// The property that gives a resource of this type a name that no second one can have.
pub fn name_property(kind: &str) -> Option<&'static str> {
    names(TYPES.get(kind).map(|row| row.name)).next()
}

pub fn holds_data(kind: &str) -> bool {
    TYPES.get(kind).is_some_and(|row| row.holds != "-") || corrections::HOLDING_DATA.contains(&kind)
}

/// Whether a server or data is lost when a resource of this type is replaced or removed.
pub fn has_something_to_lose(kind: &str) -> bool {
    [INSTANCE, SCALING_GROUP, VOLUME_ATTACHMENT].contains(&kind) || holds_data(kind)
}

/// Whether `Snapshot` is one of its deletion policies.
pub fn takes_snapshots(kind: &str) -> bool {
    TYPES.get(kind).is_some_and(|row| row.holds == "snapshot")
}

/// The property that says where the template of a nested stack is, if this type is one.
pub fn template_property(kind: &str) -> Option<&'static str> {
    match kind {
        NESTED_STACK => Some("TemplateURL"),
        "AWS::Serverless::Application" => Some("Location"),
        _ => None,
    }
}

/// By EC2's naming convention: a `g` after the generation is Graviton. A1 and the later Macs are Arm too.
pub fn architecture(instance_type: &str) -> &'static str {
    if regex!(r"^([a-z]+\d+g|a1\.|mac[^1]|[a-z\d]+-gb\d)").is_match(instance_type) { "arm64" } else { "x86_64" }
}

/// The properties of an instance whose update stops and starts it.
pub fn restarting() -> impl Iterator<Item = &'static str> {
    conditionally_create_only(INSTANCE).filter(|name| !corrections::NOT_RESTARTING.contains(name))
}

pub fn restarts_instance(property: &str) -> bool {
    restarting().any(|name| name == property)
}

/// Whether any update may give a resource of this type another id or other attributes, for all that is known here.
pub fn is_opaque(kind: &str) -> bool {
    let service = kind.split("::").nth(1).unwrap_or_default();
    !TYPES.contains_key(kind) || !corrections::SERVICES_WITH_STABLE_ATTRIBUTES.contains(&service)
}

/// Whether an update of a property that is not create-only may do so.
pub fn is_unpredictable(kind: &str, property: &str) -> bool {
    is_opaque(kind) || conditionally_create_only(kind).any(|name| name == property)
}

/// Whether `Fn::GetAtt` of this attribute gives what `Ref` gives.
pub fn is_physical_id(resource: &Value, attribute: &str) -> bool {
    match (kind(resource).strip_prefix("AWS::EC2::").unwrap_or_default(), attribute) {
        // Without a VpcId, its Ref is its name.
        ("SecurityGroup", "GroupId" | "Id") => !resource["Properties"]["VpcId"].is_null(),
        ("Instance", "InstanceId")
        | ("LaunchTemplate", "LaunchTemplateId")
        | ("NetworkInterface", "Id")
        | ("PlacementGroup", "GroupName")
        | ("Subnet", "SubnetId")
        | ("VPC", "VpcId") => true,
        _ => false,
    }
}

/// Whether the attribute repeats the property of that name, where that is stated.
pub fn copies_property(kind: &str, attribute: &str) -> bool {
    attribute == "AvailabilityZone" && kind.starts_with("AWS::EC2::")
        || attribute == "Value" && kind == "AWS::SSM::Parameter"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_restarts_for_ten_properties() {
        let expected = "AdditionalInfo Affinity EbsOptimized HostId InstanceType KernelId PrivateDnsNameOptions \
                        RamdiskId Tenancy UserData";
        assert_eq!(Vec::from_iter(restarting()).join(" "), expected);
    }

    #[test]
    fn each_property_is_classified() {
        for (kind, property, replaces, may_change_values) in [
            (INSTANCE, "ImageId", true, false),
            (VOLUME, "Size", false, false),
            ("AWS::S3::Bucket", "BucketNamePrefix", true, false),
            ("AWS::EC2::Subnet", "Ipv6CidrBlock", false, true),
            ("AWS::RDS::DBInstance", "DBName", true, true),
            (NESTED_STACK, "Parameters", false, true),
            ("Custom::Image", "Name", false, true),
        ] {
            let found = (create_only(kind).any(|name| name == property), is_unpredictable(kind, property));
            assert_eq!(found, (replaces, may_change_values), "{kind} {property}");
        }
    }
}
