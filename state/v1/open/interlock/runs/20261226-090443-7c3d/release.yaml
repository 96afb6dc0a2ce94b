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
    Properties: {GroupDescription: '{{resolve:ssm:/app/ami:1}}', VpcId: vpc-0123456789abcdef0}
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
      CfnInplaceRun: '20261226-090443-7c3d'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtVk9zmzgU/yqUSy+4AQwYc8tuO50c2uk0O+0h9TBCErYmILFC2E09/u77ngTYTZPubLeTQ/D7/37vn45+1xDpF0f/oPR93aiDX/ia9+Ib9wO/N4TeI1OSlgPjwCugCgafRMuCHPqCNmpgtdItMULJYugXnPRmERVRvEzSbJWvwygurKErUL9iYV2n61WyqMKUL1YrQhdrGq0XEVkneR1VyXKVgA9CqRqkAUeXdoCh+Rb8AH32BMSOaCOMo0NQQKGkI5VogMh7v7jbBP6O9KVWDaRRk6bnJ8iO6z3XyD76jdoKSprS5nZrGZiphMAl5Y4sFuFqHcbZel3xJKY5yREj0ZcHIZkCt85yAKFxXTJiSFk9GPQf2hABQ2P9Hf1bxLfwc/90gtDojsgt/7+BEDoisFfN0CLFfTgd+F6ECUkSRqN0mSUx/MhBhvG9oBjLFXxdfd0z4nLSSgH6Rg+QT61Vi1FjV5RbUflFPhs3Dx1qbzssjlAdZCGHpgl8s9Nq2O66wTgKAG7U91ai7JfMQHuqQWPQlrBBChWof4SvBrqCQ8Z3E3obm8A3Li2+k+oMKfh7GnNijBbVYPgUyp40A38W/lbt0e3YXL/oyP+gxZ4YftP5Z39R+Ar/ovxnXtgDzKigqAY9Bo1g++yKdN0V0AFrAI4zYZCqOjvkMPk2qo6YHeL1ccQV5+eatULC/w9adVzbKQr8t1CK7jXvqRad7bXN1Bv+8YhVafa86Pu2mNyeTr6r+jN8iOrkn86Z/kTqUerg+aCFGYfGDdCMqXfZy5i0k7Jp99w8k/Jcj+9y/qNR9P61HZJ3EI+QW6DCPL+pkPvJdq+d5s2cRpRheEKWDuC5Sy9XwN28U2/dqh1xzCfAosy3iwRlf2+cCJ1gXILIc7B8OEcaTAG+I18/2fweJ8p4TYbm3Fj/bur1qPGdJVtSIg3W2M2bgB8a03J7yE4+oTs35lh9w+3lumYM2gaB8ucIXf8C5ceePWHIHZcAgW2MWR/UJO9tAHgwBokVIhWejOPJHZBxykrNa665xIKMOxK6EwAt1WBgVdmTAyqdagR9mFeZFjj7bae0mW+FslHZYR1XYS10f+aPRCWbh5nWS9L1O3UWOhBhSjjC5dMcOKSiKdFTCwVgM3Or1QHcNbx/gLTbmT6tqfGQjOFXA73n5y2sDhKuHGHufCBgUpnp2B7geWBb0OGgtNgKCRaZgDuHVz0j+ZKnacTqOmN1njFSZylnYVizKMniLGbpqlqTlIXxKuarZZzk0Srj8FyIl2ESMeiivwcwBdiVLdH34Mm3o1NeXABcDBzbxyfLMI4JvDxYyJdVinthN8h7O1xpmAZJvA58GA1cqf9ZZ2P9TjliJScTjIY0yiBBltNwmawvTSzDIApXge95OBWFd/wLTmDhvR/aiuvAG2ek8PLAm0av8KLw9AXX7l2UpcE6RW3PO+8BsPK43wvv5XO7+WXgferoDSu8fUcX4fzQIhWFmZ49hTnuEQjT7p3ii0SfLtjrz7dF8ebPuChuxiPnuBcROYLn3bRky9EXuP7R1yw1mnHmzfIVDJtWE/c9N/hKvcG9UMNqPVv3vIXnlt8NzPXXwgvPHIh8qCQ36PzFR16PPy8FLGi3HNC+sxKfebWZ+E8s1ifcvodVUZzvzqVx2MDF5W/PO2/jKSL4fErEwQCPIleKVRYs07HoIOJa4sVbbq6NGcvzan5AjNVLg2XkNCZ569AKo8jmdPoH40rm6g==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
