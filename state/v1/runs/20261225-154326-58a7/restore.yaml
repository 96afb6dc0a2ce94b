AWSTemplateFormatVersion: "2010-09-09"
Description: The orders database, on one instance with a fixed address

Parameters:
  # Follows Amazon's newest image, which has moved since this stack was deployed.
  LatestAmiId:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
  RootVolumeSize:
    Type: Number
    Description: Size of the root volume in GiB
    Default: 40
    MinValue: 8

Resources:
  DatabaseAccess:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: PostgreSQL from inside the VPC
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, CidrIp: 10.0.0.0/16 }

  Database:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-08d33991cada8aac1
      InstanceType: m7i.large
      SecurityGroupIds:
        - !GetAtt DatabaseAccess.GroupId
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: !Ref RootVolumeSize # the system and the logs
            VolumeType: gp3
            Encrypted: true
            Iops: 4000
      Tags:
        - Key: Name
          Value: orders-db-primary

  # The tables live on a volume of their own.
  DataVolume:
    Type: AWS::EC2::Volume
    DeletionPolicy: Snapshot
    UpdateReplacePolicy: Snapshot
    Properties:
      AvailabilityZone: !GetAtt Database.AvailabilityZone
      Size: 200
      VolumeType: gp3
      Encrypted: true

  DataAttachment:
    Type: AWS::EC2::VolumeAttachment
    Properties:
      Device: /dev/sdf
      InstanceId: !Ref Database
      VolumeId: !Ref DataVolume

  Address:
    Type: AWS::EC2::EIP
    Properties:
      Domain: vpc
      InstanceId: !Ref Database

Outputs:
  InstanceId:
    Value: !Ref Database
  Endpoint:
    Description: Where applications connect
    Value: !Sub ${Database.PrivateIp}:5432
    Export:
      Name: !Sub ${AWS::StackName}-endpoint
