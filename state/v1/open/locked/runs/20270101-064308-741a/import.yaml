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
      CfnInplaceRun: '20270101-064308-741a'
      CfnInplaceStartedBy: arn:aws:iam::123456789012:user/sandbox
      CfnInplaceRecord: cfn-inplace:1:eNqtV81u2zgQfhWVx4XcSLb8p1vaBG2AbTeIs+0hCQSKpGwiMqlSlF3X8LvvDCnJTuEA3e46F2o4nP/5ZrInVUkVSfdkq81zUeotSYkRtfwhSEhqS9kzXiq6FnCxFTlQJYcjNSql2zplpW54oc2aWqlV2tQDQWs7iNN4OErGk+lsHsXD1Am6gOcXPCqK8XyaDPJoLAbTKWWDOYvng5jOk1kR58lomoAOyphulAVFp3Lgwogl6AF6rwmIFTVWWk8Ho4DCaEVzWQJR1CR9eArJitaZ0SW4UdCyFgfwTpiNMHi9J6VeSkbLzPm2cBfoqQLDFROeLAfRdB4NJ/N5LpIhm9EZxkjW2VYqrkGtlxyCacJknFqa5TuL+iNnIsTQOn17ssD4pmRGnBnWSrV09CtZ07wUl5W8F2YtFW2dcoJB2XVe/1VZuYbn/IR8Q9c3ram3RhcSvSRIX9OluHHpWoP1fShpzrgoIuRon90oCBW1gi9WjQVn1DuxohupDbytra5OWO93FYq3o7dryYyGm0/CUnQXTdOqfvvR2upa8UpLl0Gh0Cf+CuNtY+9EXcGn+KirP8E3l/VXuO/1s1AQKqIdkZZn+DpDO/o9xeAS7mPr7NDgrjYQ9ZMg3hq5gQhcqfozZKoTdu2MBwt1Y5jAG2C4hN+dYNrw33z/i48/6tpi67Uhl9XANWIIFcoaI+3ug9FNdcPRvXo5iBIRTZNoNp4Mc8HzGTbrwum9ErV9vxLYzMSaBkXcQ1oU22FgREGb0pLDAdqErahaiv/aFJS1hbvRZeMs9gf/Bs5gK00SzuLxaJIM4WMGPFxsJENHL+B08X3Dqe8vozXUBNodksLoNXYKIlS2lDlJZ71w68O0rBAopK7AC9WUZUjsCuK0XFWN9RToOqtfSoknvyXGtIltCU9IYRLf7+FUAkJhoz500XtyDvwQysW3e9qHFPSdjzm11si8saIzZUPLRrwa/rXeoNoW6H5TUVeTN9j8nb44eot/8exnLeDZFiqyrRxfRb3g4DShgkvruQBWUoQ/h+B2hXHqGqV2Rd4aBZhWCeOgPCTvSs2er1ylfKJV5ZAzjBw0wu0Xl0IHr0+91fEEzZMqg1l3mqpTTH7oh9zCzz5faAQdxVoh8YQ4ZEfe/9dODJ3kQjk4Oh+W26OlYWfgJ/r9i/PvZ0e7fk5/WdRV++KFJJdSqizm2BcdwLkw6JZvRlf+lK18rWP2rXCrxCXn0BcYKNJaeECrKqHAS5f7ngV0KMAm1yRwbhQmARET5Bz80OY7oEmWGVEIIxTGvBu0UIEQtEw3FnrSzXl4U+lSIq7tSa454tv+kSwsFPIalD9ihB/JdVEIhh+P5LKEpeeRhHByoOWIf1cwOET6h6NDHyjoaVq6K0/r8t+RoMteSL0SavdS6EMv9U64OnTXLekKoMIC5ekX1QHpvVZctrKdhzjOrr81EBlP6d7g8PD6L78u0vT6/TBNuxHpTezJvirBjANk/4AgIQufm/0R0l+Y/AqQuNqRdrUSJcdMIuAaiUzrSpsezAHbIRTQmO2i6al+tLt9qEXkQpra9llviVqVu55WK1rVK31k2lJpM9hLs/M3sFvKMtPHXaq9XBq9zXCBqndQleue3jnZzrO2IfKGPYvjMIC1CRY/yv0Uw3quV9RvGXu/S7e7qF9isy1Udy2oYSu0oG0ppW23sm5hyfaboStsWFiWsBKWGZcwoXFLYtFozMbzYhoNk9FQjDid8nmUxJGgI1aMeEIpywvGoihi0yJPknwGu/eIw9adUzYbQfa+NSAKjVlTg+YRh3fZyexCNPebA58nScHoMJnPOUuiAlhXjXJOPSSzYZgM5yEBPMOR86/fPDm9nY8YsU6EGE/zyXw2H+WjSTwZilMRoyiMo2lIggChLA32WO1p8LlZ58KEQQtsaTALgw4v0yCODo8Keu0B1mGEZHjsyjZ9VAH8vIgzzeJujyDfsgdBu2anwdktu+c62Z/ToFufu9vPwuJ/YDcIsQWgw1F6EAwCP0duAD+/p0F0vAHLm1wJi8rf3Imi/TxlcCviQkAMHhzHV5E/dfdnZtQZtbiRpscRfiochll6+h0Ex8HWWQTHcyw+DLBk+VRMJ+FoPMZcOBafqDcfhL20tk3P234h8U/icTiK/YuO3yl0zMgCMPYPfYrk7Q==
Outputs:
  Id:
    Value: i-07902699be42c8a8e
