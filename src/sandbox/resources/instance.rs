//! The update and read handlers of `AWS::EC2::Instance`.

use serde_json::{Value, json};

use super::{Subject, declared_tags, is_true};
use crate::sandbox::ec2::{AttachedBy, InstanceState, Settings};
use crate::sandbox::switches::UNDECLARED_AFTER_IMPORT;
use crate::sandbox::template::{items, scalar, strings};
use crate::sandbox::world::World;

/// The members of two blocks, and their defaults (DOC).
const OPTIONS: [(&str, &str, &str); 7] = [
    ("MetadataOptions", "HttpEndpoint", "enabled"),
    ("MetadataOptions", "HttpPutResponseHopLimit", "1"),
    ("MetadataOptions", "HttpTokens", "optional"),
    ("MetadataOptions", "InstanceMetadataTags", "disabled"),
    ("PrivateDnsNameOptions", "EnableResourceNameDnsAAAARecord", "false"),
    ("PrivateDnsNameOptions", "EnableResourceNameDnsARecord", "false"),
    ("PrivateDnsNameOptions", "HostnameType", "ip-name"),
];
const RESETTABLE: [&str; 4] = ["DisableApiTermination", "IamInstanceProfile", "MetadataOptions", "Monitoring"];

/// The families that the tests use (DOC, "Amazon EC2 instance types").
fn is_graviton(instance_type: &str) -> bool {
    let family = instance_type.split('.').next().unwrap_or_default();
    "a1 c6g c6gd c6gn c7g c7gd c8g im4gn m6g m6gd m7g m8g r6g r7g r8g t4g x2gd".split(' ').any(|arm| arm == family)
}

/// The settings that these properties ask for, defaults included.
pub(super) fn settings(properties: &Value) -> Settings {
    let text = |value: &Value, default: &str| scalar(value).unwrap_or_else(|| default.into());
    Settings {
        instance_type: text(&properties["InstanceType"], "m1.small"),
        user_data: scalar(&properties["UserData"]).filter(|data| !data.is_empty()),
        profile: scalar(&properties["IamInstanceProfile"]),
        monitoring: is_true(&properties["Monitoring"]),
        ebs_optimized: is_true(&properties["EbsOptimized"]),
        disable_api_termination: is_true(&properties["DisableApiTermination"]),
        shutdown_behavior: text(&properties["InstanceInitiatedShutdownBehavior"], "stop"),
        source_dest_check: properties.get("SourceDestCheck").is_none_or(is_true),
        cpu_credits: text(&properties["CreditSpecification"]["CPUCredits"], "standard"),
        options: OPTIONS
            .map(|(block, name, default)| (format!("{block}.{name}"), text(&properties[block][name], default)))
            .into(),
    }
}

pub(super) fn deletes_on_termination(mapping: &Value) -> bool {
    mapping["Ebs"].get("DeleteOnTermination").is_none_or(is_true)
}

/// `next` with the `wanted` value of each property that `applies`.
fn with_applied(mut next: Settings, wanted: Settings, applies: &dyn Fn(&str) -> bool) -> Settings {
    if applies("InstanceType") {
        next.instance_type = wanted.instance_type;
    }
    if applies("UserData") {
        next.user_data = wanted.user_data;
    }
    if applies("IamInstanceProfile") {
        next.profile = wanted.profile;
    }
    if applies("Monitoring") {
        next.monitoring = wanted.monitoring;
    }
    if applies("EbsOptimized") {
        next.ebs_optimized = wanted.ebs_optimized;
    }
    if applies("DisableApiTermination") {
        next.disable_api_termination = wanted.disable_api_termination;
    }
    if applies("InstanceInitiatedShutdownBehavior") {
        next.shutdown_behavior = wanted.shutdown_behavior;
    }
    if applies("SourceDestCheck") {
        next.source_dest_check = wanted.source_dest_check;
    }
    if applies("CreditSpecification") {
        next.cpu_credits = wanted.cpu_credits;
    }
    let block_applies = |(name, _): &(String, String)| applies(name.split('.').next().unwrap_or(name));
    next.options.extend(wanted.options.into_iter().filter(block_applies));
    next
}

impl World {
    /// An ordinary update acts on the properties that the template changed.
    pub(super) fn update_instance(&mut self, subject: Subject, id: &str, before: &Value) -> Result<(), String> {
        let dropped = declared_tags(&before["Tags"]);
        self.ec2.living(id)?.tags.retain(|key, _| !dropped.contains_key(key));
        let changed = |property: &str| before[property] != subject.properties[property];
        if changed("BlockDeviceMappings") {
            for mapping in items(&subject.properties["BlockDeviceMappings"]).iter().filter(|it| it["Ebs"].is_object()) {
                let device = mapping["DeviceName"].as_str().unwrap_or_default();
                self.ec2.attachment_at(id, device)?.delete_on_termination = deletes_on_termination(mapping);
            }
        }
        self.configure_instance(subject, id, &changed)
    }

    /// An import runs the update handler (RECORDED, cloudformation-coverage-roadmap#809 and #2493). What this type's
    /// does then is UNKNOWN, so it is the worst case: every declared property is enforced. Mappings are not compared
    /// with reality (DOC).
    pub fn update_imported_instance(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        let resets = self.switches.is(&UNDECLARED_AFTER_IMPORT, "reset");
        let is_reset = |name: &str| {
            subject.properties["LaunchTemplate"].is_null()
                && (name == "UserData" || resets && RESETTABLE.contains(&name))
        };
        self.authorize_handler(subject, id, "ec2:CreateTags")?;
        self.configure_instance(subject, id, &|name| !subject.properties[name].is_null() || is_reset(name))
    }

    fn configure_instance(&mut self, subject: Subject, id: &str, applies: &dyn Fn(&str) -> bool) -> Result<(), String> {
        let (properties, tags) = (subject.properties, self.resource_tags(subject));
        let instance = self.ec2.living(id)?;
        let (running, present) = (instance.state == InstanceState::Running, instance.attributes.clone());
        let next = with_applied(present.clone(), settings(properties), applies);
        let renames = |(name, value): (&String, &String)| {
            name.starts_with("PrivateDns") && present.options.get(name) != Some(value)
        };
        // DOC: "Update requires: Some interruptions".
        let interrupts = next.instance_type != present.instance_type
            || next.user_data != present.user_data
            || next.ebs_optimized != present.ebs_optimized
            || next.options.iter().any(renames);
        if interrupts && running {
            self.authorize_handler(subject, id, "ec2:StopInstances")?;
            self.stop_instance(id)?;
            self.start_instance(id)?;
        }
        // DOC, "Compatibility for changing the instance type". The worst case is that only the stopped instance shows it.
        if is_graviton(&next.instance_type) != is_graviton(&present.instance_type) {
            return Err(format!("'{}' is not a valid instance type for instance '{id}'", next.instance_type));
        }
        if next != present {
            self.authorize_handler(subject, id, "ec2:ModifyInstanceAttribute")?;
        }
        let instance = self.ec2.living(id)?;
        instance.attributes = next;
        instance.tags.extend(tags);
        if applies("SecurityGroupIds") {
            let groups = self
                .resolve_groups(strings(&properties["SecurityGroupIds"]), subject.text("SubnetId").unwrap_or_default());
            self.ec2.set_groups(&self.ec2.primary_interface(id)?, groups)?;
        }
        if applies("Volumes") {
            self.detach_undeclared_volumes(subject, id)?;
            self.attach_declared_volumes(id, &properties["Volumes"])?;
        }
        Ok(())
    }

    fn detach_undeclared_volumes(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        let lists =
            |list: &str, field: &str, value: &str| items(&subject.properties[list]).iter().any(|it| it[field] == value);
        let undeclared = self.ec2.attachments_of(id).into_iter().filter(|(volume, attachment)| {
            attachment.by == AttachedBy::Call
                && !lists("Volumes", "VolumeId", volume)
                && !lists("BlockDeviceMappings", "DeviceName", &attachment.device)
        });
        for volume in undeclared.map(|(volume, _)| volume.clone()).collect::<Vec<_>>() {
            self.authorize_handler(subject, id, "ec2:DetachVolume")?;
            self.ec2.detach_volume(&volume);
        }
        Ok(())
    }

    pub(super) fn attach_declared_volumes(&mut self, id: &str, volumes: &Value) -> Result<(), String> {
        for entry in items(volumes) {
            let (volume, device) =
                (entry["VolumeId"].as_str().unwrap_or_default(), entry["Device"].as_str().unwrap_or_default());
            if !self.ec2.attachments_of(id).iter().any(|(attached, _)| *attached == volume) {
                self.attach_volume(volume, id, device, AttachedBy::Call)?;
            }
        }
        Ok(())
    }

    /// Without a public address `PublicIp` does not exist, which fails an operation that reads it (RECORDED).
    pub(super) fn instance_attributes(&self, id: &str) -> Option<Value> {
        let instance = self.ec2.instances.get(id)?;
        let described = self.describe_instance(id, instance);
        Some(json!({
            "InstanceId": id,
            "AvailabilityZone": instance.zone,
            "PrivateIp": described["privateIpAddress"],
            "PrivateDnsName": described["privateDnsName"],
            "PublicIp": described["ipAddress"],
            "PublicDnsName": described["dnsName"],
            "VpcId": described["vpcId"],
            "State.Name": instance.state,
            "State.Code": instance.state.code().to_string(),
        }))
    }
}
