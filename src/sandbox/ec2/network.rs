//! Network interfaces, security groups and addresses.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Ec2, Search, done, invalid_value};
use crate::sandbox::request::Params;
use crate::sandbox::wire::{ApiError, ApiResult};
use crate::sandbox::world::World;

#[derive(Clone, Serialize)]
pub struct Subnet {
    pub vpc: String,
    pub zone: String,
    pub public: bool,
}

#[derive(Clone, Serialize)]
pub struct SecurityGroup {
    pub name: String,
    pub description: String,
    pub vpc: String,
}

#[derive(Clone, Serialize)]
pub struct Address {
    pub public_ip: String,
    pub interface: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct Interface {
    pub subnet: String,
    pub private_ip: String,
    pub groups: Vec<String>,
    pub attachment: Option<InterfaceAttachment>,
}

#[derive(Clone, Serialize)]
pub struct InterfaceAttachment {
    pub instance: String,
    pub index: u64,
    pub delete_on_termination: bool,
}

impl Ec2 {
    /// The instance's interfaces, by device index.
    pub fn interfaces_of(&self, instance: &str) -> Vec<(&String, &Interface)> {
        let attached = |interface: &Interface| interface.attachment.as_ref().is_some_and(|to| to.instance == instance);
        let mut found: Vec<_> = self.interfaces.iter().filter(|(_, interface)| attached(interface)).collect();
        found.sort_by_key(|(_, interface)| interface.attachment.as_ref().map(|attachment| attachment.index));
        found
    }

    pub fn primary_interface(&self, instance: &str) -> ApiResult<String> {
        let first = self.interfaces_of(instance).first().map(|(id, _)| id.to_string());
        first.ok_or_else(|| super::instances::not_found(instance))
    }

    pub fn elastic_ip(&self, interface: &str) -> Option<&String> {
        let address = self.addresses.values().find(|address| address.interface.as_deref() == Some(interface));
        address.map(|address| &address.public_ip)
    }

    pub fn set_groups(&mut self, interface: &str, groups: Vec<String>) -> ApiResult<()> {
        self.interfaces.get_mut(interface).ok_or_else(|| interface_not_found(interface))?.groups = groups;
        Ok(())
    }

    /// The call replaces the whole set, needs at least one group, and takes ids only (DOC).
    pub(super) fn replace_groups(&mut self, interface: &str, groups: Vec<String>) -> ApiResult<()> {
        if groups.is_empty() {
            return Err(ApiError::new("InvalidParameterCombination", "No attributes specified."));
        }
        match groups.iter().find(|group| !self.security_groups.contains_key(*group)) {
            Some(missing) => Err(group_not_found(missing)),
            None => self.set_groups(interface, groups),
        }
    }

    pub(super) fn group_set(&self, groups: &[String]) -> Value {
        let name = |id| self.security_groups.get(id).map(|group| &group.name);
        groups.iter().map(|id| json!({"groupId": id, "groupName": name(id)})).collect()
    }
}

fn interface_not_found(id: &str) -> ApiError {
    ApiError::new("InvalidNetworkInterfaceID.NotFound", format!("The networkInterface ID '{id}' does not exist"))
}

fn group_not_found(id: &str) -> ApiError {
    ApiError::new("InvalidGroup.NotFound", format!("The security group '{id}' does not exist"))
}

impl World {
    /// A subnet that no stack here made is a public one in the default VPC.
    pub fn subnet(&self, id: &str) -> Subnet {
        let default =
            || Subnet { vpc: "vpc-0de7a0170de7a0170".into(), zone: format!("{}a", self.scope.region), public: true };
        self.ec2.subnets.get(id).cloned().unwrap_or_else(default)
    }

    /// The ids of groups given by id or name. One that no stack here made comes into being; none means the default.
    pub fn resolve_groups(&mut self, mut groups: Vec<String>, subnet: &str) -> Vec<String> {
        if groups.is_empty() {
            groups.push("default".into());
        }
        let vpc = self.subnet(subnet).vpc;
        let resolve = |wanted: String| {
            if let Some((id, _)) =
                self.ec2.security_groups.iter().find(|(id, group)| **id == wanted || group.name == wanted)
            {
                return id.clone();
            }
            let id = if wanted.starts_with("sg-") { wanted.clone() } else { self.new_id("sg") };
            let group = SecurityGroup { description: wanted.clone(), name: wanted, vpc: vpc.clone() };
            self.ec2.security_groups.insert(id.clone(), group);
            id
        };
        groups.into_iter().map(resolve).collect()
    }

    pub fn create_interface(&mut self, subnet: &str, address: Option<&str>, groups: Vec<String>) -> ApiResult<String> {
        // DOC, the error InvalidIPAddress.InUse.
        let is_taken = |address: &&str| {
            self.ec2.interfaces.values().any(|other| other.subnet == subnet && other.private_ip == *address)
        };
        if let Some(address) = address.filter(is_taken) {
            return Err(ApiError::new("InvalidIPAddress.InUse", format!("Address {address} is in use.")));
        }
        let serial = self.next_serial();
        let private_ip =
            address.map_or_else(|| format!("10.0.{}.{}", serial / 240 % 256, serial % 240 + 10), String::from);
        let (id, groups) = (self.new_id("eni"), self.resolve_groups(groups, subnet));
        let interface = Interface { subnet: subnet.into(), private_ip, groups, attachment: None };
        self.ec2.interfaces.insert(id.clone(), interface);
        Ok(id)
    }

    /// From the range that RFC 2544 sets aside, so never a real host.
    pub fn new_public_ip(&mut self) -> String {
        let serial = self.next_serial();
        format!("198.18.{}.{}", serial / 250 % 256, serial % 250 + 1)
    }

    pub(super) fn describe_interface(&self, id: &str, interface: &Interface) -> Value {
        let subnet = self.subnet(&interface.subnet);
        let attachment = interface.attachment.as_ref().map(|attachment| {
            json!({
                "attachmentId": id.replace("eni", "eni-attach"),
                "instanceId": attachment.instance,
                "deviceIndex": attachment.index,
                "status": "attached",
                "deleteOnTermination": attachment.delete_on_termination,
            })
        });
        let primary_of = interface.attachment.as_ref().filter(|attachment| attachment.index == 0);
        let association = match self.ec2.elastic_ip(id) {
            Some(ip) => Some(json!({"publicIp": ip, "ipOwnerId": self.scope.account})),
            None => primary_of
                .and_then(|attachment| self.ec2.public_ip(&attachment.instance))
                .map(|ip| json!({"publicIp": ip, "ipOwnerId": "amazon"})),
        };
        json!({
            "networkInterfaceId": id,
            "subnetId": interface.subnet,
            "vpcId": subnet.vpc,
            "availabilityZone": subnet.zone,
            "ownerId": self.scope.account,
            "status": if attachment.is_some() { "in-use" } else { "available" },
            "privateIpAddress": interface.private_ip,
            "groupSet": self.ec2.group_set(&interface.groups),
            "attachment": attachment,
            "association": association,
        })
    }

    pub(super) fn describe_interfaces(&self, params: &Params) -> ApiResult {
        let filters = &[
            ("network-interface-id", "networkInterfaceId"),
            ("attachment.instance-id", "attachment/instanceId"),
            ("group-id", "groupSet/groupId"),
        ];
        let search =
            Search { ids: "NetworkInterfaceId", set: "networkInterfaceSet", not_found: interface_not_found, filters };
        search
            .reply(params, search.select(params, &self.ec2.interfaces, |id, found| self.describe_interface(id, found))?)
    }

    pub(super) fn modify_interface_attribute(&mut self, params: &Params) -> ApiResult {
        if params.mentions("Attachment") || params.mentions("Description") || params.mentions("SourceDestCheck") {
            return Err(invalid_value("The sandbox simulates only an interface's groups."));
        }
        self.ec2.replace_groups(params.require("NetworkInterfaceId")?, params.list("SecurityGroupId")).map(|()| done())
    }

    pub(super) fn describe_security_groups(&self, params: &Params) -> ApiResult {
        let filters = &[("group-id", "groupId"), ("group-name", "groupName"), ("vpc-id", "vpcId")];
        let search = Search { ids: "GroupId", set: "securityGroupInfo", not_found: group_not_found, filters };
        let found = search.select(params, &self.ec2.security_groups, |id, group| {
            json!({
                "groupId": id,
                "groupName": group.name,
                "groupDescription": group.description,
                "vpcId": group.vpc,
                "ownerId": self.scope.account,
            })
        })?;
        search.reply(params, found)
    }
}
