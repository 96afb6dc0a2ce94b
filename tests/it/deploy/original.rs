//! On ordinary edits, `deploy` and the real `aws cloudformation deploy` leave the same stack.

use super::*;
use crate::next_deployment::{deploy_with, tool, try_deploy_with};
use crate::resize::ministack;
use crate::resize::scene::each;
use crate::support::product::Run;

const FIRST: &str = "Parameters:
  Env: {Type: String, Default: dev}
  Label: {Type: String, Default: one}
  Token: {Type: String, NoEcho: true}
Resources:
  Web:
    Type: AWS::EC2::Instance
    Properties: {ImageId: ami-0123456789abcdef0, InstanceType: t3.micro}
  Topic: {Type: AWS::SNS::Topic, Properties: {DisplayName: !Sub '${Env}-${Label}'}}
Outputs:
  Name: {Value: !Sub '${Env}-${Label}'}
";
const QUEUE: &str = "  Spare: {Type: AWS::SNS::Topic}\n  Role: {Type: AWS::IAM::Role, Properties: {AssumeRolePolicyDocument: {}}}\nOutputs:\n";

/// Each template, and the flags that it is deployed with.
fn deployments() -> Vec<(String, &'static str)> {
    let second = FIRST.replace("Default: one", "Default: two").replace("Outputs:\n", QUEUE);
    let third = second.replace("Parameters:\n", "Parameters:\n  Owner: {Type: String, Default: shop}\n")
        + "  Owner: {Value: !Ref Owner}\n";
    vec![
        (FIRST.to_owned(), "--parameter-overrides Token=secret Unknown=1 --tags Team=shop Cost=a=b"),
        (
            second.clone(),
            "--capabilities CAPABILITY_IAM --tags Team=store --notification-arns arn:aws:sns:us-east-1:123456789012:events",
        ),
        (second, "--capabilities CAPABILITY_IAM --tags Team=store --no-fail-on-empty-changeset"),
        (
            third,
            "--capabilities CAPABILITY_NAMED_IAM --parameter-overrides Env=prod --s3-bucket artifacts --s3-prefix ci",
        ),
        (
            FIRST.to_owned(),
            "--parameter-overrides Label= Token=other --role-arn arn:aws:iam::123456789012:role/deployer",
        ),
    ]
}

/// What the API says of a stack, without its name, ids and times.
fn description(aws: &Sandbox, stack: &str) -> Value {
    let ask = |action| aws.cfn(action, &[("StackName", stack)]).ok();
    let (described, mut resources) = (ask("DescribeStacks"), ask("ListStackResources").all("LogicalResourceId"));
    resources.sort();
    let sorted = |key: &str, value: &str| {
        std::collections::BTreeMap::from_iter(described.all(key).into_iter().zip(described.all(value)))
    };
    json!({
        "status": described.get("StackStatus"),
        "template": ask("GetTemplate").get("TemplateBody"),
        "parameters": sorted("ParameterKey", "ParameterValue"),
        "outputs": sorted("OutputKey", "OutputValue"),
        "tags": sorted("Key", "Value"),
        "settings": (["RoleARN", "NotificationARNs", "DisableRollback"].map(|name| described.all(name))),
        "resources": resources,
    })
}

/// PyPI has only version 1, which is the `aws` of the other tests.
fn version_2() -> String {
    std::env::var("CFN_INPLACE_AWS_V2").unwrap_or("aws".to_owned())
}

fn compare(aws: &Sandbox, run_original: impl Fn(&mut std::process::Command)) {
    aws.s3("PUT", "artifacts", "").ok();
    for (template, flags) in deployments() {
        save(aws, "new.yaml", &template);
        let line = |stack| format!("deploy --template-file new.yaml --stack-name {stack} {flags}");
        run_original(&mut tool(aws, version_2(), &format!("cloudformation {}", line("theirs"))));
        aws.run(&arguments(&line("ours"))).assert_exit(0);
        assert_eq!(description(aws, "ours"), description(aws, "theirs"), "{flags}");
    }
}

#[test]
#[ignore = "needs version 2 of the AWS CLI"]
fn both_leave_the_same_stack_in_the_sandbox() {
    let sandbox = Sandbox::empty();
    compare(&sandbox, |command| drop(deploy_with(&sandbox, command)));
    assert_eq!(sandbox.stack("ours")["parameters"], sandbox.stack("theirs")["parameters"]);
}

#[test]
#[ignore = "needs version 2 of the AWS CLI, and a python3 that has ministack 1.5.33"]
fn both_leave_the_same_stack_on_ministack() {
    let (_server, aws) = ministack::start();
    compare(&aws, |command| drop(Run::start(command).finish().assert_exit(0)));
}

#[test]
#[ignore = "needs version 2 of the AWS CLI"]
fn both_take_each_form_of_a_flag_and_end_alike() {
    let forms = [
        "--debug --cli-read-timeout 0 --cli-connect-timeout=5 --color off --no-cli-auto-prompt --no-cli-pager --output json",
        "--parameter-override Env=a --parameter Label=b --region us-east-1 --region us-east-1 --cap CAPABILITY_IAM",
        "--s3-bucket= --kms-key-id= --notification-arns [] --capabilities [\"CAPABILITY_IAM\"] --tags [\"cost-center=4=2\"]",
        "--s3-bucket artifacts --s3-prefix env=prod+eu --tags file://tags.json --force-upload",
        "--parameter-overrides Env=a --no-execute-changeset",
        "--no-fail-on-empty-changeset",
        "--fail-on-empty-changeset",
        "--parameter-overrides Env=a --role-arn",
    ];
    let template = FIRST.replace("NoEcho: true", "NoEcho: true, Default: a");
    each(forms.map(|flags| (flags, ())), |flags, ()| {
        let sandbox = Sandbox::empty();
        sandbox.s3("PUT", "artifacts", "").ok();
        save(&sandbox, "new.yaml", &template);
        save(&sandbox, "tags.json", r#"["team name=shop"]"#);
        let line = |stack: &str| {
            sandbox.deploy(stack, &template, &[]);
            format!("deploy --template-file new.yaml --stack-name {stack} {flags}")
        };
        let theirs =
            try_deploy_with(&sandbox, &mut tool(&sandbox, version_2(), &format!("cloudformation {}", line("theirs"))));
        let ours = sandbox.run(&arguments(&line("ours")));
        assert_eq!(ours.code == 0, theirs.code == 0, "{ours:?} {theirs:?}");
        assert_eq!(description(&sandbox, "ours"), description(&sandbox, "theirs"));

        let last_line = |outcome: &Outcome| outcome.stdout.lines().last().unwrap_or_default().replace("theirs", "ours");
        if flags.contains("--no-execute") {
            assert!(
                [&ours, &theirs].iter().all(|it| last_line(it).rsplit(' ').next().unwrap().contains(":changeSet/"))
            );
        } else if ours.code == 0 {
            assert_eq!(last_line(&ours), last_line(&theirs));
        }
    });
}
