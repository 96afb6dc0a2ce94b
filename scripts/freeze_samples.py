#!/usr/bin/env python3
"""Freeze what a release stores, from runs that are killed while the instance is out of its stack.

Each sample holds the run's directory, the template in the stack, and in `aws.json` the calls that bring a fresh
sandbox to that moment. A released sample never changes, so one that exists is left alone.

Usage: scripts/freeze_samples.py BINARY DIRECTORY      (for example target/debug/cfn-inplace state/v1/open)
"""

import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

STACK = "web"
AMI = "ami-0123456789abcdef0"
AMI_KEY = "/app/ami"

YAML = f"""\
# The web server.
Parameters:
  Size: {{Type: Number, Default: 8, MaxValue: 10}}
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties: {{GroupDescription: web, VpcId: vpc-0123456789abcdef0}}
  Admin:
    Type: AWS::EC2::SecurityGroup
    Properties: {{GroupDescription: admin, VpcId: vpc-0123456789abcdef0}}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {{CidrBlock: 10.0.0.0/24, VpcId: vpc-0123456789abcdef0}}
  Server:
    Type: AWS::EC2::Instance
    Properties:
      ImageId: {AMI}
      InstanceType: t3.micro
      NetworkInterfaces:
        - DeviceIndex: 0
          SubnetId: !Ref Subnet
          GroupSet: [!Ref Web]
      BlockDeviceMappings:
        - DeviceName: /dev/xvda
          Ebs:
            VolumeSize: !Ref Size
            VolumeType: gp2
  Address:
    Type: AWS::SSM::Parameter
    Properties:
      Type: String
      Value: !GetAtt Server.PrivateIp
Outputs:
  Id:
    Value: !Ref Server
"""

JSON = json.dumps(
    {
        "Mappings": {"Disks": {"Root": {"Size": 8}}},
        "Resources": {
            "Server": {
                "Type": "AWS::EC2::Instance",
                "Properties": {
                    "ImageId": AMI,
                    "InstanceType": "t3.micro",
                    "BlockDeviceMappings": [
                        {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": {"Fn::FindInMap": ["Disks", "Root", "Size"]}}}
                    ],
                },
            }
        },
        "Outputs": {"Id": {"Value": {"Fn::Sub": "server ${Server}"}}},
    },
    indent=2,
)

FOLLOWING_SSM = YAML.replace(AMI, "!Ref Ami").replace(
    "Parameters:\n",
    f"Parameters:\n  Ami: {{Type: 'AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>', Default: {AMI_KEY}}}\n",
)
# A dynamic reference sends `release` under a temporary policy, which is what needs the interlock.
WITH_DYNAMIC_REFERENCE = YAML.replace("GroupDescription: admin", f"GroupDescription: '{{{{resolve:ssm:{AMI_KEY}}}}}'")
EDITED = YAML.replace("VolumeType: gp2", "VolumeType: gp3\n        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5}}")
WITH_MORE = YAML.replace("VolumeType: gp2", "VolumeType: gp3").replace(
    "Outputs:", "  Alerts: {Type: AWS::SNS::Topic}\nOutputs:"
)
IN_THE_WAY = json.dumps(
    {
        "Statement": [
            {"Effect": "Allow", "Action": "Update:*", "Principal": "*", "Resource": "*"},
            {"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "LogicalResourceId/Server"},
        ]
    }
)


@dataclass
class Scenario:
    command: str
    template: str = YAML
    # A pattern makes a fleet.
    stacks: str = STACK
    # The run is killed before this write, and `nth` of its kind.
    stop_before: str = "ModifyVolume"
    nth: int = 1
    moves_ami: bool = False
    grown_by_hand: bool = False
    files: dict[str, str] = field(default_factory=dict)
    policy: str | None = None
    is_locked: bool = False


SCENARIOS = {
    "json": Scenario("resize --size 16 --type gp3", JSON),
    "apply": Scenario("apply --template new.yaml", files={"new.yaml": EDITED}),
    "add-volume": Scenario("add-volume --size 5", stop_before="CreateVolume"),
    "security-groups": Scenario("security-groups --add Admin", stop_before="ModifyNetworkInterfaceAttribute"),
    "sync": Scenario("sync", stop_before="ExecuteChangeSet", nth=3, grown_by_hand=True),
    "moved-ami": Scenario("resize --size 16", FOLLOWING_SSM, moves_ami=True),
    "interlock": Scenario("resize --size 16", WITH_DYNAMIC_REFERENCE),
    "fleet": Scenario("resize --size 16", stacks=f"{STACK}*"),
    "deploy": Scenario("deploy --template-file new.yaml", files={"new.yaml": WITH_MORE}),
    "overridden-policy": Scenario("resize --size 16 --override-stack-policy", policy=IN_THE_WAY),
    "locked": Scenario("resize --size 16", is_locked=True),
}


class Sandbox:
    """A running sandbox, which records what is arranged in it."""

    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self.arranged: list[dict[str, Any]] = []

    def post(self, path: str, body: str, headers: dict[str, str]) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.endpoint + path, body.encode(), headers)) as reply:
            return bytes(reply.read())

    def control(self, command: str, **fields: object) -> Any:
        return json.loads(self.post(f"/_sandbox/{command}", json.dumps(fields), {}))

    def arrange(self, command: str, **fields: object) -> None:
        self.arranged.append({"control": command, "fields": fields})
        self.control(command, **fields)

    def call(self, service: str, action: str, **params: str) -> None:
        self.arranged.append({"service": service, "action": action, "params": params})
        signature = f"AWS4-HMAC-SHA256 Credential=sandbox/20260101/us-east-1/{service}/aws4_request, Signature=0"
        self.post("/", urllib.parse.urlencode({"Action": action, **params}), {"Authorization": signature})
        self.control("settle")


def set_up(sandbox: Sandbox, scenario: Scenario) -> None:
    sandbox.control("reset")
    sandbox.arrange("parameter", name=AMI_KEY, value=AMI)
    sandbox.call("cloudformation", "CreateStack", StackName=STACK, TemplateBody=scenario.template)
    state = sandbox.control("state")
    if scenario.policy:
        sandbox.call("cloudformation", "SetStackPolicy", StackName=STACK, StackPolicyBody=scenario.policy)
    if scenario.moves_ami:
        sandbox.arrange("parameter", name=AMI_KEY, value="ami-0fedcba9876543210")
    if scenario.grown_by_hand:
        sandbox.call("ec2", "ModifyVolume", VolumeId=next(iter(state["volumes"])), Size="16")
    for instance_id, instance in state["instances"].items():
        sandbox.arranged.append(
            {"control": "drift", "fields": {"id": instance_id, "launch_time": instance["launch_time"]}}
        )


def writes_of_the_run(sandbox: Sandbox) -> list[dict[str, Any]]:
    """The log has no templates, so a call that sends one names the stage."""
    writes = []
    for call in sandbox.control("calls"):
        name = call["params"].get("ChangeSetName", call["params"].get("ClientRequestToken", ""))
        if not call["write"] or call["fault"] or "preflight" in name or call["action"] == "DeleteChangeSet":
            continue
        write = {key: call[key] for key in ("service", "action", "params")}
        if call["action"] in ("CreateChangeSet", "UpdateStack"):
            write["stage"] = name.split("-")[-2]
        elif call["action"] == "ExecuteChangeSet":
            # A change set's ARN is random, and its name is not.
            write["params"]["ChangeSetName"] = re.sub(r".*:changeSet/(.*)/.*", r"\1", name)
        writes.append(write)
    return writes


def freeze(binary: Path, sandbox: Sandbox, scenario: Scenario, sample: Path) -> None:
    set_up(sandbox, scenario)
    sample.mkdir(parents=True)
    environment = {
        "AWS_ENDPOINT_URL": sandbox.endpoint,
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "sandbox",
        "AWS_SECRET_ACCESS_KEY": "sandbox",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_EC2_METADATA_DISABLED": "true",
        "CFN_INPLACE_STATE_DIR": str(sample / "runs"),
    }
    command = [str(binary), *scenario.command.split(), "--stack", scenario.stacks]
    with tempfile.TemporaryDirectory() as work:
        for name, text in scenario.files.items():
            Path(work, name).write_text(text)
        if scenario.is_locked:
            locking = [str(binary), "lock", "--stack", STACK]
            subprocess.run(locking, env=environment, cwd=work, check=True, capture_output=True)
            lock = sandbox.control("state")["stacks"][STACK]["policy"]
            sandbox.call("cloudformation", "SetStackPolicy", StackName=STACK, StackPolicyBody=lock)
        if scenario.command.startswith("resize") and scenario.stacks == STACK:
            saving = [*command, "--plan-out", str(sample / "plan.json")]
            subprocess.run(saving, env=environment, cwd=work, check=True, capture_output=True)
        sandbox.control("clear-calls")
        sandbox.control("fault", effect="hold_before", action=scenario.stop_before, nth=scenario.nth, writes_only=True)
        with subprocess.Popen([*command, "--yes"], env=environment, cwd=work, stderr=subprocess.PIPE) as run:
            while not sandbox.control("faults")["held"]:
                if run.poll() is not None:
                    sys.exit(f"`{scenario.command}` ended too soon:\n{run.communicate()[1].decode()}")
                time.sleep(0.05)
            run.kill()

    record = {"before": sandbox.arranged, "run": writes_of_the_run(sandbox)}
    (sample / "aws.json").write_text(json.dumps(record, indent=1) + "\n")
    extension = next(sample.glob("runs/*/original.*")).suffix
    (sample / f"stored-template{extension}").write_text(sandbox.control("state")["stacks"][STACK]["template"])
    for lock in list(sample.glob("runs/*/lock")):
        lock.unlink()
    for file in filter(Path.is_file, sample.rglob("*")):
        file.chmod(0o644)
        if str(sample.parent) in file.read_text() or work in file.read_text():
            sys.exit(f"{file} holds a path of this machine.")


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    binary, directory = (Path(argument).resolve() for argument in sys.argv[1:])
    with subprocess.Popen([binary, "sandbox", "--empty", "--json"], stdout=subprocess.PIPE) as server:
        try:
            endpoint = json.loads(next(iter(server.stdout or [])))["endpoint"]
            for name, scenario in SCENARIOS.items():
                if not (directory / name).exists():
                    freeze(binary, Sandbox(endpoint), scenario, directory / name)
                    print(directory / name)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
