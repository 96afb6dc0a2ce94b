//! The sandbox is the judge of every other test, so these show that it is as harsh as AWS.

mod change_sets;
mod ec2;
mod faults;
mod harshness;
mod imports;
mod judge;
mod moving_values;
mod policies;
mod recorded;
mod services;
mod stacks;

use serde_json::Value;

use crate::support::{Answer, Sandbox};

const AMI: &str = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";
const HANDLE: &str = "  Handle:\n    Type: AWS::CloudFormation::WaitConditionHandle\n";
const ATTACHMENT: &str = "  Data:
    Type: AWS::EC2::Volume
    Properties: {AvailabilityZone: us-east-1a, Size: 10}
  Attachment:
    Type: AWS::EC2::VolumeAttachment
    Properties: {Device: /dev/sdf, InstanceId: !Ref Server, VolumeId: !Ref Data}
";

/// A template of a handle and, last, the instance `Server`. More of its properties, or more resources, may follow.
fn server(size: u32) -> String {
    format!(
        "{}  Server:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: !Ref Ami
      InstanceType: t3.micro
      BlockDeviceMappings: [{{DeviceName: /dev/xvda, Ebs: {{VolumeSize: {size}}}}}]
",
        without_server()
    )
}

fn without_server() -> String {
    format!(
        "Parameters:\n  Ami: {{Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: {AMI}}}\n\
         Resources:\n{HANDLE}"
    )
}

fn retained(template: &str) -> String {
    template.replace("AWS::EC2::Instance\n", "AWS::EC2::Instance\n    DeletionPolicy: Retain\n")
}

/// A sandbox with this template as the stack `web`, and the id of its `Server`.
fn deployed(template: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", template, &[]);
    let id = sandbox.physical_id("web", "Server");
    (sandbox, id)
}

impl Sandbox {
    fn update(&self, template: &str) -> Result<(), String> {
        self.try_deploy("web", template, &[], &[])
    }

    /// Creates a change set on `web`, and describes it once it is ready. The error is the call's.
    fn preview(&self, template: &str, more: &[(&str, &str)]) -> Result<Answer, String> {
        let name = format!("set-{}", self.calls().len());
        let created =
            self.submit("CreateChangeSet", "web", template, &[], &[more, &[("ChangeSetName", &name)]].concat());
        if created.status != 200 {
            return Err(created.error());
        }
        self.settle();
        Ok(self.cfn("DescribeChangeSet", &[("ChangeSetName", &created.get("Id"))]).ok())
    }

    fn preview_import(&self, template: &str, name: &str, id: &str) -> Result<Answer, String> {
        let arguments = [
            ("ChangeSetType", "IMPORT"),
            ("ResourcesToImport.member.1.ResourceType", "AWS::EC2::Instance"),
            ("ResourcesToImport.member.1.LogicalResourceId", name),
            ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.key", "InstanceId"),
            ("ResourcesToImport.member.1.ResourceIdentifier.entry.1.value", id),
        ];
        self.preview(template, &arguments)
    }

    /// Executes a change set, and gives the stack as that leaves it.
    fn execute(&self, change_set: &Answer) -> Value {
        self.cfn("ExecuteChangeSet", &[("ChangeSetName", &change_set.get("ChangeSetId"))]).ok();
        self.settle();
        self.stack("web")
    }
}
