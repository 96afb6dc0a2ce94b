// One stack for each edit that `apply --cdk` makes in place. With EDITED set, the app has those edits.
const cdk = require("aws-cdk-lib");
const ec2 = require("aws-cdk-lib/aws-ec2");

const edited = Boolean(process.env.EDITED);
const { GP2, GP3 } = ec2.EbsDeviceVolumeType;
const app = new cdk.App();

function disk(deviceName, size, volumeType = GP2) {
  return { deviceName, volume: ec2.BlockDeviceVolume.ebs(size, { volumeType }) };
}

function server(scope, props = {}) {
  const vpc = ec2.Vpc.fromVpcAttributes(scope, "Vpc", {
    vpcId: "vpc-0123456789abcdef0",
    availabilityZones: ["us-east-1a"],
    publicSubnetIds: ["subnet-0123456789abcdef0"],
  });
  const instanceType = new ec2.InstanceType("t3.micro");
  // The test moves the AMI of Amazon Linux 2023 only.
  const machineImage = ec2.MachineImage.latestAmazonLinux2();
  const blockDevices = [disk("/dev/xvda", 20)];
  const instance = new ec2.Instance(scope, "Web", { vpc, instanceType, machineImage, blockDevices, ...props });
  // An ordinary edit goes with each, for `cdk deploy` to make.
  cdk.Tags.of(instance).add("Revision", edited ? "2" : "1");
  return { vpc, instance };
}

const stack = (name) => new cdk.Stack(app, name);
const grown = [disk("/dev/xvda", edited ? 40 : 20)];

server(stack("size"), { blockDevices: grown });
server(stack("retyped"), { blockDevices: [disk("/dev/xvda", 20, edited ? GP3 : GP2)] });
server(stack("disk"), { blockDevices: [disk("/dev/xvda", 20), ...(edited ? [disk("/dev/sdf", 50)] : [])] });
server(new cdk.NestedStack(stack("nested"), "Servers"), { blockDevices: grown });

const liveImage = process.env.LIVE_AMI;
server(stack("pinned"), {
  blockDevices: grown,
  machineImage: liveImage
    ? ec2.MachineImage.genericLinux({ "us-east-1": liveImage })
    : ec2.MachineImage.latestAmazonLinux2023(),
});

// With a public address, the CDK lists the groups under NetworkInterfaces.
const grouped = stack("group");
const { vpc, instance } = server(grouped, { associatePublicIpAddress: true, vpcSubnets: { subnetType: ec2.SubnetType.PUBLIC } });
if (edited) {
  const metrics = new ec2.SecurityGroup(grouped, "Metrics", { vpc });
  instance.instance.addPropertyOverride("NetworkInterfaces.0.GroupSet.1", metrics.securityGroupId);
}
