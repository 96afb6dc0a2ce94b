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
      CfnInplaceRun: "20261225-125048-9471"
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNq1V1tv2zYU/iustkcr0V223rK1K4KtQ9EUHbDWECiSsglLpEZRcd3A/33nSLIsJ2kxbJ37ovLcL99H5sFpKqqc7MHZa7MrK713MseIVn4RzsJpLWU7FCpaCxBow4VpXV6ATHI4oEZldN9mrNIdL7WpqZVaZV3rCtpa18/8IIziJF2uPD/IenfXk5Nr7pVlvEojt/Bi4aYpZe6K+SvXp6toWfpFFKYRRKKM6U5ZCDf3BgIjNhANzqd4cNhQY6UdziE1OGG0oYWs4FC0TvZxvXC2tM2NrqCkklatOEKlwtxDViB+cCq9kYxWeV/hS2ppQVvshlRQgGJiEEjXi4ogSOHHI879kiWo0+Z7qbiGwIPvBSQnTM7BTV4cLGbgHSEFtqVqI/57QMrGWu911dVoNXwMNvDtegFLgigIA8Z5EPhpCjpc3EuGE72Gr+vP95wOuRutoc/WdJB3aXSNs8ddyDeycLLAm7zbQ4PmmyZEQ91AIaHngdxuje4226YDP34QQ2utvvQSfdNL9BUvsJO6M5iz6qoKO2gEk2j+AF8VjF9AwR/P7Vv3FXwRqm/xyXjqKQT8WtuptUYWnR1jQba06sRXJ1Dreww9btK/DuXc3FNZDYt6+FOrfpRj4Gm/6XeM99bIe2rFbTML5HtX+M+PvxWnbescUAaUYIUBxZEcfgNnrb2p5S2Hw5044HoBAq8RW7Bt17SWLq3pF63cSqrus1v1Fte0CrwgdFG8E0aJyuWipF1l3c/LJE+iWX6o4y15GK5WPqOcLill/jlXXFxcjb2RdsTWgLNZF8h85QWXdtDTDVYmbM8gdour9G5cOeSQWQ/fGt0I05PJwvmp0mz3skfTG9o0Um3gFBb4VYHSD/2a3yGZrqciIg+7+b/Eu0UIzSN5PddIlQPLz7EzjW8ofpzgO0D/LOUTBTiB5wwwdiL8AkJDs+/dIJyb5EKBysDS4xYgwp/p1ttzCYunmb8cbS/aflz3RELZdmANXBMr+tvvhnNgGCzLuR1hBGu8Huq6sXBxbWuBd9Bz8iEyyp5geD3rDNrWdNMbHrG8Riiot1/AKYEnES9CgDsFkOmpbrzH+AGmJ1luRCmMUDiN080DqIBm5rqzQKT91QdhG11JdjhRG9AB0kTdaGMnO93gndJiX0aiLqVpz/LxUKvqMJ21ijbt9nx77Km0ObwI8rNg1OwlcJ/LKsdANQyMT8KN0XuIVon2AGXWJ28nPhsvuTH5omM72IlhqyHtvYKblvLhasP+KD3QwJybCNO1aAmuNrm7e0Oo4gT6SHoKIa2EDhK7FaQCwiUwo0ofcA4L0moiLYHZH3pruFkIteRZRroiv+gK3lLQfbShGyoV2euugug9HxFtiBE9KMl+C24QU6B6NUPSmagy8h4Swq6QoS2EUUUKQbBb6gq3Yg8vsR5bw5C1kRupoGFcwiMDn04xXaaUl6Hvh0mRhKxMVpFYcRbHXrH0mFdGgidpWYZpsFwuWVCwOEpLxrzUZyIp8MX3VweuYDHympodRHJ6Vshnty/SrcAXoyPEymNxIVLhR8kqRg7fdmrX80Ya+IvYjxcOYB6pcLIJVnyVCBHEgb/iXvDEJlwONus+7qlGXNOTCxqmIvASGvOE+iykj10A8RByanD2SRH4vYdHSEZu/rjLslc/B1l2wvcgPZPZqE7ICOKMvHgnSjJbrUlh9DB4rlN5VVGzESfxnWAdMM/hNbxxmlt+dkyIS168FhbQPyV5wwDR7dWoe9J8hlUvvAyi34Egs/ManRUIAfrN5v8n5EyfY2GXnEp+6FEx7h+CpgeJ3rTPuRkqh3fdpfCVYubQAH1lBHF9Er6nj9L/VRwygtnPzT8gj2dk+vPBbYyETTx8UgCAj36SLsIYx4u/xzycPenr1WOV0U0cL3DNLgc5DftkPSp7wSJM/ql2EC1Cf9AdS3lGKU4WYXipdNcV5MeHKe/p2XbM4igM0Gx9PP4NBfF7KA==

Outputs:
  InstanceId:
    Value: i-04b227777d4dd1fc6
  Endpoint:
    Description: Where applications connect
    Value: !Sub "10.0.0.15:5432"
    Export:
      Name: !Sub ${AWS::StackName}-endpoint
