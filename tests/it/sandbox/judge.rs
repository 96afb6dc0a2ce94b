//! The harness passes a correct procedure, and fails each kind of wrong one.

use serde_json::json;

use super::{AMI, ATTACHMENT, deployed, retained, server, without_server};
use crate::support::{DEMO_STACK, Sandbox, text};

#[test]
fn the_procedure_by_hand_keeps_the_promises_unless_a_swap_replaces() {
    let sandbox = Sandbox::empty();
    for (name, position) in sandbox.other_switch_positions().iter().filter(|(name, _)| name != "swap_execution") {
        sandbox.control("reset", json!({}));
        sandbox.switch(name, position);
        sandbox.deploy("web", &(server(8) + ATTACHMENT), &[]);
        let (baseline, id) = (sandbox.baseline(), sandbox.physical_id("web", "Server"));
        let frozen = ATTACHMENT.replace("!Ref Server", &id);
        sandbox.update(&(retained(&server(8)) + &frozen)).unwrap();
        sandbox.update(&(without_server() + &frozen)).unwrap();
        sandbox.execute(&sandbox.preview_import(&(retained(&server(16)) + &frozen), "Server", &id).unwrap());
        sandbox.update(&(server(16) + ATTACHMENT)).unwrap();
        baseline.assert_promises(&["Server"]);
    }
}

#[test]
#[should_panic(expected = "reboots of i-")]
fn a_reboot_is_caught() {
    let (sandbox, id) = deployed(&server(8));
    let baseline = sandbox.baseline();
    sandbox.ec2("RebootInstances", &[("InstanceId.1", &id)]).ok();
    baseline.assert_promises(&["Server"]);
}

#[test]
#[should_panic(expected = "output Id in web after operation 1")]
fn a_value_that_was_wrong_for_one_stage_is_caught() {
    let template = server(8) + "Outputs: {Id: {Value: !Ref Server}}";
    let (sandbox, _) = deployed(&template);
    let baseline = sandbox.baseline();
    sandbox.update(&template.replace("!Ref Server", "wrong")).unwrap();
    sandbox.update(&template).unwrap();
    baseline.assert_promises(&["Server"]);
}

#[test]
#[should_panic(expected = "deletion_policy of Server")]
fn a_leftover_policy_is_caught() {
    let (sandbox, _) = deployed(&server(8));
    let baseline = sandbox.baseline();
    sandbox.update(&retained(&server(8))).unwrap();
    baseline.assert_promises(&["Server"]);
}

#[test]
fn the_demo_stack_has_an_ami_that_has_moved() {
    let sandbox = Sandbox::demo();
    let (stack, id) = (sandbox.stack(DEMO_STACK), sandbox.physical_id(DEMO_STACK, "Database"));
    assert_eq!(stack["status"], "CREATE_COMPLETE");
    assert_ne!(sandbox.ssm("GetParameter", json!({"Name": AMI}))["Parameter"]["Value"], sandbox.instance(&id)["image"]);
    assert_eq!(sandbox.volume(&id, "/dev/sdf")["size"], 200);
    let described = sandbox.ec2("DescribeInstances", &[("InstanceId.1", &id)]);
    assert_eq!(described.get("ipAddress"), text(&stack["resources"]["Address"]["physical_id"]));
    assert_eq!(sandbox.cfn("ListExports", &[]).get("Value"), described.get("privateIpAddress") + ":5432");
}

#[test]
fn a_port_in_use_is_a_clear_error() {
    let sandbox = Sandbox::empty();
    let port = sandbox.endpoint.rsplit(':').next().unwrap();
    let outcome = sandbox.run(&["sandbox", "--port", port]).assert_exit(1);
    assert!(outcome.stderr.contains(&format!("cannot listen on 127.0.0.1:{port}")), "{}", outcome.stderr);
}
