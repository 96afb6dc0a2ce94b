# The web server.
Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 10}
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
      CfnInplaceRun: '20261226-090439-de41'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNq1VkuP2zYQ/iuuznZWb9u6pW0Q+NAgyAbJYWMIFDmyBcukSlF2HMP/vTOkJXm3LgrksXuRZ8iZb17f8Ow1NZNedvaOSu/KWh29zGNNU5+8qdcaxnekk2wPKD9CgdJK0BEtM3ZsM16rTpRK75mplMy6dgasNbMgC8IoTtL5YukHYWYNPeD1B+GXZbKcx7PCT2A2nzM+W/JgOQvYMl6UQRFH8xh9MM5VJw06urWDCg0b9IPywRMKG6ZNZZwcQaGEs4YVVY1CaL3saT31tqzNtaoxjJLVLVwwOtAH0KQ+e7XaVJzVuY3t0SooUonAJQcnrmb+fOmH6XJZQBzyBVsAnWnzYyWFQrfO8hShgc4FMywvTob8+xYi5tBYf2fvsfpG+Vx4lwtC41smN/CjQBi/ZuCg6m5PEvfh7uD3zI9ZHAseJFEah/hjgWcEHCpOWB7w6+HrQTAXk1YKs290h/GUWu0JdYuo801VeNliMG5ODd3eNFScSjUYhezqeuqZrVbdZtt0xkkw4Ub9r5VosBL5vv/cShAmF2qAVnWaIDurPyVlTIh8SNvzlLSiRNk3JeG26ShLbQP8eUDJd6UFJNenxoAYGmi3b/MdnPo7rWRNu1XGhuJEAmpsplzJHFtqX0nmAnH1MmxDXWZ7SwOvCMoZv2rETl6e+iytbW2/gbSt1+d1SB1Cv59bZoyuis5AD+fA6g7+M817dRiCo4J9lyPvva4OzMCq8UZ/gf+K/oPFSy8Y2VFX5jpUbsAGw5PbXgdRGXdKNXiiBWMJxWwpTx+uzUaUMoB6r1UD2jLL1Pu9Vnz3p+2Yv5A2K4mpn2LjvilI+8l2w0dqhvWImtqc8vALHK6o1UZXNES/yNPHsZFHfzSia5q9HLfK7YzerYAbrRcFQE8gxQ8DHTGdPad653bYjWcKBNWuSI6Sk8vlTgDr5/xN6+TIpJ3YM+HkW/rgW6Bt6RW8LBcQhYnvF1EK5GnbyR1dfJqn6TRE3pvc/I1Nkk2wNb7IXjGbnEfo2ZCz6QSBZ5PziDubIO4v0luvkU6Qy+wuvALlGphFSj8kHPNnm+jSbx/xL/mVyZ6LL5Qb/EEZHzcpunAp0EBTZ8A+KF4LgWRNMLxPthSETgCVF6Qt+XDEQmsHmJ2kBwcraFsTFNrd4oSyiucaStBImTDuW5x8rHmuOoPdaMPGO42qKz5QKNIIkcu+UdoM91RzzdO5D7asdDvqr0Il8THUy3ouHgRHVpkcH0D5fQ0+Yqo6J097LNRI8RutjuiuhvaEce8Hec+D1210hV90fAfjxlBHiS8MJtyesoVVBobO1NKOgMuD0tUG90OdiwrfGPSi4n6U8GRZzv0wjkKIBJuLpR8HPrCIl5GIGeNFyTlyB5+XRRwXC3yxRQLfagXjC1rRf3doCnOX75mmxvY82u75zYoZx6FccJGkScFDHqelWN6OQxzG0zhcTj3buuMdn6V+EAdR6i/mgYjFyzuJH7g7a+u3j/F2Crk/T3mQJsF8CQGk6UsTPg2h45PMjZybwNefH7PszR9hlq2u28lpR8bJ+gld7dkGViKbYGPO/OGhygouoPSHU1czzryJXmEXa9Vr34Ghh/eKhqpExhmt0/y78V/hwHzNJv6oQeRdIcGQ898+QHn9eXvgLdJz8wgmmzzZE5+hWPf6O4R5x+0N69CuvDVOBHT7uycxR0YOEX7eO9LzXEh8NUVCnEZJ0hOi5Qk08BbMa2Ou5Xk1bH53JUimUeBu9OetQ3vYseDlHwJ6LDg=
Outputs:
  Id:
    Value: i-07902699be42c8a8e
