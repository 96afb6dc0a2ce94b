//! Creating an `AWS::EC2::Instance` from its properties, its launch template and its AMI.

use serde_json::{Value, json};

use super::instance::{deletes_on_termination, settings};
use super::storage::new_volume;
use super::{Subject, declared_tags, is_true, number};
use crate::sandbox::ec2::{AttachedBy, Image, Instance, InstanceState, InterfaceAttachment, Tags};
use crate::sandbox::switches::LAUNCH_TEMPLATE_SETTINGS;
use crate::sandbox::template::{entries, items, scalar, strings};
use crate::sandbox::world::World;

const DEFAULT_SUBNET: &str = "subnet-0de7a0170de7a0170";

impl World {
    pub(super) fn launch_instance(&mut self, subject: Subject) -> Result<String, String> {
        let (properties, mut tags) = self.with_launch_template(subject.properties)?;
        tags.extend(self.resource_tags(subject));
        let image_id = properties["ImageId"].as_str().ok_or("The request must contain the parameter ImageId")?;
        let image_id = match image_id.strip_prefix("resolve:ssm:") {
            Some(parameter) => self.read_parameter(parameter)?.1.value,
            None => image_id.into(),
        };
        let image = self.ec2.images.entry(image_id.clone()).or_insert_with(|| image_for(&properties)).clone();
        if image.deregistered {
            return Err(format!("The image id '[{image_id}]' does not exist"));
        }
        let id = self.new_id("i");
        let interfaces = self.launch_interfaces(&id, &properties)?;
        let first = &properties["NetworkInterfaces"][0];
        let subnet_id = interfaces.first().and_then(|id| self.ec2.interfaces.get(id)).map(|found| found.subnet.clone());
        let subnet = self.subnet(&subnet_id.unwrap_or_default());
        let public = first.get("AssociatePublicIpAddress").map_or(subnet.public, is_true);
        let zone = scalar(&properties["AvailabilityZone"]).unwrap_or(subnet.zone);
        if self.ec2.zones_without_offerings.contains(&zone) {
            return Err(format!(
                "Your requested instance type is not supported in your requested Availability Zone ({zone})."
            ));
        }
        let instance = Instance {
            state: InstanceState::Running,
            launch_time: self.now,
            stops: 0,
            reboots: 0,
            terminations: 0,
            image: image_id.clone(),
            root_device: image.root_device.clone(),
            windows: image.windows,
            key_name: scalar(&properties["KeyName"]),
            zone,
            lent_public_ip: public.then(|| self.new_public_ip()),
            attributes: settings(&properties),
            tags: tags.clone(),
        };
        self.ec2.instances.insert(id.clone(), instance);
        // DOC: tags reach the volumes at launch only, and only on request.
        tags.retain(|key, _| is_true(&properties["PropagateTagsToVolumeOnCreation"]) && !key.starts_with("aws:"));
        let mut mappings = json!([{"DeviceName": image.root_device, "Ebs": image.root_ebs(&image_id)}]);
        overlay_mappings(&mut mappings, &properties["BlockDeviceMappings"]);
        let launched = self.launch_volumes(&id, &mappings, &image, &tags);
        if let Err(reason) = launched.and_then(|()| self.attach_declared_volumes(&id, &properties["Volumes"])) {
            self.ec2.living(&id)?.attributes.disable_api_termination = false;
            self.terminate_instance(&id)?;
            self.ec2.instances.remove(&id);
            return Err(reason);
        }
        Ok(id)
    }

    /// The instance's own properties override the launch template's (DOC). Also gives the tags that it brings.
    pub(super) fn with_launch_template(&self, own: &Value) -> Result<(Value, Tags), String> {
        let reference = &own["LaunchTemplate"];
        let Some(wanted) = reference["LaunchTemplateId"].as_str().or(reference["LaunchTemplateName"].as_str()) else {
            return Ok((own.clone(), Tags::new()));
        };
        let (id, template) = self.ec2.launch_template(wanted)?;
        let (version, data) = template.version(reference["Version"].as_str().unwrap_or("$Default"))?;
        let overridden = self.switches.is(&LAUNCH_TEMPLATE_SETTINGS, "overridden");
        let mut merged = json!({"BlockDeviceMappings": []});
        for (name, value) in entries(data) {
            merged[name] = match name.as_str() {
                "DisableApiTermination" | "EbsOptimized" | "InstanceInitiatedShutdownBehavior" | "Monitoring"
                    if overridden =>
                {
                    continue;
                }
                "Monitoring" => value["Enabled"].clone(),
                "IamInstanceProfile" => value.get("Name").unwrap_or(&value["Arn"]).clone(),
                _ => value.clone(),
            };
        }
        for (name, value) in entries(own) {
            match name.as_str() {
                "BlockDeviceMappings" => overlay_mappings(&mut merged[name], value),
                _ => merged[name] = value.clone(),
            }
        }
        let for_instance = items(&data["TagSpecifications"]).iter().filter(|group| group["ResourceType"] == "instance");
        let mut tags: Tags = for_instance.flat_map(|group| declared_tags(&group["Tags"])).collect();
        tags.insert("aws:ec2launchtemplate:id".into(), id.clone());
        tags.insert("aws:ec2launchtemplate:version".into(), version.to_string());
        Ok((merged, tags))
    }

    fn launch_interfaces(&mut self, instance: &str, properties: &Value) -> Result<Vec<String>, String> {
        let declared = items(&properties["NetworkInterfaces"]);
        let mut ids = Vec::new();
        for interface in if declared.is_empty() { std::slice::from_ref(properties) } else { declared } {
            let index = number(&interface["DeviceIndex"])?.unwrap_or(0);
            let existing = scalar(&interface["NetworkInterfaceId"]).filter(|id| self.ec2.interfaces.contains_key(id));
            let delete_on_termination = existing.is_none();
            let create = || {
                let lists = ["GroupSet", "Groups", "SecurityGroupIds", "SecurityGroups"];
                let groups = lists.iter().flat_map(|name| strings(&interface[*name])).collect();
                let subnet = interface["SubnetId"].as_str().or(properties["SubnetId"].as_str());
                self.create_interface(subnet.unwrap_or(DEFAULT_SUBNET), interface["PrivateIpAddress"].as_str(), groups)
            };
            let id = existing.map_or_else(create, Ok)?;
            if let Some(found) = self.ec2.interfaces.get_mut(&id) {
                if found.attachment.is_some() {
                    return Err(format!("Interface: [{id}] in use."));
                }
                found.attachment =
                    Some(InterfaceAttachment { instance: instance.into(), index, delete_on_termination });
            }
            ids.push(id);
        }
        Ok(ids)
    }

    /// A mapping that misnames the root silently makes a second volume (RECORDED, devpod-provider-aws#25).
    fn launch_volumes(&mut self, id: &str, mappings: &Value, image: &Image, tags: &Tags) -> Result<(), String> {
        let zone = self.ec2.instance(id)?.zone.clone();
        for mapping in
            items(mappings).iter().filter(|mapping| mapping["Ebs"].is_object() && mapping["NoDevice"].is_null())
        {
            let device = mapping["DeviceName"].as_str().ok_or("Property DeviceName cannot be empty.")?;
            let new = new_volume(&mapping["Ebs"], &zone, tags.clone())?;
            if let Some(size) = new.requested.size.filter(|size| device == image.root_device && *size < image.size) {
                return Err(format!(
                    "Volume of size {size}GB is smaller than snapshot, expect size >= {}GB",
                    image.size
                ));
            }
            let volume = self.create_volume(new)?;
            self.attach_volume(&volume, id, device, AttachedBy::Launch)?;
            self.ec2.attachment_at(id, device)?.delete_on_termination = deletes_on_termination(mapping);
        }
        Ok(())
    }
}

/// An AMI that comes into being is the one that the template's author evidently had in mind.
fn image_for(properties: &Value) -> Image {
    let mappings = items(&properties["BlockDeviceMappings"]);
    let mut image = Image::default();
    let named = |device: &str| mappings.iter().find(|mapping| mapping["DeviceName"] == device);
    if named(&image.root_device).is_none() && named("/dev/sda1").is_some() {
        image.root_device = "/dev/sda1".into();
    }
    if let Some(size) = named(&image.root_device).and_then(|root| number(&root["Ebs"]["VolumeSize"]).ok()?) {
        image.size = image.size.min(size);
    }
    image
}

/// Mappings of one device are merged field by field.
fn overlay_mappings(base: &mut Value, over: &Value) {
    let mut merged = items(base).to_vec();
    for mapping in items(over) {
        match merged.iter_mut().find(|under| under["DeviceName"] == mapping["DeviceName"]) {
            Some(under) if under["Ebs"].is_object() && mapping["Ebs"].is_object() => {
                entries(&mapping["Ebs"]).for_each(|(name, value)| under["Ebs"][name] = value.clone());
            }
            Some(under) => *under = mapping.clone(),
            None => merged.push(mapping.clone()),
        }
    }
    *base = merged.into();
}
