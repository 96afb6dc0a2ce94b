"""The same app as app.ts."""

from typing import Any

import aws_cdk as cdk
from aws_cdk import aws_ec2 as ec2

app = cdk.App()
gp2 = ec2.BlockDeviceVolume.ebs(20, volume_type=ec2.EbsDeviceVolumeType.GP2)
gp2_root = [ec2.BlockDevice(device_name="/dev/xvda", volume=gp2)]
steady = ec2.MachineImage.latest_amazon_linux2()


def network(name: str) -> dict[str, Any]:
    stack = cdk.Stack(app, name)
    vpc = ec2.Vpc.from_vpc_attributes(
        stack,
        "Vpc",
        vpc_id="vpc-0123456789abcdef0",
        availability_zones=["us-east-1a"],
        private_subnet_ids=["subnet-0123456789abcdef0"],
    )
    return {"scope": stack, "id": "Web", "vpc": vpc, "instance_type": ec2.InstanceType("t3.micro")}


instance = ec2.Instance(
    **network("bare"),
    machine_image=steady,  # an argument of bare
    # more arguments of bare
)
# after the instance of bare

instance = ec2.Instance(
    **network("retyped"),
    machine_image=steady,  # an argument of retyped
    block_devices=gp2_root,  # an argument of retyped
    # more arguments of retyped
)
# after the instance of retyped

instance = ec2.Instance(
    **network("faster"),
    machine_image=steady,  # an argument of faster
    block_devices=gp2_root,  # an argument of faster
    # more arguments of faster
)
# after the instance of faster

instance = ec2.Instance(
    **network("added"),
    machine_image=steady,  # an argument of added
    block_devices=gp2_root,  # an argument of added
    # more arguments of added
)
# after the instance of added

instance = ec2.Instance(
    **network("moved"),
    machine_image=ec2.MachineImage.latest_amazon_linux2023(),  # an argument of moved
    block_devices=gp2_root,  # an argument of moved
    # more arguments of moved
)
# after the instance of moved

app.synth()
