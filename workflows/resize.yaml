# What users are told about each step. The order of the steps and what they do are in src/run.
summary: Change a volume's size, type or performance, and keep the instance.
steps:
  snapshot:
    title: Snapshot
    told: Snapshot each volume as it is now.
  protect:
    title: Protect
    told: Set Retain on the instance, and freeze the values that could move.
  release:
    title: Release
    told: Take the instance out of the stack. It keeps running.
  modify:
    title: Modify
    told: Modify the volume, and wait until the change can be used.
  grow:
    title: Grow
    told: Start growing the file system, through SSM.
  import:
    title: Import
    told: Import the same instance back, as it now is.
  restore:
    title: Restore
    told: Deploy your own template with the new values.
  settle:
    title: Settle
    told: Wait for the work that goes on in the background.
  verify:
    title: Verify
    told: Check that nothing else has changed.
