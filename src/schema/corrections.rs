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
