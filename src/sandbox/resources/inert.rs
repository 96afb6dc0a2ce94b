//! Ids and attributes for the types that have no model.

use serde_json::{Value, json};

use super::{Subject, schema};
use crate::sandbox::template::MADE_UP;
use crate::sandbox::world::{World, digest};

impl World {
    pub(super) fn inert_id(&mut self, subject: Subject) -> String {
        if let Some(name) = schema::custom_name(subject.kind, subject.properties) {
            return name.into();
        }
        match subject.kind {
            "AWS::EC2::VPC" => self.new_id("vpc"),
            "AWS::EC2::InternetGateway" => self.new_id("igw"),
            "AWS::EC2::RouteTable" => self.new_id("rtb"),
            // A handle's id is a presigned URL (DOC).
            "AWS::CloudFormation::WaitConditionHandle" => {
                format!("https://cloudformation-waitcondition.{MADE_UP}.invalid/{}", self.generated_name(subject))
            }
            _ => self.generated_name(subject),
        }
    }

    pub(super) fn generated_name(&mut self, subject: Subject) -> String {
        let suffix = digest(&self.next_serial().to_string(), 12).to_uppercase();
        format!("{}-{}-{suffix}", self.cfn.stacks[subject.stack].name, subject.logical_id)
    }

    /// The same for as long as the resource has this id.
    pub fn made_up_attribute(&self, kind: &str, id: &str, properties: &Value, name: &str) -> Value {
        let service = kind.split("::").nth(1).unwrap_or_default().to_lowercase();
        match (kind, name) {
            _ if properties[name].is_string() => properties[name].clone(),
            ("AWS::EC2::Subnet", "AvailabilityZone") => self.subnet(id).zone.into(),
            ("AWS::EC2::Subnet", "SubnetId") | ("AWS::EC2::VPC", "VpcId") | (_, "Id") => id.into(),
            ("AWS::S3::Bucket", "RegionalDomainName") => {
                format!("{id}.s3.{}.{}", self.scope.region, self.scope.url_suffix()).into()
            }
            // Vendors' templates look this up with a custom resource, and use it in their mappings.
            (_, "RootDeviceName") => "/dev/xvda".into(),
            _ if name.ends_with("Arn") => self.scope.arn(&service, &format!("{MADE_UP}/{id}")).into(),
            _ => json!(format!("{MADE_UP}-{}", digest(&format!("{id}.{name}"), 12))),
        }
    }
}
