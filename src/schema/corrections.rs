//! What the resource schemas leave out, each with its source.

/// The schema calls these conditionally create-only, as it does the properties that restart an instance. The
/// CloudFormation Template Reference for `AWS::EC2::Instance` says that a changed mapping replaces the instance, and
/// that in a VPC its groups change without interruption.
pub const NOT_RESTARTING: [&str; 2] = ["BlockDeviceMappings", "SecurityGroupIds"];

/// The addresses that a resource has for life, by the "Return values" of its page in the Template Reference.
pub fn endpoints(kind: &str) -> Option<&'static str> {
    Some(match kind.strip_prefix("AWS::")? {
        "DocDB::DBCluster" | "Neptune::DBCluster" => "Endpoint ReadEndpoint",
        "DocDB::DBInstance" | "EKS::Cluster" | "Neptune::DBInstance" => "Endpoint",
        "EC2::EIP" => "PublicIp",
        "EC2::NetworkInterface" => "PrimaryPrivateIpAddress",
        "EC2::Subnet" => "AvailabilityZone CidrBlock",
        "EC2::VPC" => "CidrBlock DefaultNetworkAcl DefaultSecurityGroup",
        "ECR::Repository" => "RepositoryUri",
        "ElastiCache::CacheCluster" => "ConfigurationEndpoint.Address RedisEndpoint.Address",
        "ElastiCache::ReplicationGroup" => {
            "ConfigurationEndPoint.Address PrimaryEndPoint.Address ReaderEndPoint.Address"
        }
        "Elasticsearch::Domain" | "OpenSearchService::Domain" => "DomainEndpoint",
        "Lambda::Url" => "FunctionUrl",
        "RDS::DBCluster" => "Endpoint.Address ReadEndpoint.Address",
        "RDS::DBInstance" | "Redshift::Cluster" => "Endpoint.Address",
        "S3::Bucket" => "WebsiteURL",
        "SQS::Queue" => "QueueUrl",
        _ => return None,
    })
}

/// The schema leaves these open, or out. The Template Reference says "Update requires: Replacement". A SAM type has
/// those of the resource that it becomes.
pub fn always_replacing(kind: &str) -> Option<&'static str> {
    Some(match kind.strip_prefix("AWS::")? {
        "DynamoDB::GlobalTable" => "KeySchema LocalSecondaryIndexes",
        "DynamoDB::Table" => "KeySchema",
        "EMR::Cluster" => {
            "Instances.CoreInstanceGroup.EbsConfiguration Instances.CoreInstanceGroup.InstanceType \
             Instances.Ec2KeyName Instances.Ec2SubnetId Instances.Ec2SubnetIds \
             Instances.MasterInstanceGroup.EbsConfiguration Instances.MasterInstanceGroup.InstanceType"
        }
        "FSx::FileSystem" => {
            "LustreConfiguration.CopyTagsToBackups LustreConfiguration.DeploymentType \
             LustreConfiguration.DriveCacheType \
             LustreConfiguration.ExportPath LustreConfiguration.ImportPath LustreConfiguration.ImportedFileChunkSize \
             OntapConfiguration.DeploymentType OntapConfiguration.EndpointIpAddressRange \
             OntapConfiguration.PreferredSubnetId OpenZFSConfiguration.DeploymentType \
             OpenZFSConfiguration.EndpointIpAddressRange OpenZFSConfiguration.PreferredSubnetId \
             WindowsConfiguration.ActiveDirectoryId WindowsConfiguration.CopyTagsToBackups \
             WindowsConfiguration.DeploymentType WindowsConfiguration.PreferredSubnetId \
             WindowsConfiguration.SelfManagedActiveDirectoryConfiguration.DomainName \
             WindowsConfiguration.SelfManagedActiveDirectoryConfiguration.FileSystemAdministratorsGroup \
             WindowsConfiguration.SelfManagedActiveDirectoryConfiguration.OrganizationalUnitDistinguishedName"
        }
        "Serverless::Function" => "FunctionName PackageType",
        "Serverless::SimpleTable" => "PrimaryKey TableName",
        "Serverless::StateMachine" => "Name Type",
        _ => return None,
    })
}

/// The Template Reference of 2023 says "Replacement", which may be out of date.
pub fn maybe_replacing(kind: &str) -> Option<&'static str> {
    match kind {
        "AWS::ElastiCache::ReplicationGroup" => Some("ReplicasPerNodeGroup"),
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

/// Stores that cfn-lint's list of stateful types lacks. Each is inferred to hold data from what its service does.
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
