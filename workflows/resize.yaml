# Change a volume's size, type or performance, and keep the instance.
#
# For each step: what users are told, the IAM actions that it needs, and its AWS CLI equivalent for a runbook.
# The order of the steps and what they do are in src/run. The functions in `cli` are in src/runbook/helpers.sh.
steps:
  plan:
    title: Prepare
    told: Check the stack, and look up what only AWS knows.
    by_hand: >-
      This changes nothing. It fills in each placeholder, and writes the templates that will be sent into `work/`.
    cli: |
      begin
      {{checks}}
      prepare_templates {{templates}}
      {{comparison}}
    iam:
      - on: family
        actions: [cloudformation:DescribeStacks, cloudformation:ListStackResources, cloudformation:GetTemplate,
                  cloudformation:DescribeStackEvents]
      - on: any
        actions: [ec2:DescribeInstances, ec2:DescribeVolumes, ec2:DescribeVolumesModifications, ec2:DescribeRegions,
                  sts:GetCallerIdentity]
      - on: any
        when: search
        actions: [cloudformation:DescribeStacks, cloudformation:ListStacks, cloudformation:DescribeStackResources]
      - on: stack
        when: stack
        actions: [cloudformation:GetStackPolicy, cloudformation:DetectStackResourceDrift, cloudformation:ListChangeSets,
                  cloudformation:CreateChangeSet, cloudformation:DescribeChangeSet, cloudformation:DeleteChangeSet]
      # To find the other stacks that use the template. Without these, `--write` changes no text that stacks share.
      - on: any
        when: stack
        actions: [cloudformation:DescribeStacks, cloudformation:ListStacks, cloudformation:GetTemplate]
      - { on: any, when: stack, actions: [cloudwatch:DescribeAlarms] }
      - { on: transform, when: stack, actions: [cloudformation:CreateChangeSet] }
      # From DescribeInstanceAttribute on, these are also what CloudFormation reads when it imports an instance.
      - on: any
        when: stack
        actions: [cloudformation:ListExports, cloudformation:ListImports, ec2:DescribeImages,
                  ec2:DescribeLaunchTemplateVersions, ec2:DescribeInstanceAttribute, ec2:DescribeLaunchTemplates,
                  ec2:DescribeInstanceCreditSpecifications, ec2:DescribeNetworkInterfaces, ssm:ListAssociations]
      - { on: any, when: stack, actions: [cloudformation:BatchDescribeTypeConfigurations] }
      # CloudFormation validates typed parameters, and its handlers read far more than the tool does.
      - { on: any, when: stack, by_cloudformation: true, actions: ["ec2:Describe*"] }
      - { on: parameter, when: stack, actions: [ssm:GetParameter] }
      - { on: parameter, when: stack, by_cloudformation: true, actions: [ssm:GetParameters] }
      # The import tags the instance, and planning tries that as a dry run.
      - { on: instance, when: stack, actions: [ec2:CreateTags] }
      - { on: bucket, when: bucket, actions: [s3:ListBucket] }
      - { on: upload, when: bucket, actions: [s3:PutObject, s3:GetObject, s3:DeleteObject] }
      - { on: any, when: nested, actions: [s3:GetObject, s3:GetObjectVersion] }
      - { on: family, when: nested, actions: [cloudformation:GetStackPolicy] }
      - on: any
        when: wizard
        actions: [cloudformation:DescribeStacks, cloudformation:ListStacks, s3:ListAllMyBuckets, s3:ListBucket]
  snapshot:
    title: Snapshot
    told: Snapshot each volume as it is now.
    cli: |
      aws ec2 create-snapshot --volume-id "$(volume {{volume}})" --description "Before the runbook for $STACK"
    iam:
      - { on: volume, when: snapshot, probed: true, actions: [ec2:CreateSnapshot] }
      - { on: snapshot, when: snapshot, probed: true, actions: [ec2:CreateSnapshot] }
      - { on: created, when: snapshot, probed: true, actions: [ec2:CreateTags] }
      - { on: any, when: snapshot, actions: [ec2:DescribeSnapshots] }
  protect:
    title: Protect
    told: Set Retain on the instance, and freeze the values that could move.
    by_hand: >-
      `parameters` gives each parameter as `UsePreviousValue`, and `gate` stops at any row of the preview that is not
      expected. `hold_lock` makes the stack's policy deny the replacement of any instance, whoever deploys. The update
      then runs under a temporary stack policy that lets CloudFormation replace nothing.
    cli: &update |
      aws cloudformation create-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" "$(template {{stage}})" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND
      gate {{expected}}
      delete_preview
      {{lock}}
      aws cloudformation update-stack --stack-name "$STACK" "$(template {{stage}})" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND \
        --stack-policy-during-update-body {{guard}}
      await_stack UPDATE_COMPLETE
    iam: &updating
      # SetStackPolicy is for the lock, and a temporary policy needs it too.
      - on: stack
        when: stack
        actions: [cloudformation:ExecuteChangeSet, cloudformation:UpdateStack, cloudformation:SetStackPolicy]
      - { on: family, when: nested, actions: [cloudformation:SetStackPolicy] }
      - { on: family, when: nested, by_cloudformation: true, actions: [cloudformation:UpdateStack] }
  trial:
    title: Try the import
    told: Preview an import of the instance under a second id, while the stack still has it.
    by_hand: This changes nothing. If it fails, do not go on.
    cli: |
      aws cloudformation create-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" "$(template trial)" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND \
        --change-set-type IMPORT --resources-to-import "$(imports {{imports}})"
      expect_importable{{known}}
  release:
    title: Release
    told: Take the instance out of the stack, and leave it as it is.
    by_hand: >-
      `gate` goes on only if the Remove row says `PolicyAction: Retain`. Without that, the instance would be
      terminated. The update asks for the previous value of `CfnInplaceInterlock`, so CloudFormation refuses the update
      after someone else's deployment.
    cli: *update
    iam: *updating
  modify:
    title: Modify
    told: Modify the volume, and wait until the change can be used.
    by_hand: This cannot be undone.
    cli: |
      volume_has {{volume}} {{target}} ||
        aws ec2 modify-volume --volume-id "$(volume {{volume}})" {{target}}
      await_volume {{volume}} {{target}}
    iam:
      - { on: volume, probed: true, actions: [ec2:ModifyVolume] }
  grow:
    title: Grow
    told: Start growing the file system, through SSM.
    iam:
      - { on: instance, when: grow, probed: true, actions: [ssm:SendCommand] }
      - { on: document, when: grow, probed: true, actions: [ssm:SendCommand] }
      - { on: any, when: grow, probed: true, actions: [ssm:DescribeInstanceInformation, ssm:GetCommandInvocation] }
  import:
    title: Import
    told: Import the same instance back, as it now is.
    cli: |
      {{unchanged}}
      aws cloudformation create-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" "$(template {{stage}})" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND \
        --change-set-type IMPORT --resources-to-import "$(imports {{imports}})"
      gate {{expected}}
      aws cloudformation execute-change-set --stack-name "$STACK" --change-set-name "$PREVIEW"
      await_stack IMPORT_COMPLETE
    iam:
      - { on: any, when: stack, by_cloudformation: true, actions: [ssm:DescribeAssociation] }
      - { on: instance, when: stack, by_cloudformation: true, actions: [ec2:DeleteTags] }
  restore:
    title: Restore
    told: Deploy your own template with the new values.
    by_hand: >-
      If a value from SSM has moved, a variant that keeps those values frozen goes in its place. `settle_lock` narrows
      the lock to the instances that have changed.
    cli: |
      {{choice}}
      aws cloudformation create-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" "$(template "$final")" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND
      gate {{expected}}
      delete_preview
      {{lock}}
      aws cloudformation update-stack --stack-name "$STACK" "$(template "$final")" \
        --parameters "$(parameters{{values}})" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND \
        --stack-policy-during-update-body {{guard}}
      await_stack UPDATE_COMPLETE
      echo "The stack now has work/$final.$EXTENSION"
    iam: *updating
  settle:
    title: Settle
    told: Wait for the work that goes on in the background.
  verify:
    title: Verify
    told: Check that nothing else has changed.
    cli: |
      expect_same_resources
      {{results}}
      delete_uploads {{templates}}
