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
      CfnInplaceRun: '20270101-064307-a52a'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqlVktv2zgQ/itene1EL9uybtkmaA1su0UTtIfUEChyZBORSS1F2XWD/PedoR5Wuw520bUv1HA47/lmnr2qZMpLn72jNk9FqY9e6gmoSn3ypl5tGX+iS8X2gBdHyJEqBR6ZUSk71ikvdSMKbfbMSq3Spp4Bq+0sSIMwiueLZbLygzB1gq7x+bXwi2K+Wsaz3J/DbLlkfLbiwWoWsFWcFEEeR8sYdTDOdaMsKhrLwQsDW9SD9EETEitmrLQtHY1CCmcVy2WJRKi99HEz9Xaszowu0Y2ClTW8oHdgDmDo+tkr9VZyVmbOt3t3QZ4qNFxxaMly5i9XfrhYrXKIQ56wBIinzo5SCY1qW8lTNA1MJphlWX6ypN93JmIMrdP37N3L7xTPxHNmWCvV1tFvZc3yEm4q+QBmLxXrnHKCUdldXv9ZWbnH52JEXrP9ujP1o9GFJC89ou/ZFtYuXXu0fggly7mAwieO7tlaYaiYBXG/ayw6o36HHTtIbfBtbXU1Yn04VSTeRld7yY3Gm/dgGblLpmlVX72ztrpTotLSZRAU+SReYfzY2E9QV/gJ73T1B/rmsv4K94N+AoWh8rQjsvICX29oT39gFFxPtLF1dmh0VxuM+iiIH408YARuVf0BM9ULu3PGo4W6MRzoBhlu8PcJuDbiF9//x8fvdG2p9bqQy2rmGnGKFcobI+3prdFNtRbkXr2d+TH4y9hP5oswB5En1Kz3Tu8t1PbNDqiZPWsaEvGAaVH85Nq9YE1pvZcXbBO+Y2oL/7cpGO8K96DLxlncHto3eEZbWRwLHsyjRRziR4I8Ag6Sk6PXeLr+dhCs7S+jNdYE2T31CqP31Ck1tkC2lbmXJoNw24ZpWxFQSF2hF6opy6lndxin7a5qbEvBrrP6X6VEg5TI9/0fpQTh/IXAqE1rJ3VDFC7p+TOeSsQnatPHPnYbZ/53UC66/dMhoKjucsSZtUbmjYXenwMrG3g1+Ht9ILUdzP2ior4i19T6vb7Av6J/kPysBT07Yj12ddPW0CB4Mk4nCGlbLgSVlMDP4bfdUZz6NqldiXdGIaJVYByQT73fS82fbl2dvGdV5XBz6jtgxNvPLoOuWzZnqymTZKFUGQ67cbbGoEwz4siUJaeeySK+owPvuiaJ8ygJcD4VBeexi/OuUU/08HG5WExDLKDJ6Hc2JZ2gAV+Vt9lgxTAh3KDqFHIDzGmkDwXH7Icx8dK3o/gHvavVn8nYLDQL22ahb/THUMjOUw81tp4ZoJRZcNP/RggsZrLK++zCRsbiHgBKgHIJG1icpfVgdaMIkwjkWhNozooT0iTPDBRgQFFC+9mIZYNJy3RjsY9cFPBNpUtJUNR1q5FUmftKm6HtybGSYQa7laSltkPATc4uIIU0tR2UdUStytNAqxWr6p0+Mx2ZtBluMNnlG9xCZJnp89TtLrdGHzMatfUJg7Ef6H1ndcjX+ZQ3/AnO6IMDFlcEJlq8ozDWO9bOo+d26+oKpF13siMGtQZmsBrFkFylLQyFa1S7Q7h44mjb4vJQZkIiltM85X405/NVsfTDOAohEmwpVn4c+MAiXkQiZoznWNkIdHxZ5HGcJ7ilRQL3s5zxhKDwrwZFkTF7Zsg8WjCszkY4d+4WQHHLBJeNRZAnwm10Q7fEYTyNw9XUcx1xfuMHkZ/HyZwlOL6ChL36ZuP09j6OmxSWLMIRKBbzImT5wv9ZhE892gJL+lVRm7YNevPlPk3v3oRp2u8O7e0Zejr2yaRbqdLJxY1q4BrtSumkX5X62w9gadteU3MWCEhn6ZPJbNKi2xob71s68c83aHmTK7Ck/LdPUHSfYwa3DtyDTSePjuML5Jv+/gJyXlBL20d6BuyxcITYdPzdYxztsr1FeLzE0sNgSDA4RbycRvN5j5cOb1DAW7A31nbpuRrGT/skmE+joH3R8zuFjrkF15e/AfydN0Y=
Outputs:
  Id:
    Value: i-07902699be42c8a8e
