//! What the resource schemas say about updates.

use serde_json::Value;

pub const DOCUMENT: &str = "AWS::SSM::Document";

/// The properties of an instance whose update stops and starts it.
pub const INTERRUPTING: [&str; 10] = [
    "AdditionalInfo",
    "Affinity",
    "EbsOptimized",
    "HostId",
    "InstanceType",
    "KernelId",
    "PrivateDnsNameOptions",
    "RamdiskId",
    "Tenancy",
    "UserData",
];

/// The properties of a document that replace it, unless its `UpdateMethod` is `NewVersion`.
pub const VERSIONED: [&str; 6] = ["Content", "Attachments", "DocumentFormat", "Requires", "TargetType", "VersionName"];

pub fn kind(resource: &Value) -> &str {
    resource["Type"].as_str().unwrap_or_default()
}

/// For an instance, and the types that instances commonly refer to.
pub fn create_only(kind: &str) -> impl Iterator<Item = &'static str> {
    let names = match kind.strip_prefix("AWS::").unwrap_or_default() {
        "EC2::Instance" => {
            "AvailabilityZone AvailabilityZoneId CpuOptions ElasticGpuSpecifications ElasticInferenceAccelerators \
             EnclaveOptions HibernationOptions HostResourceGroupArn ImageId Ipv6AddressCount Ipv6Addresses KeyName \
             LaunchTemplate LicenseSpecifications NetworkInterfaces PlacementGroupName PrivateIpAddress \
             SecurityGroups SubnetId"
        }
        "EC2::Host" => "AssetId AvailabilityZone InstanceFamily InstanceType OutpostArn",
        "EC2::KeyPair" => "KeyFormat KeyName KeyType PublicKeyMaterial Tags",
        "EC2::LaunchTemplate" => "LaunchTemplateName",
        "EC2::NetworkInterface" => "InterfaceType PrivateIpAddress SubnetId",
        "EC2::PlacementGroup" => "ParentGroupId PartitionCount SpreadLevel Strategy Tags",
        "EC2::SecurityGroup" => "GroupDescription GroupName VpcId",
        "EC2::Subnet" => {
            "AvailabilityZone AvailabilityZoneId CidrBlock Ipv4IpamPoolId Ipv4NetmaskLength Ipv6IpamPoolId Ipv6Native \
             Ipv6NetmaskLength OutpostArn VpcId"
        }
        "EC2::VPC" => "CidrBlock Ipv4IpamPoolId Ipv4NetmaskLength VpcEncryptionControl",
        "EFS::FileSystem" => "AvailabilityZoneName Encrypted KmsKeyId PerformanceMode",
        "IAM::InstanceProfile" => "InstanceProfileName Path",
        "IAM::Role" => "Path RoleName",
        "KMS::Alias" => "AliasName",
        "Logs::LogGroup" => "LogGroupName",
        "ResourceGroups::Group" | "SecretsManager::Secret" | "SSM::Parameter" => "Name",
        "S3::Bucket" => "BucketName",
        "SNS::Topic" => "FifoTopic TopicName",
        "SQS::Queue" => "FifoQueue QueueName",
        "SSM::Document" => "DocumentType Name",
        _ => "",
    };
    names.split_whitespace()
}

/// Whether an update of that property may give a resource another id or other attributes, for all that is known here.
pub fn is_unpredictable(kind: &str, property: &str) -> bool {
    let is_conditional = matches!(
        (kind, property),
        ("AWS::EC2::NetworkInterface", "PrivateIpAddresses") | ("AWS::EC2::VPC", "InstanceTenancy")
    );
    is_conditional || kind != "AWS::EC2::Volume" && create_only(kind).next().is_none()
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
