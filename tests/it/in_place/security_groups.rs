use super::*;

const SWAP: [&str; 4] = ["--add", "Admin", "--remove", "Http"];

#[test]
fn groups_are_swapped_in_one_call() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    run(&sandbox, "security-groups", &SWAP).assert_exit(0);
    assert_groups(&sandbox, &["Admin"]);
    assert_eq!(sandbox.writes().iter().filter(|action| *action == "ModifyNetworkInterfaceAttribute").count(), 1);
    assert_eq!(stored(&sandbox), TEMPLATE.replace("- !Ref Http", "- !Ref Admin"));
    baseline.assert_promises(&["Web"]);
    assert_eq!(run(&sandbox, "security-groups", &SWAP).assert_exit(0).json()["status"], "nothing_to_do");
}

#[test]
fn the_last_group_and_an_unknown_one_are_refused() {
    let sandbox = deployed(TEMPLATE);
    assert_eq!(refusal(&sandbox, "security-groups", &["--remove", "Http"])["code"], "out_of_limits");
    for unknown in ["Nothing", "sg-0000000000000dead"] {
        assert_eq!(refusal(&sandbox, "security-groups", &["--add", unknown])["code"], "group_not_found");
    }
}

#[test]
fn an_abort_gives_the_old_groups_back() {
    let sandbox = deployed(TEMPLATE);
    let baseline = sandbox.baseline();
    abort_after(&sandbox, "ModifyNetworkInterfaceAttribute", "security-groups", &SWAP);
    assert_groups(&sandbox, &["Http"]);
    assert_eq!(stored(&sandbox), TEMPLATE);
    baseline.assert_promises(&["Web"]);
}

#[test]
fn only_a_group_that_leads_back_to_the_instance_is_written_as_an_id() {
    let rule = "admin, SecurityGroupIngress: [{CidrIp: !Sub '${Ip}/32'}],";
    let address = "  Ip: {Type: AWS::EC2::EIP, Properties: {InstanceId: !Ref Web}}\nOutputs:";
    let circular = TEMPLATE.replace("admin,", rule).replace("Outputs:", address);
    for (template, is_ref) in [(circular, false), (TEMPLATE.replace("admin,", "Web admins,"), true)] {
        let sandbox = deployed(&template);
        run(&sandbox, "security-groups", &SWAP).assert_exit(0);
        assert_eq!(stored(&sandbox).contains("!Ref Admin"), is_ref);
    }
}
