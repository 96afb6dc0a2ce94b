//! A seeded family of stacks, something that happens to it, and an edit.
//!
//! An edit is a line: `RESOURCE.PROPERTY = YAML`, `RESOURCE.PROPERTY -` to remove, `RESOURCE > NEW_ID` to rename, or
//! `$PARAMETER = VALUE` to pass. A path that starts with `/` is from the parent's root. `;` joins edits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::faults::random::Dice;
use crate::support::Sandbox;

/// Each is in the deployed templates of about a third of the cases.
const VARIANTS: [&str; 13] = [
    "Client.UserData = {'Fn::Base64': {'Fn::Sub': 'peer=${Web.PublicIp};'}}",
    "Client.UserData = {'Fn::Base64': {'Fn::Sub': 'peer=${Web.PrivateIp};'}}",
    "Client.UserData = {'Fn::Base64': {'Fn::Sub': 'peer=${Child.Outputs.Address};'}}",
    "Child.Parameters.Peer = {'Fn::GetAtt': [Web, PublicIp]}",
    "Child.Parameters.Peer = {'Fn::GetAtt': [Web, PrivateIp]}",
    "Web.Volumes = [{VolumeId: {Ref: Listed}, Device: /dev/sdg}]",
    "Web.PrivateIpAddress = 10.0.0.250",
    "Web.ImageId = '{{resolve:ssm:/images/web}}'",
    "Web.ImageId = ami-11111111",
    "Web.LaunchTemplate = {LaunchTemplateId: {Ref: Launch}, Version: {'Fn::GetAtt': [Launch, LatestVersionNumber]}}",
    "Client.DisableApiTermination = true",
    "Table.TableName = orders",
    "$Size = 25",
];

const MOSTLY_HARMLESS: [&str; 32] = [
    "Web.Tags = [{Key: team, Value: shop}]",
    "Web.Monitoring = true",
    "Web.MetadataOptions = {HttpTokens: required}",
    "Web.SecurityGroupIds = [{Ref: Group}, {Ref: Admin}]",
    "Web.BlockDeviceMappings.0.Ebs.DeleteOnTermination = false",
    "Web.BlockDeviceMappings.0.Ebs.VolumeSize = {'Fn::Sub': '${Size}'}",
    "Web.BlockDeviceMappings.0.Ebs.VolumeSize = {'Fn::If': [IsProd, 99, {Ref: Size}]}",
    "Web.ImageId = ami-11111111",
    "Web.KeyName = {Ref: 'AWS::NoValue'}",
    "Client.NetworkInterfaces.0.GroupSet = [{'Fn::GetAtt': [Admin, GroupId]}]",
    "Client.SourceDestCheck = false",
    "Node.Tags = [{Key: team, Value: data}]",
    "Node.BlockDeviceMappings.0.Ebs.VolumeSize = 30",
    "Disk.Size = 80",
    "Disk.VolumeType = gp3",
    "Listed.Tags = [{Key: backup, Value: daily}]",
    "Store.Size = 45",
    "Db.MultiAZ = true",
    "Table.BillingMode = PAY_PER_REQUEST",
    "Files.VersioningConfiguration = {Status: Enabled}",
    "Queue.DelaySeconds = 5",
    "Logs.RetentionInDays = 30",
    "Topic.TopicName = pages",
    "Topic -",
    "Alarm.AlarmName = cpu",
    "Alarm > Warning",
    "Group.GroupDescription = edge",
    "/Resources.Extra = {Type: 'AWS::SQS::Queue'}",
    "/Resources.Disk.DeletionPolicy = Retain",
    "/Mappings.Types.prod.Web = m5.xlarge",
    "/Resources.Second = {Type: 'AWS::EC2::VolumeAttachment', Properties: {InstanceId: {Ref: Web}, VolumeId: {Ref: Fresh}, Device: /dev/sdh}}; \
     /Resources.Fresh = {Type: 'AWS::EC2::Volume', Properties: {AvailabilityZone: us-east-1a, Size: 5}}",
    "Launch.LaunchTemplateData.KeyName = dev",
];

const MOSTLY_HARMFUL: [&str; 44] = [
    "$Size = 40",
    "$ChildSize = 60",
    "$ChildSize = 20",
    "$Hidden = 16",
    "$Env = prod",
    "$Env = qa",
    "Web.InstanceType = t3.large",
    "Web.InstanceType = t4g.micro",
    "Web.UserData = aGk=",
    "Web.KeyName = other",
    "Web.ImageId = {Ref: Ami}",
    "Web.Ipv6Addresses = []",
    "Web.Volumes -",
    "Web.BlockDeviceMappings.0.Ebs.VolumeType = gp2",
    "Web.BlockDeviceMappings.1 = {DeviceName: /dev/sdb, Ebs: {VolumeSize: 5}}",
    "Web > Frontend",
    "Client.BlockDeviceMappings.0.Ebs.VolumeType = gp3",
    "Client.NetworkInterfaces.0.GroupSet = [{Ref: Admin}, {Ref: Group}]",
    "Client.EbsOptimized = true",
    "Client -; Link -",
    "Subnet.CidrBlock = 10.0.1.0/24",
    "Admin.GroupDescription = root",
    "Disk.Size = 40",
    "Disk.SnapshotId = snap-0aaaaaaaaaaaaaaa2",
    "Disk.Encrypted = true",
    "Disk > Data",
    "Link -",
    "Link.Device = /dev/sdk",
    "Link > Joint",
    "Db.DBName = store",
    "Db -",
    "Table.KeySchema.0.AttributeName = key",
    "Files.BucketName = uploads-7",
    "Files > Uploads",
    "Queue.FifoQueue = true",
    "/Resources.Db.Condition = IsProd",
    "Node.ImageId = ami-0c41e",
    "Node.InstanceType = c5.xlarge",
    "Store -",
    "Logs.LogGroupName = audit",
    "Share.Encrypted = true",
    "Child.Parameters.DiskSize -",
    "Child.Parameters.Peer = fixed",
    "Child -; Client.UserData -",
];

pub struct Case {
    parent: Value,
    child: Value,
    parameters: BTreeMap<String, String>,
    /// Whether `check` reads the child's template from a file, as it is before `aws cloudformation package`.
    has_local_child: bool,
    pub story: Vec<String>,
}

impl Case {
    /// Deploys the old templates, and saves the new ones.
    pub fn new(sandbox: &Sandbox, seed: u64) -> Self {
        let dice = &mut Dice(seed);
        let [parent, child] = [include_str!("parent.yaml"), include_str!("child.yaml")].map(yaml);
        let mut case =
            Self { parent, child, parameters: BTreeMap::new(), has_local_child: dice.below(2) == 0, story: Vec::new() };
        sandbox.control("reset", json!({}));
        sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-11111111"}));
        VARIANTS.iter().filter(|_| dice.below(3) == 0).for_each(|line| case.edit(line));
        case.deploy_from(sandbox, "old").unwrap_or_else(|reason| panic!("seed {seed}: {reason}"));
        case.story.push(format!("deployed, and then: {}", happen(sandbox, dice)));

        for _ in 0..=dice.below(3) {
            case.edit(dice.pick::<&str>(&MOSTLY_HARMLESS));
        }
        for _ in 0..[0, 0, 1, 1, 2][dice.below(5)] {
            case.edit(dice.pick::<&str>(&MOSTLY_HARMFUL));
        }
        // A change that always counts, so that what has moved is deployed.
        case.edit("/Resources.Handle = {Type: 'AWS::CloudFormation::WaitConditionHandle'}");
        let url = sandbox.upload("new", &case.child.to_string());
        let parent = case.parent_with(if case.has_local_child { "child.json" } else { &url });
        std::fs::write(sandbox.home().join("parent.json"), parent).unwrap();
        std::fs::write(sandbox.home().join("child.json"), case.child.to_string()).unwrap();
        case
    }

    pub fn flags(&self) -> Vec<String> {
        let values =
            self.parameters.iter().flat_map(|(name, value)| ["--parameter".to_owned(), format!("{name}={value}")]);
        ["--template".to_owned(), "parent.json".to_owned()].into_iter().chain(values).collect()
    }

    /// The flags for `deploy`, which takes the parent as it is after packaging.
    pub fn packaged(&self, sandbox: &Sandbox) -> Vec<String> {
        let parent = self.parent_with(&sandbox.upload("new", &self.child.to_string()));
        std::fs::write(sandbox.home().join("packaged.json"), parent).unwrap();
        let values = self.parameters.iter().map(|(name, value)| format!("{name}={value}"));
        ["--template-file", "packaged.json", "--parameter-overrides"]
            .map(String::from)
            .into_iter()
            .chain(values)
            .collect()
    }

    pub fn templates(&self) -> [&Value; 2] {
        [&self.parent, &self.child]
    }

    pub fn deploy(&self, sandbox: &Sandbox) -> Result<(), String> {
        self.deploy_from(sandbox, "new")
    }

    pub fn is_in_child(&self, logical_id: &str) -> bool {
        yaml(include_str!("child.yaml"))["Resources"].get(logical_id).is_some()
    }

    fn deploy_from(&self, sandbox: &Sandbox, key: &str) -> Result<(), String> {
        let parent = self.parent_with(&sandbox.upload(key, &self.child.to_string()));
        let parameters = Vec::from_iter(self.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
        sandbox.try_deploy("web", &parent, &parameters, &[])
    }

    fn parent_with(&self, location: &str) -> String {
        let mut parent = self.parent.clone();
        if let Some(properties) = parent.pointer_mut("/Resources/Child/Properties") {
            properties["TemplateURL"] = location.into();
        }
        parent.to_string()
    }

    /// An edit that would leave a reference dangling, or whose resource is gone, is left out.
    fn edit(&mut self, line: &str) {
        let unedited = (self.parent.clone(), self.child.clone());
        if line.split("; ").all(|edit| self.apply(edit).is_some()) && !self.has_dangling_reference() {
            self.story.push(line.to_owned());
        } else {
            (self.parent, self.child) = unedited;
        }
    }

    fn apply(&mut self, edit: &str) -> Option<()> {
        let (target, rest) = edit.split_once(' ')?;
        let (verb, argument) = rest.split_at(1);
        if let Some(name) = target.strip_prefix('$') {
            self.parameters.insert(name.to_owned(), argument.trim().to_owned());
            return Some(());
        }
        let mut keys = Vec::from_iter(target.trim_start_matches('/').split('.'));
        let root = if self.is_in_child(keys[0]) { &mut self.child } else { &mut self.parent };
        if verb == ">" {
            root["Resources"].get(target)?;
            let spellings = [format!("\"{target}\""), format!("${{{target}.")];
            let rename = |text: String, old: &String| text.replace(old, &old.replace(target, argument.trim()));
            *root = serde_json::from_str(&spellings.iter().fold(root.to_string(), rename)).unwrap();
            return Some(());
        }
        if !target.starts_with('/') {
            keys.splice(1..1, (keys.len() > 1).then_some("Properties"));
            keys.insert(0, "Resources");
        }
        let last = keys.pop()?;
        match (root.pointer_mut(&format!("/{}", keys.join("/")))?, verb) {
            (Value::Array(items), _) => items.splice(last.parse::<usize>().ok()?.., [yaml(argument)]).for_each(drop),
            (holder, "-") => drop(holder.as_object_mut()?.shift_remove(last)),
            (holder, _) => holder[last] = yaml(argument),
        }
        Some(())
    }

    fn has_dangling_reference(&self) -> bool {
        let text = self.parent["Resources"].to_string();
        let is_used = |id: &str| {
            [format!("\"Ref\":\"{id}\""), format!("[\"{id}\","), format!("${{{id}.")].iter().any(|it| text.contains(it))
        };
        ["Web", "Client", "Disk", "Child"].iter().any(|id| self.parent["Resources"].get(id).is_none() && is_used(id))
    }
}

/// What people and AWS do between two deployments.
fn happen(sandbox: &Sandbox, dice: &mut Dice) -> &'static str {
    let id = |resource: &str| sandbox.physical_id("web", resource);
    match dice.below(12) {
        0 => {
            sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-22222222"}));
            "the AMI moves"
        }
        1 => {
            sandbox.stop_and_start(&id("Web"));
            "Web is stopped and started"
        }
        2 => {
            sandbox.ec2("ModifyVolume", &[("VolumeId", &id("Disk")), ("Size", "100")]).ok();
            sandbox.settle();
            "Disk is grown by hand"
        }
        3 if dice.below(2) == 0 => {
            let (stack, template) = (id("Child"), [("UsePreviousTemplate", "true")]);
            let values =
                [("Parameters.member.1.ParameterKey", "DiskSize"), ("Parameters.member.1.ParameterValue", "35")];
            sandbox.cfn("UpdateStack", &[&[("StackName", stack.as_str())], &template[..], &values].concat()).ok();
            sandbox.settle();
            "the child is deployed by itself, with a larger disk"
        }
        _ => "nothing",
    }
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}
