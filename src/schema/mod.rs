//! What an update of a property does to its resource. `types.tsv` is generated from AWS's resource schemas.

mod corrections;

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

pub const INSTANCE: &str = "AWS::EC2::Instance";
pub const VOLUME: &str = "AWS::EC2::Volume";
pub const LAUNCH_TEMPLATE: &str = "AWS::EC2::LaunchTemplate";
pub const SECURITY_GROUP: &str = "AWS::EC2::SecurityGroup";
pub const NESTED_STACK: &str = "AWS::CloudFormation::Stack";
pub const DOCUMENT: &str = "AWS::SSM::Document";

/// Each list is of property names between spaces, or `-`.
struct Row {
    create_only: &'static str,
    conditional: &'static str,
}

static TYPES: LazyLock<HashMap<&str, Row>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let mut columns = line.split('\t');
        Some((columns.next()?, Row { create_only: columns.next()?, conditional: columns.next()? }))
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
    names(TYPES.get(kind).map(|row| row.create_only))
}

/// The properties whose update replaces it for some values.
pub fn conditionally_create_only(kind: &str) -> impl Iterator<Item = &'static str> + use<> {
    names(TYPES.get(kind).map(|row| row.conditional))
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
