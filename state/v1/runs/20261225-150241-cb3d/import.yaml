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
    Default: 20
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
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain

  # The tables live on a volume of their own.
  DataVolume:
    Type: AWS::EC2::Volume
    DeletionPolicy: Snapshot
    UpdateReplacePolicy: Snapshot
    Properties:
      AvailabilityZone: us-east-1a
      Size: 200
      VolumeType: gp3
      Encrypted: true

  DataAttachment:
    Type: AWS::EC2::VolumeAttachment
    Properties:
      Device: /dev/sdf
      InstanceId: i-04b227777d4dd1fc6
      VolumeId: !Ref DataVolume

  Address:
    Type: AWS::EC2::EIP
    Properties:
      Domain: vpc
      InstanceId: i-04b227777d4dd1fc6
  CfnInplaceMarker:
    Type: AWS::CloudFormation::WaitConditionHandle
    Metadata:
      Note: cfn-inplace is changing this stack. Do not deploy until this resource is gone.
      CfnInplaceRun: "20261225-150241-cb3d"
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNq1V1tv2zYU/iustkcr0V223rK1K4KtQ9EUHbA2ECiKsolIpEZRcd3A/33nUBfLSVoMW+e+KDz3w/N9h31w2ppKJ3tw9krfVbXaO5mjeSe+cGfldIayOxRK2nAQKF1y3bllATJRwgHVMqP7LmO16stK6YYaoWTWdy6nnXH9zA/CKE7S9cbzg8y6u5ydXJZeVcWbNHILL+ZumlLmbpi/cX26idaVX0RhGkEkypjqpYFwS28g0HwL0eB8jgeHLdVGmOEcUoMTRltaiBoOeedkH29Xzo52uVY1lFTRuuNHqJTre8gKxA9OrbaC0Tq3Fb6khha0w24ICQVIxgeBcL2oCIIUfmVUln7FEtTp8r2QpYLAg+8VJMd1XoKbvDgYzMCzSUJHjY344PxG4dxcNeIaHV9C1peYj2D8kjbCpQ39oqRbC9l/dmure0nrwAtCF8V3XEteuyWvaF8b9/M6yRNs2zulzAdV9w2/wdvMnMBzjkeonu2o3PL/XitlY5vvbRQ4GT4GG/h2vYAlQRSEASvLIPDTFHRKjoVhnfB1+fm+pEPbNKTrZEb30LJKqwYbg2OYb0XhZIE3ezeHFs23bYiGqoVCQs8Dudlp1W93bQ9+/CCGWzXq3Ev0TS/RV7wAHFSvMWfZ1zV2UHMm0PwBvmqYPA4Ffzy179ZW8IVL2+LJeO4pBPxa26kxWhS9GWNBtrTu+VdvoFH3GHoc4n8dyrm6p6IeMHL4U0l7lWPgGVr0O8Z7q8U9zPF1uwjkexf4z4+/FafrmnzGDiiOvLQE0Mq544fvCKMpP9Tx1mUYbjY+oyVdU8r8U644uDgaey3MiK0BZ4sukOXI81KYQU+1WBk3lrzMDkfp3ThySF+LHr7VquXa8tjK+alW7O6lRdMb2rZCbuEUBvhVgdIF8m/nIiIPu/m/xLtGCC0jeR62Q8gcFswSO0vq+zhvlkdkNVEActYAYyfCL+BSNPveDcJ7EyWXoDIsiHEKEOHPdOvtqYTV08xfjrZnbbejQaXBURmQLeAPjRmelpDmlO0GVsExMtwu5quyBAbCsp3rEWYw5rdD3VcGduqu4bgen5MPmaHsCcZvF51D24ZureERy2+5hH7YAZ0TeBLxLAS4kwApS4Xw3Uu8WVrgkn04Diu3PMCZYLnmFddc4u3NS1JOjInKgCm4ilz1BmjY7mw4bFUt2GFqH5AJkkzTKm1mL6rFjWR36kjzldDdST4eKlkf5rNO0rbbnXbPngqTw1MmPwlGTSuBh4iocwzUwHWXs3Cr1R6i1bw7QBOaydvEhuOKHJMvenYHEzVgAtLeS3gi0HJYjNg9qQYSWTIbYarhHUFgkJubN4TKkkBXiSUg0gnoJzE7TmqgawI3WKsD3tKKdIoIQ2AyDtYaukyoIc/y2QX5RdXwCITuow3dUiHJXvU1RLdsRpQmmltIk/0O3CAiQfVigcMTzWXkPSSEXSFDWwijkhScYLfkhWNBoaVF5nDJSoutkNCwUsATBd98MV2ntKxC3w+TIglZlWwivilZHHvF2mNeFfEySasqTIP1es2CgsVRWjHmpT7jSYFP1b96cAWDkTdU30Ekx3JKvtjdSNYcoehsyopFnEWb9ToMkwgBvevlnWWdNPBXsR+vHGAMJNLJhgU88IvKi+PC59E6fmITrgebWxt3qhHHdHKRpBAr9dIioixKquSxC6AtQqYGZ58kgd97eMJk5OqPmyx79XOQZRP6B+mJCkd1QkaIZ+TFO16RxWjNCqOHwXOTioua6i2fxDec9cBLh9fwQmqvy5NjQlzy4jU3wA1zklcM8N1djLqT5jOcfOZlEP0O1JGdxuikQAiQd7b8m5AT+Y6FnTMy+cGiYpw/BI0Fidp2z7kZKodX4bnwlWT60AK5ZQRxPQnf00fp/8oPGcHsl+YfcAtkZP5/j9tqAZN4+CQBAB/9JF2FMV4v/h6zdPakrxePVUY3cbzCMTu/yPmyJ+tR2QtWYfJPtYNoFfqD7ljKM0pxsgrDc6WbviA/Psx5z4++YxZHYYBmt8fj36Qcu6Q=

Outputs:
  InstanceId:
    Value: i-04b227777d4dd1fc6
  Endpoint:
    Description: Where applications connect
    Value: !Sub "10.0.0.15:5432"
    Export:
      Name: !Sub ${AWS::StackName}-endpoint
