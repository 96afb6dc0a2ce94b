Parameters:
  Size:
    Type: Number
    Default: 20
  Env:
    Type: String
    Default: dev
  Password:
    Type: String
    NoEcho: true
    Default: hunter2
Mappings:
  Images:
    us-east-1: {Id: ami-11111111}
    eu-west-1: {Id: ami-22222222}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
  IsWanted: !Not [!Equals [!Ref Env, none]]
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16
  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.1.0/24
  Front:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: front
      VpcId: !Ref Vpc
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: admin
      VpcId: !Ref Vpc
  Spare:
    Type: AWS::EC2::NetworkInterface
    Properties:
      SubnetId: !Ref Subnet
      GroupSet: [!Ref Admin]
  Data:
    Type: AWS::EC2::Volume
    Properties:
      AvailabilityZone: us-east-1a
      Size: 50
  Web:
    Type: AWS::EC2::Instance
    Condition: IsWanted
    Properties:
      ImageId: !FindInMap [Images, !Ref "AWS::Region", Id]
      InstanceType: t3.micro
      UserData:
        Fn::Base64: !Sub "echo ${AWS::StackName} ${Password}"
      NetworkInterfaces:
        - DeviceIndex: 0
          SubnetId: !Ref Subnet
          GroupSet: [!Ref Front]
      BlockDeviceMappings:
        - !If [IsProd, {DeviceName: /dev/sdp, Ebs: {VolumeSize: 500}}, !Ref "AWS::NoValue"]
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: !Ref Size
            VolumeType: gp3
            DeleteOnTermination: true
