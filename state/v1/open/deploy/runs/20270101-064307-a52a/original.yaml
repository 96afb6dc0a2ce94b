# The web server.
Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 10}
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: web, VpcId: vpc-0123456789abcdef0}
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: admin, VpcId: vpc-0123456789abcdef0}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {CidrBlock: 10.0.0.0/24, VpcId: vpc-0123456789abcdef0}
  Server:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0123456789abcdef0
      InstanceType: t3.micro
      NetworkInterfaces:
        - DeviceIndex: 0
          SubnetId: !Ref Subnet
          GroupSet: [!Ref Web]
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: !Ref Size
            VolumeType: gp2
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: !GetAtt Server.PrivateIp
Outputs:
  Id:
    Value: !Ref Server
