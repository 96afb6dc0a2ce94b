# The web server.
Parameters:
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
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: '10.0.0.18'
  CfnInplaceMarker:
    Type: AWS::CloudFormation::WaitConditionHandle
    Metadata:
      Note: cfn-inplace is changing this stack. Do not deploy until this resource is gone.
      CfnInplaceRun: '20261226-090441-9f66'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtVktv2zgQ/iuqznIiWZJt6ZbdFkUODYJm0R5SQ6DIkU1EJrUUZcc1/N93hnrYW6TAPppcqHk/v/HJb2qm/PzkH7R5qWp98HO/PSruB35rGX8hlmI7QPIBSqRKgU9mVM4Obc5r3YlKmx2zUqu8a2fAWjuL8mgeJ+liucrCaJ47Q7eofivCqkqzZTIrwxRmyyXjs4xH2SxiWbKqojKJlwn6YJzrTll0dG0HGQY26AfpkyckNsxYaXs6BoUUzhpWyhqJ0Pr58zrwt6wtjK4xjYrVLZwxOzB7MMQ++bXeSM7qwuX25BiUqcLAFYeeLGfhMgvniywrIZnzFVsBybTFQSqh0W1vOcDQwBSCWVaUR0v+Qxci1tA6fyf/SX6neq788xlD41umNvB/A2F8qMBe192OKP2j18H3LExYkggepfEimePHCmUE7CWnWG7xdfu6F6zPyWiN1bemw3wqo3cUdYtRFxtZ+nm0mKzbY0Pqm4a6I3WDaaiurgPfbo3uNtumsz0FK271LzFjoNWdoagdYU0ULkn/hK8axwIw5eexfGuXwXdQrsCj6lRT9Pd20Zm1RpadhTGUPas7+Gn9d3pPbofp+o+O/Ecj98zCfeNf/EXhDf1Hqx+9YGYHI+0wOv0YTYa9646CkLaX0g3tN1i3NnZLdfo81JMWZwrq0egGjNufwP+t1vzlvRuVT6xppNogFaf6Q0ncL66FbqbXU9TRgsKTqkB4uW7V9SI8T8jilMdJ8ylRmhU/WvhunUj218ZJpZMCFIr8rCyPl0iDMcBP7PWLy+/HRAVUrKstjeA/NPV+0PibJddSpiz1uB86iR+G0roAlwHGt/2wU/stOPi+EwIXgyrlDyGeKawGFKbpmj+JoBMFrXNC0Ngp6gIrCRxP5x4qxRFpkhcGKjCgqOgjvOEIYtUK3VlcSoeuqNPoWvLjtLRG0pTvGm3spKcbAiiHf8PSV9K0F/5A1Ko+TrRWsabd6ovQgUlb4L0p3ubgzZB1QZ52WGUxMTdGH9BdDe0R895N9HEhB8wcwi87/gIXvNEHhYDORI+UVDGl7XhXDngJ3Zz1ddBGbqRCi0IipNMB42Gc8jSrluE8iecQC7YUWZhEIbCYV7FIGONlxXkYhnxZlUlSrvBAxgJPY8n4KsZR+bNDU1i7YsfMC3ry3X4UV1hH2w80I34I4VJwlmYC+DyKQhTddurFbVAyT4JkngU+zj9B1L/WWTu/Y47UydFElIRilUaQRmUaiVV2bSIOgwQNeB5Nfu6d/kCsz72HbleCCbxhD3JvFXjjeuVeFJ6/KRzUZ7z+tMGo7DY+/6Y8/OtN3H19yvMPv8/z/H7A2J57wYRB3PPud2wD9yL3cKpn4fSjgpUcNzecpAYzvXkb3+AKGD1yH8DSb6R72sgKQe1i3fNmXg8797htr7kXXjgYeVcqsOT83Weohs9rgY944ponwBo8O4mvUK5H/huQ9obbB1zg/IL418YR+/Lrb8+74OAYET7fEunLgDe5b8VyEcRpSr1wIn2j3n0Ee2ft0J6b6X71KlEaxFGvMco7h06YRNbn81+1dGN6
Outputs:
  Id:
    Value: i-07902699be42c8a8e
