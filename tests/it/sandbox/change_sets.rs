use super::{ATTACHMENT, deployed, retained, server};

const ALLOW_MODIFY: &str =
    r#"{"Statement": [{"Effect": "Allow", "Action": "Update:Modify", "Principal": "*", "Resource": "*"}]}"#;

#[test]
fn a_change_set_and_its_execution_pass_through_in_progress() {
    let (sandbox, _) = deployed(&server(8));
    let id = sandbox.submit("CreateChangeSet", "web", &retained(&server(8)), &[], &[("ChangeSetName", "a")]).get("Id");
    let execute = |token| sandbox.cfn("ExecuteChangeSet", &[("ChangeSetName", &id), ("ClientRequestToken", token)]);
    let describe = || sandbox.cfn("DescribeChangeSet", &[("ChangeSetName", &id)]);
    assert_eq!(execute("t1").get("Code"), "InvalidChangeSetStatus");
    assert_eq!([(); 2].map(|()| describe().get("Status")), ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]);

    execute("t1").ok();
    execute("t1").ok();
    let statuses = [(); 3].map(|()| sandbox.cfn("DescribeStacks", &[("StackName", "web")]).get("StackStatus"));
    assert_eq!(statuses, ["UPDATE_IN_PROGRESS", "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "UPDATE_COMPLETE"]);
    assert_eq!(sandbox.cfn("DescribeStackEvents", &[("StackName", "web")]).all("ClientRequestToken"), ["t1"; 6]);
    assert_eq!(describe().get("ExecutionStatus"), "EXECUTE_COMPLETE");
    assert_eq!(sandbox.cfn("DescribeChangeSet", &[("StackName", "web"), ("ChangeSetName", "a")]).status, 404);
    let reused = sandbox.submit("UpdateStack", "web", &server(8), &[], &[("ClientRequestToken", "t1")]);
    assert_eq!(reused.get("Code"), "TokenAlreadyExistsException");
}

#[test]
fn a_client_token_makes_creation_repeatable() {
    let (sandbox, _) = deployed(&server(8));
    let create = |token| {
        sandbox.submit("CreateChangeSet", "web", &server(9), &[], &[("ChangeSetName", "a"), ("ClientToken", token)])
    };
    assert_eq!(create("one").get("Id"), create("one").get("Id"));
    assert_eq!(create("two").get("Code"), "AlreadyExistsException");
}

#[test]
fn with_no_change_the_template_is_not_stored() {
    let (sandbox, _) = deployed(&server(8));
    let cosmetic = format!("Description: new\n{}    DependsOn: Handle # why\n", server(8));
    assert!(sandbox.preview(&cosmetic, &[]).unwrap().get("StatusReason").contains("didn't contain changes"));
    assert_eq!(sandbox.update(&cosmetic).unwrap_err(), "ValidationError: No updates are to be performed.");
    assert_eq!(sandbox.stack("web")["template"], server(8));

    let outputs_only = sandbox.preview(&(server(8) + "Outputs: {A: {Value: a}}"), &[]).unwrap();
    assert_eq!((outputs_only.get("Status"), outputs_only.get("Changes")), ("CREATE_COMPLETE".into(), String::new()));
}

#[test]
fn a_swap_is_previewed_in_each_of_three_ways() {
    let template = server(8) + ATTACHMENT;
    let (sandbox, id) = deployed(&template);
    let frozen = retained(&template).replace("!Ref Server", &id);
    for (position, expected) in
        [("none", &["False"][..]), ("conditional", &["Conditional", "False"]), ("true", &["True", "False"])]
    {
        sandbox.switch("swap_preview", position);
        assert_eq!(sandbox.preview(&frozen, &[]).unwrap().all("Replacement"), expected);
    }
    sandbox.update(&frozen).unwrap();
    assert_eq!(sandbox.volume(&id, "/dev/sdf")["detachments"], 0);
}

#[test]
fn a_swap_in_metadata_may_be_listed_too() {
    let template = server(8) + "  Topic: {Type: AWS::SNS::Topic, Metadata: {Source: !Ref Server}}\n";
    let (sandbox, id) = deployed(&template);
    sandbox.switch("swap_preview", "conditional");
    let preview = sandbox.preview(&template.replace("!Ref Server", &id), &[]).unwrap();
    assert_eq!([preview.get("Attribute"), preview.get("Replacement")], ["Metadata", "False"]);
}

#[test]
fn a_temporary_policy_stops_a_swap_that_would_replace() {
    let template = server(8) + ATTACHMENT;
    let (sandbox, id) = deployed(&template);
    sandbox.switch("swap_execution", "replaces");
    let frozen = retained(&template).replace("!Ref Server", &id);
    let error = sandbox.try_deploy("web", &frozen, &[], &[("StackPolicyDuringUpdateBody", ALLOW_MODIFY)]).unwrap_err();
    assert!(error.contains("[Update:Replace] for resource [LogicalResourceId/Attachment]"), "{error}");
    let stack = sandbox.stack("web");
    assert_eq!(stack["template"], template);
    assert!(stack["policy"].is_null() && stack["resources"]["Server"]["deletion_policy"].is_null());
    assert_eq!(sandbox.volume(&id, "/dev/sdf")["detachments"], 0);

    sandbox.update(&frozen).unwrap();
    assert_eq!(sandbox.volume(&id, "/dev/sdf")["detachments"], 1);
}

#[test]
fn a_policy_only_change_may_list_dependents_which_the_detailed_form_omits() {
    let template = server(8)
        + "  Name: {Type: AWS::Route53::RecordSet, Properties: {ResourceRecords: [!GetAtt Server.PrivateIp]}}\n";
    let (sandbox, _) = deployed(&template);
    assert_eq!(sandbox.preview(&retained(&template), &[]).unwrap().all("LogicalResourceId"), ["Server"]);
    sandbox.switch("policy_only_dependents", "dynamic");
    let plain = sandbox.preview(&retained(&template), &[]).unwrap();
    assert_eq!(plain.all("CausingEntity"), ["Server.PrivateIp"]);
    let detailed = sandbox
        .cfn("DescribeChangeSet", &[("ChangeSetName", &plain.get("ChangeSetId")), ("IncludePropertyValues", "true")]);
    assert_eq!(
        (detailed.all("LogicalResourceId"), detailed.get("AfterValue")),
        (vec!["Server".into()], "Retain".into())
    );
}

#[test]
fn other_change_sets_are_deleted_or_obsolete() {
    for (position, expected) in [("deleted", &[][..]), ("obsolete", &["OBSOLETE"])] {
        let (sandbox, _) = deployed(&server(8));
        sandbox.switch("other_change_sets", position);
        sandbox.preview(&server(9), &[]).unwrap();
        sandbox.update(&retained(&server(8))).unwrap();
        assert_eq!(sandbox.cfn("ListChangeSets", &[("StackName", "web")]).all("ExecutionStatus"), expected);
    }
}

#[test]
fn the_dangerous_row_may_be_on_a_later_page() {
    let (sandbox, _) = deployed(&server(8));
    let topics: String = ["A", "B", "C"].map(|name| format!("  {name}: {{Type: AWS::SNS::Topic}}\n")).concat();
    let first = sandbox.preview(&(server(9) + &topics), &[]).unwrap();
    assert_eq!(first.all("Action"), ["Add"; 3]);
    let second = sandbox.cfn(
        "DescribeChangeSet",
        &[("ChangeSetName", &first.get("ChangeSetId")), ("NextToken", &first.get("NextToken"))],
    );
    assert_eq!((second.all("LogicalResourceId"), second.all("NextToken").len()), (vec!["Server".into()], 0));
}
