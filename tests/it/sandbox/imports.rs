use serde_json::json;

use super::{AMI, deployed, retained, server, without_server};
use crate::support::{Sandbox, text};

/// The stack `web` after its instance has been retained and removed.
fn released(template: &str) -> (Sandbox, String) {
    let (sandbox, id) = deployed(&retained(template));
    let preview = sandbox.preview(&without_server(), &[]).unwrap();
    assert_eq!(preview.all("PolicyAction")[0], "Retain");
    sandbox.execute(&preview);
    (sandbox, id)
}

#[test]
fn an_import_takes_any_size_on_trust_and_harms_nothing() {
    let (sandbox, id) = released(&server(8));
    let preview = sandbox.preview_import(&retained(&server(99)), "Server", &id).unwrap();
    assert_eq!((preview.get("Action"), preview.get("PhysicalResourceId")), ("Import".into(), id.clone()));
    let stack = sandbox.execute(&preview);
    assert_eq!(stack["status"], "IMPORT_COMPLETE");
    assert_eq!(stack["resources"]["Server"]["status"], "UPDATE_COMPLETE");
    assert_eq!(sandbox.volume(&id, "/dev/xvda")["size"], 8);
    assert_eq!(sandbox.instance(&id)["stops"], 0);
}

#[test]
fn an_impure_import_is_refused_and_leaves_no_change_set() {
    let (sandbox, id) = released(&server(8));
    let pure = retained(&server(8));
    for (template, complaint) in [
        (server(8), "must have DeletionPolicy"),
        (pure.clone() + "Outputs: {Id: {Value: !Ref Server}}", "cannot modify or add [Outputs]"),
        (pure.clone() + "  Extra: {Type: AWS::SNS::Topic}", "[Extra] is missing from ResourceToImport"),
        (
            pure.replace("WaitConditionHandle\n", "WaitConditionHandle\n    DependsOn: []\n"),
            "modified resources [Handle]",
        ),
        (without_server(), "[Server] provided in ResourceToImport do not exist"),
    ] {
        let error = sandbox.preview_import(&template, "Server", &id).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
    assert_eq!(sandbox.state()["change_sets"], json!([]));
}

#[test]
fn a_moved_value_that_a_sibling_uses_blocks_an_import() {
    let sibling = "  Sibling: {Type: AWS::EC2::Instance, Properties: {ImageId: !Ref Ami}}\n";
    let (sandbox, id) = released(&server(8));
    sandbox.update(&(without_server() + sibling)).unwrap();
    sandbox.control("parameter", json!({"name": AMI}));
    let error = sandbox.preview_import(&(retained(&server(8)) + sibling), "Server", &id).unwrap_err();
    assert!(error.contains("modified resources [Sibling]"), "{error}");
}

#[test]
fn an_instance_that_a_stack_holds_cannot_be_imported() {
    let template = format!("Transform: AWS::LanguageExtensions\n{}", server(8));
    let (sandbox, id) = deployed(&template);
    let twice = template + "  Twin: {Type: AWS::EC2::Instance, DeletionPolicy: Retain}\n";
    let reason = || sandbox.preview_import(&twice, "Twin", &id).unwrap().get("StatusReason");
    assert!(reason().starts_with(&format!("{id} already exists in stack arn:")));
    sandbox.switch("import_under_transform", "refused");
    assert!(reason().contains("Transform"));
}

#[test]
fn an_import_restarts_an_instance_that_has_drifted() {
    for (property, value) in [("instance_type", "m7i.large"), ("user_data", "ZWNobw==")] {
        let (sandbox, id) = released(&server(8));
        sandbox.control("drift", json!({"id": id, property: value}));
        sandbox.execute(&sandbox.preview_import(&retained(&server(8)), "Server", &id).unwrap());
        assert_eq!(sandbox.instance(&id)["stops"], 1, "{property}");
    }
}

#[test]
fn an_import_detaches_a_volume_that_volumes_does_not_list() {
    let template = server(8) + "      Volumes: []\n";
    let (sandbox, id) = released(&template);
    let volume = sandbox.ec2("CreateVolume", &[("AvailabilityZone", "us-east-1a"), ("Size", "5")]).get("volumeId");
    sandbox.settle();
    sandbox.ec2("AttachVolume", &[("VolumeId", &volume), ("InstanceId", &id), ("Device", "/dev/sdf")]).ok();
    sandbox.execute(&sandbox.preview_import(&retained(&template), "Server", &id).unwrap());
    assert_eq!(sandbox.state()["volumes"][&volume]["detachments"], 1);
}

#[test]
fn a_policy_that_denies_modify_may_block_an_import() {
    let (sandbox, id) = released(&server(8));
    let policy = r#"{"Statement": [{"Effect": "Deny", "Action": "Update:*", "Principal": "*", "Resource": "*"}]}"#;
    sandbox.cfn("SetStackPolicy", &[("StackName", "web"), ("StackPolicyBody", policy)]).ok();
    for (position, status) in [("blocked", "IMPORT_ROLLBACK_COMPLETE"), ("allowed", "IMPORT_COMPLETE")] {
        sandbox.switch("import_under_denied_modify", position);
        assert_eq!(
            sandbox.execute(&sandbox.preview_import(&retained(&server(8)), "Server", &id).unwrap())["status"],
            status
        );
        assert_eq!(sandbox.instance(&id)["state"], "running");
    }
}

#[test]
fn a_failed_import_rollback_may_have_no_way_out() {
    let (sandbox, id) = released(&server(8));
    sandbox.control("fail-operation", json!({"late": true, "rollback_fails": true}));
    let stack = sandbox.execute(&sandbox.preview_import(&retained(&server(8)), "Server", &id).unwrap());
    assert_eq!(stack["status"], "IMPORT_ROLLBACK_FAILED");
    sandbox.switch("import_rollback_exit", "none");
    assert_eq!(sandbox.cfn("RollbackStack", &[("StackName", "web")]).status, 400);
    sandbox.switch("import_rollback_exit", "rollback_stack");
    sandbox.cfn("RollbackStack", &[("StackName", "web")]).ok();
    sandbox.settle();
    assert_eq!(text(&sandbox.stack("web")["template"]), without_server());
    assert_eq!(sandbox.instance(&id)["state"], "running");
}

#[test]
fn an_import_takes_two_hundred_resources_at_most() {
    let (sandbox, _) = deployed(&server(8));
    let entry = |n| {
        let fields = [
            ("ResourceType", "AWS::EC2::Instance".to_owned()),
            ("LogicalResourceId", format!("Server{n}")),
            ("ResourceIdentifier.entry.1.key", "InstanceId".to_owned()),
            ("ResourceIdentifier.entry.1.value", format!("i-{n}")),
        ];
        fields.map(|(field, value)| (format!("ResourcesToImport.member.{n}.{field}"), value))
    };
    let entries = Vec::from_iter((1..=201).flat_map(entry));
    let arguments =
        entries.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain([("ChangeSetType", "IMPORT")]);
    assert!(sandbox.preview(&server(8), &Vec::from_iter(arguments)).unwrap_err().contains("200"));
}
