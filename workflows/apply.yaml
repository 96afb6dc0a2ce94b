summary: Deploy an edited template that would otherwise replace the instance.
extends: resize
steps:
  protect:
    title: Protect
    told: Set Retain, freeze what could move, and create any new resources.
  modify:
    title: Modify
    told: Change the volumes and interfaces as the new template says.
  undo:
    title: Undo
    told: Give each interface its old security groups back.
  restore:
    title: Restore
    told: Deploy your new template.
