//! Instances. Each counts what was done to it, so that a test can tell that nothing was.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Ec2, Search, Tags, done, invalid_value, tag_set};
use crate::sandbox::request::Params;
use crate::sandbox::wire::{ApiError, ApiResult, timestamp};
use crate::sandbox::world::World;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum InstanceState {
    Running,
    Stopped,
    Terminated,
}

impl InstanceState {
    pub fn code(self) -> u8 {
        match self {
            Self::Running => 16,
            Self::Terminated => 48,
            Self::Stopped => 80,
        }
    }

    fn describe(self) -> Value {
        json!({"code": self.code(), "name": self})
    }
}

#[derive(Clone, Serialize)]
pub struct Instance {
    pub state: InstanceState,
    /// Moves with each start (DOC).
    pub launch_time: DateTime<Utc>,
    pub stops: u32,
    pub reboots: u32,
    pub terminations: u32,
    pub image: String,
    pub root_device: String,
    pub windows: bool,
    pub key_name: Option<String>,
    pub zone: String,
    /// The address that EC2 lends, as opposed to an Elastic IP.
    pub lent_public_ip: Option<String>,
    pub attributes: Settings,
    pub tags: Tags,
}

/// What can change in an instance's life.
#[derive(Clone, PartialEq, Serialize)]
pub struct Settings {
    pub instance_type: String,
    /// In Base64.
    pub user_data: Option<String>,
    pub profile: Option<String>,
    pub monitoring: bool,
    pub ebs_optimized: bool,
    pub disable_api_termination: bool,
    pub shutdown_behavior: String,
    pub source_dest_check: bool,
    pub cpu_credits: String,
    /// The members of `MetadataOptions` and `PrivateDnsNameOptions`, by dotted name.
    pub options: BTreeMap<String, String>,
}

pub(super) fn not_found(id: &str) -> ApiError {
    ApiError::new("InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"))
}

impl Ec2 {
    pub fn instance(&self, id: &str) -> ApiResult<&Instance> {
        self.instances.get(id).ok_or_else(|| not_found(id))
    }

    /// An instance that can still be changed.
    pub fn living(&mut self, id: &str) -> ApiResult<&mut Instance> {
        let instance = self.instances.get_mut(id).ok_or_else(|| not_found(id))?;
        match instance.state {
            InstanceState::Terminated => Err(wrong_state(id, "terminated")),
            _ => Ok(instance),
        }
    }

    /// A stopped instance keeps an Elastic IP, and loses any other (DOC).
    pub fn public_ip(&self, id: &str) -> Option<&String> {
        let instance = self.instances.get(id)?;
        let lent = instance.lent_public_ip.as_ref().filter(|_| instance.state == InstanceState::Running);
        self.elastic_ip(&self.primary_interface(id).ok()?).or(lent)
    }
}

fn wrong_state(id: &str, state: &str) -> ApiError {
    ApiError::new("IncorrectInstanceState", format!("The instance '{id}' is in the '{state}' state."))
}

impl World {
    pub fn stop_instance(&mut self, id: &str) -> ApiResult<()> {
        let instance = self.ec2.living(id)?;
        instance.stops += u32::from(instance.state == InstanceState::Running);
        instance.state = InstanceState::Stopped;
        Ok(())
    }

    pub fn start_instance(&mut self, id: &str) -> ApiResult<()> {
        let address = self.new_public_ip();
        let instance = self.ec2.living(id)?;
        if instance.state == InstanceState::Stopped {
            instance.state = InstanceState::Running;
            instance.launch_time = self.now;
            instance.lent_public_ip = instance.lent_public_ip.is_some().then_some(address);
        }
        Ok(())
    }

    pub fn terminate_instance(&mut self, id: &str) -> ApiResult<()> {
        let Ok(instance) = self.ec2.living(id) else {
            return self.ec2.instance(id).map(drop);
        };
        if instance.attributes.disable_api_termination {
            let message = format!(
                "The instance '{id}' may not be terminated. Modify its 'disableApiTermination' instance attribute and \
                 try again."
            );
            return Err(ApiError::new("OperationNotPermitted", message));
        }
        instance.state = InstanceState::Terminated;
        instance.terminations += 1;
        self.ec2.interfaces.retain(|_, interface| {
            let attachment = interface.attachment.take_if(|attachment| attachment.instance == id);
            !attachment.is_some_and(|attachment| attachment.delete_on_termination)
        });
        self.ec2.volumes.retain(|_, volume| {
            let attachment = volume.attachment.take_if(|attachment| attachment.instance == id);
            !attachment.is_some_and(|attachment| attachment.delete_on_termination)
        });
        Ok(())
    }

    pub(super) fn change_instance_states(&mut self, action: &str, params: &Params) -> ApiResult {
        let mut changes = Vec::new();
        for id in params.list("InstanceId") {
            let before = self.ec2.instance(&id)?.state;
            match action {
                "StopInstances" => self.stop_instance(&id)?,
                "StartInstances" => self.start_instance(&id)?,
                "RebootInstances" => self.ec2.living(&id)?.reboots += 1,
                _ => self.terminate_instance(&id)?,
            }
            let after = self.ec2.instance(&id)?.state;
            changes
                .push(json!({"instanceId": id, "previousState": before.describe(), "currentState": after.describe()}));
        }
        Ok(json!({"instancesSet": changes}))
    }

    pub(super) fn describe_instances(&self, params: &Params) -> ApiResult {
        let filters = &[
            ("instance-id", "instanceId"),
            ("instance-state-name", "instanceState/name"),
            ("block-device-mapping.volume-id", "blockDeviceMapping/ebs/volumeId"),
        ];
        let search = Search { ids: "InstanceId", set: "reservationSet", not_found, filters };
        let found = search.select(params, &self.ec2.instances, |id, instance| self.describe_instance(id, instance))?;
        let reserve = |instance: Value| {
            let id = instance["instanceId"].as_str().map(|id| id.replacen('i', "r", 1));
            json!({"reservationId": id, "ownerId": self.scope.account, "instancesSet": [instance]})
        };
        search.reply(params, found.into_iter().map(reserve).collect())
    }

    pub fn describe_instance(&self, id: &str, instance: &Instance) -> Value {
        let interfaces = self.ec2.interfaces_of(id);
        let primary = interfaces.first().map(|(_, interface)| *interface);
        let (private_ip, public_ip) = (primary.map(|primary| &primary.private_ip), self.ec2.public_ip(id));
        let (private_domain, public_domain) = match self.scope.region.as_str() {
            "us-east-1" => ("ec2.internal".to_string(), "compute-1.amazonaws.com".to_string()),
            region => (format!("{region}.compute.internal"), format!("{region}.compute.{}", self.scope.url_suffix())),
        };
        let host = |prefix: &str, ip: Option<&String>, domain: String| {
            ip.map(|ip| format!("{prefix}-{}.{domain}", ip.replace('.', "-"))).unwrap_or_default()
        };
        let attributes = &instance.attributes;
        let profile = attributes.profile.as_ref().map(|name| self.profile_arn(name));
        let options = |block: &str| {
            let members =
                attributes.options.iter().filter_map(|(name, value)| Some((name.strip_prefix(block)?, value)));
            super::launch_templates::to_wire(&members.map(|(name, value)| (name, value.as_str())).collect())
        };
        json!({
            "instanceId": id,
            "imageId": instance.image,
            "instanceState": instance.state.describe(),
            "instanceType": attributes.instance_type,
            "launchTime": timestamp(instance.launch_time),
            "keyName": instance.key_name,
            "placement": {"availabilityZone": instance.zone, "tenancy": "default"},
            "monitoring": {"state": if attributes.monitoring { "enabled" } else { "disabled" }},
            "subnetId": primary.map(|primary| &primary.subnet),
            "vpcId": primary.map(|primary| self.subnet(&primary.subnet).vpc),
            "privateIpAddress": private_ip,
            "privateDnsName": host("ip", private_ip, private_domain),
            "ipAddress": public_ip,
            "dnsName": host("ec2", public_ip, public_domain),
            "sourceDestCheck": attributes.source_dest_check,
            "groupSet": primary.map(|primary| self.ec2.group_set(&primary.groups)),
            "metadataOptions": options("MetadataOptions."),
            "privateDnsNameOptions": options("PrivateDnsNameOptions."),
            "architecture": "x86_64",
            "platform": instance.windows.then_some("windows"),
            "platformDetails": if instance.windows { "Windows" } else { "Linux/UNIX" },
            "rootDeviceType": "ebs",
            "rootDeviceName": instance.root_device,
            "blockDeviceMapping": self.describe_mappings(id),
            "virtualizationType": "hvm",
            "hypervisor": "xen",
            "ebsOptimized": attributes.ebs_optimized,
            "iamInstanceProfile": profile.map(|arn| json!({"arn": arn, "id": "AIPASANDBOX"})),
            "networkInterfaceSet": Value::from_iter(interfaces.iter().map(|(id, it)| self.describe_interface(id, it))),
            "tagSet": tag_set(&instance.tags),
        })
    }

    fn profile_arn(&self, name: &str) -> String {
        if name.starts_with("arn:") {
            return name.to_owned();
        }
        format!("arn:{}:iam::{}:instance-profile/{name}", self.scope.partition(), self.scope.account)
    }

    fn describe_mappings(&self, instance: &str) -> Value {
        let describe = |(id, attachment): (&String, &super::volumes::Attachment)| {
            json!({"deviceName": attachment.device, "ebs": {
                "volumeId": id,
                "status": "attached",
                "attachTime": timestamp(attachment.time),
                "deleteOnTermination": attachment.delete_on_termination,
            }})
        };
        self.ec2.attachments_of(instance).into_iter().map(describe).collect()
    }

    pub(super) fn describe_instance_attribute(&self, params: &Params) -> ApiResult {
        let (id, name) = (params.require("InstanceId")?, params.require("Attribute")?);
        let instance = self.ec2.instance(id)?;
        let attributes = &instance.attributes;
        let content = match name {
            "instanceType" => json!({"value": attributes.instance_type}),
            "userData" => json!({"value": attributes.user_data}),
            "disableApiTermination" => json!({"value": attributes.disable_api_termination}),
            "disableApiStop" => json!({"value": false}),
            "instanceInitiatedShutdownBehavior" => json!({"value": attributes.shutdown_behavior}),
            "ebsOptimized" => json!({"value": attributes.ebs_optimized}),
            "sourceDestCheck" => json!({"value": attributes.source_dest_check}),
            "rootDeviceName" => json!({"value": instance.root_device}),
            "kernel" | "ramdisk" => json!({}),
            "blockDeviceMapping" | "groupSet" => self.describe_instance(id, instance)[name].take(),
            _ => return Err(invalid_value(format!("Value ({name}) for parameter attribute is invalid."))),
        };
        Ok(json!({"instanceId": id, name: content}))
    }

    pub(super) fn describe_credit_specifications(&self, params: &Params) -> ApiResult {
        let filters = &[("instance-id", "instanceId")];
        let search = Search { ids: "InstanceId", set: "instanceCreditSpecificationSet", not_found, filters };
        let describe =
            |id: &str, found: &Instance| json!({"instanceId": id, "cpuCredits": found.attributes.cpu_credits});
        search.reply(params, search.select(params, &self.ec2.instances, describe)?)
    }

    /// A zone can lack a type (RECORDED, t3.micro in us-east-1e).
    pub(super) fn describe_offerings(&self, params: &Params) -> ApiResult {
        let types = params.filter_values("Filter", ("Name", "instance-type"), "Value");
        let zones = ["a", "b", "c"].map(|letter| format!("{}{letter}", self.scope.region));
        let mut offerings = Vec::new();
        for zone in zones.iter().filter(|zone| !self.ec2.zones_without_offerings.contains(zone)) {
            let offer = |kind| json!({"instanceType": kind, "locationType": "availability-zone", "location": zone});
            offerings.extend(types.iter().map(offer));
        }
        Ok(json!({"instanceTypeOfferingSet": offerings}))
    }

    pub(super) fn modify_instance_attribute(&mut self, params: &Params) -> ApiResult {
        let id = params.require("InstanceId")?;
        let instance = self.ec2.living(id)?;
        let (running, attributes) = (instance.state == InstanceState::Running, &mut instance.attributes);
        // DOC: these three need a stopped instance.
        if running && ["InstanceType", "UserData", "EbsOptimized"].iter().any(|name| params.mentions(name)) {
            return Err(wrong_state(id, "running"));
        }
        for (name, value) in &params.0 {
            match name.as_str() {
                "InstanceType.Value" => attributes.instance_type = value.clone(),
                "UserData.Value" => attributes.user_data = Some(value.clone()),
                "EbsOptimized.Value" => attributes.ebs_optimized = value == "true",
                "DisableApiTermination.Value" => attributes.disable_api_termination = value == "true",
                "InstanceInitiatedShutdownBehavior.Value" => attributes.shutdown_behavior = value.clone(),
                "SourceDestCheck.Value" => attributes.source_dest_check = value == "true",
                "Attribute" => return Err(invalid_value("The sandbox takes each attribute as its own parameter.")),
                _ => {}
            }
        }
        if params.mentions("GroupId") {
            self.ec2.replace_groups(&self.ec2.primary_interface(id)?, params.list("GroupId"))?;
        }
        for mapping in params.structures("BlockDeviceMapping") {
            // DOC: an omitted value means true.
            let delete = mapping.get("Ebs.DeleteOnTermination") != Some("false");
            self.ec2.attachment_at(id, mapping.require("DeviceName")?)?.delete_on_termination = delete;
        }
        Ok(done())
    }
}
