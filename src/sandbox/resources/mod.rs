//! What creating, updating, reading and deleting each resource type does. A type with no model here is inert: it has
//! an id and made-up attributes.

mod inert;
mod instance;
mod launch;
mod nested;
mod network;
pub mod schema;
mod storage;

use serde_json::{Map, Value, json};

use super::ec2::{LaunchTemplate, Tags};
use super::switches::LAUNCH_TEMPLATE_ROLLBACK;
use super::template::{items, scalar};
use super::world::World;

pub const INSTANCE: &str = "AWS::EC2::Instance";
pub const STACK: &str = "AWS::CloudFormation::Stack";
const BUCKET: &str = "AWS::S3::Bucket";
const PARAMETER: &str = "AWS::SSM::Parameter";
const VOLUME: &str = "AWS::EC2::Volume";
const LAUNCH_TEMPLATE: &str = "AWS::EC2::LaunchTemplate";

/// A resource as its handler is given it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The index of its stack.
    pub stack: usize,
    pub logical_id: &'a str,
    pub kind: &'a str,
    /// Resolved, with every scalar a string.
    pub properties: &'a Value,
}

impl Subject<'_> {
    fn text(&self, property: &str) -> Option<&str> {
        self.properties[property].as_str()
    }

    fn require(&self, property: &str) -> Result<&str, String> {
        self.text(property).ok_or_else(|| format!("Property {property} cannot be empty."))
    }
}

fn is_true(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

fn number(value: &Value) -> Result<Option<u64>, String> {
    let invalid = || format!("Model validation failed: expected type Integer, found {value}");
    value.as_str().map(|text| text.trim().parse().map_err(|_| invalid())).transpose()
}

fn declared_tags(list: &Value) -> Tags {
    items(list)
        .iter()
        .filter_map(|tag| Some((scalar(&tag["Key"])?, scalar(&tag["Value"]).unwrap_or_default())))
        .collect()
}

impl World {
    /// Gives the physical id.
    pub fn create_resource(&mut self, subject: Subject) -> Result<String, String> {
        if let Some((create, _)) = schema::lifecycle_permissions(subject.kind) {
            self.authorize_handler(subject, "*", create)?;
        }
        match subject.kind {
            INSTANCE => self.launch_instance(subject),
            STACK => self.create_child(subject),
            VOLUME => self.create_volume_resource(subject),
            "AWS::EC2::VolumeAttachment" => self.create_volume_attachment(subject),
            LAUNCH_TEMPLATE => {
                let id = self.new_id("lt");
                let name =
                    subject.text("LaunchTemplateName").map_or_else(|| self.generated_name(subject), String::from);
                let versions = vec![subject.properties["LaunchTemplateData"].clone()];
                self.ec2.launch_templates.insert(id.clone(), LaunchTemplate { name, versions });
                Ok(id)
            }
            // The CDK and SAM create buckets and parameters through a stack of their own, and then use them.
            BUCKET => {
                let name = self.inert_id(subject).to_lowercase();
                self.create_bucket(&name).map_err(|_| format!("{name} already exists"))?;
                Ok(name)
            }
            PARAMETER => {
                let name = self.inert_id(subject);
                self.update_resource(subject, &name, &Value::Null)?;
                Ok(name)
            }
            _ => self.create_network_resource(subject),
        }
    }

    /// An update in place.
    pub fn update_resource(&mut self, subject: Subject, id: &str, before: &Value) -> Result<(), String> {
        match subject.kind {
            INSTANCE => self.update_instance(subject, id, before),
            STACK => self.update_child(subject, id),
            VOLUME => self.update_volume_resource(subject, id, before),
            // DOC: each update makes a new version.
            LAUNCH_TEMPLATE => {
                let data = &subject.properties["LaunchTemplateData"];
                self.ec2.launch_templates.get_mut(id).into_iter().for_each(|found| found.versions.push(data.clone()));
                Ok(())
            }
            PARAMETER => {
                self.put_parameter(id, subject.text("Value").unwrap_or_default(), subject.text("Type"));
                Ok(())
            }
            _ => self.update_network_resource(subject, id),
        }
    }

    /// The rollback of an update in place. `subject` has the old properties.
    pub fn revert_resource(&mut self, subject: Subject, id: &str, failed: &Value) -> Result<(), String> {
        if self.switches.is(&LAUNCH_TEMPLATE_ROLLBACK, "restored")
            && let Some(template) = self.ec2.launch_templates.get_mut(id)
        {
            template.versions.pop();
            return Ok(());
        }
        self.update_resource(subject, id, failed)
    }

    pub fn delete_resource(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        if let Some((_, delete)) = schema::lifecycle_permissions(subject.kind) {
            self.authorize_handler(subject, id, delete)?;
        }
        match subject.kind {
            INSTANCE => self.terminate_instance(id)?,
            STACK => self.delete_child(id)?,
            VOLUME if self.ec2.volumes.contains_key(id) => self.delete_volume(id)?,
            "AWS::EC2::VolumeAttachment" => self.delete_volume_attachment(subject),
            LAUNCH_TEMPLATE => drop(self.ec2.launch_templates.remove(id)),
            // Only an empty bucket can be deleted (DOC).
            BUCKET if self.buckets.get(id).is_some_and(|bucket| !bucket.objects.is_empty()) => {
                return Err("The bucket you tried to delete is not empty".into());
            }
            BUCKET => drop(self.buckets.remove(id)),
            PARAMETER => drop(self.ssm.parameters.remove(id)),
            _ => self.delete_network_resource(subject, id)?,
        }
        Ok(())
    }

    /// What `Fn::GetAtt` would read now. `None` for a type whose attributes are made up.
    pub fn read_attributes(&self, kind: &str, id: &str) -> Option<Map<String, Value>> {
        let attributes = match kind {
            INSTANCE => self.instance_attributes(id)?,
            STACK => self.child_outputs(id)?,
            VOLUME => json!({"VolumeId": id}),
            LAUNCH_TEMPLATE => {
                let latest = self.ec2.launch_templates.get(id)?.versions.len().to_string();
                json!({"LaunchTemplateId": id, "DefaultVersionNumber": "1", "LatestVersionNumber": latest})
            }
            _ => self.network_attributes(kind, id)?,
        };
        let Value::Object(mut attributes) = attributes else { return None };
        attributes.retain(|_, value| !value.is_null());
        Some(attributes)
    }

    /// Whether there is such a resource to import.
    pub fn resource_exists(&self, kind: &str, id: &str) -> bool {
        match kind {
            INSTANCE => self.ec2.instance(id).is_ok_and(|found| found.state != super::ec2::InstanceState::Terminated),
            VOLUME => self.ec2.volumes.contains_key(id),
            _ => true,
        }
    }

    /// The stack's tags, the resource's own, and CloudFormation's three (DOC, "Resource tag").
    fn resource_tags(&self, subject: Subject) -> Tags {
        let stack = &self.cfn.stacks[subject.stack];
        let mut tags = stack.deployed.tags.clone();
        tags.extend(declared_tags(&subject.properties["Tags"]));
        let own = [("stack-name", stack.name.as_str()), ("stack-id", &stack.id), ("logical-id", subject.logical_id)];
        tags.extend(own.map(|(key, value)| (format!("aws:cloudformation:{key}"), value.into())));
        tags
    }
}
