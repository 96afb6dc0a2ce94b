use serde_json::json;

use super::{AMI, HANDLE, deployed, retained, server, without_server};
use crate::support::{Sandbox, members, text};

#[test]
fn templates_that_cloudformation_refuses() {
    let (sandbox, _) = deployed(&server(8));
    let never = "Conditions: {Never: !Equals [a, b]}\n";
    for (template, complaint) in [
        ("Resources: {}".into(), "At least one Resources member"),
        (without_server() + "Outputs: {A: {Value: !Sub '${Server.PrivateIp}'}}", "[Server] in the Outputs block"),
        (without_server() + "    DependsOn: Server\n", "[Server] in the Resources block"),
        (without_server() + "    Metadata: !If [Never, !Ref Server, a]\n" + never, "[Server] in the Resources block"),
        (
            server(8) + "    Condition: Never\nOutputs: {A: {Value: !Ref Server}}\n" + never,
            "[Server] in the Outputs block",
        ),
        ("Resources: [".into(), "YAML not well-formed"),
    ] {
        let error = sandbox.update(&template).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn parameters_are_constrained_masked_and_fall_back_to_their_default() {
    let template = "Parameters:
  Size: {Type: Number, Default: 8, MaxValue: 20}
  Password: {Type: String, NoEcho: true, AllowedPattern: '[a-z]+'}
Resources:
  Db: {Type: AWS::RDS::DBInstance, Properties: {Size: !Ref Size, Password: !Ref Password}}
";
    let sandbox = Sandbox::empty();
    let deploy = |parameters: &[(&str, &str)]| sandbox.try_deploy("web", template, parameters, &[]);
    assert!(deploy(&[]).unwrap_err().contains("[Password] must have values"));
    assert!(deploy(&[("Password", "a"), ("Size", "21")]).unwrap_err().contains("not greater than 20"));
    assert!(deploy(&[("Password", "****")]).unwrap_err().contains("must match pattern"));
    deploy(&[("Password", "secret"), ("Size", "12")]).unwrap();
    assert_eq!(sandbox.cfn("DescribeStacks", &[]).all("ParameterValue"), ["****", "12"]);

    let keep = [("Parameters.member.1.ParameterKey", "Password"), ("Parameters.member.1.UsePreviousValue", "true")];
    sandbox.try_deploy("web", template, &[], &keep).unwrap();
    assert_eq!(sandbox.stack("web")["resources"]["Db"]["properties"], json!({"Size": "8", "Password": "secret"}));
}

#[test]
fn capabilities_and_size_limits_are_enforced() {
    let sandbox = Sandbox::empty();
    let create =
        |template: &str| sandbox.cfn("CreateStack", &[("StackName", "web"), ("TemplateBody", template)]).error();
    assert!(create("Resources: {R: {Type: AWS::IAM::Role}}").ends_with("[CAPABILITY_IAM]"));
    assert!(
        create(&format!("Transform: AWS::LanguageExtensions\n{}", server(8))).ends_with("[CAPABILITY_AUTO_EXPAND]")
    );
    let padded = |bytes| format!("{}#{}", server(8), "x".repeat(bytes));
    assert!(create(&padded(51_200)).ends_with("less than or equal to 51200"));
    assert!(sandbox.update(&padded(1 << 20)).unwrap_err().contains("may not exceed"));
    sandbox.update(&padded(51_200)).unwrap();
}

#[test]
fn an_export_in_use_keeps_its_value() {
    let exporting = |value: &str| server(8) + &format!("Outputs: {{Id: {{Value: {value}, Export: {{Name: server}}}}}}");
    let (sandbox, id) = deployed(&exporting("!Ref Server"));
    assert!(sandbox.cfn("ListImports", &[("ExportName", "server")]).error().contains("not imported"));
    sandbox.deploy("user", &format!("Resources:\n{HANDLE}    Metadata: {{Id: !ImportValue server}}"), &[]);
    assert_eq!(sandbox.cfn("ListImports", &[("ExportName", "server")]).all("member"), ["user"]);
    assert_eq!(sandbox.update(&server(8)).unwrap_err(), "Cannot delete export server as it is in use by user");
    assert_eq!(sandbox.update(&exporting("other")).unwrap_err(), "Cannot update export server as it is in use by user");
    sandbox.update(&exporting(&id)).unwrap();
}

#[test]
fn a_parents_update_replaces_its_childs_instance_despite_its_own_policy() {
    let sandbox = Sandbox::empty();
    let url = sandbox.upload("child", &(server(8) + "Outputs: {Id: {Value: !Ref Server}}"));
    let parent = format!(
        "Outputs: {{Id: {{Value: !GetAtt Child.Outputs.Id}}}}
Resources:
  Child: {{Type: AWS::CloudFormation::Stack, Properties: {{TemplateURL: '{url}'}}}}\n"
    );
    sandbox.deploy("web", &parent, &[]);
    let id = text(&sandbox.stack("web")["outputs"]["Id"]["value"]);
    let child = sandbox.cfn("DescribeStacks", &[("StackName", &sandbox.physical_id("web", "Child"))]);
    assert_eq!(sandbox.stack("web")["id"], child.get("RootId"));

    sandbox.control("parameter", json!({"name": AMI}));
    assert_eq!(sandbox.preview(&parent, &[]).unwrap().all("ChangeSource"), ["Automatic"]);
    let policy =
        r#"{"Statement": [{"Effect": "Allow", "Action": "Update:Modify", "Principal": "*", "Resource": "*"}]}"#;
    sandbox.try_deploy("web", &parent, &[], &[("StackPolicyDuringUpdateBody", policy)]).unwrap();
    assert_eq!(sandbox.instance(&id)["state"], "terminated");
}

#[test]
fn a_serverless_application_is_a_nested_stack() {
    let sandbox = Sandbox::empty();
    let child =
        server(8).replace("Parameters:", "Parameters:\n  Size: {Type: Number}").replace("Size: 8", "Size: !Ref Size");
    let url = sandbox.upload("child", &(child + "Outputs: {Id: {Value: !Ref Server}}"));
    let parent = |size: u32| {
        format!(
            "Transform: AWS::Serverless-2016-10-31
Outputs: {{Id: {{Value: !GetAtt App.Outputs.Id}}}}
Resources:
  App: {{Type: AWS::Serverless::Application, Properties: {{Location: '{url}', Parameters: {{Size: {size}}}}}}}
  Bought: {{Type: AWS::Serverless::Application, Properties: {{Location: {{ApplicationId: a, SemanticVersion: 1.0.0}}}}}}"
        )
    };
    sandbox.deploy("web", &parent(8), &[]);
    assert_eq!(sandbox.stack("web")["resources"]["App"]["type"], "AWS::CloudFormation::Stack");
    assert_eq!(members(&sandbox.state()["stacks"]).count(), 3);
    let id = text(&sandbox.stack("web")["outputs"]["Id"]["value"]);
    sandbox.update(&parent(9)).unwrap();
    assert_eq!(sandbox.instance(&id)["state"], "terminated");
}

#[test]
fn transforms_make_resources_that_only_the_processed_template_shows() {
    let template = "Transform: [AWS::LanguageExtensions, AWS::Serverless-2016-10-31]
Globals: {Function: {Environment: {Variables: {Host: !Ref ServerA}}}}
Resources:
  Fn::ForEach::Servers:
    - Name
    - [A, B]
    - Server${Name}: {Type: AWS::EC2::Instance, Properties: {ImageId: ami-1, KeyName: !Ref Name}}
  Job: {Type: AWS::Serverless::Function}
";
    let sandbox = Sandbox::empty();
    sandbox.deploy("web", template, &[]);
    let resources = &sandbox.stack("web")["resources"];
    assert_eq!(Vec::from_iter(members(resources).map(|(name, _)| name)), ["Job", "JobRole", "ServerA", "ServerB"]);
    assert_eq!(resources["ServerB"]["properties"]["KeyName"], "B");
    assert_eq!(resources["Job"]["properties"]["Environment"]["Variables"]["Host"], resources["ServerA"]["physical_id"]);
    assert!(sandbox.cfn("GetTemplate", &[("StackName", "web")]).get("TemplateBody").contains("JobRole"));
    assert_eq!(
        sandbox.cfn("GetTemplate", &[("StackName", "web"), ("TemplateStage", "Original")]).get("TemplateBody"),
        template
    );
}

#[test]
fn settings_stay_when_omitted_and_a_firing_alarm_rolls_back() {
    let sandbox = Sandbox::empty();
    let settings = [
        ("RoleARN", "arn:aws:iam::123456789012:role/deploy"),
        ("Tags.member.1.Key", "team"),
        ("Tags.member.1.Value", "data"),
        ("RollbackConfiguration.RollbackTriggers.member.1.Arn", "disk-full"),
    ];
    sandbox.try_deploy("web", &server(8), &[], &settings).unwrap();
    sandbox.update(&retained(&server(8))).unwrap();
    assert_eq!(sandbox.stack("web")["role"], settings[0].1);
    assert_eq!(sandbox.instance(&sandbox.physical_id("web", "Server"))["tags"]["team"], "data");
    sandbox.try_deploy("web", &server(8), &[], &[("Tags", "")]).unwrap();
    assert_eq!(sandbox.stack("web")["tags"], json!({}));

    sandbox.control("alarm", json!({"arn": "disk-full", "firing": true}));
    assert!(sandbox.update(&retained(&server(8))).unwrap_err().contains("[disk-full]"));
    assert_eq!(sandbox.stack("web")["status"], "UPDATE_ROLLBACK_COMPLETE");
}

#[test]
fn a_separate_volume_grows_in_place() {
    let template = server(8) + super::ATTACHMENT;
    let (sandbox, id) = deployed(&template);
    sandbox.update(&template.replace("Size: 10", "Size: 25")).unwrap();
    let volume = sandbox.volume(&id, "/dev/sdf");
    assert_eq!((&volume["size"], &volume["detachments"]), (&json!(25), &json!(0)));
}

#[test]
fn a_busy_stack_refuses_an_update_and_a_deleted_one_takes_its_instance_along() {
    let (sandbox, id) = deployed(&server(8));
    sandbox.control("stack-status", json!({"stack": "web", "status": "UPDATE_IN_PROGRESS"}));
    assert!(
        sandbox.update(&server(9)).unwrap_err().ends_with("is in UPDATE_IN_PROGRESS state and can not be updated.")
    );
    sandbox.control("stack-status", json!({"stack": "web", "status": "UPDATE_COMPLETE"}));
    sandbox.cfn("DeleteStack", &[("StackName", "web")]).ok();
    sandbox.settle();
    assert_eq!(sandbox.instance(&id)["state"], "terminated");
    assert!(
        sandbox.cfn("DescribeStacks", &[("StackName", "web")]).error().ends_with("Stack with id web does not exist")
    );
}
