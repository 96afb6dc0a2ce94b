summary: Add a disk to an instance's BlockDeviceMappings, and keep the instance.
extends: resize
steps:
  modify:
    title: Attach
    told: Create the volume in the instance's zone, and attach it.
