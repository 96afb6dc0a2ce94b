# Deploy an edited template that would otherwise replace the instance.
extends: resize
steps:
  protect:
    title: Protect
    told: Set Retain, freeze what could move, and create any new resources.
  modify:
    title: Modify
    told: Change the volumes and interfaces as the new template says.
    iam:
      - { on: volume, probed: true, actions: [ec2:ModifyVolume] }
      - { on: volume, probed: true, actions: [ec2:CreateVolume] }
      - { on: snapshot, probed: true, actions: [ec2:CreateVolume] }
      - { on: created, probed: true, actions: [ec2:CreateTags] }
      - { on: volume, actions: [ec2:AttachVolume, ec2:DeleteVolume] }
      - { on: instance, actions: [ec2:AttachVolume, ec2:ModifyInstanceAttribute] }
      - { on: interface, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: security-group, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: instance, probed: true, actions: [ec2:ModifyNetworkInterfaceAttribute] }
      - { on: any, probed: true, actions: [ec2:DescribeSecurityGroups] }
  undo:
    title: Undo
    told: Give each interface its old security groups back.
  restore:
    title: Restore
    told: Deploy your new template.
  update:
    title: Update
    told: Deploy the rest of your template.
