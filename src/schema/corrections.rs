//! What the resource schemas leave out, each with its source.

/// The schema calls these conditionally create-only, as it does the properties that restart an instance. The
/// CloudFormation Template Reference for `AWS::EC2::Instance` says that a changed mapping replaces the instance, and
/// that in a VPC its groups change without interruption.
pub const NOT_RESTARTING: [&str; 2] = ["BlockDeviceMappings", "SecurityGroupIds"];

/// No schema says whether an update in place changes what `Fn::GetAtt` gives. It is inferred that it does not in
/// these services, whose attributes are mostly ids, ARNs and addresses. A launch template's version and an SSM
/// parameter's value do change, and have rules of their own.
pub const SERVICES_WITH_STABLE_ATTRIBUTES: [&str; 11] =
    ["EC2", "EFS", "IAM", "KMS", "Logs", "ResourceGroups", "S3", "SNS", "SQS", "SSM", "SecretsManager"];

/// The schema leaves these open. The Template Reference says "Update requires: Replacement", or of another snapshot
/// that the original is deleted.
pub fn always_replacing(kind: &str) -> Option<&'static str> {
    match kind {
        "AWS::DynamoDB::Table" => Some("KeySchema"),
        "AWS::RDS::DBInstance" => Some("DBSnapshotIdentifier"),
        _ => None,
    }
}

/// An `UpdatePolicy`, and the properties that replace the resource unless it is true. No schema has these, and the
/// Template Reference says it of each.
pub fn replacing_without_policy(kind: &str) -> Option<(&'static str, &'static [&'static str])> {
    match kind {
        "AWS::ElastiCache::ReplicationGroup" => {
            Some(("UseOnlineResharding", &["NodeGroupConfiguration", "NumNodeGroups"]))
        }
        "AWS::Elasticsearch::Domain" => Some(("EnableVersionUpgrade", &["ElasticsearchVersion"])),
        "AWS::OpenSearchService::Domain" => Some(("EnableVersionUpgrade", &["EngineVersion"])),
        _ => None,
    }
}

/// The schema leaves these open, and the Template Reference says "Update requires: Some interruptions".
pub fn never_replacing(kind: &str) -> Option<&'static str> {
    match kind {
        "AWS::RDS::DBInstance" => Some(
            "AutoMinorVersionUpgrade BackupRetentionPeriod DBParameterGroupName MultiAZ PreferredMaintenanceWindow",
        ),
        _ => None,
    }
}

/// The schema of `AWS::EC2::Volume` has no create-only property. The Template Reference says of these that "updates
/// are not supported".
pub const FIXED_IN_A_VOLUME: [&str; 7] =
    ["AvailabilityZone", "AvailabilityZoneId", "Encrypted", "KmsKeyId", "OutpostArn", "SnapshotId", "SourceVolumeId"];

/// Stores that cfn-lint's list of stateful types lacks. That each holds data is inferred from what its service is.
pub const HOLDING_DATA: [&str; 43] = [
    "AWS::APS::Workspace",
    "AWS::AmazonMQ::Broker",
    "AWS::Cassandra::Keyspace",
    "AWS::Cassandra::Table",
    "AWS::Cloud9::EnvironmentEC2",
    "AWS::CloudTrail::EventDataStore",
    "AWS::CodeArtifact::Repository",
    "AWS::CodeCommit::Repository",
    "AWS::DSQL::Cluster",
    "AWS::DirectoryService::MicrosoftAD",
    "AWS::DirectoryService::SimpleAD",
    "AWS::DocDBElastic::Cluster",
    "AWS::ECR::Repository",
    "AWS::EKS::Cluster",
    "AWS::ElastiCache::ServerlessCache",
    "AWS::FSx::Volume",
    "AWS::HealthLake::FHIRDatastore",
    "AWS::KMS::ReplicaKey",
    "AWS::Kendra::Index",
    "AWS::Lightsail::Bucket",
    "AWS::Lightsail::Database",
    "AWS::Lightsail::Disk",
    "AWS::Lightsail::Instance",
    "AWS::MSK::Cluster",
    "AWS::MSK::ServerlessCluster",
    "AWS::MemoryDB::Cluster",
    "AWS::NeptuneGraph::Graph",
    "AWS::OpenSearchServerless::Collection",
    "AWS::RedshiftServerless::Namespace",
    "AWS::Route53::HostedZone",
    "AWS::S3Express::DirectoryBucket",
    "AWS::S3Tables::Table",
    "AWS::S3Tables::TableBucket",
    "AWS::S3Vectors::Index",
    "AWS::S3Vectors::VectorBucket",
    "AWS::SageMaker::Domain",
    "AWS::SageMaker::NotebookInstance",
    "AWS::Serverless::Application",
    "AWS::Serverless::SimpleTable",
    "AWS::Timestream::Database",
    "AWS::Timestream::InfluxDBInstance",
    "AWS::Timestream::Table",
    "AWS::WorkSpaces::Workspace",
];
