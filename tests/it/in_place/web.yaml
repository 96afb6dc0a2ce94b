Parameters:
  Size:
    Type: Number
    Default: 8
    MaxValue: 10
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/16}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}
  Http:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: http, VpcId: !Ref Vpc}
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: admin, VpcId: !Ref Vpc}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0123456789abcdef0
      InstanceType: t3.micro
      PropagateTagsToVolumeOnCreation: true
      Tags: [{Key: Team, Value: shop}]
      NetworkInterfaces:
        - DeviceIndex: 0
          SubnetId: !Ref Subnet
          GroupSet:
            - !Ref Http
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: !Ref Size
Outputs:
  Address:
    Value: !GetAtt Web.PrivateIp
