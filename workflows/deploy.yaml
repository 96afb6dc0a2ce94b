# Deploy any edit: what would replace an instance is made in place, and the rest in one update.
extends: apply
steps:
  restore:
    title: Restore
    told: Deploy the old template with the edits in place.
  update:
    title: Update
    told: Deploy your template.
    iam:
      - { on: stack, probed: true, actions: [cloudformation:DescribeEvents] }
      - { on: role, when: role, probed: true, actions: [iam:PassRole] }
      - { on: key, when: key, probed: true, actions: [kms:Decrypt, kms:GenerateDataKey] }
