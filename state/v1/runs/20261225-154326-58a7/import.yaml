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
      CfnInplaceRun: "20261225-154326-58a7"
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNq1V1tv2zYU/iustkcr0dWS9ZatXRFsHYqm6IC1gUCRlE1EIjWKiusG/u87RzfLSVoMW+e+KDz3w/N9h31wmooqJ3tw9trclZXeO5ljRCu/CGfltJayOxQqWgsQaMOFaV1egExyOKBGZXTfZqzSHS+1qamVWmVd6wraWtfP/CCM4nWSbjw/yHp3l7OTS+6VZbxJIrfwYuEmCWXuhvkb16ebKC39IgqTCCJRxnSnLIRbegOBEVuIBudzPDhsqLHSDueQGpww2tBCVnAoWif7eLtydrTNja6gpJJWrThCpcLcQ1YgfnAqvZWMVnlf4UtqaUFb7IZUUIBiYhBI14uKIEjgxyPO/ZKtUafN91JxDYEH3ytITpicg5u8OFjMwOuThI7aPuKD8xuFc3tVy2t0fAlZX2I+kolLWkuX1vSLVm4lVffZrXrdS1oFXhC6KL4TRonK5aKkXWXdz+k6X2Pb3mltP+iqq8UN3mbmBJ5zPEL1bEfVVvz3Wikb23zfR4GT4WOwgW/XC9g6iIIwYJwHgZ8koMMFFoZ1wtfl53tOh7YZSNfJrOmgZaXRNTYGxzDfysLJAm/2bg8Nmm+bEA11A4WEngdyuzO62+6aDvz4QQy3avW5l+ibXqKveAE46M5gzqqrKuygEUyi+QN8VTB5Agr+eGrfbV/BF6H6Fk/Gc08h4NfaTq01sujsGAuypVUnvnoDtb7H0OMQ/+tQztU9ldWAkcOfWvVXOQaeoUW/Y7y3Rt7DHF83i0C+d4H//Phbcdq2zmfsgOLIS0sArZw7cfiOMJryQx0v5WG42fiMcppSyvxTrji4OBp7I+2IrQFniy6Q5cgLLu2gpxusTNievOwOR+ndOHJIX4sevjW6EabnsZXzU6XZ3cseTW9o00i1hVMY4FcFShfIv52LiDzs5v8S7xohtIzkedgOqXJYMEvsLKnv47xZHpHVRAHIWQOMnQi/gEvR7Hs3CO9NcqFAZVgQ4xQgwp/p1ttTCaunmb8cbc/a3o8GVRZHZUC2hD8MZnhaQkZQthtYBcfIin4xX3EODIRlO9cjzGDMb4e6ryzs1F0tcD0+Jx8yQ9kTjN8uOoe2Nd32hkcsvxEK+tEP6JzAk4hnIcCdAkj1VAjfncKbpQUu2YfjsHL5Ac4ky40ohREKb29akoAiaH6uOwvE229psGl0JdlhahjQB9JK3WhjZzvd4A7qt+hI7KU07Uk+HmpVHeazVtGm3Z22zZ5Km8PjJT8JRs1eAk8PWeUYqIYL5rNwa/QeolWiPUDZ9eRt4r9xKY7JFx27gxkaUABp7xU8CigfViH2S+mBNpZcRpiuRUsQCuTm5g2hihPoI+kph7QSOkjsTpAKCJrAnVX6gPeyIq0m0hKYhUNvDZuIUEueZbAL8ouu4NkH3UcbuqVSkb3uKoje8xfRhhjRg5jsd+AGMQiqFwvknYgtI+8hIewKGdpCGFWkEAS7pS6cHgZG9VgcLlkbuZUKGsYlPErwlRfTNKG8DH0/XBfrkJXrTSQ2nMWxV6Qe88pI8HVSlmESpGnKgoLFUVIy5iU+E+sCH6d/deAKBiOvqbmDSE7PIvliWyM9CwSfk7Cy4KlIIkGDNIiRm3eduut5Jgn8VezHKwc4AqlzsomDlHpJuQk4Zzyg8RObMB1sbvu4U404ppMLlnIvoRu6CahIfW/92AUQFSFTg7NPisDvPTxaMnL1x02Wvfo5yLIJ74P0RH6jOiEjqDPy4p0oyWK0ZoXRw+C5TuRFRc1WTOIbwTpgosNreBM11/zkmBCXvHgtLLDBnOQVA0S3F6PupPkMC595GUS/A1lkpzE6KRACdJ0t/ybkRLdjYeccTH7oUTHOH4KmB4nets+5GSqHd+C58JVi5tAAnWUEcT0J39NH6f8qDhnB7JfmH5D3MzL/T8dtjIRJPHxSAICP/jpZhTFeL/4e83L2pK8Xj1VGN3G8wjE7v8j5sifrUdkLVuH6n2oH0Sr0B92xlGeU4vUqDM+VbrqC/Pgw5z0/845ZHIUBmt0ej38D/du3Ow==

Outputs:
  InstanceId:
    Value: i-04b227777d4dd1fc6
  Endpoint:
    Description: Where applications connect
    Value: !Sub "10.0.0.15:5432"
    Export:
      Name: !Sub ${AWS::StackName}-endpoint
