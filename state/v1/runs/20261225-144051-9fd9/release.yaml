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
      CfnInplaceRun: "20261225-144051-9fd9"
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNq1V1tv2zYU/iustkcr0V223rK1K4KtQ9EUHbA2ECiSsglLpEZRcd0g/33n6GY5SYth69wXhed++T6y905TUeVk985Bm31Z6YOTOUa08otwVk5rKdujUNFagEAbLkzr8gJkksMBNSqjhzZjle54qU1NrdQq61pX0Na6fuYHYRQn6Xrj+UHWu7ucnVxyryzjTRq5hRcLN00pczfM37g+3UTr0i+iMI0gEmVMd8pCuKU3EBixhWhwPseDw4YaK+1wDqnBCaMNLWQFh6J1so+3K2dH29zoCkoqadWKB6hUmDvICsT3TqW3ktEq7yt8SS0taIvdkAoKUEwMAul6UREEKfx4xLlfsgR12vwgFdcQePC9guSEyTm4yYujxQy8B0iB7ajaiv8ekLKx1jtddTVaDR+DDXy7XsCSIArCgHEeBH6agg4Xd5LhRC/h6/LzHadD7kZr6LM1HeRdGl3j7HEX8q0snCzwZu/22KD5tgnRUDdQSOh5ILc7o7vtrunAjx/E0Fqrz71E3/QSfcUL7KTuDOasuqrCDhrBJJrfw1cF4xdQ8MdT+277Cr4I1bd4Mp57CgG/1nZqrZFFZ8dYkC2tOvHVCdT6DkOPm/SvQzlXd1RWw6Ie/9SqH+UYeN5v+h3jvTXyjlpx3SwC+d4F/vPjb8Vp2zoHlAElWGFAcSSH38BZa69qec3hcC+OuF6AwEvEFmzbJa2lS2v6RSu3kqr77Fa9xSWtAi8IXRTvhVGicrkoaVdZ9/M6yZNokR/qeGsehpuNzyina0qZf8oVFxdX42CkHbE14GzRBbJcecGlHfR0g5UJ2zOI3eEqvRtXDjlk0cO3RjfC9GSycn6qNNu/7NH0hjaNVFs4hQV+VaD0Q7/mN0imt3MRkYfd/F/iXSOElpG8nmukyoHll9iZxzcUP07wHaB/kfJEAU7gOQOMnQi/gNDQ7Hs3COcmuVCgMrD0uAWI8Ge69fZUwupp5i9H27O296tBlcVVGZAt4Q+DGZ5uAiMo2w2sgmtkRX87XnEODIRlO9cjzGDNb4e6ryxcbLta4B31nHzIDGVPMH676Bza1nTbGz5g+Y1Q0I9+QecEnkQ8CwHuFECqp0L47hROlhZ4090/DPceP8KZZLkRpTBC4fSmmwpQBM3PdWeBePurEmwaXUl2nBoG9IG0Ujfa2NlON3gHtdinkdhLadqTfDzUqjrOZ62iTbs73TYHKm0OL4j8JBg1ewnc/7LKMVANA+azcGv0AaJVoj1C2fXkbeK/8VIcky86tocdGlAAaR8U3MyUD1ch9kvpgTaWXEaYrkVLEArk5uYNoYoT6CPpKYe0EjpI7E6QCgiawMwqfcS5rEiribQEduHYW8NNRKglzzLYBflFV/D2gu6jDd1SqchBdxVE7/mLaEOM6EFMDjtwgxgE1YsF8k7ElpH3kBB2hQxtIYwqUgiC3VIXTg8Do3osDkPWRm6lgoZxCY8SfGrFdJ1SXoa+HyZFErIy2URiw1kce8XaY14ZCZ6kZRmmwXq9ZkHB4igtGfNSn4mkwBfiXx24gsXIa2r2EMnpWSRf3NZIzwLB53BebiLfZ0Hix/4mRgjvOrXveSYN/FXsxysHOAKpc7Kh8GyMAz8s4yheiyB9YhOuB5vbPu5UI67p5CLehD4v4yQQoSfg47ELICpCpgZnnxSB33t4tGTk6o+bLHv1c5BlE94H6Yn8RnVCRlBn5MU7UZLFas0Ko4fBc53Ki4qarZjEN4J1wETH1/Amaq75yTEhLnnxWlhggznJKwaIbi9G3UnzGRY+8zKIfgeyyE5rdFIgBOg6W/5NyIlux8LOOZj80KNi3D8ETQ8SvW2fczNUDu/Ac+ErxcyxATrLCOJ6Er6nj9L/VRwzgtkvzT8g72dk/u+G2xgJm3j8pAAAH/0kXYUxjhd/j3k5e9LXi8cqo5s4XuGanQ9yHvZkPSp7wSpM/ql2EK1Cf9AdS3lGKU5WYXiudNMV5Mf7Oe/5mfeQxVEYoNntw8Pf7kmLvA==

Outputs:
  InstanceId:
    Value: i-04b227777d4dd1fc6
  Endpoint:
    Description: Where applications connect
    Value: !Sub "10.0.0.15:5432"
    Export:
      Name: !Sub ${AWS::StackName}-endpoint
