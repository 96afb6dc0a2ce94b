//! The same resize against a CloudFormation engine that others wrote.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::json;

use super::fixtures::{AMI, AMI_PARAMETER, ATTACHMENT, by_ssm, holder};
use super::scene::{after, before, each, words};
use super::stopping::wait_until;
use crate::support::Sandbox;
use crate::support::product::Process;

/// The emulator, and the harness as its client.
pub fn start() -> (Process, Sandbox) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut launcher = Command::new("python3");
    launcher.arg("tests/ministack_ec2.py").env("GATEWAY_PORT", address.port().to_string());
    let mut server = Process(launcher.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait_until(|| {
        assert_eq!(server.0.try_wait().unwrap(), None, "MiniStack did not start");
        TcpStream::connect(address).is_ok()
    });
    // Only the harness's client is used from here on.
    let mut aws = Sandbox::empty();
    aws.endpoint = format!("http://{address}");
    (server, aws)
}

#[test]
#[ignore = "needs a python3 that has ministack 1.5.33"]
fn ministack_keeps_every_resource() {
    let (_server, aws) = start();

    let script = "      UserData: {'Fn::Base64': !Sub 'login ${Secret}'}\n";
    let address = "  Address: {Type: AWS::EC2::EIP, Properties: {InstanceId: !Ref Server}}\n";
    let cases = [
        ("moved", by_ssm(&format!("<<!Ref Ami|{AMI}>>")) + ATTACHMENT),
        ("unmoved", by_ssm("!Ref Ami") + script + address + &holder("Copy", "!Ref Secret")),
    ];
    each(cases, |stack, fixture| {
        let fixture = fixture.replace("Parameters:\n", "Parameters:\n  Secret: {Type: String, NoEcho: true}\n");
        let publish = |ami| {
            aws.ssm("PutParameter", json!({"Name": AMI_PARAMETER, "Value": ami, "Type": "String", "Overwrite": true}))
        };
        let ask = |action| aws.cfn(action, &[("StackName", stack)]).ok();
        publish(AMI);
        aws.submit("CreateStack", stack, &before(&fixture), &[("Secret", "hunter2")], &[]).ok();
        wait_until(|| ask("DescribeStacks").get("StackStatus") == "CREATE_COMPLETE");
        if stack == "moved" {
            publish("ami-0fedcba9876543210");
        }
        let ids = || std::collections::BTreeSet::from_iter(ask("ListStackResources").all("PhysicalResourceId"));
        let earlier = ids();

        aws.run(&words(&format!("resize --stack {stack} --size 16 --yes"))).assert_exit(0);

        assert_eq!(ids(), earlier);
        assert_eq!(ask("GetTemplate").get("TemplateBody").replace("&#x27;", "'"), after(&fixture));
        let id = earlier.iter().find(|id| id.starts_with("i-")).unwrap();
        let instance = aws.ec2("DescribeInstances", &[("InstanceId.1", id)]);
        assert_eq!([instance.get("name"), instance.get("imageId")], ["running", AMI]);
        assert_eq!(aws.ec2("DescribeVolumes", &[("VolumeId.1", &instance.get("volumeId"))]).get("size"), "16");
    });
}
