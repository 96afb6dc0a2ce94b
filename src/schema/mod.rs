//! What an update of a property does to its resource. `types.tsv` is generated from AWS's resource schemas.

mod by_value;
mod corrections;

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::regex;
use serde_json::Value;

pub use by_value::{PropertyEffect, effect_by_value};
pub use corrections::{FIXED_IN_A_VOLUME, replacing_without_policy};

pub const INSTANCE: &str = "AWS::EC2::Instance";
pub const VOLUME: &str = "AWS::EC2::Volume";
pub const VOLUME_ATTACHMENT: &str = "AWS::EC2::VolumeAttachment";
pub const SCALING_GROUP: &str = "AWS::AutoScaling::AutoScalingGroup";
pub const LAUNCH_TEMPLATE: &str = "AWS::EC2::LaunchTemplate";
pub const SECURITY_GROUP: &str = "AWS::EC2::SecurityGroup";
pub const NESTED_STACK: &str = "AWS::CloudFormation::Stack";
pub const SSM_PARAMETER: &str = "AWS::SSM::Parameter";
pub const STACK_SET: &str = "AWS::CloudFormation::StackSet";
pub const PROVISIONED_PRODUCT: &str = "AWS::ServiceCatalog::CloudFormationProvisionedProduct";
/// The attribute of a launch template that each edit moves.
pub const LATEST_VERSION: &str = "LatestVersionNumber";
pub const SECRET: &str = "AWS::SecretsManager::Secret";
pub const DOCUMENT: &str = "AWS::SSM::Document";

/// The attributes of an instance that a stop and start changes.
pub const PUBLIC_ADDRESS: [&str; 2] = ["PublicIp", "PublicDnsName"];

/// One line of `types.tsv`. Each list is of property names between spaces, or `-`.
struct TypeRow {
    create_only: &'static str,
    conditional: &'static str,
    name: &'static str,
    /// `data`, `snapshot` if a policy can also save that data in a snapshot, or `-`.
    holds: &'static str,
}

static TYPES: LazyLock<HashMap<&str, TypeRow>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let [kind, create_only, conditional, name, holds] = Vec::from_iter(line.split('\t')).try_into().ok()?;
        Some((kind, TypeRow { create_only, conditional, name, holds }))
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

/// The create-only properties, and the create-only parts of others, as in `EncryptionInfo.EncryptionAtRest`.
pub fn create_only_paths(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    names(TYPES.get(kind).map(|row| row.create_only)).chain(names(corrections::always_replacing(kind)))
}

/// The properties whose update replaces a resource of this type for some values.
pub fn conditionally_create_only(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    let settled = [corrections::always_replacing(kind), corrections::never_replacing(kind)];
    let is_open = move |name: &&str| !settled.into_iter().flat_map(names).any(|other| other == *name);
    names(TYPES.get(kind).map(|row| row.conditional)).chain(names(corrections::maybe_replacing(kind))).filter(is_open)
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

/// Whether `Snapshot` is one of the deletion policies of this type.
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

/// SAM turns an application into a nested stack.
pub fn is_same_type(old: &str, new: &str) -> bool {
    old == new || template_property(old).is_some() && template_property(new).is_some()
}

pub fn is_custom(kind: &str) -> bool {
    kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource"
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

/// Whether it is known which properties replace a resource of this type.
pub fn is_understood(kind: &str) -> bool {
    has_schema(kind)
        || corrections::always_replacing(kind).is_some()
        || template_property(kind).is_some()
        || kind == "AWS::CDK::Metadata"
}

/// Whether an update in place leaves this attribute as it is, unless it repeats a property that changes. No schema says
/// so. The answer is known for some endpoints, and inferred for an attribute that is named as an identifier, other than
/// that of a version or an image.
pub fn survives_update(kind: &str, attribute: &str) -> bool {
    let is_identifier = regex!("(Arn|ARN|Id|ID|Name|Port)$").is_match(attribute)
        && !regex!("Version|Revision|Latest|Image").is_match(attribute);
    is_identifier || names(corrections::endpoints(kind)).any(|name| name == attribute)
}

/// Whether `Fn::GetAtt` of this attribute gives what `Ref` gives.
pub fn is_physical_id(resource: &Value, attribute: &str) -> bool {
    match (kind(resource).strip_prefix("AWS::EC2::").unwrap_or_default(), attribute) {
        // The Ref of a group without a VpcId is its name.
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
    attribute == "AvailabilityZone" && kind.starts_with("AWS::EC2::") || attribute == "Value" && kind == SSM_PARAMETER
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
    fn only_identifiers_and_endpoints_survive_an_update() {
        for (kind, attribute, survives) in [
            ("AWS::KMS::Key", "Arn", true),
            ("AWS::RDS::DBInstance", "Endpoint.Address", true),
            ("AWS::ElasticLoadBalancingV2::LoadBalancer", "DNSName", true),
            ("AWS::EC2::VPC", "CidrBlockAssociations", false),
            ("AWS::ImageBuilder::Image", "LatestVersion.Arn", false),
            ("AWS::StepFunctions::StateMachine", "StateMachineRevisionId", false),
        ] {
            assert_eq!(survives_update(kind, attribute), survives, "{kind} {attribute}");
        }
    }
}
