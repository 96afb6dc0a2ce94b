Parameters:
  Ami: {Type: "AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>", Default: /images/web}
  Env: {Type: String, Default: dev}
  Size: {Type: Number, Default: 8}
  Password: {Type: String, NoEcho: true, Default: first}
Mappings:
  Stages: {dev: {Disk: 8}, prod: {Disk: 30}}
Conditions:
  IsProd: !Equals [!Ref Env, prod]
Resources:
  Http: {Type: AWS::EC2::SecurityGroup, Properties: {GroupDescription: http}}
  Web:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: !Ref Ami
      InstanceType: t3.micro
      KeyName: ops
      SecurityGroupIds: [!GetAtt Http.GroupId]
      Tags: [{Key: Team, Value: shop}]
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: 8 # the system
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: alerts}}
  Orders: {Type: AWS::RDS::DBInstance, Properties: {DBName: shop, MasterUserPassword: !Ref Password}}
Outputs:
  Address:
    Value: !GetAtt Web.PrivateIp
