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
      CfnInplaceRun: '20261226-090440-8017'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqlVsmS2zYQ/RUGZ8nDVRR5c5Zy6RDH5XHZh7GKBQJNCSUKYEBQsqzSv6cBkJTiTC7JzIVsNHp5/fpRV9K1VJLySs5KH5pWnUlJKOfLk2qHI5AF6Q1lB+sgKb6X5Aw1WgW3flqW9NyXrFUDb5Q+UiOULId+CbQ3y6iM4iTNVvm6CKO4dIGe8PoTD5smK/J0WYcZLPOcsmXBomIZ0SJdN1GdJnmKOShjapAGEz3GwQMNO8yD9jkTGjuqjTDejkWhhdGO1qJFI/SkfNkuyJ72lVYtttHQtocbdgf6BNoeX0mrdoLRtnK9PbsD26nEwiUDbxbLMC/CeFUUNaQxW9O1xUj01VlIrjCtj7zA0kBXnBpa1Rdj84euRMTQuHxX8iy+WzzX5HbD0tieyh3830IomxDgvJpHyOEkmM31hE9PPW/Q9l1JeESQ2lF3wGxlPVZW7URNymxBfJTKXDrrv+sSW4rqsNIkDLEps9dq2O27AQcVxRliCpLpS2eAz2Acjn11gAsp5dC2mEfSrt8r4zrxJg4tAlMpWSE8RyGp72O8b+jOQuaA0sCELeWKTy3WbtO8TCjheaPVd5AOx14N2vU9QYelv44tNUaLejAw1XOi7QD/CvNRnebubov/mIh80OJEDWw6cs8XhW/sf7T+MQt2dtbCjAzxbJkDBw+DBS6Md1KdJULXgeRuP8zeIvURfLV2Q+ayPmjVgXaLsiA/t4odfnWc+R2vC4ngb+cSr8Qfvfdy8JD5t9rx+rMjjGc38se/fnqkz+aBPp/+Tp8FRrdM+EN++gcPbm7+QlYoWWyclLU8rpXd8jOVjnx+kgJftO3ovvQaKNt7BllMDTgBfMu5ht7GIJ9dq9ub5aWFD6SDdHbBJBJ6l8QmHKTVRlpbYbnevMzwC9oEqzQ0oHEj4C4NOFfEtFKDwa5dzXinU61g84YgSSx1jp3SZr6nOguGw3hcykbo/n4+GpVsL7NtWrXZcKbCVKjV1esnqLeirWymIw7wvsE7rc6YroX+gn0fZ/vE8lFrxvLrgR3AjBPCws8SxZByr0IWMakMzNPS0lHM46C02OHY24oLlEMr/ixMMpYVTR7GaRJDwmnOizCNQqAJaxKeUsrqhjGkE8ubOk3rNX5cEo6flZqytSXcnwOGQuyqI9UHzETQZlT1ICB2pcByhMQpj9arKMnWUcHzwn5a9oO0t15e0jhdpHGxIGS7tXs/3WEATZglnMWrdE0j/uOdVTTe2bq8U492klOIVZPnRRyt8yQDHqXxjyFwVYLA72v5VQb4Z1eqDN5+eS7L336Jy3Izao8/vW/06B4EmyPdwYaXARJzGc7fVFozjuXPXmMYH94kb5DFWk2n78HYHwobu1QNbuE9ehAsA68MG1yYb2UQ3k+w8qGWYGzynz5CM74+OrxDGeiewZTBi/P4AvV2On9FkF5JawWp9Er47cTpY3BUpvLxPQjuIjVVhI+vuXgYdl38VeLav+SrRZJldhbOxeoEBngH5q0x43jezLrur0TZIon8jcnfJXTO1mV7u/0F7aYWAw==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
