//! What the resource schemas say of each type (DOC, the CloudFormation registry's schemas as cfn-lint bundles them).

use serde::Serialize;
use serde_json::Value;

use super::{INSTANCE, VOLUME};
use crate::sandbox::template::items;

/// A change set's `RequiresRecreation`.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Recreation {
    Never,
    Conditionally,
    Always,
}

const DOCUMENT: &str = "AWS::SSM::Document";

fn create_only(kind: &str) -> &'static str {
    match kind.strip_prefix("AWS::").unwrap_or_default() {
        "EC2::Instance" => {
            "AvailabilityZone AvailabilityZoneId CpuOptions ElasticGpuSpecifications ElasticInferenceAccelerators \
             EnclaveOptions HibernationOptions HostResourceGroupArn ImageId Ipv6AddressCount Ipv6Addresses KeyName \
             LaunchTemplate LicenseSpecifications NetworkInterfaces PlacementGroupName PrivateIpAddress SecurityGroups \
             SubnetId"
        }
        "EC2::VolumeAttachment" => "Device InstanceId VolumeId",
        "EC2::EIPAssociation" => "AllocationId EIP InstanceId NetworkInterfaceId PrivateIpAddress",
        "EC2::NetworkInterfaceAttachment" => "DeviceIndex InstanceId NetworkInterfaceId",
        "EC2::NetworkInterface" => "InterfaceType PrivateIpAddress SubnetId",
        "EC2::SecurityGroup" => "GroupDescription GroupName VpcId",
        "EC2::SecurityGroupIngress" | "EC2::SecurityGroupEgress" => {
            "CidrIp CidrIpv6 DestinationSecurityGroupId FromPort GroupId GroupName IpProtocol SourceSecurityGroupId \
             ToPort"
        }
        "EC2::Subnet" => "AvailabilityZone AvailabilityZoneId CidrBlock VpcId",
        "EC2::VPC" => "CidrBlock",
        "EC2::Route" => "DestinationCidrBlock DestinationIpv6CidrBlock RouteTableId",
        "EC2::CustomerGateway" => "BgpAsn IpAddress Type",
        "EC2::LaunchTemplate" => "LaunchTemplateName",
        "AutoScaling::LaunchConfiguration" => {
            "BlockDeviceMappings IamInstanceProfile ImageId InstanceId InstanceType KeyName SecurityGroups UserData"
        }
        "AutoScaling::AutoScalingGroup" => "AutoScalingGroupName InstanceId",
        "CloudWatch::Alarm" => "AlarmName",
        // The schema calls KeySchema conditional, and the property's page says "Replacement".
        "DynamoDB::Table" => "KeySchema TableName",
        "EFS::FileSystem" => "AvailabilityZoneName Encrypted KmsKeyId PerformanceMode",
        "RDS::DBInstance" => "DBInstanceIdentifier DBName DBSubnetGroupName KmsKeyId MasterUsername StorageEncrypted",
        "SQS::Queue" => "FifoQueue QueueName",
        "ElasticLoadBalancingV2::TargetGroup" => "Name Port Protocol TargetType VpcId",
        "IAM::InstanceProfile" => "InstanceProfileName Path",
        "IAM::Role" => "Path RoleName",
        "Lambda::Function" => "FunctionName",
        "Logs::LogGroup" => "LogGroupName",
        "Route53::RecordSet" => "HostedZoneId HostedZoneName Name",
        "S3::Bucket" => "BucketName",
        "SNS::Subscription" => "Endpoint Protocol TopicArn",
        "SNS::Topic" => "TopicName",
        "SSM::Association" => "InstanceId",
        "SSM::Document" => "DocumentType Name",
        "SSM::Parameter" => "Name",
        _ => "",
    }
}

/// What a preview says of a change to this property.
pub fn recreation(kind: &str, property: &str) -> Recreation {
    let conditional = match kind {
        INSTANCE => {
            "AdditionalInfo Affinity BlockDeviceMappings EbsOptimized HostId InstanceType KernelId \
             PrivateDnsNameOptions RamdiskId SecurityGroupIds Tenancy UserData"
        }
        DOCUMENT => "Attachments Content DocumentFormat Requires TargetType VersionName",
        _ => "",
    };
    let lists = |names: &str| names.split(' ').any(|name| name == property);
    match () {
        () if lists(create_only(kind)) => Recreation::Always,
        () if lists(conditional) => Recreation::Conditionally,
        () => Recreation::Never,
    }
}

/// Whether execution replaces the resource for this change.
pub fn replaces(kind: &str, property: &str, before: &Value, after: &Value) -> bool {
    match (recreation(kind, property), kind, property) {
        (Recreation::Always, ..) => true,
        // Only DeleteOnTermination changes in place (DOC, the property's page).
        (_, INSTANCE, "BlockDeviceMappings") => lasting(&before[property]) != lasting(&after[property]),
        // The handler reads the method from the new template (DOC, aws-cloudformation-resource-providers-ssm).
        (Recreation::Conditionally, DOCUMENT, _) => after["UpdateMethod"] != "NewVersion",
        _ => false,
    }
}

fn lasting(mappings: &Value) -> Vec<Value> {
    let mut mappings = items(mappings).to_vec();
    for ebs in mappings.iter_mut().filter_map(|mapping| mapping.get_mut("Ebs")?.as_object_mut()) {
        ebs.remove("DeleteOnTermination");
    }
    mappings
}

/// Types whose old resource goes before the new one is made. DOC for the first two; for a volume attachment it is the
/// worst case, since the other order would merely fail.
pub fn deletes_first(kind: &str) -> bool {
    ["AWS::EC2::EIPAssociation", "AWS::EC2::NetworkInterfaceAttachment", "AWS::EC2::VolumeAttachment"].contains(&kind)
}

/// The name that the template gives a resource, where that name is its physical id.
pub fn custom_name<'a>(kind: &str, properties: &'a Value) -> Option<&'a str> {
    let property = match kind {
        DOCUMENT | "AWS::SSM::Parameter" => "Name",
        "AWS::CloudWatch::Alarm" => "AlarmName",
        "AWS::DynamoDB::Table" => "TableName",
        "AWS::RDS::DBInstance" => "DBInstanceIdentifier",
        "AWS::IAM::InstanceProfile" => "InstanceProfileName",
        "AWS::IAM::Role" => "RoleName",
        "AWS::Lambda::Function" => "FunctionName",
        "AWS::Logs::LogGroup" => "LogGroupName",
        "AWS::S3::Bucket" => "BucketName",
        _ => return None,
    };
    properties[property].as_str()
}

/// The key of an import's `ResourceIdentifier`.
pub fn identifier(kind: &str) -> Option<&'static str> {
    match kind {
        INSTANCE => Some("InstanceId"),
        VOLUME => Some("VolumeId"),
        DOCUMENT => Some("Name"),
        "AWS::EC2::NetworkInterface" | "AWS::EC2::SecurityGroup" => Some("Id"),
        "AWS::S3::Bucket" => Some("BucketName"),
        _ => None,
    }
}

pub fn read_permissions(kind: &str) -> &'static [&'static str] {
    match kind {
        INSTANCE => &[
            "ec2:DescribeInstances",
            "ec2:DescribeInstanceAttribute",
            "ec2:DescribeInstanceCreditSpecifications",
            "ec2:DescribeLaunchTemplates",
            "ec2:DescribeNetworkInterfaces",
            "ec2:DescribeVolumes",
            "ssm:DescribeAssociation",
            "ssm:ListAssociations",
        ],
        VOLUME => &["ec2:DescribeVolumes"],
        "AWS::Logs::LogGroup" => &["logs:DescribeLogGroups"],
        "AWS::KMS::Key" => &["kms:DescribeKey"],
        _ => &[],
    }
}

/// The permission that creates a resource, and the one that deletes it.
pub(super) fn lifecycle_permissions(kind: &str) -> Option<(&'static str, &'static str)> {
    match kind {
        INSTANCE => Some(("ec2:RunInstances", "ec2:TerminateInstances")),
        VOLUME => Some(("ec2:CreateVolume", "ec2:DeleteVolume")),
        "AWS::EC2::VolumeAttachment" => Some(("ec2:AttachVolume", "ec2:DetachVolume")),
        "AWS::EC2::EIPAssociation" => Some(("ec2:AssociateAddress", "ec2:DisassociateAddress")),
        "AWS::EC2::SecurityGroup" => Some(("ec2:CreateSecurityGroup", "ec2:DeleteSecurityGroup")),
        _ => None,
    }
}
