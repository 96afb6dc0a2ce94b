//! Pieces of templates. See [`super::scene::before`] for the `<<8|16>>` marks.

pub const AMI: &str = "ami-0123456789abcdef0";
pub const AMI_PARAMETER: &str = "/app/ami";

/// An instance alone in its stack. More of its `Ebs` block, mappings or properties, or more resources, may follow.
pub const SERVER: &str = "\
Resources:
  Server:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0123456789abcdef0
      InstanceType: t3.micro
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: <<8|16>>
";

pub const ATTACHMENT: &str = "  Data:
    Type: AWS::EC2::Volume
    Properties:
      AvailabilityZone: !GetAtt Server.AvailabilityZone
      Size: 10
  Attachment:
    Type: AWS::EC2::VolumeAttachment
    Properties: {Device: /dev/sdf, InstanceId: !Ref Server, VolumeId: !Ref Data}
";

pub const HOW_TO: &str = include_str!("how_to.yaml");

/// [`SERVER`] with another expression for its size.
pub fn sized(size: &str) -> String {
    SERVER.replace("<<8|16>>", size)
}

/// [`SERVER`] with its size from the parameter `Size`, whose declaration this is.
pub fn by_parameter(declaration: &str) -> String {
    format!("Parameters:\n  Size: {declaration}\n{}", sized("!Ref Size"))
}

/// [`SERVER`] with its AMI from SSM, where `image` is the expression.
pub fn by_ssm(image: &str) -> String {
    let kind = "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>";
    format!("Parameters:\n  Ami:\n    Type: {kind}\n    Default: {AMI_PARAMETER}\n{}", SERVER.replace(AMI, image))
}

/// A second instance, to follow [`SERVER`].
pub fn worker(size: &str) -> String {
    sized(size).replace("Resources:\n  Server", "  Worker")
}

/// A resource that holds a value, to follow [`SERVER`].
pub fn holder(name: &str, value: &str) -> String {
    format!("  {name}:\n    Type: AWS::SSM::Parameter\n    Properties:\n      Type: String\n      Value: {value}\n")
}
