//! STS, S3, SSM and IAM.

use serde_json::{Value, json};

use super::{AMI, deployed, retained, server, without_server};
use crate::support::{Sandbox, text};

#[test]
fn the_signature_chooses_the_account_region_and_partition() {
    let (mut sandbox, _) = deployed(&server(8));
    sandbox.access_key = "AKIA999999999999".into();
    assert_eq!(sandbox.cfn("DescribeStacks", &[("StackName", "web")]).status, 400);
    sandbox.region = "cn-north-1".into();
    assert_eq!(sandbox.query("sts", "GetCallerIdentity", &[]).get("Arn"), "arn:aws-cn:iam::999999999999:user/sandbox");

    sandbox.upload("a%20b", &server(8));
    let create = |suffix| {
        let url = format!("https://deployments.s3.cn-north-1.{suffix}/a%20b");
        sandbox.cfn("CreateStack", &[("StackName", "web"), ("TemplateURL", &url)])
    };
    assert!(create("amazonaws.com").error().contains("supported URL"));
    assert!(
        create("amazonaws.com.cn").get("StackId").starts_with("arn:aws-cn:cloudformation:cn-north-1:999999999999:")
    );
}

#[test]
fn only_the_owner_check_keeps_a_template_out_of_a_strangers_bucket() {
    let mut sandbox = Sandbox::empty();
    sandbox.access_key = "AKIA999999999999".into();
    sandbox.s3("PUT", "squatted", "").ok();
    sandbox.access_key = "sandbox".into();
    assert!(sandbox.s3("GET", "", "").all("Name").is_empty());
    let checked = sandbox.send("s3", "PUT", "/squatted/a", &[("x-amz-expected-bucket-owner", "123456789012")], "text");
    assert_eq!(checked.unwrap().status, 403);
    sandbox.s3("PUT", "squatted/a", "text").ok();
    assert_eq!(sandbox.s3("GET", "squatted/a", "").body, "text");
    sandbox.s3("DELETE", "squatted/a", "").ok();
    assert_eq!(sandbox.state()["objects"], json!([]));
}

#[test]
fn a_parameter_keeps_its_versions() {
    let sandbox = Sandbox::empty();
    let get = |name: &str| sandbox.ssm("GetParameter", json!({"Name": name}));
    assert_eq!(get("/private")["__type"], "ParameterNotFound");
    let first = get(AMI)["Parameter"].take();
    assert_eq!(sandbox.ssm("PutParameter", json!({"Name": AMI, "Value": "ami-2", "Overwrite": true}))["Version"], 2);
    assert_eq!(get(&format!("{AMI}:1"))["Parameter"]["Value"], first["Value"]);
    assert!(get(AMI)["Parameter"]["LastModifiedDate"].as_f64() > first["LastModifiedDate"].as_f64());
}

#[test]
fn the_guest_grows_a_file_system_once_the_disk_has_grown() {
    let (sandbox, id) = deployed(&server(8));
    let volume = text(&sandbox.volume(&id, "/dev/xvda")["id"]);
    let script = format!("mode='grow'\nvolume_id='{volume}'\nsize_gib='16'\n# the rest");
    let send = || {
        sandbox.ssm(
            "SendCommand",
            json!({"DocumentName": "AWS-RunShellScript", "InstanceIds": [id], "Parameters": {"commands": [script]}}),
        )
    };
    let verdict = || {
        let invocation = json!({"CommandId": send()["Command"]["CommandId"], "InstanceId": id});
        let [missing, running, done] = [(); 3].map(|()| sandbox.ssm("GetCommandInvocation", invocation.clone()));
        assert_eq!((&missing["__type"], &running["Status"]), (&json!("InvocationDoesNotExist"), &json!("InProgress")));
        let line = text(&done["StandardOutputContent"]);
        serde_json::from_str::<Value>(line.strip_prefix("cfn-inplace-result: ").unwrap()).unwrap()["verdict"].take()
    };
    assert_eq!(send()["__type"], "InvalidInstanceId");
    sandbox.control("guest", json!({"id": id}));
    assert_eq!(verdict(), "failed");
    sandbox.ec2("ModifyVolume", &[("VolumeId", &volume), ("Size", "16")]).ok();
    sandbox.settle();
    assert_eq!([verdict(), verdict()], ["grown", "unchanged"]);
    sandbox.control("guest", json!({"id": id, "guest": {"windows": true}}));
    assert_eq!(send()["__type"], "UnsupportedPlatformType");
}

#[test]
fn a_lag_in_ssm_hides_a_command_and_leaves_the_guest_its_real_disk() {
    let (sandbox, id) = deployed(&server(8));
    let volume = text(&sandbox.volume(&id, "/dev/xvda")["id"]);
    sandbox.control("guest", json!({"id": id}));
    sandbox.control("timing", json!({"lag": 3600}));
    sandbox.control("fault", json!({"effect": "lag", "action": "SendCommand"}));
    let script = format!("mode='grow'\nvolume_id='{volume}'\nsize_gib='16'");
    let command =
        json!({"DocumentName": "AWS-RunShellScript", "InstanceIds": [id], "Parameters": {"commands": [script]}});
    let sent = sandbox.ssm("SendCommand", command);
    sandbox.ec2("ModifyVolume", &[("VolumeId", &volume), ("Size", "16")]).ok();
    let invocation = json!({"CommandId": sent["Command"]["CommandId"], "InstanceId": id});
    let read_three_times = || [(); 3].map(|()| sandbox.ssm("GetCommandInvocation", invocation.clone()));
    assert_eq!(read_three_times().map(|answer| text(&answer["__type"])), ["InvocationDoesNotExist"; 3]);
    sandbox.settle();
    let [.., done] = read_three_times();
    assert!(text(&done["StandardOutputContent"]).contains(r#""verdict":"grown""#), "{done}");
}

fn policy(denied: &str, resource: &str) -> Value {
    json!({"Statement": [
        {"Effect": "Allow", "Action": ["cloudformation:*", "ec2:*", "ssm:*"], "Resource": "*"},
        {"Effect": "Deny", "Action": denied, "Resource": resource},
    ]})
}

#[test]
fn a_policy_binds_calls_and_dry_runs() {
    let sandbox = Sandbox::empty();
    sandbox.control("iam", json!({"caller": policy("ec2:Modify*", "arn:aws:ec2:*:*:volume/vol-1")}));
    let dry_run = |id| sandbox.ec2("ModifyVolume", &[("VolumeId", id), ("DryRun", "true")]).get("Code");
    assert_eq!([dry_run("vol-1"), dry_run("vol-2")], ["UnauthorizedOperation", "DryRunOperation"]);
    assert_eq!(sandbox.s3("GET", "", "").get("Code"), "AccessDenied");
}

#[test]
fn a_policy_binds_what_cloudformation_does_for_the_caller_unless_there_is_a_role() {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("iam", json!({"caller": policy("ec2:TerminateInstances", &format!("*/{id}"))}));
    assert!(sandbox.update(&without_server()).unwrap_err().contains("explicit deny"));
    assert_eq!(sandbox.instance(&id)["state"], "running");

    let import = || sandbox.preview_import(&retained(&server(8)), "Server", &id).unwrap().all("StatusReason").concat();
    sandbox.control("iam", json!({}));
    let role = [("RoleARN", "arn:aws:iam::123456789012:role/deploy")];
    sandbox.try_deploy("web", &(without_server() + "    Metadata: {a: b}\n"), &[], &role).unwrap();
    sandbox.update(&without_server()).unwrap();
    sandbox.control("iam", json!({"caller": policy("ssm:ListAssociations", "*")}));
    assert_eq!(import(), "");
    sandbox.control("iam", json!({"role": policy("ssm:ListAssociations", "*")}));
    assert!(import().contains("role/deploy is not authorized to perform: ssm:ListAssociations"));
}

#[test]
fn a_stack_makes_real_buckets_and_parameters() {
    let sandbox = Sandbox::empty();
    let bucket = "  Assets: {Type: AWS::S3::Bucket, Properties: {BucketName: assets}}\n";
    let version = "  Version: {Type: AWS::SSM::Parameter, Properties: {Name: /version, Type: String, Value: '7'}}\n";
    sandbox.deploy("web", &format!("Resources:\n{bucket}{version}"), &[]);
    sandbox.s3("PUT", "assets/a/b", "text").ok();
    assert_eq!(sandbox.s3("GET", "assets?list-type=2&prefix=a/", "").all("Key"), ["a/b"]);
    assert_eq!(sandbox.ssm("GetParameter", json!({"Name": "/version"}))["Parameter"]["Value"], "7");
    sandbox.cfn("UpdateTerminationProtection", &[("StackName", "web"), ("EnableTerminationProtection", "true")]).ok();
    assert!(sandbox.cfn("DeleteStack", &[("StackName", "web")]).error().contains("TerminationProtection"));
}

#[test]
fn an_address_belongs_to_one_instance() {
    let fixed = |size| server(size) + "      PrivateIpAddress: 10.0.0.5\n";
    let (sandbox, id) = deployed(&fixed(8));
    assert_eq!(sandbox.update(&fixed(9)).unwrap_err(), "Address 10.0.0.5 is in use.");
    assert_eq!(sandbox.instance(&id)["state"], "running");
}
