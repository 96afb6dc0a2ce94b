Parameters:
  Size: {Type: Number, Default: 20}
  ChildSize: {Type: Number, Default: 30}
  Env: {Type: String, Default: dev}
  Ami: {Type: "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", Default: /images/web}
  Hidden: {Type: Number, NoEcho: true, Default: 12}
Mappings:
  Types: {dev: {Web: t3.micro}, prod: {Web: m5.large}, qa: {Web: t3.micro}}
Conditions:
  IsProd: {"Fn::Equals": [{Ref: Env}, prod]}
  IsDev: {"Fn::Equals": [{Ref: Env}, dev]}
Resources:
  Subnet: {Type: "AWS::EC2::Subnet", Properties: {CidrBlock: 10.0.0.0/24, MapPublicIpOnLaunch: true}}
  Group: {Type: "AWS::EC2::SecurityGroup", Properties: {GroupDescription: web, VpcId: vpc-1}}
  Admin: {Type: "AWS::EC2::SecurityGroup", Properties: {GroupDescription: admin, VpcId: vpc-1}}
  Launch: {Type: "AWS::EC2::LaunchTemplate", Properties: {LaunchTemplateData: {KeyName: ops}}}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: {Ref: Ami}
      InstanceType: {"Fn::FindInMap": [Types, {Ref: Env}, Web]}
      SubnetId: {Ref: Subnet}
      SecurityGroupIds: [{Ref: Group}]
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: {Ref: Size}}}]
  Client:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0c11e47
      InstanceType: t3.small
      NetworkInterfaces: [{DeviceIndex: 0, SubnetId: {Ref: Subnet}, GroupSet: [{Ref: Admin}]}]
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: {Ref: Hidden}, VolumeType: gp2}}]
  Disk: {Type: "AWS::EC2::Volume", Properties: {AvailabilityZone: us-east-1a, Size: 50}}
  Link: {Type: "AWS::EC2::VolumeAttachment", Properties: {InstanceId: {Ref: Client}, VolumeId: {Ref: Disk}, Device: /dev/sdf}}
  Listed: {Type: "AWS::EC2::Volume", Properties: {AvailabilityZone: us-east-1a, Size: 10}}
  Db: {Type: "AWS::RDS::DBInstance", Properties: {DBName: shop, MultiAZ: false}}
  Table: {Type: "AWS::DynamoDB::Table", Properties: {KeySchema: [{AttributeName: id, KeyType: HASH}]}}
  Files: {Type: "AWS::S3::Bucket", Properties: {}}
  Queue: {Type: "AWS::SQS::Queue", Condition: IsDev, Properties: {DelaySeconds: 1}}
  Topic: {Type: "AWS::SNS::Topic", Properties: {DisplayName: alerts}}
  Alarm: {Type: "AWS::CloudWatch::Alarm", Properties: {Threshold: 1, Dimensions: [{Name: InstanceId, Value: {Ref: Web}}]}}
  Child: {Type: "AWS::CloudFormation::Stack", Properties: {Parameters: {DiskSize: {Ref: ChildSize}}}}
