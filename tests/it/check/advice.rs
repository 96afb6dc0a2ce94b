//! Each command that a finding advises is run as it is printed, and then the user deploys their own files.

use serde_json::json;

use super::*;

const VALUES: &str = "my values.txt";

fn moved(stacks: &[&str]) -> Sandbox {
    let sandbox = Sandbox::empty();
    sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-11111111"}));
    for (n, stack) in (2..).zip(stacks) {
        sandbox.deploy(stack, FROM_SSM, &[]);
        sandbox.control("parameter", json!({"name": "/images/web", "value": format!("ami-{}", n * 11_111_111)}));
    }
    sandbox
}

fn file(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.home().join(name)).unwrap()
}

#[test]
#[ignore = "a sweep"]
fn every_advised_command_works_with_the_users_parameters_profile_and_region() {
    let disk = "        - {DeviceName: /dev/sdf, Ebs: {VolumeSize: 5, VolumeType: gp3}}\n";
    let cdk = edit(WEB, "    Condition: IsWanted\n", "    Metadata: {'aws:cdk:path': web/Web/Resource}\n");
    let cases = [
        (WEB, WEB.to_owned(), "Size=40", &["apply", "resize"][..]),
        (WEB, format!("{WEB}{disk}"), "Size=25", &["apply", "add-volume"]),
        (WEB, edit(WEB, "[!Ref Front]", "[!Ref Admin]"), "Size=25", &["apply", "security-groups"]),
        (WEB, format!("{WEB}  Topic: {{Type: AWS::SNS::Topic}}\n"), "Size=40", &["resize"]),
        (&cdk, cdk.clone(), "Size=40", &["apply", "resize"]),
    ];
    for (old, new, size, expected) in &cases {
        for (position, name) in expected.iter().enumerate() {
            let mut sandbox = Sandbox::empty();
            sandbox.region = "eu-west-1".into();
            let old = old.replace("us-east-1a", "eu-west-1a");
            let new = new.replace("us-east-1a", "eu-west-1a");
            sandbox.deploy("web", &old, &[("Size", "25"), ("Env", "qa 1"), ("Password", "swordfish")]);
            save(sandbox.home(), VALUES, size);
            save(sandbox.home(), "no-credentials", "[ops]\naws_access_key_id = a\naws_secret_access_key = b\n");
            let given = ["--parameters-file", VALUES, "--parameter", "Env=qa 1", "--parameter", "Password=swordfish"];
            let flags = [&given[..], &["--profile", "ops", "--region", "eu-west-1"]].concat();
            let commands = findings(&against_stack(&sandbox, &new, &flags))[0]["commands"].take();
            let command = text(&commands[position]);
            assert_eq!(commands.as_array().unwrap().len(), expected.len(), "{commands}");
            assert!(
                command.starts_with(&format!("cfn-inplace {name} ")) && !command.contains("swordfish"),
                "{command}"
            );
            assert!(command.ends_with("--profile ops --region eu-west-1"), "{command}");

            let baseline = sandbox.baseline();
            run_printed(&sandbox, &commands[position]);
            assert_silent(&against_stack(&sandbox, &new, &flags));
            let values = [("Size", &size[5..]), ("Env", "qa 1"), ("Password", "swordfish")];
            sandbox.deploy("web", &format!("{new}  Later: {{Type: AWS::SNS::Topic}}\n"), &values);
            baseline.assert_instances_unharmed();
        }
    }
}

#[test]
fn fix_pins_a_moved_ami_in_the_instance_or_its_launch_template() {
    let dynamic = "'{{resolve:ssm:/images/web}}'";
    for template in [FROM_SSM.to_owned(), edit(FROM_SSM, "!Ref Ami", dynamic), edit(LAUNCHED, "ami-11111111", dynamic)]
    {
        let sandbox = deployed(&template);
        sandbox.control("parameter", json!({"name": "/images/web", "value": "ami-22222222"}));
        let baseline = sandbox.baseline();
        let outcome = against_stack(&sandbox, &template, &[]).assert_exit(3);
        run_printed(&sandbox, &findings(&outcome)[0]["commands"][0]);
        assert!(file(&sandbox, "new.yaml").contains("ami-11111111"));
        sandbox.deploy("web", &(file(&sandbox, "new.yaml") + "  Topic: {Type: AWS::SNS::Topic}\n"), &[]);
        baseline.assert_instances_unharmed();
    }
}

#[test]
fn fix_does_not_pin_the_ami_of_another_stack() {
    let sandbox = moved(&["web", "other"]);
    let refusal = against_stack(&sandbox, FROM_SSM, &["--fix"]).assert_exit(3);
    assert_eq!(refusal.json()["error"]["code"], "shared_template");
    assert!(refusal.stdout.contains("--parameterize") && file(&sandbox, "new.yaml") == FROM_SSM);

    let baseline = sandbox.baseline();
    for (stack, image) in [("web", "ami-11111111"), ("other", "ami-22222222")] {
        save(sandbox.home(), VALUES, "Ami=/images/web\n");
        let fix = [
            "check",
            "--stack",
            stack,
            "--template",
            "new.yaml",
            "--parameters-file",
            VALUES,
            "--fix",
            "--parameterize",
        ];
        sandbox.run(&fix).assert_exit(0);
        assert_eq!(file(&sandbox, VALUES), format!("Ami=/images/web\nWebImageId={image}\n"));
        let template =
            file(&sandbox, "new.yaml").replace("Resources:\n", "Resources:\n  Topic: {Type: AWS::SNS::Topic}\n");
        sandbox.deploy(stack, &template, &[("WebImageId", image)]);
    }
    baseline.assert_instances_unharmed();
}

#[test]
fn imdsv2_goes_on_the_instance() {
    let launch = "      LaunchTemplate: {LaunchTemplateId: !Ref Strict, Version: 1}\n  Strict:\n    \
                  Type: AWS::EC2::LaunchTemplate\n    Properties: {LaunchTemplateData: {MetadataOptions: {HttpTokens: required}}}\n";
    let sandbox = deployed(FROM_SSM);
    let remedy = text(&findings(&against_stack(&sandbox, &format!("{FROM_SSM}{launch}"), &[]))[0]["remedy"]);
    let safe = format!("{FROM_SSM}      {}\n", remedy.split('`').nth(1).unwrap());
    let id = sandbox.physical_id("web", "Web");
    assert_silent(&against_stack(&sandbox, &safe, &[]));
    sandbox.deploy("web", &safe, &[]);
    let instance = sandbox.instance(&id);
    assert_eq!((&instance["state"], &instance["stops"]), (&json!("running"), &json!(0)));
    assert_eq!(instance["attributes"]["options"]["MetadataOptions.HttpTokens"], "required");
}

#[test]
fn fix_is_no_all_clear_while_the_files_on_disk_would_replace_the_instance() {
    let sandbox = moved(&["web"]);
    assert_eq!(codes(&against_stack(&sandbox, FROM_SSM, &["--fix", "--dry-run"])), ["error moved_ami"]);
    let outcome = against_stack(&sandbox, FROM_SSM, &["--fix", "--parameterize"]);
    assert_eq!(codes(&outcome), ["warning moved_ami"]);
    assert!(said(&outcome).contains("deploy this stack with WebImageId=ami-11111111"));
}
