"""The stacks that are measured."""


def simple(instances: int = 1, *, size: int = 20, retain: bool = False) -> str:
    """A security group, and instances `Server0` and so on, to which nothing refers."""
    text = """\
Resources:
  Access:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: The servers
"""
    for number in range(instances):
        text += f"""\
  Server{number}:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: ami-0123456789abcdef0
      InstanceType: t3.small
      SecurityGroupIds: [!GetAtt Access.GroupId]
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: {size}
            VolumeType: gp3
"""
        text += "    DeletionPolicy: Retain\n" if retain else ""
    return text


def named(number: int, *, size: int = 20) -> str:
    """One instance with a Name tag. Every third stack has a secret too, as about a third of public templates do."""
    text = simple(size=size) + "      Tags: [{Key: Name, Value: server}]\n"
    if number % 3 == 2:
        text += "Parameters:\n  Password: {Type: String, NoEcho: true, Default: secret}\n"
    return text


def large(resources: int, total_bytes: int) -> str:
    """One instance, and alarms that each refer to it twice. The bulk is small nodes, which cost the most to read."""
    # With a Default to doubt, `check` takes its second look too.
    text = "Parameters:\n  Stage:\n    Type: String\n    Default: test\n" + simple()
    for number in range(2, resources):
        text += f"""\
  Alarm{number}:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: !Sub Alarm {number} on ${{Server0}}
      Namespace: AWS/EC2
      MetricName: CPUUtilization
      Statistic: Average
      Period: 60
      EvaluationPeriods: 5
      Threshold: 90
      ComparisonOperator: GreaterThanThreshold
      Dimensions:
        - Name: InstanceId
          Value: !Ref Server0
      Tags:
"""
        tag = 0
        while len(text) < total_bytes * (number + 1) // resources:
            text += f"        - Key: label-{tag}\n          Value: a value for this label\n"
            tag += 1
    return text
