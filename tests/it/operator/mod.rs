//! The operator at 3 a.m., who knows a host and a mount point.

mod list;
mod locating;
mod night;
mod status;
#[cfg(unix)]
mod wizard;

use serde_json::json;

use crate::resize::fixtures::{AMI, SERVER};
use crate::resize::scene::{Scene, before};
use crate::support::Sandbox;

const NAME: &str = "orders-primary";
const SECRET_NAME: &str = "hunter2";
const DATA: &str = "/dev/sdf";

/// A server with a Name tag, whose root volume grows.
fn named(name: &str) -> String {
    format!("{SERVER}      Tags: [{{Key: Name, Value: {name}}}]\n")
}

/// Two stacks with a secret each. Only in `vault`, which has two servers, does the secret give a Name tag.
fn with_secret_name() -> Sandbox {
    let sandbox = Sandbox::empty();
    let secret = format!("Parameters:\n  Token: {{Type: String, NoEcho: true, Default: {SECRET_NAME}}}\n");
    let second = format!("  Second:\n    Type: AWS::EC2::Instance\n    Properties: {{ImageId: {AMI}}}\n");
    sandbox.deploy("vault", &before(&format!("{secret}{}{second}", named("!Ref Token"))), &[]);
    sandbox.deploy("web", &before(&format!("{secret}{}", named(NAME))), &[]);
    sandbox
}

/// A server that is online in SSM, with a second volume, which the sandbox mounts at `/data`.
fn with_data_volume() -> Scene {
    with_data_volume_in(Sandbox::empty())
}

fn with_data_volume_in(sandbox: Sandbox) -> Scene {
    let data = format!("        - DeviceName: {DATA}\n          Ebs:\n            VolumeSize: <<50|60>>\n      Tags");
    let scene = Scene::with(sandbox, &named(NAME).replace("<<8|16>>", "8").replace("      Tags", &data), &[], &[]);
    scene.control("guest", json!({"id": scene.id("Server")}));
    scene
}

/// Leaves the instance running, and gives its id.
fn without_stack(scene: &Scene) -> String {
    let id = scene.id("Server");
    scene.deploy("web", &(scene.stored() + "    DeletionPolicy: Retain\n"), &[]);
    scene.cfn("DeleteStack", &[("StackName", "web")]).ok();
    scene.settle();
    id
}
