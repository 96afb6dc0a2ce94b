# Add a disk to an instance's BlockDeviceMappings, and keep the instance.
extends: resize
steps:
  modify:
    title: Attach
    told: Create the volume in the instance's zone, and attach it.
    iam:
      - { on: volume, probed: true, actions: [ec2:CreateVolume] }
      - { on: snapshot, probed: true, actions: [ec2:CreateVolume] }
      - { on: any, probed: true, actions: [ec2:DescribeSnapshots] }
      - { on: created, probed: true, actions: [ec2:CreateTags] }
      - { on: volume, actions: [ec2:AttachVolume, ec2:DeleteVolume] }
      - { on: instance, actions: [ec2:AttachVolume, ec2:ModifyInstanceAttribute] }
