Parameters:
  DiskSize: {Type: Number, Default: 15}
  Peer: {Type: String, Default: none}
Resources:
  Node:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0c41d
      InstanceType: c5.large
      UserData: {"Fn::Base64": {"Fn::Sub": "peer=${Peer};"}}
      BlockDeviceMappings: [{DeviceName: /dev/xvda, Ebs: {VolumeSize: {Ref: DiskSize}}}]
  Store: {Type: "AWS::EC2::Volume", Properties: {AvailabilityZone: us-east-1a, Size: {Ref: DiskSize}}}
  Logs: {Type: "AWS::Logs::LogGroup", Properties: {RetentionInDays: 7}}
  Share: {Type: "AWS::EFS::FileSystem", Properties: {Encrypted: false}}
Outputs:
  Address: {Value: {"Fn::GetAtt": [Node, PrivateIp]}}
