# The web server.
Parameters:
  Ami: {Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: /app/ami}
  Size: {Type: Number, Default: 8, MaxValue: 16}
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
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: '10.0.0.18'
  CfnInplaceMarker:
    Type: AWS::CloudFormation::WaitConditionHandle
    Metadata:
      Note: cfn-inplace is changing this stack. Do not deploy until this resource is gone.
      CfnInplaceRun: '20261226-090442-0458'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtVt2SmzYUfhVF13gXbLCBu22TZvYimUy2k1xsPIwQwtYYJCqEHcfjd+85EsZOZ9Np09o3cP5/v8OJdg1TND/Rgza7utEHmlMjevlN0ID2lvEdMhVrBTAOogSqrOCRGZWzQ5/zRg9VrU3LrNQqH/qZYL2dRXk0X8TJcpVmYTTPnaF7UL+vwrpOslU8K8NEzFYrxmcZj7JZxLI4raMyXqxi8ME414Oy4OjWDjCM2IAfoE+egNgxY6X1dAgKKJx1rJQNEEVP8+d1QLesL4xuII2aNb04Q3bC7IVB9ok2eiM5awqX25NjYKYKAldceLKchassnC+zrBTxnKcsxRrJvjhIVWlw6y0HEJowRcUsK8qjRf+hCxFqaJ2/E31oJRi8Z113z+AxoE9Y8Jym9HyGWPmWqY34r5ExPpZkr5uhRYp/8DrwPAtjFscVj5LFMp7DSwoyldhLjrHcw9P9133FfJJGa2iHNQMkWBvdYho4JsVGljRPJ+P22KH2psNuSd1BFmpomoDardHDZtsN1lOgA1Z/byVa/pQZmFc9GAzaEdZI4RL1T/DUwJgIyPj5Ur21S+CbUK6+F9WppODv5Zoza40sBysuoexZM4gflr/Ve3Q7TttPOqIfjNwzKx47evUXhXf4j9K/89L3bTENHQiOK/zgxm0njt/P38U0vM3CaeVYyStRh1c32H6s78FIO86nn9UpfHI7NqKS1kvpDkMS1i2r3WI3Po5dw3WdUv9gdCeM29qA/tJovnvt5vEdhCrVBqiwS29K5H5yg+IWZz0lEC0xPKkKgLXbgbhdv+cJz548zPlxplhOnEgaLalbYpT9f+PE0slKKBD5UVk+XCMNLgG+Y18/ufz+mih0hw2NxUH/h6ZejxrfWXItZcpii/1oS3gxmNYVLo1gfOtXCttvhTsbD1UF64eVolOIY5WA9NiyjXis6PqMsXZCQe5uIiY9EFeid54RpQeFrWEl4vTp7FG7OgJN8sKIWhihsBMXpIWxhFIWerCABw7oQafTjeTHCS+MxAVrO23spKc7hEYHxSPe1NL0V/5I1Ko5TrResa7f6qvQgUlbwOkrXubA+ZJNgZ5aKH01MTdGH8BdI/oj5N1O9AsWjGg9hl8OfCeuUKcPCm4LqzxGY8WU9puIm024bkVPcJ7J09M7wlRFoILEbS/pJdSO2K0gDRxOAv1o9LGFhgSk10RaArB0dNqAjYRZ8iIY3JHfdAPfCVB31GEbJhU56KGpiIcCog0xwu0fOWzBDG4SiN5RN2VGuf3wrdJGbqSCpCsJ9w7PvcjCuK6WfFXHUQqDIBblkqeL1aJMsiip40rMecXqqsyWiyguq/kySaN5PZ+H8GERcfx2+GMAU9DeomVmB56o2+vi5hIgagmcbRonWRWDkXgpeLJKMhDdDmrnNj8J0yCeZwGFvUVo/dc6a+f3kiMO28VEmsULnqZZlmThcp6ubk1EURzEYIEQXNmcnH6HU5iT90NbChOQcYFzkgbkggs5icLzFwUFfoZmIfSAslvC/Isi8PMmHj4/5fmbX+d5/jieIM+9gtkoTsi4uDl59VHUBEZrYoya3qJd3MFmGn3hvhcWvyMfET1qGICrQUJmxEPkI4DA15yEVw4EO5RK2Mmff70VeAtHv3sSkPazk/gsyvWF/wL8vuD2PeBKfr1Ot8YBp/Pbd0KumH2JCB5fEvFlgK8UX/3VMlgkCZbfifjevHor7IO1Y0fupovuVaIkWERe4yLvHDphFFmfz38Co+bDIw==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
