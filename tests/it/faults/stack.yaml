Description: A database with two mapped disks and a separate one

Parameters:
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/images/latest
  Password:
    Type: String
    NoEcho: true
  Owner:
    Type: String
    Default: orders

Resources:
  Access:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: PostgreSQL
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH

  Database:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: !Ref Image
      InstanceType: m7i.large
      UserData:
        Fn::Base64: !Sub "set-password ${Password}"
      NetworkInterfaces:
        - DeviceIndex: 0
          GroupSet:
            - !Ref Access
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: 20 # the system
            VolumeType: gp3
        - DeviceName: /dev/sdb
          Ebs:
            VolumeSize: 50
            VolumeType: gp3

  Archive:
    Type: AWS::EC2::Volume
    Properties:
      AvailabilityZone: !GetAtt Database.AvailabilityZone
      Size: 200
      VolumeType: gp3
  ArchiveAttachment:
    Type: AWS::EC2::VolumeAttachment
    Properties:
      Device: /dev/sdf
      InstanceId: !Ref Database
      VolumeId: !Ref Archive

  Alerts:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: !Ref Owner

Outputs:
  Endpoint:
    Value: !Sub ${Database.PrivateIp}:5432
    Export:
      Name: orders-endpoint
