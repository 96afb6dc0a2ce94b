//! Subnets, security groups, interfaces and Elastic IPs.

use serde_json::{Value, json};

use super::{Subject, is_true, number};
use crate::sandbox::ec2::{Address, InterfaceAttachment, SecurityGroup, Subnet};
use crate::sandbox::template::{scalar, strings};
use crate::sandbox::world::World;

const GROUP: &str = "AWS::EC2::SecurityGroup";
const INTERFACE: &str = "AWS::EC2::NetworkInterface";
const INTERFACE_ATTACHMENT: &str = "AWS::EC2::NetworkInterfaceAttachment";
const EIP: &str = "AWS::EC2::EIP";
const EIP_ASSOCIATION: &str = "AWS::EC2::EIPAssociation";

impl World {
    /// Gives the physical id. A type that is not one of these is inert.
    pub(super) fn create_network_resource(&mut self, subject: Subject) -> Result<String, String> {
        let default = self.subnet("");
        let vpc = subject.text("VpcId").map_or(default.vpc, String::from);
        Ok(match subject.kind {
            "AWS::EC2::Subnet" => {
                let zone = subject.text("AvailabilityZone").map_or(default.zone, String::from);
                let (id, public) = (self.new_id("subnet"), is_true(&subject.properties["MapPublicIpOnLaunch"]));
                self.ec2.subnets.insert(id.clone(), Subnet { vpc, zone, public });
                id
            }
            GROUP => {
                let description = subject.require("GroupDescription")?.to_string();
                // RECORDED, hezo-ai/hezo PR 731.
                if !description.is_ascii() {
                    return Err("Invalid GroupDescription. Character sets beyond ASCII are not supported.".into());
                }
                let name = subject.text("GroupName").map_or_else(|| self.generated_name(subject), String::from);
                let id = self.new_id("sg");
                self.ec2.security_groups.insert(id.clone(), SecurityGroup { name, description, vpc });
                id
            }
            INTERFACE => {
                let groups = strings(&subject.properties["GroupSet"]);
                self.create_interface(subject.require("SubnetId")?, subject.text("PrivateIpAddress"), groups)?
            }
            INTERFACE_ATTACHMENT => {
                let instance = subject.require("InstanceId")?;
                self.ec2.living(instance)?;
                let index = number(&subject.properties["DeviceIndex"])?.unwrap_or(1);
                if let Some(interface) = self.ec2.interfaces.get_mut(subject.require("NetworkInterfaceId")?) {
                    interface.attachment =
                        Some(InterfaceAttachment { instance: instance.into(), index, delete_on_termination: false });
                }
                self.new_id("eni-attach")
            }
            EIP => {
                let interface = self.target_interface(subject)?;
                let (allocation, public_ip) = (self.new_id("eipalloc"), self.new_public_ip());
                self.ec2.addresses.insert(allocation, Address { public_ip: public_ip.clone(), interface });
                public_ip
            }
            EIP_ASSOCIATION => {
                let interface = self.target_interface(subject)?;
                self.associate(subject.text("AllocationId").or(subject.text("EIP")).unwrap_or_default(), interface);
                self.new_id("eipassoc")
            }
            _ => self.inert_id(subject),
        })
    }

    pub(super) fn update_network_resource(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        match subject.kind {
            INTERFACE => {
                let groups =
                    self.resolve_groups(strings(&subject.properties["GroupSet"]), subject.require("SubnetId")?);
                self.ec2.set_groups(id, groups)?;
            }
            EIP => self.associate(id, self.target_interface(subject)?),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn delete_network_resource(&mut self, subject: Subject, id: &str) -> Result<(), String> {
        match subject.kind {
            GROUP if self.ec2.interfaces.values().any(|interface| interface.groups.iter().any(|group| group == id)) => {
                return Err(format!("resource {id} has a dependent object"));
            }
            GROUP => drop(self.ec2.security_groups.remove(id)),
            INTERFACE => drop(self.ec2.interfaces.remove(id)),
            INTERFACE_ATTACHMENT => {
                if let Some(interface) = self.ec2.interfaces.get_mut(subject.require("NetworkInterfaceId")?) {
                    interface.attachment = None;
                }
            }
            EIP => self.ec2.addresses.retain(|_, address| address.public_ip != id),
            EIP_ASSOCIATION => {
                self.associate(subject.text("AllocationId").or(subject.text("EIP")).unwrap_or_default(), None)
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn network_attributes(&self, kind: &str, id: &str) -> Option<Value> {
        Some(match kind {
            GROUP => json!({"GroupId": id, "Id": id, "VpcId": self.ec2.security_groups.get(id)?.vpc}),
            INTERFACE => {
                let interface = self.ec2.interfaces.get(id)?;
                json!({
                    "Id": id,
                    "PrimaryPrivateIpAddress": interface.private_ip,
                    "SecondaryPrivateIpAddresses": [crate::sandbox::template::MADE_UP],
                    "VpcId": self.subnet(&interface.subnet).vpc,
                })
            }
            EIP => {
                let (allocation, _) = self.ec2.addresses.iter().find(|(_, address)| address.public_ip == id)?;
                json!({"AllocationId": allocation, "PublicIp": id})
            }
            _ => return None,
        })
    }

    fn target_interface(&self, subject: Subject) -> Result<Option<String>, String> {
        match (scalar(&subject.properties["NetworkInterfaceId"]), subject.text("InstanceId")) {
            (None, Some(instance)) => Ok(Some(self.ec2.primary_interface(instance)?)),
            (interface, _) => Ok(interface),
        }
    }

    fn associate(&mut self, allocation_or_ip: &str, interface: Option<String>) {
        let mut addresses = self.ec2.addresses.iter_mut();
        if let Some((_, address)) =
            addresses.find(|(id, found)| *id == allocation_or_ip || found.public_ip == allocation_or_ip)
        {
            address.interface = interface;
        }
    }
}
