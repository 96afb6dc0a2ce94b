# The web server.
Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 16}
  CfnInplaceInterlock:
    Type: String
    Default: 'on'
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
      CfnInplaceRun: '20270101-064307-2ee3'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtV21v2zYQ/iscvwwY5ESy5Td9y5ZsNbB2RZNtH5LApaiTTUQmNYqK6xn+77sjJdsrEqDrmn6Rj8d7v4dP97yuhObZnm+NfSors+UZt9Cov4FHvHFCPtGhFhvAgy3kKFUFfgqrM7FtMlmZtiiN3QinjM7aZgCicYMkS4ajdDyZzuZxMsy8oUu8flnEZTmeT9NBHo9hMJ0KOZjLZD5IxDydlUmejqYp+hBSmlY7dHRuBw8srNAPyo+eUFgL65QLcgwKJVLUIlcVCqHh2f1jxNeiWVpTYRqlqBo4YHZgn8HS8Z5XZqWkqJY+t1t/QJlqDFxLCGI1iKfzeDiZz3NIh3ImZlQj1Sy3ShcG3QbLEYYGdlkIJ5b5zpH/2IeINXTe357fUn0zPuM+DOeUXnn5tWpEXsFVre7AbpQWXVLeMDq7yZvfaqc2eL04Ey/EZtGF+t6aUlGWnOQbsYKFb9cGoz+WUuSygDImje7aQmOphIPidt06TEb/CGvxrIzFu40z9Znq3a4m8250sVHSGjx5C05QuhSa0c3FG+fqG13URvkOgqacilcU37fuAzQ1/oQ3pv4Vc/Ndf0X7zjyBxlJx44WiekGvD7SX3wkqLi9CbX0cBtM1Fqt+VsT3Vj1jBa518w471Ru78cFjhKa1EugEFa7w7wNIY4uvvP+Fl9+YxtHqdSVX9cAvYoQTKlur3O4Xa9p6UVB6zWoQpxBP03g2ngxzKPIZLeut93sNjftpDbTM3NmWTNxhW7TcUWGgFG3l+OGAayLXQq/g/y6FkN3gPpuq9RGHj3AHvzFWkaaFTMajSTrEHzPUKeBZSUr0Er8uPz0XIuyXNQZnguKOeGnNhjaFEGq5UjnPZkfjLpRpVRNQKFNjFrqtqoi7NdZpta5bFyS4dc7820oy+SoztmtsJ3gkiVR0f49fFSIULep9X71Hn8DfoH19+6vHkqK/l2sunLMqbx30oTyLqoVXy78xz+S2A7qvdNTP5IKWv/eXxBf0L5l97gUz2+JEdpMTpuhomJ03FArlghbCSkbw5xHcralO/aI0fsi7oBDTarAeyiP+Y2Xk07WflLeirj1yRrGHRjz9w7fQw+vjMepkQuEpvcS37rxV55h8f3zkbsPbFwaNU6I0KzyZcI/spPtt46TSqQK0h6OXy/L+FGnUB/hWfPrD5/d5ov0+Z19s6rq78S9LvqVCO+pxGDqEc7CUVlhGP/5CrsOsU/cdeCpxVRS4F1Qo3kV4oKhq0Jil7/1RBX1oxCa/JPjdamoCISbaOYRHu9ihTMmlhRIsaKp5/9DiBGLRlqZ1uJP+ncc7takU4dqe56YgfNs/8FuHg7xB5w88Y/couClLkP7XA7+qkPY88Ig+PW4F8e81Ph6Q/RBOcBk0LraowmEn7cfgKDxE7DPr16B338L4r2Ffe+GiuAxzhz4fD7TPqgxl3J/Qt/NyjUDkXtt5wofPL7w1hSp3r13w8+rWa6gK6hKBqVWktKmNPQI14jauGy5dRyKDNDzbnut0aFsq27hjRzuh0dXuKGu0qJu1OSlthXJL5JzLl0+QN6pqaU48qTtcWbNdEjlqdjhxm6O8T7J7q7phz1v5BCegR0qEpE4U4YWiWW3WIjCIfeDJHc8MBHW5xcltQFi5pgi6ddEmACT/GcGFfeweiI+se1jYx1DCjxFKgHmr3zcsDDRTDbPgEaxg+Y4ZDaglHKNaMWxww3p0b1gObEM9VFBckB+kcBb90JYw5ViOhi+432+rA/f0q4OUaIWks1oWCjkA8TAZj8ZyPC+n8TAdDWFUiGkxj9MkBjGS5ahIhZB5KWUcx3Ja5mmaz5Ddjwrk9ehkNsIZ+qtFU1SSjbBUJO4RdXn2OtJ7EbhJPsqn4xlMhuN0OEUeg6rrVvvS3qezYZQO5xFHxKSh/c93Hr3fPkfqW29CIg/Jk9EcUjkfT9L43MQojpJ4GnHGCCwzticylrF37SYHG7EOOjM2i1iPyBlL4sODxgLfI+Em0MfLfnmyB83wL5i4+vM2y25+GmZZz1jD6ekZ6dQZ64h8xl7k8UetM4aesZ6g96fvwNH/8RYE4iVO0ck6YwMWXqoFIvSnjMWnE4y8zTU4cv7dByi7n+cKnoTeAtbg3mv8Cfljf/7CK/iCW+K82YkknBvH5zI7/83Y6ensI8LPl1RCGZDGhVZMJ9FoPKZeeJXQqO9+AXflXNeeiyPlCVeScTRKwo1e3zsMwKtpqA7/AL/IBgE=
Outputs:
  Id:
    Value: i-07902699be42c8a8e
