#!/usr/bin/env bash
# The usual recipe, with the AWS CLI and its waiters. It previews only the import and checks nothing, so it suits
# only a stack in which nothing refers to the instance. The four templates are in the working directory.
# Usage: recipe.sh STACK LOGICAL_ID SIZE
set -euo pipefail
stack=$1 resource=$2 size=$3

update() {
    aws cloudformation update-stack --stack-name "$stack" --template-body "file://$1"
    aws cloudformation wait stack-update-complete --stack-name "$stack"
}

instance=$(aws cloudformation describe-stack-resource --stack-name "$stack" --logical-resource-id "$resource" \
    --query StackResourceDetail.PhysicalResourceId --output text)
volume=$(aws ec2 describe-instances --instance-ids "$instance" \
    --query 'Reservations[0].Instances[0].BlockDeviceMappings[0].Ebs.VolumeId' --output text)

update retained.yaml
update removed.yaml

# The CLI has no waiter for this.
aws ec2 modify-volume --volume-id "$volume" --size "$size"
while [[ $(aws ec2 describe-volumes-modifications --volume-ids "$volume" \
    --query 'VolumesModifications[0].ModificationState' --output text) == modifying ]]; do
    sleep 1
done

aws cloudformation create-change-set --stack-name "$stack" --change-set-name import --change-set-type IMPORT \
    --template-body file://imported.yaml --resources-to-import \
    "ResourceType=AWS::EC2::Instance,LogicalResourceId=$resource,ResourceIdentifier={InstanceId=$instance}"
aws cloudformation wait change-set-create-complete --stack-name "$stack" --change-set-name import
aws cloudformation execute-change-set --stack-name "$stack" --change-set-name import
aws cloudformation wait stack-import-complete --stack-name "$stack"

update final.yaml
