# Change the security groups of an instance's interface, and keep the instance.
extends: resize
steps:
  modify:
    title: Modify
    told: Give the interface its new security groups, in one call.
    iam:
      - { on: interface, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: security-group, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: instance, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: any, probed: true, actions: [ec2:DescribeSecurityGroups] }
  undo:
    title: Undo
    told: Give the interface its old security groups back.
