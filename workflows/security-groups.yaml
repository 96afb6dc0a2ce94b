summary: Change the security groups of an instance's interface, and keep the instance.
extends: resize
steps:
  modify:
    title: Modify
    told: Give the interface its new security groups, in one call.
  undo:
    title: Undo
    told: Give the interface its old security groups back.
