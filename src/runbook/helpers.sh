# shellcheck shell=sh
# shellcheck disable=SC2016 # Backticks in single quotes are JMESPath literals.
# The look-ups and checks that RUNBOOK.md calls. What they learn is kept in work/.

# zsh splits no words by itself. A plain `emulate sh` would turn `set -e` off.
[ -z "${ZSH_VERSION:-}" ] || emulate sh -o errexit

: "${STACK:?Set it to the name of the stack: export STACK=NAME}" "${EXTENSION:?}" "${RESTARTING:?}"
export AWS_PAGER='' AWS_CLI_FILE_ENCODING=UTF-8
PREVIEW="cfn-inplace-runbook-$(date +%s)"

fail() {
  printf 'Stopped: %s\n' "$*" >&2
  exit 1
}

warn() { printf 'Warning: %s\n' "$*" >&2; }

DEADLINE=$(($(date +%s) + ${TIMEOUT_SECONDS:-3600}))
pause() {
  [ "$(date +%s)" -lt "$DEADLINE" ] ||
    fail "gave up waiting after ${TIMEOUT_SECONDS:-3600} s. AWS carries on: look at the stack and the volume before you go on"
  sleep "${POLL_SECONDS:-3}"
}

stack() { aws cloudformation describe-stacks --stack-name "$STACK" --query "Stacks[0].$1" --output text; }

list_resources() {
  aws cloudformation list-stack-resources --stack-name "$STACK" --output text \
    --query 'StackResourceSummaries[].[LogicalResourceId, PhysicalResourceId]'
}

# A resource's id when the run began. Empty if its condition is false.
physical_id() { awk -v id="$1" '$1 == id { print $2 }' work/resources; }

instance() {
  [ -n "$(physical_id "$1")" ] || fail "stack $STACK has no resource $1"
  aws ec2 describe-instances --instance-ids "$(physical_id "$1")" --query "Reservations[0].Instances[0].$2" --output text
}

parameter() {
  case $1 in
    AWS::Partition) cut -d: -f2 work/stack-id ;;
    AWS::Region) cut -d: -f4 work/stack-id ;;
    AWS::AccountId) cut -d: -f5 work/stack-id ;;
    AWS::StackName) cut -d/ -f2 work/stack-id ;;
    *) stack "Parameters[?ParameterKey=='$1'] | [0].not_null(ResolvedValue, ParameterValue)" ;;
  esac
}

# ---- Before anything changes

begin() {
  resources=$(list_resources)
  case $resources in
    *CfnInplaceMarker*) fail "a run is open on $STACK. Go on from the step where it stopped" ;;
  esac
  state=$(stack StackStatus)
  case $state in
    CREATE_COMPLETE | UPDATE_COMPLETE | UPDATE_ROLLBACK_COMPLETE | IMPORT_COMPLETE | IMPORT_ROLLBACK_COMPLETE) ;;
    *) fail "stack $STACK is $state" ;;
  esac
  mkdir -p work
  printf '%s\n' "$resources" | sort >work/resources
  stack StackId >work/stack-id
  stack 'Parameters[].[ParameterKey] || `[]`' >work/parameter-names
  stack 'Outputs[].[OutputKey, OutputValue] || `[]`' | sort >work/outputs
  # A byte order mark is not sent.
  printf '1s/^\357\273\277//\n' >work/values.sed
}

expect_parameter() {
  value=$(parameter "$1")
  [ "$value" = "$2" ] || fail "$1 is \"$value\", not \"$2\". Render again with --parameter $1=VALUE"
}

expect_resource() {
  [ "$(physical_id "$1")" = "$2" ] || fail "$1 is no longer $2. Make a new plan"
}

# The lock is a statement at the end of the stack's policy. It stands twice, which tells it from one of your own.
ALLOW_ALL='{"Statement":[{"Effect":"Allow","Action":"Update:*","Principal":"*","Resource":"*"}]}'
DENIAL='{"Effect":"Deny","Action":["Update:Replace"],"Principal":"*","Resource":'
ANY_INSTANCE='"*","Condition":{"StringEquals":{"ResourceType":["AWS::EC2::Instance"]}}'

as_pattern() { printf '%s' "$1" | sed 's/[[*]/\\&/g'; }

# Writes the policy without the lock to work/policy, and the logical ids that the lock covers to work/locked.
read_stack_policy() {
  policy=$(aws cloudformation get-stack-policy --stack-name "$STACK" --query StackPolicyBody --output text)
  policy=$(printf '%s' "$policy" | tr -d ' \t\r\n')
  case $policy in None | '' | '{}') policy=$ALLOW_ALL ;; esac
  by_id=",\\($(as_pattern "$DENIAL")\\[\\([^]]*\\)]}\\),\\1"
  by_type=",\\($(as_pattern "$DENIAL$ANY_INSTANCE")}\\),\\1"
  printf '%s\n' "$policy" | sed -e "s/$by_id//" -e "s/$by_type//" >work/policy
  ids=$(printf '%s\n' "$policy" | sed -n "s/.*$by_id.*/\\2/p")
  # A lock by type is left from a run that was given up, and counts for every instance.
  all=$(printf '%s\n' "$policy" | grep -c "$by_type" || true)
  awk -v ids="$ids" -v all="$all" '$2 ~ /^i-/ && (all || index(ids, "/" $1 "\"")) { print $1 }' work/resources >work/locked
}

# The guard takes the place of the stack's policy, so it must not lift one unasked.
expect_no_stack_policy() {
  [ "$(cat work/policy)" = "$ALLOW_ALL" ] || [ "${OVERRIDE_STACK_POLICY:-}" = yes ] ||
    fail "$STACK has a stack policy. To use temporary stack policies in its place: export OVERRIDE_STACK_POLICY=yes"
}

# Stores the policy with a lock on the resources $1, or with none.
set_lock() {
  [ "${NO_LOCK:-}" != yes ] || [ -s work/locked ] || return 0
  own=$(cat work/policy)
  case $own in
    *'"Statement":['*']}') ;;
    *) fail "the policy of $STACK does not end with a list of statements. To go on without a lock: export NO_LOCK=yes" ;;
  esac
  lock=''
  [ -z "$1" ] || lock=",$DENIAL$1},$DENIAL$1}"
  aws cloudformation set-stack-policy --stack-name "$STACK" --stack-policy-body "${own%??}$lock]}" ||
    fail "the lock could not be set. To go on without one: export NO_LOCK=yes"
}

# By type, since CloudFormation refuses a template that lacks a resource which the policy names.
hold_lock() { set_lock "$ANY_INSTANCE"; }

# Locks the instances that are named, and those that were locked before.
settle_lock() {
  [ "${NO_LOCK:-}" != yes ] || set --
  ids=$(printf '%s\n' "$@" | cat - work/locked | LC_ALL=C sort -u | sed -n 's|..*|"LogicalResourceId/&"|p' | paste -s -d, -)
  set_lock "${ids:+[$ids]}"
}

expect_instances_locked() {
  policy=$(aws cloudformation get-stack-policy --stack-name "$1" --query StackPolicyBody --output text)
  policy=$(printf '%s' "$policy" | tr -d ' \t\r\n')
  ! printf '%s' "$policy" | grep -q '"Deny"[^}]*"Update:Replace"[^}]*"AWS::EC2::Instance"' || return 0
  lock="$DENIAL$ANY_INSTANCE}"
  case $policy in
    None | '' | '{}')
      by_hand="aws cloudformation set-stack-policy --stack-name $1 --stack-policy-body '${ALLOW_ALL%??},$lock,$lock]}'"
      ;;
    *) by_hand="end its stack policy with the statement $lock" ;;
  esac
  fail "an update could replace an instance of a nested stack. Lock that stack first. The lock stays afterwards.
  With the tool: cfn-inplace lock --stack $1
  Without it: $by_hand"
}

# Each update also updates the nested stacks of the stack $1, which its own policy does not protect.
expect_nested_stacks_locked() {
  children=$(aws cloudformation list-stack-resources --stack-name "$1" --output text \
    --query "StackResourceSummaries[?ResourceType=='AWS::CloudFormation::Stack'].PhysicalResourceId")
  for child in $children; do
    instances=$(aws cloudformation list-stack-resources --stack-name "$child" --output text \
      --query "StackResourceSummaries[?ResourceType=='AWS::EC2::Instance'].LogicalResourceId")
    [ -z "$instances" ] || expect_instances_locked "$child"
    expect_nested_stacks_locked "$child"
  done
}

# An import ends with an update, which would put the template's values back and so restart the instance.
expect_no_drift() {
  instance "$1" '[State.Name, LaunchTime, InstanceType]' >"work/instance-$1"
  case $(cut -f1 "work/instance-$1") in
    running | stopped) ;;
    *) fail "$1 is neither running nor stopped" ;;
  esac
  [ -z "${2:-}" ] || [ "$(cut -f3 "work/instance-$1")" = "$2" ] ||
    fail "$1 is not a $2, as the template says. Use cfn-inplace sync first"
  if drift=$(aws cloudformation detect-stack-resource-drift --stack-name "$STACK" --logical-resource-id "$1" \
    --query 'StackResourceDrift.PropertyDifferences[].PropertyPath' --output text 2>/dev/null); then
    for property in $RESTARTING Volumes; do
      case $drift in
        */"$property"*) fail "$1 has drifted in $drift. Make it and the template agree first" ;;
      esac
    done
  else
    [ "${NO_DRIFT_DETECTION:-}" = yes ] ||
      fail "drift detection failed. If nobody has changed the UserData of $1 by hand: export NO_DRIFT_DETECTION=yes"
  fi
}

# expect_data_disks RESOURCE COUNT: an import might detach the data disks beyond those that Volumes lists.
expect_data_disks() {
  disks=$(instance "$1" 'length(BlockDeviceMappings)')
  [ "$((disks - 1))" -le "$2" ] ||
    fail "$1 has data disks that its Volumes may not list, and an import could detach them. If a condition decides \
the list, render again with --parameter. Otherwise use aws ec2 modify-volume, and leave the template as it is"
}

# A new type or UserData takes a stop, and the import would undo it with another.
expect_not_stopped_since() {
  [ ! -f "work/instance-$1" ] || instance "$1" '[State.Name, LaunchTime, InstanceType]' | diff "work/instance-$1" - ||
    fail "$1 was stopped or started after the first block. If its type and UserData are the same: rm work/instance-$1"
  instance "$1" '[State.Name, LaunchTime, InstanceType]' >"work/instance-$1"
}

# find_volume NUMBER RESOURCE [DEVICE | root | only]
find_volume() {
  case ${3:-} in
    '') id=$(physical_id "$2") ;;
    only) id=$(instance "$2" 'BlockDeviceMappings[].Ebs.VolumeId') ;;
    *)
      device=$3
      [ "$device" != root ] || device=$(instance "$2" RootDeviceName)
      disks=$(instance "$2" 'BlockDeviceMappings[].[DeviceName, Ebs.VolumeId]')
      id=$(printf '%s\n' "$disks" | awk -v name="${device#/dev/}" '$1 == name || $1 == "/dev/" name { print $2 }')
      ;;
  esac
  case $id in
    '' | *[!a-z0-9-]*) fail "$2 does not have exactly one volume at ${3:-all}. Render again with --device NAME" ;;
  esac
  echo "$id" >"work/volume-$1"
  case $(modification "$1") in
    modifying | optimizing) warn "$id is being modified, and EC2 takes no other change until that has completed." ;;
  esac
}

volume() { cat "work/volume-$1"; }

modification() {
  aws ec2 describe-volumes-modifications --filters "Name=volume-id,Values=$(volume "$1")" \
    --query 'VolumesModifications[-1].ModificationState' --output text
}

# expect_size NUMBER -le|-eq GIB
expect_size() {
  size=$(aws ec2 describe-volumes --volume-ids "$(volume "$1")" --query 'Volumes[0].Size' --output text)
  test "$size" "$2" "$3" || fail "$(volume "$1") has $size GiB. Render again with an absolute --size, no smaller than that"
}

# ---- Placeholders

# fill PLACEHOLDER COMMAND...: only a value that means the same anywhere in YAML, JSON and sed is taken.
fill() {
  placeholder=$1
  shift
  value=$("$@") || fail "cannot look up $placeholder"
  [ "$value" != None ] || fail "AWS has no value for $placeholder"
  [ "$(printf '%s' "$value" | LC_ALL=C tr -d 'A-Za-z0-9._/:@+=,-' | wc -c)" -eq 0 ] ||
    fail "the value of $placeholder cannot be filled in as it is. Use cfn-inplace render --plan"
  printf 's|%s|%s|g\n' "$placeholder" "$value" >>work/values.sed
  printf '%s = %s\n' "$placeholder" "$value"
}

# What Fn::GetAtt gives. A running instance that lacks it can only be asked in a branch that is not taken.
attribute() {
  value=$(instance "$1" "$2") || exit
  [ "$value" != None ] || [ "$(cut -f1 "work/instance-$1")" != running ] || value=unused
  echo "$value"
}

image() {
  if [ -z "$(physical_id "$1")" ]; then echo unused; else instance "$1" ImageId; fi
}

launch_image() {
  [ -n "$(physical_id "$1")" ] || { echo unused && return; }
  aws ec2 describe-launch-template-versions --launch-template-id "$(physical_id "$1")" --versions "\$Latest" \
    --query 'LaunchTemplateVersions[0].LaunchTemplateData.ImageId' --output text
}

ssm() { aws ssm get-parameter --name "$1" --query "Parameter.$2" --output text; }

# The CLI prints a time either in seconds or in ISO 8601.
seconds() {
  echo "$1" | awk -F '[-T:Z+]' 'NF == 1 { print; exit } {
    y = $1 - ($2 < 3); m = ($2 + 9) % 12
    days = 365 * y + int(y / 4) - int(y / 100) + int(y / 400) + int((153 * m + 2) / 5) + $3 - 719469
    printf "%.3f\n", days * 86400 + $4 * 3600 + $5 * 60 + $6 }'
}

# The latest version of an SSM parameter, provided that it is older than the stack's last deployment.
deployed_version() {
  export TZ=UTC
  if ! found=$(ssm "$1" '[Version, LastModifiedDate]' 2>work/error); then
    # Only a branch that is not taken can name a parameter that does not exist.
    grep -q ParameterNotFound work/error && echo 1 && return
    fail "$(cat work/error)"
  fi
  case $(stack StackStatus) in
    *ROLLBACK* | IMPORT_*) deployed=$(stack CreationTime) || exit ;;
    *) deployed=$(stack 'not_null(LastUpdatedTime, CreationTime)') || exit ;;
  esac
  awk -v changed="$(seconds "$(echo "$found" | cut -f2)")" -v deployed="$(seconds "$deployed")" \
    'BEGIN { exit !(changed + 0 <= deployed + 0) }' ||
    fail "$1 may have moved since the last deployment. Pin its deployed version in the template, and deploy that first"
  echo "$found" | cut -f1
}

# still KEY Value|Version EXPECTED: whether SSM gives what was frozen.
still() {
  [ "$(ssm "$1" "$2")" = "$(printf '%s\n' "$3" | sed -f work/values.sed)" ] && return
  warn "$1 has moved in SSM, so the values from SSM stay frozen."
  return 1
}

parameter_key() { stack "Parameters[?ParameterKey=='$1'] | [0].ParameterValue"; }

# ---- Templates

is_large() { [ "$(wc -c <"work/$1.$EXTENSION")" -gt 51200 ]; }

object_key() { echo "${BUCKET_PREFIX:-cfn-inplace}/runbook/$(cut -d/ -f3 work/stack-id)/$1.template"; }

# Fills in each template, and uploads those that are too large to send inline.
prepare_templates() {
  for name; do
    file=$name.$EXTENSION
    if [ -z "$(tail -c 1 "$file")" ]; then
      LC_ALL=C sed -f work/values.sed "$file" >"work/$file"
    else
      # Some seds add a final newline, which would change a block scalar at the end of the file.
      printf '%s' "$(LC_ALL=C sed -f work/values.sed "$file")" >"work/$file"
    fi
    ! grep -q '@PLACEHOLDER-' "work/$file" || fail "work/$file still has a placeholder"
    if is_large "$name"; then
      [ -n "${BUCKET:-}" ] || fail "$file is over 51,200 bytes. Name a bucket in the stack's region: export BUCKET=NAME"
      aws s3api put-object --bucket "$BUCKET" --key "$(object_key "$name")" --body "work/$file" \
        --expected-bucket-owner "$(parameter AWS::AccountId)" >/dev/null
    fi
  done
}

delete_uploads() {
  for name; do
    ! is_large "$name" || aws s3api delete-object --bucket "$BUCKET" --key "$(object_key "$name")" >/dev/null
  done
}

# The option that hands a template to CloudFormation.
template() {
  is_large "$1" || { echo "--template-body=file://work/$1.$EXTENSION" && return; }
  case $(parameter AWS::Partition) in
    aws-cn) suffix=amazonaws.com.cn ;;
    aws-eusc) suffix=amazonaws.eu ;;
    *) suffix=${URL_SUFFIX:-amazonaws.com} ;;
  esac
  echo "--template-url=https://s3.$(parameter AWS::Region).$suffix/$BUCKET/$(object_key "$1")"
}

# parameters [NAME[=VALUE]]...: those values, and UsePreviousValue for each bare name and every other parameter.
parameters() {
  separator=''
  printf '['
  while read -r name; do
    setting='"UsePreviousValue": true'
    for pair; do
      [ "${pair%%=*}" != "$name" ] || setting="\"ParameterValue\": \"${pair#*=}\""
    done
    printf '%s{"ParameterKey": "%s", %s}' "$separator" "$name" "$setting"
    separator=', '
  done <work/parameter-names
  for pair; do
    grep -qxF -- "${pair%%=*}" work/parameter-names && continue
    case $pair in
      *=*) printf '%s{"ParameterKey": "%s", "ParameterValue": "%s"}' "$separator" "${pair%%=*}" "${pair#*=}" ;;
      *) printf '%s{"ParameterKey": "%s", "UsePreviousValue": true}' "$separator" "$pair" ;;
    esac
    separator=', '
  done
  printf ']'
}

# imports LOGICAL_ID[=INSTANCE]...
imports() {
  separator=''
  printf '['
  for pair; do
    printf '%s{"ResourceType": "AWS::EC2::Instance", "LogicalResourceId": "%s", "ResourceIdentifier": {"InstanceId": "%s"}}' \
      "$separator" "${pair%%=*}" "$(physical_id "${pair#*=}")"
    separator=', '
  done
  printf ']'
}

# ---- Previews

preview() {
  aws cloudformation describe-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" --query "$1" --output text
}

delete_preview() { aws cloudformation delete-change-set --stack-name "$STACK" --change-set-name "$PREVIEW"; }

# Succeeds if the preview could be made. If not, it is deleted and $reason says why.
await_preview() {
  while :; do
    state=$(preview Status) || exit
    case $state in
      CREATE_COMPLETE*) return ;;
      CREATE_*) pause ;;
      *) break ;;
    esac
  done
  reason=$(preview StatusReason)
  delete_preview
  return 1
}

# The CLI lays a JSON template out anew, and CloudFormation gives `?` for each character outside ASCII.
fingerprint() { printf '%s' "$(LC_ALL=C tr -d '\r?\200-\377' | sed "$1")" | cksum; }

# The other templates are right only if they were made from the deployed one.
expect_deployed_template() {
  file=work/deployed.$EXTENSION form=text layout=''
  [ ! -f deployed.listing ] || file=deployed.listing form=json layout='s/^ *//'
  stored=$(aws cloudformation get-template --stack-name "$STACK" --template-stage Original --query TemplateBody --output "$form")
  [ "$(printf '%s' "$stored" | fingerprint "$layout")" != "$(fingerprint "$layout" <"$file")" ] || return 0
  # A preview has no row for an output, so only one that finds no change at all will do.
  aws cloudformation create-change-set --stack-name "$STACK" --change-set-name "$PREVIEW" "$(template deployed)" \
    --parameters "$(parameters)" --capabilities CAPABILITY_NAMED_IAM CAPABILITY_AUTO_EXPAND >/dev/null
  reason='it differs, or a value from SSM has moved'
  ! await_preview || delete_preview
  case $reason in
    *"didn't contain changes"* | *"No updates are to be performed"*) ;;
    *) fail "deployed.$EXTENSION is not what the stack has ($reason). Render again from the very file that was deployed" ;;
  esac
}

# gate REQUIRED ALLOWED: stops unless the preview has just the REQUIRED rows, as ACTION:ID, and Modify rows that
# ALLOWED explains. An ID in that may follow another resource, and an ID.NAME may have that property rewritten.
# A Remove row must say PolicyAction: Retain.
gate() {
  await_preview || fail "CloudFormation cannot prepare the change: $reason"
  updated=$(stack LastUpdatedTime)
  direct="Target.Name=='BlockDeviceMappings' || !contains(['ResourceAttribute', 'ResourceReference', 'Automatic'], ChangeSource)"
  preview "Changes[].ResourceChange.[Action, LogicalResourceId, PolicyAction || '-', Replacement || '-',
    join(',', Details[?$direct].not_null(Target.Name, Target.Attribute) || \`[]\`)]" >work/preview
  cat work/preview
  objections=$(awk -v required="$1" -v allowed="$2" '
    function listed(name,  pattern) {
      if (name in may) return 1
      for (pattern in may) if (sub(/\*$/, "", pattern) && index(name, pattern) == 1) return 1
    }
    BEGIN {
      for (n = split(required, list, " "); n; n--) missing[list[n]]
      for (n = split(allowed, list, " "); n; n--) may[list[n]]
    }
    $1 == "Modify" {
      if (!listed($2)) print "It modifies " $2 "."
      else for (n = split($5, list, ","); n; n--)
        if (list[n] == "BlockDeviceMappings" || !listed($2 "." list[n]) && !listed($2 ".Properties"))
          print "It changes " list[n] " of " $2 "."
      if (required ~ /^Import/ && $4 != "False")
        print "It may replace " $2 ", and an import cannot run under a temporary stack policy."
      next
    }
    !(($1 ":" $2) in missing) { print "It has the row " $1 " " $2 "." }
    $1 == "Remove" && $2 != "CfnInplaceMarker" && $3 != "Retain" { print "It does not promise to retain " $2 "." }
    { delete missing[$1 ":" $2] }
    END { for (row in missing) print "It lacks the row " row "." }' work/preview)
  [ -z "$objections" ] || {
    delete_preview
    fail "the preview is not what was planned, so it was not run. $objections"
  }
}

# expect_importable [known]: an import under a second id should fail only because the stack still has the instance.
# With `known`, only an answer that the real import is known to meet too is a reason to stop.
expect_importable() {
  if await_preview; then
    delete_preview
  else
    case ${1:-}:$reason in
      *"already exists in stack"*) ;;
      *"cannot modify or add"* | *"have modified resources"* | *"not supported"* | *"not authorized"* | :*)
        fail "CloudFormation may not take the instance back: $reason" ;;
      *) warn "the trial import got an answer that is not known: $reason" ;;
    esac
  fi
}

# ---- Waiting

# Until the time that `gate` noted has moved, the status is still that of the operation before.
await_stack() {
  while :; do
    state=$(stack "[LastUpdatedTime, StackStatus]")
    case $state in
      "$updated"* | *_IN_PROGRESS) pause ;;
      *[[:space:]]"$1") return ;;
      *) fail "stack $STACK is ${state##*[[:space:]]}. Its events say why" ;;
    esac
  done
}

# volume_has NUMBER OPTION VALUE...: the options are those of modify-volume.
volume_has() {
  id=$(volume "$1")
  shift
  wanted=VolumeId
  while [ $# -gt 1 ]; do
    case $1 in
      --size) wanted="$wanted && Size==\`$2\`" ;;
      --volume-type) wanted="$wanted && VolumeType=='$2'" ;;
      --iops) wanted="$wanted && Iops==\`$2\`" ;;
      --throughput) wanted="$wanted && Throughput==\`$2\`" ;;
    esac
    shift 2
  done
  found=$(aws ec2 describe-volumes --volume-ids "$id" --query "Volumes[?$wanted].VolumeId" --output text) || exit
  [ "$found" = "$id" ]
}

# The volume and its modification can each lag the other, so both must agree.
await_volume() {
  while :; do
    state=$(modification "$1")
    [ "$state" = modifying ] || ! volume_has "$@" || return 0
    [ "$state" != failed ] || fail "EC2 could not modify $(volume "$1")"
    pause
  done
}

# ---- At the end

expect_same_resources() {
  list_resources | sort | diff work/resources - || fail "the stack's resources are not what they were"
  stack 'Outputs[].[OutputKey, OutputValue] || `[]`' | sort | diff work/outputs - || warn "those outputs have changed."
}

expect_same_instance() {
  instance "$1" '[State.Name, LaunchTime, InstanceType]' | diff "work/instance-$1" - || fail "$1 has been restarted"
}
